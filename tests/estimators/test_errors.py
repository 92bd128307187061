"""Bad input gets an error of svmkit's own, which names the cause and the remedy."""

import numpy as np
import pandas as pd
import pytest

import svmkit
from support import data_for, make_data, variants
from svmkit.parts import spec


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variant": "svn"}, "Did you mean 'sv[mr]'"),
        ({"loss": "hnige"}, "Did you mean 'hinge'"),
        ({"loss": "Squared-Hinge"}, "Did you mean 'squared_hinge'"),
        ({"loss": "l1"}, "l1 is a regularizer"),
        ({"kernel": "poly"}, "Did you mean 'polynomial'"),
        ({"solver": "hq(inner=ospq)"}, "Did you mean 'osqp'"),
        ({"loss": "pinball(tua=0.3)"}, "no argument 'tua'. Did you mean 'tau'"),
        ({"loss": "pinball(tau=2)"}, "tau of the loss pinball must be a number from 0 to 1, not 2"),
        ({"loss": "pinball(tau=big)"}, "must be a number"),
        ({"loss": "pinball(0.1, 0.2)"}, r"Write it as in pinball\(tau=0.5\)"),
        ({"loss": "pinball(tau=0.3"}, "Cannot read"),
        ({"loss": 3}, "3 is not a loss"),
        ({"regularizer": "group_lasso"}, "missing a required argument: 'groups'"),
        ({"gamma": 0.1}, "No part of this model .* has an argument 'gamma'"),
        ({"kernel": "rbf", "gama": 0.1}, "Did you mean 'gamma'"),
        ({"constraints": ["box", "box"], "lower": 0}, "constraints__0__lower or constraints__1__lower"),
        ({"C": 0}, "C .* positive"),
        ({"C": float("nan")}, "C .* positive"),
        ({"self": 1}, "No part"),
        ({"tol": -1}, "tol must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"intercept": "penalised"}, "Did you mean 'penalized'"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(svmkit.InputError, match=message):
        svmkit.compose(**arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"loss": "rescaled_hinge", "solver": "osqp"}, "rescaled_hinge is not convex. Use the solver hq"),
        ({"loss": "logistic", "solver": "smo"}, "logistic is not piecewise quadratic. Use the solver newton"),
        ({"regularizer": "l2_norm", "solver": "hq(inner=osqp)"}, "l2_norm is not piecewise .* pdprox"),
        (
            {"kernel": "rbf", "constraints": "nonnegative"},
            "nonnegative refers to the coefficients of input columns",
        ),
        ({"kernel": "nystroem", "regularizer": "group_lasso([[0]])"}, "use the linear kernel"),
        ({"kernel": "sigmoid", "loss": "logistic"}, "(?s)No solver.*nystroem"),
    ],
)
def test_parts_that_do_not_fit_together_say_which_why_and_what_would(arguments, message):
    with pytest.raises(svmkit.IncompatibleParts, match=message):
        svmkit.compose(**arguments)


@pytest.mark.parametrize(
    "constraints",
    [
        ["box(lower=1, upper=0)"],
        ["nonnegative", "box(upper=-1)"],
        ["nonnegative", "linear([1, 1, 1, 1, 1], upper=-0.001)"],
        ["linear([[1, 1, 0, 0, 0], [2, 2, 0, 0, 0]], lower=[1, -inf], upper=[inf, 1])"],
        ["linear([0, 0, 0, 0, 0], lower=1)"],
        ["box(lower=1)", "norm_ball(1)"],
        ["box(lower=1, upper=1)", "fairness(0)"],
    ],
)
def test_infeasible_constraints_are_named(constraints):
    with pytest.raises(svmkit.IncompatibleParts, match=f"infeasible.*{constraints[0][:3]}"):
        svmkit.compose(constraints=constraints).fit(*make_data())


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("monotone(increasing=[5])", "no column 5"),
        ("fairness(age)", "no column names"),
        ("box(lower=[1, 2])", "2 numbers for 5 columns"),
        ("linear([[1, 2]])", "needs 5 numbers"),
    ],
)
def test_a_constraint_that_does_not_match_the_data_is_named(constraint, message):
    with pytest.raises(svmkit.InputError, match=message):
        svmkit.compose(constraints=constraint).fit(*make_data())


@pytest.mark.parametrize("variant", variants())
def test_bad_data_is_named(variant):
    X, y = data_for(variant)
    for data, message in [
        ((np.where(X > 2, np.nan, X), y), "NaN"),
        ((np.where(X > 2, np.inf, X), y), "infinity"),
        ((X * 1e200, y), "too large"),
        ((X[:0], y[:0]), "0 sample"),
        ((X, y, np.linspace(-1, 1, 60)), r"sample_weight\[0\] is negative"),
        ((X, y, np.zeros(60)), "weight is zero"),
        ((X, y, np.ones(3)), "each of the 60 rows"),
    ]:
        with pytest.raises(svmkit.InputError, match=message):
            svmkit.compose(variant).fit(*data)


@pytest.mark.parametrize("cells", [list("wxyz"), pd.date_range("2020", periods=4)])
def test_a_frames_column_that_is_not_numbers_is_named(cells):
    with pytest.raises(svmkit.InputError, match=r"columns \['b'\] do not hold numbers"):
        svmkit.compose().fit(pd.DataFrame({"a": [1, 2, 3, 4], "b": cells}), [0, 1, 0, 1])


def test_bad_targets_are_named():
    X, y = make_data(rows=4)
    for model, target, message in [
        (svmkit.compose(), [1, 1, 1, 1], "only one class"),
        (svmkit.compose(), [0.5, 1.5, 2.5, 0.1], "continuous"),
        (svmkit.compose(), np.array(["a", None, "b", "a"]), "None"),
        (svmkit.compose(), ["a", np.nan, "b", "a"], r"y\[1\] is nan"),
        (svmkit.compose(), pd.Series(["a", "b", None, "a"], dtype="string"), r"y\[2\] is <NA>"),
        (svmkit.compose(), ["a", 1, "b", "a"], "mix text and numbers"),
        (svmkit.compose("svr"), list("abcd"), "must be numbers"),
        (svmkit.compose(class_weight={7: 2}), y, "names 7, which is not a class"),
        (svmkit.compose(class_weight={0: -2}), y, "at least 0"),
    ]:
        with pytest.raises(svmkit.InputError, match=message):
            model.fit(X, target)


@pytest.mark.parametrize(
    "argument", ["__import__('os').getcwd()", "(lambda: 1)()", "2**9", "[x for x in y]", "**z", "1/0"]
)
def test_a_spec_string_is_never_evaluated(argument):
    with pytest.raises(svmkit.InputError, match="Cannot read"):
        spec.parse(f"pinball({argument})")


def test_a_spec_string_holds_numbers_words_lists_and_parts():
    parsed = spec.parse("f(1/4, -inf, a=[1, 'b c', d], b=g(x=h(1)), c=None, d=true, e={1: 2.5})")
    assert parsed == (
        "f",
        (0.25, -np.inf),
        {"a": (1, "b c", "d"), "b": "g(x=h(1))", "c": None, "d": True, "e": {1: 2.5}},
    )
