"""The kinds of file that the commands write, and how each starts."""

from collections.abc import Mapping
from pathlib import Path

from svmkit.base.atomic import FileKind
from svmkit.base.errors import InputError

# A zip archive's first member has its name 30 bytes in.
MODEL = FileKind("an svmkit model", rb"PK\x03\x04.{26}svmkit\.json")
FEATURES = FileKind("a file of embedded features", rb"PK\x03\x04.{26}svmkit_images\.npy")
TRANSDUCTION = FileKind("a file from --transduction", rb"row,([^\n]*,)?label,source\r?\n")
COMPARISONS = {
    ".txt": FileKind("a comparison's table", r"[^\n]*, mean ± SD of [^\n]* folds".encode()),
    ".json": FileKind("a comparison in JSON", rb'\{\s*"format":\s*\d+,\s*"metric":'),
    ".csv": FileKind("a comparison in CSV", rb"data,noise,variant,metric,"),
    ".tex": FileKind("a comparison in LaTeX", rb"% Needs \\usepackage\{booktabs\}\."),
}
PICTURES = {
    ".png": FileKind("a PNG picture", rb"\x89PNG\r\n\x1a\n"),
    ".pdf": FileKind("a PDF document", rb"%PDF-"),
    ".svg": FileKind("an SVG picture", rb"(\s*<[?!][^>]*>)*\s*<svg\b"),
}


def by_suffix(path: Path, kinds: Mapping[str, FileKind]) -> FileKind:
    if path.suffix.lower() not in kinds:
        raise InputError(f"Cannot tell the format of {path}. End its name with {', '.join(kinds)}.")
    return kinds[path.suffix.lower()]
