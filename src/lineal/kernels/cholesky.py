"""A Cholesky factor that follows a changing set of coordinates.

The factor is an upper triangle U with U'U = H[s, s] + diag(ridge[s]), where s lists the coordinate
in each slot. A removed coordinate leaves a hole (slot -1, a row of the identity): nothing moves.
"""

import numpy as np
from numba import uintp

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import helper, integer, kernel
from lineal.kernels.simd import COMBINED, DEPTH, STRIP, WIDTH, combine, dots

BATCH = 48  # coordinates appended for one read of the factor


@helper
def _forward(factor: Floats, size: int, work: Floats, count: int, negated: Floats) -> None:
    """Solve U'z = b in place for the first ``count`` rows b of ``work``."""
    stride, span = factor.shape[1], work.shape[1]
    for top in range(0, size, WIDTH):
        height = min(WIDTH, size - top)
        for a in range(height):
            i = uintp(top + a)
            inverse = 1.0 / factor[i, i]
            for v in range(count):
                value = work[v, i]
                for b in range(a):
                    value += negated[v, b] * factor[uintp(top + b), i]
                work[v, i], negated[v, a] = value * inverse, -value * inverse
        rest = top + height
        for v in range(0, count, COMBINED):
            for j in range(rest, size, STRIP):
                combine(
                    min(COMBINED, count - v),
                    (factor, top * stride + j, stride),
                    (negated, v * WIDTH, WIDTH),
                    (work, v * span + j, span),
                    (factor, rest * stride + j, stride),
                    height,
                    size - j,
                )


@kernel
def solve(factor: Floats, size: int, work: Floats, small: Floats) -> None:
    """Solve U'U z = b in place, b being the first row of ``work``."""
    _forward(factor, size, work, integer(1), small)
    for i in range(size - 1, -1, -1):
        total = 0.0
        for j in range(uintp(i + 1), uintp(size)):
            total += factor[uintp(i), j] * work[0, j]
        work[0, i] = (work[0, i] - total) / factor[i, i]


@helper
def append(
    matrix: Floats,
    ridge: Floats,
    factor: Floats,
    slots: Array,
    size: int,
    count: int,
    work: Floats,
    small: Floats,
    corner: Floats,
) -> None:
    """Extend the factor over ``slots[size : size + count]``, at most BATCH coordinates."""
    span = work.shape[1]
    for v in range(count):
        line = uintp(slots[size + v])
        for i in range(size):
            work[v, i] = matrix[line, uintp(slots[i])] if slots[i] >= 0 else 0.0
        for u in range(BATCH):
            corner[v, u] = 0.0
    _forward(factor, size, work, count, small)
    for u in range(0, count, WIDTH):
        for v in range(0, min(count, u + WIDTH), DEPTH):
            dots(
                min(DEPTH, count - v),
                (work, u * span, span),
                (work, v * span, span),
                (corner, v * BATCH + u, BATCH),
                count - u,
                size,
            )
    for i in range(size):
        for v in range(count):
            factor[i, uintp(size + v)] = work[v, i]
    # The new corner is the factor of the Schur complement. `corner` holds what to subtract.
    for v in range(count):
        row, line = uintp(size + v), slots[size + v]
        square = matrix[line, line] + ridge[line] - corner[v, v]
        pivot = np.sqrt(square if square > ridge[line] else ridge[line])
        factor[row, row] = pivot
        for u in range(v + 1, count):
            factor[row, uintp(size + u)] = (matrix[line, slots[size + u]] - corner[v, u]) / pivot
        for u in range(v + 1, count):
            multiple = factor[row, uintp(size + u)]
            for t in range(uintp(u), uintp(count)):
                corner[uintp(u), t] += multiple * factor[row, uintp(size) + t]


@helper
def remove(factor: Floats, slots: Array, size: int, slot: int, work: Floats) -> int:
    """Leave a hole at ``slot`` by rotating its row into those below. Returns the new size."""
    for j in range(slot + 1, size):
        work[1, j], factor[slot, j] = factor[slot, j], 0.0
    for i in range(slot):
        factor[i, slot] = 0.0
    factor[slot, slot], slots[slot] = 1.0, -1
    for i in range(slot + 1, size):
        radius = np.sqrt(factor[i, i] * factor[i, i] + work[1, i] * work[1, i])
        cosine, sine = factor[i, i] / radius, work[1, i] / radius
        for j in range(uintp(i), uintp(size)):
            upper, lower = factor[uintp(i), j], work[1, j]
            factor[uintp(i), j], work[1, j] = (
                cosine * upper + sine * lower,
                cosine * lower - sine * upper,
            )
    while size > 0 and slots[size - 1] < 0:
        size -= 1
    return size
