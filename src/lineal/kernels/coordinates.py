"""Coordinate descent on columns, for faces too large for a Gram matrix.

The quadratic's Hessian for row i is ``diag(diagonal[:, i]) - outer(coupling[:, i])`` over the
outputs; ``coupling`` is None with one output. Coordinate c is column ``columns[c]`` of output
``outputs[c]``. ``indices`` is None when columns are dense. The intercepts are eliminated: they
follow each move by ``-response[c]``. The state of a move d is linear in d:
``pull = diagonal * Xd``, ``shared = sum(coupling * Xd)``, and the intercepts' ``shift``.
"""

from typing import NamedTuple

from numba import uintp

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import helper, kernel


class Quadratic(NamedTuple):
    starts: Array
    values: Floats
    columns: Array
    outputs: Array
    diagonal: Floats
    cross: Floats  # curvature between each coordinate and each intercept
    response: Floats
    pull: Floats
    shared: Floats
    shift: Floats


@helper
def _row(indices: Array | None, k: int, start: int) -> int:
    return uintp(k - start) if indices is None else uintp(indices[k])  # type: ignore[no-any-return]


@helper
def _slope(model: Quadratic, indices: Array | None, coupling: Floats | None, c: int) -> float:
    start, stop = model.starts[model.columns[c]], model.starts[model.columns[c] + 1]
    output, total = uintp(model.outputs[c]), 0.0
    for k in range(start, stop):
        i = _row(indices, k, start)
        value = model.pull[output, i]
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
    start, stop = model.starts[model.columns[c]], model.starts[model.columns[c] + 1]
    output = uintp(model.outputs[c])
    for k in range(start, stop):
        i, moved = _row(indices, k, start), change * model.values[k]
        model.pull[output, i] += moved * model.diagonal[output, i]
        if coupling is not None:
            model.shared[i] += moved * coupling[output, i]
    for other in range(len(model.shift)):
        model.shift[other] -= change * model.response[c, other]


@kernel
def measure(model: Quadratic, indices: Array | None, coupling: Floats | None, own: Floats) -> None:
    """Fill in ``model.cross``, and each coordinate's ``own`` curvature."""
    for c in range(len(own)):
        start, stop = model.starts[model.columns[c]], model.starts[model.columns[c] + 1]
        output, first, second = uintp(model.outputs[c]), 0.0, 0.0
        for k in range(start, stop):
            i, value = _row(indices, k, start), model.values[k]
            weight = model.diagonal[output, i]
            first += value * weight
            if coupling is not None:
                weight -= coupling[output, i] * coupling[output, i]
                for other in range(len(model.shift)):
                    model.cross[c, other] -= value * coupling[output, i] * coupling[other, i]
            second += value * value * weight
        model.cross[c, output] += first
        own[c] = second


@kernel
def sweep(
    model: Quadratic,
    indices: Array | None,
    coupling: Floats | None,
    order: Array,
    x: Floats,
    table: Floats,
) -> float:
    """Minimise along each coordinate in ``order``, and return the decrease in the objective.

    The rows of ``table`` are slope at the anchor, curvature, l1, l2, lower and upper.
    """
    gain = 0.0
    for c in order:
        own, l1, l2, old = table[1, c], table[2, c], table[3, c], x[c]
        slope = table[0, c] + _slope(model, indices, coupling, c)
        free = own * old - slope
        new = (free - l1 if free > l1 else free + l1 if free < -l1 else 0.0) / (own + l2)
        new = min(max(new, table[4, c]), table[5, c])
        if new != old:
            change = new - old
            gain -= change * (slope + own * change / 2 + l2 * (new + old) / 2)
            gain -= l1 * (abs(new) - abs(old))
            x[c] = new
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
