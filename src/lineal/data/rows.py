"""One partition of a data set, and how tasks run over it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data.block import Block, read_only
from lineal.data.threads import checkpoint, run_each, thread_count

Result = TypeVar("Result")
Task = Callable[["Rows"], Result]

CHUNK_ROWS = 1 << 17  # a task sees no more rows at once, which bounds its temporary arrays
THREADED_COST = 2.4e6  # below this, waking a thread takes longer than the work it would save
NO_WEIGHT = "every sample_weight is zero; give some rows a positive weight"
_ONES = read_only(np.ones(CHUNK_ROWS))


class Rows(NamedTuple):
    block: Block
    y: Floats  # (rows,), or (rows, targets)
    weight: Floats | None = None
    offset: Floats | None = None  # (rows,), or (rows, outputs)
    fold: Array | None = None

    @property
    def weights(self) -> Floats:
        """The weights, as ones where none were given."""
        if self.weight is not None:
            return self.weight
        n = self.block.n_rows
        return _ONES[:n] if n <= CHUNK_ROWS else read_only(np.ones(n))

    def counted(self) -> Array:
        """The numbers of the rows whose weight is not zero."""
        return np.arange(self.block.n_rows) if self.weight is None else np.flatnonzero(self.weight)

    def slice(self, start: int, stop: int) -> "Rows":
        if stop - start == self.block.n_rows:
            return self
        block, y, weight, offset, fold = self
        return Rows(
            block.slice(start, stop),
            y[start:stop],
            None if weight is None else weight[start:stop],
            None if offset is None else offset[start:stop],
            None if fold is None else fold[start:stop],
        )

    def take(self, rows: Array) -> "Rows":
        parts: Any = (None if part is None else read_only(part[rows]) for part in self[1:])
        return Rows(self.block.take(rows), *parts)

    def tiles(self, vectors: int = 1) -> Iterator["Rows"]:
        """Stored pieces that stay in cache, along with their margins for so many vectors."""
        n = self.block.n_rows
        step = min(self.block.tile_rows, max(256, (1 << 21) // vectors))
        for top in range(0, n, step):
            tile = self.slice(top, min(n, top + step))
            stored = tile.block.materialise()
            yield tile if stored is tile.block else tile._replace(block=stored)


@dataclass(frozen=True)
class Best(Generic[Result]):
    """A result of which merging keeps one: the first with the highest score."""

    score: float
    value: Result

    def __add__(self, other: "Best[Result]") -> "Best[Result]":
        return other if other.score > self.score else self


def merge(left: Any, right: Any) -> Any:
    """Join two results: tuples part by part, None as nothing, and all else by ``+``."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        parts = map(merge, left, right)
        return left._make(parts) if hasattr(left, "_make") else tuple(parts)
    return left + right


def run_task(task: Task[Result], rows: Rows, cost: float) -> Result:
    """Run a task over one partition, a share of the rows for each thread.

    The shares are fixed and are merged in order, so the timing of threads cannot change a result.
    """
    n = rows.block.n_rows
    # A task that shares out its own kernels does so with less overhead.
    sharing = getattr(task, "shares_itself", False) and rows.block.is_stored
    if cost < THREADED_COST * (20 if sharing else 1) and n <= CHUNK_ROWS:
        return task(rows)
    shares = max(1, min(thread_count(), n // 16, int(2 * cost / THREADED_COST)))

    def run_share(share: int) -> Result:
        start, stop = n * share // shares, n * (share + 1) // shares
        total = None
        for top in range(start, stop, CHUNK_ROWS):
            checkpoint()
            total = merge(total, task(rows.slice(top, min(stop, top + CHUNK_ROWS))))
        return total  # type: ignore[return-value]

    return reduce(merge, run_each(run_share, range(shares)))


def spread_evenly(count: int, among: int) -> Array:
    """``count`` of ``range(among)``, one from each equal stretch, with no period to resonate."""
    if count >= among:
        return np.arange(among)
    steps = np.arange(count)
    edges = steps * among // count
    return edges + (steps * 0.6180339887498949 % 1 * (among // count)).astype(np.int64)
