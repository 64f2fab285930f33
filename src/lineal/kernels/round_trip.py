"""Margins, loss and gradient, a few rows at a time: X comes from memory once, and stays in cache.

The products and the loss are other kernels, called by address, so this one serves every loss and
kind of storage. A part of X that is absent has the address 0.
"""

from typing import Any

import numpy as np
from numba import types

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import ANY, Link, helper, kernel
from lineal.kernels.crew import job_of, share_out

_INPUT, _INTEGER = types.Array(types.float64, 1, "C", readonly=True), types.int64
_TWO, _THREE = types.float64[:, ::1], types.float64[:, :, ::1]
DENSE = Link(ANY, _INTEGER, _INTEGER, _TWO, _TWO, _INTEGER)
SPARSE = Link(ANY, ANY, ANY, _TWO, _TWO)
DERIVATIVES = Link(_THREE, _INPUT, _INPUT, _TWO)
_dense, _sparse, _derivatives = DENSE.call, SPARSE.call, DERIVATIVES.call


@helper
def _one_share(
    share: int,
    dense: tuple[Any, ...],
    sparse: tuple[Any, ...],
    step: int,
    constants: Floats,
    offsets: Floats,
    derivatives: int,
    y: Floats,
    weights: Floats,
    all_sums: Floats,
    first_kept: int,
    kept: Floats,
) -> None:
    there, back, memory, start, row_stride, stride, slopes, outs, first_ahead, last_ahead = dense
    sparse_there, sparse_back, starts, indices, values, table, sparse_outs = sparse
    (points, outputs), shares = constants.shape, len(all_sums)
    out, sparse_out = outs[share if back else 0], sparse_outs[share if sparse_back else 0]
    for i in range(len(out)):  # Each thread clears its own, which brings them into its cache.
        for j in range(out.shape[1]):
            out[i, j] = 0.0
    for i in range(len(sparse_out)):
        for j in range(sparse_out.shape[1]):
            sparse_out[i, j] = 0.0
    begin, end = len(y) * share // shares, len(y) * (share + 1) // shares
    space, sums = np.empty(points * outputs * min(step, end - begin)), np.zeros(all_sums[0].shape)
    for top in range(begin, end, step):
        height = min(step, end - top)
        stop, corner = top + height, start + top * row_stride
        flat = space[: points * outputs * height].reshape(points * outputs, height)
        for v in range(points * outputs):
            constant = constants[v // outputs, v % outputs]
            for i in range(height):
                flat[v, i] = constant if derivatives else kept[v, np.uintp(top + i)]
            for i in range(height if len(offsets) else 0):
                flat[v, i] += offsets[top + i, v % offsets.shape[1]]
        if derivatives:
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
    for i in range(len(sums)):
        for j in range(all_sums.shape[2]):
            all_sums[share, i, j] = sums[i, j]


_job = job_of(_one_share)


@helper
def _add_up(shares: Floats) -> None:
    flat = shares.reshape(len(shares), shares.shape[1] * shares.shape[2])
    for share in range(1, len(flat)):
        for j in range(flat.shape[1]):
            flat[0, j] += flat[share, j]


@kernel
def round_trip(
    board: Array,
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
    """Leave the gradient in each part's ``outs[0]``, and the loss's sums in ``sums[0]``.

    Those arrays have a first axis for the shares of the rows. The margins start from ``constants``
    (points, outputs) and any ``offsets`` (rows, 1 or outputs). Those of the points from
    ``first_kept`` on are left in ``kept``. Without ``derivatives``, ``kept`` holds the slopes of
    the loss already, and only the way back is run.
    """
    loss = (derivatives, y, weights, sums, first_kept, kept)
    share_out(board, _job((dense, sparse, step, constants, offsets, *loss)), len(sums))
    _add_up(dense[7])
    _add_up(sparse[6])
    _add_up(sums)
