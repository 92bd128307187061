"""Long computations are cut into steps, which change no result and hear the time limit."""

from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

import svmkit
from support import data_for, make_data, scores
from svmkit.estimators import validation
from svmkit.fitting import designs
from svmkit.linalg import design, interruptible
from svmkit.optim import monitor
from svmkit_plugins.solvers import eigen

FITS = [
    ("ls_svm", {"kernel": "rbf"}),
    ("ls_svm", {"kernel": "nystroem(rank=40)"}),
    ("svm", {"kernel": "nystroem(rank=30)", "weighting": "confident_trashy"}),
    ("gepsvm", {"kernel": "rbf"}),
    ("improved_gepsvm", {"kernel": "rbf"}),
    ("regularized_gepsvm", {"kernel": "laplacian"}),
    ("twin_svm", {"kernel": "rbf"}),
    ("proximal_svm", {"kernel": "rbf"}),
    ("svm", {"kernel": "rbf", "loss": "logistic"}),
    ("svm", {"kernel": "rbf", "constraints": "norm_ball(2)"}),
    ("ls_svr", {"kernel": "rbf", "loss": "welsch", "start": "kpcm", "solver": "hq"}),
]


def shorten_steps(monkeypatch):
    """Make 160 rows as large as many thousands are."""
    for module, name, value in [
        (interruptible, "_STEP", 5e5),
        (interruptible, "_A_MOMENT", 5e4),
        (interruptible, "_PANEL", 24),
        (design, "_WIDE", 100),
        (designs, "_MOST_ROWS_IN_ONE_STEP", 100),
        (eigen, "_LARGEST_DENSE", 100),
    ]:
        monkeypatch.setattr(module, name, value)


def use_clock(monkeypatch, clock):
    for module in (interruptible, monitor, validation):
        monkeypatch.setattr(module, "monotonic", clock)


@pytest.mark.filterwarnings("ignore:The solver .* stopped short", "ignore:time_limit cut")
@pytest.mark.parametrize(("variant", "parts"), FITS, ids=str)
def test_a_fit_in_steps_is_the_same_and_ends_when_its_time_does(variant, parts, monkeypatch):
    X, y = data_for(variant, rows=160)
    whole = svmkit.compose(variant, **parts).fit(X, y)
    shorten_steps(monkeypatch)
    # A second passes with each look at the clock.
    use_clock(monkeypatch, (ticks := count()).__next__)
    stepped = svmkit.compose(variant, **parts).fit(X, y)
    assert stepped.report_.status == whole.report_.status
    assert stepped.report_.objective == pytest.approx(whole.report_.objective, rel=2e-4)
    assert_allclose(scores(stepped, X), scores(whole, X), atol=0.02)

    needed = next(ticks)
    for limit in (needed // 8 + 1, needed // 3, needed // 2):
        use_clock(monkeypatch, (ticks := count()).__next__)
        try:
            model = svmkit.compose(variant, time_limit=limit, **parts).fit(X, y)
        except svmkit.OutOfTime:
            model = None
        # With centres that were drawn at random, there may be time to finish.
        assert model is None or model.report_.status == "time_limit" or "nystroem" in parts["kernel"]
        assert model is None or np.isfinite(scores(model, X)).all()
        assert next(ticks) <= limit + 10


def test_centres_are_drawn_at_random_once_their_share_of_the_time_is_spent(monkeypatch):
    X, y = make_data(rows=160)
    sample = svmkit.Sample(X, y, np.ones(160), np.arange(160), svmkit.Columns(X.shape[1]))
    shorten_steps(monkeypatch)
    use_clock(monkeypatch, count().__next__)

    def centres(by, seconds):
        kernel = svmkit.Kernel.of(f"nystroem(rbf(gamma=0.2), rank=40, centres_by={by})")
        with interruptible.until(interruptible.monotonic() + seconds):
            return kernel.basis(sample, np.random.default_rng(0)).origin.tolist()

    with pytest.warns(UserWarning, match="time_limit"):
        assert centres("targets", 2) == centres("chance", 2) != centres("targets", 1000)


def test_a_fit_without_time_for_a_first_model_names_the_remedy(monkeypatch):
    shorten_steps(monkeypatch)
    use_clock(monkeypatch, count().__next__)
    with pytest.raises(svmkit.FitError, match=r"Raise time_limit.*nystroem"):
        svmkit.compose("ls_svm", kernel="rbf", time_limit=4).fit(*make_data(rows=160))


@pytest.mark.parametrize("gamma", [1e-4, 0.01, 1])
def test_factors_by_panels_give_the_matrix_back(gamma, monkeypatch):
    shorten_steps(monkeypatch)
    K = rbf_kernel(make_data(rows=200)[0], gamma=gamma)
    L, order = interruptible.pivoted_cholesky(K.copy())
    assert_allclose(L @ L.T, K[np.ix_(order, order)], atol=1e-12)
    assert not np.triu(L, 1).any()
    assert (L.shape[1] < 100) == (gamma == 1e-4)
    L = np.tril(svmkit.cholesky(K + np.eye(200)))
    assert_allclose(L @ L.T, K + np.eye(200), atol=1e-12)
    assert svmkit.cholesky(K - np.diag(np.arange(200) == 190) * 2) is None
