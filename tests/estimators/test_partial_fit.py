"""Any split into batches gives the model of one fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone

from lineal import ElasticNet, InputError, Lasso, LinearRegression, Ridge

MODELS = [
    LinearRegression(),
    LinearRegression(fit_intercept=False, positive=True),
    Ridge(20.0, degree=2),
    Lasso(0.1, standardize=True),
    ElasticNet(0.3, penalty_factor=[0, 1, 1, 2, 1]),
]


def in_batches(model, cuts, *columns):
    model = clone(model)
    for rows in np.split(np.arange(len(columns[1])), cuts):
        model.partial_fit(*(column[rows] for column in columns))
    return model


def assert_same(model, expected, tolerance=1e-8):
    assert_allclose(model.coef_, expected.coef_, rtol=tolerance, atol=1e-10, strict=True)
    assert_allclose(model.intercept_, expected.intercept_, rtol=tolerance, atol=1e-10)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("cuts", [[], [60], [1, 2, 3, 9, 119]], ids=str)
def test_batches_equal_one_fit(table, model, cuts):
    X, y, _, _, w = table
    columns = X, y, w, np.cos(y)
    batched = in_batches(model, cuts, *columns)
    whole = clone(model).fit(X, y, w, offset=np.cos(y))
    assert_same(batched, whole)
    assert_allclose(batched.predict(X), whole.predict(X), atol=1e-8)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_it_continues_from_fit_and_from_a_pickle(table, model):
    X, y, *_ = table
    Y = np.c_[y, y**2]
    begun = pickle.loads(pickle.dumps(clone(model).fit(X[:50], Y[:50])))
    assert_same(begun.partial_fit(sp.csr_array(X[50:]), Y[50:]), clone(model).fit(X, Y))
    assert_same(begun.fit(X[:50], y[:50]), clone(model).fit(X[:50], y[:50]))


@pytest.mark.parametrize("kind", ["timestamps", "copies", "near copies", "late level", "wide"])
def test_hard_columns(table, kind):
    X, y, *_ = table
    noise = np.random.default_rng(1).normal(size=(120, 150))
    extra = {
        "timestamps": 1.7e9 + 1e5 * np.arange(120),
        "copies": np.c_[X[:, 0], np.full(120, 7.3)],
        "near copies": X[:, 0] + 1e-8 * noise[:, 0],
        "late level": np.arange(120) > 100,
        "wide": noise,
    }
    X = np.c_[X, extra[kind]]
    whole = LinearRegression().fit(X, y)
    batched = in_batches(LinearRegression(), [40, 80], X, y)
    assert_same(batched, whole, 1e-5)
    assert batched.rank_ == whole.rank_


def test_a_refused_batch_loses_nothing(table):
    X, y, *_ = table
    model = Ridge().partial_fit(X[:60], y[:60])
    for bad in [(X * np.nan, y), (X[:, :2], y), (X, np.c_[y, y])]:
        with pytest.raises(InputError):
            model.partial_fit(*bad)
    model.partial_fit(X, y, np.zeros(120))
    assert_same(model.partial_fit(X[60:], y[60:]), Ridge().fit(X, y))


def test_what_cannot_be_exact_is_refused():
    X = np.random.default_rng(0).normal(size=(20, 101))
    with pytest.raises(InputError, match="first batch too"):
        Ridge().fit(X, X[:, 0]).partial_fit(X, X[:, 0])
    model = Ridge().partial_fit(pd.DataFrame({"city": ["Oslo", "Rome"]}), [1, 2])
    with pytest.raises(InputError, match="new level 'Lima'"):
        model.partial_fit(pd.DataFrame({"city": ["Lima"]}), [3])


@pytest.mark.parametrize("kind", ["indicators", "near copies"])
def test_it_continues_from_a_fit_to_dependent_columns(table, kind):
    X, y, _, _, w = table
    near = X[:, 0] + 1e-8 * np.cos(np.arange(120))
    X = np.c_[X, np.eye(3)[w - 1] if kind == "indicators" else near]
    continued = LinearRegression().fit(X[:60], y[:60]).partial_fit(X[60:], y[60:])
    assert_same(continued, LinearRegression().fit(X, y), 1e-5)
