"""Writing results: whole or not at all, never over an input, and harmless in a spreadsheet."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

import polars as pl

from lineal.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

# What a spreadsheet would evaluate. Signed numbers and a lone sign are harmless, and stay as typed.
_FORMULA = r"^(\s*[=+\-@].|[\t\r])"
_SIGNED_NUMBER = r"^\s*[+\-][0-9.,]+([eE][+\-]?[0-9]+)?%?\s*$"


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot or must not be written, before any long work is done."""
    place = Path(path)
    if place.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; give a file name")
    if not place.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {place.parent} does not exist")
    replaced = place.is_file() or not place.exists()  # A pipe or a terminal is written in place.
    if replaced and not os.access(folder := place.resolve().parent, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {folder} is missing or read-only")
    for one in inputs if place.is_file() else ():
        source = 0 if one == "-" else one  # standard input may be redirected from the same file
        if os.path.exists(source) and os.path.samestat(place.stat(), os.stat(source)):
            raise InputError(f"{path} is an input and would be lost; choose another output name")


@contextmanager
def atomic_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[IO[bytes]]:
    """A file to write, which takes the name ``path`` only once it is complete and on disk."""
    check_output(path, inputs)
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:  # a pipe or a terminal cannot be replaced
            yield device
        return
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".lineal-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, final)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_csv(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """Write batches of rows as one CSV file in which no text is a formula."""
    for index, batch in enumerate(batches):
        names = _defuse(pl.Series(batch.columns))
        columns = [_defuse(cells) if cells.dtype == pl.String else cells for cells in batch]
        safe = pl.DataFrame(dict(zip(names, columns, strict=True)))
        file.write(safe.write_csv(include_header=index == 0).encode())


def _defuse(text: pl.Series) -> pl.Series:
    cell = pl.col("cell")
    risky = cell.str.contains(_FORMULA) & ~cell.str.contains(_SIGNED_NUMBER)
    suspects = text.to_frame("cell")
    if not suspects.select(cell.str.contains(_FORMULA).any()).item():
        return text
    return suspects.select(pl.when(risky).then("'" + cell).otherwise(cell)).to_series()
