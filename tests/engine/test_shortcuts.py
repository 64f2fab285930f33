"""Each way of saving passes reaches the optimum, and does save them."""

import numpy as np
import pytest
from scipy import sparse

import lineal
from lineal.data import Dataset, limit_threads
from lineal.selection import leave_one_out
from lineal.solvers import Fitter, Settings
from tests.engine.oracle import excess_bound, make_data, objective

CLASSES = ["binomial", "multinomial"]


def worst_excess(X, y, path, family, l1_ratio, points):
    return max(
        excess_bound(X, y, path.coef(i), path.intercepts[i], family, path.alphas[i], l1_ratio)
        for i in points
    )


@pytest.mark.parametrize("family", CLASSES)
@pytest.mark.parametrize("order", "CF")
def test_most_alphas_between_scouts_take_one_step(family, order):
    X, y = make_data(0, 20_000, 30, family)
    path = lineal.fit_path(np.asarray(X, order=order), y, family)
    assert path.engine == "newton" and np.median(path.steps) == 1
    assert worst_excess(X, y, path, family, 1.0, range(1, 100, 3)) < 1e-7


def test_scouts_cope_with_unevenly_spaced_alphas():
    X, y = make_data(1, 20_000, 30, "binomial")
    alphas = np.sort(10 ** np.random.default_rng(0).uniform(-4, -1, 70))[::-1]
    alphas[10:13] = alphas[10] * (1 - 1e-12 * np.arange(3))
    path = lineal.fit_path(X, y, "binomial", 0.5, alphas)
    assert worst_excess(X, y, path, "binomial", 0.5, range(70)) < 1e-7


@pytest.mark.parametrize("family", ["gaussian", *CLASSES])
def test_every_level_of_several_categories_costs_few_passes(family, monkeypatch):
    monkeypatch.setattr("lineal.solvers.costs.moments_pay", lambda *_, **__: False)
    random, n = np.random.default_rng(0), 8000
    numbers, y = make_data(0, n, 6, family, correlation=0.9)
    levels = [np.eye(count)[random.integers(count, size=n)] for count in (3, 40, 400)]
    X = np.hstack([numbers, *levels])
    coded = lineal.arrays.CodedMatrix(
        numbers, np.column_stack([part.argmax(axis=1) for part in levels]), (3, 40, 400)
    )
    monkeypatch.setattr("lineal.solvers.costs.hessian_pays", lambda *_: False)
    monkeypatch.setattr("lineal.solvers.costs.gram_pays_after", lambda *_: np.inf)
    path = lineal.fit_path(coded, y, family, 0.0, [1 / n])
    assert path.engine == "matrix-free" and path.passes < 30
    assert worst_excess(X, y, path, family, 0.0, [0]) < 1e-7


def test_binary_columns_whose_shares_add_to_one_by_chance_are_no_category():
    random = np.random.default_rng(0)
    X = np.column_stack([random.permutation(2000) < 20 for _ in range(1500)]).astype(float)
    y = (random.random(2000) < 0.2 + 0.5 * X[:, :30].any(axis=1)).astype(float)
    path = lineal.fit_path(sparse.csr_array(X), y, "binomial", 0.0, [1e-3])
    assert path.engine == "matrix-free" and path.passes < 30
    assert worst_excess(X, y, path, "binomial", 0.0, [0]) < 1e-7


@pytest.mark.parametrize("family", CLASSES)
@pytest.mark.parametrize("repeated", [False, True])
def test_wide_ridge_classes_read_the_columns_only_to_confirm(family, repeated):
    X, y = make_data(0, 80, 700, family)
    X[1::2] = X[::2] if repeated else X[1::2]
    X += np.linspace(0, 1e4, 700)
    path = lineal.fit_path(X, y, family, 0.0, [0.1, 0.01])
    assert path.passes <= 6
    centre = X.mean(axis=0)
    for coef, level, alpha in zip(path.coefs, path.intercepts, path.alphas, strict=True):
        assert excess_bound(X - centre, y, coef, level + coef @ centre, family, alpha, 0.0) < 1e-7


@pytest.mark.parametrize("twin_noise", [1.0, 1e-3, 0.0])
def test_a_sampled_gram_preconditions_many_columns(twin_noise):
    X, y = make_data(0, 6000, 300, "binomial", correlation=0.9)
    X[:, 1] = X[:, 0] + twin_noise * np.random.default_rng(1).normal(size=6000)
    path = lineal.fit_path(X, y, "binomial", 0.0, [1 / 6000])
    assert path.engine == "matrix-free" and path.passes < 30
    assert worst_excess(X, y, path, "binomial", 0.0, [0]) < 1e-7


@pytest.mark.parametrize("size", [1e4, 1e6, 1e8])
@pytest.mark.parametrize(("n", "p"), [(3000, 8), (20_000, 40), (3000, 300)])
@pytest.mark.parametrize("alphas", [np.geomspace(1, 1e-4, 40), [1e-4]], ids=["path", "single"])
@pytest.mark.parametrize(
    ("store", "density"), [(np.asarray, 1), (np.asarray, 0.1), (sparse.csr_array, 0.1)]
)
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_an_extreme_row_on_its_own_side_changes_nothing(
    size, n, p, alphas, store, density, l1_ratio
):
    """It adds no loss at the others' optimum, but stands as a wall on the way there."""
    X, y = make_data(2, n, p, "binomial", density)
    weights = np.r_[0.0, np.ones(n - 1)]
    others = lineal.fit_path(
        X, y, "binomial", l1_ratio, np.multiply(alphas, n / (n - 1)), sample_weight=weights
    )
    column = 7  # It has no true effect, so its slope is small, and the wall is near.
    X[0, column], y[0] = size, others.coefs[-1, column] > 0
    path = lineal.fit_path(store(X), y, "binomial", l1_ratio, alphas)
    assert path.converged.all()
    for i, alpha in enumerate(alphas):
        found, best = (
            objective(X, y, each.coefs[i], each.intercepts[i], "binomial", alpha, l1_ratio)
            for each in (path, others)
        )
        assert found < best * (1 + 1e-7)


@pytest.mark.parametrize("density", [1.0, 0.05])
def test_shared_passes_give_the_same_bits_each_time(density):
    X, y = make_data(0, 4000, 400, "binomial", density)
    X = sparse.csr_array(X) if density < 1 else X
    with limit_threads(2):
        first, *others = (lineal.fit_path(X, y, "binomial", 0.0, [1e-2]).coefs for _ in range(8))
    assert all((first == other).all() for other in others)


def test_wide_leave_one_out_equals_refitting():
    X, y = make_data(0, 70, 150)
    alphas = np.array([10.0, 0.1, 1e-3])
    fitter = Fitter(Dataset.from_arrays(X, y), Settings(l1_ratio=0.0))
    residuals = leave_one_out(fitter, alphas, keep_residuals=True).residuals[:, 0]
    for row in (0, 33, 69):
        Z, target = np.delete(X, row, 0), np.delete(y, row)
        centred = Z - Z.mean(axis=0)
        for alpha, residual in zip(alphas, residuals[:, row], strict=True):
            coef = np.linalg.solve(
                centred.T @ centred + 70 * alpha * np.eye(150), centred.T @ target
            )
            predicted = target.mean() + (X[row] - Z.mean(axis=0)) @ coef
            assert residual == pytest.approx(y[row] - predicted, rel=1e-8)


def test_a_long_wide_ridge_path_matches_the_normal_equations():
    X, y = make_data(0, 70, 150)
    path, centred = lineal.fit_path(X, y, l1_ratio=0.0, alphas=20), X - X.mean(axis=0)
    assert path.engine == "row space"
    for coef, alpha in zip(path.coefs, path.alphas, strict=True):
        expected = np.linalg.solve(centred.T @ centred + 70 * alpha * np.eye(150), centred.T @ y)
        np.testing.assert_allclose(coef, expected, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("units", [1.0, 1e-30, 1e30])
@pytest.mark.parametrize("alpha", [1e-2, 1e-9])
def test_wide_ridge_from_a_float32_kernel_keeps_its_digits(units, alpha):
    X, y = make_data(0, 320, 900, correlation=0.99)
    X[1] = X[0] + 1e-4 * X[2]
    path = lineal.fit_path(X * units, y, l1_ratio=0.0, alphas=[alpha * units**2])
    left, values, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = (left.T @ (y - y.mean()) * values / (values**2 + 320 * alpha)) @ right
    np.testing.assert_allclose(path.coefs[0] * units, expected, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("family", "l1_ratio"), [("binomial", 1.0), ("multinomial", 0.0)])
def test_many_extreme_rows_in_a_mostly_zero_column_change_nothing(store, family, l1_ratio):
    X, y = make_data(3, 2000, 300, family, density=0.03)
    extreme = np.arange(2000) % 200 == 0
    others = lineal.fit_path(X[~extreme], y[~extreme], family, l1_ratio, [1e-3 / 0.995])
    coef, level = others.coef(0), others.intercepts[0]
    X[extreme, 0], y[extreme] = 1e9, coef[:, 0].argmax() if coef.ndim > 1 else coef[0] > 0
    path = lineal.fit_path(store(X), y, family, l1_ratio, [1e-3])
    found = objective(X, y, path.coef(0), path.intercepts[0], family, 1e-3, l1_ratio)
    assert found < objective(X, y, coef, level, family, 1e-3, l1_ratio) * (1 + 1e-7)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_warm_start_forgets_columns_that_have_become_constant(store):
    X, y = make_data(0, 1500, 700, "binomial", density=0.05)
    model = lineal.LogisticRegression(warm_start=True).fit(store(X), y)
    X[:, 0], X[:, 1] = 0.0, 1.0
    model.fit(store(X), y)
    assert model.engine_ == "matrix-free" and not model.coef_[0, :2].any()
    assert excess_bound(X, y, model.coef_, model.intercept_, "binomial", 1 / 1500, 0.0) < 1e-7


@pytest.mark.parametrize("shape", ["extreme row", "wide in mixed units"])
def test_leave_one_out_on_hard_inputs_equals_refitting(shape):
    X, y = make_data(0, *((30, 4) if shape == "extreme row" else (20, 150)))
    if shape == "extreme row":
        X[0, 0] = 1e9
    else:
        X *= 10 ** np.random.default_rng(0).uniform(-4, 4, 150)
    model = lineal.RidgeCV(alphas=[0.1, 100.0], store_cv_results=True).fit(X, y)
    for row in (0, 7):
        for alpha, found in zip(model.alphas, model.cv_results_[row], strict=True):
            alone = lineal.Ridge(alpha).fit(np.delete(X, row, 0), np.delete(y, row))
            assert found == pytest.approx((y[row] - alone.predict(X[[row]])[0]) ** 2, rel=1e-5)
