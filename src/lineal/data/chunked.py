"""Dask collections as arrays whose rows correspond, and functions applied to them lazily."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from lineal.arrays import Array, is_lazy
from lineal.errors import InputError

_INDEXED = "lineal_indexed"  # starts the name of an array read from a frame sorted by its index


class CutDifferentlyError(InputError):
    """Chunks of unknown size turned out not to match."""


def as_arrays(collections: Sequence[Any], read: Callable[[Any], Any] = np.asarray) -> list[Any]:
    """X as a Dask array of whole rows, then whatever goes with it as arrays, lazy or not.

    ``read`` turns a partition of X into a matrix with as many columns.
    """
    arrays = list(collections)
    for group in _related_frames(collections):
        readers = [np.asarray if place else read for place in group]
        frames = [collections[place] for place in group]
        for place, array in zip(group, _read_together(frames, readers), strict=True):
            arrays[place] = array
    X, *others = map(_of_whole_rows, arrays)
    if X.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but it has {X.ndim} dimension(s); "
            "for a single feature use X[:, None]"
        )
    if np.isnan(X.shape[1]):
        raise InputError("X has an unknown number of columns; call X.compute_chunk_sizes() first")
    _refuse_separate_shuffles(list(filter(by_row, [X, *others])))
    return [X, *others]


def _refuse_separate_shuffles(arrays: list[Any]) -> None:
    """With no client Dask shuffles on disk, where rows land in the order that its threads finish.
    An array's plan is fixed and it has no index, so nothing can pair its rows afterwards."""
    if all(is_lazy(one) and one.name.startswith(_INDEXED) for one in arrays):
        return
    if len(set(map(_disk_shuffles, arrays))) > 1:
        raise InputError(
            "X and y, the weights or the offsets were taken separately from a joined, sorted or "
            "shuffled Dask frame, so their rows would not match; pass one frame's columns as they "
            "are, as in fit(frame[columns], frame.y), or first set frame = frame.persist()"
        )


def _disk_shuffles(array: Any) -> frozenset[str]:
    layers = array.dask.layers.values() if is_lazy(array) else ()
    keys = (key for layer in layers if layer.is_materialized() for key in layer)
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return frozenset(name for name in names if "diskshuffle" in name)


def _related_frames(collections: Sequence[Any]) -> list[list[int]]:
    """The places of the data frames and series, grouped by the frame that they were taken from."""
    groups: list[list[int]] = []
    for place, one in enumerate(collections):
        if is_lazy(one) and hasattr(one, "map_partitions"):
            from dask.dataframe.dask_expr._expr import are_co_aligned

            kin = (some for some in groups if are_co_aligned(collections[some[0]].expr, one.expr))
            if (group := next(kin, None)) is None:
                groups.append(group := [])
            group.append(place)
    return groups


def _read_together(frames: list[Any], readers: list[Callable[[Any], Any]]) -> list[Any]:
    """Planned apart, ``frame[columns]`` and ``frame.y`` would each get a shuffle or a join of their
    own, and so their rows in different orders. One task therefore takes a partition of each."""
    # Dask's choice of which columns to read fails if a step that makes arrays comes right after.
    first, *others = (
        frame.map_partitions(_unchanged, meta=frame._meta, enforce_metadata=False)
        for frame in frames
    )
    both = first.map_partitions(partial(_read, readers), *others, meta=np.empty(0, object))
    examples = (np.asarray(frame._meta) for frame in frames)
    return [
        both.map_blocks(
            itemgetter(place),
            chunks=(both.chunks[0], *example.shape[1:]),
            new_axis=range(1, example.ndim),
            meta=example,
            token=_INDEXED if first.known_divisions else None,
        )
        for place, example in enumerate(examples)
    ]


def _unchanged(partition: Any) -> Any:
    return partition


def _read(readers: list[Callable[[Any], Any]], *partitions: Any) -> list[Any]:
    return [read(partition) for read, partition in zip(readers, partitions, strict=True)]


def _of_whole_rows(values: Any) -> Any:
    if not is_lazy(values):
        return None if values is None else np.asarray(values)
    return values.rechunk({1: -1}) if values.ndim == 2 and values.numblocks[1] > 1 else values


def map_rows(
    function: Callable[..., Array], arrays: list[Any], example: Array, measure: bool = False
) -> Any:
    """A lazy array of ``function`` on each chunk of what ``as_arrays`` gave.

    ``example`` is the result for some rows. Chunks of unknown size are taken to match, unless told
    to ``measure`` them, which computes them an extra time.
    """
    import dask.array

    X, *others = arrays if may_match(arrays) and not measure else aligned(arrays)
    axes = "ik"[: example.ndim]
    indexed = [(one, "ij"[: one.ndim] if by_row(one) else None) for one in (X, *others)]
    return dask.array.blockwise(
        partial(_unless_empty, function, example[:0]),
        axes,
        *(item for pair in indexed for item in pair),
        new_axes=dict(zip(axes[1:], example.shape[1:], strict=True)),
        align_arrays=False,
        concatenate=True,
        meta=example[:0],
    )


def _unless_empty(function: Callable[..., Array], empty: Array, X: Any, *others: Any) -> Array:
    if any(len(other) != X.shape[0] for other in filter(by_row, others)):
        raise CutDifferentlyError(
            "the partitions of X and of what goes with it differ in length; "
            "give arrays from to_dask_array(lengths=True)"
        )
    return function(X, *others) if X.shape[0] else empty


def by_row(array: Any) -> bool:
    """Whether it has a value for each row, unlike None or a single number."""
    return array is not None and array.ndim > 0


def may_match(arrays: list[Any]) -> bool:
    sizes = [array.chunks[0] if is_lazy(array) else () for array in filter(by_row, arrays)]
    known = {some for some in sizes if not np.isnan(some).any()}
    return len(set(map(len, sizes))) == 1 and len(known) <= 1


def aligned(arrays: list[Any]) -> list[Any]:
    """The arrays, cut where X is."""
    import dask.array

    done: list[Any] = []
    for array in arrays:
        if by_row(array):
            if is_lazy(array) and np.isnan(array.shape[0]):
                array = array.copy().compute_chunk_sizes()
            X = done[0] if done else array
            if len(array) != len(X):
                raise InputError(
                    f"X has {len(X):,} rows but y, the weights or the offsets have {len(array):,}; "
                    "they must match"
                )
            cuts = (X.chunks[0], *array.shape[1:])
            array = array.rechunk(cuts) if is_lazy(array) else dask.array.from_array(array, cuts)
        done.append(array)
    return done
