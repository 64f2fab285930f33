"""The CV classes score what a loop over the splits would, for any splitter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context, model_selection
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import check_cv

from lineal import (
    ElasticNet,
    ElasticNetCV,
    InputError,
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
)

_draws = np.random.default_rng(3).integers(0, 120, (3, 120))
SPLITTERS = {
    "default": None,
    "count": 7,
    "shuffled": model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    "in time": model_selection.TimeSeriesSplit(3, gap=4),
    "bootstrap": [(rows, np.setdiff1d(np.arange(120), rows)) for rows in _draws],
    "masks": [(np.arange(120) % 3 != k, np.arange(120) % 3 == k) for k in range(2)],
}
any_splitter = pytest.mark.parametrize("cv", SPLITTERS.values(), ids=SPLITTERS)


def by_loop(models, X, y, weights, cv, scoring, classifier=False):
    """Scores as (splits, models)."""
    scorer = get_scorer(scoring)
    return np.array(
        [
            [
                scorer(m.fit(X[a], y[a], weights[a]), X[b], y[b], sample_weight=weights[b])
                for m in models
            ]
            for a, b in check_cv(cv, y, classifier=classifier).split(X, y)
        ]
    )


@any_splitter
def test_elastic_net_errors(table, cv):
    X, y, _, _, w = table
    options = {"standardize": True, "degree": 2}
    model = ElasticNetCV(alphas=[0.01, 1, 0.1], l1_ratio=[0.2, 1], cv=cv, **options).fit(X, y, w)
    models = [ElasticNet(a, l1_ratio=r, **options) for r in (0.2, 1) for a in (1, 0.1, 0.01)]
    errors = -by_loop(models, X, y, w, cv, "neg_mean_squared_error")
    assert_allclose(model.mse_path_.reshape(6, -1), errors.T, rtol=1e-6)
    best = models[errors.mean(axis=0).argmin()].fit(X, y, w)
    assert (model.alpha_, model.l1_ratio_) == (best.alpha, best.l1_ratio)
    assert_allclose(model.coef_, best.coef_, atol=1e-8)


@any_splitter
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_ridge_scores(table, cv, scoring):
    X, y, _, _, w = table
    alphas, cv = [30, 1, 1000], cv or 5
    model = RidgeCV(alphas, cv=cv, scoring=scoring).fit(X, y, w)
    scores = by_loop([*map(Ridge, alphas)], X, y, w, cv, scoring or "r2").mean(axis=0)
    assert (model.alpha_, model.best_score_) == pytest.approx(
        (alphas[scores.argmax()], scores.max())
    )


@any_splitter
@pytest.mark.parametrize(
    ("column", "scoring"), [(2, None), (3, None), (2, "roc_auc"), (3, "f1_macro")]
)
def test_logistic_scores(table, cv, column, scoring):
    X, y, w, Cs = table[0], table[column], table[4], [1, 0.01, 0.1]
    model = LogisticRegressionCV(Cs=Cs, cv=cv, scoring=scoring, use_legacy_attributes=False)
    models = [LogisticRegression(C=C) for C in Cs]
    scores = by_loop(models, X, y, w, cv, scoring or "neg_log_loss", classifier=True)
    assert_allclose(model.fit(X, y, w).scores_[:, 0], scores, rtol=1e-3)
    assert_allclose(model.coef_, LogisticRegression(C=model.C_).fit(X, y, w).coef_, atol=1e-7)


def test_splits_with_too_many_cells_for_folds():
    random = np.random.default_rng(4)
    X = random.normal(size=(600, 2))
    y, cv = (
        X[:, 0] + random.normal(size=600),
        model_selection.ShuffleSplit(12, test_size=0.5, random_state=0),
    )
    errors = -by_loop([ElasticNet(0.1)], X, y, np.ones(600), cv, "neg_mean_squared_error")
    assert_allclose(ElasticNetCV(alphas=[0.1], cv=cv).fit(X, y).mse_path_, errors[:, 0])


def test_leave_one_out_for_each_target(table):
    X, y, *_ = table
    X, Y, alphas = X[:25], np.c_[X[:25, 0], y[30:55]], [0.01, 1000]
    model = RidgeCV(alphas, alpha_per_target=True, store_cv_results=True).fit(X, Y)
    for k, alpha in enumerate(alphas):
        guesses = model_selection.cross_val_predict(Ridge(alpha), X, Y, cv=25)
        assert_allclose(model.cv_results_[..., k], (Y - guesses) ** 2, atol=1e-10)
    assert model.alpha_.tolist() == alphas
    assert_allclose(model.coef_, Ridge(alphas).fit(X, Y).coef_)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_splitter(table, routing):
    X, y, _, _, w = table
    groups, cv = np.arange(120) % 7, model_selection.GroupKFold(3)
    with config_context(enable_metadata_routing=routing):
        model = LassoCV(cv=cv).fit(X, y, w, groups=groups)
    listed = LassoCV(cv=list(cv.split(X, y, groups))).fit(X, y, w)
    assert_allclose(model.mse_path_, listed.mse_path_)


def test_a_scorer_sees_the_held_out_offsets(table):
    X, _, c, *_ = table

    def scoring(model, X, y):
        return -log_loss(y, model.predict_proba(X))

    plain, custom = (
        LogisticRegressionCV(Cs=[0.1, 1], scoring=each).fit(X, c, offset=X[:, 0] ** 2)
        for each in (None, scoring)
    )
    assert_allclose(custom.scores_[1], plain.scores_[1])


def test_without_refit_the_splits_best_models_are_averaged(table):
    X, _, c, *_ = table
    model = LogisticRegressionCV(refit=False).fit(X, c)
    best = model.scores_[1].argmax(axis=1)
    mean = model.coefs_paths_[1][np.arange(5), best].mean(axis=0)
    assert_allclose(np.append(model.coef_, model.intercept_), mean)
    assert_allclose(model.C_, model.Cs_[best].mean())


def test_one_standard_error_rule(table):
    X, y, c, *_ = table
    model = LassoCV(rule="1se").fit(X, y)
    means = model.mse_path_.mean(axis=1)
    limit = means.min() + model.mse_path_[means.argmin()].std(ddof=1) / np.sqrt(5)
    assert model.alpha_ == model.alphas_[means <= limit].max()
    assert RidgeCV(np.logspace(-2, 3), rule="1se").fit(X, y).alpha_ > RidgeCV().fit(X, y).alpha_
    assert LogisticRegressionCV(rule="1se").fit(X, c).C_ < LogisticRegressionCV().fit(X, c).C_


def test_only_default_grids_grow(table):
    X, y, c, *_ = table
    X = X * [1e-7, 1, 1e-5, 1e3, 1]
    assert len(LassoCV().fit(X, y).alphas_) > 100
    assert len(LassoCV(alphas=30).fit(X, y).alphas_) == 30
    assert RidgeCV().fit(X, y).alpha_ < 1e-10
    assert RidgeCV((0.1, 1.0, 10.0)).fit(X, y).alpha_ >= 0.1
    assert len(LogisticRegressionCV(Cs=4).fit(X, c).Cs_) == 4


def test_a_used_up_generator_is_named(table):
    X, y, *_ = table
    model = LassoCV(cv=model_selection.KFold(3).split(X)).fit(X, y)
    with pytest.raises(InputError, match="used up"):
        model.fit(X, y)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_leave_one_out_with_a_full_set_of_indicators_and_a_wide_grid(table, fit_intercept):
    X, y, _, _, w = table
    X = np.c_[X * [1, 1, 1, 1e4, 1], np.eye(3)[w - 1], 2 * X[:, 0]][:30]
    y, w, alphas = y[:30], w[30:60], [1e-14, 1.0, 1e10]
    model = RidgeCV(alphas, fit_intercept=fit_intercept, store_cv_results=True).fit(X, y, w)
    for k, alpha in enumerate(alphas):
        ridge = Ridge(alpha, fit_intercept=fit_intercept)
        guesses = model_selection.cross_val_predict(ridge, X, y, cv=30, params={"sample_weight": w})
        assert_allclose(model.cv_results_[:, k], w * (y - guesses) ** 2, rtol=1e-6)
