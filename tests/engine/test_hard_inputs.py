"""Ordinary inputs on which solvers tend to be silently wrong. References come from mpmath."""

import json

import mpmath
import numpy as np
import pytest
from scipy import sparse

import lineal
from lineal import ConvergenceWarning, InputError
from tests.engine.oracle import make_data, objective

UNITS = {
    "dollars and a rate": ([0.01, 2e6, 10, 1], [0.05, 1e7, 45, 0]),
    "seconds since 1970": ([1, 1, 1, 1e7], [0, 0, 0, 1.7e9]),
    "nanoseconds since 1970": ([1, 1, 1, 1e16], [0, 0, 0, 1.7e18]),
    "offset of 1e8": ([1, 1, 1, 1], [1e8, 0, 0, 0]),
    "extremes": ([1e-150, 1e149, 1, 1e-6], [0, 0, 0, 0]),
}


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("units", UNITS)
def test_units_do_not_change_an_unpenalised_fit(units, family, store):
    Z, y = make_data(0, 300, 4, family)
    scale, shift = map(np.array, UNITS[units])
    X = Z * scale + shift
    ours = lineal.fit_path(store(X), y, family, alphas=[0.0]).coefs[0] * scale
    tame = lineal.fit_path((X - shift) / scale, y, family, alphas=[0.0]).coefs[0]
    np.testing.assert_allclose(ours, tame, rtol=1e-9)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("units", UNITS)
def test_a_penalty_in_odd_units_is_a_penalty_factor(units, family, l1_ratio):
    Z, y = make_data(1, 300, 4, family)
    scale, shift = map(np.array, UNITS[units])
    X = Z * scale + shift
    ours = lineal.fit_path(X, y, family, l1_ratio, [0.01]).coefs[0] * scale
    factors = 1 / scale ** (2 - l1_ratio)
    tame = lineal.fit_path((X - shift) / scale, y, family, l1_ratio, [0.01], penalty_factor=factors)
    np.testing.assert_allclose(ours, tame.coefs[0], atol=1e-9)


def years(degree):
    t = np.arange(1950.0, 2021).repeat(2)
    y = np.sin((t - 1985) / 5) + 0.1 * np.random.default_rng(2).normal(size=len(t))
    powers = mpmath.matrix([[mpmath.mpf(v) ** k for k in range(degree + 1)] for v in t])
    return t[:, None], y, powers


@pytest.mark.parametrize("alpha", [0.0, 1e-6, 0.1])
@pytest.mark.parametrize("degree", [3, 10])
def test_ridge_on_powers_of_a_year(degree, alpha):
    with mpmath.workdps(150):
        t, y, powers = years(degree)
        normal = powers.T * powers + len(y) * alpha * mpmath.diag([0] + [1] * degree)
        exact = mpmath.lu_solve(normal, powers.T * mpmath.matrix(y))
        fitted = np.array((powers * exact).tolist(), float)
    path = lineal.fit_path(t, y, l1_ratio=0.0, alphas=[alpha], degree=degree)
    np.testing.assert_allclose(path.model(0).margins(t), fitted, atol=1e-7)
    np.testing.assert_allclose(path.coefs[0], np.array(exact.tolist(), float)[1:, 0], rtol=1e-5)


@pytest.mark.parametrize("degree", [3, 10])
def test_lasso_on_powers_of_a_year(degree):
    with mpmath.workdps(150):
        t, y, powers = years(degree)
        path = lineal.fit_path(t, y, alphas=[1e-3], degree=degree)
        signs = np.r_[0, np.sign(path.coefs[0])]
        face = [0, *np.flatnonzero(signs).tolist()]
        used = mpmath.matrix([[powers[i, j] for j in face] for i in range(len(y))])
        right = used.T * mpmath.matrix(y) - len(y) * 1e-3 * mpmath.matrix(signs[face])
        exact = mpmath.lu_solve(used.T * used, right)
        gradient = np.array((powers.T * (used * exact - mpmath.matrix(y))).tolist(), float) / len(y)
        fitted = np.array((used * exact).tolist(), float)
    assert np.abs(gradient).max() <= 1e-3 * (1 + 1e-9)
    assert (np.sign(np.array(exact.tolist(), float))[1:, 0] == signs[face][1:]).all()
    np.testing.assert_allclose(path.model(0).margins(t), fitted, atol=1e-7)


@pytest.mark.parametrize(("l1_ratio", "alpha"), [(0.0, 0.0), (0.0, 1e-60), (1.0, 1e-40)])
def test_logistic_on_powers_of_a_year(l1_ratio, alpha):
    t, y, _ = years(1)
    c = y + np.cos(np.arange(len(y))) > 0
    raw = lineal.fit_path(t, c, "binomial", l1_ratio, [alpha], degree=7).model(0).margins(t)
    u = (t - 1985) / 35
    tame = lineal.fit_path(u, c, "binomial", alphas=[0.0], degree=7).model(0).margins(u)
    np.testing.assert_allclose(raw, tame, atol=1e-5)


def test_powers_already_lost_to_rounding_are_not_called_converged():
    t, y, _ = years(1)
    with pytest.warns(ConvergenceWarning, match="degree="):
        assert not lineal.fit_path(t ** np.arange(1, 11), y, alphas=[0.0]).converged[0]


@pytest.mark.parametrize("n", [200, 60_000])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_dependent_columns_give_the_least_norm_and_the_rank(family, n):
    Z, y = make_data(3, n, 20 if n > 200 else 4, family)
    Z[:, 1] *= 1e-6
    X = np.c_[Z, 3 * Z[:, 0], np.full(n, 7.3)]
    path = lineal.fit_path(X, y, family, alphas=[0.0])
    single = lineal.fit_path(Z, y, family, alphas=[0.0]).coefs[0].T
    expected = np.concatenate([single[:1] / 10, single[1:], 0.3 * single[:1], 0 * single[:1]])
    np.testing.assert_allclose(
        path.coefs[0].T, expected, rtol=1e-8 if n == 200 else 1e-3, atol=1e-5
    )
    assert path.rank == Z.shape[1]


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_tiny_penalty_on_every_level_of_a_category(family, l1_ratio):
    Z, y = make_data(4, 400, 3, family)
    X = np.c_[Z, np.eye(4)[np.arange(400) % 4]]
    path = lineal.fit_path(X, y, family, l1_ratio, [1e-14])
    free = lineal.fit_path(X[:, :-1], y, family, alphas=[0.0])
    ours = objective(X, y, path.coefs[0], path.intercepts[0], family, 0, 0)
    assert ours == pytest.approx(
        objective(X[:, :-1], y, free.coefs[0], free.intercepts[0], family, 0, 0), rel=1e-12
    )
    assert np.abs(path.coefs[0]).max() < 10


@pytest.mark.parametrize("n", [200, 50_000])
@pytest.mark.parametrize(
    "kind", ["complete", "a rare level", "the reference level", "one class of three"]
)
def test_separation_is_reported_with_its_columns(kind, n):
    X, y = make_data(5, n, 30 if n > 200 else 4, "multinomial" if "three" in kind else "binomial")
    rare = np.arange(n) < 6
    if kind == "complete":
        y = X[:, 3] > 0
    elif kind == "one class of three":
        y = np.where(X[:, 3] > 1, 2, y % 2)
    else:
        X[:, 3], y[rare] = rare if kind == "a rare level" else ~rare, 1
    with pytest.warns(ConvergenceWarning, match=r"separation.*by 'x3'.*penalty"):
        path = lineal.fit_path(X, y, "multinomial" if "three" in kind else "binomial", alphas=[0.0])
    assert not path.converged[0]


def test_an_unpenalised_column_can_separate_a_penalised_fit():
    X, _ = make_data(6, 100, 3)
    with pytest.warns(ConvergenceWarning, match=r"separation.*'x1'"):
        lineal.fit_path(X, X[:, 1] > 0, "binomial", 0.0, [0.1], penalty_factor=[1, 0, 1])


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(
    ("n", "p", "store"),
    [
        (50, 4, np.asarray),
        (30, 900, np.asarray),
        (60_000, 30, np.asarray),
        (500, 3000, sparse.csr_array),
    ],
)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_entry_is_named(value, word, n, p, store, family, l1_ratio):
    X, y = make_data(7, n, p, family, density=1 if store is np.asarray else 0.01)
    X[n - 3, 2] = value
    with pytest.raises(InputError, match=f"{word} in column 2, row {n - 3}"):
        lineal.fit_path(store(X), y, family, l1_ratio, [0.01])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_weight": [1, 1, -1, 1]}, "negative in row 2"),
        ({"sample_weight": np.zeros(4)}, "every sample_weight is zero"),
        ({"y": [0, np.nan, 1, 1]}, "y has NaN or infinity in row 1"),
        ({"y": [1, 1, 1, 1], "family": "binomial"}, "only one class"),
        ({"y": [0, 1, 2, 1], "family": "binomial"}, "multinomial"),
        ({"y": [0, 1]}, "4 rows"),
        ({"X": np.arange(4)}, "reshape"),
        ({"X": [["a"]] * 4}, "real numbers"),
        ({"X": np.arange(4.0)[:, None] * 1e200}, "column 0.*rescale"),
        ({"X": np.arange(4.0)[:, None] * 1e-200}, "x0.*rescale"),
        ({"y": np.arange(4) * 1e-200}, "y is smaller.*rescale"),
        ({"alphas": [-1.0]}, "alphas"),
        ({"l1_ratio": 2}, "l1_ratio"),
        ({"bounds": (1, 0)}, "bounds"),
        ({"penalty_factor": [1, 2, 3]}, "penalty_factor"),
        ({"X": np.ones((4, 200)), "degree": 9}, "terms, and the limit"),
        ({"family": "poisson"}, "family"),
    ],
)
def test_bad_arguments_are_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        lineal.fit_path(**{"X": np.arange(8.0).reshape(4, 2) ** 2, "y": [0, 1, 0, 1]} | change)


def test_a_constant_target_and_a_single_row_are_fitted_exactly():
    X, _ = make_data(8, 20, 3)
    for rows, alphas in ((20, [0.0]), (20, 5), (1, [0.0]), (1, [0.1])):
        path = lineal.fit_path(X[:rows], np.full(rows, 4.2), alphas=alphas)
        assert not path.coefs.any()
        assert (path.intercepts == 4.2).all()


NIST = "Norris Pontius NoInt1 NoInt2 Filip Longley Wampler1 Wampler2 Wampler3 Wampler4 Wampler5"


@pytest.mark.parametrize("name", NIST.split())
def test_nist_certified_coefficients_to_13_digits(public_data, name):
    case = json.loads((public_data / "expected.json").read_text())["nist"][name]
    table = np.loadtxt(public_data / case["file"], delimiter=",", skiprows=1)
    options = {"degree": case["degree"], "fit_intercept": case["intercept"]}
    path = lineal.fit_path(table[:, 1:], table[:, 0], alphas=[0.0], **options)
    ours = np.r_[path.intercepts[: int(case["intercept"])], path.coefs[0]]
    np.testing.assert_allclose(ours, np.array(case["published"]["coef"], float), rtol=1e-13)
