"""Intervals for a saved model's predictions, with NumPy alone."""

import math
from typing import Any

import numpy as np
import polars as pl

from lineal.arrays import CodedMatrix, Floats
from lineal.errors import InputError
from lineal.inference.distributions import checked_level, critical_value
from lineal.inference.intervals import lengths, probability_bounds
from lineal.tables.model_file import ModelFile
from lineal.tables.recipe import UNSEEN
from lineal.tables.scoring import Scored, level_effects, margins
from lineal.tables.target import LARGEST_EXPONENT

_ENTRIES_AT_ONCE = 1 << 17


class Intervals:
    """For a number, where one new observation should fall; for classes, each true probability."""

    def __init__(self, content: ModelFile, level: float) -> None:
        self.content, known, target = content, content.uncertainty, content.target
        level = checked_level(level, "--interval")
        if known.noise is None and known.scatter is None:
            why = (
                known.notes[0] if known.notes else "it has too many terms to save their covariance"
            )
            raise InputError(f"--interval does not apply to this model. {why}")
        df = known.errors and known.errors.df if target.classes else known.scatter_df
        self.critical = critical_value(level, df or math.inf)
        # Each is (1 + terms, outputs * vectors): what `margins` takes, intercepts first.
        shape = (target.outputs, 1 + content.recipe.width, -1)
        factor = known.noise.matrix(shape[0] * shape[1]) if known.noise else np.zeros(shape[:2])
        self.factor = np.hstack(list(factor.reshape(shape)))
        debiasing = known.errors and known.errors.debiasing
        self.debiasing = np.reshape(debiasing, shape[:2]).T if debiasing else None
        self.coef = content.arrays()[1]

    def __call__(self, batch: Scored) -> pl.DataFrame:
        target, count = self.content.target, len(batch.margins)
        step = max(64, _ENTRIES_AT_ONCE // self.factor.shape[1])
        parts = [self._bounds(batch, slice(top, top + step)) for top in range(0, count or 1, step)]
        names = ["lower", "upper", "mean_lower", "mean_upper"]
        if target.outputs > 1:
            names = [f"{side}_{label}" for side in names[:2] for label in target.labels]
        table = pl.DataFrame(dict(zip(names, np.vstack(parts).T, strict=False)))
        if clashes := sorted(set(batch.kept.columns) & set(table.columns)):
            raise InputError(f"--keep {clashes[0]!r} is also an output's name; rename that column")
        return table

    @np.errstate(over="ignore", invalid="ignore")
    def _bounds(self, batch: Scored, part: slice) -> Floats:
        content, X, fitted = self.content, batch.encoded, batch.margins[part]
        is_coded = isinstance(X, CodedMatrix)
        X = CodedMatrix(X.numeric[part], X.codes[part], X.levels) if is_coded else X[part]
        outputs = content.target.outputs
        noise = self._times(X, self.factor).reshape(-1, outputs, self.factor.shape[1] // outputs)
        noise = np.dstack([noise, *self._unseen(X)]) if is_coded else noise
        if content.target.classes:
            centre = fitted + (0 if self.debiasing is None else self._times(X, self.debiasing))
            lower, upper = probability_bounds(centre, noise, self.critical)
            shown = content.target.probabilities(fitted)
            # A bound that overflowed rules nothing out.
            lower, upper = np.nan_to_num(lower, nan=0.0), np.nan_to_num(upper, nan=1.0)
            return np.hstack([np.minimum(lower, shown), np.maximum(upper, shown)])
        error = lengths(noise)
        far = self.critical * np.hypot(error, content.uncertainty.scatter or 0.0)
        bounds = [fitted - far, fitted + far]
        if content.target.log:
            return np.asarray(np.exp(np.minimum(np.hstack(bounds), LARGEST_EXPONENT)))
        if content.training.alpha == 0 and content.uncertainty.noise:
            near = self.critical * error
            bounds += [fitted - near, fitted + near]
        return np.hstack(bounds)

    def _times(self, X: Any, vectors: Floats) -> Floats:
        if isinstance(X, CodedMatrix):
            return margins(self.content.recipe, vectors[0], vectors[1:], X)
        return np.asarray(X @ vectors[1:] + vectors[0])

    def _unseen(self, X: CodedMatrix) -> list[Floats]:
        """An unseen level may be like any of the others, so their spread adds to its noise."""
        recipe, extra = self.content.recipe, []
        all_codes = X.codes.T[len(recipe.flagged) :]
        for category, span, codes in zip(recipe.categories, recipe.spans(), all_codes, strict=True):
            if (unseen := codes == UNSEEN).any():
                effects = level_effects(category, self.coef[span])
                spread = np.sqrt(category.shares)[:, None] * (effects[:-1] - effects[-1])
                extra.append(unseen[:, None, None] * np.transpose(np.linalg.qr(spread, mode="r")))
        return extra
