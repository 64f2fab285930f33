"""Margins, loss and gradient, a few rows at a time: X comes from memory once, and stays in cache.

The products and the loss are other kernels, called by address, so this one serves every loss and
kind of storage. A part of X that is absent has the address 0.
"""

from typing import Any

import numpy as np
from numba import types

from lineal.arrays import Floats
from lineal.kernels.compiling import ANY, Link, kernel

_INPUT, _INTEGER = types.Array(types.float64, 1, "C", readonly=True), types.int64
_TWO, _THREE = types.float64[:, ::1], types.float64[:, :, ::1]
DENSE = Link(ANY, _INTEGER, _INTEGER, _TWO, _TWO, _INTEGER)
SPARSE = Link(ANY, ANY, ANY, _TWO, _TWO)
DERIVATIVES = Link(_THREE, _INPUT, _INPUT, _TWO)
_dense, _sparse, _derivatives = DENSE.call, SPARSE.call, DERIVATIVES.call


@kernel
def round_trip(
    dense: tuple[Any, ...],
    sparse: tuple[Any, ...],
    step: int,
    constants: Floats,
    offsets: Floats,
    derivatives: int,
    y: Floats,
    weights: Floats,
    sums: Floats,
    first_kept: int,
    kept: Floats,
) -> None:
    """Add the gradient for each part's coefficients to its ``out``, and the loss to ``sums``.

    The margins start from ``constants`` (points, outputs) and any ``offsets`` (rows, 1 or outputs).
    Those of the points from ``first_kept`` on are left in ``kept``.
    """
    there, back, memory, start, row_stride, stride, slopes, out, first_ahead, last_ahead = dense
    sparse_there, sparse_back, starts, indices, values, table, sparse_out = sparse
    points, outputs = constants.shape
    space = np.empty(points * outputs * min(step, len(y)))
    for top in range(0, len(y), step):
        height = min(step, len(y) - top)
        stop, corner = top + height, start + top * row_stride
        flat = space[: points * outputs * height].reshape(points * outputs, height)
        for v in range(points * outputs):
            constant = constants[v // outputs, v % outputs]
            for i in range(height):
                flat[v, i] = constant
            for i in range(height if len(offsets) else 0):
                flat[v, i] += offsets[top + i, v % offsets.shape[1]]
        if there:
            _dense(there, (memory, corner, stride, slopes, flat, first_ahead))
        if sparse_there:
            _sparse(sparse_there, (starts[top : stop + 1], indices, values, table, flat))
        for v in range(len(kept)):
            for i in range(height):
                kept[v, np.uintp(top + i)] = flat[np.uintp(first_kept * outputs + v), i]
        margins = flat.reshape(points, outputs, height)
        _derivatives(derivatives, (margins, y[top:stop], weights[top:stop], sums))
        if back:
            _dense(back, (memory, corner, stride, flat, out, last_ahead))
        if sparse_back:
            _sparse(sparse_back, (starts[top : stop + 1], indices, values, flat, sparse_out))
