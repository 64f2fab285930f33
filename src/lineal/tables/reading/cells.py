"""What every part of the reader shares: kinds, missing values, and batches of untyped cells."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import polars as pl

Kind = Literal["number", "boolean", "date", "text"]

Types = Mapping[str, type[pl.DataType]]

BATCH_BYTES = 8 << 20

# "None" is absent on purpose: it is a common level ("no garage"), and among numbers it may mean 0.
_MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")
MISSING = sorted(
    {case(word) for word in _MISSING_WORDS for case in (str.lower, str.upper, str.title)}
    | {"NaN", "NaT"}
)
# These can be levels, so they mean "missing" only among numbers, dates and booleans.
PLACEHOLDERS = ["?", "."]
_BLANKS = {False: pl.lit(MISSING), True: pl.lit(MISSING + PLACEHOLDERS)}


@dataclass(frozen=True)
class Batch:
    """Cells as the source holds them, and each row's number as a spreadsheet would show it."""

    cells: pl.DataFrame
    rows: pl.Series


class Part(Protocol):
    """One file or frame, or a run of its rows. Parts can be pickled."""

    label: str
    names: list[str]
    notes: list[str]

    @property
    def separator(self) -> str | None:
        """What separates cells, which hints at the decimal mark; None for typed sources."""

    def batches(self, columns: Sequence[str], plain: Types, size: int) -> Iterator[Batch]:
        """At least `columns`, about `size` bytes at a time.

        Those in `plain` may come already parsed as the given types, where that is faster.
        """

    def split(self, size: int) -> Sequence["Part"]:
        """Parts of about `size` bytes that hold the same rows in the same order."""

    def estimate_rows(self) -> int: ...


class OddCell(Exception):
    """A cell that cannot be read. Whoever knows the file, row and column words the message."""

    def __init__(self, where: pl.Series, problem: str) -> None:
        super().__init__(problem)
        self.index = int(where.arg_true()[0])


class Ambiguous(Exception):
    """A column that can be read in two ways. Further rows may yet settle it."""


def batch_bytes(width: int) -> int:
    """Wide tables take larger batches, so that the cost of each column's calls stays small."""
    return BATCH_BYTES * min(8, 1 + width // 50)


def fold_text(text: pl.Expr) -> pl.Expr:
    """The normal form under which " Yes" and "yes", or "20" and "20.0", are one level.

    >>> pl.select(fold_text(pl.lit(" Yes"))).item()
    'yes'
    """
    folded = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return folded.str.replace(r"^(-?[0-9]+)\.0+$", "${1}")


def fold_name(name: str) -> str:
    """The form in which column names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column under a neutral name: Polars would take "*" or "^a$" for a pattern."""
    return frame.get_column(name).alias("cell")


def shown(text: object) -> str:
    """Users' text for a one-line message: quoted, short, with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def tidy(cells: pl.Series, *, placeholders: bool = False) -> pl.Series:
    """Text without outer spaces, and null where it says "missing"."""
    cells = cells.str.strip_chars()
    missing = cells.is_in(_BLANKS[placeholders], nulls_equal=True)  # type: ignore[arg-type]
    return cells.set(missing, None) if missing.any() else cells


def present(cells: pl.Series) -> pl.Series:
    """The cells that are not null. On a short column, the check is much the quicker call."""
    return cells.drop_nulls() if cells.has_nulls() else cells


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as the text that a CSV file would hold, so that codes match across formats."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Datetime:
        text = cells.cast(pl.String)
        return text.str.replace(r"\.0+$", "").str.strip_suffix(" 00:00:00")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(
            cells.name, [c if c is None else str(c) for c in cells.to_list()], pl.String
        )
    return cells.cast(pl.String)


def numbered(cells: pl.DataFrame, first_row: int) -> Batch:
    return Batch(cells, pl.int_range(first_row, first_row + cells.height, eager=True))


def without_empty_rows(batch: Batch) -> Batch:
    """Drop the rows that hold nothing at all, such as bare separators."""
    if any(c.dtype != pl.String and not c.has_nulls() for c in batch.cells):
        return batch
    empty = pl.repeat(True, batch.cells.height, eager=True)
    for column in (column_of(batch.cells, name) for name in batch.cells.columns):
        if column.dtype == pl.String:
            empty &= (column.str.strip_chars() == "").fill_null(True)
        else:
            empty &= column.is_null()
        if not empty.any():
            return batch
    return Batch(batch.cells.filter(~empty), batch.rows.filter(~empty))
