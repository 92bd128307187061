"""The one data set, the models and the one noise level that a picture shows."""

from typing import Any

from svmkit.base.errors import InputError
from svmkit.data import Dataset
from svmkit.estimators.model import Model
from svmkit.estimators.table.roles import DEFAULT_VARIANTS
from svmkit.workflows.comparison.corruption import Noise, parse_noises
from svmkit.workflows.comparison.inputs import datasets_of, models_of


def subjects(data: Any, variants: Any, noise: str) -> tuple[str, Dataset, dict[str, Model], Noise]:
    """From the arguments as `compare` takes them. First comes a heading, which names the data and the noise."""
    models = models_of(variants)
    if others := [name for name, model in models.items() if not isinstance(model, Model)]:
        raise InputError(f"This picture shows a model's insides, so give a spec or a composed model, not {others[0]}.")
    datasets, levels = datasets_of(data, models), parse_noises(noise)
    if len(datasets) > 1 or len(levels) > 1:
        raise InputError("This picture shows one data set at one noise level. Make one for each.")
    ((name, dataset),) = datasets.items()
    levels[0].check(dataset)
    heading = f"{name}, {levels[0]}" if levels[0].steps else name
    return heading, dataset, models or models_of(DEFAULT_VARIANTS[dataset.task]), levels[0]
