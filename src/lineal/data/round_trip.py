"""A stored block's two products, laid out for the kernel that runs them back to back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data.block import Block, contiguous, read_only
from lineal.data.dense import DenseBlock
from lineal.data.joined import JoinedBlock
from lineal.data.sparse import SparseBlock
from lineal.kernels import dense, sparse
from lineal.kernels.round_trip import DENSE, SPARSE

_NOTHING = np.empty((0, 0))
_NO_DENSE = (0, 0, read_only(np.empty(0)), 0, 0, 0, _NOTHING, _NOTHING, 0, 0)
_NO_SPARSE = (
    *(0, 0),
    *(read_only(np.empty(0, kind)) for kind in (np.uint64, np.uint32, np.float64)),
    *(_NOTHING, _NOTHING),
)
_CACHE = 400_000  # bytes that stay in a core's own cache, with room for the next tile to arrive
_MOST_MARGINS = 1 << 21


class RoundTrip(NamedTuple):
    dense: tuple[Any, ...]
    sparse: tuple[Any, ...]
    step: int  # rows at a time
    result: Callable[[], Floats]  # (vectors, columns), once the kernel has run


def plan_round_trip(block: Block, vectors: Floats) -> RoundTrip:
    """For ``f(vectors @ X.T) @ X``."""
    vectors = contiguous(vectors, block.n_columns)
    if isinstance(block, DenseBlock):
        return _dense(block, vectors)
    if isinstance(block, SparseBlock):
        return _sparse(block, vectors)
    assert isinstance(block, JoinedBlock)
    left, right = map(plan_round_trip, (block.dense, block.sparse), block.split(vectors))
    step = min(left.step, right.step)
    return RoundTrip(
        left.dense, right.sparse, step, lambda: block.join(left.result(), right.result())
    )


def _dense(block: DenseBlock, vectors: Floats) -> RoundTrip:
    memory, p, out = block.memory, block.n_columns, np.zeros(vectors.shape)
    dots, sums = DENSE.address(dense.line_dots, memory), DENSE.address(dense.line_sums, memory)
    row_bytes, stride = memory.itemsize * p + 8 * len(vectors), block.line_stride
    by_rows = block.column_stride == 1
    # line_sums has the registers to spare for fetching the next tile while it multiplies.
    if by_rows and 32 * row_bytes < _CACHE:
        step = min(512, max(32, _CACHE // 2 // row_bytes // 32 * 32))
        ahead = (0, step * stride)
    elif by_rows:
        step, ahead = 64, (dense.dots_lead(stride, p), dense.sums_lead(stride, p))
    else:  # A column's run must be long for memory to deliver it at speed.
        step = 1024 if 256 * row_bytes > 2 * _CACHE else 512 if 512 * row_bytes < _CACHE else 256
        ahead = (step, 0) if p <= 16 else (dense.sums_lead(stride, step), 0)
    products = (dots, sums) if by_rows else (sums, dots)
    layout = (memory, block.start, block.row_stride, stride)
    return RoundTrip((*products, *layout, vectors, out, *ahead), _NO_SPARSE, step, lambda: out)


def _sparse(block: SparseBlock, vectors: Floats) -> RoundTrip:
    count, parts = len(vectors), block.parts
    if count == 1:
        products, table = (sparse.row_dots, sparse.row_sums), vectors
        out = result = np.zeros(vectors.shape)
    else:
        products, table = (sparse.row_dots_many, sparse.row_sums_many), block.as_table(vectors)
        out = block.empty_table(count)
        result = out.T[:count]
    # Two large tables would evict each other, which costs more than reading the rows twice.
    step = 512 if table.nbytes < _CACHE else max(256, _MOST_MARGINS // count)
    addresses = (SPARSE.address(product, *parts) for product in products)
    return RoundTrip(_NO_DENSE, (*addresses, *parts, table, out), step, lambda: result)
