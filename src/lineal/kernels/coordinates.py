"""Coordinate descent on columns, for faces too large for a Gram matrix.

The quadratic's Hessian for row i is ``diag(diagonal[:, i]) - outer(coupling[:, i])`` over the
outputs; ``coupling`` is None with one output. ``indices`` is None when columns are dense. The
intercepts are eliminated: they follow each unit move of coordinate c by ``-response[c]``. The state
of a move d is linear in d: ``pull = diagonal * Xd``, ``shared = sum(coupling * Xd)``, and the
intercepts' ``shift``.
"""

from typing import NamedTuple

import numpy as np
from numba import uintp

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import helper, kernel

# Rows of `table`, which has a column for each coordinate that may move.
X, SLOPE, CURVATURE, L1, L2, LOWER, UPPER = range(7)
PULL, DIAGONAL = range(2)


class Quadratic(NamedTuple):
    starts: Array
    values: Floats
    table: Floats
    places: Array  # each coordinate's output and column
    cross: Floats  # the curvature between each coordinate and each intercept
    response: Floats
    rows: Floats  # (outputs, rows, 2): pull beside diagonal, so that one cache line brings both
    shared: Floats
    shift: Floats


@helper
def _row(indices: Array | None, k: int, start: int) -> int:
    return uintp(k - start) if indices is None else uintp(indices[k])  # type: ignore[no-any-return]


@helper
def _slope(model: Quadratic, indices: Array | None, coupling: Floats | None, c: int) -> float:
    output, column, total = model.places[c, 0], model.places[c, 1], 0.0
    start = model.starts[column]
    for k in range(start, model.starts[column + uintp(1)]):
        i = _row(indices, k, start)
        value = model.rows[output, i, PULL]
        if coupling is not None:
            value -= coupling[output, i] * model.shared[i]
        total += model.values[k] * value
    for other in range(len(model.shift)):
        total += model.cross[c, other] * model.shift[other]
    return total


@helper
def _push(
    model: Quadratic, indices: Array | None, coupling: Floats | None, c: int, change: float
) -> None:
    output, column = model.places[c, 0], model.places[c, 1]
    start = model.starts[column]
    for k in range(start, model.starts[column + uintp(1)]):
        i, moved = _row(indices, k, start), change * model.values[k]
        model.rows[output, i, PULL] += moved * model.rows[output, i, DIAGONAL]
        if coupling is not None:
            model.shared[i] += moved * coupling[output, i]
    for other in range(len(model.shift)):
        model.shift[other] -= change * model.response[c, other]


@kernel
def prepare(
    model: Quadratic,
    indices: Array | None,
    coupling: Floats | None,
    anchor: Floats,
    gradient: Floats,
    alpha: float,
    limits: Floats,
    rest: Floats,
    inverse: Floats,
) -> int:
    """List the coordinates that are in use or nearly so, measure them, and return their count.

    ``anchor`` and ``gradient`` are (outputs, columns + 1). The stored columns lack ``rest`` of
    their centring. ``inverse`` is that of the intercepts' Hessian, or zero if they are fixed.
    """
    outputs, c, table = len(anchor), 0, model.table
    for output in range(outputs):
        for column in range(len(rest)):
            x, slope = anchor[output, column], gradient[output, column]
            l1, l2, lower, upper = (
                limits[0, column],
                limits[1, column],
                limits[2, column],
                limits[3, column],
            )
            rises, falls = (
                x < upper and -slope >= 0.85 * alpha * l1,
                x > lower and slope >= 0.85 * alpha * l1,
            )
            if not (lower < upper and (x != 0.0 or rises or falls)):
                continue
            start, first, second = model.starts[column], 0.0, 0.0
            for other in range(outputs):
                model.cross[c, other] = 0.0
            for k in range(start, model.starts[column + 1]):
                i, value = _row(indices, k, start), model.values[k]
                weight = model.rows[output, i, DIAGONAL]
                first += value * weight
                if coupling is not None:
                    weight -= coupling[output, i] * coupling[output, i]
                    for other in range(outputs):
                        model.cross[c, other] -= value * coupling[output, i] * coupling[other, i]
                second += value * value * weight
            model.cross[c, output] += first
            own, slope = second, slope + rest[column] * gradient[output, len(rest)]
            for a in range(outputs):
                response = 0.0
                for b in range(outputs):
                    response += inverse[a, b] * model.cross[c, b]
                model.response[c, a] = response
                own -= response * model.cross[c, a]
                slope -= response * gradient[a, len(rest)]
            if own > 1e-13 * second:  # Otherwise the column is constant.
                model.places[c, 0], model.places[c, 1] = output, column
                table[X, c], table[SLOPE, c], table[CURVATURE, c] = x, slope, own
                table[L1, c], table[L2, c] = alpha * l1, alpha * l2
                table[LOWER, c], table[UPPER, c] = lower, upper
                c += 1
    return c


@kernel
def sweep(
    model: Quadratic, indices: Array | None, coupling: Floats | None, order: Array, seed: int
) -> float:
    """Minimise along each coordinate once, and return the decrease in the objective.

    The order is shuffled first: a fixed one is very slow on columns that share a factor.
    """
    gain, table, state = 0.0, model.table, np.uint64(seed)
    for position in range(len(order)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        ahead = (state >> np.uint64(32)) * np.uint64(len(order) - position) >> np.uint64(32)
        c = order[np.uint64(position) + ahead]
        order[np.uint64(position) + ahead], order[position] = order[position], c
        own, l1, l2, old = table[CURVATURE, c], table[L1, c], table[L2, c], table[X, c]
        slope = table[SLOPE, c] + _slope(model, indices, coupling, c)
        free = own * old - slope
        new = (free - l1 if free > l1 else free + l1 if free < -l1 else 0.0) / (own + l2)
        new = min(max(new, table[LOWER, c]), table[UPPER, c])
        if new != old:
            change = new - old
            gain -= change * (slope + own * change / 2 + l2 * (new + old) / 2)
            gain -= l1 * (abs(new) - abs(old))
            table[X, c] = new
            _push(model, indices, coupling, c, change)
    return gain


@kernel
def product(
    model: Quadratic,
    indices: Array | None,
    coupling: Floats | None,
    face: Array,
    move: Floats,
    slopes: Floats,
) -> None:
    """Add ``move`` on the face to the state, then read as many slopes as there is room for."""
    for position in range(len(move)):
        _push(model, indices, coupling, face[position], move[position])
    for position in range(len(slopes)):
        slopes[position] = _slope(model, indices, coupling, face[position])
