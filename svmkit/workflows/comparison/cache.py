"""Finished fits on disk, each under a digest of all that decides it: the rows, the settings and the code."""

import hashlib
import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from pickle import PicklingError
from secrets import token_hex
from time import time
from typing import Any

import joblib
import numpy as np
import psutil

from svmkit.base.atomic import replacing
from svmkit.base.errors import InputError, warn
from svmkit.data import Dataset
from svmkit.estimators.model import Model
from svmkit.parts.base import Part
from svmkit.parts.registry import registry

_LIBRARIES = ("numba", "numpy", "osqp", "scikit-learn", "scipy")
_KEPT: dict[str, Any] = {
    "terms": list,
    "seconds": float,
    "support_vectors": int | None,
    "converged": bool,
    "chosen": dict,
}


class Cache:
    """A folder with one small JSON file for each fit. Several runs can share it. None keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    def get(self, key: str) -> dict[str, Any] | None:
        """A fit's figures, unless they are missing or damaged."""
        if self.folder is None:
            return None
        try:
            figures = json.loads((self.folder / f"{key}.json").read_bytes())
        except (OSError, ValueError):
            return None
        whole = isinstance(figures, dict) and figures.keys() == _KEPT.keys()
        return figures if whole and all(isinstance(figures[name], kind) for name, kind in _KEPT.items()) else None

    def put(self, key: str, figures: dict[str, Any]) -> None:
        """Keep a fit's figures. A folder that cannot take them costs only the chance to resume."""
        if self.folder is None:
            return
        try:
            if not self.folder.exists():
                self.folder.mkdir(parents=True, exist_ok=True)
                (self.folder / ".gitignore").write_text("*\n", encoding="utf-8")
            with replacing(self.folder / f"{key}.json") as file:
                file.write(json.dumps(figures).encode())
        except (OSError, InputError):
            message = f"Cannot write to the cache {self.folder}, so this run could not resume. Choose another --cache."
            warn(message)
            self.folder = None


def digest(*things: Any) -> str:
    return joblib.hash(things, "sha1")


def data_digest(dataset: Dataset) -> str:
    """Of the cells that a fit sees. The file's name, its format and its ignored columns do not count."""
    table, cells = dataset.table, list[Any]()
    if table.sparse is not None:
        cells = [table.sparse.indptr, table.sparse.indices, table.sparse.data]
    else:
        # A spec can refer to a column by its position in the file.
        for column in table.named(list(map(str, dataset.features))):
            content = json.dumps(column.words) if column.name in dataset.text_features else column.values.copy()
            cells.append((table.names.index(column.name), column.decimal_marks, content))
    return digest(dataset.task, repr(dataset.features), cells, dataset.y.tolist(), dataset.weights, dataset.groups)


class CodeDigests:
    """Digests of models, which change with their arguments and with the source of any part that they may use."""

    def __init__(self) -> None:
        self._sources: dict[str, str] = {}
        self._versions = [version(library) for library in _LIBRARIES]

    def of(self, model: Any) -> str:
        if not isinstance(model, Model):
            return self._of_foreign(model)
        recipe, arguments = model.recipe(), model.get_params(deep=False) | {"n_jobs": None, "verbose": False}
        # The solver "auto" may choose any solver that is installed.
        kinds = [*map(type, recipe.parts()), *registry().parts("solver").values()]
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            # Two generators can print alike.
            settings = repr(recipe), repr(arguments), digest(model.random_state)
        plugins = sorted({registry().package(kind) or "svmkit" for kind in kinds} - {"svmkit"})
        versions = self._versions, list(map(_required_versions, plugins))
        return digest(settings, versions, sorted(set(map(self._source, _packages(kinds)))))

    def _of_foreign(self, estimator: Any) -> str:
        """Of its arguments, and of the packages that its classes and functions come from."""
        try:
            arguments = digest(estimator)
        except (AttributeError, PicklingError, TypeError):  # such as a lambda
            return token_hex()
        members = [estimator, *estimator.get_params().values()]
        inner = [self.of(member) for member in members if isinstance(member, Model)]
        modules = {getattr(member, "__module__", None) or "sklearn" for member in members}
        packages = {module.partition(".")[0] for module in modules} - {"sklearn", "numpy", "scipy", "builtins"}
        return digest(arguments, inner, self._versions, sorted(map(self._source, packages | {"svmkit"})))

    def _source(self, package: str) -> str:
        if package not in self._sources:
            module = sys.modules.get(package)
            files = [file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))]
            self._sources[package] = _loaded_code(files or [Path(getattr(module, "__file__", None) or "")])
        return self._sources[package]


def _required_versions(plugin: str) -> dict[str, str]:
    """Of the installed libraries that a plugin declares, since its solver may only wrap one of them."""
    versions = {}
    with suppress(PackageNotFoundError):
        for requirement in requires(plugin) or ():
            library = re.split(r"[^\w.-]", requirement)[0]
            with suppress(PackageNotFoundError):
                versions[library] = version(library)
    return versions


def _loaded_code(files: Sequence[Path]) -> str:
    """A digest that never recurs if the code was typed at a prompt, or may have been edited since it was imported."""
    # The system knows a process's start only to about a second.
    started = psutil.Process().create_time() + 2
    if not all(file.is_file() and not started < file.stat().st_mtime <= time() for file in files):
        return token_hex()
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


def _packages(kinds: Iterable[type[Part]]) -> set[str]:
    return {base.__module__.partition(".")[0] for kind in kinds for base in kind.__mro__ if issubclass(base, Part)}
