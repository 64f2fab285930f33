"""The optimisers. Each shows every step to its watcher, which says when to stop."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.solvers.stochastic import Layout, Learner, Objective, Steps
from lineal.solvers.stochastic.learner import soft_threshold
from lineal.solvers.textbook.cost import Cost

Watcher = Callable[[Floats, float], bool]  # takes theta and its cost; True asks for another step

_HALVING = 10  # epochs until SGD's automatic rate has fallen by half


class Pace(NamedTuple):
    """The settings of the two methods that have a learning rate."""

    rate: float
    decays: bool = False
    batch_size: int | None = None
    seed: int = 0


def gradient_descent(cost: Cost, theta: Floats, watch: Watcher, pace: Pace) -> None:
    """Every parameter moves at once. The intercept has no penalty, so it alone is not shrunk."""
    rate, alpha, penalty = pace.rate, cost.alpha, cost.penalty
    value, gradient = cost.evaluate(theta)
    while watch(theta, value):
        theta = (1 - rate * alpha * penalty.l2) * theta - rate * gradient
        theta = soft_threshold(theta, rate * alpha * penalty.l1)
        value, gradient = cost.evaluate(theta)


def stochastic_descent(cost: Cost, theta: Floats, watch: Watcher, pace: Pace) -> None:
    """The same step on each of many shuffled batches. The watcher sees the end of each epoch."""
    rows, problem = cost.data.resident, cost.problem
    assert rows is not None and pace.batch_size is not None
    layout, logistic = Layout(rows.block), problem.loss.categorical
    if rows.weight is not None:
        rows = rows._replace(weight=rows.weight / rows.weight.mean())
    rows = rows._replace(y=2 * rows.y - 1) if logistic else rows
    loss = "log_loss" if logistic else "squared_error"
    objective = Objective(loss, cost.alpha, cost.raw_penalty, 0.0, problem.fit_intercept)
    learner, random = Learner(cost.to_raw(theta)[0]), np.random.default_rng(pace.seed)
    size = min(pace.batch_size, cost.data.n_rows)
    batches = -(-cost.data.n_rows // size)
    for epoch in count():
        if not watch(theta, float(cost.values(theta[None])[0])):
            return
        rate = pace.rate / (1 + epoch / _HALVING if pace.decays else 1)
        steps = Steps(np.full(batches, rate / size), cost.units**-2, cost.shift, size)
        learner.epoch(layout, rows, objective, steps, random)
        theta = cost.from_raw(learner.x[None])


def newton(cost: Cost, theta: Floats, watch: Watcher, _: Pace) -> None:
    """Jump to the minimum of the local quadratic, halving a step that would raise the cost."""
    value, gradient = cost.smooth(theta)
    while watch(theta, value):
        hessian = cost.hessian(theta)
        # With a unit diagonal, only dependent columns are dropped, never merely small ones.
        roots = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
        step = np.linalg.lstsq(hessian / np.outer(roots, roots), gradient / roots)[0] / roots
        if gradient @ step <= 1e-20 * value:
            return
        for length in 0.5 ** np.arange(60):
            trial, trial_gradient = cost.smooth(theta - length * step)
            if trial < value:
                break
        else:
            return
        theta, value, gradient = theta - length * step, trial, trial_gradient


def bfgs(cost: Cost, theta: Floats, watch: Watcher, _: Pace) -> None:
    """Newton's method with an inverse Hessian that is learnt from the changes in the gradient."""
    _minimise(cost.smooth, theta, watch, "BFGS", {})


def lbfgs(cost: Cost, theta: Floats, watch: Watcher, _: Pace) -> None:
    """BFGS that remembers only its last ten steps."""
    options, l1 = {"ftol": 0.0, "maxfun": 2**31 - 1}, cost.alpha * cost.penalty.l1
    if not l1.any():
        _minimise(cost.smooth, theta, watch, "L-BFGS-B", options)
        return

    # As the difference of two non-negative parts, theta has a smooth L1 penalty: their sum.
    def joined(parts: Floats) -> Floats:
        return parts[: cost.size] - parts[cost.size :]

    def function(parts: Floats) -> tuple[float, Floats]:
        value, gradient = cost.smooth(joined(parts))
        overlap = 2 * float(l1 @ np.minimum(parts[: cost.size], parts[cost.size :]))
        return value + overlap, np.concatenate([l1 + gradient, l1 - gradient])

    def watch_parts(parts: Floats, _: float) -> bool:
        return watch(joined(parts), float(cost.values(joined(parts)[None])[0]))

    start = np.maximum(np.concatenate([theta, -theta]), 0.0)
    _minimise(function, start, watch_parts, "L-BFGS-B", options, [(0.0, None)] * len(start))


def _minimise(
    function: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    watch: Watcher,
    method: str,
    options: dict[str, float],
    bounds: Any = None,
) -> None:
    from scipy.optimize import minimize

    def callback(intermediate_result: Any) -> None:
        if not watch(intermediate_result.x.copy(), intermediate_result.fun):
            raise StopIteration

    if watch(start, function(start)[0]):
        # SciPy's own tolerances are in the data's units, so it runs until rounding stops it.
        options = options | {"gtol": 0.0, "maxiter": 2**31 - 1}
        minimize(
            function, start, (), method, True, bounds=bounds, callback=callback, options=options
        )


METHODS: dict[str, Callable[[Cost, Floats, Watcher, Pace], None]] = {
    "gradient": gradient_descent,
    "sgd": stochastic_descent,
    "newton": newton,
    "bfgs": bfgs,
    "lbfgs": lbfgs,
}
RATED = ("gradient", "sgd")  # the others choose each step's length by a line search
