"""Whatever is written can be read back; whatever is read gives a table or a one-line error."""

import csv
import io
from datetime import datetime
from decimal import Decimal
from unittest.mock import patch

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from lineal import InputError
from lineal.tables.reading import cells, open_table

separators = st.sampled_from(",;\t")
line_ends = st.sampled_from(["\n", "\r\n", "\r"])
words = st.text('ab ,;\t"\n|é北', max_size=8).map(lambda text: f"w{text}z")
moments = st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)).map(
    lambda moment: moment.replace(microsecond=0)
)
records = st.tuples(
    words,
    st.none() | st.floats(allow_nan=False, allow_infinity=False),
    st.none() | st.booleans(),
    st.none() | moments,
)


def written(rows, **dialect):
    stream = io.StringIO()
    for row in rows:
        line = io.StringIO()  # The writer quotes line breaks only if its own line end holds them.
        csv.writer(line, **{**dialect, "lineterminator": "\r\n"}).writerow(row)
        stream.write(line.getvalue()[:-2] + dialect.get("lineterminator", "\n"))
    return stream.getvalue()


@settings(max_examples=60)
@given(
    rows=st.lists(records, max_size=20),
    separator=separators,
    line_end=line_ends,
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    batch_bytes=st.sampled_from([200, 1 << 20]),
)
def test_tables_come_back_exactly(save, rows, separator, line_end, quoting, encoding, batch_bytes):
    rows = [("first", 0.5, True, datetime(2024, 1, 1)), *rows]
    text = written(
        [list("abcd"), *rows], delimiter=separator, lineterminator=line_end, quoting=quoting
    )
    with patch.object(cells, "BATCH_BYTES", batch_bytes):
        assert open_table(save(text, encoding=encoding)).read().rows() == rows


@given(
    amounts=st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=10),
    marks=st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")]),
    dress=st.sampled_from(["{}", "${}", "{} €", "{}%", " {} "]),
    separator=separators,
)
def test_amounts_come_back_exactly(save, amounts, marks, dress, separator):
    exact = [Decimal(cents) / 100 for cents in amounts]
    local = str.maketrans({",": marks[0], ".": marks[1]})
    rows = [["k", dress.format(f"{amount:,.2f}".translate(local))] for amount in exact]
    frame = open_table(save(written([["k", "x"], *rows], delimiter=separator))).read()
    assert frame["x"].to_list() == [float(x / (100 if "%" in dress else 1)) for x in exact]


@settings(max_examples=60)
@given(
    columns=st.lists(
        st.lists(
            st.none() | st.integers(-999, 999).map(Decimal) | st.decimals(-99, 99, places=2),
            min_size=30,
            max_size=30,
        )
        | st.lists(st.integers(-(10**15), 10**15).map(Decimal), min_size=30, max_size=30),
        min_size=1,
        max_size=4,
    ),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    batch_bytes=st.sampled_from([100, 1 << 20]),
)
def test_bare_numbers_come_back_exactly_however_late_a_mark_comes(
    save, columns, style, batch_bytes
):
    (separator, mark), rows = style, list(zip(*columns, strict=True))
    header = ["k", *"abcd"[: len(columns)]]
    body = [["k", *("NA" if x is None else str(x).replace(".", mark) for x in row)] for row in rows]
    with patch.object(cells, "BATCH_BYTES", batch_bytes):
        frame = open_table(save(written([header, *body], delimiter=separator))).read()
    assert frame.drop("k").rows() == [
        tuple(x if x is None else float(x) for x in row) for row in rows
    ]


@given(
    times=st.lists(moments, max_size=10),
    day=st.sampled_from(["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]),
    clock=st.sampled_from([" %H:%M:%S", " %I:%M:%S %p"]),
)
def test_times_come_back_exactly(times, day, clock):
    times = [*times, datetime(2024, 3, 25)]
    frame = pl.DataFrame({"x": [time.strftime(day + clock) for time in times]})
    assert open_table(frame).read()["x"].to_list() == times


@settings(max_examples=150)
@given(body=st.text('ab ,,""\n\n\r', max_size=30), batch_bytes=st.sampled_from([8, 1 << 20]))
def test_stray_quotes_and_ragged_rows_never_shift_cells(save, body, batch_bytes):
    text = "x,y\n" + "p,q\n" * 20 + body
    rows = list(csv.reader(io.StringIO(text, newline=""), skipinitialspace=True))[1:]
    rows = [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
    try:
        with patch.object(cells, "BATCH_BYTES", batch_bytes):
            frame = open_table(save(text), categorical=["x", "y"]).read()
    except InputError:
        assert '"' in body or any(len(row) != 2 for row in rows)
    else:
        same_line_ends = pl.all().fill_null("").str.replace_all("\r", "\n")
        assert frame.select(same_line_ends).rows() == [
            tuple(cell.replace("\r", "\n") for cell in row[:2]) for row in rows
        ]
        assert all(len(row) >= 2 and not any(row[2:]) for row in rows)


@settings(max_examples=150)
@given(st.binary(max_size=40) | st.text('12,,;.\n\n"-/:%$ea \t', max_size=40).map(str.encode))
def test_any_bytes_give_a_table_or_one_line(save, content):
    try:
        frame = open_table(save(content)).read()
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert set(frame.dtypes) <= {pl.Float64, pl.Boolean, pl.String, pl.Datetime("us")}
