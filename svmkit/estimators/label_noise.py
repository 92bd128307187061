"""What a classifier does about wrong labels: it takes the checked ones, and has its `label_noise` correct the rest."""

from dataclasses import replace
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import IncompatibleParts, InputError, suggestion, warn
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.estimators.labels import labelled
from svmkit.fitting.recipe import Recipe
from svmkit.fitting.relabelling import Relabelling
from svmkit.fitting.warm_start import WarmStart
from svmkit.parts.label_noise import LabelNoise

DEFAULT = "transition"
"""The part that learns from checked labels, if the model has none."""


def checked_array(checked: Any, rows: int) -> Array:
    """The checked labels as they were given, in an array with an entry for each row."""
    given = checked if np.ma.isMaskedArray(checked) else np.asarray(checked, dtype=object)
    if given.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"checked must have an entry for each of the {rows:,} rows: its right label, or None or NaN if nobody "
            f"checked it. Its shape is {given.shape}."
        )
    return given.ravel()


def checked_classes(checked: Any, classes: Array, rows: int) -> Array:
    """For each row the index of its checked label among the classes, or `UNLABELLED`."""
    given = checked_array(checked, rows)
    places, codes = {label: code for code, label in enumerate(classes.tolist())}, np.full(rows, UNLABELLED)
    try:
        labels, known = labelled(given, None if "" in places else "")
    except InputError:
        raise InputError("checked must hold labels of the same kind as y, and None or NaN for other rows.") from None
    for row, label in zip(np.arange(rows) if known is None else np.flatnonzero(known), labels.tolist(), strict=True):
        if label not in places:
            advice = suggestion(repr(label), map(repr, places))
            raise InputError(f"checked[{row}] is {label!r}, which is none of the labels in y. {advice}")
        codes[row] = places[label]
    return codes


def part_for(recipe: Recipe, choice: Any, checked: Any, partitioned: bool) -> LabelNoise | None:
    """The model of label noise that a fit uses. `choice` is the caller's own `label_noise`."""
    if not partitioned:
        return recipe.label_noise or (LabelNoise.of(DEFAULT) if checked is not None and choice is None else None)
    if checked is not None or (recipe.label_noise and choice is not None):
        raise IncompatibleParts(
            "label_noise and checked labels need all the rows in one process. Collect them with .compute(), or write "
            "the checked labels into y and give label_noise='none'."
        )
    if recipe.label_noise:
        message = f"On partitions, {recipe.variant.name} gives up far-out rows but does not estimate label noise."
        warn(f"{message} To accept that, give label_noise='none'.")
    return None


def with_checked(whole: Sample, checked: Any, keep_given: bool) -> tuple[Sample, Array]:
    """The sample with the checked labels written in, and those labels, masked where there is none.

    To learn how labels go wrong, a fit can `keep_given` ones, unless no row is left in their class.
    """
    if checked is None:
        return whole, np.ma.masked_all(0)
    present = ~np.ma.getmaskarray(whole.y)
    classes = np.unique(np.asarray(whole.y)[present])
    codes = checked_classes(checked, classes, len(whole))
    known, y = codes != UNLABELLED, whole.y.copy()
    left = np.unique(np.where(known, classes[codes], y)[known | present])
    written = known & ~(keep_given & present & np.isin(np.asarray(y), left))
    y[written] = classes[codes[written]]
    return replace(whole, y=y), np.ma.masked_array(classes[codes], ~known)


def relabelling(
    part: LabelNoise,
    recipe: Recipe,
    sample: Sample,
    classes: Array,
    checked: Array,
    seed: int,
    groups: Array | None,
    warm_start: WarmStart | None,
) -> tuple[Relabelling, WarmStart | None]:
    """The sample's relabelling, and the warm start of the fits to it. A search over C finds both only once."""
    codes = np.full(sample.origin[-1] + 1, UNLABELLED)
    for code, label in enumerate(classes if len(checked) else []):
        codes[np.ma.filled(checked == label, False)[: len(codes)]] = code

    def build() -> tuple[Relabelling, WarmStart | None]:
        return Relabelling.of(part, recipe, sample, codes, seed, groups), warm_start and WarmStart()

    arrays = [array.tobytes() for array in (sample.weight, codes, groups) if array is not None]
    return (warm_start or WarmStart()).reuse((part, recipe.variant, recipe.kernel, seed, *arrays), build)
