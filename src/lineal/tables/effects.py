"""A model's coefficients as people read them: in the data's units, against named references."""

from collections import Counter, defaultdict
from itertools import product
from math import comb, prod

import numpy as np
import polars as pl

from lineal.arrays import Floats
from lineal.tables.model_file import ModelFile
from lineal.tables.recipe import Recipe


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


def coefficient_table(content: ModelFile) -> pl.DataFrame:
    """The table that ``Model.coefficients`` describes."""
    recipe, target = content.recipe, content.target
    intercept, coef = content.arrays()
    columns, references, rows, spreads = zip(*_describe_terms(content), strict=True)
    sizes = np.abs(coef) * np.array(spreads)[:, None]
    intercept, coef = in_data_units(recipe, intercept, coef)
    kept = np.ones(1 + recipe.width, dtype=bool)
    kept[[1 + index for index in recipe.references()]] = False
    terms = pl.DataFrame(
        {
            "term": ["(intercept)", *recipe.terms()],
            "column": pl.Series([None, *columns], dtype=pl.String),
            "reference": pl.Series([None, *references], dtype=pl.String),
            "rows": pl.Series([None, *rows], dtype=pl.Int64),
        }
    )
    tables = []
    for output in range(target.outputs):
        values = np.append(intercept[output], coef[:, output])
        table = terms.with_columns(coef=values, size=pl.Series([None, *sizes[:, output].tolist()]))
        if target.family == "multinomial":
            table = table.with_columns(pl.lit(target.labels[output]).alias("class"))
        if target.family == "binomial":
            table = table.with_columns(odds_ratio=pl.col("coef").exp())
        tables.append(table.filter(kept))
    order = ["term", "class", "coef", "odds_ratio", "size", "column", "reference", "rows"]
    return pl.concat(tables).select(name for name in order if name in tables[0].columns)


def _describe_terms(content: ModelFile) -> list[tuple[str | None, str | None, int | None, float]]:
    """For each term: its column, its reference level, its rows and its standard deviation."""
    recipe, total = content.recipe, max(content.training.rows, 1)

    def spread(rows: int) -> float:
        return float(np.sqrt(rows / total * max(1 - rows / total, 0)))

    described: list[tuple[str | None, str | None, int | None, float]] = []
    for term in recipe.products():
        number = recipe.numbers[term[0]]
        column = number.column if len(set(term)) == 1 else None
        described.append((column, None, None, number.sd if recipe.degree == 1 else 1.0))
    described += [(one.column, None, one.missing, spread(one.missing)) for one in recipe.flagged]
    for category in recipe.categories:
        reference = category.levels[0].label
        described += [
            (category.column, reference, one.rows, spread(one.rows)) for one in category.levels
        ]
    return described
