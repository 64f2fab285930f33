"""Choosing the penalty and the degree by cross-validation, and again without each scoring fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lineal.data import Dataset
from lineal.errors import InputError
from lineal.inference.firth import FirthFitter
from lineal.selection import CrossValidation, OuterFit, Split, cross_validate, nested_score
from lineal.selection.curves import Study
from lineal.solvers import Settings
from lineal.solvers.limits import refuse_too_wide
from lineal.tables.fitting.options import Options
from lineal.tables.fitting.problem import Labelled, settings_for
from lineal.tables.model_file import Penalty
from lineal.tables.recipe import MAX_POLYNOMIAL_TERMS, Recipe

MAX_COEFFICIENTS = 5_000_000
# With more rows for each term than this, the kind of penalty hardly matters.
ROWS_A_TERM = 100
MANY_ROWS = 100_000
# A later, more complex candidate must lower the loss by this share, or noise would often pick it.
WORTHWHILE = 0.002
AUTO_DEGREES = 10
AUTO_TERMS = 500
# Rows enough for a held-out score: in all, and in the rarest class.
SCORING_ROWS, SCORING_CLASS_ROWS = 20_000, 1_000


@dataclass(frozen=True)
class Candidate:
    """One kind of penalty at one degree, cross-validated."""

    recipe: Recipe
    penalty: Penalty
    l1_ratio: float
    data: Dataset
    cv: CrossValidation
    outer: list[OuterFit]

    @property
    def loss(self) -> float:
        return float(self.cv.mean_losses[self.cv.best])

    def problems(self) -> list[str]:
        """Why the chosen fit, or a fit that scored it, is not known to be at its optimum."""
        if not self.cv.path.converged[self.cv.best]:
            return self.cv.path.problems[:1]
        failed = (path for path in self.cv.fold_paths if not path.converged[self.cv.best])
        return [f"in a cross-validation fold, {path.problems[0]}" for path in failed][:1]


def search(
    labelled: Labelled, recipe: Recipe, splits: list[Split], options: Options
) -> list[Candidate]:
    """Every candidate that the options leave open, simplest first."""
    rows, outer = int(labelled.class_rows.sum()), _scoring_splits(labelled, splits)
    candidates: list[Candidate] = []
    for degree in _degrees(recipe, rows, options):
        expanded = recipe.with_degree(degree)
        _check_size(expanded, labelled, options)
        if not labelled.is_resident(expanded):
            for penalty in _penalties(options, expanded, rows):
                kind = Settings(l1_ratio=_l1_ratio(penalty, labelled))
                refuse_too_wide(kind, expanded.width, labelled.target.outputs, penalised=True)
        data = labelled.dataset(expanded)
        for penalty in _penalties(options, expanded, rows):
            l1_ratio = _l1_ratio(penalty, labelled)
            settings = settings_for(labelled, expanded, l1_ratio, penalised=penalty != "none")
            alphas = _alphas(penalty, labelled, expanded, options)
            if options.firth:
                cv = Study(data, settings, 0.0, splits, fitter=FirthFitter).validation()
            else:
                ratio = 0.1 ** _decades(penalty)
                cv = cross_validate(data, settings, alphas, options.rule, splits, ratio=ratio)
            candidates.append(
                Candidate(expanded, penalty, l1_ratio, data, cv, nested_score(cv, outer))
            )
        # Two degrees without gain, not one, since an odd function gains nothing from squares.
        if degree >= candidates[best([one.loss for one in candidates])].recipe.degree + 2:
            break
    return candidates


def best(losses: Sequence[float]) -> int:
    chosen = 0
    for index, loss in enumerate(losses):
        if loss < losses[chosen] * (1 - WORTHWHILE) - 1e-12 * losses[0]:
            chosen = index
    return chosen


def _degrees(recipe: Recipe, rows: int, options: Options) -> list[int]:
    if options.degree != "auto":
        if options.degree > 1 and not recipe.numbers:
            raise InputError("--degree expands numeric columns, and there are none; leave it out")
        return [int(options.degree)]
    most = min(AUTO_TERMS, rows // 2)
    widths = {d: recipe.with_degree(d).numeric_width for d in range(2, AUTO_DEGREES + 1)}
    # Squares and pairs are worth a try even where only a penalty makes them possible.
    limits = {2: most if options.unpenalised else MAX_POLYNOMIAL_TERMS}
    return [1, *(d for d, width in widths.items() if 0 < width <= limits.get(d, most))]


def _penalties(options: Options, recipe: Recipe, rows: int) -> list[Penalty]:
    if options.unpenalised:
        return ["none"]
    if options.penalty != "auto":
        return [options.penalty]
    # The lasso pays by dropping useless columns, so a category counts once, whatever its levels.
    crowded = rows < ROWS_A_TERM * (recipe.numeric_width + len(recipe.categories))
    return ["ridge", "lasso"] if options.alpha is None and crowded else ["ridge"]


def _decades(penalty: Penalty) -> int:
    """The first grid's span. Small alphas cost the most, and the grid grows if they are needed."""
    return 5 if penalty == "ridge" else 2


def _alphas(
    penalty: Penalty, labelled: Labelled, recipe: Recipe, options: Options
) -> int | list[float]:
    """The alpha that was asked for, or how many to try."""
    if penalty == "none" or options.alpha is not None:
        return [float(options.alpha or 0)]
    rows, decades = int(labelled.class_rows.sum()), _decades(penalty)
    # For classes each alpha costs passes over the rows, and with many rows the loss is flat
    # around the best one. The 1se rule looks at the slope instead, so it keeps the fine grid.
    flat = rows > max(MANY_ROWS, ROWS_A_TERM * recipe.width) and options.rule == "min"
    if not (flat and labelled.target.classes):
        return 1 + decades * (3 if penalty == "ridge" else 10)
    # Ridge at alpha is a normal prior of variance 1 / (alpha rows) on each log odds ratio.
    return (
        [precision / rows for precision in (1000, 100, 10, 1)]
        if penalty == "ridge"
        else 1 + decades * 3
    )


def _l1_ratio(penalty: Penalty, labelled: Labelled) -> float:
    """The elastic net is half and half for a target of unit spread, whatever its own units.

    Scaling y by s scales the L1 term's proper weight by s and leaves the L2 term's alone.
    """
    if penalty != "elastic-net":
        return float(penalty == "lasso")
    spread = 1.0 if labelled.target.log else labelled.target.sd
    return spread / (1 + spread)


def _scoring_splits(labelled: Labelled, splits: list[Split]) -> list[int]:
    """The splits that give the held-out score: all, unless a few hold plenty of rows."""
    folds = list(range(len(splits)))
    if labelled.folds.kind == "time":
        return folds[1:]  # the first has no earlier fold with which to choose its penalty
    if labelled.folds.kind == "group" or not labelled.target.classes:
        return folds  # least squares refits from sums, at no cost
    rows = labelled.class_rows
    share = max(SCORING_ROWS / rows.sum(), SCORING_CLASS_ROWS / np.min(rows))
    return folds[: math.ceil(share * len(folds))]


def _check_size(recipe: Recipe, labelled: Labelled, options: Options) -> None:
    if recipe.degree > 1 and recipe.numeric_width > MAX_POLYNOMIAL_TERMS:
        raise InputError(
            f"--degree {options.degree} on {len(recipe.numbers):,} numeric columns makes "
            f"{recipe.numeric_width:,} terms, over the limit of {MAX_POLYNOMIAL_TERMS:,}; "
            "lower it, or choose fewer --features"
        )
    if (count := recipe.width * labelled.target.outputs) > MAX_COEFFICIENTS:
        raise InputError(
            f"the model would have {count:,} coefficients, over the limit of "
            f"{MAX_COEFFICIENTS:,}; choose fewer --features"
        )
