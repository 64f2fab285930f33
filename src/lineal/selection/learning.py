"""The learning curve: each split trains on rising shares of its rows, and keeps its test rows."""

from functools import partial

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.data.block import read_only
from lineal.data.threads import quiet_blas
from lineal.selection.curves import Curve, FoldsOf, Study
from lineal.selection.folds import Folds
from lineal.selection.samples import positions

SHARES = (0.1, 0.2, 0.4, 0.7, 1.0)
_MOST_COPIED = 2e7  # entries of X
_Point = tuple[float, Floats, Floats]  # the training rows; the held-out and training losses


def learning_curve(study: Study) -> Curve:
    count, own = len(SHARES), study.own
    view = partial(_cut_folds, study.folds.weights.shape[1])
    data = study.data.map(view, n_folds=study.data.n_folds * count)
    folds: Folds = FoldsOf(study, data)
    tests = [test for _, test in study.usable]
    rows = data.reduce(partial(_count_rows, data.n_folds), cost=0)

    def point(size: int) -> _Point | None:
        used = np.arange(count) <= size
        trains = [np.outer(train, used).ravel() for train, _ in study.usable]
        counts = [rows[train].sum() for train in trains]
        if used.all():
            return float(np.mean(counts)), own.heldout, own.train
        if min(counts) < 2 or any(map(folds.lacks, trains)):
            return None
        some, alpha, resident = folds, study.alpha, data.resident
        is_light = SHARES[size] * data.size.product_cost < _MOST_COPIED
        if folds.moments is None and resident is not None and is_light:
            # Rows of no weight still get read, so a copy of the others is quicker.
            kept = resident.take(np.flatnonzero(np.tile(used, study.data.n_folds)[resident.fold]))
            some = study.on_rows(kept, n_folds=data.n_folds).folds
            alpha *= folds.total_weight / some.total_weight if study.summed else 1
        # The full fit is a poor start for few rows; and with no penalty, the start can matter.
        near = alpha > 0 and min(counts) > 20 * data.n_columns
        with np.errstate(all="ignore"):
            paths = some.paths(trains, np.array([alpha]), own.paths if near else None)
            losses = study.folds.losses(paths, tests), some.losses(paths, trains)
        some.fitters = {}  # Each holds a Gram matrix.
        return float(np.mean(counts)), *losses

    with quiet_blas:
        sizes = range(count)  # Rows that are not resident are read once for all the shares.
        points = map(point, sizes) if data.in_memory else data.executor.together(point, sizes)
        x, heldout, train = zip(*filter(None, points), strict=True)
    return Curve(
        "rows", np.array(x), np.hstack(heldout), np.hstack(train), study.weights, len(x) - 1
    )


def _cut_folds(classes: int, rows: Rows) -> Rows:
    """Cut each fold into a part for each share."""
    assert rows.fold is not None
    part = np.searchsorted(SHARES, positions(rows, classes), side="right")
    return rows._replace(fold=read_only((rows.fold * len(SHARES) + part).astype(np.int32)))


def _count_rows(n_folds: int, rows: Rows) -> Array:
    assert rows.fold is not None
    return np.bincount(rows.fold[rows.counted()], minlength=n_folds)
