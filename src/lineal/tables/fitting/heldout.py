"""Scoring each fold with a model that was tuned and fitted without it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.tables.metrics import Scores, Tally, constant_margins, summarise, tally
from lineal.tables.target import LARGEST_EXPONENT, Target


@dataclass(frozen=True)
class Fitted:
    """Coefficients, (outputs, terms), with their data set and the folds they were fitted on."""

    data: Dataset
    intercept: Floats
    coef: Floats
    train: Array

    def smearing(self) -> float:
        """The mean of exp(residual) over the training rows of a logged target."""
        task = partial(_exponential_residuals, self.intercept, self.coef)
        total, weight = self.data.in_folds(self.train).reduce(task)
        return float(total / weight)


def heldout_scores(target: Target, models: Sequence[tuple[int, Fitted]], clustered: bool) -> Scores:
    """The scores of each (fold, model) pair on its fold, beside those of the training mean."""

    def tallies(model: tuple[int, Fitted]) -> tuple[Tally, Tally]:
        fold, fitted = model
        own = replace(target, smearing=fitted.smearing()) if target.log else target
        sums, weight = fitted.data.in_folds(fitted.train).reduce(partial(_target_sums, own), cost=0)
        task = partial(_tally_fold, own, fold, fitted.intercept, fitted.coef, sums / weight)
        return fitted.data.reduce(task)

    data = models[0][1].data  # Rows that are not resident are read once for all the folds.
    pairs = [*map(tallies, models)] if data.resident else data.executor.together(tallies, models)
    return summarise(target, [pair[0] for pair in pairs], [pair[1] for pair in pairs], clustered)


def _in_table_units(target: Target, y: Floats) -> Floats:
    return np.exp(y) if target.log else y


def _exponential_residuals(intercept: Floats, coef: Floats, rows: Rows) -> tuple[float, float]:
    residuals = rows.y - rows.block.times(coef, intercept)[0]
    return rows.weights @ np.exp(np.minimum(residuals, LARGEST_EXPONENT)), rows.weights.sum()


def _target_sums(target: Target, rows: Rows) -> tuple[Floats, float]:
    if target.classes:
        sums = np.bincount(rows.y.astype(np.intp), rows.weights, len(target.classes))
    else:
        sums = np.array([rows.weights @ _in_table_units(target, rows.y)])
    return np.asarray(sums, dtype=float), rows.weights.sum()


def _tally_fold(
    target: Target, fold: int, intercept: Floats, coef: Floats, means: Floats, rows: Rows
) -> tuple[Tally, Tally]:
    tested = rows.fold == fold
    margins = rows.block.times(coef, intercept).T[tested]
    y = _in_table_units(target, rows.y[tested])
    weight = None if rows.weight is None else rows.weight[tested]
    plain = constant_margins(target, means, len(y))
    return tally(target, margins, y, weight), tally(target, plain, y, weight)
