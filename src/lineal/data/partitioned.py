"""The executor for rows that are not one resident block: those in a spill file or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lineal.data.dataset import Dataset, Job, Size, View
from lineal.data.inputs import expand_block
from lineal.data.lockstep import ask, in_lockstep
from lineal.data.partitions import Partitions
from lineal.data.polynomial import Polynomial
from lineal.data.rows import Result, Rows, Task, run_task

_MOST_JOBS = 64
_JOB_ENTRIES = 2e7  # of the Gram matrices that the jobs under way may hold between them


@dataclass
class Source:
    """Stored partitions, none of them empty, and a count of the scans that have read X."""

    partitions: Partitions[Rows]
    scans: int = 0


class _Pass(NamedTuple):
    views: tuple[View, ...]
    task: Task[Any]
    cost_a_row: float

    def __call__(self, rows: Rows) -> Any:
        for view in self.views:
            rows = view(rows)
        return run_task(self.task, rows, self.cost_a_row * rows.block.n_rows)


class _Request(NamedTuple):
    source: Source
    work: _Pass

    @property
    def is_free(self) -> bool:
        return self.work.cost_a_row == 0


class Partitioned(NamedTuple):
    """Views are applied as each partition is read, so they take no room."""

    source: Source
    size: Size
    views: tuple[View, ...] = ()

    def reduce(self, task: Task[Result], cost: float) -> Result:
        request = _Request(self.source, _Pass(self.views, task, cost / self.size.n_rows))
        return ask([request], _scan)[0]  # type: ignore[no-any-return]

    def map(self, view: View) -> "Partitioned":
        return self._replace(views=(*self.views, view))

    def together(self, function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        at_once = int(np.clip(_JOB_ENTRIES / (self.size.n_columns + 1) ** 2, 2, _MOST_JOBS))
        return in_lockstep(function, jobs, _scan, at_once)


def _scan(requests: list[_Request]) -> list[Any]:
    """Serve all the requests with one read of each source that they name."""
    results: dict[int, Any] = {}
    for source in {id(request.source): request.source for request in requests}.values():
        own = {index: one for index, one in enumerate(requests) if one.source is source}
        source.scans += not all(one.is_free for one in own.values())
        work = partial(_run_all, [one.work for one in own.values()])
        doing = f"fitting, pass {max(source.scans, 1)}"
        results |= zip(own, source.partitions.reduce(work, doing=doing, threaded=True), strict=True)
    return [results[index] for index in range(len(requests))]


def _run_all(passes: list[_Pass], rows: Rows) -> tuple[Any, ...]:
    # The callers' floating-point settings do not reach here; they check their results instead.
    with np.errstate(all="ignore"):
        return tuple(one(rows) for one in passes)


class _Extent(NamedTuple):
    n_rows: int
    product_cost: float
    gram_cost: float
    shapes: "Distinct"  # of (columns, folds, targets)


class Distinct(frozenset[Any]):
    """A set that merges as a task's results do."""

    def __add__(self, other: "Distinct") -> "Distinct":
        return Distinct(self | other)


def _expand(polynomial: Polynomial | None, rows: Rows) -> Rows:
    return rows._replace(block=expand_block(rows.block, polynomial))


def _extent(view: View, rows: Rows) -> _Extent:
    block = view(rows).block
    folds = 1 if rows.fold is None else int(rows.fold.max()) + 1
    shape = block.n_columns, folds, rows.y.shape[1] if rows.y.ndim == 2 else 0
    return _Extent(block.n_rows, block.product_cost, block.gram_cost, Distinct([shape]))


def partitioned_dataset(
    partitions: Partitions[Rows],
    polynomial: Polynomial | None = None,
    names: Sequence[str] | None = None,
    labels: Sequence[Any] | None = None,
) -> Dataset:
    """A data set over partitions that all have rows and the same columns."""
    view = partial(_expand, polynomial)
    extent = partitions.reduce(partial(_extent, view), doing="preparing")
    n_columns, n_folds, n_targets = map(max, zip(*extent.shapes, strict=True))
    size = Size(extent.n_rows, n_columns, extent.product_cost, extent.gram_cost)
    executor = Partitioned(Source(partitions), size, (view,))
    return Dataset(executor, size, n_folds, n_targets, polynomial, names, labels)
