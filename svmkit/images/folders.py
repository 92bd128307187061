"""Which files of a folder are images, and the class that each one's subfolder gives it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from unicodedata import normalize

from svmkit.base.errors import InputError, warn
from svmkit.data import CheckTheFile

SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp")
_UNLABELLED = {"unlabeled", "unlabelled"}
_HIDDEN = (".", "__MACOSX", "@eaDir")


def find_images(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The images by their names within the folder, in order; and the names of the other files. One image will do."""
    if not folder.is_dir():
        if is_image(folder.name) and folder.exists():
            return {_printable(folder.name): folder}, []
        fault = "is no folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {fault}. Give a folder of images.")
    files = dict(sorted((_printable(path.relative_to(folder).as_posix()), path) for path in _walk(folder)))
    images = {name: path for name, path in files.items() if is_image(name) and (path.is_file() or not path.exists())}
    strays = [name for name in files if name not in images]
    if not images:
        found = f", only other files: {some(strays)}" if strays else ""
        raise InputError(f"{folder} holds no JPEG, PNG or TIFF image{found}. Check the folder, or export the images.")
    return images, strays


def is_image(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def held_back(name: str) -> bool:
    """Whether the image is under a folder `unlabeled`."""
    return not _UNLABELLED.isdisjoint(name.lower().split("/")[:-1])


def folder_class(name: str) -> str:
    """The first folder in an image's name, or ""."""
    return normalize("NFC", name.partition("/")[0].strip()) if "/" in name and not held_back(name) else ""


def some(names: Sequence[str]) -> str:
    """How many names there are, and the first few."""
    return f"{len(names):,} ({', '.join(names[:3])}{', …' * (len(names) > 3)})"


def _walk(folder: Path) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        warn(f"The folder {error.filename} is left out: {error.strerror}.", CheckTheFile)

    for root, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        here = Path(root)
        above = {place.resolve() for place in (here, *here.parents)} | set(here.resolve().parents)
        # A link back to a folder above would never end.
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN) and (here / name).resolve() not in above]
        yield from (here / name for name in files if not name.startswith(_HIDDEN))


def _printable(name: str) -> str:
    """With any bytes that are no text spelt out."""
    return os.fsencode(name).decode(errors="backslashreplace")
