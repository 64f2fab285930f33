"""Scoring new rows batch by batch, with NumPy alone, and counting what the model has not seen."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from lineal.arrays import CodedMatrix, Floats
from lineal.errors import InputError
from lineal.progress import stage
from lineal.tables.model_file import ModelFile
from lineal.tables.names import Names, counted, listed, split_names
from lineal.tables.reading import Table, is_libsvm, open_table, read_libsvm
from lineal.tables.recipe import UNSEEN, Category, Number, Recipe, as_numbers, as_text


class DataWarning(UserWarning):
    """Something about the rows, such as an unseen level, bears on how far to trust a result."""


def level_effects(category: Category, coef: Floats) -> Floats:
    """Each level's coefficients, then those of an unseen level: the training rows' average."""
    return np.vstack([coef, (category.shares[:, None] * coef).sum(axis=0)])


def margins(recipe: Recipe, intercept: Floats, coef: Floats, X: CodedMatrix) -> Floats:
    """The linear predictor, (rows, outputs).

    Terms are added one by one, not by a matrix product, so that a row's result is the same to the
    last bit in any batch.
    """
    total = np.repeat(intercept[:, None], len(X.codes), axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        for (first, *others), weights in zip(recipe.products(), coef, strict=False):
            if weights.any():
                values = X.numeric[:, first]
                for other in others:
                    values = values * X.numeric[:, other]
                total += weights[:, None] * values
    flags = coef[recipe.numeric_width :][: len(recipe.flagged)]
    effects = [np.array([flag, np.zeros_like(flag)]) for flag in flags]
    effects += map(level_effects, recipe.categories, (coef[span] for span in recipe.spans()))
    for effect, codes in zip(effects, X.codes.T, strict=True):
        total += effect.T.take(codes, axis=1)  # a code of -1 takes the last entry
    return total.T


@dataclass
class Surprises:
    """Counts of rows unlike any in training, by (column, what is new about them)."""

    rows: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[tuple[str, str], str] = field(default_factory=dict)

    def __add__(self, other: "Surprises") -> "Surprises":
        return Surprises(self.rows + other.rows, other.examples | self.examples)

    def count(self, recipe: Recipe, frame: pl.DataFrame, X: CodedMatrix) -> None:
        for number in recipe.numbers:
            self._count_number(number, frame[number.column])
        for category, codes in zip(
            recipe.categories, X.codes.T[len(recipe.flagged) :], strict=True
        ):
            if (unseen := codes == UNSEEN).any():
                cells = as_text(frame[category.column], category.part).filter(unseen)
                self._add(category.name, "level", cells.drop_nulls())
                if not category.part:
                    self._add(category.name, "missing level", cells.filter(cells.is_null()))

    def _count_number(self, number: Number, cells: pl.Series) -> None:
        if cells.has_nulls() and not number.missing:
            self._add(number.column, "missing", cells.filter(cells.is_null()))
        values, width = as_numbers(cells), number.high - number.low
        if (far := (values < number.low - width) | (values > number.high + width)).any():
            self._add(number.column, "far", cells.filter(far))

    def _add(self, column: str, what: str, cells: pl.Series) -> None:
        if len(cells):
            self.rows[column, what] += len(cells)
            first = cells[0]
            example = listed([first]) if isinstance(first, str) else str(first)
            self.examples.setdefault((column, what), example.removesuffix(".0"))

    def report(self, strict: bool) -> None:
        """Warn once for each count; with ``strict``, refuse instead."""
        found = [
            (f"column {key[0]!r}: {counted(rows, 'row')} with ", *_SURPRISES[key[1]], key)
            for key, rows in self.rows.items()
        ]
        faults = [start + what.format(self.examples[key]) for start, what, _, key in found]
        if strict and faults:
            more = f"; and {len(faults) - 3} more" if len(faults) > 3 else ""
            raise InputError(f"{'; '.join(faults[:3])}{more}; correct them, or drop --strict")
        for fault, (_, _, action, _) in zip(faults, found, strict=True):
            warnings.warn(f"{fault}; {action}", DataWarning, stacklevel=4)


_SURPRISES = {
    "level": ("a level unseen in training, such as {}", "scored as an average level"),
    "missing level": ("a missing value, where training had none", "scored as an average level"),
    "missing": ("a missing value, where training had none", "filled with the training mean"),
    "far": ("a value far outside the training range, such as {}", "the model extrapolates"),
}


@dataclass(frozen=True)
class Scored:
    """One batch: its margins, its kept columns as typed, and its target if that was asked for."""

    margins: Floats
    kept: pl.DataFrame
    target: pl.Series | None
    encoded: Any  # a CodedMatrix, or a LIBSVM file's sparse matrix
    weight: Floats | None = None  # if asked for, and both the fit and these rows have weights


def score(
    content: ModelFile,
    source: Any,
    surprises: Surprises,
    *,
    keep: Names | None = None,
    with_target: bool = False,
    with_weight: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Iterator[Scored]:
    """Every row of ``source``, in order."""
    recipe, target = content.recipe, content.target
    if is_libsvm(source):
        yield _score_sparse(content, source, keep)
        return
    kinds = {**recipe.kinds, **({target.column: target.kind} if with_target else {})}
    columns, weight = list(kinds), content.training.weight if with_weight else None
    if weight:
        kinds[weight] = "number"
    told = {name: content.training.options.get(name) for name in ("dates", "decimal")}
    table = open_table(source, encoding, sheet, kinds, (), content.spellings, **told)
    _require(table, columns)
    weight = weight if weight and not table.lacking([weight]) else None
    kept = kept_names([table.find(name) for name in split_names(keep, table.names)], content)
    intercept, coef = content.arrays()
    done = 0
    with stage("scoring", table.estimate_rows()) as advance:
        for frame, text in table.batches_with_text(list(kinds) if weight else columns, kept):
            X = recipe.encode(frame)
            surprises.count(recipe, frame, X)
            values = _finite(margins(recipe, intercept, coef, X), done)
            known = frame[target.column] if with_target else None
            weights = _weights(weight, frame, target.column, done) if weight else None
            done += frame.height
            advance(frame.height)
            yield Scored(values, text, known, X, weights)


def weight_faults(
    column: str, weight: pl.Series, labelled: pl.Series
) -> dict[tuple[str, str], pl.Series]:
    """The rows that have each fault of a weight, by its description and its remedy."""
    weight = weight.alias("")
    return {
        (f"--weight {column!r} is missing or negative", "correct it, or remove the row"): (
            labelled & (weight < 0).fill_null(True)
        ),
        (f"--weight {column!r} is over 1e200", "rescale the column"): (
            labelled & (weight > 1e200).fill_null(False)
        ),
    }


def _weights(column: str, frame: pl.DataFrame, target: str, before: int) -> Floats:
    labelled = frame[target].alias("").is_not_null()
    for (problem, remedy), rows in weight_faults(column, frame[column], labelled).items():
        if rows.any():
            raise InputError(f"{problem} in data row {before + rows.arg_true()[0] + 1:,}; {remedy}")
    return as_numbers(frame[column])


def kept_names(names: list[str], content: ModelFile) -> list[str]:
    if clashes := [name for name in names if name in content.target.output_names()]:
        raise InputError(f"--keep {listed(clashes)} is also an output's name; rename that column")
    return list(dict.fromkeys(names))


def _require(table: Table, columns: list[str]) -> None:
    """Name all the missing columns at once; a single one gets the reader's suggestion."""
    if len(lacking := table.lacking(columns)) > 1:
        names = listed(lacking, most=10)
        raise InputError(f"the table lacks {len(lacking)} columns that the model needs: {names}")
    if lacking:
        table.find(lacking[0])


def _score_sparse(content: ModelFile, source: Any, keep: Names | None) -> Scored:
    recipe = content.recipe
    names = [number.column for number in recipe.numbers]
    if recipe.width != len(names) or not all(name.isdecimal() for name in names):
        raise InputError(f"a LIBSVM file lacks the model's columns: {listed(list(recipe.kinds))}")
    kept = split_names(keep)
    if kept not in ([], [content.target.column]):
        raise InputError(f"--keep can name only {content.target.column!r} in a LIBSVM file")
    matrix, labels, _ = read_libsvm(source, names)
    intercept, coef = content.arrays()
    text = as_text(labels).str.strip_suffix(".0").to_frame(kept[0]) if kept else pl.DataFrame()
    return Scored(_finite(matrix @ coef + intercept, 0), text, labels, matrix)


def _finite(values: Floats, before: int) -> Floats:
    if not np.isfinite(values).all():
        row = before + int(np.isfinite(values).all(axis=1).argmin()) + 1
        raise InputError(f"data row {row:,} has values too large to score; correct or remove it")
    return values
