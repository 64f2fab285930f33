"""Workbooks, Parquet, data frames and LIBSVM hold the same table as the CSV file."""

import gzip
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from sklearn.datasets import load_svmlight_file

from lineal import InputError
from lineal.tables.reading import frames, is_libsvm, open_table, read_libsvm

FRAME = pl.DataFrame(
    {
        "size": [1, None, 3],
        "rate": [1.234567890123e-7, 0.1, 123456.789012345],
        "city": ["Oslo", " None", None],
        "member": [True, False, None],
        "joined": [date(2024, 3, 5), None, date(2023, 1, 2)],
        "price": ["$1,200", "$5", "NA"],
    }
)


@pytest.fixture
def expected(save):
    return open_table(save(FRAME.write_csv())).read()


@pytest.mark.parametrize("writer", ["write_parquet", "write_excel"])
def test_files_match_csv_whatever_their_extension(tmp_path, expected, writer):
    getattr(FRAME, writer)(tmp_path / "data[1].export")
    assert_frame_equal(open_table(tmp_path / "data[1].export").read(), expected, check_exact=True)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.clone,
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_pandas,
        lambda frame: frame.to_pandas().convert_dtypes(),
        lambda frame: frame.to_pandas().astype(object),
        lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    ],
)
def test_frames_match_csv(expected, convert):
    pytest.importorskip("pyarrow")
    assert_frame_equal(open_table(convert(FRAME)).read(), expected, check_exact=True)


def test_pandas_types_keep_their_meaning():
    frame = pd.DataFrame(
        {
            0: pd.Categorical([20, None, 60]),
            "at": pd.to_datetime(["2024-03-05 01:00+01:00", None, None]),
            "mixed": [1, "2.5", None],
            "wait": pd.to_timedelta([90, 0, None], unit="s"),
            "code": [20.0, np.nan, 60.0],
        }
    )
    rows = open_table(frame, categorical=["code"]).read().rows()
    assert rows[0] == ("20", datetime(2024, 3, 5), 1.0, 90.0, "20")
    assert rows[1] == (None, None, 2.5, 0.0, None)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pl.DataFrame({"x": [1.0, np.inf]}), "row 2, column 'x'"),
        (pl.DataFrame({"x": [[1], [2]]}), "column 'x' holds List"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "both named 'x'"),
        (pd.DataFrame({"x": []}), "no rows"),
        (pl.DataFrame(), "is empty"),
        (np.ones((2, 2)), "cannot read a table from a ndarray"),
    ],
)
def test_bad_frames_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        open_table(source).read()


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["About", "Sales by shop"])
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Sales")
        for i, row in enumerate([["shop", "x", "y"], ["007", 1, 2], ["008", 3, "lots"]]):
            sheet.write_row(3 + i, 1, row)
    table = open_table(path)
    assert table.names == ["shop", "x", "y"]
    assert table.text(["shop"])["shop"].to_list() == ["007", "008"]
    assert "'Data'" in table.notes[0]
    with pytest.raises(InputError, match="row 6, column 'y': 'lots'"):
        table.read()
    assert open_table(path, sheet="notes").names == ["About"]
    with pytest.raises(InputError, match=r"no sheet 'Q3'.*Notes"):
        open_table(path, sheet="Q3")


def test_parquet_read_a_few_columns_at_a_time_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "_BYTES_AT_ONCE", 0)
    wide = pl.DataFrame({f"x{j}": [j + 0.5, None, -j] for j in range(40)})
    wide.write_parquet(tmp_path / "wide.parquet")
    assert open_table(tmp_path / "wide.parquet").read().equals(wide)


def test_error_cells_are_missing_and_noted(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Clean").write_column(0, 0, ["x", 't="e"'])
        sheet = book.add_worksheet("R&D")
        sheet.write_column(0, 1, ["x", 1, 2, 3])
        sheet.write_column(0, 2, ["ratio", 0.5])
        sheet.write_formula(2, 2, "=1/0", None, "#DIV/0!")
        sheet.write_formula(3, 2, "=A0", None, "#REF!")
    table = open_table(path, sheet="R&D")
    assert table.read()["ratio"].to_list() == [0.5, None, None]
    assert "2 cells" in table.notes[0] and "(C3, C4)" in table.notes[0]
    assert open_table(path, sheet="Clean").notes == []


SPARSE = "# made by hand\n+1 1:0.5 3:-2 # first\n-1\n\n-1 qid:4 2:1e-3\t50000:7 \r\n"


def test_libsvm_matches_the_reference_reader(save, small_batches):
    path = save(SPARSE * 100, "train.txt")
    matrix, labels, names = read_libsvm(path)
    reference, reference_labels = load_svmlight_file(path, zero_based=True)
    assert names == ["1", "2", "3", "50000"]
    assert (matrix != reference[:, [int(name) for name in names]]).nnz == 0
    assert labels.to_list() == reference_labels.tolist()


def test_libsvm_for_scoring_gives_just_the_models_columns(save):
    matrix, _, names = read_libsvm(save(gzip.compress(SPARSE.encode())), names=["3", "9"])
    assert (names, matrix.toarray().tolist()) == (["3", "9"], [[-2, 0], [0, 0], [0, 0]])


def test_libsvm_is_told_from_other_sources(save):
    assert is_libsvm(save(SPARSE, "train.txt"))
    assert not is_libsvm(save("at,y\n12:30,1\n"))
    assert not is_libsvm(FRAME)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:2\n1 2:x\n", "line 2: '2:x' is not index:number"),
        ("1 1:nan\n", "line 1"),
        ("1,2 1:2\n", "not a numeric label"),
        ("1 4:2 1:1 4:3\n", "repeats an index"),
        ("\n", "is empty"),
    ],
)
def test_bad_libsvm_is_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        read_libsvm(save(text))
