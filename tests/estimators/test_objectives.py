"""Each estimator minimises the objective that scikit-learn documents, extra parameters included."""

import pickle
import warnings

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import exceptions
from sklearn.base import clone, is_classifier
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import lineal
from lineal import ElasticNet, Lasso, LinearRegression, LogisticRegression, Ridge

SINGLE = [LinearRegression(), Ridge(3.0), Lasso(0.1), ElasticNet(0.2), LogisticRegression(C=0.5)]


def optimum(X, objective, constraints=lambda coef: ()):
    coef, intercept = cp.Variable(X.shape[1]), cp.Variable()
    problem = cp.Problem(cp.Minimize(objective(X @ coef + intercept, coef)), constraints(coef))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    return np.append(coef.value, intercept.value)


def solution(model):
    return np.append(model.coef_, model.intercept_)


def target_for(model, table):
    return table[2] if is_classifier(model) else table[1]


def test_ridge_penalises_the_summed_weighted_error(table):
    X, y, _, _, w = table
    expected = optimum(X, lambda fit, coef: w @ cp.square(y - fit) + 30 * cp.sum_squares(coef))
    assert_allclose(solution(Ridge(30).fit(X, y, w)), expected, atol=1e-6)


def test_elastic_net_with_factors_bounds_and_offset(table):
    X, y, _, _, w = table
    factors, offset = np.array([0, 1, 2, 1, 0.5]), np.sin(np.arange(len(y)))
    expected = optimum(
        X,
        lambda fit, coef: (
            w @ cp.square(y - offset - fit) / (2 * w.sum())
            + 0.1 * factors @ (0.7 * cp.abs(coef) + 0.15 * cp.square(coef))
        ),
        lambda coef: [coef >= 0, coef <= 0.8],
    )
    model = ElasticNet(0.1, l1_ratio=0.7, positive=True, bounds=(-1, 0.8), penalty_factor=factors)
    assert_allclose(solution(model.fit(X, y, w, offset=offset)), expected, atol=1e-5)
    assert_allclose(model.predict(X, offset=offset), X @ model.coef_ + model.intercept_ + offset)


@pytest.mark.parametrize(
    ("options", "l1", "l2"),
    [
        ({}, 0, 1),
        ({"penalty": "l1", "solver": "liblinear"}, 1, 0),
        ({"l1_ratio": 1, "solver": "lbfgs", "tol": 0.5}, 1, 0),
        ({"penalty": "elasticnet", "l1_ratio": 0.4, "solver": "saga"}, 0.4, 0.6),
        ({"penalty": None, "C": 1}, 0, 0),
        ({"C": np.inf}, 0, 0),
    ],
)
def test_logistic_penalties_by_every_spelling(table, options, l1, l2):
    X, _, c, _, w = table
    both = w * np.where(c, 3.0, 1.0)
    expected = optimum(
        X,
        lambda fit, coef: (
            0.1 * both @ cp.logistic(cp.multiply(1 - 2 * c, fit))
            + l1 * cp.norm1(coef)
            + l2 / 2 * cp.sum_squares(coef)
        ),
    )
    model = LogisticRegression(**{"C": 0.1} | options, class_weight={1: 3}).fit(X, c, w)
    assert_allclose(solution(model), expected, atol=1e-4)
    assert model.converged_ and model.gap_ <= 1e-7


def test_balanced_softmax_has_zero_gradient(table):
    X, _, _, labels, w = table
    model = LogisticRegression(C=2, class_weight="balanced").fit(X, labels, w)
    member = labels[:, None] == model.classes_
    weights = w * (member @ (w.sum() / 3 / (w @ member)))
    residuals = (model.predict_proba(X) - member) * weights[:, None]
    assert_allclose(2 * residuals.T @ X + model.coef_, 0, atol=1e-7)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


def test_a_weightless_class_is_never_predicted(table):
    X, _, _, labels, _ = table
    kept = labels != "low"
    model = LogisticRegression().fit(X, labels, kept)
    # Two softmax rows share the penalty, which halves it.
    pair = LogisticRegression(C=2).fit(X[kept], labels[kept])
    assert_allclose(model.predict_proba(X), np.c_[0 * kept, pair.predict_proba(X)], atol=1e-8)
    labels[0] = "one"
    assert (
        BaggingClassifier(LogisticRegression(), random_state=0).fit(X, labels).score(X, labels)
        > 0.6
    )


def test_ridge_takes_an_alpha_for_each_target(table):
    X, y, *_ = table
    model = Ridge([1.0, 50.0]).fit(X, np.c_[y, -y])
    assert_allclose(model.coef_, [Ridge(1).fit(X, y).coef_, Ridge(50).fit(X, -y).coef_])


@pytest.mark.parametrize("model", SINGLE, ids=repr)
def test_degree_and_standardize_equal_the_pipeline(table, model):
    X, y = table[0][:, :3], target_for(model, table)
    steps = make_pipeline(PolynomialFeatures(2, include_bias=False), StandardScaler(), clone(model))
    ours = clone(model).set_params(degree=2, standardize=True).fit(X, y)
    assert_allclose(ours.coef_ * steps.fit(X, y)[1].scale_, steps[2].coef_, atol=1e-7)
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(X), steps.predict(X), atol=1e-7)
    assert ours.terms_ == steps[0].get_feature_names_out().tolist()


@pytest.mark.parametrize("model", SINGLE, ids=repr)
@pytest.mark.parametrize(
    "store", [np.asfortranarray, np.float32, sp.csc_array, sp.coo_matrix, list]
)
def test_storage_changes_nothing(table, model, store):
    X, y = np.round(table[0] * 8), target_for(model, table)
    stored = clone(model).fit(store(X), y)
    assert_allclose(solution(stored), solution(clone(model).fit(X, y)), atol=1e-7)
    assert_allclose(stored.predict(store(X)), stored.predict(X))


def test_singular_values_and_rank(table):
    X, y, *_ = table
    X = np.c_[X, X[:, 0]]
    model = LinearRegression().fit(X, y)
    assert_allclose(model.singular_, np.linalg.svd(X - X.mean(axis=0))[1], atol=1e-9)
    assert model.rank_ == 5
    assert model.coef_[0] == pytest.approx(model.coef_[-1])


@pytest.mark.parametrize("kind", [lineal.ConvergenceWarning, exceptions.ConvergenceWarning])
def test_one_step_stops_and_warns_and_a_warm_start_goes_on(table, kind):
    X, _, c, *_ = table
    with pytest.warns(kind, match="raise max_iter"):
        model = LogisticRegression(max_iter=1, warm_start=True).fit(X, c)
    assert not model.converged_ and model.n_iter_.tolist() == [1]
    with warnings.catch_warnings(action="ignore"):
        for _ in range(8):
            model.fit(X, c)
    assert_allclose(solution(model), solution(LogisticRegression().fit(X, c)), atol=1e-7)


def test_an_ordinary_max_iter_never_leaves_a_matrix_free_fit_short():
    random = np.random.default_rng(1)
    X = sp.random_array((3000, 9000), density=0.002, rng=random, format="csr")
    X = X @ sp.diags_array(np.exp(1.5 * random.normal(size=9000)))
    model = LogisticRegression(C=100, max_iter=100).fit(X, X @ random.normal(size=9000) > 0)
    assert model.converged_ and model.n_iter_[0] > 100


def test_grid_search_in_two_processes_agrees(table):
    X, y, *_ = table
    grid = {"lasso__alpha": [0.01, 0.1, 10]}
    steps = make_pipeline(StandardScaler(), Lasso())
    one, two = (GridSearchCV(steps, grid, cv=2, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_allclose(two.cv_results_["mean_test_score"], one.cv_results_["mean_test_score"])


def test_path_has_no_intercept_and_scikit_learns_layout(table):
    X, y, *_ = table
    alphas, coefs, _ = Lasso.path(X, y, alphas=5)
    assert_allclose(coefs[:, 3], Lasso(alphas[3], fit_intercept=False).fit(X, y).coef_, atol=1e-8)


def test_a_warm_start_from_other_units_still_reaches_the_optimum(table):
    X, _, c, *_ = table
    model = LogisticRegression(warm_start=True).fit(X, c).fit(X * 1e6 + 1e9, 1 - c)
    assert_allclose(model.coef_, LogisticRegression().fit(X * 1e6 + 1e9, 1 - c).coef_, atol=1e-14)


@pytest.mark.parametrize("model", [lineal.RidgeCV(), lineal.LassoCV(), *SINGLE[:4]], ids=repr)
def test_constant_columns_leave_the_mean(table, model):
    X, y, *_ = table
    assert_allclose(clone(model).fit(0 * X + 2, y).predict(X), y.mean())
