"""Writing a new plugin package from the templates beside this file."""

import re
import shutil
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from string import Template

from svmkit.base.errors import InputError
from svmkit.parts.definition import is_name
from svmkit.parts.registry import registry


def create(folder: Path, kind: str) -> str:
    """Write a package with one part, which is named after the folder, and return that name."""
    words = _words(folder, kind)
    contents = {
        "pyproject.toml": _text("pyproject"),
        "README.md": _text("readme"),
        f"src/{words['module']}/__init__.py": _text(kind) + "\n\n" + _text("hook"),
        f"tests/test_{words['name'].lower()}.py": _text("test"),
    }
    try:
        folder.mkdir()
    except OSError as error:
        remedy = "Choose another place." if folder.parent.is_dir() else f"Create {folder.parent} first."
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}. {remedy}") from None
    try:
        for name, text in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(Template(text).substitute(words), encoding="utf-8")
    except BaseException:
        shutil.rmtree(folder)
        raise
    return words["name"]


def _words(folder: Path, kind: str) -> dict[str, str]:
    """What the templates' placeholders stand for."""
    taken, name = registry().parts(kind), folder.name.replace("-", "_")
    if folder.exists() or folder.is_symlink():
        raise InputError(f"{folder} exists already, and was left as it is. Choose another name, or remove it.")
    if not re.fullmatch(r"[a-z](\w*[a-z0-9])?", name, re.ASCII | re.IGNORECASE):
        raise InputError(
            f"{folder.name!r} cannot name a package. Use a to z, digits and _, as in my_{kind}, "
            "with a letter first and no _ last."
        )
    module = "svmkit_" + name.lower().removeprefix("svmkit_")
    reserved = not is_name(name) or (kind, name) == ("solver", "auto")
    if reserved or module in (plugin.entry.module for plugin in registry().plugins) or name in taken:
        raise InputError(f"The name {name!r} is in use already, or reserved. Choose another, such as my_{name}.")
    words = [word.capitalize() for word in name.split("_")]
    return {
        "name": name,
        "kind": kind,
        "module": module,
        "package": module.replace("_", "-"),
        "Class": "".join(words).removesuffix(suffix := kind.title().replace("_", "")) + suffix,
        "version": version("svmkit"),
        "option": f"--set {kind}={name}"
        if kind in ("formulation", "label_noise", "multiclass")
        else f"--{kind} {name}",
        "argument": {"variant": f'"{name}"', "constraint": f'constraints=["{name}"]'}.get(kind, f'{kind}="{name}"'),
    }


def _text(template: str) -> str:
    return (files(__name__) / "templates" / f"{template}.txt").read_text(encoding="utf-8")
