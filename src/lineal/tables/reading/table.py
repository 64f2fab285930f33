"""`open_table` and `Table`: one face over files, globs and frames."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from lineal.errors import InputError
from lineal.tables.reading import sources
from lineal.tables.reading.cells import Kind, Part, fold_name, shown
from lineal.tables.reading.dates import DateSpelling
from lineal.tables.reading.decoding import checked_encoding
from lineal.tables.reading.frames import ParquetPart, open_frame
from lineal.tables.reading.inference import Request, Spelling, settle_files
from lineal.tables.reading.numbers import NumberSpelling
from lineal.tables.reading.pieces import Piece
from lineal.tables.reading.words import TextSpelling

PIECE_BYTES = 128 << 20
DATE_ORDERS = {"day-first": True, "month-first": False}
DECIMAL_MARKS = {"point": ".", "comma": ","}


def open_table(
    source: Any,
    encoding: str | None = None,
    sheet: str | int | None = None,
    kinds: Mapping[str, Kind] | None = None,
    categorical: Iterable[str] = (),
    spellings: Mapping[str, Mapping[str, Any]] | None = None,
    dates: str | None = None,
    decimal: str | None = None,
) -> "Table":
    """Open a path, a glob, a list of them, "-" for standard input, or a data frame.

    Only the header is read at first. For scoring, pass the `kinds` and `spellings` of the table
    that the model was fitted on: those columns are read as those kinds, all others as text, and
    rows with no values are kept. `categorical` names columns to keep as text. `dates` and
    `decimal` are `lineal.fit`'s options.

    >>> table = open_table({"Price": ["$1,200.50", "n/a"], "Garage": ["None", " Attached"]})
    >>> table.read().rows()
    [(1200.5, 'None'), (None, 'Attached')]
    """
    scoring = kinds is not None
    day_first, mark = DATE_ORDERS.get(str(dates)), DECIMAL_MARKS.get(str(decimal))
    table = Table(Request("text" if scoring else None, {}, scoring, day_first, mark))
    if sources.names_files(source):
        encoding = checked_encoding(encoding)
        for name in sources.expand(source):
            path, label = sources.seekable(name, owner=table)
            part = sources.open_file(path, label, encoding, sheet, keep_empty_rows=scoring)
            table._add(part, is_sheet=not isinstance(part, ParquetPart))
            table.files += [] if name == "-" else [Path(name)]
    else:
        table._add(open_frame(source), is_sheet=False)
    if mark and not scoring and not any(piece.part.separator for piece in table._pieces):
        raise InputError(f"--decimal is for text files, and {table._label} is not; leave it out")
    for name, kind in (kinds or {}).items():
        if (own := table._header.match(name)) is not None:
            hints = (spellings or {}).get(name, {})
            table._requests[own] = replace(table._default, kind=kind, hints=hints)
    table.keep_as_text(categorical)
    return table


class Table:
    """Named columns, typed on demand. Make one with `open_table`.

    Columns come as Float64, Boolean, Datetime("us") or trimmed String, with null for missing, under
    the names by which they were asked for.
    """

    def __init__(self, default: Request) -> None:
        self.names: list[str] = []
        self.files: list[Path] = []
        self._header = _Header([])
        self._default = default
        self._requests: dict[str, Request] = {}
        self._pieces: list[Piece] = []  # One a file, with every name and the spellings so far.
        self._settled: dict[str, Spelling] = {}

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each column that has been read, or passed to `infer`."""
        return {name: spelling.kind for name, spelling in self._settled.items()}

    @property
    def spellings(self) -> dict[str, dict[str, Any]]:
        """JSON-ready hints with which `open_table` can settle a later file that is ambiguous."""
        return {name: hints for name, each in self._settled.items() if (hints := each.hints())}

    @property
    def notes(self) -> list[str]:
        """What was done to the input so far, as sentences."""
        notes = [note for piece in self._pieces for note in piece.part.notes]
        return notes + [note for item in self._settled.items() if (note := _describe(*item))]

    def find(self, name: str) -> str:
        """The header name that `name` means: itself, or the same but for case and spaces."""
        if (own := self._header.match(name)) is not None:
            return own
        folded = {fold_name(own): own for own in self.names}
        near = difflib.get_close_matches(fold_name(name), folded, 1)
        listed = ", ".join(map(shown, self.names[:12])) + ", ..." * (len(self.names) > 12)
        remedy = f"did you mean {shown(folded[near[0]])}?" if near else f"its columns are {listed}"
        raise InputError(f"{self._label} has no column {shown(name)}; {remedy}")

    def lacking(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that `find` would refuse as absent."""
        return [name for name in names if self._header.match(name) is None]

    def keep_as_text(self, names: Iterable[str]) -> None:
        """Read these columns as text from now on, even if they hold numbers or dates."""
        for own in map(self.find, names):
            self._requests[own] = Request("text", {})
            self._settled.pop(own, None)

    def infer(self, columns: Sequence[str] | None = None) -> dict[str, Kind]:
        """The kinds of `columns`, usually from the first rows alone."""
        wanted = self._resolve(columns)
        if fresh := [own for own in dict.fromkeys(wanted.values()) if own not in self._settled]:
            self._settle(fresh)
        return {name: self._settled[own].kind for name, own in wanted.items()}

    def read(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """All the rows. Columns that are not asked for cannot raise an error."""
        return pl.concat(self.batches(columns))

    def text(self, columns: Sequence[str]) -> pl.DataFrame:
        """Cells as they were typed: "007" stays "007"."""
        return pl.concat(text for _, text in self.batches_with_text([], columns))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """The rows of `read`, a few megabytes at a time."""
        return (typed for typed, _ in self.batches_with_text(columns, []))

    def batches_with_text(
        self, columns: Sequence[str] | None, text: Sequence[str]
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Pairs of typed `columns` and the same rows of `text` as typed, from one reading."""
        empty = True
        for piece in self._select(columns, text):
            for pair in piece.batches_with_text():
                empty = False
                yield pair
        if empty:
            raise InputError(f"{self._label} is empty: it has column names but no rows of data")

    def pieces(
        self,
        columns: Sequence[str] | None = None,
        text: Sequence[str] = (),
        size: int = PIECE_BYTES,
    ) -> list[Piece]:
        """The rows of `read`, in order, as picklable pieces of about `size` bytes.

        A compressed file, or one that is not UTF-8, cannot be cut and makes one piece.
        """
        pieces = []
        for whole in self._select(columns, text):
            parts = whole.part.split(size)
            pieces += [
                replace(whole, part=part, ends_a_sheet=whole.ends_a_sheet and part is parts[-1])
                for part in parts
            ]
        return pieces

    def estimate_rows(self) -> int:
        """Exact for frames and Parquet; for text, judged from the first rows and the size."""
        return sum(piece.part.estimate_rows() for piece in self._pieces)

    def estimate_bytes(self, columns: Sequence[str] | None = None) -> int:
        """Roughly the memory that `read(columns)` would take."""
        self.infer(columns)
        spellings = (self._settled[own] for own in self._resolve(columns).values())
        # Polars holds text as 16 bytes a cell, and the longer texts beside that.
        sizes = (
            16 + each.typical_bytes if isinstance(each, TextSpelling) else 8 for each in spellings
        )
        return self.estimate_rows() * sum(sizes)

    @property
    def _label(self) -> str:
        return self._pieces[0].part.label

    def _add(self, part: Part, *, is_sheet: bool) -> None:
        header = _Header(part.names)
        if not self.names:
            self.names, self._header = part.names, header
        own = {name: match for name in self.names if (match := header.match(name))}
        lacks = [name for name in self.names if name not in own]
        adds = sorted(set(part.names) - set(own.values()))
        if lacks or adds:
            difference = (
                f"lacks the column {shown(lacks[0])}"
                if lacks
                else f"has the extra column {shown(adds[0])}"
            )
            raise InputError(
                f"{part.label} {difference}, unlike {self._label}; give every file the same columns"
            )
        self._pieces.append(Piece(part, own, {}, {}, is_sheet, self._default.scoring))

    def _resolve(self, columns: Sequence[str] | None) -> dict[str, str]:
        return {name: self.find(name) for name in (self.names if columns is None else columns)}

    def _select(self, columns: Sequence[str] | None, text: Sequence[str]) -> list[Piece]:
        self.infer(columns)
        typed, kept = self._resolve(columns), self._resolve(text)
        return [
            replace(
                piece,
                typed={name: piece.typed[own] for name, own in typed.items()},
                text={name: piece.typed[own] for name, own in kept.items()},
                spellings={name: piece.spellings[own] for name, own in typed.items()},
            )
            for piece in self._pieces
        ]

    def _settle(self, names: list[str]) -> None:
        requests = {name: self._requests.get(name, self._default) for name in names}
        files = [(piece.part, piece.typed) for piece in self._pieces]
        overall, by_file = settle_files(files, requests)
        self._settled |= overall
        self._pieces = [
            replace(piece, spellings={**piece.spellings, **spellings})
            for piece, spellings in zip(self._pieces, by_file, strict=True)
        ]


class _Header:
    """Finds a name among thousands at once: as it is, or but for case and spaces."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = dict.fromkeys(names)

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self._names:
            alike.setdefault(fold_name(name), []).append(name)
        return alike

    def match(self, name: str) -> str | None:
        if name in self._names:
            return name
        matches = self._by_fold.get(fold_name(name), [])
        if len(matches) > 1:
            raise InputError(
                f"{shown(name)} may mean the column {shown(matches[0])} or {shown(matches[1])}; "
                "spell it exactly, or rename one"
            )
        return matches[0] if matches else None


def _describe(name: str, spelling: Spelling) -> str | None:
    if isinstance(spelling, DateSpelling) and spelling.day_first is not None:
        return f"Read the dates in {shown(name)} {'day' if spelling.day_first else 'month'} first."
    if isinstance(spelling, NumberSpelling) and spelling.hundredths:
        return f"Read {shown(name)} as percentages: 5% is 0.05."
    if isinstance(spelling, NumberSpelling) and spelling.unit:
        return f"Read {shown(name)} as numbers, without the {shown(spelling.unit)}."
    return None
