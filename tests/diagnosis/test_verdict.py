"""Verdicts on simulations whose truth is known."""

import json

import numpy as np
import pytest

from lineal.data import Dataset
from lineal.selection import cross_validate
from lineal.selection.curves import Study
from lineal.selection.diagnosis import diagnose, quick_diagnosis
from lineal.solvers import Settings

SEEDS = range(10)

# name: (rows, columns, the true margin, the model's settings, the right verdicts)
CASES = {
    "a line for a parabola": (300, 3, lambda X: X[:, 0] + 1.5 * X[:, 1] ** 2 - 1.5, {}, "underfit"),
    "no interaction": (300, 4, lambda X: 2.5 * X[:, 0] * X[:, 1], {}, "underfit"),
    "a line for a cubic": (400, 2, lambda X: X[:, 0] ** 3 - 3 * X[:, 0], {}, "underfit"),
    "too strong a ridge": (300, 4, lambda X: X.sum(axis=1), {"alpha": 5.0}, "underfit"),
    "too strong a lasso": (
        300,
        4,
        lambda X: X.sum(axis=1),
        {"alpha": 0.8, "l1_ratio": 1.0},
        "underfit",
    ),
    "the true model": (500, 4, lambda X: X.sum(axis=1), {}, "good"),
    "the true parabola": (600, 2, lambda X: X[:, 0] ** 2 - 1 + X[:, 1], {"degree": 2}, "good"),
    "a noisy target": (2000, 3, lambda X: 0.4 * X[:, 0], {}, "good"),
    "many idle columns": (80, 30, lambda X: X[:, 0] + X[:, 1], {}, "overfit"),
    "too high a degree": (60, 2, lambda X: X[:, 0] + X[:, 1], {"degree": 5}, "overfit"),
    "too weak a ridge": (60, 50, lambda X: X[:, 0] + X[:, 1], {"alpha": 1e-4}, "overfit"),
}


def simulate(family, seed, rows, columns, margin, model):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    if family == "gaussian":
        y = margin(X) + random.normal(size=rows)
    else:
        y = np.digitize(margin(X) + random.logistic(size=rows), [0])
    data = Dataset.from_arrays(X, y, fold=np.arange(rows) % 5, degree=model.get("degree", 1))
    return Study(data, Settings(family, model.get("l1_ratio", 0.0)), model.get("alpha", 0.0))


def quickly(study):
    return quick_diagnosis(cross_validate(study.data, study.settings, [study.alpha]))


@pytest.mark.filterwarnings("ignore::lineal.errors.ConvergenceWarning")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("kind", ["underfit", "good", "overfit"])
def test_nine_in_ten_clear_cases_are_judged_rightly(family, kind):
    cases = [case[:4] for case in CASES.values() if case[4] == kind]
    for method, seeds in [(diagnose, range(4)), (quickly, range(4, 8))]:
        found = [method(simulate(family, seed, *case)).verdict for case in cases for seed in seeds]
        assert found.count(kind) >= 0.9 * len(found), found


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_pure_noise_is_never_underfit(family):
    for seed in SEEDS:
        study = simulate(family, seed, 200, 3, lambda X: 0 * X[:, 0], {})
        assert quickly(study).verdict != "underfit"


def test_the_advice_cures_the_fault():
    case = CASES["a line for a cubic"]
    advice = diagnose(simulate("gaussian", 0, *case[:4])).advice
    assert (advice.action, advice.degree) == ("degree", 3)
    assert diagnose(simulate("gaussian", 0, *case[:3], {"degree": 3})).verdict == "good"
    case = CASES["too strong a ridge"]
    advice = diagnose(simulate("binomial", 0, *case[:4])).advice
    assert diagnose(simulate("binomial", 0, *case[:3], {"alpha": advice.penalty})).verdict == "good"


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
    assert quickly(Study(data, Settings("binomial"), 0.0)).advice.degree == 2
