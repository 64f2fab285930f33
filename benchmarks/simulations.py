"""How often verdicts are right and intervals cover, on simulations whose truth is known.

python -m benchmarks.simulations [--only verdicts|coverage] [--repeats 50] [--large]
"""

import argparse
import warnings
from collections import Counter

import numpy as np

import lineal
from lineal.data import Dataset
from lineal.selection.curves import Study
from lineal.selection.diagnosis import Inquiry, quick_diagnosis
from lineal.solvers import Settings


def total(X):
    return X.sum(axis=1)


def first_two(X):
    return X[:, 0] + X[:, 1]


# For each verdict, its cases: (rows, columns, the true margin, the model's settings).
CASES = {
    "underfit": {
        "a line for a parabola": (300, 3, lambda X: X[:, 0] + 1.5 * X[:, 1] ** 2 - 1.5, {}),
        "a missing interaction": (300, 4, lambda X: 2.5 * X[:, 0] * X[:, 1], {}),
        "a line for a cubic": (400, 2, lambda X: X[:, 0] ** 3 - 3 * X[:, 0], {}),
        "too strong a ridge": (300, 4, total, {"alpha": 5.0}),
        "too strong a lasso": (300, 4, total, {"alpha": 0.8, "l1_ratio": 1.0}),
    },
    "good": {
        "the true line": (500, 4, total, {}),
        "the true parabola": (600, 2, lambda X: X[:, 0] ** 2 - 1 + X[:, 1], {"degree": 2}),
        "a noisy target": (2000, 3, lambda X: 0.4 * X[:, 0], {}),
        "a fitting lasso": (600, 15, first_two, {"alpha": 0.02, "l1_ratio": 1.0}),
    },
    "overfit": {
        "many idle columns": (80, 30, first_two, {}),
        "too high a degree": (60, 2, first_two, {"degree": 5}),
        "too weak a ridge": (60, 50, first_two, {"alpha": 1e-4}),
    },
}
# Tables so large that rivals are tuned on one split, or tried on a sample.
LARGE_CASES = {
    "underfit": {
        "one parabola of many": (4000, 20, lambda X: X[:, 0] + 0.8 * X[:, 7] ** 2 - 0.8, {}),
        "one interaction of many": (8000, 25, lambda X: X[:, 0] + X[:, 11] * X[:, 23], {}),
        "a line for a cubic": (8000, 20, lambda X: (X[:, 3] ** 3 - 3 * X[:, 3]) / 2, {}),
        "too strong a ridge": (100_000, 4, total, {"alpha": 0.3}),
    },
    "good": {
        "the true line": (4000, 20, first_two, {}),
        "a faint signal": (100_000, 6, lambda X: 0.15 * X[:, 0], {}),
    },
    "overfit": {"many idle columns": (1500, 500, first_two, {"alpha": 1e-4})},
}
FAMILIES = ("gaussian", "binomial", "multinomial")


def draw_target(family, margin, random):
    if family == "gaussian":
        return margin + random.normal(size=len(margin))
    scores = np.outer(margin, [0, 1] if family == "binomial" else [-1, 0, 1])
    return (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def simulate(family, seed, rows, columns, margin, model):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    y = draw_target(family, margin(X), random)
    data = Dataset.from_arrays(X, y, fold=np.arange(rows) % 5, degree=model.get("degree", 1))
    return Study(data, Settings(family, model.get("l1_ratio", 0.0)), model.get("alpha", 0.0))


def diagnose(study):
    return Inquiry(study).diagnosis()


def after_a_fit(study):
    return quick_diagnosis(study.validation())


def verdicts(method, family, kind, seeds, table=CASES):
    cases = table[kind].values()
    return Counter(method(simulate(family, s, *case)).verdict for case in cases for s in seeds)


# name: (family, rows, the estimator). Ten columns with a correlation of 0.5, four of them real.
PENALISED = {
    "lasso, cross-validated": ("gaussian", 100, lambda: lineal.LassoCV(alphas=15, cv=3)),
    "lasso, 20 rows": ("gaussian", 20, lambda: lineal.Lasso(0.2)),
    "ridge, far too strong": ("gaussian", 100, lambda: lineal.Ridge(1000)),
    "logistic ridge": ("binomial", 250, lambda: lineal.LogisticRegression()),
    "logistic lasso": ("binomial", 250, lambda: lineal.LogisticRegression(C=0.4, l1_ratio=1)),
    "logistic lasso, far too strong": (
        "binomial",
        1000,
        lambda: lineal.LogisticRegression(C=0.01, l1_ratio=1),
    ),
    "three-class ridge": ("multinomial", 400, lambda: lineal.LogisticRegression(C=0.3)),
}
TRUTH = np.array([1.0, -0.7, 0.4, 0.15, 0, 0, 0, 0, 0, 0])


def coverage(name, seeds):
    """How often each column's 95% interval holds the truth; for three classes, the last's."""
    family, rows, make = PENALISED[name]
    covered = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        X = np.sqrt(0.5) * (random.normal(size=(rows, 10)) + random.normal(size=(rows, 1)))
        y = draw_target(family, X @ TRUTH, random)
        table = make().fit(X, y).summary(X, y).tail(10)
        covered.append((table["lower"].to_numpy() < TRUTH) & (table["upper"].to_numpy() > TRUTH))
    return np.mean(covered, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["verdicts", "coverage"])
    parser.add_argument("--repeats", type=int, default=50, help="coverage takes 20 times as many")
    parser.add_argument("--large", action="store_true", help="judge the large cases")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", lineal.ConvergenceWarning)
    seeds, table = range(100, 100 + arguments.repeats), LARGE_CASES if arguments.large else CASES
    for family in FAMILIES if arguments.only != "coverage" else ():
        for kind in CASES:
            for method in (diagnose, after_a_fit):
                found = verdicts(method, family, kind, seeds, table)
                right = f"{found[kind] / found.total():.0%}"
                print(
                    f"{family:12}{kind:9}{method.__name__:12}{right:>5}  {dict(found)}", flush=True
                )
    for name in PENALISED if arguments.only != "verdicts" else ():
        found = coverage(name, range(1000, 1000 + 20 * arguments.repeats))
        print(
            f"{name:32}{found.mean():.1%}  by column {found.min():.1%} to {found.max():.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
