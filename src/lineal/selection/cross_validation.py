"""Choosing the penalty by cross-validation, and scoring on rows that had no part in the choice.

Every row has a fold number, and a split is a pair of masks over those numbers. Each training set
derives its own centring and scaling. Least squares reads the rows once: a training set's moments
are the sum of its folds', and a held-out score follows from the held-out fold's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from numbers import Integral
from operator import add
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.data.caching import cached_property
from lineal.data.threads import quiet_blas
from lineal.errors import InputError
from lineal.passes.design import Centring, Predictor
from lineal.passes.gradient import LossByFold
from lineal.passes.moments import Moments, moments_by_fold
from lineal.selection.grids import Reach, growth
from lineal.solvers import Fitter, LinearModel, Path, Settings, announce, routes

Split = tuple[Array, Array]  # which folds train, and which are held out
Scorer = Callable[[int, Path], Floats]  # a split's number and its path, to losses; less is better


class Folds:
    """Fits to unions of a data set's folds, and their losses on the other folds.

    If ``summed``, the penalty on the summed loss is the same in every fit: alphas are those for all
    the rows, and a lighter training set has larger ones.
    """

    def __init__(
        self, data: Dataset, settings: Settings, n_fits: int, summed: bool = False
    ) -> None:
        self.data, self.settings, self.summed = data, settings, summed
        self.moments: list[Moments] | None = None
        self.fitters: dict[bytes, Fitter] = {}
        if settings.loss.quadratic:
            plain = Fitter(data, Settings(fit_intercept=settings.fit_intercept)).problem
            room = data.n_folds * plain.size**2 < 2.5e8
            if (
                room
                and routes.moments_pay(plain, n_fits, smooth=settings.l1_ratio == 0)
                and (data.resident is None or plain.size < max(400, 1.5 * data.n_rows))
            ):
                self.moments = moments_by_fold(data)

    @property
    def tie(self) -> float:
        """Iterative fits leave noise in held-out losses, which must not decide between alphas."""
        return 0.0 if self.settings.loss.quadratic else 1e-6

    @cached_property
    def weights(self) -> Floats:
        """Each fold's total weight, by class for a classifier: (folds, classes or 1)."""
        if self.moments is not None:
            return np.array([[part.weight] for part in self.moments])
        categorical = self.settings.loss.categorical
        classes = (
            len(self.fitter(np.ones(self.data.n_folds, bool)).totals.average) if categorical else 1
        )
        return self.data.reduce(partial(_fold_weights, self.data.n_folds, classes), cost=0)

    @property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    def fitter(self, train: Array) -> Fitter:
        if (key := train.tobytes()) not in self.fitters:
            data = self.data if train.all() else self.data.in_folds(train)
            parts = self.moments and [
                part for part, used in zip(self.moments, train, strict=True) if used
            ]
            self.fitters[key] = Fitter(data, self.settings, reduce(add, parts) if parts else None)
        return self.fitters[key]

    def lacks(self, train: Array) -> str | None:
        """What a training set is missing, if it cannot be fitted."""
        present = self.weights[train].sum(axis=0) > 0
        if not present.any():
            return "a cross-validation split has no training rows with weight; use fewer folds"
        if present.all():
            return None
        name = self.data.class_name(int(np.argmin(present)))
        return (
            f"class {name} is missing from the training rows of a cross-validation split; it "
            "needs rows in at least 2 folds, so drop or merge the class, or fix the penalty"
        )

    def paths(
        self,
        trains: Sequence[Array],
        alphas: Floats,
        after: Sequence[Path] | None = None,
        guide: Path | None = None,
    ) -> list[Path]:
        """A path for each training set, continuing from the ends of the paths ``after``.

        ``guide`` is the path on all rows at these alphas. It is fitted first if it comes last.
        """
        for train in trains:
            if (lack := self.lacks(train)) is not None:
                raise InputError(lack)

        def fit(job: int) -> Path:
            start = None if after is None else (after[job].coef(-1), after[job].intercepts[-1])
            scale = self.total_weight / self.weights[trains[job]].sum() if self.summed else 1
            return self.fitter(trains[job]).path(np.multiply(alphas, scale), start, guide)

        if self.moments is not None and self.data.n_columns < 150:  # too brief to share out
            return [fit(job) for job in range(len(trains))]
        if (
            guide is None
            and self.data.in_memory
            and self.moments is None
            and trains
            and trains[-1].all()
        ):
            guide = fit(len(trains) - 1)
            return [*self.data.executor.together(fit, range(len(trains) - 1)), guide]
        return self.data.executor.together(fit, range(len(trains)))

    def losses(self, paths: Sequence[Path], tests: Sequence[Array]) -> Floats:
        """Each path's mean loss on its held-out folds: squared error, or log loss."""

        def score(job: int) -> Floats:
            return np.asarray(
                self.summed_loss(paths[job], np.flatnonzero(tests[job]))
                / self.weights[tests[job]].sum()
            )

        jobs = range(len(paths))
        return np.array(
            [*map(score, jobs)] if self.moments else self.data.executor.together(score, jobs)
        )

    def summed_loss(self, path: Path, folds: Array) -> Floats:
        if self.moments is not None:
            held_out = reduce(add, (self.moments[k] for k in folds))
            coefs = np.zeros((*path.packed.shape[:2], path.n_columns))
            coefs[..., path.columns] = path.packed
            sums = held_out.squared_error(coefs, path.levels)
        else:
            data, coefs = self.data, path.packed
            if data.resident is not None and len(path.columns) < path.n_columns:
                data = data.select(path.columns)
            elif len(path.columns) < path.n_columns:
                coefs = np.array([path.model(i).slopes for i in range(len(path.alphas))])
            sums = self._loss_on_rows(
                data, np.dstack([coefs, path.levels]), Centring(np.zeros(coefs.shape[2])), folds
            )
        if (
            path.stable
        ):  # Raw coefficients of ill-conditioned columns cannot be applied as they are.
            models = list(path.stable.values())
            data = self.data.with_polynomial(models[0].polynomial)
            coefs = np.array(
                [np.column_stack([model.slopes, model.intercepts]) for model in models]
            )
            sums[list(path.stable)] = self._loss_on_rows(
                data, coefs, models[0].predictor().centring, folds
            )
        return np.asarray(sums)

    def _loss_on_rows(
        self, data: Dataset, coefs: Floats, centring: Centring, folds: Array
    ) -> Floats:
        loss = self.settings.loss
        if data.n_targets:
            each = (
                self._loss_on_rows(data.target(t), coefs[:, [t]], centring, folds)
                for t in range(data.n_targets)
            )
            return reduce(add, each)
        cost = data.size.product_cost * (1 + len(coefs) / 8) * len(folds) / data.n_folds + 1
        sums = data.reduce(LossByFold(loss, Predictor(coefs, centring), folds), cost).sum(axis=0)
        return np.asarray(sums * (2 if loss.quadratic else 1))


def _fold_weights(n_folds: int, classes: int, rows: Rows) -> Array:
    assert rows.fold is not None
    cells = rows.fold * classes + (rows.y.astype(np.intp) if classes > 1 else 0)
    return np.bincount(cells, rows.weights, n_folds * classes).reshape(n_folds, classes)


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
        variance = np.average((losses[:, best] - mean[best]) ** 2, weights=weights)
        allowance = max(allowance, np.sqrt(variance / (len(losses) - 1)))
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
        paths |= zip(
            needed, folds.paths(list(needed.values()), cv.alphas, guide=cv.path), strict=True
        )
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
