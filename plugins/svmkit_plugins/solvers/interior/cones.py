"""Second-order cones s = (t, w_g) with t ≥ ‖w_g‖, and their multipliers z, under Nesterov and Todd's scaling.

In a norm, each t is free at the cost z₀ = strength. In a ball, t is the radius. In a tied cone, t is one of the
problem's scalars. The scaling maps z and s to one point,
W·z = W⁻¹·s, and W² = η²·(2ppᵀ − J) with J = diag(1, −1, …, −1). A step has dz = h − W⁻²·ds.
"""

from typing import Any, NamedTuple

import numpy as np

from svmkit import Array


class Vector(NamedTuple):
    """The first entry of each cone, and the other entries of them all."""

    head: Array
    tail: Array

    def plus(self, other: "Vector", t: float) -> "Vector":
        return Vector(self.head + t * other.head, self.tail + t * other.tail)


class ConeStep(NamedTuple):
    s: Vector
    z: Vector


class Groups:
    """A partition of the first `size` coefficients.

    A value for each group is an array; or for one group a NumPy scalar, whose arithmetic is ten times as fast.
    """

    def __init__(self, labels: Array) -> None:
        self.labels, self.size, self.count = labels, len(labels), int(labels.max(initial=0)) + 1
        self._singles = np.array_equal(labels, np.arange(self.size))
        self.ones = np.ones(self.count).squeeze()[()]

    def dot(self, x: Array, y: Array) -> Array:
        """The inner product within each group."""
        return x.dot(y) if self.count == 1 else x * y if self._singles else np.bincount(self.labels, x * y, self.count)

    def largest(self, values: Any) -> float:
        return values if self.count == 1 else values.max()

    def each(self, values: Array) -> Array:
        """Each group's value at its members."""
        return values if self.count == 1 or self._singles else values[self.labels]


class Curvature(NamedTuple):
    """Within each group, diagonal·I + rank_one·directionᵀ·direction."""

    groups: Groups
    diagonal: Array
    rank_one: Array
    direction: Array


class Ties(NamedTuple):
    """What tied cones add to the Hessian: for each head with itself, and for each coefficient with its head."""

    groups: Groups
    corner: Array
    edge: Array


class Cones:
    """A cone for each group. With a `cost`, t is free."""

    def __init__(self, groups: Groups, mu: float, cost: float | None = None, radius: float = 0) -> None:
        self.groups, self.is_ball = groups, cost is None
        t = groups.ones * (radius if cost is None else mu / cost)
        self.s, self.z = Vector(t, np.zeros(groups.size)), Vector(mu / t, np.zeros(groups.size))

    def linearise(self) -> Curvature:
        """Find the scaling. Return what the cones add to the Hessian."""
        (s, z), each = (self.s, self.z), self.groups.each
        self._squares = self._lorentz(s, s), self._lorentz(z, z)
        s_size, z_size = self._squares[0] ** 0.5, self._squares[1] ** 0.5
        gamma = (2 + 2 * (s.head * z.head + self.groups.dot(s.tail, z.tail)) / (s_size * z_size)) ** 0.5
        of_s, of_z, self._eta = 1 / (gamma * s_size), 1 / (gamma * z_size), (s_size / z_size) ** 0.5
        self._p = p = Vector(of_s * s.head + of_z * z.head, each(of_s) * s.tail - each(of_z) * z.tail)
        self._stiffness, self._corner = z_size / s_size, 2 * p.head**2 - 1
        rank_one = 2 * self._stiffness * (1 if self.is_ball else -1 / self._corner)
        self._curvature = Curvature(self.groups, self._stiffness, rank_one, p.tail)
        return self._curvature

    def aim(self, mu: float, predicted: ConeStep | None) -> Array:
        """Aim at s∘z = μ, less the second-order term of a predicted step. Return dz's tail at dw = 0."""
        each, dot, h = self.groups.each, self.groups.dot, Vector(-self.z.head, -self.z.tail)
        if predicted:
            ds, dz, point = self._scaled(predicted.s, -1), self._scaled(predicted.z, 1), self._scaled(self.z, 1)
            head = mu - ds.head * dz.head - dot(ds.tail, dz.tail)
            tail = -each(ds.head) * dz.tail - each(dz.head) * ds.tail
            # Division by the scaled point, in the cone's Jordan algebra.
            head = (point.head * head - dot(point.tail, tail)) / (self._squares[0] * self._squares[1]) ** 0.5
            h = h.plus(self._scaled(Vector(head, (tail - each(head) * point.tail) / each(point.head)), -1), 1)
        if not self.is_ball:
            h = Vector(h.head, h.tail + each(2 * self._p.head * h.head / self._corner) * self._p.tail)
        self._h = h
        return h.tail

    def step(self, dw: Array) -> ConeStep:
        (groups, stiffness, rank_one, _), p, h, dw = self._curvature, self._p, self._h, dw[: self.groups.size]
        along, still = groups.dot(p.tail, dw), 0 * groups.ones
        dz = h.tail - groups.each(stiffness) * dw - groups.each(rank_one * along) * p.tail
        if self.is_ball:
            return ConeStep(Vector(still, dw), Vector(h.head + 2 * stiffness * p.head * along, dz))
        return ConeStep(Vector((h.head / stiffness + 2 * p.head * along) / self._corner, dw), Vector(still, dz))

    def overshoot(self, step: ConeStep) -> float:
        """The inverse of the longest step that stays inside: the larger root of a quadratic."""
        worst = 0.0
        for x, dx, square in zip((self.s, self.z), step, self._squares, strict=True):
            b = self._lorentz(x, dx)
            worst = max(worst, self.groups.largest((abs(b * b - square * self._lorentz(dx, dx)) ** 0.5 - b) / square))
        return worst

    def gap(self, step: ConeStep | None = None, t: float = 0) -> float:
        s, z = (self.s.plus(step.s, t), self.z.plus(step.z, t)) if step else (self.s, self.z)
        return float(np.dot(s.head, z.head) + s.tail.dot(z.tail))

    def move(self, step: ConeStep, t: float) -> None:
        self.s, self.z = self.s.plus(step.s, t), self.z.plus(step.z, t)

    def vanishing(self, predicted: ConeStep) -> Array:
        """The coefficients whose group ends at 0: a step to μ = 0 takes most of its t."""
        return np.flatnonzero(np.take(2 * predicted.s.head < -self.s.head, self.groups.labels))

    def _lorentz(self, x: Vector, y: Vector) -> Array:
        return x.head * y.head - self.groups.dot(x.tail, y.tail)

    def _scaled(self, x: Vector, power: int) -> Vector:
        """W·x, or W⁻¹·x."""
        p, each, factor = self._p, self.groups.each, self._eta**power
        along = self.groups.dot(p.tail, x.tail)
        tail = each(factor) * (x.tail + each(power * x.head + along / (1 + p.head)) * p.tail)
        return Vector(factor * (p.head * x.head + power * along), tail)


class TiedCones(Cones):
    """Cones whose heads are the last scalars. They start at `radius`, and are balls but for their steps in t."""

    def ties(self) -> Ties:
        return Ties(self.groups, self._stiffness * self._corner, self._edge())

    @property
    def aimed_heads(self) -> Array:
        """dz's head at ds = 0."""
        return self._h.head

    def step_with(self, dw: Array, dt: Array) -> ConeStep:
        s, z = self.step(dw)
        z = z.plus(Vector(self._stiffness * self._corner * dt, self.groups.each(dt) * self._edge()), -1)
        return ConeStep(Vector(dt, s.tail), z)

    def _edge(self) -> Array:
        return self.groups.each(-2 * self._stiffness * self._p.head) * self._p.tail
