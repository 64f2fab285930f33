"""scikit-learn's ``cv`` argument, as the engine's fold numbers and masks.

Rows that every split treats alike share a fold number, so the folds are the cells of the splits'
Venn diagram. Splits with too many cells, or with repeated rows, weigh the rows one split at a time.
"""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.model_selection import KFold, StratifiedKFold, check_cv

from lineal.arrays import Array, CodedMatrix, Floats
from lineal.data import Dataset, Rows
from lineal.data.block import read_only
from lineal.data.caching import cached_property
from lineal.data.lazy import LazyRows
from lineal.errors import InputError
from lineal.estimators.exact import Sample
from lineal.estimators.inputs import as_input_error
from lineal.selection import Folds, Split
from lineal.solvers import Fitter, Path, Settings

_MAX_CELLS = 200


class Splits(NamedTuple):
    data: Dataset
    masks: list[Split]
    indices: list[tuple[Array, Array]] | None  # each split's rows, if folds cannot express them

    def folds(self, settings: Settings, n_fits: int, summed: bool) -> Folds:
        if self.indices is None:
            return Folds(self.data, settings, n_fits, summed)
        return _Resamples(self.data, settings, summed, self.indices)

    def held_out(self, split: int) -> Array:
        """The numbers of a split's held-out rows."""
        if self.indices is not None:
            return self.indices[split][1]
        assert self.data.resident is not None
        return np.flatnonzero(self.masks[split][1][self.data.resident.fold])


def make_splits(cv: Any, sample: Sample, classes: Array | None, params: dict[str, Any]) -> Splits:
    """The same splits as scikit-learn makes. ``params`` go to the splitter."""
    data, X, y = sample
    if isinstance(X, LazyRows):
        return _lazy_splits(cv, data, X)
    if cv is None or isinstance(cv, Integral):
        count = 5 if cv is None else int(cv)
        if cv is None and classes is not None:  # Tiny classes get as many folds as they can fill.
            count = int(np.clip(np.bincount(y.astype(np.intp)).max(), 2, count))
        if not 2 <= count <= data.n_rows:
            raise InputError(f"cv must be from 2 to n_samples={data.n_rows} folds, not {count}")
        if count <= _MAX_CELLS:
            fold = _runs(0, len(y), count) if classes is None else _stratified(y, count)
            return _numbered(data, fold, [(~row, row) for row in np.eye(count, dtype=bool)])
    labels = y if classes is None else classes[y.astype(np.intp)]
    rows = csr_array(X.shape) if isinstance(X, CodedMatrix) else X
    with as_input_error():
        splitter = check_cv(cv, labels, classifier=classes is not None)
        every = np.arange(data.n_rows)
        indices = [
            (_rows(every, train), _rows(every, test))
            for train, test in splitter.split(rows, labels, **params)
        ]
    if not indices:
        raise InputError("cv gave no splits; if it is a generator, it may have been used up")
    if (cells := _cells(indices, data.n_rows)) is not None:
        return _numbered(data, *cells)
    sides = np.eye(2 * len(indices), dtype=bool)
    return Splits(data, list(zip(sides[::2], sides[1::2], strict=True)), indices)


def _lazy_splits(cv: Any, data: Dataset, rows: LazyRows) -> Splits:
    """The splitters that need only counts of rows give the same folds as they do in memory."""
    plain = StratifiedKFold if rows.categorical else KFold
    count = 5 if cv is None else cv.n_splits if type(cv) is plain and not cv.shuffle else cv
    if not isinstance(count, Integral):
        raise InputError(
            f"on Dask, cv must be a number of folds or an unshuffled {plain.__name__}, since other "
            "splitters list every row; lineal.fit has shuffled, grouped and time-ordered folds"
        )
    sizes, count = rows.class_rows.sum(axis=0), int(count)
    if not 2 <= count <= (most := min(sizes.max(), _MAX_CELLS)):
        raise InputError(f"cv must be from 2 to {most} folds, not {count}")
    lengths, dealt = np.empty((len(sizes), count), np.int64), 0
    for code in rows.first_seen:
        lengths[code] = _run_lengths(dealt, sizes[code], count)
        dealt += sizes[code]
    masks = [(~row, row) for row in np.eye(count, dtype=bool)]
    return Splits(rows.in_runs(data, lengths), masks, None)


def _rows(every: Array, chosen: Any) -> Array:
    try:
        return every[np.asarray(chosen)] if len(chosen) else every[:0]
    except IndexError as error:
        raise InputError(f"cv must give row numbers of X: {error}") from None


def _runs(first: int, size: int, count: int) -> Array:
    """Folds in unbroken runs, as long as if rows were dealt in turn from position ``first``."""
    return np.arange(count, dtype=np.int32).repeat(_run_lengths(first, size, count))


def _run_lengths(first: int, size: int, count: int) -> Array:
    return np.asarray(size // count + ((np.arange(count) - first) % count < size % count))


def _stratified(codes: Array, count: int) -> Array:
    """Each class in runs of its own. The deal goes on from class to class as they first appear."""
    sizes = np.bincount(codes.astype(np.intp))
    if sizes.max() < count:
        raise InputError(f"cv={count} is more folds than any class has rows; use fewer")
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    fold, dealt = np.empty(len(codes), np.int32), 0
    for rows in sorted(np.split(order, np.cumsum(sizes)[:-1]), key=lambda rows: rows[0]):
        fold[rows] = _runs(dealt, len(rows), count)
        dealt += len(rows)
    return fold


def _cells(indices: list[tuple[Array, Array]], n_rows: int) -> tuple[Array, list[Split]] | None:
    fold = np.zeros(n_rows, np.intp)
    for pair in indices:
        train, test = (np.bincount(side, minlength=n_rows) for side in pair)
        if max(train.max(), test.max()) > 1:
            return None
        fold = 4 * fold + 2 * train + test
        numbers = np.cumsum(np.bincount(fold) > 0) - 1
        if numbers[-1] >= _MAX_CELLS:
            return None
        fold = numbers[fold]

    def mask(side: Array) -> Array:
        return np.bincount(fold[side], minlength=numbers[-1] + 1) > 0

    return fold, [(mask(train), mask(test)) for train, test in indices]


def _numbered(data: Dataset, fold: Array, masks: list[Split]) -> Splits:
    view = partial(_set_fold, read_only(fold.astype(np.int32, copy=False)))
    return Splits(data.map(view, n_folds=len(masks[0][0])), masks, None)


def _set_fold(fold: Array, rows: Rows) -> Rows:
    return rows._replace(fold=fold)


def _repeat(chosen: Array, rows: Rows) -> Rows:
    counts = np.bincount(chosen, minlength=len(rows.y))
    return rows._replace(weight=read_only(rows.weights * counts))


class _Resamples(Folds):
    """Folds that overlap: fold 2k is split k's training rows, and 2k + 1 its held-out rows."""

    def __init__(
        self, data: Dataset, settings: Settings, summed: bool, indices: list[tuple[Array, Array]]
    ) -> None:
        self.data, self.settings, self.summed, self.moments = data, settings, summed, None
        self.sides = [side for pair in indices for side in pair]
        self.whole = Fitter(data, settings)
        assert data.resident is not None
        self.rows = data.resident

    @cached_property
    def weights(self) -> Floats:
        classes = len(self.whole.totals.average) if self.settings.loss.categorical else 1
        codes = self.rows.y.astype(np.intp) if classes > 1 else np.zeros(len(self.rows.y), np.intp)
        weights = self.rows.weights
        return np.array([np.bincount(codes[side], weights[side], classes) for side in self.sides])

    @property
    def total_weight(self) -> float:
        return float(self.whole.totals.weight)

    def fitter(self, train: Array) -> Fitter:
        if train.all():
            return self.whole
        view = partial(_repeat, self.sides[int(train.argmax())])
        return Fitter(self.data.map(view, known_typical=self.data.typical), self.settings)

    def losses(self, paths: Sequence[Path], tests: Sequence[Array]) -> Floats:
        losses = []
        for path, test in zip(paths, tests, strict=True):
            rows = self.rows.take(self.sides[int(test.argmax())])
            held_out = Dataset.of_rows(_set_fold(read_only(np.zeros(len(rows.y), np.int32)), rows))
            held_out.n_targets, held_out.polynomial = self.data.n_targets, self.data.polynomial
            total = Folds(held_out, self.settings, 0).summed_loss(path, np.zeros(1, np.intp))
            losses.append(total / rows.weights.sum())
        return np.array(losses)
