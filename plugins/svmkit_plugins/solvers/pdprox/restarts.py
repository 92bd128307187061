"""When to restart, and how to balance the two players' steps, as in PDLP."""

import numpy as np

# Restart when the error has fallen to the first share; or to the second, and rises again; or when the run has taken
# the third share of all iterations.
_SUFFICIENT, _NECESSARY, _OVERDUE = 0.2, 0.8, 0.36
_MOST_CHANGE = 100


def is_due(error: float, last_error: float, anchor_error: float, run: int, iterations: int) -> bool:
    fallen = error <= _SUFFICIENT * anchor_error or last_error < error <= _NECESSARY * anchor_error
    return fallen or run >= _OVERDUE * iterations


def rebalanced(balance: float, primal: float, dual: float, trust: float) -> float:
    """Give the longer steps to the player that had farther to go."""
    if not (primal > 0 and dual > 0):
        return balance
    return balance * float(np.clip(dual / primal / balance, 1 / _MOST_CHANGE, _MOST_CHANGE)) ** trust
