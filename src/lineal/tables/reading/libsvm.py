"""LIBSVM files (`label index:value ...`), which can be too wide ever to be made dense."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from lineal.errors import InputError
from lineal.tables.reading import cells, sources
from lineal.tables.reading.decoding import TextFile

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SUFFIX = re.compile(r"\.(libsvm|svm|svmlight)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_FIRST_ROW = re.compile(rb"(?:\s*#.*\n)*\s*[-+]?[\d.]+(?:[eE][-+]?\d+)?\s+(?:qid|\d+):[-+\d.eE]+\s")


def is_libsvm(source: Any) -> bool:
    """Whether `source` names LIBSVM files, by the first one's extension or its first row."""
    if not sources.names_files(source):
        return False
    name = sources.expand(source)[0]
    if _SUFFIX.search(name):
        return True
    if not Path(name).is_file():  # Looking into a pipe would use it up.
        return False
    # Latin-1 takes any bytes, and these may be a workbook's.
    head = next(TextFile(Path(name), name, "iso8859-1").blocks(4096), b"")
    return bool(_FIRST_ROW.match(head + b"\n"))


def read_libsvm(
    source: Any, names: Sequence[str] | None = None
) -> tuple["csr_array", pl.Series, list[str]]:
    """The features as a sparse matrix, the labels as Float64, and the columns' names.

    A column's name is its index as the file writes it, so there is no guessing whether counting
    starts at 0 or 1. The columns are those that occur, in order; for scoring, pass a model's
    `names` to get just those.
    """
    import numpy as np
    from scipy.sparse import csr_array

    labels, entries, count = [], [], 0
    for name in sources.expand(source):
        pipe_copies = _Lifetime()
        file = TextFile(*sources.seekable(name, owner=pipe_copies), "utf-8-sig")
        for lines in _numbered_lines(file):
            some_labels, some_entries = _parse(lines, file.label, count)
            labels.append(some_labels)
            entries.append(some_entries)
            count += some_labels.len()
    if not count:
        raise InputError(f"{source} is empty; it needs rows such as '1 3:0.5 7:2'")
    found = pl.concat(entries)
    indices = found["index"].unique().sort() if names is None else pl.Series(names).cast(pl.Int64)
    positions = pl.int_range(indices.len(), dtype=pl.Int32, eager=True)
    column = pl.col("index").replace_strict(indices, positions, default=None)
    found = found.with_columns(column).drop_nulls("index")
    rows, columns, values = (found[name].to_numpy() for name in ("row", "index", "value"))
    matrix = csr_array((values, (rows, columns)), (count, indices.len()), dtype=np.float64)
    return matrix, pl.concat(labels), indices.cast(pl.String).to_list()


class _Lifetime:
    """Keeps the copy of a pipe for as long as it is referred to."""


def _numbered_lines(file: TextFile) -> Iterator[pl.DataFrame]:
    def frame(lines: list[bytes]) -> pl.DataFrame:
        text = pl.Series("text", lines, pl.Binary).cast(pl.String)
        return text.to_frame().with_row_index("line", first)

    first, pending = 1, [b""]
    for block in file.blocks(cells.BATCH_BYTES):
        *lines, last = (pending[0] + block).split(b"\n")
        yield frame(lines)
        first, pending = first + len(lines), [last]
    yield frame(pending)


def _parse(lines: pl.DataFrame, label: str, first_row: int) -> tuple[pl.Series, pl.DataFrame]:
    words = pl.col("text").str.replace(r"#.*", "").str.replace_all(r"[\t\r]", " ").str.strip_chars()
    rows = lines.with_columns(words).filter(pl.col("text") != "")
    rows = rows.with_columns(
        pl.col("text").str.split(" "), row=pl.int_range(pl.len(), dtype=pl.Int32) + first_row
    )
    labels = rows.select("line", text=pl.col("text").list.first()).with_columns(
        value=pl.col("text").cast(pl.Float64, strict=False)
    )
    _refuse(labels, ~pl.col("value").is_finite().fill_null(False), label, "is not a numeric label")
    pair = pl.col("text").str.splitn(":", 2).struct
    entries = (
        rows.with_columns(pl.col("text").list.slice(1))
        .explode("text")
        .filter(pl.col("text") != "", ~pl.col("text").str.starts_with("qid:"))
        .with_columns(
            index=pair[0].cast(pl.Int64, strict=False), value=pair[1].cast(pl.Float64, strict=False)
        )
    )
    sound = (pl.col("index") >= 0) & pl.col("value").is_finite()
    _refuse(entries, ~sound.fill_null(False), label, "is not index:number")
    unordered = (pl.col("index").diff() <= 0) & (pl.col("row").diff() == 0)
    if entries.select(unordered.any()).item():
        _refuse(entries, ~pl.struct("row", "index").is_first_distinct(), label, "repeats an index")
    return labels["value"].alias("label"), entries.select("row", "index", "value")


def _refuse(words: pl.DataFrame, odd: pl.Expr, label: str, problem: str) -> None:
    if (found := words.filter(odd)).height:
        word = cells.shown(found["text"][0])
        raise InputError(f"{label}, line {found['line'][0]}: {word} {problem}; correct it")
