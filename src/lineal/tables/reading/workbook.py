"""One sheet of an Excel workbook, as the cells that a CSV export at full precision would hold."""

import io
import re
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import polars as pl

from lineal.errors import InputError
from lineal.tables.names import counted
from lineal.tables.reading import layout
from lineal.tables.reading.cells import as_text, fold_name, numbered, without_empty_rows
from lineal.tables.reading.frames import FramePart, first_line

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_ERROR_CELL = re.compile(rb'<(?:\w+:)?c( [^>]*?\bt="e"[^>]*)>')


def open_workbook(
    path: Path, label: str, sheet: str | int | None, *, keep_empty_rows: bool
) -> FramePart:
    grid, notes = _load(path, label, sheet)
    head = [[cell or "" for cell in row] for row in grid.head(layout.HEAD_ROWS).rows()]
    header = layout.find_header(head, label)
    notes += layout.skipped_note(head, header, label)
    grid = grid.slice(header)
    # A table need not start in column A.
    used = [i for i, column in enumerate(grid) if column.null_count() < grid.height]
    all_names = layout.column_names(head[header], label)
    names = [all_names[i] for i in used]
    body = pl.DataFrame([grid.to_series(i).slice(1).alias(all_names[i]) for i in used])
    batch = numbered(body, header + 2)
    return FramePart(batch if keep_empty_rows else without_empty_rows(batch), label, names, notes)


def _load(path: Path, label: str, sheet: str | int | None) -> tuple[pl.DataFrame, list[str]]:
    import fastexcel

    try:
        book = fastexcel.read_excel(content := path.read_bytes())
        name = _main_sheet(book) if sheet is None else _find(book.sheet_names, sheet, label)
        text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{label} is not a readable workbook ({first_line(error)}); save it as xlsx or CSV"
        ) from None
    notes = _error_note(content, name, label) if content.startswith(b"PK") else []
    if sheet is None and len(book.sheet_names) > 1:
        notes.append(f"Read the sheet {name!r} of {label}; --sheet chooses another.")
    return pl.DataFrame([_exact(*pair) for pair in zip(text, numbers, strict=True)]), notes


def _error_note(content: bytes, sheet: str, label: str) -> list[str]:
    """fastexcel gives an error cell as an empty one, and says where it was only through PyArrow."""
    import zipfile
    from xml.etree.ElementTree import fromstring

    with zipfile.ZipFile(io.BytesIO(content)) as book:
        parts = {PurePosixPath(one).name: one for one in book.namelist()}
        if "workbook.xml" not in parts:  # xlsb or ods
            return []
        sheets, links = (
            [one.attrib for one in fromstring(book.read(parts[name])).findall(".//{*}" + tag)]
            for name, tag in [("workbook.xml", "sheet"), ("workbook.xml.rels", "Relationship")]
        )
        own = next(one for one in sheets if one["name"] == sheet)
        key = next(value for name, value in own.items() if name.endswith("}id"))
        target = next(one["Target"] for one in links if one["Id"] == key)
        cells = book.read(parts[PurePosixPath(target).name])
    if not (errors := b't="e"' in cells and _ERROR_CELL.findall(cells)):
        return []
    places = [one.decode() for one in re.findall(rb'\br="(\w+)"', b"".join(errors[:3]))]
    where = f" ({', '.join(places + ['...'] * (len(errors) > 3))})" if places else ""
    what = counted(len(errors), "cell")
    return [f"Read {what} of {label} with an error such as #DIV/0! as missing{where}."]


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds numbers when it gives them as text, so put their digits back."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return as_text(numbers).zip_with(rounded, text).alias(text.name)


def _find(names: list[str], sheet: str | int, label: str) -> str:
    for name in names:
        if fold_name(name) == fold_name(str(sheet)):
            return name
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f"{label} has no sheet {sheet!r}; choose --sheet from {names}")


def _main_sheet(book: "ExcelReader") -> str:
    """The first visible sheet that is more than a cover or a few notes."""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
    sizes = {
        sheet.name: sheet.height * sheet.width * (sheet.visible == "visible") for sheet in sheets
    }
    return next(name for name, size in sizes.items() if 5 * size >= max(sizes.values()))
