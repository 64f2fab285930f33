"""Ridge regression with its penalty chosen by exact leave-one-out, or by any splitter."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from lineal.arrays import Array, Floats
from lineal.data import Dataset
from lineal.errors import InputError
from lineal.estimators.base import announce
from lineal.estimators.exact import LeastSquares, Sample, solve_each_target, total_weight
from lineal.estimators.parameters import NONE, NOT_NEGATIVE, RULES, Rule, several
from lineal.estimators.search import Routed, Scorer, Searching, Trial
from lineal.estimators.splits import Splits, make_splits
from lineal.passes.moments import targets
from lineal.selection import Folds, choose, leave_one_out
from lineal.selection.grids import Reach, growth
from lineal.solvers import Fitter, Path, Settings

_FIRST_ALPHAS = (0.1, 1.0, 10.0)
_LIKELY_ALPHAS = np.array([1e-3, 1e-2, *_FIRST_ALPHAS, 1e2, 1e3, 1e4, 1e5])


class RidgeCV(LeastSquares, Searching):
    """Ridge at the ``alpha`` that predicts held-out rows best; by default each row in turn.

    Parameters and attributes are scikit-learn's, with those of docs/scikit-learn.md added. Without
    ``alphas``, the grid is 0.1, 1 and 10, and grows by decades until it holds the best.

    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> float(RidgeCV(alphas=[0.01, 100]).fit(X, X[:, 0]).alpha_)
    0.01
    """

    _rules: ClassVar[dict[str, Rule]] = RULES | {
        "alphas": NOT_NEGATIVE | several(NOT_NEGATIVE) | NONE
    }

    def __init__(
        self,
        alphas: Any = None,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        rule: str = "min",
    ) -> None:
        self._store(locals())

    def _objective(self, weight: float) -> tuple[Settings, Any]:
        return self._settings("gaussian", 0.0), self.alpha_ / weight

    def _choose_and_fit(self, sample: Sample, routed: Routed) -> None:
        alphas = np.array(_FIRST_ALPHAS if self.alphas is None else self.alphas, float, ndmin=1)
        self.__dict__.pop("cv_results_", None)
        if self.cv is None:
            self._by_leaving_one_out(sample, routed, alphas)
            return
        for name in ("store_cv_results", "alpha_per_target"):
            if getattr(self, name):
                raise InputError(
                    f"cv!=None and {name}=True are incompatible; leave one of them out"
                )
        splits, weight = make_splits(self.cv, sample, None, routed.split), total_weight(sample.data)
        scorer = self._split_scorer(sample, splits, routed)
        trial = Trial(splits, self._settings("gaussian", 0.0), len(alphas), True, scorer)
        falling = np.sort(alphas)[::-1]
        _, index = self._search([trial], lambda _: falling / weight, extend=self.alphas is None)
        if self.alphas is None:
            falling = _decades(trial.alphas * weight)
        self.alphas_ = falling[::-1] if self.alphas is None else alphas
        self.alpha_, self.best_score_ = float(falling[index]), -trial.mean_losses[index]
        self._finish(trial.refit(index), [trial])

    def _split_scorer(self, sample: Sample, splits: Splits, routed: Routed) -> Scorer:
        rows, scorer = sample.data.resident, self._scorer()
        if scorer is not None:
            return self._held_out_scorer(sample, splits, scorer, routed.score)
        if sample.data.n_targets:
            weights = {"sample_weight": rows and rows.weights}
            return self._held_out_scorer(sample, splits, _r2, weights)

        if rows is None:
            tests = [splits.data.in_folds(test) for _, test in splits.masks]
            variances = splits.data.executor.together(_variance, tests)
            fallback = _variance(sample.data) or 1.0
            return lambda folds, k, path: np.asarray(
                folds.losses([path], [splits.masks[k][1]])[0] / (variances[k] or fallback) - 1
            )

        def minus_r2(folds: Folds, split: int, path: Path) -> Floats:
            test = splits.held_out(split)
            y, weights = rows.y[test], rows.weights[test]
            variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
            errors = folds.losses([path], [splits.masks[split][1]])[0]
            # R² needs held-out rows that differ. A lone row is measured against all the rows.
            return np.asarray(errors / (variance if np.ptp(y) else rows.y.var() or 1.0) - 1)

        return minus_r2

    def _by_leaving_one_out(self, sample: Sample, routed: Routed, alphas: Floats) -> None:
        data, fitter = sample.data, Fitter(sample.data, self._settings("gaussian", 0.0))
        if alphas.min() == 0:
            raise InputError(
                "alphas must be above 0 for leave-one-out; or give cv a number of folds"
            )
        if fitter.totals.rows < 2:
            raise InputError("leave-one-out needs at least 2 rows, but got 1 sample")
        weight = fitter.totals.weight
        left_out = self._looking_ahead(fitter, routed)
        losses, results = left_out(alphas)
        reach = cache(partial(Reach.of, fitter))
        while self.alphas is None:
            curves = (
                growth(alphas[::-1] / weight, curve[::-1], reach, upward=True)
                for curve in losses.mean(axis=0)
            )
            factors = next((found for found in curves if found is not None), None)
            if factors is None:
                break
            if factors[0] < 1:  # Each round reads the rows, so go all the way at once.
                needed = np.ceil(np.log10(max(1.0, alphas[0] / weight / reach().low)))
                factors = 0.1 ** np.arange(1, max(len(factors), needed) + 1)
            more = _decades(factors * alphas[-1 if factors[0] > 1 else 0])
            wider = np.sort(np.concatenate([alphas, more]))
            try:
                losses, results = left_out(wider)
            except InputError:  # Smaller penalties are lost in the rounding of dependent columns.
                break
            alphas = wider
        each = losses.swapaxes(0, 1)
        best = np.array([choose(alphas, part, self.rule) for part in each])
        scores = -losses.mean(axis=0)[np.arange(len(best)), best]
        self.alphas_ = alphas
        self.alpha_ = alphas[best] if len(best) > 1 else float(alphas[best[0]])
        self.best_score_ = scores if len(best) > 1 else scores[0]
        if results is not None:
            self.cv_results_ = results if data.n_targets else results[:, 0]
        path = solve_each_target(fitter, self.alpha_ / weight)
        self._record(path, data)
        self.n_passes_ = data.reads[0]
        announce(path.problems)

    def _looking_ahead(
        self, fitter: Fitter, routed: Routed
    ) -> Callable[[Floats], tuple[Floats, Floats | None]]:
        """``_left_out``; but on few rows a round costs more than its alphas, so it tries more."""
        known = None
        if self.alphas is None and self._scorer() is None and fitter.data.n_rows < 10_000:
            with suppress(InputError):
                known = self._left_out(fitter, _LIKELY_ALPHAS, routed)

        def left_out(alphas: Floats) -> tuple[Floats, Floats | None]:
            if known is None or alphas[0] < _LIKELY_ALPHAS[0] or alphas[-1] > _LIKELY_ALPHAS[-1]:
                return self._left_out(fitter, alphas, routed)
            at, (losses, results) = _LIKELY_ALPHAS.searchsorted(alphas), known
            return losses[..., at], None if results is None else results[..., at]

        return left_out

    def _left_out(
        self, fitter: Fitter, alphas: Floats, routed: Routed
    ) -> tuple[Floats, Floats | None]:
        """Losses as (rows or 1, targets or 1, alphas), and ``cv_results_`` if it is wanted."""
        rows, scorer, weight = fitter.data.resident, self._scorer(), fitter.totals.weight
        keep = self.store_cv_results or scorer is not None or self.rule == "1se"
        if keep and rows is None:
            raise InputError(
                "store_cv_results, scoring and rule='1se' need a value for every row; "
                "on Dask, leave them out or give cv a number of folds"
            )
        errors, residuals = leave_one_out(fitter, alphas / weight, keep)
        losses, results = errors.T[None] * (weight / fitter.data.n_rows), None
        if residuals is not None:
            assert rows is not None
            if scorer is not None:
                if self.rule == "1se":
                    raise InputError("rule='1se' with a scoring needs cv to be a number of folds")
                y = targets(rows._replace(offset=None)).T
                results = y[:, :, None] - residuals.T
                losses = -self._scored(scorer, y, results, routed)[None]
                return losses, results if self.store_cv_results else None
            results = residuals.T**2 * rows.weights[:, None, None]
            losses = results if self.rule == "1se" else losses
        losses = losses if self.alpha_per_target else losses.mean(axis=1, keepdims=True)
        return losses, results if self.store_cv_results else None

    def _scored(self, scorer: Any, y: Floats, predictions: Floats, routed: Routed) -> Floats:
        count = y.shape[1]
        groups: Any = range(count) if self.alpha_per_target or count == 1 else [slice(None)]
        return np.array(
            [
                [
                    scorer(_Echo(), each[:, t], y[:, t], **routed.score)
                    for each in predictions.transpose(2, 0, 1)
                ]
                for t in groups
            ]
        )


class _Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Hands a scorer predictions that are already made."""

    def predict(self, predictions: Array) -> Array:
        return predictions


def _variance(data: Dataset) -> float:
    """Of the target, in a data set that is not resident; 0 if it has no weight."""
    weight, total = data.reduce(lambda rows: (rows.weights.sum(), rows.weights @ rows.y), cost=0)
    if not weight:
        return 0.0
    mean = total / weight
    variance = data.reduce(lambda rows: rows.weights @ (rows.y - mean) ** 2, cost=0) / weight
    return float(variance) if variance > 1e-28 * mean**2 else 0.0


def _r2(estimator: Any, X: Any, y: Array, sample_weight: Floats) -> Any:
    return estimator.score(X, y, sample_weight)


def _decades(alphas: Floats) -> Floats:
    """Powers of ten, without the rounding that they picked up."""
    return np.array([float(f"{alpha:.0e}") for alpha in alphas])
