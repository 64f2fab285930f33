"""A part of a table together with its columns' spellings: all that it takes to read it anywhere."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from lineal.errors import InputError
from lineal.tables.reading.cells import Batch, OddCell, Part, as_text, shown
from lineal.tables.reading.inference import Spelling
from lineal.tables.reading.numbers import NumberSpelling
from lineal.tables.reading.totals import TotalsWatch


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
        plain = {
            self.typed[name]
            for name, spelling in self.spellings.items()
            if isinstance(spelling, NumberSpelling) and spelling.is_plain
        }
        needed = list(dict.fromkeys([*self.typed.values(), *self.text.values()]))
        totals = TotalsWatch()
        for batch in self.part.batches(needed, plain - set(self.text.values())):
            if batch.cells.is_empty():
                continue
            typed = pl.DataFrame([self._convert(batch, name) for name in self.typed])
            text = [as_text(batch.cells[own]).alias(name) for name, own in self.text.items()]
            if self.ends_a_sheet:
                totals.add(batch, typed)
            yield typed, pl.DataFrame(text)
        totals.check(self.part.label, trust_labels=not self.scoring)

    def _convert(self, batch: Batch, name: str) -> pl.Series:
        cells = batch.cells[self.typed[name]]
        try:
            return self.spellings[name].convert(cells).alias(name)
        except OddCell as odd:
            raise InputError(
                f"{self.part.label}, row {batch.rows[odd.index]}, column {shown(cells.name)}: "
                f"{shown(cells[odd.index])} {odd}{self._row_hint(batch, odd.index)}"
            ) from None

    def _row_hint(self, batch: Batch, index: int) -> str:
        if not self.ends_a_sheet or batch.cells.height < 2:
            return ""
        if index == 0:
            return " (if this row holds units or a second header, delete it)"
        if index == batch.cells.height - 1:
            return " (if this row holds totals or a note, delete it)"
        return ""
