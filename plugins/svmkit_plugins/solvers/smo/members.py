"""The compiled loops that solve a batch's members. The symbols are those of `variables`.

    repeat: bring the gradient F up to date, in double precision, from the kernel rows of the variables that moved;
            take the variables that violate the KKT conditions, or nearly do, as a block;
            improve the block by pairs in single precision, or by the active-set method.

A member stops when it needs a kernel row that is not held, marks that as `wanted`, and goes on at the next call.
"""

from typing import NamedTuple, Self

import numpy as np

from svmkit import Array, compiled, compiled_in_place
from svmkit_plugins.compiled import aligned
from svmkit_plugins.solvers.smo.active_set import cost, factor_free, take_steps
from svmkit_plugins.solvers.smo.pairs import VECTOR, move_pairs
from svmkit_plugins.solvers.smo.state import ACTIVE_SET, ENDED, Scratch, Shared, look
from svmkit_plugins.solvers.smo.working_set import choose

# A block of pairs stays in the second-level cache. The active-set method holds two matrices of its block's size.
_BLOCK, _EXACT_BLOCK, _MOST_FREE = 704, 1500, 1000
# A block that leaves violators out is not worth solving well. Single precision cannot cut a violation by much more.
_ROUGH, _FINEST = 0.1, 1e-4
_MOVES_EACH = 10
# A well-conditioned problem takes a few moves for each variable of its block. Pairs crawl at this many.
_CRAWL = 12
# A move takes as long, for each variable of its block, as reading this many entries in `active_set.cost`.
_MOVE_COST = 2
# Pairs always get about a millisecond, so that an easy fit never waits for the active-set method to be compiled.
_LEAST_WORK = 5e6
# Entries read between two returns to the interpreter, which is when Ctrl-C and the time limit are heard.
_WORK_PER_CALL = 3e8


class Block(NamedTuple):
    """The chosen variables, side by side. `table` has room for their Q and five more rows, in single precision."""

    table: Array
    x: Array
    lo: Array
    hi: Array
    scales: Array
    slots: Array
    columns: Array
    gathered: Array
    starts: Array

    @classmethod
    def of(cls, variables: int, groups: int, pairs: bool) -> Self:
        size = (min(variables, _BLOCK) // VECTOR + 1) * VECTOR if pairs else min(variables, _EXACT_BLOCK)
        table = aligned((pairs * (size + 5) * size,), np.float32, np.empty)
        places = (np.empty(size, kind) for kind in (np.int64, np.uint32, bool))
        return cls._make((table, *np.empty((4, size)), *places, np.empty(groups + 1, np.int64)))


@compiled_in_place
def by_pairs(members: Array, state: Array, shared: Shared, scratch: Scratch, block: Block) -> None:
    budget = _WORK_PER_CALL
    for member in members:
        own, first, size = state[member], shared.starts[member * shared.groups], 0
        while budget > 0:
            violation, needed = look(own, member, shared, scratch)
            if violation <= 0:
                break
            chosen, whole = choose(own, first, violation, _BLOCK, size, False, shared, scratch)
            if not chosen:
                break
            size, goal = abs(chosen), min(max(needed / 3, _FINEST), _ROUGH) if whole else _ROUGH
            free = _load(first, size, shared, scratch, block)
            most = min(_MOVES_EACH * size, own.left)
            moves = _move_pairs(first, size, chosen < 0, violation, goal, most, shared, scratch, block)
            _unload(first, size, shared, scratch, block)
            own.left, own.moves, own.idle = own.left - moves, own.moves + moves, own.idle + 1
            own.work += _MOVE_COST * moves * (size + VECTOR)
            budget -= (_MOVE_COST * moves + scratch.ends[-1]) * size
            if own.moves > _CRAWL * size and own.work > _LEAST_WORK + cost(free, size) and own.gap > shared.enough:
                own.stage, own.idle = ACTIVE_SET, 0
                break


@compiled
def by_active_set(members: Array, state: Array, shared: Shared, scratch: Scratch, block: Block) -> None:
    budget, groups = _WORK_PER_CALL, shared.groups
    for member in members:
        own, first = state[member], shared.starts[member * groups]
        while budget > 0:
            violation, needed = look(own, member, shared, scratch)
            if violation <= 0:
                break
            size, whole = choose(own, first, violation, _EXACT_BLOCK, 0, True, shared, scratch)
            if not size:
                break
            if _load(first, size, shared, scratch, block) > _MOST_FREE:
                own.stage = ENDED
                break
            Q, R, solved = np.empty((size, size)), np.empty((size, size)), np.empty((groups, size))
            F, damping, group, free = np.empty(size), np.empty(size), np.empty(size, np.int64), np.empty(size, np.int64)
            for k in range(groups):
                for i in range(scratch.edges[k], scratch.edges[k + 1]):
                    source, row = shared.K[block.slots[i]], Q[i]
                    for j in range(size):
                        row[j] = block.scales[i] * block.scales[j] * source[block.columns[j]]
                    row[i] += shared.ridge * shared.curvature[first + scratch.chosen[i]]
                    F[i], group[i] = shared.ridge * scratch.slope[scratch.chosen[i]], k
            x, lo, hi = block.x[:size], block.lo, block.hi
            rho, rank = factor_free(Q, x, lo, hi, group, groups - 1, damping, R, free)
            goal = shared.ridge * violation * (min(needed / 10, _ROUGH) if whole else _ROUGH)
            step_cost = (rank + VECTOR) * size
            most = min(own.left, size + int(_WORK_PER_CALL / step_cost))
            _, steps = take_steps(Q, F, x, lo, hi, group, rho, damping, R, free, rank, solved, goal, most)
            _unload(first, size, shared, scratch, block)
            own.left, own.idle = own.left - steps, own.idle + 1
            budget -= (steps + rank) * step_cost + size**2


@compiled_in_place
def _load(first: int, size: int, shared: Shared, scratch: Scratch, block: Block) -> int:
    """Copy the chosen variables into the block, and count the free ones."""
    free = 0
    for i in range(size):
        v = first + scratch.chosen[i]
        block.x[i], block.lo[i], block.hi[i], block.scales[i] = shared.x[v], shared.lo[v], shared.hi[v], shared.s[v]
        block.slots[i], block.columns[i] = shared.slot[shared.point[v]], shared.point[v]
        free += shared.lo[v] < shared.x[v] < shared.hi[v]
    return free


@compiled_in_place
def _unload(first: int, size: int, shared: Shared, scratch: Scratch, block: Block) -> None:
    for i in range(size):
        shared.x[first + scratch.chosen[i]] = block.x[i]


@compiled_in_place
def _move_pairs(
    first: int, size: int, kept: bool, violation: float, goal: float, most: int, shared: Shared, scratch: Scratch,
    block: Block,
) -> int:  # fmt: skip
    """Run `move_pairs` on the block, in units that suit single precision. A `kept` block still has its rows."""
    K, chosen, edges, scales = shared.K, scratch.chosen, scratch.edges, block.scales
    padded, slack = (size // VECTOR + 1) * VECTOR, edges[shared.groups - 1] < size
    Q = block.table[: padded * padded].reshape((padded, padded))
    vectors = block.table[padded * padded : (padded + 5) * padded].reshape((5, padded))
    F, diagonal, largest = vectors[0], vectors[1], 0.0
    # Under one equality a constant can be taken from Q, and with it the digits that all its entries share.
    one_equality = shared.groups == 2 and not slack
    for i in range(size):
        own = scales[i] ** 2 * K[block.slots[i], block.columns[i]] + shared.ridge * shared.curvature[first + chosen[i]]
        scratch.change[i], largest, one_equality = own, max(largest, abs(own)), one_equality and scales[i] == 1
    largest = largest if largest > 0 else 1.0
    shift = K[block.slots[0], block.columns[size - 1]] / largest if one_equality else 0.0
    for i in range(size):
        F[i], diagonal[i] = scratch.slope[chosen[i]] / violation, scratch.change[i] / largest - shift
        scales[i] /= np.sqrt(largest)
    # Fixed dummies fill the block up to whole vectors. If a group has no equality, the first dummy is its slack: free
    # and without effect, it gives that group one like the others.
    for i in range(size, padded):
        F[i] = diagonal[i] = block.x[i] = block.lo[i] = block.hi[i] = scales[i] = 0
        block.slots[i], block.columns[i] = block.slots[0], block.columns[0]
    if slack:
        block.lo[size], block.hi[size] = -np.inf, np.inf
    for i in range(padded):
        vectors[4, i], block.gathered[i] = 0, block.gathered[i] and kept
    groups = 0
    for group in range(shared.groups):
        if edges[group] < edges[group + 1]:
            block.starts[groups], groups = edges[group], groups + 1
    block.starts[groups] = padded
    unit, source = shared.ridge * violation / largest, (K, block.slots, block.columns, scales, shift, block.gathered)
    return move_pairs(
        Q, F, block.x[:padded], block.lo, block.hi, block.starts[: groups + 1], unit, goal, most,
        diagonal, vectors[2], vectors[3], vectors[4], source,
    )  # fmt: skip
