"""The data sets and the variants of an experiment, from whatever the caller gave, each under a name."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.utils import get_tags

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, suggestion
from svmkit.base.tasks import Task
from svmkit.data import Dataset, Table, read_table
from svmkit.estimators.composed import compose
from svmkit.estimators.labels import labelled
from svmkit.estimators.model import Model
from svmkit.estimators.table import TableModel, unwrapped
from svmkit.estimators.table.roles import common_task, dataset_for, task_of_model, unlabel
from svmkit.fitting.recipe import CHOICES, split_variant, task_of
from svmkit.workflows.tuning.rows import refuse_dask

_ROLES = ("target", "ignore", "use", "weight", "group", "time", "sheet", "header")
_NAMED = re.compile(r"([^=(]*(?:\([^=()]*\)[^=(]*)*)=(.*)", re.DOTALL)


def models_of(variants: Any, **shared: Any) -> dict[str, Any]:
    """From specs, each maybe `NAME=SPEC`, and estimators; or a mapping of names to those.

    `shared` are arguments of `compose` for every spec that has them, and does not set them itself.
    """
    named = list(variants.items() if isinstance(variants, Mapping) else map(_name_variant, _several(variants)))
    composed = _composed([variant for _, variant in named if isinstance(variant, str)], shared)
    models: dict[str, Any] = {}
    for name, variant in named:
        variant = composed[variant] if isinstance(variant, str) else variant
        task_of_model(variant)
        if str(name) in models:
            raise InputError(f"Two variants are called {name!r}. Drop one, or name them: NAME=SPEC, or a dict.")
        if isinstance(inner := unwrapped(variant), Model):
            inner.checked_recipe()
        if get_tags(variant).input_tags.pairwise:
            raise InputError(f"{name} takes a precomputed kernel, and this needs the columns. Use another kernel.")
        models[str(name)] = clone(variant)
    return models


def columns_of(models: Mapping[str, Any]) -> dict[str, Any]:
    """The `use` and `ignore` of the variants that are a `TableModel`. They apply to the data, and so to all."""
    roles = {}
    for role in ("use", "ignore"):
        given = [getattr(model, role) for model in models.values() if isinstance(model, TableModel)]
        if len(choices := {frozenset([own] if isinstance(own, str) else own) for own in given}) > 1:
            raise InputError(f"The variants differ in {role}, but all must see the same columns. Give it to compare.")
        if any(choices):
            roles[role] = sorted(choices.pop())
    return roles


def has_argument(model: Any, key: str) -> bool:
    if not isinstance(model, Model):
        return key in model.get_params()
    with suppress(InputError):
        recipe = model.recipe()
        return key in model.get_params(deep=False) or key in recipe.switches or bool(recipe.path(key))
    return False


def _composed(specs: Sequence[str], shared: Mapping[str, Any]) -> dict[str, Model]:
    """An argument that no spec has goes to all, so that it is refused."""
    unset = {spec: {k: v for k, v in shared.items() if k not in split_variant(spec)[1]} for spec in specs}
    bare = {spec: compose(spec, **{k: v for k, v in own.items() if k in CHOICES}) for spec, own in unset.items()}
    takers = {key: [spec for spec in specs if has_argument(bare[spec], key)] or specs for key in shared}
    return {spec: compose(spec, **{k: v for k, v in own.items() if spec in takers[k]}) for spec, own in unset.items()}


def _common_task(models: Mapping[str, Any], task: str | None = None) -> Task | None:
    """The task of all the models, and the one that was asked for."""
    claims = {task_of_model(model): f"the variant {name}" for name, model in models.items()}
    if len(claims := claims | ({Task(task): "--task"} if task else {})) > 1 and (
        not (common := common_task(claims)) or task not in (None, common)
    ):
        told = ", but ".join(f"{who} is for {what}" for what, who in claims.items())
        raise InputError(f"The task is in doubt: {told}. Keep to one task.")
    return common_task(claims)


def datasets_of(data: Any, models: Mapping[str, Any], task: str | None = None, **roles: Any) -> dict[str, Dataset]:
    """From files, `(X, y)`, `(X, y, groups)` and Datasets; a list of those; or a mapping of names to those.

    None is a bundled data set. `roles` are `header`, `sheet` and the arguments of `Dataset.from_table`.
    """
    if unknown := [name for name in roles if name not in _ROLES]:
        raise InputError(f"There is no argument {unknown[0]!r}. For files: {suggestion(unknown[0], _ROLES)}")
    known = _common_task(models, task)
    reading = {option: roles.pop(option, None) for option in ("header", "sheet")}
    columns = {
        role: [own] if isinstance(own, str) else own for role in ("use", "ignore") if (own := roles.pop(role, ()))
    }
    if bundled := data is None:
        data = _bundled(known)
    sources = list(data.items()) if isinstance(data, Mapping) else _name_sources(_several(data))
    given = [name for name, value in (roles | reading).items() if value is not None]
    given += list(columns) * bundled
    if given and not any(isinstance(source, str | PathLike) for _, source in sources):
        raise InputError(f"--{given[0]} is about a file, and there is none. Name the file.")
    # Unless the task was asked for, a classifier's name lets dataset_for refuse a continuous target.
    own = [model.recipe().variant for model in models.values() if isinstance(model, Model)]
    hint: list[Any] = [] if task else [variant for variant in own if task_of(variant) == known][:1]
    datasets = {}
    for name, source in sources:
        if isinstance(source, str | PathLike):
            source = dataset_for(read_table(source, **reading), hint, None if hint else known, **roles, **columns)
        elif not isinstance(source, Dataset):
            table, groups = _from_arrays(str(name), source)
            source = replace(dataset_for(table, hint, None if hint else known, **columns), groups=groups)
        for model in models.values():
            source = unlabel(source, model)
        datasets[str(name)] = source
    if not datasets:
        raise InputError("There is no data set. Give at least one.")
    tasks = {dataset.task: name for name, dataset in datasets.items()} | ({known: "the model"} if known else {})
    if len(tasks) > 1:
        told = ", but ".join(f"{name} is for {what}" for what, name in tasks.items())
        raise InputError(f"The task is in doubt: {told}. Keep to one task, or say which with --task.")
    return {name: _with_numbers(dataset) for name, dataset in datasets.items()}


def _several(given: Any) -> list[Any]:
    arrays = (
        isinstance(given, tuple)
        and given
        and not isinstance(given[0], str | PathLike | tuple | Dataset | BaseEstimator)
    )
    return list(given) if isinstance(given, list | tuple) and not arrays else [given]


def _name_variant(variant: Any) -> tuple[str, Any]:
    if isinstance(variant, TableModel):
        return _name_variant(variant.model)[0], variant
    if isinstance(variant, BaseEstimator) and not isinstance(variant, Model):
        return " ".join(repr(variant).split()).removesuffix("()"), variant
    if isinstance(variant, Model):
        own = variant.recipe().variant
        usual = compose(own).get_params(deep=False) | {"variant": variant.variant}
        changed = {key: value for key, value in variant.get_params(deep=False).items() if usual.get(key) != value}
        return own.name + f"({', '.join(f'{key}={value}' for key, value in changed.items())})" * bool(changed), variant
    named = _NAMED.fullmatch(variant) if isinstance(variant, str) else None
    return (named[1].strip() or named[2].strip(), named[2].strip()) if named else (str(variant).strip(), variant)


def _name_sources(sources: Sequence[Any]) -> list[tuple[str, Any]]:
    """Files go by their stems, unless two share one."""
    places = [source.table.source if isinstance(source, Dataset) else source for source in sources]
    paths = [Path(p if isinstance(p, str | PathLike) else f"data{k}") for k, p in enumerate(places, 1)]
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is given twice. Give each data set once.")
    stems = [path.stem for path in paths]
    return [(p.stem if stems.count(p.stem) == 1 else str(p), source) for p, source in zip(paths, sources, strict=True)]


def _from_arrays(name: str, arrays: Any) -> tuple[Table, Array | None]:
    """A table with the target last, and the groups' numbers."""
    if not (isinstance(arrays, tuple) and len(arrays) in (2, 3)):
        raise InputError(f"The data set {name} must be a file, (X, y) or (X, y, groups), not {type(arrays).__name__}.")
    refuse_dask(*arrays)
    X, y, *groups = arrays
    inputs = None if sparse.issparse(X) else Table.from_memory(X)
    rows = X.shape[0] if inputs is None else len(inputs)
    if any(np.shape(vector) != (rows,) for vector in (y, *groups)):
        raise InputError(f"X of {name} has {rows} rows, so y and any groups must be vectors of that length.")
    labels, known = labelled(y, None)
    cells = np.full((rows, 1), "", dtype=object)
    cells[slice(None) if known is None else known, 0] = np.asarray(labels).tolist()
    target = Table.from_memory(cells).columns[0]
    if inputs is None:
        # As in an svmlight file, indices count from 1.
        shifted = sparse.csr_array(sparse.hstack([sparse.csr_array((rows, 1)), X]), dtype=float)
        table = Table(name, [replace(target, name="target")], sparse=shifted)
    else:
        target = replace(target, name="y" if "target" in inputs.names else "target")
        table = replace(inputs, source=name, columns=[*inputs.columns, target])
    codes = np.unique(np.asarray(groups[0]).astype(str), return_inverse=True)[1] if groups else None
    return table, codes


def _bundled(task: Task | None) -> dict[str, Dataset]:
    if task and task.labels and task.ordered:
        raise InputError("There is no bundled data set of grades. Name a file.")
    name, load = ("diabetes", load_diabetes) if task and task.numbers else ("breast_cancer", load_breast_cancer)
    data = load()
    y = data.target if task and task.numbers else data.target_names[data.target]
    table = _from_arrays(name, (data.data, y))[0]
    names = [*map(str, data.feature_names), "target"]
    columns = [replace(column, name=name) for column, name in zip(table.columns, names, strict=True)]
    return {name: Dataset.from_table(replace(table, columns=columns, has_header=True), task=task)}


def _with_numbers(dataset: Dataset) -> Dataset:
    """Numeric columns as numbers, so that no fold parses their text again."""
    numeric = set() if dataset.table.sparse is not None else set(dataset.features) - dataset.text_features
    columns = [replace(c, cells=c.values) if c.name in numeric else c for c in dataset.table.columns]
    return replace(dataset, table=replace(dataset.table, columns=columns))
