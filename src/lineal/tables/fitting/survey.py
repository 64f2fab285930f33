"""One pass over a table that gathers what the recipe needs. Surveys of batches add up."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from lineal.arrays import Floats
from lineal.tables.recipe import CalendarPart, as_numbers, as_text

# A column with more distinct values than this is not counted value by value.
MAX_DISTINCT = 100_000
MAX_CLASSES = 100
CALENDAR_PARTS: tuple[CalendarPart, ...] = ("month", "weekday", "hour")


@dataclass(frozen=True)
class Moments:
    """The weighted mean and spread of a column's present values."""

    rows: int = 0
    weight: float = 0.0
    mean: float = 0.0
    sd: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    whole: bool = True

    @classmethod
    def of(cls, values: Floats, weight: Floats | None) -> "Moments":
        present = ~np.isnan(values)
        if not present.all():
            values, weight = values[present], None if weight is None else weight[present]
        if not len(values):
            return cls()
        low, high = float(values.min()), float(values.max())
        # Scaled into [0, 2], so that no units overflow or underflow the squares.
        scale = (high / 2 - low / 2) or 1.0
        unit = values / scale - low / scale
        centre = float(np.average(unit, weights=weight))
        unit -= centre
        sd = math.sqrt(np.average(np.square(unit, out=unit), weights=weight)) * scale
        total = len(values) if weight is None else weight.sum()
        whole = low.is_integer() and bool((np.rint(values) == values).all())
        return cls(len(values), float(total), low + centre * scale, sd, low, high, whole)

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.rows and other.rows):
            return self if self.rows else other
        total = self.weight + other.weight
        mine, theirs = math.sqrt(self.weight / total), math.sqrt(other.weight / total)
        step = other.mean - self.mean
        return Moments(
            self.rows + other.rows,
            total,
            self.mean + step * (other.weight / total),
            math.hypot(self.sd * mine, other.sd * theirs, step * mine * theirs),
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
        )


@dataclass(frozen=True)
class Counts:
    """The ``rows`` and ``weight`` of each ``value``, or None if there are over ``limit`` values."""

    table: pl.DataFrame | None
    limit: int

    @classmethod
    def of(cls, cells: pl.Series, weight: Floats | None, limit: int) -> "Counts":
        if len(cells) > 2 * limit and cells.head(2 * limit).n_unique() > limit:
            return cls(None, limit)
        frame = cells.to_frame("value")
        if weight is None:
            table = frame.group_by("value").agg(rows=pl.len(), weight=pl.len())
        else:
            weighted = frame.with_columns(weight=weight).group_by("value")
            table = weighted.agg(rows=pl.len(), weight=pl.col("weight").sum())
        return cls._within(table.cast({"rows": pl.Int64, "weight": pl.Float64}), limit)

    @classmethod
    def _within(cls, table: pl.DataFrame, limit: int) -> "Counts":
        return cls(table if table.height <= limit else None, limit)

    def __add__(self, other: "Counts") -> "Counts":
        if self.table is None or other.table is None:
            return Counts(None, self.limit)
        both = pl.concat([self.table, other.table])
        return self._within(both.group_by("value").sum(), self.limit)


@dataclass(frozen=True)
class Survey:
    """Statistics of the rows that will be fitted. ``counts`` is keyed by (column, date part)."""

    rows: int
    moments: dict[str, Moments]
    counts: dict[tuple[str, CalendarPart | None], Counts]

    @classmethod
    def of(cls, frame: pl.DataFrame, weight: Floats | None, counted: dict[str, int]) -> "Survey":
        """``counted`` names numeric columns whose values are counted too, each up to a limit."""
        moments = {}
        counts: dict[tuple[str, CalendarPart | None], Counts] = {}
        for cells in frame:
            name = cells.name
            if cells.dtype in (pl.String, pl.Boolean):
                counts[name, None] = Counts.of(as_text(cells), weight, MAX_DISTINCT)
                continue
            moments[name] = Moments.of(as_numbers(cells), weight)
            if cells.dtype == pl.Datetime:
                for part in CALENDAR_PARTS:
                    counts[name, part] = Counts.of(as_text(cells, part), weight, MAX_DISTINCT)
            elif name in counted:
                counts[name, None] = Counts.of(cells, weight, counted[name])
        return cls(frame.height, moments, counts)

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.rows + other.rows,
            {name: one + other.moments[name] for name, one in self.moments.items()},
            {key: one + other.counts[key] for key, one in self.counts.items()},
        )
