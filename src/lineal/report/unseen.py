"""Predictions for a report's rows, none of them by a model that was fitted to that row."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.data.rows import spread_evenly
from lineal.report.predictions import Predictions
from lineal.report.subjects import outcome_of, responses
from lineal.selection.curves import Study
from lineal.tables.fitting.heldout import Fitted
from lineal.tables.metrics import Scores, Tally, constant_margins, summarise, tally
from lineal.tables.model_file import ModelFile
from lineal.tables.scoring import level_effects
from lineal.tables.target import Target

MOST_MARGINS = 1_000_000  # a larger table is sampled, since plots would look no different
_SAME = 0.01  # margins this close, in their standard deviations, came from the same rows


@dataclass(frozen=True)
class Unseen:
    """``scores`` are those of the saved model, where the table is not its training table."""

    predictions: Predictions
    scores: Scores | None
    sampled: bool


def unseen_predictions(content: ModelFile, study: Study) -> Unseen:
    """The training table is predicted fold by fold, by refits; any other by the model itself."""
    target, data, saved = content.target, study.data, _saved(content, study)
    share, scores = min(MOST_MARGINS / target.outputs / data.n_rows, 1.0), None
    models = _refits(content, study, saved)
    if models is None:
        models = [(saved, study.everything, target)]
        tallies = data.reduce(partial(_tallies, target, saved.intercept, saved.coef))
        scores = summarise(target, [tallies[0]], [tallies[1]])
    fits = [(fitted.intercept, fitted.coef, test, own) for fitted, test, own in models]
    parts = data.reduce(partial(_predict, fits, share))
    actual, predicted, weights = (np.concatenate(side) for side in zip(*parts, strict=True))
    return Unseen(Predictions(outcome_of(target), actual, predicted, weights), scores, share < 1)


def _saved(content: ModelFile, study: Study) -> Fitted:
    """An unseen level sets no indicator here, so zero must mean an average level."""
    (intercept, coef), recipe = content.arrays(), content.recipe
    for category, span in zip(recipe.categories, recipe.spans(), strict=True):
        average = level_effects(category, coef[span])[-1]
        intercept, coef[span] = intercept + average, coef[span] - average
    return Fitted(study.data, intercept, np.ascontiguousarray(coef.T), study.everything)


def _refits(
    content: ModelFile, study: Study, saved: Fitted
) -> list[tuple[Fitted, Array, Target]] | None:
    """A model for each held-out fold; or None, if these rows would not give the saved model."""
    if study.data.n_rows != content.training.rows:
        return None
    cv, target, models = study.validation(), content.target, []
    whole = replace(saved, intercept=cv.path.levels[0], coef=np.atleast_2d(cv.path.coef(0)))
    if content.training.converged and not _alike(saved, whole):
        return None
    for path, (train, test) in zip(cv.fold_paths, study.usable, strict=True):
        fitted = Fitted(study.data, path.levels[0], np.atleast_2d(path.coef(0)), train)
        own = structs.replace(target, smearing=fitted.smearing()) if target.log else target
        models.append((fitted, test, own))
    return models


def _alike(saved: Fitted, whole: Fitted) -> bool:
    pairs = [(one.intercept, one.coef) for one in (saved, whole)]
    mine, theirs = np.hstack(saved.data.reduce(partial(_some_margins, pairs)))
    if mine.shape[1] > 1:  # Adding a number to every class's margin changes nothing.
        mine, theirs = (one - one.mean(axis=1, keepdims=True) for one in (mine, theirs))
    return bool(np.abs(mine - theirs).max() <= _SAME * mine.std() + 1e-9 * np.abs(mine).max())


def _some_margins(pairs: list[tuple[Floats, Floats]], rows: Rows) -> list[Floats]:
    block = rows.block.take(spread_evenly(200, rows.block.n_rows))
    return [np.array([block.times(coef, intercept).T for intercept, coef in pairs])]


def _actual(target: Target, y: Floats) -> Array:
    return y.astype(np.intp) if target.classes else np.exp(y) if target.log else y


def _predict(
    fits: list[tuple[Floats, Floats, Array, Target]], share: float, rows: Rows
) -> list[tuple[Array, Floats, Floats]]:
    parts = []
    for intercept, coef, test, target in fits:
        tested = np.flatnonzero(test[rows.fold] & (rows.weights > 0))
        kept = tested[spread_evenly(math.ceil(share * len(tested)), len(tested))]
        predicted = responses(target, rows.block.times(coef, intercept).T[kept])
        parts.append((_actual(target, rows.y[kept]), predicted, rows.weights[kept]))
    return parts


def _tallies(target: Target, intercept: Floats, coef: Floats, rows: Rows) -> tuple[Tally, Tally]:
    y, means = _actual(target, rows.y), [one.share for one in target.classes] or [target.mean]
    margins = rows.block.times(coef, intercept).T, constant_margins(target, np.array(means), len(y))
    return tally(target, margins[0], y, rows.weight), tally(target, margins[1], y, rows.weight)
