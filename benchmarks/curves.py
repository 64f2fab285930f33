"""Time the learning and penalty curves beside scikit-learn's, on the same folds and points.

python -m benchmarks.curves [--rows 100000] [--columns 100] [--only ridge,lasso,logistic]

lineal's time includes reading the arrays and dealing the folds. The difference is the largest
relative one between the two held-out curves; the learning curves draw different subsets.
"""

import argparse
import time
from functools import partial

import numpy as np
from sklearn import linear_model, model_selection

import lineal
from benchmarks import data
from lineal.estimators.diagnosis import inquiry_of
from lineal.selection.curves import penalty_curve
from lineal.selection.learning import SHARES, learning_curve

# name: (class, its options, the penalty's parameter, its values from strong to weak)
MODELS = {
    "ridge": ("Ridge", {"alpha": 1.0}, "alpha", np.geomspace(1e6, 1, 10)),
    "lasso": ("Lasso", {"alpha": 1e-3}, "alpha", np.geomspace(1, 1e-3, 10)),
    "logistic": ("LogisticRegression", {"C": 1.0}, "C", np.geomspace(1e-5, 1, 10)),
}


def timed(function, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def ours(name, curve, X, y, folds):
    kind, options, parameter, values = MODELS[name]
    study = inquiry_of(getattr(lineal, kind)(**options), X, y, cv=folds)[0].study
    if curve == "learning":
        return learning_curve(study).heldout
    alphas = (1 / values if parameter == "C" else values) / (len(y) if study.summed else 1)
    alphas[-1] = study.alpha
    return penalty_curve(study, alphas).curve.heldout


def theirs(name, curve, X, y, folds):
    kind, options, parameter, values = MODELS[name]
    model = getattr(linear_model, kind)(**options)
    shared = {
        "cv": folds,
        "scoring": "neg_log_loss" if parameter == "C" else "neg_mean_squared_error",
    }
    if curve == "learning":
        scores = model_selection.learning_curve(model, X, y, train_sizes=SHARES, **shared)
    else:
        scores = model_selection.validation_curve(
            model, X, y, param_name=parameter, param_range=values, **shared
        )
    return -scores[-1].mean(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--only", default=",".join(MODELS))
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    X = data.dense_columns(random, arguments.rows, arguments.columns, 0.6)
    signal = X[:, :30] @ random.normal(0, 0.3, min(30, arguments.columns))
    noisy, folds = signal + random.logistic(size=len(X)), model_selection.KFold(5)
    print(f"{'':20}{'lineal':>9}{'scikit-learn':>14}{'speed-up':>10}{'difference':>12}")
    for name in arguments.only.split(","):
        y = noisy > 0 if name == "logistic" else noisy
        for curve in ("learning", "penalty"):
            ours(name, curve, X, y, folds)  # loads the kernels
            quick, mine = timed(partial(ours, name, curve, X, y, folds), 3)
            slow, other = timed(partial(theirs, name, curve, X, y, folds), 1)
            times = f"{quick:8.3f}s{slow:13.2f}s{slow / quick:9.0f}x"
            print(
                f"{f'{name} {curve}':20}{times}{np.abs(mine / other - 1).max():12.0e}", flush=True
            )


if __name__ == "__main__":
    main()
