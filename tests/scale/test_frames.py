"""Dask plans each data frame by itself. The rows of X and y must still correspond."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import lineal
from tests.scale.samples import dask_frame

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RANDOM.normal(size=3000), "key": RANDOM.integers(0, 200, 3000)})
ROWS = ROWS.assign(y=2 * ROWS.x, city=RANDOM.choice(["Lima", "Oslo"], 3000))
KEYS = dd.from_pandas(pd.DataFrame({"key": range(200)}), 3)


REORDERED = pytest.mark.parametrize(
    "reorder",
    [
        lambda rows: rows.merge(KEYS, broadcast=False),
        lambda rows: rows.sort_values("key"),
        lambda rows: rows.shuffle("key"),
        lambda rows: rows.set_index("key"),
    ],
    ids=["join", "sort", "shuffle", "index"],
)


@REORDERED
def test_columns_of_a_reordered_frame_keep_their_rows_together(reorder):
    frame = reorder(dd.from_pandas(ROWS, 8))
    model = lineal.LinearRegression().fit(frame[["x"]], frame.y)
    assert_allclose(model.coef_, [2])
    assert model.score(frame[["x"]], frame.y) == pytest.approx(1)
    assert_allclose(model.predict(frame[["x"]], offset=-frame.y).compute(), 0, atol=1e-9)
    assert_allclose(lineal.fit_path(frame[["x"]], frame.y, alphas=[0]).coefs, [[2]])


@REORDERED
def test_arrays_that_would_be_reordered_apart_are_refused(reorder):
    frame = reorder(dd.from_pandas(ROWS, 8))
    X, y = frame[["x"]], frame.y
    model = lineal.Ridge().fit(ROWS[["x"]].values, ROWS.y)
    pairs = [(X.values, y.values), (X.to_dask_array(lengths=True), y), (X.values, y.compute())]
    for use in (lineal.Ridge().fit, lineal.fit_path, model.score, model.predict):
        for pair in pairs:
            with pytest.raises(lineal.InputError, match="rows would not match"):
                use(*pair)


@REORDERED
def test_arrays_that_were_reordered_together_are_fitted(reorder):
    frame = reorder(dd.from_pandas(ROWS, 8))
    both, kept = frame[["x", "y"]].values, frame.persist()
    for pair in [(both[:, :1], both[:, 1]), (kept[["x"]].values, kept.y.values)]:
        assert_allclose(lineal.LinearRegression().fit(*pair).coef_, [2])


def test_frames_sorted_apart_by_one_index_are_fitted():
    rows = ROWS.assign(id=np.random.default_rng(1).permutation(3000))
    X, y = (dd.from_pandas(rows[["id", name]], 4).set_index("id") for name in "xy")
    assert_allclose(lineal.LinearRegression().fit(X, y.y).coef_, [2])


def test_overlapping_columns_of_parquet_files(tmp_path):
    dd.from_pandas(ROWS, 8).to_parquet(tmp_path)
    columns, frame = ["x", "key"], dd.read_parquet(tmp_path)
    model = lineal.LinearRegression().fit(frame[columns], frame.y, offset=frame.x)
    assert_allclose(model.coef_, [1, 0], atol=1e-9)
    assert_allclose(model.predict(frame[columns], offset=frame.x).compute(), ROWS.y)


def test_a_fit_reads_each_partition_once():
    def read(start):
        starts.append(start)
        return ROWS[start : start + 1000]

    starts = []
    frame = dd.from_map(read, [0, 1000, 2000], meta=ROWS[:0])
    lineal.Ridge().fit(frame[["x"]], frame.y)
    assert sorted(starts) == [0, 1000, 2000]


def test_frames_cut_differently_are_scored_and_refused_as_offsets():
    X, y = dask_frame(ROWS[["x"]], [0, 1, 3000]), dask_frame(ROWS.y, [0, 2999, 3000])
    model = lineal.Ridge(500).fit(X, y)
    assert model.score(X, y) == pytest.approx(model.score(ROWS[["x"]], ROWS.y))
    with pytest.raises(lineal.InputError, match="differ in length"):
        model.predict(X, offset=y).compute()


def test_text_held_by_arrow_is_text():
    frame = dd.from_pandas(ROWS[["x", "city"]], 2).astype({"city": pd.ArrowDtype(pa.string())})
    assert lineal.Ridge().fit(frame, ROWS.y).terms_ == ["x", "city=Lima", "city=Oslo"]


def test_lazy_predictions_are_those_of_the_model_when_asked():
    frame, model = dd.from_pandas(ROWS[["x"]], 2), lineal.Ridge().fit(ROWS[["x"]], ROWS[["y"]])
    before, expected = model.predict(frame), model.predict(ROWS[["x"]])
    model.intercept_ += 5
    assert_allclose(dask.compute(before, model.predict(frame)), [expected, expected + 5])
