"""Effects on one scale for numbers and categories, and in steps that people can picture."""

import math
import sys
from collections import defaultdict

import numpy as np

from lineal.tables.model_file import ModelFile
from lineal.tables.recipe import Number


def readable_step(number: Number) -> float:
    """The power of ten nearest to the column's standard deviation; 1 for a 0/1 column."""
    if (number.low, number.high) == (0, 1) or 0.2 <= number.sd < 5:
        return 1.0
    return float(f"1e{round(math.log10(number.sd))}")


@np.errstate(over="ignore", invalid="ignore")
def column_importance(content: ModelFile) -> dict[str, float]:
    """For each column, the standard deviation over the training rows of its part of the margin.

    It depends on neither a number's units nor a category's reference. With several classes it is
    the root mean square over them, of differences from their mean.
    """
    recipe, coef = content.recipe, content.arrays()[1]
    if coef.shape[1] > 1:
        coef = coef - coef.mean(axis=1, keepdims=True)
    parts: dict[str, list[float]] = defaultdict(list)
    sizes = np.abs(coef[:, 0]) if coef.shape[1] == 1 else np.hypot.reduce(coef, axis=1)
    sizes = (sizes / math.sqrt(coef.shape[1])).tolist()
    for number, size in zip(recipe.numbers, sizes, strict=False):
        parts[number.column].append(content.importance.get(number.column, size * number.sd))
    for number, size in zip(recipe.flagged, sizes[recipe.numeric_width :], strict=False):
        share = min(number.missing / max(content.training.rows, 1), 1.0)
        parts[number.column].append(size * math.sqrt(share * (1 - share)))
    for category, span in zip(recipe.categories, recipe.spans(), strict=True):
        effects = (coef[span] - category.shares @ coef[span]) * np.sqrt(category.shares)[:, None]
        parts[category.column].append(math.hypot(*effects.ravel()) / math.sqrt(coef.shape[1]))
    # Always finite, even in an edited file, because bars are drawn as shares of the largest.
    found = {column: min(sys.float_info.max, math.hypot(*some)) for column, some in parts.items()}
    return dict(sorted(found.items(), key=lambda pair: -pair[1]))
