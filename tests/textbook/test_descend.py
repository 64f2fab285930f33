"""The textbook methods take the steps that are taught, and end at the optimum."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.preprocessing import PolynomialFeatures

import lineal
from lineal import ConvergenceWarning, DivergenceError, InputError, descend
from lineal.solvers.textbook import cost, watch

unfinished = pytest.mark.filterwarnings("ignore::lineal.errors.ConvergenceWarning")
SCALINGS = {
    None: lambda X: X,
    "standard": lambda X: (X - X.mean(axis=0)) / X.std(axis=0),
    "minmax": lambda X: (X - X.min(axis=0)) / np.ptp(X, axis=0),
    "mean": lambda X: (X - X.mean(axis=0)) / np.ptp(X, axis=0),
}


def target(sample, family):
    classes = np.digitize(sample[1] + np.arange(200) % 7, [4, 6])
    return {"gaussian": sample[1], "binomial": sample[2], "multinomial": classes}[family]


@unfinished
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("scale", SCALINGS)
@pytest.mark.parametrize("method", ["gradient", "sgd"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_steps_are_those_of_the_textbook(sample, family, scale, method, store):
    X, y, rate, alpha = np.maximum(sample[0], 0), target(sample, family), 0.2, 0.3
    if method == "sgd" and store is sparse.csr_array:
        alpha = 0.0  # Scaled sparse columns pay their penalty in instalments.
    Z, w, b, costs = SCALINGS[scale](X), np.zeros(4), 0.0, []
    for _ in range(8):
        z, coef, intercept = Z @ w + b, w, b
        losses = (z - y) ** 2 / 2 if family == "gaussian" else np.logaddexp(0, z) - y * z
        costs.append(losses.mean() + alpha / 2 * w @ w)
        errors = (z if family == "gaussian" else expit(z)) - y
        w, b = w * (1 - rate * alpha) - rate * Z.T @ errors / 200, b - rate * errors.mean()
    whole = {"batch_size": 200} if method == "sgd" else {}
    run = descend(store(X), y, family, method, rate, alpha, scale, 7, **whole)
    np.testing.assert_allclose(run.costs, costs, rtol=1e-11)
    np.testing.assert_allclose(run.thetas[-1], [*coef, intercept], atol=1e-12)
    np.testing.assert_allclose(X @ run.coef + run.intercept, z, atol=1e-11)
    assert run.coefs.shape == (8, 4) and not run.coefs[0].any() and run.intercepts[0] == 0


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
@pytest.mark.parametrize(
    ("method", "alpha", "l1_ratio"),
    [(method, alpha, 0) for method in ("gradient", "newton", "bfgs", "lbfgs") for alpha in (0, 0.1)]
    + [(method, 0.08, ratio) for method in ("gradient", "lbfgs") for ratio in (0.5, 1)],
)
def test_deterministic_methods_reach_the_optimum(sample, family, method, alpha, l1_ratio):
    X, y, weights = sample[0], target(sample, family), np.arange(200) % 3
    shared = {"l1_ratio": l1_ratio, "sample_weight": weights}
    run = descend(X, y, family, method, alpha=alpha, max_iter=700, **shared)
    best = lineal.fit_path(X, y, family, alphas=[alpha], **shared).coef(0)
    centred = run.coef - run.coef.mean(axis=0) if run.coef.ndim == 2 and not alpha else run.coef
    np.testing.assert_allclose(centred, best, atol=1e-5)
    assert run.converged and run.gap < 1e-10 and run.diagnosis is None
    assert ((run.coef == 0) == (best == 0)).all()
    assert (np.diff(run.costs) < 1e-14).all()


@unfinished
@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
@pytest.mark.parametrize("method", ["gradient", "newton", "lbfgs"])
@pytest.mark.parametrize("intercept", [True, False])
def test_large_problems_take_the_steps_of_small_ones(
    houses, monkeypatch, family, method, intercept
):
    arguments = houses[0], target(houses, family), family, method, None, 0.1, "minmax", 6
    options = {"sample_weight": np.arange(200) % 3, "fit_intercept": intercept}
    options["l1_ratio"] = 0.0 if method == "newton" else 0.2
    small = descend(*arguments, **options)
    monkeypatch.setattr(cost, "MOST_ENTRIES", 0)
    monkeypatch.setattr(cost, "_FEW_COLUMNS", 0)
    large = descend(*arguments, **options)
    shared = min(len(large.costs), len(small.costs))
    np.testing.assert_allclose(large.costs[:shared], small.costs[:shared], rtol=1e-9)
    np.testing.assert_allclose(large.thetas[-1], small.thetas[-1], atol=1e-6)


def test_newton_solves_least_squares_in_one_step_in_any_units(houses):
    X, y, _ = houses
    run = descend(np.column_stack([X, X[:, 0]]) * [1e-6, 1e6, 1, 1, 1], y, method="newton")
    assert run.costs[1] == pytest.approx(run.optimum, rel=1e-9)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("batch_size", [1, 32])
def test_sgd_nears_the_optimum_at_its_own_rate(houses, family, batch_size):
    options = {"scale": "standard", "max_iter": 300, "batch_size": batch_size, "l1_ratio": 0.5}
    runs = [
        descend(houses[0], target(houses, family), family, "sgd", None, 0.01, seed=seed, **options)
        for seed in (0, 0, 1)
    ]
    assert runs[0].gap < 0.005
    assert runs[0].costs[-1] == runs[1].costs[-1] != runs[2].costs[-1]


def test_degree_expands_before_scaling(houses):
    X, y, _ = houses
    terms = PolynomialFeatures(2, include_bias=False).fit_transform(X)
    run = descend(X, y, method="newton", alpha=0.1, scale="minmax", degree=2)
    plain = descend(SCALINGS["minmax"](terms), y, method="newton", alpha=0.1)
    np.testing.assert_allclose(run.predict(X), plain.predict(SCALINGS["minmax"](terms)))
    np.testing.assert_allclose(run.predict(X), terms @ run.coef + run.intercept)
    assert run.converged and run.distance < 1e-8


@pytest.mark.parametrize("method", ["gradient", "sgd", "newton", "bfgs", "lbfgs"])
def test_without_an_intercept(sample, method):
    X, y, _ = sample
    run = descend(X, y, method=method, scale="standard", max_iter=200, fit_intercept=False)
    np.testing.assert_allclose(run.coef, np.linalg.lstsq(X, y)[0], atol=0.05)
    assert run.intercept == 0


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("method", ["gradient", "sgd"])
@pytest.mark.parametrize("rate", [0.01, 1e300])
def test_a_large_rate_stops_early_and_names_one_that_works(houses, family, method, rate):
    X, y = houses[0], target(houses, family)
    with pytest.raises(DivergenceError, match="too large") as caught:
        descend(X, y, family, method, rate)
    error = caught.value
    assert len(error.costs) < 100 and f"{error.safe_rate:g} works" in str(error)
    with pytest.warns(ConvergenceWarning, match="the scaling is the cause"):
        run = descend(X, y, family, method, error.safe_rate, max_iter=100)
    assert run.costs[-1] < run.costs[0] and not run.converged


def test_every_stable_rate_is_allowed(sample):
    X, y, _ = sample
    design = np.column_stack([X, np.ones(200)])
    limit = 2 / np.linalg.eigvalsh(design.T @ design / 200)[-1]
    assert descend(X, y, learning_rate=0.99 * limit).converged
    assert 0.45 * limit < descend(X, y).learning_rate < 0.51 * limit
    with pytest.raises(DivergenceError):
        descend(X, y, learning_rate=1.01 * limit)


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("rate", {"learning_rate": 1e-4}),
        ("rate", {"learning_rate": 1e-5, "method": "sgd", "max_iter": 50}),
        ("noise", {"learning_rate": 0.1, "method": "sgd", "batch_size": 1, "max_iter": 50}),
        ("steps", {"max_iter": 1}),
    ],
)
def test_a_crawl_is_explained(sample, cause, options):
    with pytest.warns(ConvergenceWarning):
        assert descend(sample[0], sample[1], **options).cause == cause


def test_correlation_and_separation_are_not_blamed_on_the_rate(sample):
    X, y, _ = sample
    with pytest.warns(ConvergenceWarning, match="use newton"):
        descend(X[:, 3:] + 0.003 * X, y, scale="standard")
    with pytest.warns(ConvergenceWarning, match="separation"):
        assert not descend(X, X[:, 0] > 0, "binomial", "newton").converged


def test_tol_start_and_labels(sample):
    X, y, codes = sample
    early = descend(X, y, tol=1e-4)
    assert early.converged and early.costs[-1] < 1.0001 * early.optimum < early.costs[-2]
    again = descend(X, y, scale="mean", start=(early.coef, early.intercept), max_iter=0)
    assert again.costs == pytest.approx([early.costs[-1]])
    labels = np.where(codes, "yes", "no")
    run = pickle.loads(pickle.dumps(descend(X, labels, "binomial", "newton")))
    chance = expit(X @ run.coef + run.intercept)
    np.testing.assert_allclose(run.predict_proba(X), np.column_stack([1 - chance, chance]))
    assert (run.predict(X) == np.where(chance > 0.5, "yes", "no")).all()


def test_a_long_history_is_thinned(sample, monkeypatch):
    monkeypatch.setattr(watch, "_MOST_KEPT", 100)
    run = descend(sample[0], sample[1], max_iter=101)
    assert len(run.costs) == 102 and len(run.coefs) == len(run.steps) < 24
    assert run.steps[[0, -1]].tolist() == [0, 101]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "adam"},
        {"scale": "robust"},
        {"learning_rate": 0},
        {"learning_rate": "0.1"},
        {"alpha": np.nan},
        {"max_iter": 1.5},
        {"l1_ratio": 2},
        {"l1_ratio": 1, "alpha": 1, "method": "newton"},
        {"start": ([1, 2], 0)},
        {"family": "poisson"},
    ],
)
def test_bad_options_are_named(sample, options):
    with pytest.raises(InputError, match=next(iter(options))):
        descend(sample[0], sample[1], **options)


def test_bad_data_and_idle_options_are_named(sample):
    X, y, _ = sample
    with pytest.warns(UserWarning, match="learning_rate is ignored"):
        run = descend(X, y, method="newton", learning_rate=0.1)
    with pytest.raises(InputError, match="3 columns"):
        run.predict(X[:, :3])
    X[5, 2] = np.nan
    for call in (lambda: descend(X, y), lambda: run.predict(X)):
        with pytest.raises(InputError, match="NaN in column 2, row 5"):
            call()
