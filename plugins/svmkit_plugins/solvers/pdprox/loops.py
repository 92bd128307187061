"""The compiled loops of `radial`."""

import numpy as np

from svmkit import Array
from svmkit_plugins.compiled import compiled

# Newton's method for a length starts from the last one, and seldom needs more than two steps.
_MOST_STEPS, _SETTLED = 50, 1e-7


@compiled
def gap_of_losses(gradient: Array, a: Array, lo: Array, hi: Array, curvature: Array) -> float:
    """What each variable would gain alone, with the primal point held still."""
    gap = 0.0
    for i in range(len(a)):
        far, slope = hi[i] - a[i] if gradient[i] > 0 else a[i] - lo[i], abs(gradient[i])
        far = min(far, slope / curvature[i]) if curvature[i] > 0 else far
        gap += far * (slope - curvature[i] * far / 2) if slope else 0.0
    return gap


@compiled
def iterate(A: Array, boxes: tuple, costs: Array, steps: tuple, x: Array, p: Array, sums: Array, count: int) -> Array:
    """Advance x and the second sequence p, and add each iterate to `sums`. Return the last y."""
    (linear, curvature, lo, hi), (x_step, y_step, size, strength, squared) = boxes, steps
    y, slope, radius, width = np.zeros(len(p)), costs.copy(), 0.0, len(x)
    for j in range(size):
        radius += x[j] * x[j]
    radius = np.sqrt(radius)
    for k in range(count + 1):
        for i in range(len(p)):
            push, shrink = linear[i], 1 / (1 + y_step[i] * curvature[i])
            for j in range(width):
                push -= A[i, j] * x[j]
            push *= y_step[i]
            if k:
                p[i] = min(max((p[i] + push) * shrink, lo[i]), hi[i])
            if k < count:
                ahead = min(max((p[i] + push) * shrink, lo[i]), hi[i])
                change, y[i] = ahead - y[i], ahead
                sums[width + i] += ahead
                for j in range(width if change else 0):
                    slope[j] -= change * A[i, j]
        if k == count:
            break
        for j in range(width):
            x[j] -= x_step[j] * slope[j]
        # The prox of a norm shrinks by radius/(radius + step), where the result's own length is the radius.
        for _ in range(0 if squared else _MOST_STEPS):
            ratio = rate = 0.0
            for j in range(size):
                inverse = 1 / (radius + strength * x_step[j])
                ratio += (x[j] * inverse) ** 2
                rate += (x[j] * inverse) ** 2 * inverse
            before, radius = radius, max(radius + (np.sqrt(ratio) - 1) * ratio / rate, 0.0) if rate else 0.0
            if abs(radius - before) <= _SETTLED * radius:
                break
        for j in range(size):
            x[j] *= (1.0 if squared else radius) / ((1.0 if squared else radius) + strength * x_step[j])
        for j in range(width):
            sums[j] += x[j]
    return y
