"""Passes that describe the data before a fit: totals, column variances, a sample, bad entries."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows, as_rows
from lineal.data.block import Typical
from lineal.data.inputs import unexpanded
from lineal.data.rows import NO_WEIGHT, Best
from lineal.errors import InputError
from lineal.passes.gradient import thin

MAX_CLASSES = 1000
LARGEST, SMALLEST = 1e150, 1e-152  # beyond these, squares leave the range of float64
_BAD_CODES = (
    f"y must hold labels or whole numbers, of at most {MAX_CLASSES:,} classes; "
    "for a numeric target use the gaussian family"
)


class Totals(NamedTuple):
    rows: int  # with a weight above zero
    weight: float
    average: Floats  # the mean of each target, or each class's share of the weight
    has_offset: bool


def _sums(classes: int, trusted: bool, rows: Rows) -> Totals:
    y, weight, n = rows.y, rows.weight, rows.block.n_rows
    count, total = (n, n) if weight is None else (np.count_nonzero(weight), weight.sum())
    sums: Array
    if not classes:
        sums = np.atleast_1d(rows.weights @ y)
        if abs(y.flat[0]) < SMALLEST and 0 < np.abs(y).max() < SMALLEST:
            raise InputError(f"y is smaller than {SMALLEST:g} throughout; rescale it")
    elif y.ndim != 1:
        raise InputError(f"y must be one class for each row, but its shape is {y.shape}")
    elif classes == 2 and trusted and weight is None:
        sums = np.array([n - (ones := y.sum()), ones])
    else:
        codes = (y if trusted else np.minimum(np.abs(y), classes)).astype(np.intp)
        sums = np.asarray(np.bincount(codes, weight, classes), np.float64)
        if len(sums) > classes or (not trusted and (codes != y).any()):
            raise InputError(_BAD_CODES)
    return Totals(int(count), float(total), sums, rows.offset is not None)


def totals(data: Dataset, categorical: bool) -> Totals:
    """A data set with labels has had its classes coded already, so the codes need no check."""
    trusted = data.labels is not None
    classes = categorical * (MAX_CLASSES if data.labels is None else max(2, len(data.labels)))
    if classes > MAX_CLASSES:
        raise InputError(_BAD_CODES)
    count, weight, sums, has_offset = data.reduce(partial(_sums, classes, trusted), cost=0)
    if not weight > 0:
        raise InputError(NO_WEIGHT)
    if categorical and not trusted:
        sums = sums[: max(2, sums.nonzero()[0][-1] + 1)]
    return Totals(count, weight, sums / weight, bool(has_offset))


def _column_sums(centre: Floats, rows: Rows) -> Floats:
    return rows.block.moments(rows.weights, centre)


def column_spread(data: Dataset, weight: float) -> tuple[Floats, Floats]:
    """Each column's mean and variance; the variance of a constant column is exactly zero."""
    centre = data.typical.centre
    first, second = data.reduce(partial(_column_sums, centre)) / weight
    require_finite(data, second)
    variance = second - first * first
    return centre + first, np.where(variance > 1e-14 * second, variance, 0.0)


def _ordinary_squares(typical: Typical, rows: Rows) -> Best[Floats]:
    return Best(rows.block.n_rows, rows.block.ordinary_squares(typical))


def usual_squares(data: Dataset, centre: Floats) -> Floats:
    """Each column's mean square about ``centre`` less any extreme rows; infinite if unknown."""
    middle, spread = data.typical
    squares = spread * spread / 5  # The typical spread of a normal column is 2.3 deviations.
    if np.count_nonzero(spread) < len(spread):  # Mostly one value, so it takes more rows to tell.
        task, rows = partial(_ordinary_squares, data.typical), data.resident
        found = data.reduce(task, cost=0) if rows is None else task(rows)
        squares = np.where(spread > 0, squares, found.value)
    return np.asarray(squares + np.square(middle - centre))


def _sample(rates: Floats, rows: Rows) -> list[tuple[Floats, ...]]:
    rate = rates[rows.y.astype(np.intp)] if len(rates) > 1 else np.full(len(rows.y), rates[0])
    chosen, weights = thin(rows.weights * rate, 1.0)
    part = rows.take(chosen)
    offset = () if part.offset is None else (part.offset,)
    return [(part.block.to_array(), part.y, weights / rate[chosen], *offset)]


def sample(data: Dataset, known: Totals, count: int, categorical: bool) -> Dataset:
    """About ``count`` rows, dense, weighted to stand for all. Rare classes are oversampled."""
    shares = np.sqrt(known.average) if categorical else np.ones(1)
    rates = count / (known.weight * shares * shares.sum())
    pieces = data.reduce(partial(_sample, rates), data.size.product_cost / 4)
    small = Dataset.of_rows(as_rows(*map(np.concatenate, zip(*pieces, strict=True))))
    small.known_typical = data.typical
    return small


def _bad_entries(rows: Rows) -> list[tuple[int, int, int, float]]:
    """This chunk's row count, then the row, column and value of its first entry beyond LARGEST."""
    block = unexpanded(rows.block)
    step = max(1, (1 << 20) // max(1, block.n_columns))
    suspects = ~np.isfinite(block.moments(np.ones(block.n_rows), np.zeros(block.n_columns))[1])
    columns = np.flatnonzero(suspects)[:1]
    for top in range(0, block.n_rows * len(columns), step):
        values = block.slice(top, min(block.n_rows, top + step)).columns(columns).to_array()[:, 0]
        if len(bad := np.flatnonzero(~(np.abs(values, dtype=np.float64) <= LARGEST))):
            return [(block.n_rows, top + int(bad[0]), int(columns[0]), float(values[bad[0]]))]
    return [(block.n_rows, -1, -1, 0.0)]


def require_sane_scale(data: Dataset) -> None:
    """Refuse a column so small that its squares vanish, which would pass for a constant."""
    spread = data.typical.spread
    if spread.min(initial=1.0) < SMALLEST and (tiny := (spread > 0) & (spread < SMALLEST)).any():
        name = data.column_names()[int(np.argmax(tiny))]
        raise InputError(f"column {name!r} varies by less than {SMALLEST:g}; rescale the column")


def require_finite(data: Dataset, result: Floats) -> None:
    """Explain a pass's result that is not finite. Bad entries thus need no pass of their own."""
    if np.isfinite(result).all():
        return
    start, names = 0, data.column_names()
    for count, row, column, value in data.reduce(_bad_entries):
        if row >= 0:
            what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
            remedy = (
                "drop the row or fill it in" if not np.isfinite(value) else "rescale the column"
            )
            name = column if data.names is None else repr(names[column])
            raise InputError(f"X contains {what} in column {name}, row {start + row}; {remedy}")
        start += count
    raise InputError(
        "sums of squares overflow: X, its polynomial terms, y or the weights reach about "
        f"{LARGEST:g}; rescale them"
    )
