"""However a file is laid out or encoded, it reads as the clean file does, or says why not."""

import bz2
import gzip
import io
import lzma
import sys

import pytest

from lineal import InputError
from lineal.tables.reading import open_table

CLEAN = "city,size,price\nOslo,12,1.5\nRome,7,2.25\nOslo,30,\nBern,9,4.0\n"
ROWS = [("Oslo", 12, 1.5), ("Rome", 7, 2.25), ("Oslo", 30, None), ("Bern", 9, 4.0)]
LAYOUTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r", 2),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nBy,Finance\n\n" + CLEAN,
    "group names": "Place,Figures,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nRome", "\n\n  \n,,\nRome") + ",,\n\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces before quotes": CLEAN.replace(",12", ', "12"'),
    "byte-order mark": "\ufeff" + CLEAN,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_changes_nothing(save, layout):
    frame = open_table(save(LAYOUTS[layout])).read()
    assert (frame.columns, frame.rows()) == (["city", "size", "price"], ROWS)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_changes_nothing(save, module):
    assert open_table(save(module.compress(CLEAN.encode("utf-16")))).read().rows() == ROWS


def test_standard_input_can_be_read_twice_and_leaves_no_copy(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    table = open_table("-")
    assert table.read().rows() == table.read().rows() == ROWS
    assert table.files == []
    del table
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("encoding", "name", "levels"),
    [
        ("utf-8-sig", "ville", ["Orléans", "北京"]),
        ("utf-16", "城市", ["上海", "Orléans"]),
        ("cp1252", "city", ["München", "Köln"]),
        ("cp1252", "año", ["España", "Perú"]),
        ("cp1252", "plan", ["£ plan", "it’s"]),
        ("cp1252", "town", ["Århus", "København"]),
        ("gbk", "城市", ["北京", "上海"]),
        ("gbk", "sex", ["男", "女"]),
    ],
)
def test_encodings_that_spreadsheets_save(save, encoding, name, levels):
    text = f"{name},y\r\n" + "".join(f"{level},1\r\n" for level in levels)
    assert open_table(save(text, encoding=encoding)).read()[name].to_list() == levels


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_be_in_the_last_row(save, encoding):
    path = save("a,b\n" + "plain,1\n" * 50_000 + "café,2\n", encoding=encoding)
    assert open_table(path).read().row(-1) == ("café", 2)


def test_encoding_option_overrules(save):
    path = save("город,y\nМосква,1\n", encoding="koi8-r")  # noqa: RUF001
    assert open_table(path, encoding="koi8-r").read()["город"][0] == "Москва"
    with pytest.raises(InputError, match="--encoding"):
        open_table(path, encoding="utf-8").read()
    with pytest.raises(InputError, match="unknown --encoding"):
        open_table(path, encoding="klingon")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('a,b\n5" pipe,1\n3" pipe,2\nrod,3\n', [('5" pipe', 1), ('3" pipe', 2), ("rod", 3)]),
        ('a,b\n"x,\ny ""z""",\nq,2\n', [('x,\ny "z"', None), ("q", 2)]),
        (",a\n0,x\n1,y\n", [(0, "x"), (1, "y")]),
        ("x\n1,5\n2,25\n", [(1.5,), (2.25,)]),
        ("id,2019,2020\na,1,2\nb,3,4\n", [("a", 1, 2), ("b", 3, 4)]),
        ("a,b\nx^y,1\nz,2\n", [("x^y", 1), ("z", 2)]),
        ("tags,n\na;b;c,1\nd;e;f,2\n", [("a;b;c", 1), ("d;e;f", 2)]),
        ("x,y\n1,2\n2,4\n3,6\n", [(1, 2), (2, 4), (3, 6)]),
        ("brand,n\nTotal,1\nShell,5\nTotal,2\n", [("Total", 1), ("Shell", 5), ("Total", 2)]),
    ],
)
def test_tables_that_only_look_odd(save, text, rows):
    assert open_table(save(text)).read().rows() == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b,a\n1,2,3\n", "columns 1 and 3 are both named 'a'"),
        (CLEAN + "Nice,4\n", r"row 6 .* has 2 cells but the header has 3"),
        (CLEAN + "\nNice,4,1,5\n", r"row 7 .* has 4 cells .* put quotes"),
        (CLEAN.replace("Rome", '"Rome'), "row 3: a quote is opened and never closed"),
        (CLEAN + "Total,58,7.75\n", "row 6 is a row of totals"),
        ("a,b\n" + "2,3\n" * 10 + "20,30\n", "row 12 is a row of totals"),
        (CLEAN.replace("price\n", "price\n,m2,EUR\n"), "row 2, column 'size': 'm2' .* units"),
        ("\0\1\2\0binary", "does not look like a table"),
    ],
)
def test_refusals_name_the_cause_in_one_line(save, text, message):
    with pytest.raises(InputError, match=message) as caught:
        open_table(save(text)).read()
    assert "data.csv" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_missing_files_and_columns_suggest_the_nearest(save, tmp_path):
    table = open_table(save(CLEAN))
    assert table.find(" PRICE ") == "price"
    with pytest.raises(InputError, match="did you mean 'price'"):
        table.find("prize")
    with pytest.raises(InputError, match=r"no such file.*did you mean .*data\.csv"):
        open_table(tmp_path / "date.csv")
    with pytest.raises(InputError, match="no file matches"):
        open_table(tmp_path / "*.tsv")
    with pytest.raises(InputError, match="is a folder"):
        open_table(tmp_path)


def test_ames_keeps_none_as_a_level(public_data):
    frame = open_table(public_data / "tables" / "ames.csv").read()
    assert frame.shape == (2930, 82)
    assert frame["Lot.Frontage"].null_count() == 490
    assert "NA" not in frame["Alley"]


def test_names_that_look_like_patterns_are_just_names(save):
    frame = open_table(save('*,^a$,^.*$\n"1,5", x,\n\n2,"y",1 Mar 2024\n')).read()
    assert frame.columns == ["*", "^a$", "^.*$"]
    assert frame.row(0) == (1.5, "x", None)
