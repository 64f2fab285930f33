"""Numbers as people write them: decimal commas, thousands, currencies, percentages and units."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from lineal.tables.reading.cells import Ambiguous, Kind, OddCell, as_text, present, shown, tidy

_SAMPLE_CELLS = 500

_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|BRL|MXN|ZAR"
    r"|kr\.?|R[sp]\.?|zł|Kč|元"
)
_CELL = (
    rf"^'?(?<open>\()? ?(?<sign>[-+])? ?(?<before>{_CURRENCY}|%)? ?(?<inner>[-(])?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?)"
    rf"(?<minus>-)?(?<space> )?(?<after>{_CURRENCY}|%|°?[\pL/°]+[23]?)? ?(?<close>\))?$"
)
_EITHER_WAY = r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"
_ONLY_CURRENCY = f"^(?:{_CURRENCY})$"
_ONLY_SIGN = f"^(?:{_CURRENCY}|%)$"
_NAME_THE_MARK = "fit with --decimal comma or point, or write it without thousands separators"
_OTHER_MARK = {".": ",", ",": "."}
# So many different numbers are measurements. Fewer may be levels, such as "4G" and "5G".
_MANY_NUMBERS = 12


@dataclass(frozen=True)
class NumberSpelling:
    """How one column writes its numbers.

    `decimal` is None while no cell has held a mark and the file leaves it open. `unit` is the
    currency, percent sign or word beside the numbers; a cell with another is refused.
    """

    kind: ClassVar[Kind] = "number"
    remedy: str
    decimal: str | None = "."
    unit: str | None = None
    hundredths: bool = False
    seen: Mapping[str, Any] = field(default_factory=dict)

    @property
    def plain_type(self) -> type[pl.DataType] | None:
        """A type as which a CSV parser either reads a cell rightly or refuses it."""
        if self.decimal == "," or self.unit is not None or self.hundredths:
            return None
        return pl.Float64 if self.decimal else pl.Int64

    def convert(self, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Duration):
            values = _as_float(cells)
            values = values / 100 if self.hundredths and self.unit is None else values
        else:
            values = self._parse(tidy(as_text(cells), placeholders=True))
        if not math.isfinite(values.sum()):
            if values.is_infinite().any():
                raise OddCell(values.is_infinite(), "is infinite; correct it or empty it")
            values = values.fill_nan(None)
        return values.alias(cells.name)

    def hints(self) -> dict[str, Any]:
        return dict(self.seen)

    def _parse(self, text: pl.Series) -> pl.Series:
        decimal = self.decimal or _decimal_of_late_marks(text)
        if self.unit is not None or self.hundredths:
            return self._parse_dressed(text, decimal)
        bare = text
        if decimal == ",":
            bare = text.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
        values = bare.cast(pl.Float64, strict=False)
        if values.null_count() == text.null_count():
            return values
        rest = text.set(values.is_not_null(), None)
        return values.fill_null(self._parse_dressed(rest, decimal))

    def _parse_dressed(self, text: pl.Series, decimal: str) -> pl.Series:
        parts = _split_cells(text)
        values = _values(parts, decimal, hundredths=self.hundredths)
        unit = parts["unit"]
        # A column with no unit so far may take on a currency sign, but no word or percent sign.
        known = self.unit or unit.filter(unit.str.contains(_ONLY_CURRENCY)).first()
        odd = (values.is_null() & text.is_not_null()) | (unit != (known or "")).fill_null(False)
        if odd.any():
            what = f"a number in {shown(self.unit)}" if self.unit else "a number"
            raise OddCell(odd, f"is not {what} like the rest of the column; {self.remedy}")
        if self.unit == "%" and (bare := unit.is_null() & (values != 0)).any():
            raise OddCell(bare, "has no percent sign, unlike other cells; write them all alike")
        return values


def _split_cells(text: pl.Series) -> pl.DataFrame:
    """Each cell's digits, sign and unit; the digits are null where it is no number."""
    plain = text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    parts = plain.str.extract_groups(_CELL).struct.unnest()
    opened = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    minus = pl.any_horizontal(pl.col("sign", "inner", "minus").eq_missing("-"))
    one_unit = pl.col("before").is_null() | pl.col("after").is_null()
    return parts.select(
        digits=pl.when(one_unit, opened == pl.col("close").is_not_null()).then("digits"),
        negative=opened | minus,  # Accountants put losses in brackets.
        unit=pl.coalesce("before", "after"),
        spaced=pl.col("space").is_not_null(),
    )


def spread(cells: pl.Series) -> pl.Series:
    """A sample from all over the column."""
    step = cells.len() // _SAMPLE_CELLS
    return cells.gather_every(step) if step > 1 else cells


def looks_numeric(sample: pl.Series) -> bool:
    """Whether most cells are numbers, or most distinct ones, as when "unknown" fills a column."""
    if 2 * sample.cast(pl.Float64, strict=False).count() > sample.len():
        return True
    if _bare_numbers(sample):
        return True
    if not sample.str.contains(r"\d").any():
        return False
    counts = sample.rename("cell").value_counts()
    parts = _split_cells(counts["cell"])
    number = _fits(parts["digits"], ".") | _fits(parts["digits"], ",")
    worded = ~parts["unit"].str.contains(_ONLY_SIGN).fill_null(True) & number
    if worded.any():
        plainly = parts["spaced"].all() or parts["digits"].str.contains("[.,]").any()
        one_unit = worded.all() and parts["unit"].n_unique() == 1 and plainly
        common = parts["unit"].eq_missing(_commonest(parts["unit"].filter(worded)))
        measured = one_unit or (
            (common & worded).sum() >= _MANY_NUMBERS and parts["unit"].n_unique() <= 5
        )
        number = number if measured else number & ~worded
    return bool(
        2 * counts["count"].filter(number).sum() >= sample.len()
        or (number.sum() > 3 and 2 * number.sum() > number.len())
    )


def decimal_shown(text: pl.Series) -> str | None:
    """The decimal mark, if some cells can be read with only one of the two."""
    if text.len() < 2 * _SAMPLE_CELLS and (bare := _bare_numbers(text)):
        return bare[1]
    marked = text.filter(text.str.contains("[.,]"))
    if marked.is_empty():
        return None
    for cells in (spread(marked), marked) if marked.len() >= 2 * _SAMPLE_CELLS else (marked,):
        digits = _split_cells(cells)["digits"]
        point, comma = (_fits(digits, mark).sum() for mark in ".,")
        if point != comma:
            return "." if point > comma else ","
    return None


def infer_numbers(
    text: pl.Series,
    separator: str | None,
    elsewhere: Callable[[], str | None],
    hints: Mapping[str, Any],
    remedy: str,
) -> NumberSpelling:
    """The spelling of tidy cells. `elsewhere` is the decimal mark that other columns show."""
    unit = None
    if bare := _bare_numbers(text):
        values, shows = spread(bare[0]), bare[1]
        if separator in (",", None) and shows != ",":
            decimal: str | None = "."
            shows = None  # Points are the rule here, so they tell nothing about a later file.
        else:
            decimal = shows or elsewhere()
    else:
        shows = decimal_shown(text)
        decimal = shows or elsewhere() or _decimal_by_context(text, separator, hints)
        parts = _split_cells(spread(text))
        values = _values(parts, decimal or ".")
        units = parts["unit"].filter(values.is_not_null())
        unit = _commonest(units) if 2 * units.count() >= units.len() else None
    hundredths = _in_hundredths(values, unit, hints)
    seen = _describe(values / 100 if hundredths else values)
    seen |= {key: value for key, value in (("decimal", shows), ("unit", unit)) if value}
    if unit and hints and not _same_unit(unit, hints.get("unit")):
        before = f"in {shown(hints['unit'])}" if "unit" in hints else "bare numbers"
        raise Ambiguous(f"is in {shown(unit)}, not {before} as before; convert it")
    return NumberSpelling(remedy, decimal, unit, hundredths, seen)


def typed_numbers(cells: pl.Series, hints: Mapping[str, Any], remedy: str) -> NumberSpelling:
    """The spelling of a column that a frame or Parquet file already holds as numbers."""
    values = _as_float(spread(present(cells)))
    return NumberSpelling(
        remedy, hundredths=_in_hundredths(values, None, hints), seen=_describe(values)
    )


def _describe(values: pl.Series) -> dict[str, Any]:
    """Enough about a column's size to tell 1.234 from 1,234 in a later file of one row."""
    sizes = np.abs(values.to_numpy())
    sizes = sizes[np.isfinite(sizes)]
    if not len(sizes):
        return {}
    return {
        "smallest": float(sizes.min()),
        "largest": float(sizes.max()),
        "whole": bool((np.rint(sizes) == sizes).all()),
    }


def _as_float(cells: pl.Series) -> pl.Series:
    """Durations count in seconds."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    return cells.cast(pl.Float64)


def _fits(digits: pl.Series, decimal: str) -> pl.Series:
    """Which digit strings are well formed with this decimal mark (Indian groups of two too)."""
    group = f"[{_OTHER_MARK[decimal]}' ]"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (decimal == ".")
    pattern = rf"^(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$"
    return digits.str.contains(pattern).fill_null(False)


def _values(parts: pl.DataFrame, decimal: str, *, hundredths: bool = False) -> pl.Series:
    digits = parts["digits"]
    bare = digits.str.replace_many([_OTHER_MARK[decimal], "'", " ", decimal], ["", "", "", "."])
    values = bare.cast(pl.Float64, strict=False)
    if hundredths:  # Moving the point in the text is exact, where dividing by 100 is not.
        values = (bare + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
    return (-values).zip_with(parts["negative"], values).set(~_fits(digits, decimal), None)


def _bare_numbers(text: pl.Series) -> tuple[pl.Series, str | None] | None:
    """The values and any decimal mark of mere numerals, unless that mark may group thousands.

    Most columns are like this, and a wide table cannot afford Polars' text calls on each.
    """
    cells = text.to_list()
    joined = "".join(filter(None, cells))
    mark = "," if "," in joined else "." if "." in joined else None
    if mark == ",":
        if "." in joined:
            return None
        text = pl.Series([cell and cell.replace(",", ".") for cell in cells], dtype=pl.String)
    values = text.cast(pl.Float64, strict=False)
    marked = (cell.lstrip("+-") for cell in cells if mark and cell and mark in cell)
    if values.null_count() > text.null_count():
        return None
    return None if mark and all(re.match(_EITHER_WAY, one) for one in marked) else (values, mark)


def _commonest(units: pl.Series) -> str | None:
    return None if not units.count() else str(units.drop_nulls().mode().min())


def _decimal_by_context(
    text: pl.Series, separator: str | None, hints: Mapping[str, Any]
) -> str | None:
    """The decimal mark of a column whose only marks are like those in 1,234 and 1.234."""
    digits = _split_cells(text)["digits"].drop_nulls()
    marked = digits.filter(digits.str.contains(_EITHER_WAY))
    if marked.is_empty():
        return "." if separator in (",", None) else None
    mark = str(marked[0])[-4]
    thousands = _OTHER_MARK[mark]
    if mark == "." and separator in (",", None):
        return "."
    if "largest" in hints:
        sizes = marked.str.replace("[.,]", "").cast(pl.Float64)
        if (sizes > 10 * hints["largest"]).any():
            return mark
        if hints["whole"] or (sizes / 1000 < hints["smallest"] / 10).all():
            return thousands
    # Fixed decimals would mark every cell, and free ones would not end in zero.
    if marked.len() < digits.len() and marked.str.ends_with("0").any():
        return thousands
    if "decimal" in hints and (hints["decimal"] == ",") == (separator == ";"):
        return str(hints["decimal"])
    if separator == "," or (mark == "." and separator != ";"):
        return "."
    remedy = _NAME_THE_MARK if separator else "store its cells as numbers, not text"
    raise Ambiguous(
        f"has {shown(marked[0])}, where {mark!r} may mark decimals or thousands; {remedy}"
    )


def _decimal_of_late_marks(text: pl.Series) -> str:
    """The decimal mark of a batch in a column whose first rows held only whole numbers."""
    marked = text.str.contains("[.,]")
    try:
        return (marked.any() and (decimal_shown(text) or _decimal_by_context(text, ";", {}))) or "."
    except Ambiguous:
        raise OddCell(
            marked, f"may hold a decimal mark or a thousands separator; {_NAME_THE_MARK}"
        ) from None


def _in_hundredths(values: pl.Series, unit: str | None, hints: Mapping[str, Any]) -> bool:
    """Whether 12.5 stands for 0.125: it does before "%", unless the model was fitted otherwise."""
    if "largest" not in hints or (unit == "%") == (hints.get("unit") == "%"):
        return unit == "%"
    typed = _describe(values).get("largest", 0)
    if unit == "%":  # Fitted on bare numbers: were those fractions, or percentage points?
        return bool(hints["largest"] <= 1.5 or typed > 10 * hints["largest"])
    return bool(typed > max(1, 3 * hints["largest"]))  # Too large to be a fraction like those.


def _same_unit(unit: str, before: str | None) -> bool:
    """Bare numbers may gain a currency or percent sign, and "$" may be "USD"; "5k" is not 5."""
    if before is None:
        return bool(pl.Series([unit]).str.contains(_ONLY_SIGN).item())
    currencies = pl.Series([unit, before]).str.contains(_ONLY_CURRENCY).all()
    return unit == before or bool(currencies and unit.isalpha() != before.isalpha())
