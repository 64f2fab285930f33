"""A table's typed rows as partitions: parsed once, then held in memory, on disk or by a cluster."""

import io
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lineal.arrays import Array
from lineal.data.cluster import Clustered, current_client, hold, reading_partitions
from lineal.data.partitions import Local, Partitions
from lineal.data.spill import resident_bytes, room_bytes
from lineal.errors import InputError
from lineal.progress import stage
from lineal.tables.names import listed
from lineal.tables.reading import Piece, Table
from lineal.tables.reading.frames import open_frame
from lineal.tables.reading.table import PIECE_BYTES

PART_BYTES = 32 << 20
_SAMPLE_CELLS = 500_000


class _Packed(NamedTuple):
    """A column as one array, which a spill file can map back without reading it."""

    array: Array  # floats, with NaN for null; or the bytes of an Arrow file
    has_nulls: bool

    @classmethod
    def of(cls, cells: pl.Series) -> "_Packed":
        if cells.dtype == pl.Float64:
            return cls(cells.to_numpy(), cells.has_nulls())
        file = io.BytesIO()
        cells.to_frame().write_ipc(file)
        return cls(np.frombuffer(file.getbuffer(), np.uint8), cells.has_nulls())

    def unpack(self, name: str) -> pl.Series:
        if self.array.dtype == np.float64:
            return pl.Series(name, self.array, nan_to_null=self.has_nulls)
        return pl.read_ipc(self.array.tobytes()).to_series()


@dataclass(frozen=True)
class Part:
    """One partition's rows, with a small ``note`` on how they were obtained."""

    columns: dict[str, pl.Series | _Packed]
    height: int
    nbytes: int
    note: Any = None

    @classmethod
    def of(cls, frame: pl.DataFrame, note: Any = None) -> "Part":
        # Polars leaves the 16 bytes that describe each text out of its estimate.
        views = 16 * frame.height * frame.dtypes.count(pl.String())
        return cls(dict(frame.to_dict()), frame.height, int(frame.estimated_size()) + views, note)

    def column(self, name: str) -> pl.Series:
        cells = self.columns[name]
        return cells.unpack(name) if isinstance(cells, _Packed) else cells

    def frame(self, names: Iterable[str | None] | None = None) -> pl.DataFrame:
        wanted = self.columns if names is None else dict.fromkeys(names)
        return pl.DataFrame([self.column(name) for name in wanted if name is not None])

    def __reduce__(self) -> tuple[Any, ...]:
        packed = {
            name: cells if isinstance(cells, _Packed) else _Packed.of(cells)
            for name, cells in self.columns.items()
        }
        return Part, (packed, self.height, self.nbytes, self.note)


Keep = Callable[[pl.DataFrame], Part]  # chooses the rows of a typed frame that are to be kept


def read_here(files: bool, table: Table, columns: Sequence[str], keep: Keep) -> Partitions[Part]:
    """A data frame is in memory already, so it is spilled only if a copy would not fit."""
    allowance = resident_bytes() if files else room_bytes()

    def parts() -> Iterator[Part]:
        size = min(PART_BYTES, allowance // 8)
        with stage("reading", table.estimate_rows()) as advance:
            for frame in _regrouped(table.batches(columns), size):
                advance(frame.height)
                yield keep(frame)

    return Local.of(parts(), allowance)


def _regrouped(frames: Iterable[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    """The same rows in frames of about ``size`` bytes, however many files they came in."""
    waiting, held = [], 0
    for frame in frames:
        waiting.append(frame)
        if (held := held + Part.of(frame).nbytes) >= size:
            whole = pl.concat(waiting)
            yield from whole.iter_slices(math.ceil(whole.height / max(held // PART_BYTES, 1)))
            waiting, held = [], 0
    if waiting:
        yield pl.concat(waiting)


def read_on_cluster(table: Table, columns: Sequence[str], keep: Keep) -> Partitions[Part]:
    """Each worker is sent a file's name and a range, and reads those rows itself."""
    if not table.files or not all(map(os.path.isfile, table.files)):
        raise InputError(
            "--scheduler needs files that the workers can open, or a Dask data frame; "
            "save the rows as CSV or Parquet, or leave the option out"
        )
    client = current_client()
    share = table.estimate_bytes(columns) // max(4 * sum(client.nthreads().values()), 1)
    pieces = table.pieces(columns, size=min(max(share, PART_BYTES // 2), PIECE_BYTES))
    return Clustered.made_by(client, partial(_read_piece, keep), pieces)


def _read_piece(keep: Keep, piece: Piece) -> Part:
    frames = list(piece.batches())
    return keep(pl.concat(frames)) if frames else Part.of(pl.DataFrame())


class LazyFrame:
    """A Dask data frame, computed once and kept. Its columns are typed from a ``sample``."""

    def __init__(self, frame: Any) -> None:
        if not hasattr(frame, "columns"):
            raise InputError(
                f"cannot read a table from a Dask {type(frame).__name__}; give a Dask data frame"
            )
        with reading_partitions("the data frame"):
            self.cells = hold(partial(_untyped, list(frame.columns)), frame.to_delayed())
            first = self.cells.reduce(_FirstValues.of, doing="reading")
        rows = max(map(len, first.columns))
        if not rows:
            raise InputError("the data frame is empty: it has column names but no rows of data")
        padded = (one.extend_constant(None, rows - len(one)) for one in first.columns)
        self.sample = pl.DataFrame(list(padded))

    def read(self, table: Table, columns: Sequence[str], keep: Keep) -> Partitions[Part]:
        """``table`` was opened on the sample. Its spellings are applied to every partition."""
        model = replace(table.pieces(columns)[0], part=open_frame(self.sample.clear()))
        numbers = range(len(self.cells))
        return self.cells.map(partial(_typed, model, keep), numbers, doing="reading")


def _untyped(names: list[Any], partition: Any) -> Part:
    if differing := set(names) ^ set(partition.columns):
        raise InputError(
            f"the partitions of the data frame differ in {listed(sorted(map(str, differing)))}; "
            "give every partition the same columns"
        )
    same_order = list(partition.columns) == names
    return Part.of(open_frame(partition if same_order else partition[names]).whole.cells)


def _typed(model: Piece, keep: Keep, cells: Part, number: int) -> Part:
    part = replace(open_frame(cells.frame()), label=f"partition {number} of the data frame")
    return _read_piece(keep, replace(model, part=part))


@dataclass(frozen=True)
class _FirstValues:
    """The first values of each column, passing over those that are missing."""

    columns: list[pl.Series]

    @classmethod
    def of(cls, cells: Part) -> "_FirstValues":
        most = cls._most(len(cells.columns))
        return cls([one.drop_nulls().head(most) for one in cells.frame()])

    @staticmethod
    def _most(width: int) -> int:
        return max(_SAMPLE_CELLS // (width + 10), 200)

    def __add__(self, other: "_FirstValues") -> "_FirstValues":
        def join(mine: pl.Series, theirs: pl.Series) -> pl.Series:
            if len(mine) >= most or not len(theirs):
                return mine
            frames = [one.to_frame() for one in (mine, theirs) if len(one)]
            return pl.concat(frames, how="vertical_relaxed").to_series().head(most)

        most = self._most(len(self.columns))
        return _FirstValues(list(map(join, self.columns, other.columns)))
