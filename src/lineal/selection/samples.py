"""Even samples of a study's rows, brought into memory."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Block, Rows, as_block, as_rows
from lineal.data.dense import DenseBlock
from lineal.data.inputs import expand_block, unexpanded
from lineal.data.joined import JoinedBlock
from lineal.data.sparse import SparseBlock
from lineal.selection.curves import Study

_MOST_SPARSE_INPUTS = 200  # a sparse matrix wider than this is words or levels, not measurements
_GOLDEN = 0.6180339887498949


class Sample(NamedTuple):
    """Some rows in memory, with their numeric inputs apart from their indicators."""

    numbers: Floats
    indicators: SparseBlock | None
    rows: Rows  # with the model's own columns
    whole: bool


def draw_sample(study: Study, count: int) -> Sample:
    """About ``count`` rows. Rare classes are kept in greater number, and weighed down to match."""
    data, by_class = study.data, study.folds.weights.sum(axis=0)
    whole = data.n_rows <= count
    roots = np.sqrt(by_class / by_class.sum())
    rates = (
        np.ones(len(roots)) if whole else np.minimum(count / data.n_rows / roots / roots.sum(), 1)
    )
    pieces = data.reduce(partial(_some_rows, rates), cost=1)
    numbers, others, *columns = zip(*pieces, strict=True)
    y, weight, offset, fold = (None if one[0] is None else np.concatenate(one) for one in columns)
    numeric, indicators = np.vstack(numbers), None
    if others[0] is not None:
        indicators = SparseBlock.stack(others)
    block = expand_block(joined(numeric, indicators), data.polynomial)
    return Sample(numeric, indicators, as_rows(block, y, weight, offset, fold), whole)


def joined(numbers: Array, indicators: SparseBlock | None) -> Block:
    if indicators is not None and not numbers.shape[1]:
        return indicators
    dense = as_block(numbers)
    return dense if indicators is None else JoinedBlock.side_by_side(dense, indicators)


def _some_rows(rates: Floats, rows: Rows) -> list[tuple[Any, ...]]:
    rate = rates[rows.y.astype(np.intp)] if len(rates) > 1 else np.full(len(rows.y), rates[0])
    chosen = np.flatnonzero((positions(rows, len(rates)) < rate) & (rows.weights > 0))
    part = rows._replace(block=unexpanded(rows.block)).take(chosen)
    block, numbers, others = part.block, np.empty((len(chosen), 0)), None
    if isinstance(block, JoinedBlock) and block.sparse.values is None:  # numbers, then categories
        numbers, others = block.dense.to_array(), block.sparse
    elif isinstance(block, DenseBlock) or (
        block.n_columns <= _MOST_SPARSE_INPUTS and getattr(block, "values", ()) is not None
    ):
        numbers = block.to_array()
    else:
        others = SparseBlock.of_block(block)
    # The rate that was reached, since a short partition gives up more rows than it is asked for.
    cells = _cells(rows, len(rates))
    stands_for = np.bincount(cells[rows.counted()])[cells[chosen]]
    weight = part.weights * stands_for / np.bincount(cells[chosen])[cells[chosen]]
    return [(np.asarray(numbers, np.float64), others, part.y, weight, part.offset, part.fold)]


def positions(rows: Rows, classes: int) -> Floats:
    """A number from 0 to 1 for each row. Those under any limit are spread evenly over the rows of
    each fold and class, however they are sorted, and include the first of each."""
    rank = np.arange(len(rows.y))
    if classes > 1:
        cell = _cells(rows, classes)
        sizes = np.bincount(cell)
        order = np.argsort(cell.astype(np.min_scalar_type(len(sizes))), kind="stable")
        rank[order] = rank - np.repeat(sizes.cumsum() - sizes, sizes)
    turns = rank * _GOLDEN
    return np.asarray(turns - np.floor(turns))


def _cells(rows: Rows, classes: int) -> Array:
    """A number for each pair of a fold and a class."""
    assert rows.fold is not None
    return np.asarray(rows.fold * np.int64(classes) + (rows.y.astype(int) if classes > 1 else 0))
