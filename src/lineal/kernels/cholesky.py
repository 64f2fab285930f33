"""A Cholesky factor that follows a changing set of coordinates, and a tridiagonal one.

The factor is an upper triangle U with U'U = H[s, s] + diag(ridge[s]), where s lists the coordinate
in each slot. A removed coordinate leaves a hole (slot -1, a row of the identity): nothing moves.
"""

import numpy as np
from numba import types, uintp

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import Link, helper, integer, kernel
from lineal.kernels.simd import COMBINED, DEPTH, STRIP, WIDTH, combine, dots

BATCH = 48  # coordinates appended for one read of the factor
PANEL = 48  # rows of the factor applied for one read of the right-hand sides
SOLVE = Link(types.float64[:, ::1], types.int64, types.float64[:, ::1], types.float64[:, ::1])


@helper
def _forward(factor: Floats, size: int, work: Floats, count: int, negated: Floats) -> None:
    """Solve U'z = b in place for the first ``count`` rows b of ``work``."""
    stride, span, panel = factor.shape[1], work.shape[1], PANEL if count > 2 else STRIP
    for top in range(0, size, WIDTH):
        height, first = min(WIDTH, size - top), top // panel * panel
        for a in range(height):
            i, at = uintp(top + a), uintp(top - first + a)
            inverse = 1.0 / factor[i, i]
            for v in range(count):
                value = work[v, i]
                for b in range(at - uintp(a), at):
                    value += negated[v, b] * factor[uintp(first) + b, i]
                work[v, i], negated[v, at] = value * inverse, -value * inverse
        # These rows update the rest of their panel; a finished panel updates all that follows.
        rest, source, stop = top + height, top, min(size, first + panel)
        if rest == stop:
            source, stop = first, size
        for j in range(rest, stop, STRIP):
            for v in range(0, count, COMBINED):
                combine(
                    min(COMBINED, count - v),
                    (factor, source * stride + j, stride),
                    (negated, v * PANEL + source - first, PANEL),
                    (work, v * span + j, span),
                    (factor, rest * stride + j, stride if v == 0 else 0),
                    rest - source,
                    stop - j,
                )


@kernel
def solve(factor: Floats, size: int, work: Floats, small: Floats) -> None:
    """Solve U'U z = b in place, b being the first row of ``work``."""
    _forward(factor, size, work, integer(1), small)
    stride = factor.shape[1]
    for top in range((size - 1) // WIDTH * WIDTH, -1, -WIDTH):
        rest = min(size, top + WIDTH)
        for a in range(WIDTH):
            small[0, a] = 0.0
        lines = (factor, top * stride + rest, stride)
        dots(1, lines, (work, rest, 0), (small, 0, 0), rest - top, size - rest)
        for i in range(rest - 1, top - 1, -1):
            total, inverse = work[0, i] - small[0, i - top], 1.0 / factor[i, i]
            for j in range(uintp(i + 1), uintp(rest)):
                total -= factor[uintp(i), j] * work[0, j]
            work[0, i] = total * inverse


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


@kernel
def tridiagonal_norms(lines: Floats, pivots: Floats, multipliers: Floats, out: Floats) -> None:
    """Add ``lines[:, i] @ inv(T) @ lines[:, i]`` to ``out[i]``, for T = L diag(pivots) L'."""
    solved = np.zeros(len(out))
    for k in range(len(lines)):
        multiplier, inverse = multipliers[k - 1] if k else 0.0, 1.0 / pivots[k]
        for i in range(len(out)):
            solved[i] = lines[k, i] - multiplier * solved[i]
            out[i] += solved[i] * solved[i] * inverse
