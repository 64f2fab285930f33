"""Notice a row of totals below the data, which would be an outlier in every column."""

import math
import re

import polars as pl

from lineal.errors import InputError
from lineal.tables.reading.cells import Batch

_LABEL = re.compile(
    r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|总计|合計|總計):?",
    re.IGNORECASE,
)


class TotalsWatch:
    """Keeps running sums of one file's numbers, then judges its last row."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._nonzero: dict[str, int] = {}
        self._last: tuple[Batch, pl.DataFrame] | None = None

    def add(self, batch: Batch, typed: pl.DataFrame) -> None:
        for column in typed:
            if column.dtype == pl.Float64:
                name = column.name
                self._sums[name] = self._sums.get(name, 0.0) + float(column.sum())
                if self._nonzero.get(name, 0) <= 3:
                    self._nonzero[name] = self._nonzero.get(name, 0) + int((column != 0).sum())
        self._last = batch, typed

    def check(self, label: str, *, trust_labels: bool) -> None:
        if self._last is None:
            return
        batch, typed = self._last
        last = {name: value for name in self._sums if (value := typed[name][-1])}
        sums = sum(
            self._nonzero[name] > 2 and math.isclose(2 * value, self._sums[name], rel_tol=1e-4)
            for name, value in last.items()
        )
        words = [column for column in batch.cells if column.dtype == pl.String]
        labelled = any(
            _LABEL.fullmatch((column[-1] or "").strip()) and (column == column[-1]).sum() == 1
            for column in words
        )
        gaps = any(column[-1] is None for column in batch.cells)
        long = max(self._nonzero.values(), default=0) > 3
        if (
            (labelled and (sums or (trust_labels and gaps)))
            or (long and sums >= 2 and sums == len(last))
            or (gaps and long and sums >= 1 and sums == len(last) and batch.cells.height > 20)
        ):
            raise InputError(
                f"{label}, row {batch.rows[-1]} is a row of totals, not a record; delete it"
            )
