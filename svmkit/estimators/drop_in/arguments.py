"""From scikit-learn's arguments to those of `compose`."""

from collections.abc import Mapping
from math import inf
from typing import Annotated, Any, Literal

from svmkit.base.errors import suggestion
from svmkit.estimators.validation import WrongType
from svmkit.parts.fields import Finite, Mismatch, NonNegative, Positive, Rule, conform, describe
from svmkit.parts.kernel import Kernel
from svmkit.parts.registry import registry

KERNELS = {"linear": "linear", "poly": "polynomial", "rbf": "rbf", "sigmoid": "sigmoid", "precomputed": "precomputed"}
"""scikit-learn's name for each kernel, and the name that both svmkit and LIBSVM use."""

_ADMITTED: Mapping[str, Any] = {
    "C": Annotated[float, Rule("above 0", lambda C: C > 0)],
    "nu": Annotated[float, Rule("above 0 and at most 1", lambda nu: 0 < nu <= 1)],
    "epsilon": NonNegative,
    "degree": Annotated[int, Rule("of at least 0", lambda degree: degree >= 0)],
    "gamma": NonNegative | Literal["scale", "auto"],
    "coef0": Finite,
    "tol": Positive,
    "cache_size": Positive,
    "max_iter": Annotated[int, Rule("of at least 0, or -1 for no limit", lambda count: count >= -1)],
    "shrinking": bool,
    # "deprecated" is how scikit-learn 1.9 spells its default, False.
    "probability": bool | Literal["deprecated"],
    "break_ties": bool,
    "decision_function_shape": Literal["ovr", "ovo"],
}
_SAME_IN_COMPOSE = ("nu", "epsilon", "class_weight", "cache_size", "random_state", "verbose")
# Any C above the largest multiplier gives the hard margin.
_HARD_MARGIN_C = 1e10


def conformed(parameters: Mapping[str, Any], admitted: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters as plain values. Those without an `admitted` type are left for `compose` to check."""
    plain = dict(parameters)
    for name, value in parameters.items():
        if name in admitted:
            try:
                plain[name] = conform(value, admitted[name])
            except Mismatch:
                raise WrongType(f"{name} must be {describe(admitted[name])}, not {value!r}.") from None
    return plain


def checked(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those of an estimator with a kernel."""
    plain = conformed(parameters, _ADMITTED)
    kernel = plain["kernel"]
    if not (callable(kernel) or (isinstance(kernel, str) and kernel in KERNELS)):
        advice = suggestion(str(kernel), KERNELS)
        raise WrongType(f"There is no kernel {kernel!r}. {advice} A function of two matrices also works.")
    return plain


def for_compose(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of the same model in `compose`, but for its tolerance, from checked parameters."""
    arguments = {name: parameters[name] for name in _SAME_IN_COMPOSE if name in parameters}
    arguments["kernel"] = _kernel(parameters)
    arguments["probability"] = parameters.get("probability") is True
    arguments["max_iter"] = None if parameters["max_iter"] == -1 else max(parameters["max_iter"], 1)
    if "C" in parameters:
        arguments["C"] = _HARD_MARGIN_C if parameters["C"] == inf else parameters["C"]
    return arguments


def _kernel(parameters: Mapping[str, Any]) -> Kernel:
    name = "precomputed" if callable(parameters["kernel"]) else KERNELS[parameters["kernel"]]
    fields = {field: parameters[field] for field in ("degree", "gamma", "coef0")}
    # Degree 0 and gamma 0 give a constant kernel, which the parts refuse. A gamma that rounding loses gives it too.
    if name == "polynomial" and fields["degree"] == 0:
        fields = {"degree": 1, "gamma": 0, "coef0": 1}
    fields["gamma"] = fields["gamma"] or 1e-300
    kernel: Any = registry().find("kernel", name)
    return kernel(**{field: fields[field] for field in kernel.annotations()})
