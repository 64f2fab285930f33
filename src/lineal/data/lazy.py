"""Dask arrays and data frames as a data set, and predictions that stay lazy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats, is_lazy
from lineal.data.block import Block
from lineal.data.cluster import hold, reading_partitions
from lineal.data.dataset import Dataset
from lineal.data.inputs import as_block, as_rows
from lineal.data.partitioned import partitioned_dataset
from lineal.data.partitions import Partitions
from lineal.data.polynomial import Polynomial
from lineal.data.rows import Rows
from lineal.errors import InputError

_NAMES = ("X", "y", "sample_weight", "offset")
_MOST_LABELS = 1000

# Gives a chunk's folds from its class codes (all 0 for a numeric target), and from how many rows
# of each class came before it.
FoldRule = Callable[[Array, Array], Array]


class _Chunk(NamedTuple):
    block: Block
    y: Array
    weight: Any
    offset: Any


class _Summary(NamedTuple):
    """What the client learns of one chunk."""

    lengths: list[int]
    n_columns: int
    labels: Array  # in order of first appearance; one stand-in for a numeric target
    rows: Array  # of each label
    weights: Floats


@dataclass(frozen=True)
class LazyRows:
    """Chunks of X with their y, weights and offsets, computed once and kept."""

    chunks: Partitions[_Chunk]
    summaries: list[_Summary]
    categorical: bool
    polynomial: Polynomial | None = None

    @classmethod
    def of(
        cls, X: Any, y: Any, weight: Any = None, offset: Any = None, *, categorical: bool
    ) -> "LazyRows":
        """``y``, ``weight`` and ``offset`` may be lazy or not, and chunked in any way."""
        arrays = [as_matrix(X), *map(_as_array, (y, weight, offset))]
        if not np.ndim(arrays[1]):
            raise InputError(f"y must have a value for each row of X, but it is {y!r}")
        with reading_partitions("X, y or the weights"):
            # Chunks of unknown size nearly always match, and measuring them computes them twice.
            rows = cls._load(arrays, categorical) if _may_match(arrays) else None
            if rows is None or any(len(set(one.lengths)) > 1 for one in rows.summaries):
                rows = cls._load(_aligned(arrays), categorical)
        if not rows.summaries:
            raise InputError("X has no rows; a model needs at least one")
        if widths := {one.n_columns for one in rows.summaries} - {arrays[0].shape[1]}:
            raise InputError(
                f"X has {arrays[0].shape[1]} columns, but one of its chunks has {min(widths)}; "
                "give every partition the same columns"
            )
        return rows

    @classmethod
    def _load(cls, arrays: list[Any], categorical: bool) -> "LazyRows":
        count = arrays[0].numblocks[0]
        chunks = hold(_chunk, *(_delayed_chunks(array, count) for array in arrays))
        summaries = chunks.each(partial(_summarise, categorical), doing="reading")
        filled = [any(one.lengths) for one in summaries]
        return cls(chunks.only(filled), [one for one in summaries if any(one.lengths)], categorical)

    @cached_property
    def labels(self) -> Array:
        """The classes, sorted."""
        return _labels(np.concatenate([one.labels for one in self.summaries]))[0]

    @cached_property
    def first_seen(self) -> Array:
        """The class codes, in the order in which the classes first appear."""
        return np.argsort(_labels(np.concatenate([one.labels for one in self.summaries]))[1])

    def class_totals(self, field: str) -> Floats:
        """The "rows" or the "weights" of each class in each chunk."""
        totals = np.zeros((len(self.summaries), len(self.labels)))
        for row, one in zip(totals, self.summaries, strict=True):
            row[np.searchsorted(self.labels, one.labels)] = getattr(one, field)
        return totals

    def dataset(
        self,
        names: Sequence[str] | None = None,
        class_weight: Floats | None = None,
        folds: FoldRule | None = None,
    ) -> Dataset:
        labels: Any = self.labels if self.categorical else None
        counts = self.class_totals("rows").astype(np.int64)
        make = partial(_as_rows, labels, class_weight, folds)
        rows = self.chunks.map(make, list(counts.cumsum(axis=0) - counts), doing="preparing")
        return partitioned_dataset(rows, self.polynomial, names, labels)


def as_matrix(X: Any) -> Any:
    """A Dask array of whole rows."""
    array = _as_array(X)
    if array.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but it has {array.ndim} dimension(s); "
            "for a single feature use X[:, None]"
        )
    if np.isnan(array.shape[1]):
        raise InputError("X has an unknown number of columns; call X.compute_chunk_sizes() first")
    return array


def map_rows(function: Callable[[Any], Array], X: Any, width: int | None, dtype: Any) -> Any:
    """A lazy array of ``function(chunk)``: a value for each row, or ``width`` values."""
    matrix, shape = as_matrix(X), () if width is None else (width,)
    return matrix.map_blocks(
        partial(_unless_empty, function, shape, dtype),
        chunks=(matrix.chunks[0], *((size,) for size in shape)),
        drop_axis=None if shape else 1,
        meta=np.empty((0, *shape), dtype),
    )


def _unless_empty(
    function: Callable[[Any], Array], shape: tuple[int, ...], dtype: Any, chunk: Any
) -> Array:
    return function(chunk) if chunk.shape[0] else np.empty((0, *shape), dtype)


def _as_array(values: Any) -> Any:
    if not is_lazy(values):
        return None if values is None else np.asarray(values)
    array = values.to_dask_array() if hasattr(values, "to_dask_array") else values
    if array.ndim != 2 or array.numblocks[1] == 1:
        return array
    return array.rechunk({1: -1})


def _by_row(array: Any) -> bool:
    """Whether it has a value for each row, unlike None or a single number."""
    return array is not None and array.ndim > 0


def _may_match(arrays: list[Any]) -> bool:
    sizes = [array.chunks[0] if is_lazy(array) else () for array in filter(_by_row, arrays)]
    known = {some for some in sizes if not np.isnan(some).any()}
    return len(set(map(len, sizes))) == 1 and len(known) <= 1


def _aligned(arrays: list[Any]) -> list[Any]:
    """The arrays, cut where X is."""
    import dask.array

    aligned: list[Any] = []
    for name, array in zip(_NAMES, arrays, strict=True):
        if _by_row(array):
            if is_lazy(array) and np.isnan(array.shape[0]):
                array = array.copy().compute_chunk_sizes()
            X = aligned[0] if aligned else array
            if len(array) != len(X):
                raise InputError(
                    f"X has {len(X):,} rows but {name} has shape {array.shape}; they must match"
                )
            cuts = (X.chunks[0], *array.shape[1:])
            array = array.rechunk(cuts) if is_lazy(array) else dask.array.from_array(array, cuts)
        aligned.append(array)
    return aligned


def _delayed_chunks(array: Any, count: int) -> list[Any]:
    if not _by_row(array):
        return [array] * count
    return list(array.to_delayed().ravel())


def _chunk(X: Any, y: Any, weight: Any, offset: Any) -> _Chunk:
    return _Chunk(as_block(X), np.asarray(y), weight, offset)


def _summarise(categorical: bool, chunk: _Chunk) -> _Summary:
    lengths = [chunk.block.n_rows, *(len(part) for part in chunk[1:] if np.ndim(part))]
    y, (n, *others) = chunk.y, set(lengths)
    labels, rows, weights = np.zeros(1), np.array([n]), np.array([np.nan])
    if categorical and n and not others:
        if y.size != n:
            raise InputError(f"y must be one class for each row, but it has {y.shape[1]} columns")
        labels, first = _labels(y.ravel())
        codes, order = np.searchsorted(labels, y.ravel()), np.argsort(first)
        rows = np.bincount(codes)[order]
        weight = None if chunk.weight is None else np.broadcast_to(np.ravel(chunk.weight), n)
        weights = rows if weight is None else np.bincount(codes, weight.astype(float))[order]
        labels = labels[order]
    return _Summary(lengths, chunk.block.n_columns, labels, rows, weights)


def _labels(y: Array) -> tuple[Array, Array]:
    """The sorted labels, and where each first appears."""
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise InputError("y has NaN or infinity; drop those rows or fill them in")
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
    return labels, np.array([(y == label).argmax() for label in labels])


def _as_rows(
    labels: Array | None,
    class_weight: Floats | None,
    folds: FoldRule | None,
    chunk: _Chunk,
    before: Array,
) -> Rows:
    block, y, weight, offset = chunk
    codes = np.zeros(len(y), np.intp) if labels is None else np.searchsorted(labels, y.ravel())
    if class_weight is not None:
        weight = class_weight[codes] * (1.0 if weight is None else weight)
    fold = None if folds is None else folds(codes, before)
    try:
        return as_rows(block, y if labels is None else codes, weight, offset, fold)
    except InputError as error:
        if not before.any():
            raise
        raise InputError(f"counting from row {before.sum():,}, {error}") from None
