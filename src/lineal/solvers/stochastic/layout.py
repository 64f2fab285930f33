"""Rows arranged for the SGD kernels: a dense part, then the sparse columns that have entries."""

from collections.abc import Iterator

import numpy as np

from lineal.arrays import Array
from lineal.data import Block, Rows
from lineal.data.block import read_only
from lineal.data.dense import DenseBlock
from lineal.data.joined import JoinedBlock
from lineal.data.sparse import SparseBlock
from lineal.kernels.stochastic.rows import Stored, renumber, tally
from lineal.kernels.stochastic.state import DENSE

_PIECE = 8_000_000  # entries copied at a time from rows that cannot be read in place
_RUN = 16  # neighbouring rows that enter a piece together, to share their cache lines
_NOTHING = read_only(np.empty(0))
_NO_ENTRIES = read_only(np.empty(0, np.uint64)), read_only(np.empty(0, np.uint32))


class Layout:
    """A block's rows, but for those ``held`` out. Column c of ``packed`` is its ``places[c]``."""

    def __init__(self, block: Block, held: Array | None = None) -> None:
        self.block = self.packed = block
        self.chosen: Array = np.arange(block.n_rows)
        if held is not None:
            self.chosen = np.delete(self.chosen, held)
        self.whole: tuple[Array, ...] | None = None  # the kernels' arrays, unless a large copy
        if isinstance(block, JoinedBlock | SparseBlock):
            self._pack(block, held)
            return
        self.width, self.places = block.n_columns, np.arange(block.n_columns, dtype=np.uintp)
        self.counts = np.full(self.width, float(len(self.chosen)))  # of stored entries
        small = block.n_rows * self.width <= _PIECE
        if small or (isinstance(block, DenseBlock) and block.to_array().flags.c_contiguous):
            self.whole = _dense_only(block)

    def _pack(self, block: JoinedBlock | SparseBlock, held: Array | None) -> None:
        sparse = block.sparse if isinstance(block, JoinedBlock) else block
        entries, numbers = int(sparse.starts[-1]), np.zeros(sparse.n_columns, np.uint32)
        tally(sparse.indices[:entries], numbers)
        places = (numbers != 0).nonzero()[0]
        found = len(places)
        self.width, self.places, self.counts = (
            0,
            places.view(np.uintp),
            numbers[places].astype(float),
        )
        if found < sparse.n_columns:
            numbers[places], indices = np.arange(found), np.empty(entries, np.uint32)
            renumber(sparse.indices[:entries], numbers, indices)
            self.packed = sparse = SparseBlock(
                sparse.starts, read_only(indices), sparse.values, found
            )
        if held is not None:
            self.counts -= np.bincount(sparse.take(held).indices, minlength=found)
        values = np.ones(entries) if sparse.values is None else sparse.values
        dense = np.empty((0, 0), values.dtype)
        if isinstance(block, JoinedBlock):
            self.width, self.packed = (
                block.dense.n_columns,
                JoinedBlock.side_by_side(block.dense, sparse),
            )
            self.places = np.append(block.places[0], block.places[1][self.places]).astype(np.uintp)
            self.counts = np.append(np.full(self.width, len(self.chosen)), self.counts)
            # One type for both parts, so one compiled kernel.
            dense = np.ascontiguousarray(block.dense.to_array(), np.float64)
            values = values.astype(np.float64, copy=False)
        self.whole = read_only(dense), sparse.starts, sparse.indices, read_only(values)

    def narrow(self) -> Array:
        """Take the packed columns to be all that there are. Returns the places that they had."""
        places, self.block = self.places, self.packed
        self.places = np.arange(len(places), dtype=np.uintp)
        return places

    def all_counts(self) -> Array:
        """The entries that each of the block's columns has in the chosen rows, or DENSE."""
        counts, places = np.zeros(self.block.n_columns, np.float32), self.places.view(np.intp)
        counts[places] = self.counts
        counts[places[: self.width]] = DENSE
        return counts

    def stored(self, rows: Rows, chosen: Array) -> tuple[Stored, Array]:
        """Arrays that hold the chosen rows, and their numbers there."""
        matrix = self.whole
        if matrix is None:
            rows = rows.take(chosen)
            matrix, chosen = _dense_only(rows.block), np.arange(len(chosen))
        weight = _NOTHING if rows.weight is None else rows.weight
        offset = _NOTHING if rows.offset is None else rows.offset
        return Stored._make((*matrix, rows.y, weight, offset)), chosen

    def pieces(self, batch_size: int, seed: list[int] | None) -> Iterator[Array]:
        """Every chosen row once, in pieces that are small enough to store. A seed mixes them."""
        order = self.chosen
        if self.whole is not None:
            yield order
            return
        if seed is not None:
            runs = np.random.default_rng(seed).permutation(-(-len(order) // _RUN))
            positions = (runs[:, None] * _RUN + np.arange(_RUN)).ravel()
            order = order[positions[positions < len(order)]]
        step = batch_size * max(1, _PIECE // (self.width * batch_size))
        for top in range(0, len(order), step):
            yield order[top : top + step]


def _dense_only(block: Block) -> tuple[Array, ...]:
    dense = read_only(np.ascontiguousarray(block.to_array()))
    return dense, *_NO_ENTRIES, dense.reshape(-1)[:0]
