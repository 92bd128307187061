"""The rows that count, for the models whose targets are no classes."""

from dataclasses import replace

import numpy as np

from svmkit.base.errors import InputError
from svmkit.base.sample import Sample
from svmkit.estimators import validation


def numeric_targets(block: Sample) -> Sample:
    """The rows with y as finite numbers."""
    try:
        y = np.ma.filled(block.y.astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A regression or ranking target must be numbers ({error}). For classes, compose a classifier."
        ) from None
    if not np.isfinite(y).all():
        raise InputError("The target y holds NaN or infinity. Drop those rows.")
    validation.check_values(y, "y")
    return replace(block, y=y)


def of_some_weight(sample: Sample) -> Sample:
    if not sample.bare.total(lambda block: int(not block.weight.all())):
        return sample
    return sample.derive(lambda block: block.take(np.flatnonzero(block.weight)))
