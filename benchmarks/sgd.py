"""Time lineal's SGD estimators and scikit-learn's to the same objective.

    python -m benchmarks.sgd                     every workload
    python -m benchmarks.sgd sparse-log_loss     one of them
    python -m benchmarks.sgd calls               small fits, and partial_fit, at the defaults
    python -m benchmarks.sgd descend             the textbook methods, beside NumPy and SciPy

On a workload both run at their defaults, so they minimise the same objective. A target is what
scikit-learn has reached when its own rule stops it, plus a tenth of its remaining distance to the
best value seen. Each library then gets the fewest epochs that reach the target, and that fit is
timed, input checks included. The fits at the defaults, stopping rule and all, are beside them.
"""

import argparse
import time
import warnings
from functools import cache, partial
from itertools import cycle, product

import numpy as np
from scipy import sparse
from sklearn import linear_model

import lineal
from benchmarks.calls import ratio, seconds, table
from benchmarks.descents import PLAIN_METHODS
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
# The method, then X's rows, columns and, if it is sparse, entries in a row.
CALLS = [
    ("fit", 150, 4, None),
    ("fit", 2000, 35, None),
    ("fit", 300, 1200, None),
    ("fit", 500, 2000, 20),
    ("fit", 5000, 2**18, 50),
    *[("partial_fit", rows, 20, None) for rows in (1, 32, 10_000)],
    *[("partial_fit", rows, width, 20) for width in (2000, 2**18) for rows in (1, 32, 10_000)],
]
# Rows, columns, steps, and epochs of sgd.
DESCENTS = [(100, 2, 1500, 300), (2000, 30, 1500, 30), (200_000, 50, 200, 3)]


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
        taken, value, _ = first(epochs)
        again = [fit(library, epochs)[0] for _ in range(repeats - 1)]
        return np.median([taken, *again]) if value <= target else np.inf, epochs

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


def call_ratio(method, rows, columns, entries, classes):
    """With no classes, a regression. ``partial_fit`` goes round a stream of batches."""
    random, count = np.random.default_rng(0), rows if method == "fit" else max(3 * rows, 2000)
    if entries is None:
        X = table(count, columns, False)[0]
    else:
        X = sparse.random_array((count, columns), density=entries / columns, rng=random).tocsr()
    scores = X @ random.normal(size=(columns, max(1, classes)))
    scores = scores / scores.std() + 0.3 * random.normal(size=scores.shape)
    y = scores.argmax(axis=1) if classes else scores[:, 0]
    batches = [(X[top : top + rows], y[top : top + rows]) for top in range(0, count, rows)]

    def call(library):
        model = getattr(library, "SGDClassifier" if classes else "SGDRegressor")(random_state=0)
        if method == "partial_fit":
            model.partial_fit(X, y, **({"classes": np.arange(classes)} if classes else {}))
        stream = cycle(batches)
        return lambda: getattr(model, method)(*next(stream))

    return ratio(call(lineal), call(linear_model))


def print_calls():
    print("How many times faster lineal is than scikit-learn.\n")
    print("| Call | X | Regression | 2 classes | 20 classes |\n|---|---|---|---|---|")
    for method, rows, columns, entries in CALLS:
        cells = [call_ratio(method, rows, columns, entries, classes) for classes in (0, 2, 20)]
        shape = f"{rows:,} x {columns:,}{' sparse' if entries else ''}"
        print(f"| {method} | {shape} | {' | '.join(cells)} |", flush=True)


def descent_cell(method, family, rows, columns, steps, epochs):
    logistic = family == "binomial"
    X, y = table(rows, columns, logistic)
    steps, rate = (epochs, 0.02) if method == "sgd" else (steps, 0.1)
    rate = rate if method in ("gradient", "sgd") else None
    ours = partial(lineal.descend, X, y, family, method, rate, max_iter=steps)
    plain = partial(PLAIN_METHODS[method], X, y, logistic, rate, steps)
    np.testing.assert_allclose(
        ours().costs[-1], plain()[-1], rtol=0.05 if method == "sgd" else 1e-7
    )
    taken = seconds(ours)
    return f"{1000 * taken:.1f} ({seconds(plain) / taken:.1f}x)"


def print_descents():
    print("Milliseconds for descend, and how many times faster it is than NumPy or SciPy.\n")
    heads = [f"{rows:,} x {columns}" for rows, columns, *_ in DESCENTS]
    print(f"| Method | Family | {' | '.join(heads)} |\n|---|---|" + "---|" * len(heads))
    for method, family in product(PLAIN_METHODS, ("gaussian", "binomial")):
        cells = [descent_cell(method, family, *case) for case in DESCENTS]
        print(f"| {method} | {family} | {' | '.join(cells)} |", flush=True)


TABLES = {"calls": print_calls, "descend": print_descents}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.sgd",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    known = [*CASES, *TABLES]
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(known))
    parser.add_argument("--repeats", type=int, default=3, help="timings of each fit (default: 3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no workload {unknown.pop()!r}; choose from {', '.join(known)}")
    warnings.simplefilter("ignore")
    names = arguments.names or known
    if races := [name for name in names if name in CASES]:
        print("Times are in seconds, with the epochs in brackets.\n")
        print("| Workload | Target | scikit-learn | lineal | Ratio | Its defaults | Our defaults |")
        print("|---|---|---|---|---|---|---|")
    for name in races:
        print(race(name, arguments.repeats), flush=True)
    for name in filter(TABLES.get, names):
        print()
        TABLES[name]()


if __name__ == "__main__":
    main()
