"""Sources whose columns already have types: data frames and Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lineal.arrays import is_lazy
from lineal.errors import InputError
from lineal.tables.reading import cells
from lineal.tables.reading.cells import Batch, Types, numbered
from lineal.tables.reading.layout import column_names

_BYTES_PER_CELL = 8
_FEWEST_COLUMNS_AT_ONCE = 16
_BYTES_AT_ONCE = 128 << 20


@dataclass
class FramePart:
    """Rows that are already in memory."""

    whole: Batch
    label: str
    names: list[str]
    notes: list[str] = field(default_factory=list)
    separator: str | None = None

    def batches(self, columns: Sequence[str], plain: Types, size: int) -> Iterator[Batch]:
        return (part.whole for part in self.split(4 * size))

    def split(self, size: int) -> list["FramePart"]:
        step, whole = _rows_in(size, self.names), self.whole
        return [
            replace(self, whole=Batch(whole.cells.slice(i, step), whole.rows.slice(i, step)))
            for i in range(0, whole.cells.height, step)
        ]

    def estimate_rows(self) -> int:
        return self.whole.cells.height


@dataclass
class ParquetPart:
    """The rows of a Parquet file from `start` to `stop`."""

    path: Path
    label: str
    names: list[str]
    start: int
    stop: int
    columns_at_once: int
    notes: list[str] = field(default_factory=list)
    separator: str | None = None

    def batches(self, columns: Sequence[str], plain: Types, size: int) -> Iterator[Batch]:
        with _parquet_errors(self.label):
            scan = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
            scan = scan.rename(dict(zip(scan.collect_schema(), self.names, strict=True)))
            # Polars loads whole row groups, however large, so ask for a few columns at a time.
            wanted, step = columns or self.names[:1], self.columns_at_once
            groups = [wanted[i : i + step] for i in range(0, len(wanted), step)]
            for part in self.split(4 * size):
                rows = scan.slice(part.start, part.stop - part.start)
                frames = [rows.select(pl.selectors.by_name(group)).collect() for group in groups]
                yield numbered(pl.DataFrame([c for frame in frames for c in frame]), part.start + 1)

    def split(self, size: int) -> list["ParquetPart"]:
        step = _rows_in(size, self.names)
        starts = range(self.start, self.stop, step)
        return [replace(self, start=start, stop=min(start + step, self.stop)) for start in starts]

    def estimate_rows(self) -> int:
        return self.stop - self.start


def open_parquet(path: Path, label: str) -> ParquetPart:
    with _parquet_errors(label):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        names = column_names(scan.collect_schema().names(), label)
        rows = scan.select(pl.len()).collect().item()
    # Each request reads the description of every column again, so a short file takes few.
    at_once = max(_FEWEST_COLUMNS_AT_ONCE, _BYTES_AT_ONCE // (_BYTES_PER_CELL * max(rows, 1)))
    return ParquetPart(path, label, names, 0, rows, at_once)


def open_frame(source: Any) -> FramePart:
    label = "the data frame"
    if is_lazy(source):
        raise InputError("a Dask data frame cannot be read here; use predict(frame).to_csv(...)")
    if isinstance(source, pl.LazyFrame):
        frame = source.collect()
    elif isinstance(source, pl.DataFrame):
        frame = source
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        names = column_names([str(name) for name in source.columns], label)
        frame = pl.DataFrame(
            {name: _from_pandas(one) for name, (_, one) in zip(names, source.items(), strict=True)}
        )
    elif isinstance(source, dict) or hasattr(source, "__arrow_c_stream__"):
        try:
            frame = pl.DataFrame(source, strict=False)
        except (pl.exceptions.PolarsError, TypeError) as error:
            raise InputError(f"cannot read {label}: {first_line(error)}") from None
    else:
        raise InputError(
            f"cannot read a table from a {type(source).__name__}; "
            "give a path, a glob, or a pandas, Polars or Arrow data frame"
        )
    if not frame.width:
        raise InputError(f"{label} is empty; it needs named columns and rows of data")
    names = column_names(frame.columns, label)
    if names != frame.columns:
        frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
    return FramePart(numbered(frame, 1), label, names)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def _from_pandas(column: Any) -> pl.Series:
    """One pandas column. Polars' own conversion needs PyArrow, and refuses mixed objects."""
    kind = column.dtype.kind
    if column.dtype.name == "category":
        levels = cells.as_text(_from_pandas(column.cat.categories.to_series()))
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return levels.gather(codes).cast(pl.Categorical)
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if kind == "M" and column.dt.tz is not None:
        column = column.dt.tz_convert(None)
    if kind in "biuf" and isinstance(column.dtype, np.dtype):
        return pl.Series(column.to_numpy(), nan_to_null=True)
    missing = pl.Series(column.isna().to_numpy())
    if kind in "Mm":
        unit = "datetime64[us]" if kind == "M" else "timedelta64[us]"
        return pl.Series(column.to_numpy().astype(unit))
    if kind in "biuf":
        blank = False if kind == "b" else 0
        values = pl.Series((column.fillna(blank) if missing.any() else column).to_numpy())
    else:
        values = pl.Series([str(cell) for cell in column.tolist()], dtype=pl.String)
    return values.set(missing, None) if missing.any() else values


def _rows_in(size: int, names: Sequence[str]) -> int:
    return max(1, size // (_BYTES_PER_CELL * len(names)))


@contextmanager
def _parquet_errors(label: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            f"{label} is a damaged Parquet file ({first_line(error)}); export it again"
        ) from None
