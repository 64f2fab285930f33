"""Exported SQL, run on real databases, against ``predict``."""

import os
import sqlite3
from contextlib import closing
from functools import cache

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest

import lineal
from tests.tables.samples import FEATURES, fitted, mixed, quietly

TYPES = {pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN"}
TYPES |= {pl.String: "TEXT", pl.Datetime: "TIMESTAMP"}


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def dialect(request):
    if request.param == "postgres" and "LINEAL_TEST_POSTGRES" not in os.environ:
        pytest.skip("set LINEAL_TEST_POSTGRES to a connection string, or use .ci/postgres")
    return request.param


def run(dialect, query, table, stored=None):
    """The query's result on ``table``, which is called: my "rows".

    ``stored`` gives some columns' SQL types. The session is never in UTC.
    """
    stored = {name: TYPES[kind.base_type()] for name, kind in table.schema.items()} | (stored or {})
    connect = {
        "sqlite": lambda: sqlite3.connect(":memory:"),
        "duckdb": duckdb.connect,
        "postgres": lambda: psycopg.connect(os.environ["LINEAL_TEST_POSTGRES"]),
    }
    columns = ", ".join(
        '"' + name.replace('"', '""') + f'" {kind}' for name, kind in stored.items()
    )
    marks = ", ".join(["%s" if dialect == "postgres" else "?"] * table.width)
    rows = table.with_columns(pl.col(pl.Datetime).cast(pl.String)).rows()
    with closing(connect[dialect]()) as database:
        cursor = database.cursor()
        if dialect != "sqlite":
            cursor.execute("SET TIME ZONE 'Asia/Kolkata'")
        cursor.execute(f'CREATE TEMPORARY TABLE "my ""rows""" ({columns})')
        cursor.executemany(f'INSERT INTO "my ""rows""" VALUES ({marks})', rows)
        cursor.execute(query)
        return pl.DataFrame(cursor.fetchall(), [one[0] for one in cursor.description], orient="row")


def assert_agrees(dialect, model, table, **stored):
    table = table.with_columns(row=pl.int_range(pl.len()))
    query = model.to_sql(dialect, table='my "rows"', keep="row")
    found, expected = (
        run(dialect, query, table, stored).sort("row").drop("row"),
        quietly(model.predict, table),
    )
    assert query.startswith("SELECT") and found.columns == expected.columns
    for name, column in expected.to_dict().items():
        if column.dtype == pl.Float64:
            np.testing.assert_allclose(found[name], column, rtol=1e-9, atol=1e-290)
        else:
            assert found[name].to_list() == column.to_list()


def awkward_rows():
    row = pl.int_range(pl.len())
    table = mixed(40, seed=3).select(FEATURES)
    return table.with_columns(
        age=pl.when(row == 1).then(1e7).when(row == 2).then(-1e7).when(row != 3).then("age"),
        city=pl.when(row < 5)
        .then(pl.Series([" LIMA\t", "Rome", None, "", "NA"] * 8))
        .otherwise("city"),
        member=pl.when(row != 6).then("member"),
        joined=pl.when(row == 8)
        .then(pl.datetime(1960, 2, 29, 1, 2, 3, 400_000))
        .when(row != 7)
        .then("joined"),
    )


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("spend", {}),
        ("spend", {"degree": 3}),
        ("spend", {"log_target": True}),
        ("spend", {"penalty": "lasso", "alpha": 1e6}),
        ("churn", {"cost": "fn=4,fp=1"}),
        ("tier", {}),
    ],
)
def test_sql_agrees_on_nulls_unseen_levels_and_extreme_margins(dialect, target, options):
    assert_agrees(dialect, fitted(target, **options), awkward_rows())


def test_sql_agrees_on_a_table_loaded_as_text(dialect):
    text = awkward_rows().cast(pl.String).fill_null("")
    assert_agrees(dialect, fitted("churn"), text.with_columns(pl.col("age").replace("", "NA")))


@pytest.mark.parametrize("kind", ["TEXT", "TIMESTAMPTZ"])
def test_sql_takes_times_with_a_zone_in_utc(dialect, kind):
    there = pl.col("joined").dt.replace_time_zone("UTC").dt.convert_time_zone("America/Lima")
    table = mixed(40).with_columns(there.dt.to_string("%Y-%m-%d %H:%M:%S%:z"))
    assert_agrees(dialect, fitted("spend"), table, joined=kind)


def test_duckdb_takes_nan_of_either_sign_as_missing():
    rows = mixed(3).with_columns(age=pl.Series([np.nan, -np.nan, 50.0]))
    with duckdb.connect() as database:
        database.register("rows", rows)
        found = database.sql(fitted("spend").to_sql("duckdb", "rows")).fetchall()
    expected = quietly(fitted("spend").predict, rows)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_sql_matches_levels_in_decimal_columns_and_under_any_collation(dialect):
    table = mixed().with_columns(
        pl.col("city").replace({"Oslo": "LIMÁ", "Lima": "LIMA"}),
        zip=pl.col("member").cast(int) * 20,
    )
    model = lineal.fit(table, "spend", features="city,zip", categorical="zip", alpha=0.01)
    collation = {"sqlite": "NOCASE", "duckdb": "NOACCENT", "postgres": '"tr-x-icu"'}[dialect]
    assert_agrees(dialect, model, table[:40], city=f"TEXT COLLATE {collation}", zip="DECIMAL(6, 2)")


@cache
def awkward_text():
    levels = ["O'Brien", 'say "hi"', "a\\", "'); DROP TABLE t; --", "École", "ДЛЯ", "两\n行"]
    levels += ["İzmir", "Izmir", "ΟΔΟΣ", "北京（东）", "50%s {x}", "20"]  # noqa: RUF001
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            'it\'s "odd" {0}': random.choice(levels, 300),
            "x; -- 面积 %": random.normal(size=300),
            "zip": random.integers(1, 4, 300),
            "y": random.choice(["don't", '"do"', "\\n?"], 300),
        }
    )
    new = table.head(40).with_columns(pl.nth(0).str.to_uppercase(), pl.col("zip") * 1.0)
    return lineal.fit(table, "y", categorical="zip", alpha=0.01), table.head(60), new


def test_sql_agrees_with_any_text_in_names_levels_and_classes(dialect):
    model, *tables = awkward_text()
    for table in tables:
        assert_agrees(dialect, model, table)


@pytest.mark.parametrize("labels", [(0, 1), (False, True)])
def test_sql_predicts_labels_of_the_targets_type(dialect, labels):
    table = mixed(40).with_columns(y=pl.col("churn").replace_strict(["stayed", "left"], labels))
    assert_agrees(dialect, lineal.fit(table, "y", features="age", alpha=0.01), table)


def test_a_sum_of_over_a_thousand_terms_runs(dialect):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(12, 48)))
    assert_agrees(dialect, lineal.fit(table, "column_0", degree=2, alpha=1), table)


def test_a_missing_column_is_an_error_in_sqlite_not_a_string():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run("sqlite", fitted("spend").to_sql("sqlite", 'my "rows"'), mixed(3).drop("city"))
