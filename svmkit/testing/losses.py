"""The laws of losses. A docstring is the law's statement, and the type of `part` says whom it binds."""

from collections.abc import Callable, Sequence

import numpy as np

from svmkit.base.arrays import Array
from svmkit.parts.loss import ConvexLoss, DifferenceLoss, Loss, PiecewiseLoss, RescaledLoss
from svmkit.testing.cases import POINTS, RIVALS, frozen
from svmkit.testing.law import at_most, close, require


def value_is_elementwise(part: Loss) -> None:
    """the value is finite, element by element"""
    u = _inside(part, POINTS)
    value = part.value(u)
    require(np.shape(value) == u.shape, "value gave the shape {got} for {n} residuals.", got=np.shape(value), n=len(u))
    require(np.isfinite(value), "value({u}) = {value}.", u=u, value=value)
    require(close(part.value(u[:3]), value[:3]), "value({u}) depends on the other residuals.", u=u[:3])


def pieces_sum_to_value(part: PiecewiseLoss) -> None:
    """the pieces sum to the value"""
    u = _inside(part, POINTS)
    total, value = sum(piece.value(u) for piece in part.pieces()), part.value(u)
    complaint = "At u = {u} the pieces sum to {total}, but the value is {value}."
    require(close(total, value), complaint, u=u, total=total, value=value)


def prox_is_optimal(part: ConvexLoss, step: float) -> None:
    """the prox is optimal"""
    z = POINTS[:, None]
    u = part.prox(POINTS, step)[:, None]
    rivals = _inside(part, np.hstack([RIVALS + 0 * z, u + 1e-4, u - 1e-4]))
    cost, theirs = (step * part.value(v.ravel()).reshape(v.shape) + (v - z) ** 2 / 2 for v in (u, rivals))
    best, least = rivals[np.arange(len(z)), theirs.argmin(axis=1), None], theirs.min(axis=1, keepdims=True)
    complaint = "prox({z}, step) = {u}, where step·L(u) + (u − z)²/2 is {cost}. At u = {best} it is only {least}."
    require(at_most(cost, least, 1e-11), complaint, z=z, u=u, cost=cost, best=best, least=least)
    a = part.multiplier(POINTS, step)[:, None]
    require(close(u + step * a, z, 1e-7), "multiplier({z}, step) = {a}, which is not (z − prox)/step.", z=z, a=a)
    each = part.prox(POINTS, frozen(np.full(len(z), step)))[:, None]
    require(close(each, u), "prox({z}, step) differs when step is an array, with one for each z.", z=z)


def tangents_lie_below(part: ConvexLoss) -> None:
    """the loss is convex, and the slope is a subgradient"""
    least, greatest = part.domain
    u, v = frozen(POINTS[(least < POINTS) & (greatest > POINTS)]), _inside(part, RIVALS)
    a, value = part.slope(u)[:, None], part.value(v)
    line = part.value(u)[:, None] + a * (v - u[:, None])
    complaint = "slope({u}) = {a}, but that tangent is {line} at u = {v}, above the value {value}."
    # A slope that comes from the prox is a difference quotient.
    tol = 1e-4 if type(part).slope is ConvexLoss.slope else 1e-9
    require(at_most(line, value, tol), complaint, u=u[:, None], a=a, line=line, v=v, value=value)


def conjugate_is_tight(part: ConvexLoss, step: float) -> None:
    """the conjugate is tight, so the certificate is true"""
    u, a = frozen(part.prox(POINTS, step)), frozen(np.clip(part.multiplier(POINTS, step), *part.slopes))
    found, exact = part.conjugate(a), a * u - part.value(u)
    tol = 1e-4 if type(part).conjugate is ConvexLoss.conjugate else 1e-7
    complaint = "conjugate({a}) = {found}, but the maximum of a·u − L(u) is {exact}, at u = {u}."
    require(close(found, exact, tol), complaint, a=a, found=found, exact=exact, u=u)


def weighted_base_dominates(part: RescaledLoss) -> None:
    """hq's surrogate touches the loss and dominates it"""
    at, everywhere = (frozen(part.base().value(u)) for u in (POINTS, RIVALS))
    weight = part.outer_slope(at)
    require(weight >= 0, "outer_slope({v}) = {weight}, but outer must be increasing.", v=at, weight=weight)
    _dominates(part, part.outer(at)[:, None] + weight[:, None] * (everywhere - at[:, None]))


def tilted_base_dominates(part: DifferenceLoss) -> None:
    """cccp's surrogate touches the loss and dominates it"""
    tangents = part.excess(POINTS)[:, None] + part.excess_slope(POINTS)[:, None] * (RIVALS - POINTS[:, None])
    _dominates(part, part.base().value(RIVALS) - tangents)
    require(at_most(0, part.value(RIVALS), 1e-12), "value({u}) is negative.", u=RIVALS)


def _dominates(loss: Loss, surrogates: Array) -> None:
    """Row k holds the surrogate that was built at POINTS[k], at each of RIVALS."""
    value, own = loss.value(RIVALS), surrogates.diagonal()
    complaint = "The surrogate built at u = {u} is {own} there, but the loss is {value}."
    require(close(own, value[: len(own)], 1e-11), complaint, u=POINTS, own=own, value=value[: len(own)])
    complaint = "The surrogate built at u = {u} is {low} at u = {v}, below the loss's {value}."
    require(at_most(value, surrogates, 1e-12), complaint, u=POINTS[:, None], low=surrogates, v=RIVALS, value=value)


def _inside(loss: Loss, u: Array) -> Array:
    return frozen(np.clip(u, *loss.domain))


LAWS: Sequence[Callable[..., None]] = (
    value_is_elementwise,
    pieces_sum_to_value,
    tangents_lie_below,
    prox_is_optimal,
    conjugate_is_tight,
    weighted_base_dominates,
    tilted_base_dominates,
)
