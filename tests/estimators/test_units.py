"""Ordinary inputs that are hard for solvers: the estimators give the right fit, or say why not."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import lineal
from lineal import InputError, LinearRegression, LogisticRegression, LogisticRegressionCV

UNITS = {
    "timestamp": ([1e7, 1, 1, 1, 1], [1.7e9, 0, 0, 0, 0]),
    "dollars and a rate": ([2e6, 1, 0.01, 1, 1], [1e7, 0, 0.05, 0, 0]),
    "far from zero": (1, [1e8, 0, 2000, 0, 0]),
    "tiny": (1e-8, 0),
    "huge": (1e9, 0),
}
SELF_TUNING = [
    LinearRegression(),
    lineal.RidgeCV(),
    lineal.RidgeCV(cv=5),
    lineal.LassoCV(),
    lineal.ElasticNetCV(),
    LogisticRegression(C=np.inf),
    LogisticRegressionCV(),
    LogisticRegressionCV(l1_ratios=[1]),
]


def loss(model, X, y):
    model = clone(model).fit(X, y)
    if is_classifier(model):
        return log_loss(y, model.predict_proba(X))
    return np.mean((y - model.predict(X)) ** 2)


@pytest.mark.parametrize("model", SELF_TUNING, ids=repr)
@pytest.mark.parametrize("units", UNITS.values(), ids=UNITS)
def test_units_do_not_spoil_the_fit(table, model, units):
    X, y = table[0], table[2 if is_classifier(model) else 1]
    tolerance = 0.03 if hasattr(model, "cv") else 1e-7
    for store in (np.asarray, sp.csc_array):
        changed = store(X * units[0] + units[1])
        assert loss(model, changed, y) == pytest.approx(loss(model, X, y), rel=tolerance)


def test_scaling_y_and_alpha_scales_the_lasso(table):
    X, y, *_ = table
    small = lineal.Lasso(1e-6).fit(X, y * 1e-5)
    assert_allclose(small.coef_ * 1e5, lineal.Lasso(0.1).fit(X, y).coef_, atol=1e-9)


def test_powers_of_calendar_years():
    random = np.random.default_rng(2)
    years = random.uniform(1950, 2020, 150)
    y = np.sin(years / 6) + 0.1 * random.normal(size=150)
    X, expected = years[:, None], np.polynomial.Chebyshev.fit(years, y, 10)(years)
    assert_allclose(LinearRegression(degree=10).fit(X, y).predict(X), expected, atol=1e-8)
    y = ((years - 1985) / 35) ** 3 + 0.01 * random.normal(size=150)
    for model in (lineal.LassoCV(degree=3), lineal.RidgeCV(degree=3)):
        assert model.fit(X, y).score(X, y) > 0.99
    # In time order the held-out loss first rises as the penalty falls, and only then drops.
    X = np.sort(X, axis=0)
    y = np.sin((X[:, 0] - 1985) / 12) + 0.1 * random.normal(size=150)
    assert lineal.LassoCV(degree=3).fit(X, y).score(X, y) > 0.95


def test_one_positive_in_ten_thousand():
    X = np.random.default_rng(3).normal(size=(30_000, 2))
    y = np.arange(30_000) < 3
    X[y] += 2
    model = LogisticRegression(C=np.inf).fit(X, y)
    assert_allclose((model.predict_proba(X)[:, 1] - y) @ np.c_[X, y | ~y], 0, atol=1e-3)


def test_separation_is_reported_by_column(table):
    X, _, c, *_ = table
    rare = (c == 1) & (np.arange(120) < 12)
    with pytest.warns(lineal.ConvergenceWarning, match="separation.*'x5'.*penalty"):
        assert not LogisticRegression(C=np.inf).fit(np.c_[X, rare], c).converged_


def test_a_class_missing_from_a_fold_is_named(table):
    labels = np.where(np.arange(120) < 4, "rare", "usual")
    with pytest.raises(InputError, match="class 'rare' is missing"):
        LogisticRegressionCV(cv=KFold(5)).fit(table[0], labels)


@pytest.mark.parametrize("model", [*SELF_TUNING, lineal.Ridge(), lineal.Lasso()], ids=repr)
def test_invalid_rows_are_refused(table, model):
    X, _, y, _, w = table
    hole = np.where(np.arange(120) == 7, np.nan, 1.0)
    for arguments, message in [
        ((X * hole[:, None], y), "NaN in column 0, row 7"),
        ((X, y * hole), "y has NaN or infinity in row 7"),
        ((X, y, w - 2), "sample_weight is negative"),
        *[((X, 0 * y), "only one class")] * is_classifier(model),
    ]:
        with pytest.raises(InputError, match=message):
            clone(model).fit(*arguments)
