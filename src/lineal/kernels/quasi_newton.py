"""The L-BFGS direction (Nocedal 1980), around a preconditioner that solvers/preconditioner.py sets.

Vectors are flat: for each output, the slopes and then the intercept.
"""

from typing import NamedTuple

import numpy as np
from numba import uintp

from lineal.arrays import Array, Floats
from lineal.kernels.cholesky import PANEL, SOLVE
from lineal.kernels.compiling import helper, kernel

# Rows of Approximation.columns. SLACK is the inverse of the ridge, or 0 for a column that is dead.
# DOUBT is the same, but only for the columns in which the preconditioner cannot be trusted.
MEAN, RIDGE, SLACK, DOUBT, INVERSE = range(5)
_solve = SOLVE.call


class Approximation(NamedTuple):
    """An inverse Hessian for slopes taken about the column means, apart from the intercepts."""

    columns: Floats  # from the row INVERSE on, the diagonal for each output
    block: Array  # columns that have a full matrix instead
    solve: int  # the address of cholesky.solve
    factor: Floats  # of that matrix
    # For each output: that matrix's multiplier, the intercept's inverse curvature, and what the
    # intercept's squared gradient adds to the gap.
    outputs: Floats
    groups: Array  # runs of columns that add up to a constant, as (start, stop)


@helper
def _dot(left: Floats, right: Floats, row: int) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[row, j]
    return total


@helper
def _precondition(inverse: Approximation, vector: Floats, out: Floats) -> None:
    columns, block, solve, factor, outputs, groups = inverse
    p, count = columns.shape[1], len(outputs)
    slopes, along = np.empty(p), np.empty((2, len(groups)))
    packed, small = np.empty((1, len(block))), np.empty((1, PANEL))
    for k in range(count):
        given, part = vector[k * (p + 1) :], out[k * (p + 1) :]
        for j in range(p):
            slopes[j] = given[j] - given[p] * columns[MEAN, j]
        # Raising a whole group leaves the loss as it is, so the ridge alone decides that direction.
        # It is solved exactly, and projected out of the rest (Mandel's balancing, 1993).
        for g in range(len(groups)):
            along[0, g] = along[1, g] = 0.0
            for j in range(groups[g, 0], groups[g, 1]):
                along[0, g] += slopes[j]
                along[1, g] += columns[RIDGE, j]
            for j in range(groups[g, 0], groups[g, 1]):
                slopes[j] -= columns[RIDGE, j] * (along[0, g] / along[1, g])
        for j in range(p):
            part[j] = slopes[j] * columns[uintp(INVERSE + k), j]
        for b in range(len(block)):
            packed[0, b] = slopes[block[b]] * outputs[k, 0]
        if len(block):
            _solve(solve, (factor, len(block), packed, small))
        for b in range(len(block)):
            part[block[b]] = packed[0, b]
        for g in range(len(groups)):
            for j in range(groups[g, 0], groups[g, 1]):
                along[0, g] -= columns[RIDGE, j] * part[j]
            for j in range(groups[g, 0], groups[g, 1]):
                part[j] += along[0, g] / along[1, g]
        part[p] = given[p] * outputs[k, 1] - _dot(part[:p], columns, uintp(MEAN))
    # The softmax ignores a shift that all classes share.
    for j in range(p + 1 if count > 1 else 0):
        total = 0.0
        for k in range(count):
            total += out[uintp(k * (p + 1) + j)]
        for k in range(count):
            out[uintp(k * (p + 1) + j)] -= total / count


@kernel
def direction(
    inverse: Approximation,
    x: Floats,
    loss_gradient: Floats,
    last: Floats,
    has_last: bool,
    moves: Floats,
    changes: Floats,
    curvatures: Floats,
    state: Floats,
    out: Floats,
) -> tuple[float, float, float]:
    """Learn from the move since ``last`` (x, gradient), and put the step back from x in ``out``.

    ``state`` is the number of pairs learnt and the scale of the preconditioner. One row of the ring
    of pairs is kept spare. Returns the gain that the step expects, and ``|gradient|**2 / (2 *
    ridge)`` with a second-order term for the free intercepts, which is the duality gap; and that
    gap's part from the doubtful columns.
    """
    columns, ring, learnt = inverse.columns, len(moves), int(state[0])
    p, new, gap, doubt = columns.shape[1], uintp(learnt % ring), 0.0, 0.0
    left, shares = np.empty(len(x)), np.empty(ring)
    for k in range(len(inverse.outputs)):
        own, given, total = x[k * (p + 1) :], loss_gradient[k * (p + 1) :], left[k * (p + 1) :]
        for j in range(p):
            total[j] = given[j] + columns[RIDGE, j] * own[j]
            slope = total[j] - given[p] * columns[MEAN, j]
            gap += slope * slope * columns[SLACK, j] / 2
            doubt += slope * slope * columns[DOUBT, j]
        total[p] = given[p]
        gap += given[p] * given[p] * inverse.outputs[k, 2]
    for j in range(len(x)):
        moves[new, j], changes[new, j] = x[j] - last[0, j], left[j] - last[1, j]
        last[0, j], last[1, j] = x[j], left[j]
    curvatures[new] = _dot(moves[new], changes, new)
    if has_last and curvatures[new] > 0.0:
        _precondition(inverse, changes[new], out)
        learnt += 1
        state[0], state[1] = learnt, curvatures[new] / _dot(out, changes, new)
    used = min(learnt, ring - 1)
    for age in range(used):
        row = uintp((learnt - 1 - age) % ring)
        shares[age] = share = _dot(left, moves, row) / curvatures[row]
        for j in range(len(x)):
            left[j] -= share * changes[row, j]
    _precondition(inverse, left, out)
    for j in range(len(x) if used else 0):
        out[j] *= state[1]
    for age in range(used - 1, -1, -1):
        row = uintp((learnt - 1 - age) % ring)
        share = shares[age] - _dot(out, changes, row) / curvatures[row]
        for j in range(len(x)):
            out[j] += share * moves[row, j]
    return abs(_dot(out, last, uintp(1))) / 2, gap, doubt
