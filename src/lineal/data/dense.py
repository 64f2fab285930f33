"""Dense rows, float32 or float64, in either memory order, never copied whole."""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import as_strided

from lineal.arrays import Array, Floats
from lineal.data.block import Block, Typical, contiguous, filled, read_only
from lineal.data.rows import spread_evenly
from lineal.data.threads import checkpoint, run_each, thread_count
from lineal.kernels import dense
from lineal.kernels.simd import WIDTH

TILE_BYTES = 2 << 20
GRAM_SPEEDUP = 24  # a Gram's multiplications run in registers; a product waits for memory


class DenseBlock(Block):
    """Entry (i, j) is ``memory[start + i * row_stride + j * column_stride]``; one stride is 1."""

    room: Array | None = None  # the lines of a packed copy, with spare ones after them

    def __init__(
        self, memory: Array, start: int, shape: tuple[int, int], strides: tuple[int, int]
    ) -> None:
        self.memory, self.start = memory, start
        self.n_rows, self.n_columns = shape
        self.row_stride, self.column_stride = strides

    @classmethod
    def of(cls, array: Array) -> "DenseBlock":
        n, p = array.shape
        if array.dtype != np.float64 and array.dtype != np.float32:
            array = array.astype(np.float64)
        if array.flags.aligned and array.flags.forc:
            strides = (p, 1) if array.flags.c_contiguous else (1, n)
            return cls(read_only(array.ravel("K")), 0, (n, p), strides)
        size, strides = array.itemsize, (array.strides[0], array.strides[1])
        if min(strides) != size or not array.flags.aligned:
            return cls.of(array.copy(order="C"))
        down, across = strides[0] // size, strides[1] // size
        span = (n - 1) * down + (p - 1) * across + 1
        return cls(as_strided(array, (span,), (size,), writeable=False), 0, (n, p), (down, across))

    @property
    def layout(self) -> tuple[Array, int, int, int]:
        return self.memory, self.start, self.row_stride, self.column_stride

    @property
    def line_stride(self) -> int:
        """From one contiguous line, a row or a column, to the next."""
        return self.row_stride if self.column_stride == 1 else self.column_stride

    @property
    def product_cost(self) -> float:
        return self.n_rows * self.n_columns

    @property
    def gram_cost(self) -> float:
        return self.product_cost * (2 + self.n_columns / GRAM_SPEEDUP)

    @property
    def tile_rows(self) -> int:
        # In Fortran order a column's run must be long for the hardware to prefetch it.
        least = 256 if self.column_stride == 1 else 2048
        return max(least, TILE_BYTES // int(self.memory.itemsize * self.n_columns + 8) // 8 * 8)

    def slice(self, start: int, stop: int) -> "DenseBlock":
        shape, strides = (stop - start, self.n_columns), (self.row_stride, self.column_stride)
        return DenseBlock(self.memory, self.start + start * self.row_stride, shape, strides)

    def take(self, rows: Array) -> "DenseBlock":
        return DenseBlock.of(self.to_array()[rows])

    def columns(self, chosen: Array) -> "DenseBlock":
        return self.repack(chosen, self, np.zeros(0, bool))

    def repack(self, chosen: Array, packed: Block, kept: Array) -> "DenseBlock":
        first, count, n = int(np.count_nonzero(kept)), len(chosen), self.n_rows
        old = packed.room if isinstance(packed, DenseBlock) and first else None
        # Memory that is never touched costs nothing, but touching new memory is slow.
        room = min(self.n_columns, 4 * count) if len(kept) else count
        fits = old is not None and len(old) >= count
        lines = old if old is not None and fits else np.empty((room, n), self.memory.dtype)
        if first:
            source = packed.to_array().T
            for to, at in enumerate(np.flatnonzero(kept).tolist()):
                if to != at or not fits:
                    lines[to] = source[at]
        new = np.asarray(chosen[first:], np.intp)
        shares = thread_count() if n * len(new) > 30_000 else 1
        edges = [n * share // shares for share in range(shares + 1)]

        def gather(share: int) -> None:
            top, stop = edges[share], edges[share + 1]
            dense.gather_columns(*self.layout, new, top, stop, lines[first:count])

        run_each(gather, range(shares))
        block = DenseBlock.of(lines[:count].T)
        block.room = lines if len(kept) else None
        return block

    def to_array(self) -> Array:
        size, shape = self.memory.itemsize, (self.n_rows, self.n_columns)
        if 0 in shape:
            return np.empty(shape)
        strides = (self.row_stride * size, self.column_stride * size)
        return np.ndarray(shape, self.memory.dtype, self.memory, self.start * size, strides)

    def by_column(self) -> tuple[Array, None, Floats]:
        starts = np.arange(self.n_columns + 1, dtype=np.uint64) * np.uint64(self.n_rows)
        return starts, None, np.asarray(self.to_array(), np.float64).ravel("F")

    def times(self, vectors: Floats, constants: Floats | None = None) -> Floats:
        out = filled(constants, len(vectors), self.n_rows)
        self._multiply(contiguous(vectors, self.n_columns), out, self.column_stride == 1)
        return out

    def transposed_times(self, vectors: Floats) -> Floats:
        out = np.zeros((len(vectors), self.n_columns))
        self._multiply(contiguous(vectors, self.n_rows), out, self.column_stride != 1)
        return out

    def _multiply(self, vectors: Floats, out: Floats, along_lines: bool) -> None:
        stride, in_cache = self.line_stride, self.n_rows * self.n_columns < 50_000
        if along_lines:
            ahead = 0 if in_cache else dense.dots_lead(stride, vectors.shape[1])
            dense.line_dots(self.memory, self.start, stride, vectors, out, ahead)
        else:
            ahead = dense.sums_lead(stride, out.shape[1])
            dense.line_sums(self.memory, self.start, stride, vectors, out, ahead)

    def gram(
        self,
        rows: Array,
        weights: Floats,
        centre: Floats,
        extra: Floats,
        first: int = 0,
        scale: Floats | None = None,
    ) -> Floats:
        total = GramSum(centre, len(extra), len(rows), first, scale)
        total.add(self, rows, weights, extra)
        return total.result()

    def moments(self, weights: Floats, centre: Floats) -> Floats:
        out = np.zeros((2, self.n_columns))
        dense.column_moments(*self.layout, read_only(weights), centre, out)
        return out

    def typical(self, rows: Array) -> Typical:
        ordered, trim = self.to_array()[rows], len(rows) // 8
        ordered.sort(axis=0)
        centre = ordered[len(rows) // 2].astype(np.float64)
        return Typical(centre, np.subtract(ordered[-1 - trim], ordered[trim], dtype=np.float64))

    def ordinary_squares(self, typical: Typical) -> Floats:
        rare, out = (typical.spread == 0).nonzero()[0], np.full(self.n_columns, np.inf)
        rows = spread_evenly(max(500, 50_000 // max(1, len(rare))), self.n_rows)
        squares = np.square(self.to_array().T[rare[:, None], rows] - typical.centre[rare, None])
        squares.sort(axis=1)
        counts = np.count_nonzero(squares, axis=1)
        medians = squares[np.arange(len(rare)), -1 - counts // 2]
        sums, usual = squares.sum(axis=1), counts * medians
        sums = np.where(sums > 20 * usual, usual, sums)
        out[rare] = np.where(counts > 0, sums / len(rows), np.inf)
        return out

    def row_gram(self, centre: Floats, weights: Floats, scale: float | None = None) -> Floats:
        array, step = self.to_array(), 256
        scales = None if scale is None else np.full(self.n_rows, scale)

        def add_share(tops: Array) -> Floats:
            total = GramSum(np.zeros(self.n_rows), 0, step, 0, scales)
            for left in tops:
                part = slice(left, left + step)
                piece = DenseBlock.of((array[:, part] - centre[part]).T)
                total.add(piece, np.arange(piece.n_rows), weights[part], np.empty((0, 0)))
            return total.result()

        shares = thread_count() if self.product_cost > 2e5 else 1
        tops = np.array_split(np.arange(0, self.n_columns, step), shares)
        return reduce(np.add, run_each(add_share, tops))

    def subtract(self, centre: Floats) -> tuple["DenseBlock", Floats]:
        return DenseBlock.of(self.to_array() - centre), np.zeros_like(centre)


class GramSum:
    """The running sum behind Block.gram, for rows that arrive in several dense pieces."""

    def __init__(
        self, centre: Floats, n_extra: int, n_rows: int, first: int, scale: Floats | None
    ) -> None:
        self.centre, self.first, self.size = centre, first, len(centre) + n_extra
        self.single = scale is not None
        self.scale = np.ones(len(centre)) if scale is None else scale
        self.panels, self.out = dense.gram_buffers(self.size, n_rows, first, self.single)

    def add(self, block: DenseBlock, rows: Array, weights: Floats, extra: Floats) -> None:
        step = max(256, int(2e10) // self.out.size // 256 * 256)  # a fifth of a second at most
        for top in range(0, len(rows), step):
            checkpoint()
            part = slice(top, top + step)
            dense.add_gram(
                *block.layout,
                rows[part],
                np.sqrt(weights[part]),
                self.centre,
                self.scale,
                np.ascontiguousarray(extra[:, part]),
                self.first,
                self.panels,
                self.out,
            )

    def result(self) -> Floats:
        top = self.first // WIDTH * WIDTH
        dense.mirror(self.out, top, self.size)
        gram = self.out[self.first - top : self.size - top, : self.size]
        if self.single:
            unit = np.ones(self.size)
            unit[: len(self.scale)] = 1 / self.scale
            gram *= unit
            gram *= unit[self.first :, None]
        return gram
