"""Problems without targets, in which nothing but the rows gives the scores a size, and the optimum can be 0."""

import numpy as np
import pytest

import svmkit
from support import data_for

pytestmark = pytest.mark.filterwarnings("ignore:At nu=.* the classes overlap")


def noise(seed, rows, unit=1):
    return unit * np.random.default_rng(seed).normal(size=(rows, 1 + seed % 5)), np.arange(rows) % 2


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
@pytest.mark.parametrize("rows", [80, 300, 3000])
def test_centred_rows_leave_no_plane_in_any_units(rows, unit):
    for seed in range(20 if rows < 1000 else 4):
        X, y = noise(seed, rows, unit)
        for model in (
            svmkit.Classifier("nu_svm", kernel="linear", nu=0.3).fit(X, y),
            svmkit.OneClassSVM(kernel="linear").fit(X - X.mean(axis=0)),
        ):
            assert not model.coef_.any()
            assert np.max(model.n_iter_) < 200


@pytest.mark.parametrize("seed", range(8))
def test_a_warm_start_leaves_a_zero_optimum_for_the_true_one(seed):
    X, y = noise(seed, 36)
    warm = svmkit.Classifier("nu_svm", kernel="linear", warm_start=True)
    for nu in (0.3, 0.25, 0.99):
        cold = svmkit.Classifier("nu_svm", kernel="linear", nu=nu).fit(X, y)
        assert warm.set_params(nu=nu).fit(X, y).report_.status == "optimal"
        assert warm.report_.objective == pytest.approx(cold.report_.objective, rel=2e-4)
    assert warm.report_.objective < 0


@pytest.mark.parametrize("largest", [2, 3, 4])
@pytest.mark.parametrize("nu", [0.4, 0.5, 0.8])
def test_one_large_column_does_not_set_the_accuracy(nu, largest):
    X, y = data_for("nu_svm", rows=2000)
    model = svmkit.Classifier("nu_svm", kernel="linear", nu=nu).fit(X * np.logspace(-2, largest, 5), y)
    assert model.report_.status == "optimal"
