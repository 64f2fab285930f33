"""Curves against scikit-learn's, and the verdict through each interface."""

import json
import shlex

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold, TimeSeriesSplit, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import lineal
from lineal.cli import main
from lineal.estimators.diagnosis import inquiry_of
from lineal.selection.learning import learning_curve
from tests.tables.samples import TARGETS, fitted, mixed

random = np.random.default_rng(0)
X = random.normal(size=(200, 3))
Y = X[:, 0] + 1.5 * X[:, 1] ** 2 + random.normal(size=200)
LINE = X.sum(axis=1) + random.normal(size=200)


@pytest.mark.parametrize(
    ("name", "options", "y", "folds"),
    [
        ("Ridge", {"alpha": 3.0}, Y, TimeSeriesSplit(4)),
        ("Lasso", {"alpha": 0.1, "tol": 1e-12}, Y, KFold(5)),
        ("LogisticRegression", {"tol": 1e-12, "solver": "newton-cholesky"}, Y > 1, KFold(5)),
    ],
)
def test_the_penalty_curve_is_scikit_learns(name, options, y, folds):
    found = lineal.diagnose(getattr(lineal, name)(**options), X, y, cv=folds)
    curve, some = found.penalty, [0, found.penalty.current, -1]
    train, heldout = validation_curve(
        getattr(linear_model, name)(**options),
        X,
        y,
        param_name=curve.label,
        param_range=curve.x[some],
        cv=folds,
        scoring="neg_log_loss" if curve.label == "C" else "neg_mean_squared_error",
    )
    assert curve.x[curve.current] == pytest.approx(options.get("alpha", 1.0))
    assert_allclose(curve.heldout_losses[:, some], -heldout.T, rtol=1e-4)
    assert_allclose(curve.train[some], -train.mean(axis=1), rtol=1e-4)
    assert_allclose(
        curve.heldout_error[some], heldout.std(axis=1, ddof=1) / len(heldout.T) ** 0.5, 1e-2
    )
    assert found.learning.heldout[-1] == pytest.approx(found.heldout, rel=1e-4)
    own = getattr(lineal, name)(**options).fit(X, y).coef_.ravel()
    assert_allclose(found.path.coefs[curve.current, 0], own[found.path.columns], atol=1e-3)


def test_the_learning_curve_follows_the_theory_of_least_squares():
    X = np.random.default_rng(1).normal(size=(4000, 100))
    y = X[:, 0] + np.random.default_rng(2).normal(size=4000)
    curve = inquiry_of(lineal.LinearRegression(), X, y)[0].learning
    assert_allclose(curve.x, [320, 640, 1280, 2240, 3200], rtol=0.02)
    assert_allclose(curve.train, 1 - 101 / curve.x, rtol=0.12)
    assert_allclose(curve.heldout, 1 + 101 / (curve.x - 102), rtol=0.12)


def test_a_tall_tables_penalty_curve_from_a_sample_is_that_of_all_its_rows(monkeypatch):
    random = np.random.default_rng(1)
    X = random.normal(size=(90_000, 2))
    y = np.sort(random.random(len(X)) < 0.03)
    X[y, 0] += 1
    inquiries = [inquiry_of(lineal.LogisticRegression(C=1e-4), X, y)[0] for _ in range(2)]
    sampled = inquiries[0].penalty
    monkeypatch.setattr("lineal.selection.diagnosis._MOST_SAMPLED", 0)
    whole = inquiries[1].penalty
    assert "sample of" in sampled.note and not whole.note
    assert_allclose(sampled.x, whole.x, rtol=0.02)
    assert_allclose(sampled.heldout, whole.heldout, rtol=0.01)


def test_a_degree_is_as_good_as_a_tuned_polynomial_ridge():
    random = np.random.default_rng(2)
    X = random.normal(size=(2000, 4))
    y, folds = X[:, 0] * X[:, 1] + X[:, 2] ** 3 + random.normal(size=2000), KFold(5)
    curve = lineal.diagnose(lineal.Ridge(), X, y, cv=folds).degree
    pipeline = make_pipeline(PolynomialFeatures(), StandardScaler(), linear_model.RidgeCV())
    options = {"param_name": "polynomialfeatures__degree", "param_range": [1, 2, 3], "cv": folds}
    heldout = validation_curve(pipeline, X, y, scoring="neg_mean_squared_error", **options)[1]
    assert_allclose(curve.heldout_losses, -heldout.T, rtol=0.03)


def test_splits_by_time_all_have_a_say_in_each_degrees_penalty(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 2))
    X[:250, 1] *= 0.1  # The first split needs a stronger penalty than the last.
    rows = X, X[:, 0] + random.normal(size=1500)
    found = lineal.diagnose(lineal.Ridge(), *rows, cv=TimeSeriesSplit(5)).degree
    monkeypatch.setattr("lineal.selection.degrees._TUNING_ROWS", np.inf)
    expected = lineal.diagnose(lineal.Ridge(), *rows, cv=TimeSeriesSplit(5)).degree
    assert_allclose(found.heldout, expected.heldout)


def test_copying_a_share_of_the_rows_does_not_change_the_curve(monkeypatch):
    study = inquiry_of(lineal.LogisticRegression(C=0.1, degree=2), X, Y > 1, 1 + np.abs(LINE))[
        0
    ].study
    copied = learning_curve(study)
    monkeypatch.setattr("lineal.selection.learning._MOST_COPIED", 0)
    assert_allclose(copied.heldout, learning_curve(study).heldout, rtol=1e-4)
    assert_allclose(copied.train, learning_curve(study).train, rtol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (lineal.LinearRegression(), Y),
        (lineal.Lasso(0.9), LINE),
        (lineal.ElasticNet(5.0, l1_ratio=0.0), LINE),
        (lineal.LinearRegression(degree=6), LINE),
        (lineal.LogisticRegression(), Y > 1.5),
        (lineal.LogisticRegression(C=1e-4), np.digitize(LINE, [-1, 1])),
    ],
)
def test_an_estimators_next_step_runs_and_helps(estimator, y):
    before = lineal.diagnose(estimator, X, y)
    after = lineal.diagnose(
        eval(before.command, {n: getattr(lineal, n) for n in dir(lineal)}), X, y
    )
    assert before.verdict in ("underfit", "overfit")
    assert after.heldout < 0.9 * before.heldout
    assert not hasattr(estimator, "coef_")


def test_units_storage_and_weights_of_one_do_not_change_the_evidence():
    plain = lineal.diagnose(lineal.LinearRegression(), X, Y)
    for rows in [
        (X * [1e-6, 1, 1e6] + 1e3, Y),
        (sparse.csr_array(X), Y),
        (X, Y, np.full(200, 7.0)),
    ]:
        other = lineal.diagnose(lineal.LinearRegression(), *rows)
        assert_allclose(other.degree.heldout, plain.degree.heldout, rtol=1e-5)
        assert_allclose(other.learning.heldout, plain.learning.heldout, rtol=1e-5)


def test_an_sgd_class_is_judged_at_the_optimum_of_its_objective():
    for stochastic, exact, y in [
        (lineal.SGDRegressor(penalty="l1", alpha=0.5), lineal.Lasso(0.5), LINE),
        (lineal.SGDClassifier("log_loss", alpha=0.5), lineal.LogisticRegression(C=0.01), LINE > 0),
    ]:
        assert str(lineal.diagnose(stochastic, X, y)) == str(lineal.diagnose(exact, X, y))


def test_groups_reveal_a_model_that_has_learned_its_groups():
    random = np.random.default_rng(3)
    groups = np.arange(40).repeat(25)
    X, y = random.normal(size=(40, 25))[groups], random.normal(size=40)[groups]
    assert lineal.diagnose(lineal.LinearRegression(), X, y, groups=groups).verdict == "overfit"


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (make_pipeline(lineal.Ridge()), {}, "Pipeline"),
        (lineal.SGDRegressor("huber"), {}, "squared_error"),
        (lineal.Ridge(), {"cv": 1}, "cv must"),
        (lineal.Ridge(), {"groups": [1, 2]}, "samples"),
        (lineal.Ridge(), {"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_are_named(estimator, options, message):
    with pytest.raises(lineal.InputError, match=message):
        lineal.diagnose(estimator, X, Y, **options)


@pytest.mark.parametrize("target", TARGETS)
def test_a_table_models_verdict_is_the_same_after_the_fit_and_in_full(target):
    model = fitted(target, features=("age", "income", "city", "member"))
    assert model.diagnose(mixed()).verdict == model.describe()["verdict"] == "good"


@pytest.mark.parametrize(
    ("target", "options", "verdict"),
    [
        ("y", [], "underfit"),
        ("line", ["--alpha", "9"], "underfit"),
        ("line", ["--degree", "6", "--penalty", "none"], "overfit"),
    ],
)
def test_the_printed_command_cures_the_fault(capsys, tmp_path, target, options, verdict):
    data, saved = str(tmp_path / "my data.csv"), str(tmp_path / "model.json")
    pl.DataFrame(X, list("abc")).with_columns(y=Y, line=LINE).write_csv(data)
    assert not main(["fit", data, "--target", target, "--features", "a,b,c", "-o", saved, *options])
    assert f"Verdict: {verdict}" in capsys.readouterr().out
    assert not main(["diagnose", saved, data])
    assert "Learning curve" in (printed := capsys.readouterr().out)
    assert not main(["diagnose", saved, data, "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["verdict"], found["command"]) == (verdict, printed.splitlines()[-1].strip())
    assert not main([*shlex.split(found["command"])[1:], "--json"])
    assert json.loads(capsys.readouterr().out)["verdict"] == "good"
