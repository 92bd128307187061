"""What is public in Python, as lines of public.txt."""

import inspect
import re
import tomllib
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import numpy as np
import pandas as pd

import svmkit
from svmkit.linalg.product import RunningProduct
from svmkit.linalg.stored import BatchDesign, StoredGram
from svmkit.optim.monitor import Result
from svmkit.parts.base import KINDS
from svmkit.parts.pieces import Piecewise
from svmkit.parts.registry import _Hooks
from svmkit.workflows.auditing import Audit
from svmkit.workflows.comparison import Fit, Ranking, Score
from svmkit.workflows.tuning import Trial, Tuning

MODULES = ("svmkit", "svmkit.images", "svmkit.plot", "svmkit.testing")
# These cannot be imported, for want of their extra.
ABSENT = () if find_spec("matplotlib") else ("svmkit.plot",)
# Public functions and attributes give these, but there is no public name to import them by.
RESULTS = (Audit, BatchDesign, Fit, Piecewise, Ranking, Result, RunningProduct, Score, StoredGram, Trial, Tuning)
# svmkit makes these, and others only receive them, so their constructors can change.
RECEIVED = {
    *("Certificate", "Columns", "Comparison", "Embedding", "FeatureDesign", "KernelDesign", "Law", "Monitor"),
    *("Outline", "Plane", "Problem", "Registry", "Report", "Rows", "Sample"),
    *("Batch", "Feature", "LabelEvidence", "LazyDesign", "Legend", "NormBounded", "Task"),
    *(result.__name__ for result in RESULTS),
}
# Members that have no underscore only because svmkit's own modules share them.
WITHHELD = {
    "Batch": "certify joined member",
    "BatchDesign": "member rescale squared_norms",
    "RunningProduct": "rescale",
    "StoredGram": "times",
    "Basis": "features",
    "Certificate": "explicit normals",
    "Columns": "name_at",
    "Convertible": "onnx_converter onnx_parser onnx_shape_calculator",
    "DropIn": "task check_fitted composed fitted of_fitted has_kernel_function variant svm_type",
    "Embedding": "backbone categorical",
    "FeatureDesign": "definite inputs of plane shift shifted squared_norm with_combinations with_rows",
    "Gram": "dot_within",
    "KernelDesign": "expansion of plane squared_norm with_combinations",
    "Model": "task record with_record fit_with fit_columns recipe checked_recipe settings problem_scores "
    "check_partitioned training_set budget",
    "TableModel": "of_fitted dataset fit_dataset",
    "Monitor": "history problem settled",
    "Part": "annotations build defaults usage missing_members",
    "Piece": "slope value",
    "Piecewise": "domain multiplier prox split value conjugate",
    "Ranking": "cliques of",
    "Registry": "package plugins forget mention_faults",
    "Report": "of total",
    "Result": "assumed spent",
    "Weighting": "factors",
}


def lines() -> list[str]:
    return [*_python(), *_fitted(), *_parts(), *_packaging()]


def _python() -> Iterator[str]:
    yield from (line for result in RESULTS for line in _class(f"result {result.__name__}", result))
    for module in (import_module(name) for name in MODULES if name not in ABSENT):
        for name in module.__all__:
            path, thing = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(thing) and _is_ours(thing):
                yield from _class(path, thing)
            else:
                yield path + (_signature(thing) if inspect.isfunction(inspect.unwrap(thing)) else "")


def _class(path: str, kind: type) -> Iterator[str]:
    extensible = issubclass(kind, svmkit.Part | svmkit.Gram)
    yield path + ("" if kind.__name__ in RECEIVED or issubclass(kind, Exception) else _signature(kind))
    public = [base for base in kind.__mro__[1:] if base.__name__ in svmkit.__all__]
    for base in kind.__mro__[1:]:
        if base in public or base in (ValueError, AssertionError, tuple) or base.__module__ == "sklearn.base":
            yield f"{path} extends {base.__name__}"
    if extensible:
        yield f"{path} must define: {' '.join(sorted(getattr(kind, '__abstractmethods__', ()))) or 'nothing'}"
    withheld = " ".join(WITHHELD.get(base.__name__, "") for base in kind.__mro__).split()
    changed = {name for name, value in vars(kind).items() if isinstance(value, bool | str)} & _members(kind)
    for name in (_members(kind).difference(*map(_members, public)) | changed).difference(withheld):
        member = getattr(kind, name, MISSING)
        if inspect.isfunction(member) or inspect.ismethod(member):
            bound = inspect.isfunction(member)
            yield f"{path}.{name}{_signature(member, skip=bound)}" + " can be overridden" * (extensible and bound)
        elif extensible and isinstance(member, bool | int | float | str | tuple | None):
            yield f"{path}.{name} = {member!r}"
        else:
            yield f"{path}.{name}"


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("svmkit.")


def _members(kind: type) -> set[str]:
    """The methods, properties, fields and attributes that svmkit's classes give it, but for scikit-learn's own."""
    names: set[str] = set()
    for base in filter(_is_ours, kind.__mro__):
        names.update(vars(base), inspect.get_annotations(base))
        if "__init__" in vars(base) and not is_dataclass(base) and not hasattr(base, "get_params"):
            names.update(re.findall(r"self\.(\w+)(?=[^=\n(]* = )", inspect.getsource(vars(base)["__init__"])))
    return {name for name in names if name == "__call__" or not re.fullmatch(r"_.*|set_\w+_request", name)}


def _signature(function: Any, skip: int = 0) -> str:
    """Without annotations, and with each default as an expression."""

    class Written(str):
        __repr__ = str.__str__

    def bare(parameter: inspect.Parameter) -> inspect.Parameter:
        default = made.get(parameter.name, parameter.default)
        if isinstance(default, svmkit.Part):
            default = str(default)
        elif inspect.isclass(default) and default is not parameter.empty:
            default = Written(default.__name__)
        return parameter.replace(annotation=parameter.empty, default=default)

    declared = fields(function) if is_dataclass(function) else ()
    made = {field.name: field.default_factory() for field in declared if callable(field.default_factory)}
    learnt = {field.name for field in declared if field.metadata.get("fitted")}
    parameters = [own for name, own in inspect.signature(function).parameters.items() if name not in learnt][skip:]
    return str(inspect.Signature(list(map(bare, parameters))))


def _fitted() -> Iterator[str]:
    """The attributes that only a fit sets."""
    X = pd.DataFrame(np.random.default_rng(0).normal(3, 1, (12, 2)), columns=["a", "b"])
    for variant in ("transductive_svm", "svr", "one_class_svm"):
        model = svmkit.compose(variant, kernel="linear")
        y = [0, 1, np.nan] * 4 if variant == "transductive_svm" else np.arange(12) / 4
        names = [name for name in vars(model.fit(X, y)) if re.fullmatch("[a-z].*_", name)]
        yield from (f"svmkit.{type(model).__name__}.{name}" for name in names)


def _parts() -> Iterator[str]:
    registry = svmkit.registry()
    for kind in KINDS:
        for name, part in registry.parts(kind).items():
            if registry.package(part) != "svmkit":
                continue
            yield f"{kind} {name}{_signature(part)}"
            for field, annotation in part.annotations().items():
                yield from (f"{kind} {name} takes {field}={word}" for word in _words(annotation))
            for slot, value in getattr(part, "parts", {}).items():
                yield f"{kind} {name} has {slot} = {value}"


def _words(annotation: Any) -> list[Any]:
    inner = get_args(annotation)
    return list(inner) if get_origin(annotation) is Literal else [word for each in inner for word in _words(each)]


def _packaging() -> Iterator[str]:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    yield from (f"extra {name}" for name in project["optional-dependencies"] if name not in ("bench", "lint", "test"))
    yield from (f"entry-point group {name}" for name in project["entry-points"])
    yield from (f"hook {name}{_signature(hook, skip=1)}" for name, hook in vars(_Hooks).items() if name[0] != "_")
