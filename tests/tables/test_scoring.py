"""Scoring new rows, however they are spelled."""

import io

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lineal
from lineal import DataWarning, InputError
from tests.tables.samples import TARGETS, fitted, mixed

PLAIN = ("age", "city")


@pytest.mark.parametrize("target", TARGETS)
def test_a_row_scores_the_same_to_the_bit_alone_or_in_any_table(target):
    model, table = fitted(target, degree=2), mixed()
    together = model.predict(table)
    alone = pl.concat(model.predict(table[row : row + 1]) for row in range(5))
    assert_frame_equal(alone, together[:5], check_exact=True)
    shuffled = table.select(reversed(table.columns)).rename(str.upper).drop(target.upper())
    assert_frame_equal(model.predict(shuffled), together, check_exact=True)
    assert_frame_equal(model.predict(table.to_pandas()), together, check_exact=True)


def test_a_one_row_file_may_spell_things_differently(tmp_path):
    clean, other = tmp_path / "clean.csv", tmp_path / "other.csv"
    clean.write_text("age,income,city,member,joined\n41.5,52000.5,Lima,true,2021-03-25\n")
    other.write_text("Joined;AGE;income ;City;member\n25/03/2021;41,5;52.000,5; LIMA;Yes\n")
    assert_frame_equal(fitted("churn").predict(other), fitted("churn").predict(clean))


def test_an_unseen_or_newly_missing_level_scores_as_the_average_level():
    model = fitted("spend", PLAIN)
    average = model.predict(mixed().with_columns(age=30))["prediction"].mean()
    with pytest.warns(DataWarning) as caught:
        scored = model.predict({"age": [30] * 3, "city": ["Rome", "Bonn", None]})
    np.testing.assert_allclose(scored["prediction"], average)
    first, second = (str(one.message) for one in caught)
    assert "'city': 2 rows with a level unseen in training, such as 'Rome'" in first
    assert "'city': 1 row with a missing value" in second


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"age": [None, 30], "city": ["Oslo"] * 2}, "'age': 1 row with a missing value"),
        ({"age": [400, 30], "city": ["Oslo"] * 2}, "'age': 1 row with a value far outside.* 400"),
        ({"age": [30, 30], "city": ["Rome"] * 2}, "'city': 2 rows with a level unseen"),
    ],
)
def test_surprises_warn_and_strict_refuses_them(tmp_path, row, message):
    model = fitted("spend", PLAIN)
    with pytest.warns(DataWarning, match=message):
        assert model.predict(row).height == 2
    stream = io.BytesIO()
    for output in (tmp_path / "scored.csv", stream):
        with pytest.raises(InputError, match=message):
            model.write_predictions(row, output, strict=True)
    assert not list(tmp_path.iterdir()) and not stream.getvalue()
    assert model.predict(mixed(), strict=True).height == 400


def test_missing_columns_are_all_named():
    with pytest.raises(InputError, match="'age', 'city'"):
        fitted("spend").predict(mixed().drop("age", "city"))


def test_kept_text_stays_as_typed_but_is_never_a_formula(tmp_path):
    typed = ["007", "-5", "+4.5e3", "-", "=1+1", "@SUM(A1)", "-2+cmd|x", " =1", "a=b"]
    stream = io.BytesIO()
    table = mixed(9).with_columns(pl.Series("=id", typed), age=30)
    fitted("spend", PLAIN).write_predictions(table, stream, keep="=id,age")
    written = pl.read_csv(stream.getvalue(), infer_schema=False)
    assert written.columns == ["'=id", "age", "prediction"]
    assert list(written["'=id"]) == [*typed[:4], *("'" + one for one in typed[4:8]), "a=b"]


def test_values_too_large_to_score_are_refused():
    with pytest.raises(InputError, match="data row 2"):
        fitted("spend", PLAIN, degree=2).predict({"age": [1, 1e200], "city": ["Oslo"] * 2})


@pytest.mark.parametrize("target", TARGETS)
def test_one_wild_row_leaves_the_scores_finite(target):
    table = mixed(3).with_columns(age=pl.Series([30.0, 1e200, -1e200]))
    with pytest.warns(DataWarning, match="far outside"):
        scores = fitted(target, PLAIN).evaluate(table)
    assert np.isfinite(list(scores["std_error"].values())).all()


def test_evaluation_leaves_out_unlabelled_rows_and_refuses_unknown_classes():
    model = fitted("churn", PLAIN)
    table = mixed(3).with_columns(churn=pl.Series([" LEFT", None, "left"]))
    with pytest.warns(DataWarning, match="1 row with no 'churn'"):
        scores = model.evaluate(table)
    assert scores["rows"] == 2 and "auc" not in scores
    with pytest.raises(InputError, match="'gone'"):
        model.evaluate(table.with_columns(churn=pl.lit("gone")))


@pytest.mark.parametrize("unit", [1.0, 1e190])
@pytest.mark.parametrize("target", TARGETS)
def test_evaluation_counts_rows_by_the_weights_of_the_fit(tmp_path, target, unit):
    copies = np.random.default_rng(0).integers(0, 4, 400) * np.repeat([1, 5], 200)
    table = mixed().with_columns(w=copies * unit)
    model = lineal.fit(table, target, features=PLAIN, weight="w", alpha=0.01)
    for half, rows in enumerate(table.iter_slices(200)):  # two batches, with unlike weights
        rows.write_parquet(tmp_path / f"{half}.parquet")
    with pytest.warns(DataWarning, match="with a weight of zero"):
        weighted = model.evaluate(tmp_path / "*.parquet")
    with pytest.warns(DataWarning, match="lacks the fit's weights, 'w'"):
        repeated = model.evaluate(mixed()[np.repeat(np.arange(400), copies)])
    assert weighted["weight"] == "w" and "weight" not in repeated
    assert weighted["baseline"] == pytest.approx(repeated["baseline"])
    for metric in repeated["baseline"]:
        assert weighted[metric] == pytest.approx(repeated[metric])
    with pytest.raises(InputError, match="'w' is missing or negative in data row 1;"):
        model.evaluate(table.with_columns(w=-1))
