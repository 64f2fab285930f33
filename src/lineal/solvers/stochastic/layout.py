"""Rows arranged for the SGD kernel: a dense part that can be centred, and a sparse part."""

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
    """The rows with these numbers, or all. Sparse input is never made dense, but for full columns.

    A sparse column with entries in most rows may be far from zero, and then only centring lets it
    be learnt apart from the intercept. Holding it dense at most doubles its entries.
    """

    def __init__(self, rows: Rows, chosen: Array | None = None, full: Array | None = None) -> None:
        """``full`` marks sparse columns to hold dense; by default, those that are full here."""
        self.block = block = rows.block
        self.chosen = np.arange(block.n_rows) if chosen is None else chosen
        self.sparse, self.sparse_columns = _sparse_part(block)
        self.counts = np.full(block.n_columns, float(len(self.chosen)))
        if self.sparse is not None:
            found = np.zeros(self.sparse.n_columns)
            tally_columns(self.sparse.starts, self.sparse.indices, self.chosen, found)
            self.counts[self.sparse_columns] = found
        self.is_dense = self.counts > len(self.chosen) / 2 if full is None else full.copy()
        always = np.ones(block.n_columns, bool)
        always[self.sparse_columns] = False
        self.is_dense |= always
        self.dense_columns = np.flatnonzero(self.is_dense)
        self.whole = self._whole(block)

    def _whole(self, block: Block) -> tuple[Array, ...] | None:
        """The kernel's arrays for every row, unless they would be a large copy."""
        sparse = self.sparse
        if sparse is not None:
            values = np.ones(len(sparse.indices)) if sparse.values is None else sparse.values
            dense = np.ascontiguousarray(block.columns(self.dense_columns).to_array())
            if (dense.astype(values.dtype, copy=False) == dense).all():
                dense = dense.astype(values.dtype, copy=False)
            return dense, sparse.starts, sparse.indices, values.astype(dense.dtype, copy=False)
        in_place = isinstance(block, DenseBlock) and block.to_array().flags.c_contiguous
        return _dense_only(block) if in_place or block.n_rows * block.n_columns <= _PIECE else None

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


def _sparse_part(block: Block) -> tuple[SparseBlock | None, Array]:
    if isinstance(block, JoinedBlock):
        return block.sparse, block.places[1]
    if isinstance(block, SparseBlock):
        return block, np.arange(block.n_columns)
    return None, np.arange(0)


def _dense_only(block: Block) -> tuple[Array, ...]:
    dense = np.ascontiguousarray(block.to_array())
    return dense, np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0, dense.dtype)


def _stored(matrix: tuple[Array, ...], rows: Rows) -> Stored:
    def or_nothing(values: Floats | None) -> Floats:
        return _NOTHING if values is None else values

    parts = *matrix, rows.y, or_nothing(rows.weight), or_nothing(rows.offset)
    return Stored(*map(read_only, parts))
