"""From what the user named to files, and from each file to a part of the right format."""

import difflib
import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any

from lineal.errors import InputError
from lineal.tables.reading.cells import Part
from lineal.tables.reading.decoding import TextFile
from lineal.tables.reading.delimited import open_delimited
from lineal.tables.reading.frames import open_parquet
from lineal.tables.reading.workbook import open_workbook

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def names_files(source: Any) -> bool:
    items = source if isinstance(source, list | tuple) else [source]
    return bool(items) and all(isinstance(item, str | os.PathLike) for item in items)


def expand(source: Any) -> list[str]:
    """The files that paths and globs name. A glob's files come in order: 2.csv before 10.csv."""
    found = []
    for item in source if isinstance(source, list | tuple) else [source]:
        name = os.path.expanduser(os.fspath(item))
        if os.path.isdir(name):
            raise InputError(f"{name} is a folder; name its files, as in '{Path(name, '*.csv')}'")
        if name == "-" or os.path.exists(name):
            found.append(name)
        elif matches := [
            match for match in glob.glob(name, recursive=True) if os.path.isfile(match)
        ]:
            found += sorted(matches, key=_natural_order)
        else:
            raise _not_found(name)
    return found


def seekable(name: str, owner: object) -> tuple[Path, str]:
    """A path that can be read twice, and its name in messages.

    A pipe is copied to a private file that lasts as long as `owner`.
    """
    if name != "-" and os.path.isfile(name):
        return Path(name).absolute(), name
    label = "standard input" if name == "-" else name
    try:
        with tempfile.NamedTemporaryFile(prefix="lineal-", delete=False) as copy:
            weakref.finalize(owner, Path(copy.name).unlink, missing_ok=True)
            if name == "-":
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with open(name, "rb") as pipe:
                    shutil.copyfileobj(pipe, copy)
    except OSError as error:
        raise InputError(f"cannot copy {label} to a temporary file: {error.strerror}") from None
    return Path(copy.name), label


def open_file(
    path: Path, label: str, encoding: str | None, sheet: str | int | None, *, keep_empty_rows: bool
) -> Part:
    """The content decides the format, for exports often carry the wrong extension."""
    try:
        with path.open("rb") as file:
            start = file.read(5)
    except OSError as error:
        raise InputError(f"cannot read {label}: {error.strerror}") from None
    if start.startswith(_WORKBOOK_STARTS):
        return open_workbook(path, label, sheet, keep_empty_rows=keep_empty_rows)
    if sheet is not None:
        raise InputError(f"{label} is not a workbook, so it has no sheets; leave out --sheet")
    if start == b"PAR1\x15" or path.suffix.lower() == ".parquet":
        return open_parquet(path, label)
    return open_delimited(TextFile(path, label, encoding), keep_empty_rows=keep_empty_rows)


def _natural_order(name: str) -> list[str]:
    return [run.zfill(20) if run.isdecimal() else run for run in re.split(r"(\d+)", name)] + [name]


def _not_found(name: str) -> InputError:
    if re.search(r"[*?]", name):
        return InputError(f"no file matches {name!r}; check the folder and the pattern")
    folder, base = os.path.split(name)
    near = difflib.get_close_matches(base, glob.glob("*", root_dir=folder or "."), 1, 0.8)
    remedy = f"did you mean {os.path.join(folder, near[0])!r}?" if near else "check the path"
    return InputError(f"no such file: {name!r}; {remedy}")
