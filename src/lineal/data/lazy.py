"""Dask arrays and data frames as a data set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, CodedMatrix
from lineal.data.block import read_only
from lineal.data.chunked import aligned, by_row, may_match
from lineal.data.cluster import hold, reading_partitions
from lineal.data.dataset import Dataset
from lineal.data.inputs import as_rows
from lineal.data.partitioned import Partitioned, Source, partitioned_dataset
from lineal.data.partitions import Partitions
from lineal.data.polynomial import Polynomial
from lineal.data.rows import Rows
from lineal.errors import InputError

_MOST_LABELS = 1000


class _Summary(NamedTuple):
    """What the client learns of one chunk."""

    lengths: set[int]  # of X and of what goes with it; more than one if they are cut differently
    n_columns: int
    labels: Array  # in order of first appearance; one stand-in for a numeric target
    counts: Array  # the rows of each label
    fault: str | None = None


class _Chunk(NamedTuple):
    rows: Rows | None  # whose class codes are places in this chunk's own labels
    summary: _Summary


@dataclass(frozen=True)
class LazyRows:
    """Chunks of X with their y, weights and offsets, computed once and kept."""

    chunks: Partitions[_Chunk]
    summaries: list[_Summary]
    categorical: bool
    polynomial: Polynomial | None = None

    @classmethod
    def of(cls, arrays: list[Any], categorical: bool, levels: tuple[int, ...] = ()) -> "LazyRows":
        """``arrays`` are X, y, the weights and the offsets, from ``as_arrays``; they may be chunked
        in any way. The last columns of X are codes of categories with so many ``levels``."""
        if not by_row(arrays[1]):
            raise InputError(f"y must have a value for each row of X, but it is {arrays[1]}")
        load = partial(cls._load, categorical, levels)
        with reading_partitions("X, y or the weights"):
            # Chunks of unknown size nearly always match, and measuring them computes them twice.
            rows = load(arrays) if may_match(arrays) else None
            if rows is None or any(len(one.lengths) > 1 for one in rows.summaries):
                rows = load(aligned(arrays))
        _refuse_faults(rows.summaries, arrays[0].shape[1])
        return rows

    @classmethod
    def _load(cls, categorical: bool, levels: tuple[int, ...], arrays: list[Any]) -> "LazyRows":
        delayed = (_delayed_chunks(array, arrays[0].numblocks[0]) for array in arrays)
        chunks = hold(partial(_chunk, categorical, levels), *delayed)
        summaries = chunks.each(attrgetter("summary"), doing="reading")
        filled = [any(one.lengths) for one in summaries]
        return cls(chunks.only(filled), [one for one in summaries if any(one.lengths)], categorical)

    @cached_property
    def labels(self) -> Array:
        """The classes, sorted."""
        return _distinct(np.concatenate([one.labels for one in self.summaries]))

    @cached_property
    def _places(self) -> list[Array]:
        return [np.searchsorted(self.labels, one.labels) for one in self.summaries]

    @property
    def first_seen(self) -> list[int]:
        """The classes' places in ``labels``, in the order in which they first appear."""
        return list(dict.fromkeys(np.concatenate(self._places).tolist()))

    @cached_property
    def class_rows(self) -> Array:
        """The rows of each class in each chunk. A numeric target is one class."""
        counts = np.zeros((len(self.summaries), len(self.labels)), np.int64)
        for row, places, one in zip(counts, self._places, self.summaries, strict=True):
            row[places] = one.counts
        return counts

    def dataset(self, names: Sequence[str] | None, classes: Any = None) -> Dataset:
        """``classes`` are sorted, and include ``labels``, which are the default."""
        if not self.categorical:
            return partitioned_dataset(self.chunks.view(attrgetter("rows")), self.polynomial, names)
        classes = self.labels if classes is None else classes
        codes = [np.searchsorted(classes, one.labels).astype(float) for one in self.summaries]
        return partitioned_dataset(
            self.chunks.view(_recode, codes), self.polynomial, names, classes
        )

    def in_runs(self, data: Dataset, lengths: Array) -> Dataset:
        """A data set made from these rows, with folds that take each class's rows in their order:
        ``lengths[k, f]`` of class k go to fold f, however the rows are chunked."""
        executor, before = data.executor, self.class_rows.cumsum(axis=0) - self.class_rows
        assert isinstance(executor, Partitioned)
        ends = np.clip(lengths.cumsum(axis=1) - before[:, :, None], 0, self.class_rows[:, :, None])
        partitions = executor.source.partitions.view(_with_runs, list(np.diff(ends, prepend=0)))
        executor = executor._replace(source=Source(partitions))
        return replace(data, executor=executor, n_folds=lengths.shape[1])


def _recode(chunk: _Chunk, codes: Array) -> Rows:
    assert chunk.rows is not None
    return chunk.rows._replace(y=read_only(codes[chunk.rows.y.astype(np.intp)]))


def _with_runs(rows: Rows, lengths: Array) -> Rows:
    fold = np.tile(np.arange(lengths.shape[1], dtype=np.int32), len(lengths)).repeat(
        lengths.ravel()
    )
    if len(lengths) > 1:
        fold[np.argsort(rows.y.astype(np.uint16), kind="stable")] = fold.copy()
    return rows._replace(fold=read_only(fold))


def as_coded(chunk: Any, levels: tuple[int, ...]) -> Any:
    """A chunk whose last columns are category codes, as the matrix that they stand for."""
    if not levels:
        return chunk
    return CodedMatrix(chunk[:, : -len(levels)], chunk[:, -len(levels) :].astype(np.int32), levels)


def _chunk(categorical: bool, levels: tuple[int, ...], X: Any, y: Any, *others: Any) -> _Chunk:
    lengths = {part.shape[0] for part in (X, y, *others) if by_row(part)}
    summary = _Summary(lengths, X.shape[1], np.zeros(1), np.array([X.shape[0]]))
    if len(lengths) > 1 or not X.shape[0]:
        return _Chunk(None, summary)
    try:
        if categorical:
            labels, y = _own_codes(np.asarray(y))
            summary = summary._replace(labels=labels, counts=np.bincount(y))
        return _Chunk(as_rows(as_coded(X, levels), y, *others), summary)
    except InputError as error:  # Only the client knows at which row this chunk starts.
        return _Chunk(None, summary._replace(fault=str(error)))


def _own_codes(y: Array) -> tuple[Array, Array]:
    if y.size != len(y):
        raise InputError(f"y must be one class for each row, but it has {y.shape[1]} columns")
    labels = _distinct(y.ravel())
    codes = np.searchsorted(labels, y.ravel())
    order = np.argsort([(codes == code).argmax() for code in range(len(labels))])
    return labels[order], order.argsort()[codes]


def _distinct(y: Array) -> Array:
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        row = np.argmin(np.isfinite(y))
        raise InputError(f"y has NaN or infinity in row {row}; drop the row or fill it in")
    try:
        labels = np.unique(y)
    except TypeError:
        raise InputError(
            "y mixes kinds of label or has missing ones; make them all text or all numbers"
        ) from None
    if len(labels) > _MOST_LABELS:
        raise InputError(
            f"y has over {_MOST_LABELS:,} classes; for a numeric target use a regression model"
        )
    return labels


def _refuse_faults(summaries: list[_Summary], n_columns: int) -> None:
    if not summaries:
        raise InputError("X has no rows; a model needs at least one")
    start = 0
    for one in summaries:
        if one.n_columns != n_columns:
            raise InputError(
                f"X has {n_columns} columns, but its chunk from row {start:,} has "
                f"{one.n_columns}; give every partition the same columns"
            )
        if len(one.lengths) > 1:
            raise InputError(
                f"the chunks from row {start:,} of X, y or the weights are not of the size that "
                "they declare; call compute_chunk_sizes() on them"
            )
        if one.fault:
            raise InputError(f"counting from row {start:,}, {one.fault}" if start else one.fault)
        start += max(one.lengths)


def _delayed_chunks(array: Any, count: int) -> list[Any]:
    if not by_row(array):
        return [array] * count
    # Optimised one by one, X and y would each repeat the tasks that they share.
    return list(array.to_delayed(optimize_graph=False).ravel())
