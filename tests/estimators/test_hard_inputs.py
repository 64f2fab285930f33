"""Inputs on which a fit could go wrong without a sign."""

import json

import mpmath
import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

import lineal
from lineal.data import as_block, as_rows
from lineal.errors import InputError

YEARS = np.arange(1950.0, 2021.0)[:, None]
WAVE = np.sin((YEARS[:, 0] - 1985) / 5) + np.random.default_rng(0).normal(0, 0.1, len(YEARS))


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso", "SGDRegressor"])
def test_one_row_is_a_batch_but_not_a_fit(name):
    with pytest.raises(InputError, match="1 sample"):
        getattr(lineal, name)().fit([[1.0, 2.0]], [5.0])
    assert getattr(lineal, name)().partial_fit([[1.0, 2.0]], [5.0]).predict([[1.0, 2.0]]) == 5


def exact_left_out_errors(alpha, degree):
    with mpmath.workdps(150):
        X = mpmath.matrix([[int(year) ** d for d in range(degree + 1)] for year in YEARS[:, 0]])
        solved = (X.T * X + mpmath.diag([0] + [alpha] * degree)) ** -1 * X.T
        fitted = X * (solved * mpmath.matrix(WAVE.tolist()))
        return [
            float((y - fitted[i]) / (1 - (X[i, :] * solved[:, i])[0])) ** 2
            for i, y in enumerate(WAVE.tolist())
        ]


def test_leave_one_out_is_exact_on_powers_of_a_year():
    alphas = [1e-36, 1e-20, 1.0, 1e30]
    model = lineal.RidgeCV(alphas, degree=10, store_cv_results=True).fit(YEARS, WAVE)
    expected = np.transpose([exact_left_out_errors(alpha, 10) for alpha in alphas])
    np.testing.assert_allclose(model.cv_results_, expected, rtol=1e-6)


def test_the_default_ridge_grid_reaches_a_high_degree_in_years():
    assert lineal.RidgeCV(degree=10).fit(YEARS, WAVE).score(YEARS, WAVE) > 0.95


def test_a_lasso_grid_crosses_dozens_of_decades_in_few_steps():
    model = lineal.LassoCV(degree=6, cv=KFold(3, shuffle=True, random_state=0)).fit(YEARS, WAVE)
    free = lineal.LinearRegression(degree=6).fit(YEARS, WAVE)
    assert model.score(YEARS, WAVE) > free.score(YEARS, WAVE) - 0.02
    assert model.alphas_[0] > 1e20 * model.alphas_[-1]
    assert len(model.alphas_) < 450


def test_nist_certified_coefficients_to_13_digits(public_data):
    for case in json.loads((public_data / "expected.json").read_text())["nist"].values():
        table = np.loadtxt(public_data / case["file"], delimiter=",", skiprows=1)
        model = lineal.LinearRegression(degree=case["degree"], fit_intercept=case["intercept"])
        model.fit(table[:, 1:], table[:, 0])
        ours = np.r_[[model.intercept_][: case["intercept"]], model.coef_]
        np.testing.assert_allclose(ours, np.array(case["published"]["coef"], float), rtol=1e-13)


def test_one_wide_sparse_row_is_split_to_be_fitted_but_not_to_be_scored():
    X = sparse.random_array((20, 1 << 15), density=1e-3, format="csr", rng=0)
    row, model = X[:1], lineal.Ridge().fit(X, WAVE[:20])
    assert np.shares_memory(as_block(row).values, row.data)
    assert as_rows(row, [1.0]).block.dense.n_columns == row.nnz
    assert model.predict(row) == pytest.approx(row @ model.coef_ + model.intercept_, rel=1e-12)
