"""Notice a row of totals below the data, which would be an outlier in every column."""

import math
import re

import polars as pl

from lineal.errors import InputError
from lineal.tables.reading.cells import Batch, column_of

_LABEL = re.compile(
    r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|合计|总计|合計|總計):?", re.IGNORECASE
)
# In fewer rows, sums happen by chance: 1, 2, 3.
_FEWEST_ROWS_WITHOUT_LABEL = 8


class TotalsWatch:
    """Keeps running sums of one file's numbers, then judges its last row."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._rows = 0
        self._last: tuple[Batch, pl.DataFrame] | None = None

    def add(self, batch: Batch, typed: pl.DataFrame) -> None:
        for column in typed:
            if column.dtype == pl.Float64:
                self._sums[column.name] = self._sums.get(column.name, 0.0) + float(column.sum())
        self._rows += batch.cells.height
        self._last = batch, typed

    def check(self, label: str, *, trust_labels: bool) -> None:
        """Raise if the last row adds up the others or, with `trust_labels`, only says so."""
        if self._last is None:
            return
        batch, typed = self._last
        last = {name: value for name in self._sums if (value := typed[name][-1])}
        sums = [n for n in last if math.isclose(2 * last[n], self._sums[n], rel_tol=1e-4)]
        if _is_labelled(batch.cells):
            found = trust_labels or (bool(sums) and self._rows > 2)
        else:
            found = (
                self._rows >= _FEWEST_ROWS_WITHOUT_LABEL
                and 2 * len(sums) > len(last)
                and (len(sums) > 1 or None in batch.cells.row(-1))
                and any(
                    (column_of(typed, name).abs() >= abs(last[name])).sum() == 1 for name in sums
                )
            )
        if found:
            raise InputError(
                f"{label}, row {batch.rows[-1]} is a row of totals, not a record; delete it"
            )


def _is_labelled(cells: pl.DataFrame) -> bool:
    """Whether the last row starts with a word like "Total" that is no level of its column."""
    for column in cells:
        if (cell := column[-1]) is not None:
            return bool(
                _LABEL.fullmatch(str(cell).strip())
                and (column_of(cells, column.name) == cell).sum() == 1
            )
    return False
