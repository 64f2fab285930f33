"""A data set: partitions of rows behind an executor. Solvers reach the rows only through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from lineal.arrays import Array, CodedMatrix
from lineal.data.block import Typical, read_only
from lineal.data.inputs import as_rows, expand_block, unexpanded
from lineal.data.polynomial import Polynomial
from lineal.data.rows import NO_WEIGHT, Best, Result, Rows, Task, run_task, spread_evenly
from lineal.data.threads import checkpoint, run_each
from lineal.errors import InputError

View = Callable[[Rows], Rows]
Job = TypeVar("Job")


class Executor(Protocol):
    """Holds the partitions and runs tasks on them. Tasks and views can be pickled."""

    def reduce(self, task: Task[Result], cost: float) -> Result:
        """The task's results on every partition, merged in order. ``cost`` is for all rows."""

    def map(self, view: View) -> "Executor":
        """The same partitions, seen through ``view``."""

    def together(self, function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """Run several fits on these partitions or views of them, in whatever way is quickest."""


class InMemory:
    """One resident partition, worked on by the thread pool. A view is applied when first read."""

    def __init__(self, rows: Rows, view: View | None = None) -> None:
        self._state = rows, view

    @property
    def rows(self) -> Rows:
        rows, view = self._state
        if view is not None:
            self._state = (rows := view(rows)), None
        return rows

    def reduce(self, task: Task[Result], cost: float) -> Result:
        return run_task(task, self.rows, cost)

    def map(self, view: View) -> "InMemory":
        return InMemory(self.rows, view)

    def together(self, function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        return run_each(function, jobs)


class Size(NamedTuple):
    """What the choice of engine needs to know. Costs are those of Block, over all rows."""

    n_rows: int
    n_columns: int
    product_cost: float
    gram_cost: float

    @property
    def shared_gram_cost(self) -> float:
        """What threads can share of it: each must clear, and then merge, a whole matrix."""
        return max(self.gram_cost - 24 * self.n_columns**2, self.product_cost / 2)

    @classmethod
    def of(cls, rows: Rows) -> "Size":
        block = rows.block
        return cls(block.n_rows, block.n_columns, block.product_cost, block.gram_cost)


@dataclass
class Dataset:
    executor: Executor
    size: Size
    n_folds: int = 1
    n_targets: int = 0  # the columns of a two-dimensional y
    polynomial: Polynomial | None = None  # already applied to the executor's rows
    names: Sequence[str] | None = None  # of the columns before any expansion
    labels: Sequence[Any] | None = None  # of the classes, for messages
    known_typical: Typical | None = None
    reads: list[int] = field(default_factory=lambda: [0])  # passes so far, shared with views

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        weight: Any = None,
        offset: Any = None,
        fold: Any = None,
        degree: int = 1,
        interaction_only: bool = False,
        names: Sequence[str] | None = None,
        labels: Sequence[Any] | None = None,
    ) -> "Dataset":
        """A resident data set over an array, a SciPy sparse matrix or a CodedMatrix."""
        rows = as_rows(X, y, weight, offset, fold)
        if rows.block.n_rows == 0:
            raise InputError("X has no rows; a model needs at least one")
        polynomial = None
        if degree != 1:
            n_inputs = X.numeric.shape[1] if isinstance(X, CodedMatrix) else rows.block.n_columns
            polynomial = Polynomial.of(n_inputs, degree, interaction_only)
            rows = rows._replace(block=expand_block(rows.block, polynomial))
        n_folds = 1 if rows.fold is None else int(rows.fold.max()) + 1
        n_targets = rows.y.shape[1] if rows.y.ndim == 2 else 0
        return cls(InMemory(rows), Size.of(rows), n_folds, n_targets, polynomial, names, labels)

    @classmethod
    def of_rows(cls, rows: Rows) -> "Dataset":
        return cls(InMemory(rows), Size.of(rows))

    @property
    def n_rows(self) -> int:
        return self.size.n_rows

    @property
    def n_columns(self) -> int:
        return self.size.n_columns

    @property
    def resident(self) -> Rows | None:
        """All the rows, if they are in this process's memory."""
        return self.executor.rows if isinstance(self.executor, InMemory) else None

    @property
    def is_dense(self) -> bool:
        """Whether a product costs as much as if every entry were stored."""
        return self.size.product_cost >= self.n_rows * self.n_columns

    @property
    def in_memory(self) -> bool:
        return isinstance(self.executor, InMemory)

    def reduce(self, task: Task[Result], cost: float | None = None) -> Result:
        """One pass. ``cost`` defaults to that of one product; 0 says that X is left unread."""
        checkpoint()
        self.reads[0] += cost != 0
        return self.executor.reduce(task, self.size.product_cost if cost is None else cost)

    def map(self, view: View, **changes: Any) -> "Dataset":
        """The data set through a view. One that alters columns must say what else ``changes``."""
        return replace(self, executor=self.executor.map(view), **changes)

    def in_folds(self, mask: Array) -> "Dataset":
        """The rows whose fold is True in ``mask``. The others stay in place with no weight."""
        view = partial(_weigh_folds, np.asarray(mask, np.float64))
        return self.map(view, known_typical=self.typical)

    def target(self, index: int) -> "Dataset":
        """The data set with one of its several targets."""
        return self.map(partial(_pick_target, index), n_targets=0, known_typical=self.typical)

    def with_polynomial(self, polynomial: Polynomial | None) -> "Dataset":
        """The same terms, of inputs that are shifted and scaled as ``polynomial`` says."""
        if polynomial is None or polynomial is self.polynomial:
            return self
        return self.map(partial(_rebase, polynomial), polynomial=polynomial, known_typical=None)

    def select(self, columns: Array, earlier: tuple["Dataset", Array] | None = None) -> "Dataset":
        """A packed copy of some columns of a resident data set.

        ``earlier`` is a previous selection, and a mask of its columns that ``columns`` starts with.
        """
        assert self.resident is not None
        whole, packed = self.resident.block, earlier and earlier[0].resident
        if earlier is None or packed is None:
            rows = self.resident._replace(block=whole.columns(columns))
        else:
            rows = packed._replace(block=whole.repack(columns, packed.block, earlier[1]))
        typical = Typical(*(part[columns] for part in self.typical))
        return Dataset(
            InMemory(rows), Size.of(rows), self.n_folds, self.n_targets, known_typical=typical
        )

    @property
    def typical(self) -> Typical:
        if self.known_typical is None:
            rows = self.resident
            found = _typical(rows) if rows is not None else self.reduce(_typical, cost=0)
            if not found:
                raise InputError(NO_WEIGHT)
            self.known_typical = found.value
        return self.known_typical

    def column_names(self) -> list[str]:
        """A name for each column, polynomial terms included."""
        inputs = 0 if self.polynomial is None else len(self.polynomial.shift)
        count = self.n_columns - (self.polynomial.n_columns - inputs if self.polynomial else 0)
        names = (
            [f"x{j}" for j in range(count)] if self.names is None else list(map(str, self.names))
        )
        return self.polynomial.names(names) + names[inputs:] if self.polynomial else names

    def class_name(self, code: int) -> str:
        return repr(code if self.labels is None else np.asarray(self.labels).tolist()[code])


def _weigh_folds(factors: Array, rows: Rows) -> Rows:
    return rows._replace(weight=read_only(rows.weights * factors[rows.fold]))


def _rebase(polynomial: Polynomial, rows: Rows) -> Rows:
    return rows._replace(block=expand_block(unexpanded(rows.block), polynomial))


def _pick_target(index: int, rows: Rows) -> Rows:
    offset = rows.offset if rows.offset is None or rows.offset.ndim == 1 else rows.offset[:, index]
    return rows._replace(y=read_only(np.ascontiguousarray(rows.y[:, index])), offset=offset)


_probe_rows = lru_cache(maxsize=64)(spread_evenly)


def _typical(rows: Rows) -> Best[Typical] | None:
    count = 31 if rows.block.n_columns < 2000 else 7
    chosen = _probe_rows(count, rows.block.n_rows)
    if rows.weight is not None and not rows.weight[chosen].all():
        counted = rows.counted()
        chosen = counted[spread_evenly(count, len(counted))]
    return Best(len(chosen), rows.block.typical(chosen)) if len(chosen) else None
