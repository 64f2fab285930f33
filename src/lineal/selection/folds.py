"""Fits to unions of a data set's folds, and their losses on the rest.

Every row has a fold number, and a split is a pair of masks over those numbers. Each training set
derives its own centring and scaling. Least squares reads the rows once: a training set's moments
are the sum of its folds', and a held-out score follows from the held-out fold's.
"""

from collections.abc import Sequence
from functools import partial, reduce
from operator import add

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.data.caching import cached_property
from lineal.errors import InputError
from lineal.passes.design import Centring, Predictor
from lineal.passes.gradient import LossByFold
from lineal.passes.moments import Moments, moments_by_fold
from lineal.solvers import Fitter, Path, Settings, costs

Split = tuple[Array, Array]  # which folds train, and which are held out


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
            smooth = settings.l1_ratio == 0  # Then wide rows have a smaller system of their own.
            if (
                room
                and costs.moments_pay(plain, n_fits, smooth)
                and (
                    data.resident is None
                    or plain.size < max(400, (1 if smooth else 1.5) * data.n_rows)
                )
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
    ) -> list[Path]:
        """A path for each training set, continuing from the ends of the paths ``after``."""
        for train in trains:
            if (lack := self.lacks(train)) is not None:
                raise InputError(lack)

        def fit(job: int) -> Path:
            start = None if after is None else (after[job].coef(-1), after[job].intercepts[-1])
            scale = self.total_weight / self.weights[trains[job]].sum() if self.summed else 1
            return self.fitter(trains[job]).path(np.multiply(alphas, scale), start)

        if self.moments is not None and self.data.n_columns < 150:  # too brief to share out
            return [fit(job) for job in range(len(trains))]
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
