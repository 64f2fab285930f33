"""Sparse rows. Category codes are sparse rows whose entries are all 1."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data.block import Block, Typical, centred_gram, contiguous, filled, read_only
from lineal.data.rows import THREADED_COST
from lineal.data.threads import run_each, thread_count
from lineal.errors import InputError
from lineal.kernels import sparse
from lineal.kernels.dense import aligned_zeros
from lineal.kernels.simd import WIDTH

ENTRY_COST = 3  # an indexed entry, relative to a dense one


class SparseBlock(Block):
    """Compressed rows with no column twice in a row. ``values`` is None when all are 1."""

    room: tuple[Array, Array] | None = None  # a packed copy's memory, for the next to use

    def __init__(self, starts: Array, indices: Array, values: Array | None, n_columns: int) -> None:
        self.starts, self.indices, self.values = starts, indices, values
        self.n_rows, self.n_columns = len(starts) - 1, n_columns

    @classmethod
    def of(cls, starts: Array, indices: Array, values: Array | None, width: int) -> "SparseBlock":
        if values is not None:
            kind = np.float32 if values.dtype == np.float32 else np.float64
            values = read_only(np.ascontiguousarray(values, kind))
        indices = np.ascontiguousarray(indices)
        indices = indices.view(np.uint32) if indices.itemsize == 4 else indices.astype(np.uint32)
        return cls(read_only(starts.astype(np.uint64)), read_only(indices), values, width)

    @classmethod
    def of_codes(cls, codes: Array, levels: tuple[int, ...]) -> "SparseBlock":
        n, count = codes.shape
        if codes.size and (codes.min() < -1 or (codes >= np.array(levels, np.int32)).any()):
            raise InputError("a category code is out of range; codes run from -1 to levels - 1")
        indices = np.add(codes, np.cumsum((0, *levels[:-1])), dtype=np.int32, order="C").ravel()
        if codes.size and codes.min() < 0:
            present = codes >= 0
            starts = np.append(0, present.sum(axis=1).cumsum())
            return cls.of(starts, indices[present.ravel()], None, sum(levels))
        return cls.of(np.arange(n + 1) * count, indices, None, sum(levels))

    @classmethod
    def of_block(cls, block: Block) -> "SparseBlock":
        if isinstance(block, SparseBlock):
            return block
        rows = block.to_csc().tocsr()
        return cls.of(rows.indptr, rows.indices, rows.data, block.n_columns)

    @classmethod
    def stack(cls, blocks: Sequence["SparseBlock"]) -> "SparseBlock":
        """The rows of several blocks, in order, with their values written out."""
        starts = np.concatenate([[0], *(np.diff(b.starts).astype(np.int64) for b in blocks)])
        indices, values = map(np.concatenate, zip(*(b._entries() for b in blocks), strict=True))
        return cls.of(starts.cumsum(), indices, values, blocks[0].n_columns)

    def _entries(self) -> tuple[Array, Array]:
        own = slice(*self.starts[[0, -1]])
        values = np.ones(self.n_entries) if self.values is None else self.values[own]
        return self.indices[own], np.asarray(values, np.float64)

    @property
    def parts(self) -> tuple[Array, Array, Array | None]:
        return self.starts, self.indices, self.values

    @property
    def n_entries(self) -> int:
        return int(self.starts[-1] - self.starts[0])

    @property
    def product_cost(self) -> float:
        return ENTRY_COST * self.n_entries + 8 * self.n_rows + self.n_columns

    @cached_property
    def gram_cost(self) -> float:
        lengths = np.diff(self.starts).astype(np.float64)
        return 2 * float(np.square(lengths).sum()) + 8 * self.n_columns**2 + self.product_cost

    @property
    def tile_rows(self) -> int:
        return max(1, self.n_rows)  # The time goes on scattered columns, which tiles do not help.

    def slice(self, start: int, stop: int) -> "SparseBlock":
        return SparseBlock(self.starts[start : stop + 1], self.indices, self.values, self.n_columns)

    def take(self, rows: Array) -> "SparseBlock":
        begins = self.starts[rows].astype(np.int64)
        lengths = self.starts[rows + 1].astype(np.int64) - begins
        starts = np.append(0, lengths.cumsum())
        entries = np.arange(starts[-1]) + (begins - starts[:-1]).repeat(lengths)
        values = None if self.values is None else self.values[entries]
        return SparseBlock.of(starts, self.indices[entries], values, self.n_columns)

    def columns(self, chosen: Array) -> "SparseBlock":
        return self.repack(chosen, self, np.zeros(0, bool))

    def repack(self, chosen: Array, packed: Block, kept: Array) -> "SparseBlock":
        if not len(chosen):
            return SparseBlock.of(np.zeros(self.n_rows + 1), self.indices[:0], np.empty(0), 0)
        renumbered = np.full(self.n_columns, -1, np.int32)
        renumbered[chosen] = np.arange(len(chosen))
        shares = min(self.n_rows, thread_count()) if self.product_cost > THREADED_COST / 3 else 1
        edges = [self.n_rows * share // shares for share in range(shares + 1)]
        starts = np.zeros(self.n_rows + 1, np.uint64)
        room = self.n_entries + self.n_rows + 1  # Each share needs one spare entry.
        old = packed.room if isinstance(packed, SparseBlock) and len(kept) else None
        indices, values = old or (np.empty(room, np.uint32), np.empty(room))

        def pack(share: int) -> slice:
            # Each share writes where its entries would be if none were dropped.
            part, top = self.slice(edges[share], edges[share + 1]), edges[share]
            first = int(part.starts[0] - self.starts[0]) + share
            ends = starts[top + 1 : edges[share + 1] + 1]
            count = sparse.keep_columns(
                *part.parts, renumbered, ends, indices[first:], values[first:]
            )
            return slice(first, first + count)

        size = 0
        for share, used in enumerate(run_each(pack, range(shares))):
            if share:
                target = slice(size, size + used.stop - used.start)
                indices[target], values[target] = indices[used], values[used]
                starts[edges[share] + 1 : edges[share + 1] + 1] += np.uint64(size)
            size += used.stop - used.start
        block = SparseBlock.of(starts, indices[:size], values[:size], len(chosen))
        block.room = (indices, values) if len(kept) else None
        return block

    def to_array(self) -> Array:
        out, (columns, values) = np.zeros((self.n_rows, self.n_columns)), self._entries()
        out[np.arange(self.n_rows).repeat(np.diff(self.starts).astype(np.int64)), columns] = values
        return out

    def to_csc(self) -> Any:
        from scipy.sparse import csr_array

        columns, values = self._entries()
        starts = (self.starts - self.starts[0]).astype("i4" if len(values) < 2**31 else "i8")
        shape = (self.n_rows, self.n_columns)
        return csr_array((values, columns.view(np.int32), starts), shape=shape).tocsc()

    def times(self, vectors: Floats, constants: Floats | None = None) -> Floats:
        vectors = contiguous(vectors, self.n_columns)
        out = filled(constants, len(vectors), self.n_rows)
        if len(vectors) == 1:
            sparse.row_dots(*self.parts, vectors, out)
        else:
            sparse.row_dots_many(*self.parts, self.as_table(vectors), out)
        return out

    def transposed_times(self, vectors: Floats) -> Floats:
        vectors = contiguous(vectors, self.n_rows)
        if len(vectors) == 1:
            out = np.zeros((1, self.n_columns))
            sparse.row_sums(*self.parts, vectors, out)
            return out
        table = self.empty_table(len(vectors))
        sparse.row_sums_many(*self.parts, vectors, table)
        return table.T[: len(vectors)]

    def as_table(self, vectors: Floats) -> Floats:
        table = self.empty_table(len(vectors))
        table[:, : len(vectors)] = vectors.T
        return table

    def empty_table(self, count: int) -> Floats:
        """Vectors as columns, padded so that one entry of X meets whole vector registers."""
        return aligned_zeros((self.n_columns, -(-count // WIDTH) * WIDTH))

    def gram(
        self,
        rows: Array,
        weights: Floats,
        centre: Floats,
        extra: Floats,
        first: int = 0,
        scale: Floats | None = None,
    ) -> Floats:
        p, size = self.n_columns, self.n_columns + len(extra)
        out = np.zeros((size - first, size))
        sparse.add_pairs(*self.parts, rows, weights, first, out)
        if first == 0:
            sparse.fold_over(out, p)
        if first == 0 and len(extra) == 1:
            cross = out[:p, -1:].T.copy()
        else:
            weighted = np.zeros((len(extra), self.n_rows))
            weighted[:, rows if len(rows) < self.n_rows else slice(None)] = extra * weights
            cross = self.transposed_times(weighted)
        corner = extra * weights @ extra.T
        out[p - first :, :p], out[: p - first, p:] = cross, cross.T[first:]
        out[p - first :, p:] = corner
        return centred_gram(out, centre, first)  # Columns far from zero are stored dense.

    def row_gram(self, centre: Floats, weights: Floats, scale: float | None = None) -> Floats:
        by_column, n = self.to_csc(), self.n_rows
        flipped = SparseBlock.of(by_column.indptr, by_column.indices, by_column.data, n)
        extra = np.array([centre, np.ones(self.n_columns)])
        both = flipped.gram(np.arange(self.n_columns), weights, np.zeros(n), extra)
        return np.asarray(both[:n, :n] - both[n, :n] - both[:n, n, None] + both[n, n])

    def moments(self, weights: Floats, centre: Floats) -> Floats:
        raw = np.zeros((self.n_columns, 2))
        sparse.column_moments(*self.parts, read_only(weights), raw)
        sums = raw[:, 0] - centre * weights.sum()
        return np.array([sums, raw[:, 1] - centre * (raw[:, 0] + sums)])

    def ordinary_squares(self, typical: Typical) -> Floats:
        if self.values is None:
            return np.full(self.n_columns, np.inf)
        step, found = 1 + self.n_entries // 150_000, np.zeros((self.n_columns, 3))
        sparse.ordinary_entries(self.starts, self.indices, self.values, step, found)
        counts, squares, sizes = found.T
        usual = counts * sizes * sizes
        squares = np.where(squares > 100 * usual, usual, squares) * (step / self.n_rows)
        return np.where(counts > 0, squares, np.inf)

    def typical(self, rows: Array) -> Typical:
        return Typical(np.zeros(self.n_columns), np.zeros(self.n_columns))
