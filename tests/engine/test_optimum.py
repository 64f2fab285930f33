"""Every route reaches the optimum, judged by cvxpy or by exact Newton steps in NumPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import nnls

import lineal
from lineal.data import Dataset
from lineal.solvers import Fitter, Settings, costs, routes
from lineal.solvers import working_set as driver
from tests.engine.oracle import FAMILIES, excess_bound, make_data, objective, optimum

OPTIONS = {
    "plain": {},
    "weights": {"weight": np.linspace(0, 3, 70)},
    "offset": {"offset": np.cos(np.arange(70))},
    "factors": {"factor": np.array([0, 2, 1, 0.5, 0, 1, 3, 1.0])},
    "bounds": {"bounds": (np.array([0, -0.1, 0.2, -9, -9, -9, -9, 0]), np.full(8, 0.4))},
    "no intercept": {"intercept": False},
}


@pytest.fixture(params=["default", "working set", "coordinate descent", "matrix-free"])
def route(request, monkeypatch):
    """Steer small problems down the routes that only large ones take."""
    if request.param != "default":
        monkeypatch.setattr(routes.small, "suits", lambda *_: False)
        monkeypatch.setattr(costs, "moments_pay", lambda *_, **__: False)
        monkeypatch.setattr(costs, "working_set_pays", lambda *_: True)
    if request.param == "coordinate descent":
        monkeypatch.setattr(driver, "_patience", lambda *_: np.inf)
    if request.param == "matrix-free":
        monkeypatch.setattr(costs, "hessian_pays", lambda *_: False)
    return request.param


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("family", FAMILIES)
def test_objective_matches_cvxpy(route, family, option):
    X, y = make_data(1, 70, 8, family, density=0.7)
    X[:, 1] += 3
    given = OPTIONS[option]
    for l1_ratio in {"default": (0, 0.5, 1), "matrix-free": (0,)}.get(route, (0.5, 1)):
        alphas = [0.05, 0.01]
        path = lineal.fit_path(
            sparse.csr_array(X) if route == "coordinate descent" else X,
            y,
            family,
            l1_ratio,
            alphas,
            sample_weight=given.get("weight"),
            offset=given.get("offset"),
            penalty_factor=given.get("factor"),
            bounds=given.get("bounds"),
            fit_intercept=given.get("intercept", True),
        )
        terms = {key: given[key] for key in given.keys() & {"weight", "offset", "factor"}}
        ours = objective(X, y, path.coefs[1], path.intercepts[1], family, 0.01, l1_ratio, **terms)
        assert ours <= optimum(X, y, family, 0.01, l1_ratio, **given) * (1 + 1e-7)
        assert path.converged.all()
        if "bounds" in given:
            assert (np.clip(path.coefs, *given["bounds"]) == path.coefs).all()
        if option == "no intercept":
            assert not path.intercepts.any()


SHAPES = [(20_000, 30, 1), (60, 500, 1), (300, 900, 0.03), (2000, 250, 0.05)]


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "p", "density"), SHAPES)
def test_the_promise_holds_along_a_path_on_every_shape(n, p, density, family, l1_ratio):
    X, y = make_data(2, n, p // (3 if family == "multinomial" else 1), family, density)
    path = lineal.fit_path(sparse.csr_array(X) if density < 1 else X, y, family, l1_ratio, 25)
    assert path.gaps.max() <= 1e-7
    for i in (7, 15, 24):
        point = (path.coef(i), path.intercepts[i])
        assert excess_bound(X, y, *point, family, path.alphas[i], l1_ratio) <= 1e-7


@pytest.mark.parametrize("order", ["sorted by target", "rare class", "rare column", "outliers"])
def test_sampled_hessians_cost_no_accuracy(order):
    X, y = make_data(3, 60_000, 24, "binomial")
    if order == "sorted by target":
        X, y = X[np.argsort(y)], np.sort(y)
    elif order == "rare class":
        y[np.flatnonzero(y)[40:]] = 0
    elif order == "rare column":
        X[:, 5] = 0
        X[[7, 900, 30_001, 59_999, 12, 13], 5] = 1
        y[[7, 900, 30_001, 59_999, 12, 13]] = [1, 1, 1, 0, 1, 1]
    else:
        X[[11, 40_000], 2] = 1e6, -1e9
    for alpha in (0.0, 1e-6):
        path = lineal.fit_path(X, y, "binomial", 0.0, [alpha])
        assert excess_bound(X, y, path.coefs[0], path.intercepts[0], "binomial", alpha, 0) <= 1e-7


@pytest.mark.parametrize("family", FAMILIES)
def test_the_grid_starts_at_the_first_alpha_that_selects_nothing(family):
    X, y = make_data(4, 150, 12, family)
    factors = np.r_[0.0, np.ones(11)]
    path = lineal.fit_path(X, y, family, 0.7, 3, penalty_factor=factors)
    below = lineal.fit_path(X, y, family, 0.7, [0.999 * path.alphas[0]], penalty_factor=factors)
    assert np.abs(path.coef(0)[..., 1:]).max() < 1e-6
    assert np.abs(below.coef(0)[..., 1:]).max() > 1e-5


def test_given_alphas_keep_their_order_and_repeats():
    X, y = make_data(5, 50, 4)
    path = lineal.fit_path(X, y, alphas=[0.01, 0.5, 0.0, 0.01])
    assert path.alphas.tolist() == [0.01, 0.5, 0.0, 0.01]
    for alpha, coef in zip(path.alphas, path.coefs, strict=True):
        np.testing.assert_allclose(coef, lineal.fit_path(X, y, alphas=[alpha]).coefs[0], atol=1e-12)


@pytest.mark.parametrize("as_sparse", [False, True])
def test_wide_least_squares_has_the_least_norm(as_sparse):
    X, y = make_data(6, 40, 200, density=0.3)
    X[:, 3] *= 1e5
    X[1] = X[0]
    path = lineal.fit_path(sparse.csr_array(X) if as_sparse else X, y, alphas=[0.0])
    expected = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-13) @ (y - y.mean())
    np.testing.assert_allclose(path.coefs[0], expected, atol=1e-8)
    assert (path.engine, path.rank) == ("row space", 38)


def test_wide_non_negative_least_squares():
    X, y = make_data(7, 120, 900, correlation=0.8)
    path = lineal.fit_path(np.abs(X), y, alphas=[0.0], bounds=(0, None))
    ours = objective(np.abs(X), y, path.coefs[0], path.intercepts[0], "gaussian", 0, 1)
    residual = nnls(np.abs(X) - np.abs(X).mean(axis=0), y - y.mean())[1]
    assert ours == pytest.approx(residual**2 / 240, rel=1e-9, abs=1e-20)


def test_a_fit_cut_short_says_so():
    X, y = make_data(8, 200, 5, "binomial")
    settings = Settings("binomial", 0.0, max_iter=1)
    path = Fitter(Dataset.from_arrays(X, y), settings).path([1e-3])
    assert not path.converged[0]
    assert path.gaps[0] > 1e-7
    assert "max_iter" in path.problems[0]


def test_several_targets_equal_separate_fits():
    for n, p in ((80, 6), (30, 400)):
        X, y = make_data(9, n, p)
        Y = np.c_[y, X[:, 1] - 2 * y]
        for l1_ratio, alphas in ((0.0, [0.3, 0.1]), (1.0, [0.3, 0.1]), (0.0, [0.2]), (0.0, [0.0])):
            both = lineal.fit_path(X, Y, l1_ratio=l1_ratio, alphas=alphas)
            for t in range(2):
                one = lineal.fit_path(X, Y[:, t], l1_ratio=l1_ratio, alphas=alphas)
                np.testing.assert_allclose(both.coefs[:, t], one.coefs, atol=1e-9)
                np.testing.assert_allclose(both.intercepts[:, t], one.intercepts, atol=1e-9)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_and_mixed_units_do_not_derail_the_search(seed, family):
    random = np.random.default_rng(seed)
    X, y = make_data(seed, 900, 110, family, correlation=0.95)
    X = X * np.exp(1.5 * random.normal(size=X.shape)) * 10 ** random.uniform(-4, 4, 110)
    path = lineal.fit_path(X, y, family, 0.9, [0.01], fit_intercept=True)
    assert excess_bound(X, y, path.coef(0), path.intercepts[0], family, 0.01, 0.9) <= 1e-7


def test_sparse_least_squares_too_wide_for_a_gram_still_has_the_least_norm():
    random = np.random.default_rng(10)
    X = sparse.random_array((20_000, 2500), density=0.002, format="csr", rng=random)
    X = sparse.hstack([X, 2 * X[:, [0]]], format="csr")
    y = X @ random.normal(size=2501) + random.normal(size=20_000)
    path = lineal.fit_path(X, y, alphas=[0.0])
    residual = X @ path.coef(0) + path.intercepts[0] - y
    assert path.engine == "matrix-free"
    assert np.abs(X.T @ residual).max() < 1e-3
    assert path.coef(0)[-1] == pytest.approx(2 * path.coef(0)[0], rel=1e-9)
