"""An ordered collection of large values, wherever they are kept: memory, a spill file or a cluster.

Code written against `Partitions` runs unchanged in all three, and merges results in the same order.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, Generic, TypeVar

from lineal.data.rows import Result, merge
from lineal.data.spill import Spilled, SpillFile, resident_bytes, size_of
from lineal.data.threads import checkpoint, run_each, thread_count
from lineal.progress import stage

Part = TypeVar("Part")

_MOST_AT_ONCE = 4  # partitions being worked on, so that memory does not grow with the cores


class Partitions(ABC, Generic[Part]):
    """Each method calls ``function(part, *extras)``, with an extra from each list in ``beside``.

    Functions may be pickled, so they must not refer to the partitions. ``doing`` names the work
    for a progress display.
    """

    def __init__(self, handles: Iterable[Any]) -> None:
        self.handles = list(handles)

    def __len__(self) -> int:
        return len(self.handles)

    @abstractmethod
    def reduce(
        self,
        function: Callable[..., Result],
        *beside: Sequence[Any],
        doing: str,
        threaded: bool = False,
    ) -> Result:
        """The results, merged in order. A ``threaded`` function uses the pool by itself."""

    @abstractmethod
    def map(
        self, function: Callable[..., Result], *beside: Sequence[Any], doing: str
    ) -> "Partitions[Result]":
        """New partitions, kept as these are. The function's errors may come at their first use."""

    def each(
        self, function: Callable[..., Result], *beside: Sequence[Any], doing: str
    ) -> list[Result]:
        """A small result for each partition."""
        return self.reduce(partial(_listed, function), *beside, doing=doing) or []

    def view(self, function: Callable[..., Result], *beside: Sequence[Any]) -> "Partitions[Result]":
        """Like ``map``, but nothing is kept: the function runs again at every use."""
        return _Viewed(self, function, beside)

    def only(self, wanted: Sequence[Any]) -> "Partitions[Part]":
        return type(self)(compress(self.handles, wanted))


class _Viewed(Partitions[Part]):
    def __init__(
        self, inner: Partitions[Any], function: Callable[..., Part], beside: Sequence[Sequence[Any]]
    ) -> None:
        super().__init__(zip(*beside, strict=False) if beside else [()] * len(inner))
        self.inner, self.function = inner, function

    def reduce(self, function: Callable[..., Result], *beside: Sequence[Any], **how: Any) -> Result:
        both = partial(_compose, self.function, function)
        return self.inner.reduce(both, self.handles, *beside, **how)

    def map(
        self, function: Callable[..., Result], *beside: Sequence[Any], doing: str
    ) -> Partitions[Result]:
        both = partial(_compose, self.function, function)
        return self.inner.map(both, self.handles, *beside, doing=doing)

    def only(self, wanted: Sequence[Any]) -> Partitions[Part]:
        beside = list(zip(*compress(self.handles, wanted), strict=True))
        return self.inner.only(wanted).view(self.function, *beside)


def _compose(
    first: Callable[..., Any], second: Callable[..., Result], part: Any, own: Any, *extras: Any
) -> Result:
    return second(first(part, *own), *extras)


def _listed(function: Callable[..., Result], *arguments: Any) -> list[Result]:
    return [function(*arguments)]


@dataclass
class _Slot:
    content: Any

    def read(self) -> Any:
        return self.content.read() if isinstance(self.content, Spilled) else self.content


class Shelf:
    """Takes values from any thread. They stay in memory until they outgrow the allowance; then
    they, and all that follow, go to a spill file."""

    def __init__(self, allowance: int | None = None) -> None:
        self.room = resident_bytes() if allowance is None else allowance
        self.in_memory: list[_Slot] = []
        self.file: SpillFile | None = None
        self.lock = threading.Lock()

    def put(self, value: Any) -> _Slot:
        slot = _Slot(value)
        with self.lock:
            self.in_memory.append(slot)
            if self.file is None:
                self.room -= size_of(value)
                if self.room >= 0:
                    return slot
            file = self.file = self.file or SpillFile()
            leaving, self.in_memory = self.in_memory, []
        for one in leaving:
            one.content = file.write(one.content)
        return slot


class Local(Partitions[Part]):
    """Partitions on a `Shelf` of this process."""

    @classmethod
    def of(cls, parts: Iterable[Part], allowance: int | None = None) -> "Local[Part]":
        return cls(map(Shelf(allowance).put, parts))

    @property
    def spilled(self) -> bool:
        return any(isinstance(slot.content, Spilled) for slot in self.handles)

    def reduce(
        self,
        function: Callable[..., Result],
        *beside: Sequence[Any],
        doing: str,
        threaded: bool = False,
    ) -> Result:
        total: Any = None
        with stage(doing, len(self)) as advance:
            for result in self._results(function, beside, 1 if threaded else _MOST_AT_ONCE):
                total = merge(total, result)
                advance(1)
        return total  # type: ignore[no-any-return]

    def map(
        self, function: Callable[..., Result], *beside: Sequence[Any], doing: str
    ) -> "Local[Result]":
        shelf = Shelf(0 if self.spilled else None)
        return Local(self.each(lambda *given: shelf.put(function(*given)), *beside, doing=doing))

    def _results(
        self, function: Callable[..., Result], beside: Sequence[Sequence[Any]], most: int
    ) -> Iterator[Result]:
        def run(index: int) -> Result:
            return function(self.handles[index].read(), *(extras[index] for extras in beside))

        step = min(most, thread_count())
        for top in range(0, len(self), step):
            checkpoint()
            yield from run_each(run, range(top, min(top + step, len(self))))
