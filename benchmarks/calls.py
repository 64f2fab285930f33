"""Time every estimator's calls beside scikit-learn's, both at their defaults, on small inputs too.

python -m benchmarks.calls [--only Ridge,Lasso]

Unlike the race, this does not tighten scikit-learn to equal accuracy: it shows what a program
gains or loses by changing its import.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn import linear_model

import lineal
from benchmarks.data import dense_columns, outcome, true_margins

ESTIMATORS = {
    "LinearRegression": {},
    "Ridge": {},
    "RidgeCV": {},
    "Lasso": {"alpha": 0.01},
    "LassoCV": {},
    "ElasticNet": {"alpha": 0.01},
    "ElasticNetCV": {},
    "LogisticRegression": {},
    "LogisticRegressionCV": {"scoring": "neg_log_loss"},
    "SGDRegressor": {},
    "SGDClassifier": {},
}
SHAPES = [(150, 4), (2000, 35), (300, 1200), (120_000, 17)]


def seconds(call):
    """The median of as many calls as fit in a fifth of a second, after a warm-up."""
    times = []
    while len(times) < 2 or sum(times[1:]) < 0.2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return np.median(times[1:])


def table(rows, columns, classifier):
    random = np.random.default_rng(rows)
    X = dense_columns(random, rows, columns, 0.4)
    return X, outcome(random, true_margins(random, X, 8), "binomial" if classifier else "gaussian")


def ratio(ours, theirs):
    return f"{seconds(theirs) / seconds(ours):.1f}x"


def row_for(name):
    pair = [getattr(home, name)(**ESTIMATORS[name]) for home in (lineal, linear_model)]
    classifier = "Logistic" in name or "Classifier" in name
    cells = [
        ratio(*(partial(model.fit, *table(*shape, classifier)) for model in pair))
        for shape in SHAPES
    ]
    X, y = table(1_000_000, 17, classifier)
    method = "predict_proba" if "Logistic" in name else "predict"
    for rows in (X, pd.DataFrame(X).add_prefix("x")):
        calls = [getattr(model.fit(rows[:2000], y[:2000]), method) for model in pair]
        cells += [ratio(*(partial(call, part) for call in calls)) for part in (rows[:1], rows)]
    return [name, *cells]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(ESTIMATORS))
    warnings.simplefilter("ignore")
    heads = [f"Fit {rows:,} x {columns:,}" for rows, columns in SHAPES]
    heads = ["Estimator", *heads, "Predict 1 row", "1M rows", "1-row frame", "1M-row frame"]
    print("| " + " | ".join(heads) + " |\n|" + "---|" * len(heads))
    for name in parser.parse_args().only.split(","):
        print("| " + " | ".join(row_for(name)) + " |", flush=True)


if __name__ == "__main__":
    main()
