"""What a fit does with each kind of column, and what it refuses."""

import numpy as np
import polars as pl
import pytest

import lineal
from lineal import DataWarning, InputError
from tests.tables.samples import FEATURES, fitted, mixed

ROW = pl.int_range(pl.len())


def described(table, target="spend", **options):
    others = {"spend", "churn", "tier", "joined"} - {target}
    return lineal.fit(table.drop(others), target, **{"penalty": "ridge", **options}).describe()


def test_each_kind_of_column_becomes_named_terms():
    model = fitted("spend").describe()
    expected = {"age", "income", "income (missing)", "city=Lima", "member=true", "joined (days)"}
    assert expected <= set(model["coefficients"])
    parts = {"joined (month)", "joined (weekday)", "joined (hour)"}
    assert set(model["references"]) == {"city", "member", *parts}
    assert (model["rows"], model["references"]["member"]) == (400, "false")


def test_missingness_is_a_signal_and_only_rows_with_no_target_are_left_out():
    table = mixed().with_columns(
        spend=pl.when(ROW >= 10).then(pl.col("spend") + 20 * pl.col("income").is_null())
    )
    model = described(table, penalty="none")
    assert (model["rows"], model["notes"]) == (390, ["Left out 10 rows with no spend."])
    assert model["coefficients"]["income (missing)"] == pytest.approx(20, abs=3)


def test_useless_columns_are_set_aside_with_a_reason():
    table = mixed().with_columns(
        customer_id=ROW * 7 + 1000,
        line=ROW + 1,
        code=pl.format("C{}", ROW),
        remark=pl.format("called about the order number {}", ROW),
        country=pl.lit("NO"),
        one=1,
        blank=pl.lit(None, pl.Float64),
        paid=ROW * ROW,
    )
    assert described(table)["set_aside"] == {
        "customer_id": "an identifier",
        "line": "a row number",
        "code": "an identifier",
        "remark": "free text",
        "country": "constant",
        "one": "constant",
        "blank": "empty",
    }
    assert "line" in described(table, features="age,line")["coefficients"]


def test_rare_levels_are_pooled_and_spellings_merged():
    city = pl.when(ROW < 9).then(pl.format("town {}", ROW // 2)).otherwise("city")
    city = pl.when(ROW % 7 == 0).then(" " + city.str.to_uppercase()).otherwise(city)
    terms = described(mixed().with_columns(city=city), features="city")["coefficients"]
    assert list(terms) == ["city=Lima", "city=Pune", "city=(other)"]


def test_a_lone_rare_level_joins_the_commonest():
    table = mixed().with_columns(city=pl.when(ROW == 0).then(pl.lit("Bern")).otherwise("city"))
    model = lineal.fit(table, "churn", features="city", penalty="none")
    assert model.describe()["converged"]  # A term for one row would have no finite optimum.
    assert model.predict({"city": ["Bern", "Oslo"]}, strict=True)["probability"].n_unique() == 1


def test_the_level_none_is_not_missing():
    table = mixed().with_columns(city=pl.col("city").replace({"Lima": "None", "Pune": None}))
    assert list(described(table, features="city")["coefficients"]) == [
        "city=None",
        "city=(missing)",
    ]


def test_numbers_can_be_categories_and_names_can_hold_anything():
    table = mixed().with_columns((ROW % 3 * 5).alias("a,b"), pl.col("age").alias("^a.*$"))
    table = table.with_columns(pl.col("income").alias("a,b=5"), pl.col("city").alias("*"))
    model = described(table, features="a,b,^a.*$,a,b=5,*", categorical="a,b")
    assert {"^a.*$", "a,b=5", "a,b=5 #2", "a,b=10", "*=Lima"} <= set(model["coefficients"])


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        ("spend", pl.col("spend") * 1.2),
        ("churn", pl.when(pl.col("churn") == "left").then(pl.lit("closed"))),
        ("churn", pl.when(pl.col("churn") == "left").then(pl.col("age"))),
        ("churn", (pl.col("churn") == "left") * (pl.col("age") / 4).exp()),
    ],
)
def test_a_column_that_gives_the_target_away_is_pointed_out(target, leak):
    with pytest.warns(DataWarning, match="'after' all but gives away"):
        model = described(mixed().with_columns(after=leak), target, alpha=0.01)
    assert len(model["warnings"]) == 1
    assert fitted(target).describe()["warnings"] == []


@pytest.mark.parametrize(
    ("labels", "positive", "predicted"),
    [
        ((0, 1), "1", 1),
        ((2.5, -1.0), "2.5", 2.5),
        ((False, True), "true", True),
        (("No", "Yes"), "Yes", "Yes"),
    ],
)
def test_classes_keep_their_labels_and_types(labels, positive, predicted):
    table = mixed().with_columns(y=pl.Series([labels[k > 0] for k in [0, 1, 2, 3] * 100]))
    model = lineal.fit(table, "y", features="age", cost={"fn": 1e6})
    assert model.describe()["positive"] == positive
    assert model.predict(table)["prediction"][0] == predicted
    assert model.evaluate(table)["recall"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "spnd"}, "did you mean 'spend'"),
        ({"target": None}, "--target"),
        ({"target": "one"}, "constant"),
        ({"target": "blank"}, "only 0 rows"),
        ({"target": "code"}, "over 100 different values"),
        ({"target": "joined", "features": "age"}, "dates"),
        ({"target": "typo"}, "only 1 row of 'lft'"),
        ({"target": "tier", "family": "binomial"}, "two classes"),
        ({"target": "tier", "positive": "top"}, "--positive needs"),
        ({"target": "churn", "positive": "gone"}, "'left', 'stayed'"),
        ({"target": "churn", "log_target": True}, "numeric target"),
        ({"target": "churn", "cost": "fn=0"}, "fn=5,fp=1"),
        ({"target": "churn", "cost": "tp=1"}, "fn=5,fp=1"),
        ({"target": "churn", "group": "churn"}, "is the target"),
        ({"target": "early", "group": "city"}, "too few groups"),
        ({"target": "signed", "log_target": True}, "positive values"),
        ({"features": "one"}, "one: constant"),
        ({"features": "age,spend"}, "is the target"),
        ({"drop": "agee"}, "did you mean 'age'"),
        ({"weight": "signed"}, "negative in data row 1;"),
        ({"weight": "city"}, "must hold numbers"),
        ({"time": "income"}, "is missing in data row"),
        ({"time": "one"}, "too few different times"),
        ({"group": "member"}, "3 or more"),
        ({"group": "city", "time": "joined"}, "one of them"),
        ({"penalty": "l1"}, "--penalty must be one of"),
        ({"penalty": "none", "alpha": 1}, "--alpha"),
        ({"alpha": float("nan")}, "--alpha"),
        ({"alpha": 1, "rule": "1se"}, "--rule"),
        ({"degree": 10**9}, "from 1 to 10"),
        ({"degree": 2, "features": "city"}, "there are none"),
        ({"degree": 10, "features": [f"x{k}" for k in range(9)]}, "over the limit"),
        ({"cv": 1}, "--cv"),
        ({"threads": 0}, "--threads"),
    ],
)
def test_bad_requests_are_refused_in_one_line(options, message):
    table = mixed().with_columns(
        *((pl.col("age") + k).sin().alias(f"x{k}") for k in range(9)),
        one=1,
        blank=pl.lit(None, pl.Float64),
        code=pl.format("C{}", ROW),
        signed=ROW - 5,
        early=pl.col("city") == "Pune",
        typo=pl.when(ROW == 0).then(pl.lit("lft")).otherwise("churn"),
    )
    with pytest.raises(InputError, match=message) as caught:
        lineal.fit(table, **{"target": "spend", "features": FEATURES, **options})
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("penalty", ["auto", "none"])
@pytest.mark.parametrize("rows", [3, 4, 7])
def test_tiny_tables_fit(rows, penalty):
    x = np.arange(rows)
    model = lineal.fit({"x": x, "y": 2 * x + 1}, "y", penalty=penalty).describe()
    assert model["coefficients"]["x"] == pytest.approx(2, rel=0.01)
