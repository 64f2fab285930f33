"""Products and Gram matrices of compressed sparse rows.

Row i holds entries ``starts[i]`` to ``starts[i + 1]``. Where ``values`` is None every entry is 1,
which is how category codes are stored. Indices are unsigned, to spare the check for negative ones.
"""

import numpy as np
from numba import uintp

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import helper, kernel
from lineal.kernels.simd import WIDTH, gather_rows, scatter_rows

_STAGE = 128  # rows whose several values are turned, in cache, to lie side by side


@helper
def _entry(values: Array | None, k: int) -> float:
    return 1.0 if values is None else np.float64(values[k])


@kernel
def row_dots(starts: Array, indices: Array, values: Array | None, x: Floats, out: Floats) -> None:
    """``out[0] += X @ x[0]``."""
    for i in range(out.shape[1]):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += _entry(values, k) * x[0, indices[k]]
        out[0, i] += total


@kernel
def row_sums(starts: Array, indices: Array, values: Array | None, r: Floats, out: Floats) -> None:
    """``out[0] += r[0] @ X``."""
    for i in range(r.shape[1]):
        factor = r[0, i]
        for k in range(starts[i], starts[i + 1]):
            out[0, indices[k]] += _entry(values, k) * factor


@kernel
def row_dots_many(
    starts: Array, indices: Array, values: Array | None, table: Floats, out: Floats
) -> None:
    """``out += (X @ table).T``, where the table is padded to a multiple of WIDTH columns."""
    width, n = table.shape[1], out.shape[1]
    stage = np.zeros((_STAGE, width))
    for top in range(0, n, _STAGE):
        height = min(_STAGE, n - top)
        for i in range(height):
            start, stop = starts[top + i], starts[top + i + 1]
            for v in range(0, width, WIDTH):
                gather_rows(
                    (table, v, width), (stage, i * width + v, 0), indices, values, start, stop
                )
        for v in range(len(out)):
            for i in range(height):
                out[v, uintp(top + i)] += stage[i, v]
                stage[i, v] = 0.0


@kernel
def row_sums_many(
    starts: Array, indices: Array, values: Array | None, vectors: Floats, table: Floats
) -> None:
    """``table += (vectors @ X).T``, where the table is padded to a multiple of WIDTH columns."""
    width, n = table.shape[1], vectors.shape[1]
    stage = np.zeros((_STAGE, width))
    for top in range(0, n, _STAGE):
        height = min(_STAGE, n - top)
        for v in range(len(vectors)):
            for i in range(height):
                stage[i, v] = vectors[v, uintp(top + i)]
        for i in range(height):
            start, stop = starts[top + i], starts[top + i + 1]
            for v in range(0, width, WIDTH):
                scatter_rows(
                    (table, v, width), (stage, i * width + v, 0), indices, values, start, stop
                )


@kernel
def column_moments(
    starts: Array, indices: Array, values: Array | None, weights: Floats, out: Floats
) -> None:
    """Add each column's weighted sum to ``out[:, 0]`` and sum of squares to ``out[:, 1]``."""
    for i in range(len(weights)):
        weight = weights[i]
        for k in range(starts[i], starts[i + 1]):
            j, value = indices[k], _entry(values, k)
            out[j, 0] += weight * value
            out[j, 1] += weight * value * value


@kernel
def ordinary_entries(starts: Array, indices: Array, values: Array, step: int, out: Floats) -> None:
    """From every ``step``-th row, each column's count of entries, sum of squares and usual size.

    The size falls quickly and rises slowly, so it settles below the median whatever the extremes.
    """
    for i in range(0, len(starts) - 1, step):
        for k in range(starts[i], starts[i + 1]):
            j, size = indices[k], abs(np.float64(values[k]))
            if size > 0.0:
                usual = out[j, 2] if out[j, 0] else size
                out[j, 2] = np.sqrt(usual * size) if size < usual else 1.3 * usual
                out[j, 0], out[j, 1] = out[j, 0] + 1, out[j, 1] + size * size


@kernel
def add_pairs(
    starts: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    weights: Floats,
    first: int,
    out: Floats,
) -> None:
    """Add rows ``first`` onwards of X'WX to ``out``, and of X'W1 to its last column.

    When ``first`` is 0, each pair of entries is met once and lands on one side of the diagonal.
    """
    for position in range(len(rows)):
        start, stop = starts[rows[position]], starts[rows[position] + 1]
        for a in range(start, stop):
            if indices[a] >= first:
                line, factor = uintp(indices[a] - first), weights[position] * _entry(values, a)
                out[line, out.shape[1] - 1] += factor
                for b in range(start, a + uintp(1) if first == 0 else stop):
                    out[line, indices[b]] += factor * _entry(values, b)


@kernel
def fold_over(out: Floats, size: int) -> None:
    """Give both sides of the diagonal the sum of what add_pairs left on each."""
    for top in range(0, size, 32):
        for j in range(min(size, top + 32)):
            for i in range(max(top, j + 1), min(size, top + 32)):
                out[i, j] = out[j, i] = out[i, j] + out[j, i]


@kernel
def keep_columns(
    starts: Array,
    indices: Array,
    values: Array | None,
    renumbered: Array,
    ends: Array,
    new_indices: Array,
    new_values: Floats,
) -> int:
    """Copy the entries whose column has a new number (not -1). Needs room for one spare entry."""
    size = uintp(0)
    for i in range(len(starts) - 1):
        for k in range(starts[i], starts[i + 1]):
            # Writing first and keeping afterwards avoids a branch that cannot be predicted.
            column = renumbered[indices[k]]
            new_indices[size], new_values[size] = column, _entry(values, k)
            size += uintp(column >= 0)
        ends[i] = size
    return int(size)
