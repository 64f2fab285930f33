"""Data frames, predictions, and input that must be refused."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

from lineal import InputError, Lasso, LogisticRegression, LogisticRegressionCV, Ridge

CITIES = np.array(["Lima", "Oslo", "Rome"])
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas categories": lambda columns: pd.DataFrame(columns).astype({"city": "category"}),
    "pandas objects": lambda columns: pd.DataFrame(columns).astype(object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pl.DataFrame(columns).to_pandas(
        use_pyarrow_extension_array=True
    ),
    "arrow": pa.table,
    "polars": pl.DataFrame,
    "polars categories": lambda columns: pl.DataFrame(columns).cast({"city": pl.Categorical}),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_text_columns_equal_their_indicators(table, frame):
    X, y, c, _, w = table
    city = CITIES[w - 1]
    columns = {"size": X[:, 0], "city": city.tolist(), "new": X[:, 1] > 1}
    dense = np.c_[X[:, 0], X[:, 1] > 1, city[:, None] == CITIES]
    model = Ridge().fit(frame(columns), y)
    assert model.terms_ == ["size", "new", "city=Lima", "city=Oslo", "city=Rome"]
    assert_allclose(model.coef_, Ridge().fit(dense, y).coef_)
    assert_allclose(model.predict(frame(columns)[7:8]), Ridge().fit(dense, y).predict(dense[7:8]))
    search = LogisticRegressionCV(Cs=2, cv=KFold(2), scoring="roc_auc")
    assert_allclose(search.fit(frame(columns), c).scores_[1], search.fit(dense, c).scores_[1])


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_columns_of_every_numeric_type_keep_their_places(library):
    X = np.random.default_rng(0).integers(0, 100, (60, 7))
    X[:, 3] %= 2
    kinds = [pl.Float32, pl.String, pl.Int8, pl.Boolean, pl.Decimal(9, 2), pl.UInt64, pl.Int64]
    names = ["*", "^.*$", "a", "b", "c", "d", "e"]
    columns = [pl.Series(x).cast(k).alias(n) for x, k, n in zip(X.T, kinds, names, strict=True)]
    frame, y = pl.DataFrame(columns), X @ np.arange(7.0)
    for chosen in [range(7), [0, 2, 3, 5, 6], [3], [4]]:
        some = pl.DataFrame([frame.to_series(j) for j in chosen])
        some = some if library == "polars" else some.to_pandas()
        assert_allclose(Ridge().fit(some, y).coef_, Ridge().fit(X[:, chosen], y).coef_)


@pytest.mark.parametrize(
    "series",
    [
        pd.Series,
        lambda labels: pd.Series(labels, dtype=object),
        lambda labels: pd.Series(pd.Categorical(labels, ["unused", *CITIES[::-1]])),
        pl.Series,
        lambda labels: pl.Series(labels, dtype=pl.Enum(["unused", *CITIES[::-1]])),
    ],
)
def test_a_long_series_of_text_labels_equals_its_array(series):
    random = np.random.default_rng(0)
    X, labels = random.normal(size=(600, 2)), random.choice(CITIES, 600).tolist()
    model, expected = (LogisticRegression().fit(X, y) for y in (series(labels), labels))
    assert model.classes_.tolist() == CITIES.tolist()
    assert_allclose(model.coef_, expected.coef_)
    with pytest.raises(InputError, match="missing"):
        model.fit(X, series([None, *labels[1:]]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_faults_in_frames_are_named(frame):
    model = Ridge().fit(frame({"size": [1, 2, 3], "city": CITIES}), [1, 2, 4])
    with pytest.warns(UserWarning, match="new level 'Bern'"):
        guess = model.predict(frame({"size": [2], "city": ["Bern"]}))
    assert_allclose(guess, model.intercept_ + 2 * model.coef_[0])
    for columns, message in [
        ({"size": [1, None], "city": CITIES[:2]}, "NaN in column 'size', row 1"),
        ({"size": [True, None], "city": CITIES[:2]}, "NaN in column 'size', row 1"),
        ({"size": [1, 2], "city": ["Oslo", None]}, "missing value in column 'city', row 1"),
        ({"size": ["big"], "city": ["Oslo"]}, "'size' holds text"),
        ({"city": ["Oslo"], "size": [1]}, "same order"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(frame(columns))
    with pytest.raises(InputError, match="holds numbers, but also '1O'"):
        Ridge().fit(frame({"size": [*map(str, range(20)), "1O"]}), range(21))
    with pytest.raises(InputError, match=r"'day' is of type [Dd]ate"):
        Ridge().fit(frame({"day": np.arange(3).astype("datetime64[ms]")}), range(3))


@pytest.mark.parametrize("rows", [3, 70_000])
@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, np.float32, sp.csr_array])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_predict_refuses_a_bad_entry_even_in_an_unused_column(table, rows, store, bad):
    model = Lasso(100).fit(*table[:2])
    X = np.ones((rows, 5))
    X[-1, 3] = bad
    with pytest.raises(InputError, match=f"column 3, row {rows - 1}"):
        model.predict(store(X))


def test_probabilities_follow_assigned_coefficients_into_the_tails():
    model = LogisticRegression()
    model.coef_, model.intercept_, model.classes_ = np.array([[2.0]]), 1.0, np.array(["a", "b"])
    X = np.linspace(-1000, 1000, 100_001)[:, None]
    assert_allclose(model.predict_proba(X), expit((2 * X + 1) * [-1, 1]), atol=1e-300)
    assert model.predict_log_proba(X)[0, 1] == -1999
    assert model.predict([[-1], [0]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()], ids=repr)
@pytest.mark.parametrize("order", "CF")
def test_float32_is_never_copied(model, order):
    X = np.random.default_rng(0).standard_normal((200_000, 50), np.float32).copy(order)
    X.flags.writeable = False
    y = X[:, 0] + np.roll(X[:, 1], 1) > 0
    model.fit(X, y).predict(X)  # Compiling allocates too.
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"C": 0}, "'C'"),
        ({"C": np.nan}, "'C'"),
        ({"solver": "newton"}, "'solver'"),
        ({"fit_intercept": "no"}, "'fit_intercept'"),
        ({"degree": 1.5}, "'degree'"),
        ({"class_weight": {"1": 2}}, "class_weight names '1'"),
        ({"class_weight": {0: -1}}, "class_weight must"),
        ({"penalty": "elasticnet", "l1_ratio": None}, "needs an l1_ratio"),
    ],
)
def test_bad_parameters_are_named(table, options, message):
    with pytest.raises(InputError, match=message):
        LogisticRegression(**options).fit(table[0], table[2])


def test_an_overruled_parameter_warns(table):
    with pytest.warns(UserWarning, match="overrules C"):
        LogisticRegression(penalty=None, C=0.1).fit(table[0], table[2])


def test_a_failed_fit_leaves_no_stale_model(table):
    X, y, *_ = table
    model = Ridge().fit(X, y)
    with pytest.raises(InputError):
        model.fit(X[:, ::-1] * np.nan, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_misshapen_offsets_and_quantities_as_classes_are_refused(table):
    X, y, _, labels, _ = table
    for model, target in [(Ridge(), y), (LogisticRegression(), labels)]:
        with pytest.raises(InputError, match="offset must have"):
            model.fit(X, target, offset=X[:, :2])
    with pytest.raises(InputError, match="continuous"):
        LogisticRegression().fit(X, y.astype(object))


def test_a_sparse_frame_is_read_as_its_numbers(table):
    X, y, *_ = table
    frame = pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0))
    assert_allclose(Ridge().fit(frame, y).coef_, Ridge().fit(X, y).coef_)


@pytest.mark.parametrize("solver", ["auto", "liblinear", "saga"])
def test_every_solver_gives_the_same_model(table, solver):
    X, _, c, *_ = table
    found, expected = LogisticRegression(solver=solver).fit(X, c), LogisticRegression().fit(X, c)
    assert_allclose(found.coef_, expected.coef_)
