"""From a survey to a recipe: which columns become which terms, and which are set aside."""

import re
import string
from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl

from lineal.errors import InputError
from lineal.passes.summaries import LARGEST, SMALLEST
from lineal.tables.fitting.survey import MAX_DISTINCT, Counts, Moments, Survey
from lineal.tables.names import counted, listed
from lineal.tables.reading import Kind
from lineal.tables.recipe import CalendarPart, Category, Level, Number, Recipe, folded

MAX_LEVELS = 10_000

# A part of a date is a term only if the data covers two of its cycles, given in days.
_TWO_CYCLES: dict[CalendarPart, int] = {"month": 700, "weekday": 14, "hour": 2}
_UPPER, _LOWER = list(string.ascii_uppercase), list(string.ascii_lowercase)
_CALENDAR_LABELS = {
    "month": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(),  # noqa: SIM905
    "weekday": "Mon Tue Wed Thu Fri Sat Sun".split(),  # noqa: SIM905
}
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uid|no|nr|number)\W*$|^(index|row|rowid|rownames|unnamed.*)$)"
    r"|[a-z]Id$|ID$|编号$|序号$"
)


class UnusableError(Exception):
    """A column cannot give a term. The message is the reason, as shown to the user."""


@dataclass
class Plan:
    """A recipe under construction, with what was done to the columns."""

    numbers: list[Number] = field(default_factory=list)
    categories: list[Category] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)


def named_like_identifier(column: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(column))


def learn_recipe(
    survey: Survey, kinds: dict[str, Kind], wanted: Collection[str]
) -> tuple[Recipe, dict[str, str]]:
    """The recipe for the columns in ``kinds``, and the reason for each that it sets aside.

    The user named the ``wanted`` columns, so they are not taken for identifiers.
    """
    plan = Plan()
    for column, kind in kinds.items():
        try:
            if kind in ("text", "boolean"):
                counts = survey.counts[column, None]
                plan.categories.append(_category(column, None, counts, column in wanted))
                continue
            if kind == "number" and column not in wanted:
                _refuse_identifier(column, survey, alone=len(kinds) == 1)
            plan.numbers.append(_number(column, survey.moments[column], survey.rows))
            if kind == "date":
                plan.categories += _calendar(column, survey)
        except UnusableError as reason:
            plan.set_aside[column] = str(reason)
    used = {column: kind for column, kind in kinds.items() if column not in plan.set_aside}
    if not used:
        reasons = listed([f"{column}: {why}" for column, why in plan.set_aside.items()])
        raise InputError(
            f"no column is left to predict from ({reasons or 'the table has no others'}); "
            "add features, or name them with --features"
        )
    return Recipe(used, plan.numbers, plan.categories), plan.set_aside


def merged_levels(counts: pl.DataFrame) -> pl.DataFrame:
    """Spellings of one level merged: ``value`` (folded), ``label``, ``rows``, ``weight``, ``odd``.

    The label is the commonest spelling, and the commonest level comes first. ``odd`` lists the
    spellings that differ from the value by more than the case of ASCII letters.
    """
    spellings = counts.with_columns(label="value", value=folded(counts["value"]))
    by_level = spellings.sort("rows", "label", descending=[True, False]).group_by("value")
    label = pl.col("label")
    odd = label.filter(label.str.replace_many(_UPPER, _LOWER) != pl.col("value"))
    levels = by_level.agg(label.first(), pl.col("rows", "weight").sum(), odd=odd)
    return levels.sort("rows", "value", descending=[True, False], nulls_last=True)


def check_magnitude(subject: str, moments: Moments, remedy: str) -> None:
    """Refuse what the solvers would, in the table's own words. Their limit is a rough one."""
    if abs(largest := max(moments.low, moments.high, key=abs)) > 100 * LARGEST:
        raise InputError(
            f"{subject} has the value {largest:g}, past the limit of about {LARGEST:g}; {remedy}"
        )
    if 0 < moments.high - moments.low < SMALLEST or 0 < moments.sd < SMALLEST:
        raise InputError(f"{subject} varies by less than {SMALLEST:g}; {remedy}")


def _number(column: str, moments: Moments, rows: int) -> Number:
    if not moments.rows:
        raise UnusableError("empty")
    missing = rows - moments.rows
    # A column that is either one value or blank still says something, through its flag.
    if moments.low == moments.high and not missing:
        raise UnusableError("constant")
    check_magnitude(f"column {column!r}", moments, "rescale it, or --drop it")
    return Number(column, moments.mean, moments.sd or 1.0, moments.low, moments.high, missing)


def _refuse_identifier(column: str, survey: Survey, alone: bool) -> None:
    moments = survey.moments[column]
    rows = moments.rows
    if not moments.whole or rows < 10:
        return
    counts = survey.counts.get((column, None))  # counted only where the name suggests one
    if counts and (counts.table is None or counts.table.height >= 0.95 * rows):
        raise UnusableError("an identifier")
    # 1..n has this range and spread. In a short table, or with nothing beside it, it is a real x.
    counts_rows = moments.low in (0, 1) and moments.high - moments.low + 1 == rows
    if counts_rows and abs(moments.sd * 12**0.5 / rows - 1) < 0.1 and rows >= 100 and not alone:
        raise UnusableError("a row number")


def _calendar(column: str, survey: Survey) -> list[Category]:
    days = survey.moments[column].high - survey.moments[column].low
    categories = []
    for part, cycles in _TWO_CYCLES.items():
        counts = survey.counts[column, part]
        assert counts.table is not None
        # The trend's own flag already marks missing dates, but their rows need a level here too.
        present = counts.table["value"].drop_nulls().len()
        if days >= cycles and present > 1 and survey.rows >= 10 * present:
            try:
                categories.append(_category(column, part, counts, wanted=True))
            except UnusableError:
                continue
    return categories


def _category(column: str, part: CalendarPart | None, counts: Counts, wanted: bool) -> Category:
    if counts.table is None:
        raise UnusableError(f"an identifier or free text (over {MAX_DISTINCT:,} values)")
    table = merged_levels(counts.table)
    if table.height == 1:
        raise UnusableError("empty" if table["value"].has_nulls() else "constant")
    if not wanted:
        _refuse_unique_text(table.drop_nulls("value"))
    rows = table["rows"]
    fewest = min(max(int(rows.sum()) // 100, 2), 5)
    common = min(int((rows >= fewest).sum()), MAX_LEVELS)
    if not common:
        raise UnusableError(f"no level has {counted(fewest, 'row')}")
    levels = [
        Level(_label(one["label"], part), one["rows"], [one["value"]], one["odd"])
        for one in table.head(common).rows(named=True)
    ]
    levels = _pool(levels, table.slice(common), fewest)
    if len(levels) == 1:
        raise UnusableError("all but constant")
    reference = next((one for one in levels if _is_baseline(one, levels)), levels[0])
    others = sorted((one for one in levels if one is not reference), key=_display_order)
    return Category(column, [reference, *others], part)


def _pool(levels: list[Level], rare: pl.DataFrame, fewest: int) -> list[Level]:
    """Rare levels share one term. If even together they are too few, they join the commonest."""
    rows, values = int(rare["rows"].sum()), rare["value"].to_list()
    odd = [spelling for some in rare["odd"].to_list() for spelling in some]
    if rows >= fewest:
        return [*levels, Level("(other)", rows, values, odd)]
    first, *rest = levels
    joined = Level(first.label, first.rows + rows, first.values + values, first.spellings + odd)
    return [joined, *rest]


def _refuse_unique_text(levels: pl.DataFrame) -> None:
    rows = int(levels["rows"].sum())
    if rows < 10:
        return
    wordy = levels.select(pl.col("value").str.count_matches(" ").mean()).item() >= 3
    if wordy and levels.height > 0.5 * rows:
        raise UnusableError("free text")
    if levels.height > 0.8 * rows:
        raise UnusableError("an identifier")


def _label(spelling: str | None, part: CalendarPart | None) -> str:
    if spelling is None:
        return "(missing)"
    return _CALENDAR_LABELS[part][int(spelling) - 1] if part in _CALENDAR_LABELS else spelling


def _is_baseline(level: Level, levels: list[Level]) -> bool:
    """The reference is "false" where there is a "true", otherwise the commonest real level."""
    names = {one.values[0] for one in levels} - {None}
    if names == {"true", "false"}:
        return level.values[0] == "false"
    return level.values[0] is not None and level.label != "(other)"


def _display_order(level: Level) -> tuple[bool, int, str]:
    value = level.values[0] or ""
    leftover = level.label in ("(missing)", "(other)")
    return leftover, len(value) if value.isdigit() else 1_000, value
