"""Choosing the penalty by cross-validation, and scoring on rows that had no part in the choice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data import Dataset
from lineal.data.caching import cached_property
from lineal.data.threads import quiet_blas
from lineal.errors import InputError
from lineal.selection.folds import Folds, Split
from lineal.selection.grids import Reach, growth
from lineal.solvers import LinearModel, Path, Settings, announce

Scorer = Callable[[int, Path], Floats]  # a split's number and its path, to losses; less is better


def standard_error(values: Floats, weights: Floats | None) -> Floats:
    """Of the weighted mean over the first axis."""
    deviations = values - np.average(values, axis=0, weights=weights)
    unit = np.abs(deviations).max(axis=0) + 1e-320  # A squared error's square can overflow.
    variance = np.average((deviations / unit) ** 2, axis=0, weights=weights)
    return np.asarray(unit * np.sqrt(variance / max(len(values) - 1, 1)))


def choose(
    alphas: Floats, losses: Floats, rule: str, weights: Floats | None = None, tie: float = 0.0
) -> int:
    """The position of the alpha with the least mean loss; or, for ``1se``, of the largest alpha
    within one standard error of that. Losses within ``tie``, relatively, count as equal."""
    if rule not in ("min", "1se"):
        raise InputError(f"rule must be 'min' or '1se', not {rule!r}")
    mean = np.nan_to_num(np.average(losses, axis=0, weights=weights), nan=np.inf)
    best = int(np.argmin(mean))
    allowance = tie * abs(mean[best])
    if rule == "1se" and len(losses) > 1:
        allowance = max(allowance, float(standard_error(losses[:, best], weights)))
    near = np.flatnonzero(mean <= mean[best] + allowance)
    return int(near[np.argmax(alphas[near])]) if len(near) else best


@dataclass
class CrossValidation:
    alphas: Floats  # falling
    losses: Floats  # (splits, alphas): the mean held-out loss
    weights: Floats  # each split's share in the average
    rule: str
    path: Path  # fitted to all the rows
    fold_paths: list[Path]
    splits: list[Split]
    folds: Folds

    @property
    def mean_losses(self) -> Floats:
        return np.asarray(np.average(self.losses, axis=0, weights=self.weights))

    @cached_property
    def best(self) -> int:
        return choose(self.alphas, self.losses, self.rule, self.weights, self.folds.tie)


def cross_validate(
    data: Dataset,
    settings: Settings,
    alphas: Any = 100,
    rule: str = "min",
    splits: Sequence[Split] | None = None,
    *,
    ratio: float | None = None,
    scorer: Scorer | None = None,
    pooled: bool = True,
) -> CrossValidation:
    """Fit a path to every split and to all the rows. By default each fold is held out in turn.

    A count of ``alphas`` makes a grid (see Fitter.grid), which grows while the best lies on its
    edge. Splits count by their held-out weight if ``pooled``, and otherwise equally.
    """
    choose(np.ones(1), np.ones((1, 1)), rule)
    splits = (
        [(~row, row) for row in np.eye(data.n_folds, dtype=bool)]
        if splits is None
        else list(splits)
    )
    automatic, reads = isinstance(alphas, Integral), data.reads[0]
    with quiet_blas:
        folds = Folds(
            data, settings, (alphas if automatic else np.size(alphas)) * (1 + len(splits))
        )
        if scorer is None:
            splits = [split for split in splits if folds.weights[split[1]].sum() > 0]
        if not splits:
            raise InputError(
                "no cross-validation split has held-out rows with weight; use other folds"
            )
        trains = [train for train, _ in splits] + [np.ones(data.n_folds, bool)]
        tests = [test for _, test in splits]
        weights = np.array([folds.weights[test].sum() if pooled else 1.0 for test in tests])

        def run(values: Floats, after: list[Path] | None = None) -> tuple[list[Path], Floats]:
            paths = folds.paths(trains, values, after)
            if scorer is None:
                return paths, folds.losses(paths[:-1], tests)
            return paths, np.array([scorer(k, path) for k, path in enumerate(paths[:-1])])

        grid = (
            folds.fitter(trains[-1]).grid(alphas, ratio)
            if automatic
            else np.sort(np.atleast_1d(alphas))[::-1]
        )
        paths, losses = run(grid)
        reach = cache(partial(Reach.of, folds.fitter(trains[-1])))
        while automatic:
            mean = np.average(losses, axis=0, weights=weights)
            if (factors := growth(grid, mean, reach, upward=settings.l1_ratio == 0)) is None:
                break
            more = factors * grid[0 if factors[0] > 1 else -1]
            step = 1 if more[0] < grid[-1] else -1  # after the grid, or before it
            new_paths, new_losses = run(more, paths if step == 1 else None)
            paths = [Path.join(pair[::step]) for pair in zip(paths, new_paths, strict=True)]
            grid, losses = (
                np.concatenate([grid, more][::step]),
                np.hstack([losses, new_losses][::step]),
            )
    paths[-1].passes = data.reads[0] - reads
    announce([text for path in paths for text in path.problems])
    return CrossValidation(
        paths[-1].alphas, losses, weights, rule, paths[-1], paths[:-1], splits, folds
    )


class OuterFit(NamedTuple):
    """A model that neither saw its fold's rows nor had its penalty chosen with them."""

    fold: int
    coef: Floats
    intercept: Any
    alpha: float
    loss: float  # cross-validated within its own training rows; NaN where those allow no split
    model: LinearModel


def nested_score(cv: CrossValidation, outer: Sequence[int] | None = None) -> list[OuterFit]:
    """Repeat the choice within the training rows of each ``outer`` split (by default, all).

    The inner splits are the other splits, cut down to those rows. Two outer splits often share an
    inner training set, which is fitted once. Where no inner split can be fitted, the middle of the
    grid is taken.
    """
    folds, chosen = cv.folds, range(len(cv.splits)) if outer is None else outer
    inner = {
        k: [
            (train & cv.splits[k][0], test)
            for train, test in cv.splits
            if not (test & ~cv.splits[k][0]).any() and folds.lacks(train & cv.splits[k][0]) is None
        ]
        for k in chosen
    }
    paths = {
        train.tobytes(): path for (train, _), path in zip(cv.splits, cv.fold_paths, strict=True)
    }
    needed = {
        train.tobytes(): train
        for splits in inner.values()
        for train, _ in splits
        if train.tobytes() not in paths
    }
    fits = []
    with quiet_blas:
        paths |= zip(needed, folds.paths(list(needed.values()), cv.alphas), strict=True)
        for k, splits in inner.items():
            best, loss, path = len(cv.alphas) // 2, np.nan, cv.fold_paths[k]
            if splits:
                losses = folds.losses(
                    [paths[train.tobytes()] for train, _ in splits], [test for _, test in splits]
                )
                weights = np.array([folds.weights[test].sum() for _, test in splits])
                best = choose(cv.alphas, losses, cv.rule, weights, folds.tie)
                loss = np.average(losses[:, best], weights=weights)
            fold = int(np.argmax(cv.splits[k][1]))
            fits.append(
                OuterFit(
                    fold,
                    path.coef(best),
                    path.intercepts[best],
                    float(cv.alphas[best]),
                    float(loss),
                    path.model(best),
                )
            )
    return fits
