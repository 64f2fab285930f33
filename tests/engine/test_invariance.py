"""Changes to the data that must not change the model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lineal
from tests.engine.oracle import FAMILIES, make_data

cases = st.tuples(st.integers(0, 10_000), st.sampled_from(FAMILIES), st.sampled_from([0, 0.4, 0.9]))


def fit(X, y, case, alpha=0.02, **options):
    path = lineal.fit_path(X, y, case[1], case[2], [alpha], **options)
    return path.coefs[0], path.intercepts[0]


def data(case):
    return make_data(case[0], 90, 5, case[1])


@given(cases, st.integers(0, 8))
def test_shifting_columns_moves_only_the_intercept(case, power):
    X, y = data(case)
    shift = 10.0**power * np.array([1, -1, 0, 2, 0.5])
    X = (X + shift) - shift
    np.testing.assert_allclose(fit(X + shift, y, case)[0], fit(X, y, case)[0], atol=1e-9)


@given(cases, st.lists(st.integers(-140, 140), min_size=5, max_size=5))
def test_standardising_removes_the_columns_units(case, powers):
    X, y = data(case)
    scale = 10.0 ** np.array(powers)
    scaled = fit(X * scale, y, case, standardize=True)[0] * scale
    np.testing.assert_allclose(scaled, fit(X, y, case, standardize=True)[0], atol=1e-9)


@given(cases, st.booleans())
def test_standardize_is_the_fit_to_standardised_columns(case, intercept):
    X, y = data(case)
    X = X * [1, 10, 100, 0.1, 5] + 7
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    ours = fit(X, y, case, standardize=True, fit_intercept=intercept)
    theirs = fit(Z, y, case, fit_intercept=intercept)
    difference = X @ ours[0].T + ours[1] - (Z @ theirs[0].T + theirs[1])
    if case[1] == "multinomial":  # The softmax ignores a shift that all classes share.
        difference -= difference[:, :1]
    np.testing.assert_allclose(difference, 0, atol=1e-8)


@given(st.integers(0, 10_000), st.integers(-100, 100))
def test_scaling_y_and_alpha_scales_the_lasso(seed, power):
    case, scale = (seed, "gaussian", 1.0), 10.0**power
    X, y = data(case)
    scaled = fit(X, y * scale, case, 0.02 * scale)[0] / scale
    np.testing.assert_allclose(scaled, fit(X, y, case)[0], atol=1e-10)


@given(cases)
def test_row_order_is_irrelevant(case):
    X, y = data(case)
    order = np.argsort(y)
    np.testing.assert_allclose(fit(X[order], y[order], case)[0], fit(X, y, case)[0], atol=1e-10)


@given(cases, st.booleans())
def test_weights_equal_repeated_rows(case, standardize):
    X, y = data(case)
    counts = np.random.default_rng(case[0]).integers(0, 4, len(y))
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts), case, standardize=standardize)
    X[counts == 0] = 999_999
    weighted = fit(X, y, case, sample_weight=1e9 * counts, standardize=standardize)
    np.testing.assert_allclose(weighted[0], repeated[0], atol=1e-10)
    np.testing.assert_allclose(weighted[1], repeated[1], atol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_run_gives_the_same_bits(family):
    X, y = make_data(0, 40_000, 40, family)
    first, second = (lineal.fit_path(X, y, family, 0.5, 8).coefs for _ in range(2))
    assert (first == second).all()
