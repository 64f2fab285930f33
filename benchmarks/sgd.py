"""Time lineal's SGD estimators and scikit-learn's to the same objective.

    python -m benchmarks.sgd                     every workload
    python -m benchmarks.sgd sparse-log_loss     one of them

Both run at their defaults, so they minimise the same objective. A target is what scikit-learn has
reached when its own rule stops it, plus a tenth of its remaining distance to the best value seen.
Each library then gets the fewest epochs that reach the target, and that fit is timed, input checks
included. The fits at the defaults, stopping rule and all, are shown beside them.
"""

import argparse
import time
from functools import cache, partial

import numpy as np
from sklearn import linear_model

import lineal
from benchmarks.problem import Problem
from benchmarks.workloads import WORKLOADS

CASES = {
    "dense-squared_error": "ridge-tall",
    "dense-log_loss": "logit-l2-tall",
    "dense-hinge": "logit-l2-tall",
    "sparse-squared_error": "logit-l2-sparse",
    "sparse-log_loss": "logit-l2-sparse",
    "sparse-hinge": "logit-l2-sparse",
}
LOSSES = {
    "squared_error": lambda margins, y: (margins - y) ** 2 / 2,
    "log_loss": lambda margins, y: np.logaddexp(0, (1 - 2 * y) * margins),
    "hinge": lambda margins, y: np.maximum(0, 1 + (1 - 2 * y) * margins),
}
SLACK = 0.1


def objective(model, X, y):
    coef = model.coef_.ravel()
    losses = LOSSES[model.loss](X @ coef + model.intercept_[0], y)
    return losses.mean() + model.alpha / 2 * coef @ coef


def race(name, repeats):
    problem = Problem.load(WORKLOADS[CASES[name]].recipe.folder())
    X, y, loss = problem.X, problem.y, name.split("-")[1]
    kind = "SGDRegressor" if loss == "squared_error" else "SGDClassifier"

    def fit(library, epochs):
        """Seconds, objective and epochs; with ``epochs`` of None, by the library's own rule."""
        limits = {} if epochs is None else {"max_iter": epochs, "tol": None}
        model = getattr(library, kind)(loss, random_state=0, **limits)
        start = time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - start, objective(model, X, y), model.n_iter_

    def soonest(library, target, most):
        first = cache(partial(fit, library))
        enough = (k for k in range(1, most) if first(k)[1] <= target)
        epochs = next(enough, most)
        seconds, value, _ = first(epochs)
        again = [fit(library, epochs)[0] for _ in range(repeats - 1)]
        return np.median([seconds, *again]) if value <= target else np.inf, epochs

    getattr(lineal, kind)(loss, max_iter=1, tol=None).fit(X[:1000], y[:1000])  # compiles
    peer, ours = fit(linear_model, None), fit(lineal, None)
    target = peer[1] + SLACK * max(0.0, peer[1] - ours[1])
    peer_seconds, peer_epochs = soonest(linear_model, target, peer[2])
    our_seconds, our_epochs = soonest(lineal, target, 2 * peer[2])
    return (
        f"| {name} | {target:.5f} | {peer_seconds:.2f} ({peer_epochs}) "
        f"| {our_seconds:.2f} ({our_epochs}) | {peer_seconds / our_seconds:.1f}x "
        f"| {peer[1]:.5f} in {peer[0]:.2f} ({peer[2]}) "
        f"| {ours[1]:.5f} in {ours[0]:.2f} ({ours[2]}) |"
    )


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.sgd",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(CASES))
    parser.add_argument("--repeats", type=int, default=3, help="timings of each fit (default: 3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"there is no workload {unknown.pop()!r}; choose from {', '.join(CASES)}")
    print("Times are in seconds, with the epochs in brackets.\n")
    print("| Workload | Target | scikit-learn | lineal | Ratio | Its defaults | Our defaults |")
    print("|---|---|---|---|---|---|---|")
    for name in arguments.names or CASES:
        print(race(name, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
