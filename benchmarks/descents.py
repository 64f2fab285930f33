"""The textbook methods as one would write them in NumPy and SciPy, to time beside ``descend``.

Each minimises the mean squared or log loss without a penalty, and returns its costs.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit


def cost_and_errors(X, y, theta, logistic):
    margins = X @ theta[:-1] + theta[-1]
    if logistic:
        return np.mean(np.logaddexp(0, margins) - y * margins), expit(margins) - y
    errors = margins - y
    return errors @ errors / (2 * len(y)), errors


def cost_and_gradient(theta, X, y, logistic):
    cost, errors = cost_and_errors(X, y, theta, logistic)
    return cost, np.append(errors @ X, errors.sum()) / len(y)


def gradient(X, y, logistic, rate, steps):
    theta, costs = np.zeros(X.shape[1] + 1), []
    for _ in range(steps + 1):
        cost, errors = cost_and_errors(X, y, theta, logistic)
        costs.append(cost)
        theta[:-1] -= rate / len(y) * (errors @ X)
        theta[-1] -= rate / len(y) * errors.sum()
    return costs


def sgd(X, y, logistic, rate, steps):
    theta, random = np.zeros(X.shape[1] + 1), np.random.default_rng(0)
    costs = [cost_and_errors(X, y, theta, logistic)[0]]
    for _ in range(steps):
        order = random.permutation(len(y))
        for top in range(0, len(y), 32):
            rows = order[top : top + 32]
            batch = X[rows]
            margins = batch @ theta[:-1] + theta[-1]
            errors = (expit(margins) if logistic else margins) - y[rows]
            theta[:-1] -= rate / 32 * (errors @ batch)
            theta[-1] -= rate / 32 * errors.sum()
        costs.append(cost_and_errors(X, y, theta, logistic)[0])
    return costs


def newton(X, y, logistic, rate, steps):
    design = np.column_stack([X, np.ones(len(y))])
    theta, costs = np.zeros(design.shape[1]), []
    while True:
        cost, errors = cost_and_errors(X, y, theta, logistic)
        costs.append(cost)
        if len(costs) > steps or (len(costs) > 1 and costs[-2] - cost <= 1e-15 * cost):
            return costs
        weighted = design.T * ((errors + y) * (1 - errors - y)) if logistic else design.T
        theta -= np.linalg.solve(weighted @ design, errors @ design)


def by_scipy(method, **options):
    """Like ``descend``, it runs until rounding stops it."""

    def run(X, y, logistic, rate, steps):
        start, limits = np.zeros(X.shape[1] + 1), {"gtol": 0, "maxiter": steps, **options}
        return [
            minimize(cost_and_gradient, start, (X, y, logistic), method, True, options=limits).fun
        ]

    return run


PLAIN_METHODS = {
    "gradient": gradient,
    "sgd": sgd,
    "newton": newton,
    "bfgs": by_scipy("BFGS"),
    "lbfgs": by_scipy("L-BFGS-B", ftol=0),
}
