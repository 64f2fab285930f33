"""The SGD estimators minimise scikit-learn's objectives, whatever the units or the storage."""

import pickle
import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import ShuffleSplit
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import lineal
from lineal import InputError, SGDClassifier, SGDRegressor
from lineal.solvers.stochastic import layout

LOSSES = {
    "squared_error": lambda z, y: cp.square(z - y) / 2,
    "huber": lambda z, y: cp.huber(z - y, 0.1) / 2,
    "epsilon_insensitive": lambda z, y: cp.pos(cp.abs(z - y) - 0.1),
    "squared_epsilon_insensitive": lambda z, y: cp.square(cp.pos(cp.abs(z - y) - 0.1)),
    "hinge": lambda z, y: cp.pos(1 - cp.multiply(z, 2 * y - 1)),
    "squared_hinge": lambda z, y: cp.square(cp.pos(1 - cp.multiply(z, 2 * y - 1))),
    "modified_huber": lambda z, y: cp.huber(cp.pos(1 - cp.multiply(z, 2 * y - 1)), 2),
    "log_loss": lambda z, y: cp.logistic(cp.multiply(z, 1 - 2 * y)),
}
REGRESSION = list(LOSSES)[:4]
STORES = [np.asarray, sparse.csr_array]


def parameters(model):
    return np.append(model.coef_, model.intercept_)


def for_loss(loss, data):
    return (SGDRegressor, data[1]) if loss in REGRESSION else (SGDClassifier, data[2])


@parametrize_with_checks(
    [SGDRegressor(max_iter=20, tol=None), SGDClassifier("log_loss", max_iter=20, tol=None)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "SGD's objective divides by the rows"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("penalty", "ratio"), [("l2", 0), ("l1", 1), ("elasticnet", 0.5)])
def test_the_objective_is_the_one_stated(houses, loss, penalty, ratio):
    kind, y = for_loss(loss, houses)
    X, weights = houses[0], np.arange(200) % 3 * 2.0
    X[:, 2] *= X[:, 2] > 5.5
    w, b = cp.Variable(4), cp.Variable()
    size = ratio * cp.norm1(w) + (1 - ratio) / 2 * cp.sum_squares(w)
    objective = weights @ LOSSES[loss](X @ w + b, y) / 200 + 0.05 * size
    least = cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
    for store, size in [(np.asarray, 1), (sparse.csr_array, 1), (sparse.csr_array, 8)]:
        model = kind(loss, penalty=penalty, l1_ratio=ratio, alpha=0.05, batch_size=size)
        model.set_params(max_iter=60, tol=None, random_state=0)
        model.fit(store(X), y, sample_weight=weights)
        w.value, b.value = model.coef_.ravel(), model.intercept_[0]
        assert objective.value < 1.01 * least


@pytest.mark.parametrize("loss", [*LOSSES, "perceptron"])
@pytest.mark.parametrize("rate", ["constant", "invscaling", "optimal"])
@pytest.mark.parametrize("average", [False, 150])
def test_plain_steps_are_scikit_learns(sample, loss, rate, average):
    kind, y = for_loss(loss, sample)
    options = {"learning_rate": rate, "average": average, "alpha": 0.5, "shuffle": False}
    options |= {"max_iter": 3, "tol": None}
    X, weights = np.maximum(sample[0], 0) / 3, np.arange(200) % 3 / 2
    peer = getattr(linear_model, kind.__name__)(loss, **options).fit(X, y, sample_weight=weights)
    for store in STORES[: 1 if average else 2]:
        model = kind(loss, precondition=False, **options).fit(store(X), y, sample_weight=weights)
        np.testing.assert_allclose(parameters(model), parameters(peer), atol=1e-9)
        assert model.t_ == peer.t_


@pytest.mark.parametrize("loss", ["hinge", "epsilon_insensitive"])
@pytest.mark.parametrize("rate", ["pa1", "pa2"])
def test_passive_aggressive_steps_are_scikit_learns(sample, loss, rate):
    kind, y = for_loss(loss, sample)
    options = {"learning_rate": rate, "penalty": None, "shuffle": False, "max_iter": 2, "tol": None}
    peer = getattr(linear_model, kind.__name__)(loss, **options).fit(sample[0], y)
    np.testing.assert_allclose(
        parameters(kind(loss, **options).fit(sample[0], y)), parameters(peer)
    )


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("rate", ["invscaling", "optimal", "constant", "adaptive"])
@pytest.mark.parametrize("loss", REGRESSION)
def test_no_schedule_diverges_in_everyday_units(houses, store, rate, loss):
    X, y = store(houses[0]), 1e5 * houses[1] + 1e6
    model = SGDRegressor(loss, alpha=1e-12, learning_rate=rate, random_state=0).fit(X, y)
    assert model.score(X, y) > lineal.LinearRegression().fit(X, y).score(X, y) - 0.01


@pytest.mark.parametrize("loss", ["squared_error", "log_loss", "hinge"])
def test_units_do_not_matter_without_a_penalty(sample, loss):
    (kind, y), X = for_loss(loss, sample), sample[0]
    factors, unit = np.array([1e-6, 1, 1e4, 1e9]), 1e-7 if kind is SGDRegressor else 1
    plain = kind(loss, penalty=None, random_state=0).fit(X, y)
    moved = kind(loss, penalty=None, random_state=0).fit((X + 1e4) * factors, y * unit)
    np.testing.assert_allclose(moved.coef_ * factors / unit, plain.coef_, atol=1e-7)


@pytest.mark.parametrize("average", [False, True])
def test_sparse_steps_are_dense_steps_but_for_the_penalty(average):
    random = np.random.default_rng(0)
    X = (random.random((500, 40)) < 0.2) * random.uniform(1, 50, 40)
    X[:, 0], X[:, 1] = random.integers(1990, 2020, 500), 1.0
    y = 300 + X @ random.normal(size=40) + random.normal(size=500)
    model = SGDRegressor(penalty=None, average=average, random_state=0, max_iter=5, tol=None)
    dense = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(sparse.csr_array(X), y).predict(X), dense, rtol=1e-6)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("rows", [1, 50])
def test_partial_fit_learns_from_a_stream(houses, store, rows):
    X, y, labels = houses
    X[:, 2] *= X[:, 2] > 5.5
    regressor, classifier = SGDRegressor(random_state=0), SGDClassifier("log_loss", random_state=0)
    for top in range(0, 1400 if rows == 1 else 4000, rows):
        part = slice(top % 200, top % 200 + rows)
        regressor.partial_fit(store(X[part]), y[part])
        if top < 400 or rows > 1:
            classifier.partial_fit(store(X[part]), labels[part], classes=[0, 1])
    assert regressor.score(X, y) > lineal.LinearRegression().fit(X, y).score(X, y) - 0.01
    assert classifier.score(X, labels) > 0.72


def test_partial_fit_repeats_fit_and_survives_a_bad_batch(houses):
    X, y, _ = houses
    model = SGDRegressor(random_state=0, average=True).partial_fit(X, y)
    for bad in [(X * np.nan, y), (X, y * 1e300), (X[:, :2], y)]:
        with pytest.raises(InputError):
            model.partial_fit(*bad)
    model = pickle.loads(pickle.dumps(model)).partial_fit(X, y)
    whole = SGDRegressor(random_state=0, average=True, max_iter=2, tol=None).fit(X, y)
    np.testing.assert_allclose(parameters(model), parameters(whole))
    model.coef_ = model.coef_ + np.array([0, 0, 0, 50])
    assert model.partial_fit(X[:1], y[:1]).coef_[3] > 45


@pytest.mark.parametrize("store", STORES)
def test_l1_gives_zeros_and_limits_hold(sample, store):
    X, y = np.maximum(sample[0], 0), sample[1]
    options = {"alpha": 0.2, "penalty_factor": [0, 1, 1, 1], "bounds": (-0.5, None)}
    model = SGDRegressor(penalty="l1", max_iter=80, tol=None, random_state=0, **options)
    best = lineal.Lasso(**options).fit(X, y)
    np.testing.assert_allclose(parameters(model.fit(store(X), y)), parameters(best), atol=0.03)
    assert model.coef_[3] == 0 and model.coef_.min() >= -0.5


def test_degree_standardize_and_offset(houses):
    X, y, _ = houses
    terms = StandardScaler().fit_transform(
        PolynomialFeatures(2, include_bias=False).fit_transform(X)
    )
    for intercept in (True, False):
        options = {"alpha": 0.1, "random_state": 0, "fit_intercept": intercept}
        model = SGDRegressor(degree=2, standardize=True, **options).fit(X, y, offset=X[:, 3])
        plain = SGDRegressor(**options).fit(terms, y - X[:, 3])
        np.testing.assert_allclose(model.predict(X), plain.predict(terms), atol=1e-8)


def test_rows_that_are_read_in_pieces(houses, monkeypatch):
    X, y, _ = houses
    model = SGDRegressor(shuffle=False, average=70, batch_size=3, max_iter=5, tol=None)
    whole = parameters(model.fit(X, y))
    monkeypatch.setattr(layout, "_PIECE", 150)
    np.testing.assert_allclose(parameters(model.fit(np.asfortranarray(X), y)), whole)
    assert SGDRegressor(random_state=0).fit(np.asfortranarray(X), y).score(X, y) > 0.93


def test_text_columns(houses):
    table = pd.DataFrame({"area": houses[0][:, 1], "town": np.where(houses[2], "a", "b")})
    model, y = SGDRegressor(random_state=0), houses[1]
    best = lineal.LinearRegression().fit(table, y).score(table, y)
    assert model.fit(table, y).score(table, y) > best - 0.005


def test_sparse_input_is_never_made_dense():
    X = sparse.random_array((3000, 20_000), density=0.001, format="csr", rng=0)
    model = SGDRegressor(penalty="elasticnet", max_iter=2, tol=None).fit(X[:9], np.ones(9))
    tracemalloc.start()
    model.fit(X, np.arange(3000.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_early_stopping_does_not_learn_from_its_validation_rows(houses):
    X, y, _ = houses
    train = np.sort(next(ShuffleSplit(test_size=0.3, random_state=1).split(X))[0])
    model = SGDRegressor(early_stopping=True, validation_fraction=0.3, random_state=1).fit(X, y)
    alone = SGDRegressor(random_state=1, max_iter=model.n_iter_, tol=None).fit(X[train], y[train])
    np.testing.assert_allclose(parameters(model), parameters(alone))
    assert model.n_iter_ < 50


def test_many_classes_are_each_against_the_rest(houses):
    X, labels = houses[0], np.array(["low", "middle", "top"])[np.digitize(houses[1], [1, 3])]
    options = {"loss": "log_loss", "random_state": 0, "alpha": 0.05, "max_iter": 50, "tol": None}
    model = SGDClassifier(class_weight={"top": 3}, **options).fit(X, labels)
    weights = np.where(labels == "top", 3, 1)
    top = SGDClassifier(**options).fit(X, labels == "top", sample_weight=weights)
    np.testing.assert_allclose(model.coef_[2], top.coef_[0], atol=0.01)
    np.testing.assert_allclose(model.predict_proba(X * 1e6).sum(axis=1), 1)
    with pytest.raises(InputError, match="'other'"):
        model.partial_fit(X[:1], ["other"])


def test_the_gap_says_how_far_a_fit_got(houses):
    X, y, _ = houses
    least = np.mean((lineal.LinearRegression().fit(X, y).predict(X) - y) ** 2)
    with pytest.warns(lineal.ConvergenceWarning, match="max_iter"):
        model = SGDRegressor(penalty=None, max_iter=5, random_state=0).fit(X, y)
    assert model.gap_ == pytest.approx(1 - least / np.mean((model.predict(X) - y) ** 2), rel=0.2)
    assert not model.converged_
    model.set_params(max_iter=1000, warm_start=True)
    assert model.fit(X, y).converged_ and model.n_iter_ < 9
    with pytest.raises(InputError, match="diverged"):
        SGDRegressor(precondition=False).fit(X, y)


def test_a_stall_in_a_narrow_valley_is_not_called_convergence():
    years = np.arange(1900.0, 2100.0)[:, None]
    y = (years[:, 0] - 2000) ** 2 + np.random.default_rng(0).normal(0, 500, 200)
    with pytest.warns(lineal.ConvergenceWarning, match="stalled"):
        model = SGDRegressor(degree=2, penalty=None, random_state=0).fit(years, y)
    best = lineal.LinearRegression(degree=2).fit(years, y).score(years, y)
    assert model.gap_ == pytest.approx(1 - (1 - best) / (1 - model.score(years, y)), rel=1e-4)
    assert not model.converged_


@pytest.mark.parametrize("loss", ["log_loss", "hinge", "modified_huber"])
def test_a_classifier_that_stalls_warns_too(loss):
    years = np.arange(1900.0, 2100.0)[:, None]
    labels = np.abs(years[:, 0] - 2000) + np.random.default_rng(0).normal(0, 15, 200) > 50
    with pytest.warns(lineal.ConvergenceWarning, match="stalled"):
        model = SGDClassifier(loss, degree=2, penalty=None, random_state=0).fit(years, labels)
    assert not model.converged_


def test_a_log_loss_with_no_minimum_is_not_called_converged():
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=200), np.arange(200) < 6]
    labels = (X[:, 0] + random.logistic(size=200) > 0) | (X[:, 1] == 1)
    with pytest.warns(lineal.ConvergenceWarning, match="separation.*x1"):
        model = SGDClassifier("log_loss", penalty=None, random_state=0).fit(X, labels)
    assert not model.converged_


def test_a_valley_too_narrow_for_a_newton_step_is_still_noticed():
    years = np.arange(1950.0, 2021.0)[:, None]
    y = np.sin((years[:, 0] - 1985) / 5) + np.random.default_rng(0).normal(0, 0.1, len(years))
    with pytest.warns(lineal.ConvergenceWarning, match="stalled"):
        model = SGDRegressor(degree=10, penalty=None, random_state=0).fit(years, y)
    best = lineal.LinearRegression(degree=10).fit(years, y).score(years, y)
    assert model.gap_ == pytest.approx(1 - (1 - best) / (1 - model.score(years, y)), rel=1e-4)


def test_a_stall_is_measured_against_what_the_intercept_leaves():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 4))
    labels, weights = 2 * X[:, 0] + random.logistic(size=200) > 0, np.r_[1e6, np.ones(199)]
    with pytest.warns(lineal.ConvergenceWarning, match="stalled"):
        SGDClassifier("log_loss", random_state=0).fit(X, labels, sample_weight=weights)
