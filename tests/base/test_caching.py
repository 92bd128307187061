"""One thread may pickle an object while another uses it, as a Dask worker's threads do."""

import io
import pickle
from functools import cached_property
from importlib import import_module
from pkgutil import walk_packages

import pytest
from numpy.testing import assert_array_equal

import svmkit
from support import make_data
from svmkit.base.caching import Caching


def test_a_model_that_predicts_while_it_is_pickled_arrives_whole():
    X, y = make_data()
    model, file, predictions = svmkit.compose(kernel="rbf").fit(X, y), io.BytesIO(), []
    interruption = model.record().predictor.norms

    class Interrupted(pickle.Pickler):
        def persistent_id(self, value):
            if value is interruption:
                predictions.append(model.predict(X))

    Interrupted(file).dump(model)
    assert_array_equal(pickle.loads(file.getvalue()).predict(X), *predictions)


@pytest.mark.parametrize("package", ["data", "fitting", "linalg", "optim", "parts", "estimators", "workflows"])
def test_every_class_that_caches_is_pickled_from_a_snapshot(package):
    found = walk_packages(import_module(f"svmkit.{package}").__path__, f"svmkit.{package}.")
    # The export needs an extra, and nothing of it is pickled.
    modules = [import_module(each.name) for each in found if ".export." not in each.name]
    classes = {own for module in modules for own in vars(module).values() if isinstance(own, type)}
    ours = [own for own in classes if own.__module__.startswith("svmkit.")]
    caching = [own for own in ours if any(isinstance(member, cached_property) for member in vars(own).values())]
    assert caching
    assert [own for own in caching if not issubclass(own, Caching)] == []
