"""Dates and times as people write them. Times with a zone are taken to UTC."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

import polars as pl

from lineal.tables.reading.cells import Ambiguous, Kind, OddCell, as_text, shown, tidy

_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_MONTHS = {"sept": "9"} | {
    spelled: str(number)
    for number, name in enumerate(_MONTH_NAMES, 1)
    for spelled in (name, name[:3])
}
_NAME = "|".join(_MONTHS)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_TIME = (
    r"(?:t|,? | at )(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r" ?(?:(?<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?"
    r"(?:(?<east>[-+][0-9]{2}):?(?<east_minutes>[0-9]{2})?)?$"
)
_YEAR = "(?<year>[0-9]{4}|[0-9]{2})"
_DAY = "(?<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR_FIRST = rf"^(?<year>[0-9]{{4}})[-/.年] ?(?<month>[0-9]{{1,2}}|{_NAME})[-/.月] ?{_DAY}日?$"
_YEAR_LAST = rf"^(?<day>[0-9]{{1,2}})[-/.] ?(?<month>[0-9]{{1,2}})[-/.] ?{_YEAR}$"
_FORMS = (
    _YEAR_FIRST,
    rf"^{_DAY}[-/. ]*(?:of )?(?<month>{_NAME})[-/., ]*{_YEAR}$",
    rf"^(?<month>{_NAME})[-/. ]+{_DAY}[-/, ]+{_YEAR}$",
    r"^(?<year>(?:19|20)[0-9]{2})[-/年](?<month>[0-9]{1,2})月?(?<day>)$",
    rf"^(?<month>{_NAME}|[0-9]{{2}})[-/, ]+(?<year>(?:19|20)[0-9]{{2}})(?<day>)$",
    r"^(?<year>(?:19|20)[0-9]{2})(?<month>[0-9]{2})(?<day>[0-9]{2})$",
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[-+]\d\d:\d\d)?)?")
_EXCEL_DAY_OF_1970 = 25569


@dataclass(frozen=True)
class DateSpelling:
    """`day_first` is None for a column that has shown no date like 01/02/2024."""

    kind: ClassVar[Kind] = "date"
    remedy: str
    day_first: bool | None = None

    def convert(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Datetime:
            cells = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.cast(pl.Datetime("us"))
        text = tidy(as_text(cells), placeholders=True)
        values = _parse_iso(text)
        if values.null_count() > text.null_count():
            spelled = text.filter(values.is_null()).drop_nulls().unique()
            parsed = _parse(spelled, self.day_first).fill_null(_from_excel_days(spelled))
            values = values.fill_null(text.replace_strict(spelled, parsed, default=None))
            if (odd := values.is_null() & text.is_not_null()).any():
                raise OddCell(odd, f"is not a date like the rest of the column; {self.remedy}")
        return values.alias(cells.name)

    def hints(self) -> dict[str, Any]:
        return {} if self.day_first is None else {"day_first": self.day_first}


def looks_like_dates(sample: pl.Series) -> bool:
    if 2 * sample.str.contains(r"\d\D+\d|\pL{3}\W+\d{4}").sum() <= sample.len():
        return False
    if 2 * _parse_iso(sample).count() > sample.len():
        return True
    sample = sample.head(200)
    version = sample.str.contains(r"^(?:\d\.\d+|\d+\.\d)\.\d\d$")  # 1.2.10 is no date.
    dated = _parse(sample, True).is_not_null() | _parse(sample, False).is_not_null()
    return bool(2 * (dated & ~version).sum() > sample.len())


def day_first_shown(text: pl.Series) -> bool | None:
    """Whether days come before months, if some cell has a day past the twelfth."""
    parts = _open_dates(text)
    first, second = ((parts[name].cast(pl.Int32) > 12).sum() for name in ("day", "month"))
    return None if first == second else bool(first > second)


def infer_dates(
    text: pl.Series,
    elsewhere: Callable[[], bool | None],
    told: bool | None,
    hints: Mapping[str, Any],
    remedy: str,
) -> DateSpelling:
    """The spelling of tidy cells. `elsewhere` is the order that other columns show, and `told`
    the one that the user gave."""
    parts = _open_dates(text)
    if parts.is_empty():
        return DateSpelling(remedy, hints.get("day_first"))
    example = shown(parts["cell"][0])
    short = parts["cell"].str.contains(r"^\d\d-\d\d-\d\d(?:\D|$)")
    if (
        told is None
        and short.all()
        and all(
            (parts[name].cast(pl.Int32) <= top).all() for name, top in (("month", 12), ("year", 31))
        )
    ):
        raise Ambiguous(
            f"has {example}, where the year may come first or last; if it comes last, fit with "
            "--dates day-first or month-first, and otherwise write years in full"
        )
    # Nobody writes the month first with points.
    with_points = True if parts["cell"].str.contains(r"^\d+\.").all() else None
    for day_first in (
        day_first_shown(text),
        elsewhere(),
        told,
        with_points,
        hints.get("day_first"),
    ):
        if day_first is not None:
            return DateSpelling(remedy, day_first)
    differing = parts.filter(pl.col("day").cast(pl.Int32) != pl.col("month").cast(pl.Int32))
    if differing.is_empty():
        raise SameEitherWay(DateSpelling(remedy))
    raise Ambiguous(
        f"has {shown(differing['cell'][0])}, and no date shows whether the day or the month "
        "comes first; fit with --dates day-first or month-first, or write them as YYYY-MM-DD"
    )


class SameEitherWay(Ambiguous):
    """Only dates like 01/01/2024 so far: `spelling` will do unless further rows hold others."""

    def __init__(self, spelling: DateSpelling) -> None:
        super().__init__()
        self.spelling = spelling


def _open_dates(text: pl.Series) -> pl.DataFrame:
    """The distinct dates with the year last and no month name, split as if the day came first."""
    cells = text.str.extract(r"^(?:\pL+\.?,? )?(\d\d?[-/.] ?\d\d?[-/.] ?\d+)").drop_nulls()
    cells = cells.unique(maintain_order=True)
    return (
        cells.str.extract_groups(_YEAR_LAST).struct.unnest().with_columns(cell=cells).drop_nulls()
    )


def _parse_iso(text: pl.Series) -> pl.Series:
    """The commonest spellings, at the parser's full speed."""
    first = _ISO.fullmatch(str(text.first(ignore_nulls=True)))
    if first is None:
        return pl.repeat(None, text.len(), dtype=pl.Datetime("us"), eager=True)
    gap, zone = first.groups()
    if gap is None:
        values = text.str.to_date("%Y-%m-%d", strict=False, cache=False).cast(pl.Datetime("us"))
    else:
        pattern = f"%Y-%m-%d{gap}%H:%M:%S%.f" + {None: "", "Z": "Z"}.get(zone, "%:z")
        values = text.str.to_datetime(pattern, strict=False, time_unit="us", cache=False)
        values = values.dt.replace_time_zone(None)
    # The parser would take 01-02-24 for the year 1.
    early = (values < datetime(100, 1, 1)).fill_null(False)
    return values.set(early, None) if early.any() else values


def _parse(text: pl.Series, day_first: bool | None) -> pl.Series:
    """Null where a cell is no date, or needs `day_first` and that is None."""
    text = text.str.normalize("NFKC").str.to_lowercase().str.replace(_WEEKDAY, "")
    days = text.str.replace(_TIME, "")
    distinct = days.unique()
    midnight = days.replace_strict(distinct, _parse_days(distinct, day_first), default=None)
    time = text.str.extract_groups(_TIME).struct.unnest().select(_time_of_day()).to_series()
    return midnight + time


def _parse_days(text: pl.Series, day_first: bool | None) -> pl.Series:
    def build(form: str, day: str = "day", month: str = "month") -> pl.Series:
        year = pl.col("year").cast(pl.Int32)
        century = (
            pl.when(year < 69).then(2000).when(year < 100).then(1900).otherwise(0)
        )  # As POSIX.
        iso = pl.format(
            "{}-{}-{}", year + century, pl.col(month).replace(_MONTHS), pl.col(day).replace("", "1")
        )
        parts = text.str.extract_groups(form).struct.unnest()
        return parts.select(
            iso.str.to_datetime("%Y-%m-%d", strict=False, time_unit="us")
        ).to_series()

    values = build(_YEAR_LAST, "month", "day") if day_first is False else build(_YEAR_LAST)
    if day_first is None:
        swapped = build(_YEAR_LAST, "month", "day")
        values = values.fill_null(swapped).set((values != swapped).fill_null(False), None)
    for form in _FORMS:
        if values.null_count() > text.null_count():
            values = values.fill_null(build(form))
    return values


def _time_of_day() -> pl.Expr:
    """The time since midnight UTC: zero where none is given, null where it is impossible."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    hour, minute, second = number("hour"), number("minute"), number("second")
    possible = (hour <= 24) & (minute < 60) & (second < 61)
    hour = (
        pl.when(pl.col("half").is_null())
        .then(hour)
        .otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    )
    west = pl.col("east").str.starts_with("-").fill_null(False)
    zone = 60 * number("east") + number("east_minutes") * (1 - 2 * west.cast(pl.Int8))
    microseconds = (1e6 * (60 * (60 * hour + minute - zone) + second)).round().cast(pl.Int64)
    return pl.when(possible).then(microseconds).cast(pl.Duration("us"))


def _from_excel_days(text: pl.Series) -> pl.Series:
    """Dates that lost their cell format: Excel's day counts, from 1927 to 2099."""
    days = text.cast(pl.Float64, strict=False)
    days = days.set((~days.is_between(10_000, 73_000)).fill_null(False), None)
    seconds = ((days - _EXCEL_DAY_OF_1970) * 86_400).round().cast(pl.Int64)
    return (seconds * 1_000_000).cast(pl.Datetime("us"))
