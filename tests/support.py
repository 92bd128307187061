"""What the tests share. Lists of parts come from the registry, so a new part joins the tests by itself."""

from contextlib import suppress
from functools import cache
from itertools import product

import pandas as pd
import pytest

import svmkit
from svmkit.testing.cases import make_data
from svmkit.testing.cases import varied as varied


def specs(kind, interface=object):
    """Each installed part's examples, and its bare name if that is enough."""
    found = []
    for name, part in svmkit.registry().parts(kind).items():
        if issubclass(part, interface):
            found += [*([name] if len(part.defaults()) == len(part.annotations()) else []), *part.examples]
    return found


def build(kind, spec):
    return getattr(svmkit, kind.capitalize()).of(spec)


@cache
def task_of(variant):
    return svmkit.compose(variant).task


def variants(*tasks):
    return [name for name in svmkit.registry().parts("variant") if not tasks or task_of(name) in tasks]


def variants_with(kernels):
    """Each variant with each of these kernels that it takes."""
    pairs = []
    for pair in product(variants(), kernels):
        with suppress(svmkit.IncompatibleParts):
            svmkit.compose(pair[0], kernel=pair[1])
            pairs.append(pair)
    return pytest.mark.parametrize(("variant", "kernel"), pairs)


def data_for(variant, **options):
    X, y = make_data(task_of(variant), **options)
    # A linear one-class model needs the origin outside the rows.
    return X + 2 * (task_of(variant) == "outliers"), y


def scores(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def accepting(variant, **arguments):
    """A model for each solver that accepts the composition, but for the rough ones, which have tests of their own."""
    models = {}
    for solver in (spec for spec in specs("solver") if not build("solver", spec).rough):
        try:
            models[solver] = svmkit.compose(variant, solver=solver, **arguments)
        except svmkit.IncompatibleParts:
            continue
    return models


def results_of(monkeypatch, owner, name):
    """A list that collects what a function returns from now on."""
    results, function = [], getattr(owner, name)

    def watched(*arguments, **options):
        results.append(function(*arguments, **options))
        return results[-1]

    monkeypatch.setattr(owner, name, watched)
    return results


def local_cluster(workers):
    """On ports that the system chooses, so that several can run at once."""
    import dask
    from distributed import LocalCluster

    options = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    # Dask's profiler calls sys._current_frames, which can deadlock Python 3.11 when it meets a garbage collection.
    with dask.config.set({"distributed.worker.profile.enabled": False}):
        return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", **options)


def standardised(data_dir, name, regression=False):
    """A real table, prepared as for the reference optima."""
    table = pd.read_csv(data_dir / "tabular" / name).dropna()
    X, y = table.iloc[:, :-1].to_numpy(float), table.iloc[:, -1].to_numpy()
    return (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std() if regression else y
