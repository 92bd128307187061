"""A fit that ends in a useless model says so, and a useful one is silent."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

import svmkit
from svmkit import compose
from svmkit.estimators.model import UselessFit

pytestmark = pytest.mark.filterwarnings("error::svmkit.estimators.model.UselessFit")
X, RARE = make_classification(400, 6, weights=[0.95], class_sep=0.3, flip_y=0, random_state=0)
LINE = np.linspace(0, 6, 80)[:, None]
WAVE = np.sin(LINE[:, 0])


@pytest.mark.parametrize("model", [compose(), compose("ls_svm", probability=True), svmkit.SVC(C=0.1)], ids=str)
def test_a_class_that_is_never_predicted_is_named_once(model):
    with pytest.warns(UselessFit, match="never predicts the class 'rare'.*class_weight='balanced'") as caught:
        model.fit(X, y := np.array(["usual", "rare"])[RARE])
    assert len(caught) == 1
    assert "rare" not in model.predict(X)
    assert "rare" in model.set_params(class_weight="balanced").fit(X, y).predict(X)


def test_one_row_that_is_predicted_is_enough():
    x = np.r_[np.zeros(400), 10][:, None]
    assert compose().fit(x, np.arange(401) >= 300).predict(x).sum() == 1


def test_tuning_is_silent_about_its_trials():
    svmkit.tune(compose(kernel="rbf"), X, RARE, grid={"C": [1e-3, 1e3]})


@pytest.mark.parametrize(
    ("model", "unit"),
    [
        *((compose("svr", kernel="rbf"), unit) for unit in (1e-3, 0.15, 1e4)),
        *((svmkit.SVR(), unit) for unit in (1e-3, 1e4)),
        (svmkit.NuSVR(), 1e4),
        (compose("fuzzy_svr", kernel="rbf"), 1e4),
        (compose("svr", kernel="rbf", loss="huber"), 1e4),
        (compose("ls_svr", regularizer="l1"), 1e-4),
    ],
    ids=str,
)
def test_units_that_flatten_the_predictions_are_named(model, unit):
    with pytest.warns(UselessFit, match="units.*Scale the target"):
        model.fit(LINE, unit * (5 + WAVE))
    model.fit(LINE, WAVE)


@pytest.mark.parametrize("unit", [0, 1e-3, 1e4])
def test_a_model_that_suits_the_units_is_silent(unit):
    noise = np.random.default_rng(0).normal(size=80)
    for variant in ("ls_svr", "robust_svr"):
        compose(variant, kernel="rbf", C=1e-3).fit(LINE, unit * noise)
    svmkit.SVR(C=unit or 1, epsilon=0.1 * unit).fit(LINE, unit * WAVE)


@pytest.mark.parametrize(
    "model", [svmkit.compose("one_class_svm", kernel="linear"), svmkit.OneClassSVM(kernel="linear")]
)
def test_a_linear_one_class_model_around_the_origin_says_so_and_flags_no_row(model):
    X = np.random.default_rng(0).normal(size=(60, 3))
    with pytest.warns(UserWarning, match="surround the origin.*rbf"):
        assert (model.fit(X).predict(X) == 1).all()
