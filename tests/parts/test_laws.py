"""Every installed part obeys the laws of svmkit.testing, and the built-ins are their formulas."""

from dataclasses import dataclass
from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import svmkit
import svmkit.testing
from support import build, make_data
from svmkit import Piece
from svmkit.parts.base import KINDS
from svmkit.parts.pieces import Piecewise
from svmkit.testing.cases import steps, vectors

GRID = np.linspace(-40, 40, 4001)[:, None]
PARTS = {f"{kind} {name}": part for kind in KINDS for name, part in svmkit.registry().parts(kind).items()}


@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
def test_a_part_obeys_the_laws_of_its_kind(part):
    svmkit.testing.check(part, quick=True)


FORMULAS = {
    "hinge": lambda u: np.maximum(u, 0),
    "squared_hinge": lambda u: np.maximum(u, 0) ** 2,
    "squared": lambda u: u**2 / 2,
    "absolute": np.abs,
    "epsilon_insensitive(epsilon=0.4)": lambda u: np.maximum(np.abs(u) - 0.4, 0),
    "epsilon_insensitive(epsilon=0)": np.abs,
    "huber(delta=2)": lambda u: np.where(np.abs(u) < 2, u**2 / 2, 2 * (np.abs(u) - 1)),
    "pinball(tau=0.3)": lambda u: np.maximum(u, -0.3 * u),
    "quantile(q=0.9)": lambda u: np.maximum(0.9 * u, -0.1 * u),
    "logistic": lambda u: np.log1p(np.exp(u - 1)),
    "rescaled_hinge(eta=2)": lambda u: (1 - np.exp(-2 * np.maximum(u, 0))) / (1 - np.exp(-2)),
    "welsch(scale=3)": lambda u: 9 * (1 - np.exp(-(u**2) / 18)),
    "ramp(cap=1.3)": lambda u: np.clip(u, 0, 1.3),
    "ramp(cap=inf)": lambda u: np.maximum(u, 0),
    "epsilon_ramp(0.4, 3)": lambda u: np.clip(np.abs(u) - 0.4, 0, 3),
    "truncated_pinball(0.3, 2)": lambda u: 1.3 * np.maximum(u, 0) - 0.3 * np.maximum(u + 2, 0) + 0.6,
    "truncated_pinball(0.3, 2, 5)": lambda u: FORMULAS["truncated_pinball(0.3, 2)"](u) - np.maximum(u - 5, 0),
    "rescaled_hinge(eta=1e-14)": lambda u: np.maximum(u, 0),
}


@pytest.mark.parametrize("spec", FORMULAS)
def test_a_loss_is_its_formula(spec):
    assert_allclose(build("loss", spec).value(GRID), FORMULAS[spec](GRID), atol=1e-10)


@st.composite
def pieces(draw):
    quarters = st.integers(-8, 8).map(lambda k: k / 4)
    (lo, hi), q = sorted([draw(quarters), draw(quarters)]), draw(st.sampled_from([0, 0, 0.5, 2]))
    if q:
        lo, hi = draw(st.sampled_from([lo, -inf])), draw(st.sampled_from([hi, inf]))
    return Piece(lo, hi, draw(quarters), q)


@given(st.lists(pieces(), min_size=1, max_size=4), vectors, steps)
def test_overlapping_pieces_give_the_value_prox_and_conjugate_of_their_sum(parts, z, step):
    def value(u):
        return sum(piece.value(u) for piece in parts)

    table = Piecewise(parts)
    u, a = table.prox(z, step), table.multiplier(z, step)
    assert_allclose(table.value(GRID), value(GRID), atol=1e-9)
    assert (value(u) + a * (GRID - u) <= value(GRID) + 1e-8).all()
    assert_allclose(u + step * a, z, atol=1e-9)
    assert_allclose(table.conjugate(a), a * u - value(u), atol=1e-8)
    assert_allclose(sum(table.split(a)), a, atol=1e-12)


class BySlope(svmkit.ConvexLoss):
    name = "by_slope"

    def value(self, u):
        return np.logaddexp(0, u - 1)

    def slope(self, u):
        return (1 + np.tanh((u - 1) / 2)) / 2


@dataclass(frozen=True)
class ByProx(svmkit.ConvexLoss):
    name = "by_prox"

    def value(self, u):
        return np.maximum(u, 0)

    def prox(self, z, step):
        return z - np.clip(z, 0, step)


@pytest.mark.parametrize(("plain", "built_in"), [(BySlope(), "logistic"), (ByProx(), "hinge")])
@pytest.mark.parametrize("solver", ["newton", "pdprox"])
def test_a_value_with_a_slope_or_a_prox_is_enough_for_a_certified_fit(plain, built_in, solver):
    X, y = make_data(rows=30)
    report = svmkit.compose(loss=plain, solver=solver).fit(X, y).report_
    assert report.status == "optimal"
    assert report.objective == pytest.approx(svmkit.compose(loss=built_in).fit(X, y).report_.objective, rel=1e-4)


@pytest.mark.parametrize(
    ("spec", "name", "arguments"),
    [
        ("rbf(gamma=0.3)", "rbf", {"gamma": 0.3}),
        ("laplacian(gamma=0.3)", "laplacian", {"gamma": 0.3}),
        ("sigmoid(gamma=0.3, coef0=-1)", "sigmoid", {"gamma": 0.3, "coef0": -1}),
        ("polynomial(5, 0.3, 2)", "polynomial", {"degree": 5, "gamma": 0.3, "coef0": 2}),
    ],
)
def test_a_kernel_is_scikit_learns(spec, name, arguments):
    from sklearn.metrics.pairwise import pairwise_kernels

    X, _ = make_data()
    assert_allclose(build("kernel", spec)(X, X[:7]), pairwise_kernels(X, X[:7], name, **arguments), atol=1e-12)
