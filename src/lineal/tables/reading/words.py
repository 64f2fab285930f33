"""Columns of text and of booleans."""

from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from lineal.tables.reading.cells import Kind, OddCell, as_text, fold_text, tidy
from lineal.tables.reading.numbers import looks_numeric, spread

TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}
_FEWEST_ROWS_TO_DOUBT = 100


@dataclass(frozen=True)
class TextSpelling:
    """`guessed` says that only the first rows showed this column to be text."""

    kind: ClassVar[Kind] = "text"
    guessed: bool = False
    typical_bytes: int = 0

    def convert(self, cells: pl.Series) -> pl.Series:
        text = tidy(as_text(cells))
        if self.guessed and text.count() >= _FEWEST_ROWS_TO_DOUBT:
            sample = spread(text.drop_nulls())
            if looks_numeric(sample):
                raise OddCell(
                    text == sample.filter(sample.str.contains(r"\d"))[0],
                    "and most cells near it are numbers, but the column starts with words; "
                    "empty the words if they mean 'missing', or name the column in --categorical",
                )
        return text

    def hints(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class BooleanSpelling:
    """`is_plain` says that the first rows hold only true and false, which a CSV parser knows."""

    kind: ClassVar[Kind] = "boolean"
    remedy: str
    is_plain: bool = False

    def convert(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Boolean:
            return cells
        text = tidy(as_text(cells), placeholders=True)
        spelled = text.drop_nulls().unique()
        meanings = pl.select(fold_text(pl.lit(spelled))).to_series()
        meanings = meanings.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)
        if meanings.has_nulls():
            odd = text.is_in(spelled.filter(meanings.is_null()).implode())
            raise OddCell(odd, f"is neither true nor false; {self.remedy}")
        return text.is_in(spelled.filter(meanings).implode())

    def hints(self) -> dict[str, Any]:
        return {}


def looks_boolean(text: pl.Series) -> bool:
    """Only true and false count: yes and no stay text, so that they keep their names as classes."""
    return text[0].lower() in ("true", "false") and bool(
        text.unique().str.to_lowercase().is_in(["true", "false"]).all()
    )
