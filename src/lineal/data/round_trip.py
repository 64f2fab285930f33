"""A stored block's two products, laid out for the kernel that runs them back to back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data.block import Block, contiguous, read_only
from lineal.data.dense import DenseBlock
from lineal.data.joined import JoinedBlock
from lineal.data.rows import Rows
from lineal.data.sparse import SparseBlock
from lineal.data.threads import thread_count, with_crew
from lineal.kernels import dense, sparse
from lineal.kernels.crew import serve
from lineal.kernels.round_trip import DENSE, DERIVATIVES, SPARSE, round_trip
from lineal.kernels.simd import WIDTH

_NOTHING, _NO_OUT = np.empty((0, 0)), np.empty((1, 0, 0))
_NO_OFFSETS = read_only(_NOTHING)
_NO_DENSE = (0, 0, read_only(np.empty(0)), 0, 0, 0, _NOTHING, _NO_OUT, 0, 0)
_NO_SPARSE = (
    *(0, 0),
    *(read_only(np.empty(0, kind)) for kind in (np.uint64, np.uint32, np.float64)),
    *(_NOTHING, _NO_OUT),
)
_CACHE = 400_000  # bytes that stay in a core's own cache, with room for the next tile to arrive
_MOST_MARGINS = 1 << 21
_SHARE_COST = 6e4  # the least work that is worth another thread


class _Plan(NamedTuple):
    dense: tuple[Any, ...]
    sparse: tuple[Any, ...]
    step: int  # rows at a time
    result: Callable[[], Floats]  # (vectors, columns), once the kernel has run


def there_and_back(
    rows: Rows, slopes: Floats, constants: Floats, derivatives: Any, first_kept: int, kept: Floats
) -> tuple[Floats, Floats]:
    """A loss's sums (see Loss.evaluate) and gradients on stored rows, given its kernel.

    ``constants`` is (points, outputs). ``kept`` takes margins, from the point ``first_kept`` on.
    """
    block, offset, address = rows.block, rows.offset, DERIVATIVES.address(derivatives)
    shares = _shares(block, len(slopes))
    plan = _plan(block, contiguous(slopes, block.n_columns), len(slopes), shares)
    offsets = _NO_OFFSETS if offset is None else read_only(offset.reshape(block.n_rows, -1))
    sums = np.empty((shares, len(constants), 2 + constants.shape[1]))
    loss = (address, rows.y, rows.weights, sums, first_kept, kept)
    with_crew(serve, shares, round_trip, *plan[:3], constants, offsets, *loss)
    return sums[0], plan.result()


def back_only(block: Block, vectors: Floats) -> Floats:
    """``block.transposed_times(vectors)`` for a stored block, shared between threads."""
    count, shares = len(vectors), _shares(block, len(vectors))
    plan, blank = _plan(block, None, count, shares), read_only(np.empty(block.n_rows))
    loss = (0, blank, blank, np.empty((shares, 0, 0)), 0, contiguous(vectors, block.n_rows))
    with_crew(serve, shares, round_trip, *plan[:3], np.empty((count, 1)), _NO_OFFSETS, *loss)
    return plan.result()


def _shares(block: Block, count: int) -> int:
    cost = block.product_cost * (1 + count / 4) + 6 * count * block.n_rows
    most = min(cost / (_SHARE_COST + 2 * count * block.n_columns), block.n_rows / 16)
    return max(1, min(thread_count(), int(most))) if most >= 2 else 1


def _plan(block: Block, vectors: Floats | None, count: int, shares: int) -> _Plan:
    if isinstance(block, DenseBlock):
        return _dense(block, vectors, count, shares)
    if isinstance(block, SparseBlock):
        return _sparse(block, vectors, count, shares)
    assert isinstance(block, JoinedBlock)
    near, far = (None, None) if vectors is None else block.split(vectors)
    left, right = _plan(block.dense, near, count, shares), _plan(block.sparse, far, count, shares)
    step = min(left.step, right.step)
    return _Plan(left.dense, right.sparse, step, lambda: block.join(left.result(), right.result()))


def _dense(block: DenseBlock, vectors: Floats | None, count: int, shares: int) -> _Plan:
    memory, p, stride = block.memory, block.n_columns, block.line_stride
    dots, sums = DENSE.address(dense.line_dots, memory), DENSE.address(dense.line_sums, memory)
    row_bytes, by_rows = memory.itemsize * p + 8 * count, block.column_stride == 1
    # line_sums has the registers to spare for fetching the next tile while it multiplies.
    if by_rows and 32 * row_bytes < _CACHE:
        step = min(512, max(32, _CACHE // 2 // row_bytes // 32 * 32))
        ahead = (0, step * stride)
    elif by_rows:
        step = 1024 if vectors is None else 64
        ahead = (dense.dots_lead(stride, p), dense.sums_lead(stride, p))
    else:  # A column's run must be long for memory to deliver it at speed.
        step = 1024 if 256 * row_bytes > 2 * _CACHE else 512 if 512 * row_bytes < _CACHE else 256
        again = vectors is None or step * row_bytes > 2 * _CACHE
        first = step if p <= 16 else dense.sums_lead(stride, step)
        ahead = (first, dense.dots_lead(stride, step) if again else 0)
    products = (dots, sums) if by_rows else (sums, dots)
    outs, given = np.empty((shares, count, p)), _NOTHING if vectors is None else vectors
    layout = (memory, block.start, block.row_stride, stride)
    return _Plan((*products, *layout, given, outs, *ahead), _NO_SPARSE, step, lambda: outs[0])


def _sparse(block: SparseBlock, vectors: Floats | None, count: int, shares: int) -> _Plan:
    table, parts, p = _NOTHING if vectors is None else vectors, block.parts, block.n_columns
    products: tuple[Any, Any]
    if count == 1:
        products, outs = (sparse.row_dots, sparse.row_sums), np.empty((shares, 1, p))
        result = outs[0]
    else:
        products = (sparse.row_dots_many, sparse.row_sums_many)
        table = table if vectors is None else block.as_table(vectors)
        outs = dense.aligned((shares, p, -(-count // WIDTH) * WIDTH))
        result = outs[0].T[:count]
    # Two large tables would evict each other, which costs more than reading the rows twice.
    step = 512 if table.nbytes < _CACHE else max(256, _MOST_MARGINS // count)
    there, back = SPARSE.address(products[0], *parts), SPARSE.address(products[1], *parts)
    return _Plan(_NO_DENSE, (there, back, *parts, table, outs), step, lambda: result)
