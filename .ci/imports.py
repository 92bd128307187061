"""Check that parts and examples use only public names: python .ci/imports.py

import-linter checks which modules may import which, but it does not see names.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import svmkit


def references(file: Path) -> Iterator[tuple[int, str]]:
    """The dotted names that a file imports, by statement or by call, or reads from the module svmkit; by line."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Import(names=names):
                yield from ((node.lineno, alias.name) for alias in names)
            case ast.ImportFrom(module=module, names=names):
                yield from ((node.lineno, f"{module}.{alias.name}") for alias in names)
            case ast.Attribute(value=ast.Name(id="svmkit"), attr=name):
                yield node.lineno, f"svmkit.{name}"
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield node.lineno, name


def faults(root: Path) -> Iterator[str]:
    public = {"svmkit", *(f"svmkit.{name}" for name in svmkit.__all__)}
    listing = (Path(__file__).parents[1] / "tests" / "public.txt").read_text(encoding="utf-8")
    for module, name in re.findall(r"^(svmkit\.[a-z]+)\.(\w+)", listing, re.MULTILINE):
        public |= {module, f"{module}.{name}"}
    for file in (*sorted(root.glob("plugins/**/*.py")), *sorted(root.glob("examples/**/*.py"))):
        place = file.relative_to(root)
        private = ("svmkit",) if place.parts[0] == "plugins" else ("svmkit", "svmkit_plugins")
        for line, name in references(file):
            if name.partition(".")[0] in private and name not in public:
                yield f"{place.as_posix()}:{line}: {name} is not public"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).parents[1])) or 0)
