"""Training and held-out loss as a setting changes, and the curve over the penalty.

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
from lineal.data.caching import cached_property
from lineal.data.threads import quiet_blas
from lineal.errors import InputError
from lineal.passes.moments import target_centre, targets
from lineal.selection.cross_validation import CrossValidation, standard_error
from lineal.selection.folds import Folds, Split
from lineal.solvers import Fitter, Path, Settings

_TURNED = 1.002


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
    paths: list[Path]  # one for each split; in full, then one for all the rows

    def then(self, more: "Losses") -> "Losses":
        heldout, train = (np.hstack(pair) for pair in zip(self[:2], more[:2], strict=True))
        return Losses(heldout, train, [*map(Path.join, zip(self.paths, more.paths, strict=True))])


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

    def on_rows(self, rows: Rows, **changes: Any) -> "Study":
        """The same splits and terms on other rows. ``changes`` are to the data set."""
        new = Dataset.of_rows(rows)
        data = replace(
            self.data, executor=new.executor, size=new.size, known_typical=None, **changes
        )
        return replace(self, data=data, splits=self.usable, known_folds=None)

    def losses(self, alphas: Floats, full: bool, after: Sequence[Path] | None = None) -> Losses:
        """In ``full``, with the training losses and the fit to all the rows. ``after`` has a path
        for each fit, from whose end to start."""
        trains, tests = zip(*self.usable, strict=True)
        with quiet_blas, np.errstate(all="ignore"):
            paths = self.folds.paths([*trains, *[self.everything] * full], alphas, after)
            scored = paths[: len(tests)] * (1 + full)
            losses = self.folds.losses(scored, [*tests, *trains * full])
        heldout = losses[: len(tests)]
        return Losses(heldout, losses[len(tests) :] if full else np.nan * heldout, paths)

    def losses_to_the_turn(
        self,
        alphas: Floats,
        least: int,
        full: bool,
        after: Sequence[Path] | None = None,
        flat: float = 0.0,
    ) -> Losses:
        """The losses at the first ``least`` alphas, and then until the held-out loss turns upwards,
        or moves by less than the share ``flat``.

        Past the turn lie the slowest fits, and nothing to learn. From moments they cost little.
        """
        first = len(alphas) if self.folds.moments else least
        found = self.losses(alphas[:first], full, after)
        for done, alpha in enumerate(alphas[first:], first):
            means = np.average(found.heldout, axis=0, weights=self.weights)
            if done >= least and (
                means[-1] > _TURNED * means.min() or abs(means[-1] - means[-2]) < flat * means[-1]
            ):
                break
            found = found.then(self.losses(np.array([alpha]), full, found.paths))
        return found

    @cached_property
    def own(self) -> Losses:
        """In full, at the study's own alpha."""
        return self.losses(np.array([self.alpha]), full=True)

    def validation(self) -> CrossValidation:
        """The cross-validation of the study's own alpha."""
        *paths, whole = self.own.paths
        parts = self.own.heldout, self.weights, "min", whole, paths, self.usable, self.folds
        return CrossValidation(np.array([self.alpha]), *parts)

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


class Penalties(NamedTuple):
    curve: Curve
    study: Study  # that the positive alphas are of
    path: Path  # at those alphas; if the curve is in full, on all the study's rows


def penalty_curve(study: Study, alphas: Any = 25, full: bool = True) -> Penalties:
    """The losses along falling alphas: a count, or the values.

    A model without a penalty is the last point, alpha 0, of a standardised ridge's curve.
    """
    given, note = study, ""
    if study.alpha == 0:
        ridge = replace(study.settings, l1_ratio=0.0, standardize=True, penalty_factor=None)
        study, note = study.with_settings(ridge), "ridge penalty on standardised columns"
    counted = np.ndim(alphas) == 0
    grid = _grid(study, alphas) if counted else np.asarray(alphas, np.float64)
    grid = np.unique(np.append(grid[grid > 0], study.alpha))[::-1]
    current = int(np.argmax(grid == study.alpha))
    heldout, train, paths = study.losses_to_the_turn(
        grid[grid > 0], current + 3 if counted else len(grid), full
    )
    if study.alpha == 0:
        own = given.own if full else given.losses(grid[-1:], full)
        heldout, train = np.hstack([heldout, own.heldout]), np.hstack([train, own.train])
    curve = Curve("alpha", grid[: heldout.shape[1]], heldout, train, study.weights, current, note)
    return Penalties(curve, study, paths[-1])


def _grid(study: Study, count: int) -> Floats:
    """From a model with next to nothing in it to one well past the study's own alpha."""
    top, bottom = study.folds.fitter(study.everything).grid(2)
    if (alpha := study.alpha) == 0:
        return np.geomspace(top, bottom, count)
    reach = 10 if study.settings.l1_ratio else 100
    grid = np.geomspace(max(top, alpha), min(bottom, alpha / reach), count)
    return np.asarray(np.delete(grid, np.argmin(np.abs(np.log(grid / alpha)))))
