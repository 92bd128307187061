"""`compare`: plan every fit, take those that are done from the cache, and run the rest."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import groupby, product
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.base import clone

from svmkit.base.backend import backend
from svmkit.base.errors import InputError, SvmkitError, warn
from svmkit.base.tasks import Task
from svmkit.data import Dataset
from svmkit.estimators.model import Model
from svmkit.estimators.table import TableModel, unwrapped
from svmkit.estimators.table.roles import rows_for, task_of_model
from svmkit.workflows.comparison.baselines import baseline_for
from svmkit.workflows.comparison.cache import Cache, CodeDigests, data_digest, digest
from svmkit.workflows.comparison.corruption import CLEAN, parse_noises
from svmkit.workflows.comparison.inputs import columns_of, datasets_of, has_argument, models_of
from svmkit.workflows.comparison.results import Comparison, Fit
from svmkit.workflows.comparison.splits import scores_of, splits_of
from svmkit.workflows.comparison.workers import PlannedFit, check_jobs, run_all, share_cores
from svmkit.workflows.metrics import Metric
from svmkit.workflows.tuning.tuner import parts_in

USUAL_VARIANTS = {
    Task.CLASSIFICATION: ("svm", "rsvm_pdprox", "robust_svm"),
    Task.REGRESSION: ("svr", "ls_svr", "robust_svr"),
    Task.OUTLIERS: ("one_class_svm",),
    Task.ORDINAL: ("ordinal_svm", "svm"),
    Task.RANKING: ("rank_svm", "svr"),
}


class FailedFits(UserWarning):
    """Some fits of a comparison failed."""


def compare(
    data: Any,
    variants: Any = (),
    noises: str | Iterable[str] = CLEAN,
    *,
    baseline: str | Iterable[str] = (),
    tune: bool = False,
    grid: Mapping[str, Iterable[Any]] | None = None,
    metric: Any = None,
    folds: int = 5,
    repeats: int = 1,
    random_state: int = 0,
    scale: bool = True,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    watch: Callable[[int, int], None] | None = None,
    scheduler: Any = None,
    **table: Any,
) -> Comparison:
    """Cross-validate variants on the same folds, with the same noise in their rows.

    `data` is a file, `(X, y)` or `(X, y, groups)`, and `variants` a spec or any scikit-learn estimator. Each may be a
    list of those, or a dict from names to them. `baseline` adds "logistic", "ridge" or "boosting", or a list of those.
    A noise is text such as "flip=0,0.2", and goes on the training rows; "test_features=0.5" goes on the test rows.
    With `tune`, each fit's hyperparameters are chosen on inner folds of its training rows. Each key of `grid` goes to
    the variants that have it.

    Fits that are in the folder `cache` are not run again. `watch` is given the number of fits done, and of all.
    With `scheduler`, a Dask scheduler's address or a `distributed.Client`, the fits run on its workers.
    `table` says how to read files: target, ignore, use, weight, group, task, sheet and header, as on the command line.

    >>> result = compare(["a.csv", "b.csv"], ["svm", "robust_svm"], "flip=0,0.2", tune=True)
    >>> result.ranking().mean_ranks, result.to_latex()
    """
    check_jobs(n_jobs)
    given = models_of(variants)
    models = {name: unwrapped(model) for name, model in given.items()}
    datasets, levels = datasets_of(data, models, **columns_of(given) | table), parse_noises(noises)
    task = next(iter(datasets.values())).task
    baselines = {name: baseline_for(name, task) for name in ([baseline] if isinstance(baseline, str) else baseline)}
    models = models or models_of(USUAL_VARIANTS[task])
    if clashes := models.keys() & baselines.keys():
        raise InputError(f"A variant and a baseline are both called {min(clashes)!r}. Name the variant otherwise.")
    if grid and not tune:
        raise InputError("A grid is for tuning. Add --tune, or tune=True.")
    grids = _grids(models, grid or {}) if tune else dict.fromkeys(models)
    models |= {name: each.make() for name, each in baselines.items()}
    scales = {name: scale and (not isinstance(own := given.get(name), TableModel) or own.scale) for name in models}
    # Everything is checked before the first fit.
    for dataset, noise, model in product(datasets.values(), levels, models.values()):
        noise.check(dataset)
        rows_for(model, dataset)
    contents, code = _contents(datasets), CodeDigests()
    # Without a given metric, each variant is tuned by its own default, so that a quantile loss keeps its aim.
    scored_by = Metric.of(metric, models.values(), task)
    tuned_by = scored_by if metric or any(task_of_model(model) != task for model in models.values()) else None
    grids |= {name: each.grid_for(scored_by) if tune else None for name, each in baselines.items()}
    recipes = {
        name: digest(code.of(model), repr(grids[name]), scales[name], folds, tuned_by and tuned_by.name)
        for name, model in models.items()
    }

    if callable(metric):
        cache = None  # a digest cannot see what a function does

    places, jobs, keys = [], [], []
    for name, dataset in datasets.items():
        splits = splits_of(dataset, scored_by, folds, repeats, random_state)
        rows = [digest(contents[name], each.train, each.test, each.seed, each.metric.name) for each in splits]
        for noise, variant, (k, split) in product(levels, models, enumerate(splits)):
            places.append((name, str(noise), variant, k + 1))
            jobs.append(PlannedFit(models[variant], split, noise, scales[variant], grids[variant], folds, tuned_by))
            keys.append(digest(rows[k], repr([step for step in noise.steps if step.level]), recipes[variant]))

    composed = {name: model for name, model in models.items() if isinstance(model, Model)}
    parts = (part for name, model in composed.items() for part in parts_in(model, grids[name] or {}))
    with nullcontext() if scheduler is None else backend().connected(scheduler, parts) as client:
        outcomes = _outcomes(jobs, keys, Cache(None if cache is None else Path(cache)), n_jobs, watch, client)
    errors = [outcome for outcome in outcomes if isinstance(outcome, SvmkitError)]
    if len(errors) == len(outcomes):
        raise errors[0]
    cells = groupby(zip(places, outcomes, strict=True), key=lambda pair: pair[0][:-1])
    fits = [fit for _, cell in cells for fit in _fits(list(cell))]
    _warn_of_failures(fits)
    measure = jobs[0].split.metric
    return Comparison(measure.name, measure.sign > 0, int(folds), int(repeats), int(random_state), bool(tune), fits)


def _outcomes(
    jobs: list[PlannedFit],
    keys: list[str],
    cache: Cache,
    n_jobs: int | None,
    watch: Callable[[int, int], None] | None,
    client: Any,
) -> list[Any]:
    """Each job's figures or error. Jobs with one key, such as those of flip=0 and far=0, run once."""
    numbers = {key: number for number, key in enumerate(keys)}
    done: dict[str, Any] = {key: figures for key in numbers if (figures := cache.get(key))}
    pending = {number: jobs[number] for key, number in numbers.items() if key not in done}
    if client is None:
        # The shares do not depend on what is left, so that times from before and after an interruption are alike.
        ends = run_all(pending, *share_cores(n_jobs, len(numbers)))
    else:
        ends = backend().run_on_cluster(pending, client, n_jobs)
    watch = watch or (lambda *_: None)
    watch(len(done), len(numbers))
    with closing(ends):
        for number, outcome in ends:
            done[keys[number]] = outcome
            if not isinstance(outcome, SvmkitError):
                cache.put(keys[number], outcome)
            watch(len(done), len(numbers))
    return [done[key] for key in keys]


def _fits(cell: list[tuple[Any, Any]]) -> Iterator[Fit]:
    """From the place and the outcome of each fold of one variant, on one data set at one noise level."""
    terms = [outcome["terms"] for _, outcome in cell if not isinstance(outcome, SvmkitError)]
    scores = iter(scores_of(terms) if terms else ())
    for place, outcome in cell:
        if isinstance(outcome, SvmkitError):
            yield replace(Fit(*place), error=str(outcome))
        else:
            figures = {name: value for name, value in outcome.items() if name != "terms"}
            yield replace(Fit(*place, **figures), score=next(scores))


def _contents(datasets: Mapping[str, Dataset]) -> dict[str, str]:
    names: dict[str, str] = {}
    for name, dataset in datasets.items():
        if (first := names.setdefault(data_digest(dataset), name)) != name:
            raise InputError(f"{first} and {name} hold the same data, which would count twice in the ranks. Drop one.")
    return {name: content for content, name in names.items()}


def _grids(models: Mapping[str, Any], grid: Mapping[str, Iterable[Any]]) -> dict[str, Any]:
    """Each model's share of the grid."""
    grids: dict[str, dict[str, list[Any]]] = {name: {} for name in models}
    for key, given in grid.items():
        values = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
        for name, model in models.items():
            if has_argument(model, key):
                grids[name][key] = values
        for name in [name for name in models if key in grids[name]] or models:
            for value in values if isinstance(models[name], Model) else ():
                clone(models[name]).set_params(**{key: value}).checked_recipe()
        if not any(key in own for own in grids.values()):
            raise InputError(f"No variant has the argument {key!r} of the grid.")
    return grids


def _warn_of_failures(fits: list[Fit]) -> None:
    failures: dict[tuple[str, str], list[Fit]] = {}
    for fit in fits:
        if fit.error is not None:
            failures.setdefault((fit.data, fit.variant), []).append(fit)
    for (data, variant), (first, *others) in failures.items():
        message = f"{variant} failed in {1 + len(others)} of its fits on {data}, and ranks last there. At {first.noise}"
        warn(f"{message}: {first.error}", FailedFits)
