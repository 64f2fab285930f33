"""A model's coefficients as people read them: in the data's units, against named references."""

from collections import Counter, defaultdict
from itertools import product
from math import comb, prod

import numpy as np
import polars as pl

from lineal.arrays import Floats
from lineal.tables.importance import column_importance, readable_step
from lineal.tables.model_file import ModelFile
from lineal.tables.recipe import Recipe
from lineal.tables.uncertainty import error_columns

_ORDER = ["term", "class", "coef", "debiased", "std_error", "p_value", "lower", "upper"]
_ORDER += ["odds_ratio", "per", "effect", "size", "importance", "column", "reference", "rows"]


def in_data_units(recipe: Recipe, intercept: Floats, coef: Floats) -> tuple[Floats, Floats]:
    """Multiply out a polynomial in z = (x - mean) / sd into one in x. The map is linear.

    The result is for reading only: far from zero its terms cancel, so predictions use z.
    """
    if recipe.degree == 1:
        return intercept, coef
    products = recipe.products()
    slopes = np.array([1 / number.sd for number in recipe.numbers])
    shifts = np.array([-number.mean / number.sd for number in recipe.numbers])
    plain: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros_like(intercept))
    with np.errstate(all="ignore"):  # a power of extreme units may have no float
        for term, value in zip(products, coef, strict=False):
            powers = Counter(term)
            for kept in product(*(range(power + 1) for power in powers.values())):
                parts = list(zip(powers, powers.values(), kept, strict=True))
                factor = prod(
                    comb(n, k) * slopes[j] ** k * shifts[j] ** (n - k) for j, n, k in parts
                )
                plain[tuple(j for j, _, k in parts for _ in range(k))] += factor * value
    expanded = [plain[term] for term in products]
    return intercept + plain[()], np.array([*expanded, *coef[len(products) :]])


@np.errstate(over="ignore", invalid="ignore")  # A figure too large for a float shows as infinite.
def coefficient_table(content: ModelFile) -> pl.DataFrame:
    """The table that ``Model.coefficients`` describes."""
    recipe, target, errors = content.recipe, content.target, content.uncertainty.errors
    intercept, coef = content.arrays()
    columns, references, spreads = zip(*_describe_terms(content), strict=True)
    sizes = np.abs(coef) * np.array(spreads)[:, None]
    values, debiased = np.vstack(in_data_units(recipe, intercept, coef)).T, None
    if errors and errors.debiasing:
        step = np.reshape(errors.debiasing, values.shape).T
        debiased = np.vstack(in_data_units(recipe, intercept + step[0], coef + step[1:])).T
    beside = error_columns(errors, values, debiased)
    kept = np.ones(1 + recipe.width, dtype=bool)
    kept[[1 + index for index in recipe.references()]] = False
    importance, steps = column_importance(content), [readable_step(one) for one in recipe.numbers]
    # In a polynomial no term can be raised by itself.
    per = [*(steps if recipe.degree == 1 else []), *[None] * recipe.width][: recipe.width]
    terms = pl.DataFrame(
        {
            "term": ["(intercept)", *recipe.terms()],
            "per": pl.Series([None, *per], dtype=pl.Float64),
            "importance": pl.Series([None, *map(importance.get, columns)], dtype=pl.Float64),
            "column": pl.Series([None, *columns], dtype=pl.String),
            "reference": pl.Series([None, *references], dtype=pl.String),
            "rows": pl.Series([None, *term_rows(recipe)], dtype=pl.Int64),
        }
    )
    tables = []
    for output in range(target.outputs):
        table = terms.with_columns(
            *(pl.Series(name, one[output], nan_to_null=True) for name, one in beside.items()),
            coef=values[output],
            size=pl.Series([None, *sizes[:, output].tolist()]),
        ).with_columns(effect=pl.col("coef") * pl.col("per").fill_null(1.0))
        if target.family == "multinomial":
            table = table.with_columns(pl.lit(target.labels[output]).alias("class"))
        if target.family == "binomial":
            table = table.with_columns(odds_ratio=pl.col("coef").exp())
        tables.append(table.filter(kept))
    return pl.concat(tables).select(name for name in _ORDER if name in tables[0].columns)


def term_rows(recipe: Recipe) -> list[int | None]:
    """The training rows of each flag and level, after None for each numeric term."""
    levels = [level.rows for category in recipe.categories for level in category.levels]
    return [*[None] * recipe.numeric_width, *(one.missing for one in recipe.flagged), *levels]


def _describe_terms(content: ModelFile) -> list[tuple[str | None, str | None, float]]:
    """For each term: its column, its reference level and its standard deviation."""
    recipe, total = content.recipe, max(content.training.rows, 1)

    def spread(rows: int) -> float:
        return float(np.sqrt(rows / total * max(1 - rows / total, 0)))

    described: list[tuple[str | None, str | None, float]] = []
    for term in recipe.products():
        number = recipe.numbers[term[0]]
        column = number.column if len(set(term)) == 1 else None
        described.append((column, None, number.sd if recipe.degree == 1 else 1.0))
    described += [(one.column, None, spread(one.missing)) for one in recipe.flagged]
    for category in recipe.categories:
        reference = category.levels[0].label
        described += [(category.column, reference, spread(one.rows)) for one in category.levels]
    return described
