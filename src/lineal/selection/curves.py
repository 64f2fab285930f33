"""Training and held-out loss as the rows, the penalty or the degree change.

Every curve is a set of fits to unions of folds. For least squares, all of a curve's fits and
losses therefore come from one pass; other losses follow warm-started paths.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.data.block import read_only
from lineal.data.caching import cached_property
from lineal.data.threads import quiet_blas
from lineal.errors import InputError
from lineal.passes.moments import target_centre, targets
from lineal.selection.cross_validation import CrossValidation, standard_error
from lineal.selection.folds import Folds, Split
from lineal.solvers import Fitter, Path, Settings

SHARES = (0.1, 0.2, 0.4, 0.7, 1.0)  # of each training set, for the learning curve
_TURNED = 1.002
_MOST_COPIED = 2e7  # entries of X
_GOLDEN = 0.6180339887498949


@dataclass(frozen=True)
class Curve:
    """Mean squared error or log loss at each ``x``; the losses have one row for each split."""

    label: str  # what x is: "rows", "alpha", "C" or "degree"
    x: Floats  # from the simplest model, or the fewest rows, onwards
    heldout_losses: Floats
    train_losses: Floats
    weights: Floats  # each split's share in the means
    current: int  # the position of the model that is being judged
    note: str = ""  # how the curve's models or rows differ from that model's

    @property
    def heldout(self) -> Floats:
        return np.asarray(np.average(self.heldout_losses, axis=0, weights=self.weights))

    @property
    def train(self) -> Floats:
        return np.asarray(np.average(self.train_losses, axis=0, weights=self.weights))

    @property
    def heldout_error(self) -> Floats:
        return standard_error(self.heldout_losses, self.weights)

    @property
    def train_error(self) -> Floats:
        return standard_error(self.train_losses, self.weights)

    @property
    def best(self) -> int:
        """The position of the least held-out loss."""
        return int(np.argmin(np.nan_to_num(self.heldout, nan=np.inf)))

    @property
    def simplest_near_best(self) -> int:
        """The first position within one standard error of the best."""
        return int(np.argmax(self.heldout <= (self.heldout + self.heldout_error)[self.best]))

    def to_dict(self) -> dict[str, Any]:
        names = ("x", "train", "train_error", "heldout", "heldout_error")
        columns = {
            name: [one if np.isfinite(one) else None for one in getattr(self, name).tolist()]
            for name in names
        }
        return {"label": self.label, **columns, "current": self.current, "note": self.note}


class FoldsOf(Folds):
    """Folds that are fitted by a chosen kind of Fitter."""

    def __init__(self, study: "Study", data: Dataset) -> None:
        self.kind = study.fitter
        super().__init__(data, study.settings, 150, study.summed)

    def fitter(self, train: Array) -> Fitter:
        if type(found := super().fitter(train)) is not self.kind:
            found = self.kind(found.data, found.settings, found.moments)
            self.fitters[train.tobytes()] = found
        return found


class Losses(NamedTuple):
    heldout: Floats  # (splits, alphas)
    train: Floats
    paths: list[Path]

    def then(self, more: "Losses") -> "Losses":
        heldout = np.hstack([self.heldout, more.heldout])
        return Losses(heldout, np.hstack([self.train, more.train]), more.paths)


@dataclass
class Study:
    """A model's settings, with the rows and splits on which to try it and its rivals."""

    data: Dataset
    settings: Settings
    alpha: float
    splits: Sequence[Split] = ()  # by default, each fold is held out in turn
    summed: bool = False  # the penalty is fixed against the summed loss, as Ridge's and C are
    fitter: type[Fitter] = Fitter
    known_folds: Folds | None = field(default=None, repr=False)

    @cached_property
    def folds(self) -> Folds:
        return self.known_folds or FoldsOf(self, self.data)

    @cached_property
    def usable(self) -> list[Split]:
        """The splits that have rows to hold out and every class to train on."""
        splits = self.splits or [(~row, row) for row in np.eye(self.data.n_folds, dtype=bool)]
        tested = [split for split in splits if self.folds.weights[split[1]].sum() > 0]
        usable = [split for split in tested if self.folds.lacks(split[0]) is None]
        if not usable:
            reason = self.folds.lacks(tested[0][0]) if tested else None
            raise InputError(reason or "no split has held-out rows with weight; use other folds")
        return usable

    @property
    def everything(self) -> Array:
        return np.ones(self.data.n_folds, bool)

    @cached_property
    def weights(self) -> Floats:
        return np.array([self.folds.weights[test].sum() for _, test in self.usable])

    def with_settings(self, settings: Settings) -> "Study":
        """The same rows and splits, keeping any moments."""
        folds = copy(self.folds)
        folds.settings, folds.fitters = settings, {}
        return replace(self, settings=settings, known_folds=folds)

    def losses(
        self, alphas: Floats, with_train: bool = True, after: Sequence[Path] | None = None
    ) -> Losses:
        """``after`` has a path for each split, from whose end to start."""
        folds, (trains, tests) = self.folds, zip(*self.usable, strict=True)
        with quiet_blas, np.errstate(all="ignore"):
            paths = folds.paths(trains, alphas, after)
            heldout = folds.losses(paths, tests)
            train = folds.losses(paths, trains) if with_train else np.nan * heldout
        return Losses(heldout, train, paths)

    def losses_to_the_turn(self, alphas: Floats, least: int, with_train: bool) -> Losses:
        """The losses at the first ``least`` alphas, and then until the held-out loss turns upwards.

        Past the turn lie the slowest fits, and nothing to learn. From moments they cost nothing.
        """
        if self.folds.moments is not None:
            return self.losses(alphas, with_train)
        found = self.losses(alphas[:least], with_train)
        for alpha in alphas[least:]:
            means = np.average(found.heldout, axis=0, weights=self.weights)
            if means[-1] > _TURNED * means.min():
                break
            found = found.then(self.losses(np.array([alpha]), with_train, found.paths))
        return found

    def path(self, alphas: Floats) -> Path:
        """The fits to all the rows."""
        fitter: Fitter = self.folds.fitter(self.everything)
        return fitter.path(alphas)

    def validation(self) -> CrossValidation:
        """The cross-validation of the study's own alpha."""
        alphas, (trains, tests) = np.array([self.alpha]), zip(*self.usable, strict=True)
        *paths, whole = self.folds.paths([*trains, self.everything], alphas)
        losses = self.folds.losses(paths, tests)
        parts = alphas, losses, self.weights, "min", whole, paths, self.usable, self.folds
        return CrossValidation(*parts)

    def baseline(self) -> Floats:
        """Each split's held-out loss for a model with no features."""
        if self.settings.loss.categorical:
            sums = self.folds.weights
            shares = [sums[train].sum(axis=0) / sums[train].sum() for train, _ in self.usable]
            held = [sums[test].sum(axis=0) for _, test in self.usable]
            return np.asarray(-(np.log(shares) * held).sum(axis=1) / self.weights)
        task = partial(_target_powers, target_centre(self.data), self.data.n_folds)
        sums, losses = self.data.reduce(task, cost=0), []
        for train, test in self.usable:
            mean = sums[1, train].sum(axis=0) / sums[0, train].sum(axis=0)
            weight, first, second = sums[:, test].sum(axis=1)
            losses.append(((second - 2 * mean * first) / weight + mean**2).sum())
        return np.maximum(losses, 0.0)


def _target_powers(centre: Floats, n_folds: int, rows: Rows) -> Floats:
    """The weighted sums of 1, y and its square, as (3, folds, targets)."""
    assert rows.fold is not None
    sums = [
        [np.bincount(rows.fold, rows.weights * y**power, n_folds) for power in range(3)]
        for y in targets(rows) - centre[:, None]
    ]
    return np.moveaxis(np.array(sums), 0, -1)


def penalty_curve(study: Study, alphas: Any = 25, with_train: bool = True) -> tuple[Curve, "Study"]:
    """The losses along falling alphas (a count, or the values), and the study that they are of.

    A model without a penalty is the last point, alpha 0, of a standardised ridge's curve.
    """
    own, note = study, ""
    if study.alpha == 0:
        ridge = replace(study.settings, l1_ratio=0.0, standardize=True, penalty_factor=None)
        study, note = study.with_settings(ridge), "ridge penalty on standardised columns"
    grid = _grid(study, alphas) if np.ndim(alphas) == 0 else np.asarray(alphas, np.float64)
    grid = np.unique(np.append(grid[grid > 0], own.alpha))[::-1]
    least = int((grid > own.alpha).sum()) + 3 if np.ndim(alphas) == 0 and own.alpha else len(grid)
    found = study.losses_to_the_turn(grid[grid > 0], least, with_train)
    heldout, train, _ = found if own.alpha else found.then(own.losses(grid[-1:], with_train))
    grid, current = grid[: heldout.shape[1]], int(np.argmax(grid == own.alpha))
    return Curve("alpha", grid, heldout, train, study.weights, current, note), study


def _grid(study: Study, count: int) -> Floats:
    """From a model with next to nothing in it to one well past the study's own alpha."""
    top, bottom = study.folds.fitter(study.everything).grid(2)
    if (alpha := study.alpha) == 0:
        return np.geomspace(top, bottom, count)
    reach = 10 if study.settings.l1_ratio else 100
    grid = np.geomspace(max(top, alpha), min(bottom, alpha / reach), count)
    return np.asarray(np.delete(grid, np.argmin(np.abs(np.log(grid / alpha)))))


def learning_curve(study: Study, shares: Sequence[float] = SHARES) -> Curve:
    """The losses when each split trains on rising shares of its rows; its test rows stay."""
    count, classes = len(shares), study.folds.weights.shape[1]
    view = partial(_cut_folds, np.asarray(shares, np.float64), classes)
    data = study.data.map(view, n_folds=study.data.n_folds * (count + 1))
    folds, tests = FoldsOf(study, data), [test for _, test in study.usable]
    rows = data.reduce(partial(_count_rows, data.n_folds), cost=0)
    points, after = [], None
    for size, share in enumerate(shares):
        used = np.arange(count + 1) <= size
        trains = [np.outer(train, used).ravel() for train, _ in study.usable]
        counts = [rows[train].sum() for train in trains]
        if size < count - 1 and (min(counts) < 2 or any(map(folds.lacks, trains))):
            continue
        some, alpha = folds, study.alpha
        if folds.moments is None and share < 1 and share * data.size.product_cost < _MOST_COPIED:
            some = FoldsOf(study, _packed(data, np.tile(used, study.data.n_folds)))
            alpha *= folds.total_weight / some.total_weight if study.summed else 1
        with quiet_blas, np.errstate(all="ignore"):
            paths = some.paths(trains, np.array([alpha]), after)
            losses = study.folds.losses(paths, tests), some.losses(paths, trains)
        points.append((float(np.mean(counts)), *losses))
        # A fit to few rows, or to separated classes, would be a worse start than none.
        near = min(counts) > 20 * data.n_columns and all(path.converged[0] for path in paths)
        after = paths if near else None
    x, heldout, train = zip(*points, strict=True)
    return Curve(
        "rows", np.array(x), np.hstack(heldout), np.hstack(train), study.weights, len(x) - 1
    )


def _packed(data: Dataset, cells: Array) -> Dataset:
    """A copy of just these folds' rows, if they are in memory: rows of no weight still get read."""
    if (rows := data.resident) is None:
        return data
    packed = Dataset.of_rows(rows.take(np.flatnonzero(cells[rows.fold])))
    return replace(data, executor=packed.executor, size=packed.size)


def positions(rows: Rows, classes: int) -> Floats:
    """A number from 0 to 1 for each row. Those under any limit are spread evenly over the rows of
    each fold and class, however they are sorted, and include the first of each."""
    assert rows.fold is not None
    rank = np.arange(len(rows.fold))
    if classes > 1:
        cell = rows.fold.astype(np.int64) * classes + rows.y.astype(np.int64)
        sizes = np.bincount(cell)
        order = np.argsort(cell.astype(np.min_scalar_type(len(sizes))), kind="stable")
        rank[order] = rank - np.repeat(sizes.cumsum() - sizes, sizes)
    turns = rank * _GOLDEN
    return np.asarray(turns - np.floor(turns))


def _cut_folds(shares: Floats, classes: int, rows: Rows) -> Rows:
    """Cut each fold into a part for each share, and one for the rows beyond the last."""
    assert rows.fold is not None
    part = np.searchsorted(shares, positions(rows, classes), side="right")
    return rows._replace(fold=read_only((rows.fold * (len(shares) + 1) + part).astype(np.int32)))


def _count_rows(n_folds: int, rows: Rows) -> Array:
    assert rows.fold is not None
    return np.bincount(rows.fold[rows.counted()], minlength=n_folds)
