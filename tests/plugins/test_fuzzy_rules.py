"""Fuzzy rules are what their formula says, whatever the rows' order and the columns' units."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_moons

import svmkit
from support import make_data

X, Y = make_data(rows=60)


def firing(model, rows):
    return np.exp(-((rows[:, None] - model.means_) ** 2) / model.widths_**2).prod(axis=2)


def test_the_consequents_are_an_svm_on_the_firing_strengths():
    model = svmkit.compose("fuzzy_neural_svm", rules=8, C=3).fit(X, Y)
    w, b = cp.Variable(len(model.means_)), cp.Variable()
    f = firing(model, X) @ w + b
    objective = cp.sum_squares(w) / 2 + 3 * cp.sum(cp.pos(1 - cp.multiply(2 * Y - 1, f)))
    assert model.report_.objective == pytest.approx(cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL), rel=1e-4)
    assert_allclose(model.decision_function(X), firing(model, X) @ model.coef_[0] + model.intercept_)


def test_order_weights_units_and_sparsity_do_not_matter():
    counts, units = 1 + np.arange(60) % 3, np.array([1e-4, 1, 1e5, 3, 1])
    model = svmkit.compose("fuzzy_neural_svm", rules=8, tol=1e-8)
    expected = model.fit(X, Y, counts).decision_function(X)
    rows = np.arange(60).repeat(counts)[::-1]
    assert_allclose(model.fit(sparse.csr_array(X[rows]), Y[rows]).decision_function(X), expected, atol=1e-4)
    moved = np.column_stack([(X + 1e5) * units, np.full(60, 0.1)])
    assert_allclose(model.fit(moved, Y, counts).decision_function(moved), expected, atol=1e-4)


def test_pruning_leaves_few_rules_that_still_find_a_curved_boundary():
    rows, y = make_moons(300, noise=0.1, random_state=0)
    every, pruned = (svmkit.compose("fuzzy_neural_svm", prune=p).fit(rows[:200], y[:200]) for p in (0, 0.05))
    assert len(pruned.means_) < len(every.means_) / 2 == 15
    assert pruned.score(rows[200:], y[200:]) > 0.95


def test_rules_serve_other_tasks_and_identical_rows():
    rows, y = make_data("regression")
    assert svmkit.compose("svr", kernel="fuzzy_rules", C=10).fit(rows, y).score(rows, y) > 0.7
    assert len(svmkit.compose("one_class_svm", kernel="fuzzy_rules(5)").fit(rows).means_) == 5
    assert_allclose(
        svmkit.compose("svr", kernel="fuzzy_rules").fit(np.ones((9, 2)), np.full(9, 3)).predict([[0, 5]]), 3
    )
