"""Files and data frames, as people really save them, turned into typed Polars columns.

`sources` opens each input as a *part* (`delimited`, `workbook`, `frames`) that yields batches of
cells. `inference` settles how each column is spelled (`numbers`, `dates`, `words`), `pieces`
applies that to every batch, and `table` is the face of it all. `libsvm` stands apart: it is sparse.
"""

from lineal.tables.reading.cells import MISSING, PLACEHOLDERS, Kind, fold_text
from lineal.tables.reading.libsvm import is_libsvm, read_libsvm
from lineal.tables.reading.pieces import Piece
from lineal.tables.reading.sources import expand, names_files
from lineal.tables.reading.table import Table, open_table
from lineal.tables.reading.words import TRUTHS

__all__ = [
    "MISSING",
    "PLACEHOLDERS",
    "TRUTHS",
    "Kind",
    "Piece",
    "Table",
    "expand",
    "fold_text",
    "is_libsvm",
    "names_files",
    "open_table",
    "read_libsvm",
]
