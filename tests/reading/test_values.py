"""Numbers, dates, booleans and levels mean what their writer meant, or are refused."""

import json
from datetime import datetime

import polars as pl
import pytest

from lineal import InputError
from lineal.tables.reading import fold_text, open_table

MARCH_5 = datetime(2024, 3, 5)


@pytest.fixture
def column(save):
    """Open a file whose column x holds the given cells."""

    def opened(cells, separator=",", **options):
        lines = [f'"{cell}"{separator}k\n' for cell in ["x", *cells]]
        return open_table(save("".join(lines)), **options)

    return opened


@pytest.fixture
def rescored(column):
    """Read new cells as a model fitted on other cells would."""

    def read(fitted_on, cells, separator=",", fitted_separator=","):
        fitted = column(fitted_on, fitted_separator)
        fitted.read()
        saved = json.loads(json.dumps({"kinds": fitted.kinds, "spellings": fitted.spellings}))
        return column(cells, separator, **saved).read()["x"].to_list()

    return read


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1,234.5", "12", "1,000,000"], ",", [1234.5, 12, 1e6]),
        (["1,234", "5,678"], ",", [1234, 5678]),
        (["1.234", "5.678"], ",", [1.234, 5.678]),
        (["1.234,5", "1.000", "0,5"], ";", [1234.5, 1000, 0.5]),
        (["3.000", "800", "12.500"], ";", [3000, 800, 12500]),
        (["1\u202f234,5", "2\u00a0000"], ";", [1234.5, 2000]),
        (["1'234.5", "12,34,567"], "\t", [1234.5, 1234567]),
        (["$1,200.50", "-$3", "($4.50)", "$-1", "0"], ",", [1200.5, -3, -4.5, -1, 0]),
        (["12,5 €", "7 €"], ";", [12.5, 7]),
        (["USD 5", "USD 6.5"], ",", [5, 6.5]),
        (["12.3%", "7 %", "0"], ",", [0.123, 0.07, 0]),
        (["5 kg", "6 kg"], ",", [5, 6]),
        (["5kg", "6.5kg"], ",", [5, 6.5]),
        (["kr 5,50", "kr 1.200"], ";", [5.5, 1200]),
        (["'5", "'6"], ",", [5, 6]),
        (["−5", "7-", "+2", "\uff11\uff12", "1e3", ".5"], ",", [-5, -7, 2, 12, 1000, 0.5]),
        (["1", "NA", "n/a", "NaN", "", "?", "NULL"], ",", [1] + [None] * 6),
        (["TRUE", " false", "NA"], ",", [True, False, None]),
        (["None", " Brick ", "NA"], ",", ["None", "Brick", None]),
    ],
)
def test_spellings_of_values(column, cells, separator, values):
    assert column(cells, separator).read()["x"].to_list() == values


@pytest.mark.parametrize(
    "cells",
    [
        ["yes", "no"],
        ["4G", "5G"],
        ["1st", "2nd", "3rd"],
        ["18-24", "25-34"],
        ["1.2.10", "1.3.11"],
        ["10.0.0.1", "192.168.1.20"],
        ["12 High St", "7 Mill Rd"],
        ["May", "June"],
        ["true", "false", "maybe"],
    ],
)
def test_levels_stay_text(column, cells):
    assert column(cells).read()["x"].to_list() == cells


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-05", "2024/3/5", "2024年3月5日", "05.03.2024", "5 Mar 2024", "05-MAR-24",
        "March 5, 2024", "Tuesday, 5th March 2024", "2024-03-05 00:00", "2024-03-05T00:00:00Z",
        "2024-03-05T01:30:00.000+01:30", "4 Mar 2024 18:30 -05:30", "Mar 5, 2024 12:00 AM",
    ],
)  # fmt: skip
def test_spellings_of_a_date(column, cell):
    assert column([cell, ""]).read()["x"].to_list() == [MARCH_5, None]


def test_one_day_past_the_twelfth_settles_the_order(column, save, small_batches):
    assert column(["05/03/2024"] * 500 + ["13/03/2024"]).read()["x"][0] == MARCH_5
    assert column(["3/5/24 1:05 pm", "3/13/24"]).read()["x"][0] == datetime(2024, 3, 5, 13, 5)
    assert open_table(save("a,b\n05/03/2024,25/03/2024\n")).read()["a"][0] == MARCH_5


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["01/02/2024", "03/04/2024"], ",", "column 'x' .* day or the month .* YYYY-MM-DD"),
        (["24-03-15", "23-04-16"], ",", "year may come first or last"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], ",", "row 4, column 'x'"),
        (["2024-02-28", "2024-01-01", "2024-02-30"], ",", "row 4, .* not a date"),
        (["1,234", "5,678"], ";", "decimals or thousands"),
        (["1.5", "2.25", "3,5"], ";", "row 4"),
        (["1", "2", "three"], ",", "row 4, column 'x': 'three' .* --categorical"),
        (["1", "2", "None"], ",", "'None' is not a number"),
        (["unknown"] * 9 + ["1", "2", "3", "4"], ",", "row 2, .* 'unknown'"),
        (["$1", "$2", "€3"], ",", "row 4"),
        (["1%", "2%", "3"], ",", "row 4, .* no percent sign"),
        (["1", "2", "3%"], ",", "row 4"),
        ([f"{i} kg" for i in range(20)] + ["5 g"], ",", "row 22, .* 'kg'"),
        (["1", "inf"], ",", "row 3, .* infinite"),
    ],
)
def test_ambiguous_values_are_refused(column, cells, separator, message):
    with pytest.raises(InputError, match=message):
        column(cells, separator).read()


@pytest.mark.parametrize(
    ("cells", "separator", "told", "expected"),
    [
        (["05/03/2024"], ",", {"dates": "day-first"}, MARCH_5),
        (["03.05.2024"], ",", {"dates": "month-first"}, MARCH_5),
        (["05-03-24"], ",", {"dates": "day-first"}, MARCH_5),
        (["05/03/2024", "25/03/2024"], ",", {"dates": "month-first"}, MARCH_5),
        (["1,234"], ";", {"decimal": "comma"}, 1.234),
        (["1,234"], ";", {"decimal": "point"}, 1234),
        (["1.234"], ",", {"decimal": "comma"}, 1234),
        (["1.234", "0.5"], ",", {"decimal": "comma"}, 1.234),
    ],
)
def test_options_settle_only_what_the_cells_leave_open(save, cells, separator, told, expected):
    path = save("".join(f"k{separator}{cell}\n" for cell in ["x", *cells]))
    assert open_table(path, **told).read()["x"][0] == expected


def test_decimal_is_refused_where_it_would_do_nothing():
    with pytest.raises(InputError, match="--decimal is for text files"):
        open_table({"x": ["1,234"]}, decimal="comma")


def test_a_word_in_the_last_of_a_million_rows(save):
    table = open_table(save("x,y\n" + "1.5,2.000\n" * 999_999 + "oops,2\n"))
    with pytest.raises(InputError, match="row 1000001, column 'x': 'oops'"):
        table.read()
    assert table.read(["y"]).height == 1_000_000


def test_numbers_below_many_words_do_not_become_levels(column, small_batches):
    with pytest.raises(InputError, match="starts with words"):
        column(["unknown"] * 300 + list(range(2000))).read()


def test_codes_can_be_kept_as_text(column):
    cells = ["007", "12", "3+"]
    assert column(cells, categorical=["X"]).read()["x"].to_list() == cells
    assert column([" 007", "NA"]).text(["x"])["x"].to_list() == [" 007", "NA"]


@pytest.mark.parametrize(
    ("fitted_on", "cell", "separator", "value"),
    [
        (["1200", "5400"], "1,234", ";", 1234),
        (["1200", "5400"], "1.234", ";", 1234),
        (["1.5", "2.25"], "1,234", ";", 1.234),
        (["1.5", "2.25"], "1,234", ",", 1.234),
        (["1.5", "2.25"], "$2", ",", 2),
        (["0.1", "0.25"], "12.5%", ",", 0.125),
        (["10", "25.5"], "12.5%", ",", 12.5),
        (["10%", "25%"], "0.125", ",", 0.125),
        (["10%", "25%"], "12.5", ",", 0.125),
        (["1.5", "2.25"], "", ",", None),
        (["25/03/2024"], "05/03/2024", ",", MARCH_5),
        (["03/25/2024"], "03/05/2024", ",", MARCH_5),
        (["03/25/2024"], "05.03.2024", ",", MARCH_5),
        (["2024-01-01"], "20240305", ",", MARCH_5),
        (["2024-01-01"], "45356", ",", MARCH_5),
        (["true", "false"], "Yes", ",", True),
        (["true", "false"], "0", ",", False),
        (["A1", "B2"], "007", ",", "007"),
    ],
)
def test_one_new_row_is_read_as_the_model_needs(rescored, fitted_on, cell, separator, value):
    assert rescored(fitted_on, [cell], separator) == [value]


@pytest.mark.parametrize(
    ("fitted_on", "cell", "message"),
    [
        (["2024-01-01"], "05/03/2024", "day or the month"),
        (["1", "2"], "many", "row 2, column 'x'"),
        (["1", "2"], "3 dozen", "'dozen'"),
        (["5 kg", "6 kg"], "7 lb", "'lb'"),
        (["$5", "$6"], "€7", "'€'"),
        (["true", "false"], "perhaps", "neither true nor false"),
    ],
)
def test_a_new_row_is_not_guessed_at(rescored, fitted_on, cell, message):
    with pytest.raises(InputError, match=message):
        rescored(fitted_on, [cell])


def test_scoring_keeps_every_row_and_ignores_other_columns(save):
    table = open_table(save("Age ,junk\n1,2\n,\n\n3,x\n,\n"), kinds={"age": "number"})
    assert table.read(["age"]).to_dict(as_series=False) == {"age": [1, None, 3, None]}
    assert table.read()["junk"].to_list() == ["2", None, "x", None]


def test_spellings_of_one_level_fold_together():
    levels = pl.Series("x", [" Yes", "YES", "\uff59\uff45\uff53", "20.0", "20", "é", "e\u0301"])
    folded = levels.to_frame().select(fold_text(pl.col("x")))["x"]
    assert folded.to_list() == ["yes"] * 3 + ["20"] * 2 + ["é"] * 2
