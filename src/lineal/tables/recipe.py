"""The recipe that turns a table's columns into a model's terms. It is saved with the model.

Terms come in the engine's order: numbers and their products, then a flag for each number that had
missing values, then every level of every category.
"""

from collections import Counter
from itertools import combinations_with_replacement
from math import comb
from typing import Annotated, Literal, TypeAlias

import numpy as np
import polars as pl
from msgspec import Meta, Struct
from msgspec.structs import replace

from lineal.arrays import Array, CodedMatrix, Floats
from lineal.tables.names import distinct_names
from lineal.tables.reading import Kind, fold_text

MAX_DEGREE = 10
MAX_POLYNOMIAL_TERMS = 5_000
SECONDS_A_DAY = 86_400
UNSEEN = -1
_FOLDED = fold_text(pl.col("value"))

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**62)]
Positive: TypeAlias = Annotated[float, Meta(gt=0)]
CalendarPart: TypeAlias = Literal["month", "weekday", "hour"]


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of the model file. Its annotations are checked when the file is loaded."""


class Number(Record, frozen=True):
    """A numeric column, or a date as days since 1970. Missing values are filled with the mean."""

    column: str
    mean: float
    sd: Positive
    low: float
    high: float
    missing: Count = 0


class Level(Record, frozen=True):
    """One indicator, set by any of ``values`` (in folded form; None is a missing value).

    ``spellings`` are the training table's forms of them that a database could not fold by itself.
    """

    label: str
    rows: Annotated[int, Meta(ge=1, le=2**62)]
    values: Annotated[list[str | None], Meta(min_length=1)]
    spellings: list[str] = []


class Category(Record, frozen=True):
    """A text or boolean column, or a part of a date. The first level is the reference."""

    column: str
    levels: Annotated[list[Level], Meta(min_length=2)]
    part: CalendarPart | None = None

    @property
    def name(self) -> str:
        return f"{self.column} ({self.part})" if self.part else self.column

    @property
    def shares(self) -> Floats:
        rows = np.array([level.rows for level in self.levels], dtype=float)
        return np.asarray(rows / rows.sum())

    def codes(self, frame: pl.DataFrame) -> Array:
        """Each row's level, or ``UNSEEN``."""
        index = {value: code for code, level in enumerate(self.levels) for value in level.values}
        return look_up(as_text(frame[self.column], self.part), index)


class Recipe(Record, frozen=True):
    """How to read each column that the model uses, and the terms that it becomes."""

    kinds: dict[str, Kind]
    numbers: list[Number]
    categories: list[Category]
    degree: Annotated[int, Meta(ge=1, le=MAX_DEGREE)] = 1

    @property
    def flagged(self) -> list[Number]:
        return [number for number in self.numbers if number.missing]

    @property
    def numeric_width(self) -> int:
        """How many terms the numbers and their products make."""
        return comb(len(self.numbers) + self.degree, self.degree) - 1

    @property
    def width(self) -> int:
        levels = sum(len(category.levels) for category in self.categories)
        return self.numeric_width + len(self.flagged) + levels

    @property
    def levels(self) -> tuple[int, ...]:
        """How many indicators each column of codes stands for."""
        return (1,) * len(self.flagged) + tuple(len(one.levels) for one in self.categories)

    def with_degree(self, degree: int) -> "Recipe":
        return replace(self, degree=degree)

    def products(self) -> list[tuple[int, ...]]:
        """For each numeric term, the numbers that it multiplies."""
        numbers = range(len(self.numbers))
        degrees = range(1, self.degree + 1)
        return [one for degree in degrees for one in combinations_with_replacement(numbers, degree)]

    def spans(self) -> list[slice]:
        """For each category, where its levels lie among the terms."""
        start = self.numeric_width + len(self.flagged)
        spans = []
        for category in self.categories:
            spans.append(slice(start, start + len(category.levels)))
            start += len(category.levels)
        return spans

    def references(self) -> list[int]:
        return [span.start for span in self.spans()]

    def terms(self, standardised: bool = False) -> list[str]:
        """Every term's name. With ``standardised``, a centred and scaled x is written z(x)."""
        bases = [
            f"{number.column} (days)" if self.kinds[number.column] == "date" else number.column
            for number in self.numbers
        ]
        bases = [f"z({base})" for base in bases] if standardised else bases
        names = [
            "*".join(bases[j] + (f"^{power}" if power > 1 else "") for j, power in powers.items())
            for powers in map(Counter, self.products())
        ]
        names += [f"{number.column} (missing)" for number in self.flagged]
        names += [f"{one.name}={level.label}" for one in self.categories for level in one.levels]
        return distinct_names(names)

    def encode(self, frame: pl.DataFrame) -> CodedMatrix:
        """Typed rows as numbers and codes. Each row's result depends on that row alone."""
        levels = self.levels
        numeric = np.empty((frame.height, len(self.numbers)), order="F")
        codes = np.empty((frame.height, len(levels)), dtype=np.int32, order="F")
        free_codes = iter(codes.T)
        for number, values in zip(self.numbers, numeric.T, strict=True):
            values[:] = as_numbers(frame[number.column])
            missing = np.isnan(values)
            values[missing] = number.mean
            if number.missing:
                next(free_codes)[:] = missing.view(np.int8) - 1
            if self.degree > 1:
                with np.errstate(over="ignore"):  # Scoring refuses the row, by its number.
                    values -= number.mean
                    values /= number.sd
        for category in self.categories:
            next(free_codes)[:] = category.codes(frame)
        return CodedMatrix(numeric, codes, levels)


def as_numbers(cells: pl.Series) -> Floats:
    """A number or date column as floats, NaN where missing. Dates keep whole seconds, as in SQL."""
    if cells.dtype == pl.Datetime:
        seconds = cells.alias("").cast(pl.Int64) // 1_000_000
        return np.asarray(seconds.to_numpy() / SECONDS_A_DAY)
    return np.asarray(cells.to_numpy(), dtype=np.float64)


def as_text(cells: pl.Series, part: CalendarPart | None = None) -> pl.Series:
    """A column, or a part of a date column, as the text that names its levels."""
    cells = cells.alias("value")
    if part:
        cells = getattr(cells.dt, part)()
    return cells.cast(pl.String)


def folded(text: pl.Series) -> pl.Series:
    return text.to_frame("value").select(_FOLDED).to_series()


def look_up(text: pl.Series, index: dict[str | None, int]) -> Array:
    """``index[folded cell]`` for each cell, or ``UNSEEN``. Only distinct cells are folded."""
    if len(text) < 100:  # finding the distinct ones would take longer
        return np.array([index.get(value, UNSEEN) for value in folded(text).to_list()], np.int32)
    distinct = text.unique().drop_nulls()
    found = [index.get(value, UNSEEN) for value in folded(distinct).to_list()]
    found.append(index.get(None, UNSEEN))
    places = text.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32).fill_null(len(distinct))
    return np.array(found, dtype=np.int32).take(places.to_numpy())
