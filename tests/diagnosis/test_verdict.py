"""Verdicts on simulations whose truth is known."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.preprocessing import PolynomialFeatures, minmax_scale

import lineal
from benchmarks.simulations import CASES, LARGE_CASES, after_a_fit, diagnose, simulate, verdicts
from lineal.data import Dataset
from lineal.selection.curves import Study
from lineal.solvers import Settings


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("kind", CASES)
def test_nine_in_ten_clear_cases_are_judged_rightly(family, kind):
    found = verdicts(diagnose, family, kind, range(2))
    found += verdicts(after_a_fit, family, kind, range(2, 6))
    assert found[kind] >= 0.9 * found.total(), found


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_pure_noise_is_neither_underfit_nor_good(family):
    for seed in range(8):
        study = simulate(family, seed, 200, 3, lambda X: 0 * X[:, 0], {})
        assert after_a_fit(study).verdict in ("unclear", "overfit")


def test_the_books_boston_models(public_data):
    table = pl.read_csv(public_data / "mueller_guido/boston.csv")
    X, train = table.drop("MEDV", "split").to_numpy(), (table["split"] == "train").to_numpy()
    X = PolynomialFeatures(2, include_bias=False).fit_transform(minmax_scale(X))
    X, y = X[train], table["MEDV"].to_numpy()[train]
    assert lineal.diagnose(lineal.LinearRegression(), X, y).verdict == "overfit"
    assert lineal.diagnose(lineal.Lasso(alpha=1), X, y).verdict == "underfit"


@pytest.mark.parametrize("y", [np.zeros(50), 1e9 + 3 * np.arange(50.0)], ids=["constant", "exact"])
def test_a_perfect_fit_is_not_judged_by_its_rounding(y):
    data = Dataset.from_arrays(np.arange(50.0)[:, None], y, fold=np.arange(50) % 5)
    found = diagnose(Study(data, Settings(), 0.0))
    assert found.verdict == ("good" if y.any() else "unclear")
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_sample_finds_curvature_in_a_rare_class_of_sorted_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(60_000, 3))
    y = 1.2 * X[:, 0] ** 2 + X[:, 1] - 9 + random.logistic(size=len(X)) > 0
    order = np.argsort(y)
    data = Dataset.from_arrays(X[order], y[order], fold=np.arange(len(X)) % 5)
    assert after_a_fit(Study(data, Settings("binomial"), 0.0)).advice.degree == 2


def test_separated_folds_learn_nothing_from_their_heldout_rows():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(80, 50)), random.integers(2, size=80)
    found = lineal.diagnose(lineal.LogisticRegression(C=np.inf), X, y)
    assert found.verdict == "overfit" and found.heldout > found.baseline


@pytest.mark.parametrize(
    ("kind", "case"), [("underfit", "one parabola of many"), ("good", "the true line")]
)
def test_rivals_that_are_tuned_on_one_split_are_judged_rightly(kind, case):
    assert diagnose(simulate("binomial", 0, *LARGE_CASES[kind][case])).verdict == kind


def test_a_category_of_many_levels_does_not_hide_a_curve():
    random = np.random.default_rng(0)
    x, shop = random.normal(size=12_000), np.arange(12_000) % 2_100
    table = pl.DataFrame({"x": x, "shop": shop, "y": x**2 + random.logistic(size=len(x)) > 1})
    model = lineal.fit(table, "y", categorical="shop", alpha=0.01)
    assert model.content.recipe.width > 2_000
    assert model.describe()["verdict"] == "underfit" and model.diagnose(table).advice.degree == 2
