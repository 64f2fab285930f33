"""Intervals of penalised fits: their coverage, and what they never claim."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import lineal
from benchmarks.simulations import PENALISED, coverage


@pytest.mark.parametrize("name", PENALISED)
def test_a_95_percent_interval_covers_93_to_97(name):
    assert 0.93 <= coverage(name, range(150)).mean() <= 0.97


@pytest.mark.parametrize("model", [lineal.Lasso(0.3), lineal.Ridge(1e4), lineal.Lasso(1e-3)])
@pytest.mark.parametrize("noise", [1, 1e-7])
def test_debiasing_squared_error_gives_the_exact_least_squares_interval(model, noise):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 5))
    y = X[:, 0] + noise * random.normal(size=60)
    table, theirs = model.fit(X, y).summary(X, y), sm.OLS(y, sm.add_constant(X)).fit()
    assert_allclose(table.select("lower", "upper"), theirs.conf_int(), atol=1e-6 * noise)
    assert_allclose(table["coef"][1:], model.coef_)
    assert "p_value" not in table.columns
    assert table["method"][0].startswith("debiased")


def test_wide_data_gets_a_reason_and_no_interval():
    X = np.random.default_rng(0).normal(size=(30, 40))
    with pytest.raises(lineal.InputError, match="outnumber"):
        lineal.Lasso(0.1).fit(X, X[:, 0]).summary(X, X[:, 0])
