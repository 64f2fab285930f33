"""Whole, in batches or in pieces, from one file or many, a table has the same rows."""

import gzip
import pickle
import subprocess
import sys
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lineal import InputError
from lineal.tables.reading import open_table

COUNT = 1200
FRAME = pl.DataFrame(
    {
        "x": [i / 8 for i in range(COUNT)],
        "late": [None if i < 1000 else "Genève" for i in range(COUNT)],
        "note": [f'line,\n"{i}" ends' if i % 7 else None for i in range(COUNT)],
        "day": [datetime(2024, 1, 1) + timedelta(i // 50) for i in range(COUNT)],
    }
)
TEXT = FRAME.write_csv(datetime_format="%d/%m/%Y")


@pytest.fixture(params=["csv", "gzip", "cp1252", "utf-16", "parquet", "glob", "frame"])
def source(request, save, tmp_path):
    if request.param == "parquet":
        FRAME.write_parquet(tmp_path / "data.parquet", row_group_size=100)
        return tmp_path / "data.parquet"
    if request.param == "glob":
        for i, rows in enumerate(FRAME.iter_slices(100)):
            save(rows.write_csv(datetime_format="%d/%m/%Y"), f"part{i}.csv")
        return tmp_path / "part*.csv"
    if request.param == "gzip":
        return save(gzip.compress(TEXT.encode()))
    if request.param == "frame":
        return FRAME
    return save(TEXT, encoding=request.param.replace("csv", "utf-8-sig"))


def test_batches_and_pickled_pieces_give_the_same_rows(source, small_batches):
    table = open_table(source)
    pieces = [pickle.loads(pickle.dumps(piece)) for piece in table.pieces(size=6000)]
    assert_frame_equal(pl.concat(batch for piece in pieces for batch in piece.batches()), FRAME)
    batches = list(table.batches())
    assert max(batch.height for batch in batches) <= COUNT / 4
    assert_frame_equal(pl.concat(batches), FRAME)


def test_size_is_estimated_without_reading(source):
    table = open_table(source)
    assert table.estimate_rows() == pytest.approx(COUNT, rel=0.35)
    assert table.estimate_bytes(["x"]) == pytest.approx(8 * COUNT, rel=0.35)


def test_a_plain_file_is_cut_into_small_pieces_that_know_their_rows(save):
    pieces = open_table(save("a,b\n" + "1,2\n" * 5000 + "x,2\n")).pieces(size=4000)
    assert len(pieces) >= 5
    assert max(len(pickle.dumps(piece)) for piece in pieces) < 2000
    with pytest.raises(InputError, match="row 5002, column 'a'"):
        list(pieces[-1].batches())


def test_kept_text_comes_beside_the_typed_rows(save):
    table = open_table(save("id,x\n007,1.50\n"))
    [(typed, text)] = table.batches_with_text(["x"], ["id", "x"])
    assert (typed.rows(), text.rows()) == ([(1.5,)], [("007", "1.50")])


def test_files_may_differ_in_spelling_order_and_format(save, tmp_path):
    pl.DataFrame({"x": [3], "day": [date(2024, 1, 3)]}).write_parquet(tmp_path / "c.parquet")
    files = [
        save("x,day\n1.5,2024-01-01\n", "a.csv"),
        save("DAY;X\n02.01.2024;2,5\n", "b.csv"),
        save("x,day\n", "empty.csv"),
        tmp_path / "c.parquet",
    ]
    table = open_table(files)
    assert table.read().rows() == [
        (x, datetime(2024, 1, i + 1)) for i, x in enumerate([1.5, 2.5, 3])
    ]
    assert table.files == files


@pytest.mark.parametrize(
    ("second", "message"),
    [("x,z\n1,2\n", "lacks the column 'y'"), ("x,y,z\n1,2,3\n", "has the extra column 'z'")],
)
def test_files_with_different_columns_are_named(save, second, message):
    with pytest.raises(InputError, match=rf"b\.csv {message}, unlike .*a\.csv"):
        open_table([save("x,y\n1,2\n", "a.csv"), save(second, "b.csv")])


@pytest.mark.parametrize("damage", ["cut", "overwritten"])
@pytest.mark.parametrize("name", ["bad.csv.gz", "bad.parquet", "bad.xlsx"])
def test_damaged_files_are_named(save, tmp_path, name, damage):
    path = save(gzip.compress(TEXT.encode()), name)
    if not name.endswith("gz"):
        (FRAME.write_parquet if name.endswith("parquet") else FRAME.write_excel)(path)
    whole = path.read_bytes()
    half = len(whole) // 2
    path.write_bytes(
        whole[:half] if damage == "cut" else whole[:20] + b"\xff" * half + whole[20 + half :]
    )
    with pytest.raises(InputError, match=name):
        open_table(path).read()


def test_reading_a_plain_file_imports_nothing_heavy(save):
    script = (
        "import sys; from lineal.tables.reading import open_table; open_table(sys.argv[1]).read();"
        "print(*sys.modules)"
    )
    path = save("x,day\n1,2024-01-01\n")
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True)
    heavy = {"scipy", "pandas", "pyarrow", "sklearn", "numba", "fastexcel", "chardet"}
    assert not heavy & set(done.stdout.decode().split())
