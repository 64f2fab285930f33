"""A part of a table together with its columns' spellings: all that it takes to read it anywhere."""

import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import polars as pl

from lineal.errors import InputError
from lineal.tables.reading.cells import (
    Batch,
    OddCell,
    Part,
    Types,
    as_text,
    batch_bytes,
    column_of,
    shown,
)
from lineal.tables.reading.frames import FramePart
from lineal.tables.reading.inference import Spelling
from lineal.tables.reading.numbers import NumberSpelling
from lineal.tables.reading.totals import TotalsWatch
from lineal.tables.reading.words import BooleanSpelling

_FEWEST_ROWS_FOR_THREADS = 30_000


@dataclass(frozen=True)
class Piece:
    """Some of a table's rows. A piece is small and can be pickled, so a worker can read its own.

    `typed` and `text` map the names that batches are to carry to those that the file uses.
    """

    part: Part
    typed: Mapping[str, str]
    text: Mapping[str, str]
    spellings: Mapping[str, Spelling]
    ends_a_sheet: bool  # Whether totals could follow these rows.
    scoring: bool

    def batches(self) -> Iterator[pl.DataFrame]:
        """The typed columns, in bounded memory."""
        return (typed for typed, _ in self.batches_with_text())

    def batches_with_text(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The typed columns, each batch beside the same rows of the `text` columns as typed."""
        needed = list(dict.fromkeys([*self.typed.values(), *self.text.values()]))
        totals = TotalsWatch()
        batches = self.part.batches(needed, self._plain_types(), batch_bytes(len(self.part.names)))
        for batch in batches if isinstance(self.part, FramePart) else _read_ahead(batches):
            if batch.cells.is_empty():
                continue
            typed = self._convert_all(batch)
            text = [
                as_text(column_of(batch.cells, own)).alias(name) for name, own in self.text.items()
            ]
            if self.ends_a_sheet:
                totals.add(batch, typed)
            yield typed, pl.DataFrame(text)
        totals.check(self.part.label, trust_labels=not self.scoring)

    def _plain_types(self) -> Types:
        """The columns that the parser itself can be trusted to type."""
        types: dict[str, type[pl.DataType]] = {}
        for name, spelling in self.spellings.items():
            if isinstance(spelling, NumberSpelling) and spelling.plain_type:
                types[self.typed[name]] = spelling.plain_type
            elif isinstance(spelling, BooleanSpelling) and spelling.is_plain:
                types[self.typed[name]] = pl.Boolean
        return {own: dtype for own, dtype in types.items() if own not in self.text.values()}

    def _convert_all(self, batch: Batch) -> pl.DataFrame:
        convert = partial(self._convert, batch)
        if batch.cells.height < _FEWEST_ROWS_FOR_THREADS:
            return pl.DataFrame(list(map(convert, self.typed)))
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:  # Polars releases the GIL.
            return pl.DataFrame(list(pool.map(convert, self.typed)))

    def _convert(self, batch: Batch, name: str) -> pl.Series:
        own = self.typed[name]
        cells = column_of(batch.cells, own)
        try:
            return self.spellings[name].convert(cells).alias(name)
        except OddCell as odd:
            raise InputError(
                f"{self.part.label}, row {batch.rows[odd.index]}, column {shown(own)}: "
                f"{shown(cells[odd.index])} {odd}{self._row_hint(batch, odd.index)}"
            ) from None

    def _row_hint(self, batch: Batch, index: int) -> str:
        """An odd first or last row may be no record at all."""
        if not self.ends_a_sheet or batch.cells.height < 2:
            return ""
        row = batch.cells.row(index)
        if index == 0 and not any(re.fullmatch(r"[-+\d., ]*\d", str(cell)) for cell in row):
            return " (if this row holds units or a second header, delete it)"
        if index == batch.cells.height - 1 and str(row[0]).strip()[:1].isalpha():
            return " (if this row holds totals or a note, delete it)"
        return ""


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Read the next batch while this one is being used."""
    reader = ThreadPoolExecutor(1)
    try:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
    finally:
        # The garbage collector may run this on any thread, where waiting could deadlock.
        reader.shutdown(wait=False)
