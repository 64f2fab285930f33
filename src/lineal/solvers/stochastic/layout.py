"""Rows arranged for the SGD kernel: a dense part and a sparse part."""

from collections.abc import Iterator

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Block, Rows
from lineal.data.block import read_only
from lineal.data.dense import DenseBlock
from lineal.data.joined import JoinedBlock
from lineal.data.sparse import SparseBlock
from lineal.kernels.stochastic import Stored, tally_columns

_PIECE = 8_000_000  # entries copied at a time from rows that cannot be read in place
_RUN = 16  # neighbouring rows that enter a piece together, to share their cache lines
_NOTHING = read_only(np.empty(0))


class Layout:
    """A block's rows with the ``chosen`` numbers, or all of them."""

    def __init__(self, block: Block, chosen: Array | None = None) -> None:
        self.block, self.chosen = block, np.arange(block.n_rows) if chosen is None else chosen
        self.dense: Block = block
        self.sparse: SparseBlock | None = None
        self.dense_columns: Array | slice = slice(None)
        self.sparse_columns: Array | slice = slice(0)
        if isinstance(block, JoinedBlock):
            self.dense, self.sparse = block.dense, block.sparse
            self.dense_columns, self.sparse_columns = block.places
        elif isinstance(block, SparseBlock):
            self.dense, self.sparse = DenseBlock.of(np.empty((block.n_rows, 0))), block
            self.dense_columns, self.sparse_columns = slice(0), slice(None)
        self.counts = np.full(block.n_columns, float(len(self.chosen)))  # of stored entries
        if self.sparse is not None:
            found = np.zeros(self.sparse.n_columns)
            tally_columns(self.sparse.starts, self.sparse.indices, self.chosen, found)
            self.counts[self.sparse_columns] = found
        self.whole = self._whole()

    def join(self, dense: Floats, sparse: Floats) -> Floats:
        """Values for the two parts' columns, in the block's order."""
        out = np.empty((*dense.shape[:-1], self.block.n_columns))
        out[..., self.dense_columns], out[..., self.sparse_columns] = dense, sparse
        return out

    def _whole(self) -> tuple[Array, ...] | None:
        """The kernel's arrays for every row, unless they would be a large copy."""
        dense, sparse = self.dense, self.sparse
        if sparse is None:
            in_place = isinstance(dense, DenseBlock) and dense.to_array().flags.c_contiguous
            return (
                _dense_only(dense) if in_place or dense.n_rows * dense.n_columns <= _PIECE else None
            )
        values = np.ones(len(sparse.indices)) if sparse.values is None else sparse.values
        kind = np.float64 if dense.n_columns else values.dtype  # One type, so one compiled kernel.
        matrix = np.ascontiguousarray(dense.to_array(), kind)
        return matrix, sparse.starts, sparse.indices, values.astype(kind, copy=False)

    def pieces(
        self, rows: Rows, batch_size: int, random: np.random.Generator | None
    ) -> Iterator[tuple[Stored, Array]]:
        """Every chosen row once, in order or at random. ``rows`` gives the targets and weights."""
        if self.whole is not None:
            order = self.chosen if random is None else random.permutation(self.chosen)
            yield _stored(self.whole, rows), order
            return
        order = self.chosen
        if random is not None:
            runs = random.permutation(-(-len(order) // _RUN))
            positions = (runs[:, None] * _RUN + np.arange(_RUN)).ravel()
            order = order[positions[positions < len(order)]]
        step = batch_size * max(1, _PIECE // (self.block.n_columns * batch_size))
        for top in range(0, len(order), step):
            piece = rows.take(order[top : top + step])
            count = piece.block.n_rows
            within = np.arange(count) if random is None else random.permutation(count)
            yield _stored(_dense_only(piece.block), piece), within


def _dense_only(block: Block) -> tuple[Array, ...]:
    dense = np.ascontiguousarray(block.to_array())
    return dense, np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0, dense.dtype)


def _stored(matrix: tuple[Array, ...], rows: Rows) -> Stored:
    def or_nothing(values: Floats | None) -> Floats:
        return _NOTHING if values is None else values

    parts = *matrix, rows.y, or_nothing(rows.weight), or_nothing(rows.offset)
    return Stored(*map(read_only, parts))
