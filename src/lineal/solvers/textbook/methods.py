"""The optimisers. Each shows every step to its watcher, which says when to stop."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data.block import read_only
from lineal.solvers.stochastic import Course, Layout, Learner, Objective, Schedule, Stopping
from lineal.solvers.textbook.compiled import gradient_step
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
    value, gradient = cost.evaluate(theta)
    while watch(theta, value):
        gradient_step(theta, gradient, pace.rate, cost.strengths)
        theta = gradient
        value, gradient = cost.evaluate(theta)


def stochastic_descent(cost: Cost, theta: Floats, watch: Watcher, pace: Pace) -> None:
    """The same step on each of many shuffled batches. The watcher sees the end of each epoch."""
    rows, problem = cost.data.resident, cost.problem
    assert rows is not None and pace.batch_size is not None
    layout, logistic = Layout(rows.block), problem.loss.categorical
    if rows.weight is not None:
        rows = rows._replace(weight=read_only(rows.weight / rows.weight.mean()))
    rows = rows._replace(y=read_only(2 * rows.y - 1)) if logistic else rows
    loss = "log_loss" if logistic else "squared_error"
    objective = Objective(
        loss, float(cost.alpha), cost.raw_penalty, 0.0, bool(problem.fit_intercept)
    )
    schedule = Schedule("constant", pace.rate, batch_size=pace.batch_size)
    plan = schedule.plan(objective, Stopping(sys.maxsize), len(rows.y), preconditioned=False)
    course = Course.of(plan, layout, np.empty((3, 0)), cost.shift, cost.raw_penalty.table)
    tables, x = course.tables(), cost.to_raw(theta)[0]
    tables.sizes[:-1] = cost.spread**-2
    learner = Learner.at(x, plan, int(pace.seed) % 2**63, len(cost.shift))
    learner.begin(rows, plan.length, np.nan, np.inf)
    epochs = learner.epochs(course, rows, tables, watched=True)
    while watch(theta, cost.evaluate(theta)[0]):
        epoch = next(epochs, 0)  # They end only by overflowing, which the watcher refuses.
        learner.run["slowing"] = 1 / (1 + epoch / _HALVING) if pace.decays else 1.0
        theta = cost.from_raw(x[None])


def newton(cost: Cost, theta: Floats, watch: Watcher, _: Pace) -> None:
    """Jump to the minimum of the local quadratic, halving a step that would raise the cost."""
    value, gradient = cost.smooth(theta)
    hessian = None
    while watch(theta, value):
        if hessian is None or not cost.problem.loss.quadratic:
            hessian = cost.hessian(theta)
            # With a unit diagonal, only dependent columns are dropped, never merely small ones.
            roots = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
            hessian /= roots * roots[:, None]
        step = np.linalg.lstsq(hessian, gradient / roots)[0] / roots
        if not gradient @ step > 1e-20 * value:
            return
        while not (trial := cost.smooth(theta - step))[0] < value:
            step /= 2
            if not 1e-16 * value < gradient @ step < np.inf:  # Rounding would hide the gain.
                return
        theta, (value, gradient) = theta - step, trial


def bfgs(cost: Cost, theta: Floats, watch: Watcher, _: Pace) -> None:
    """Newton's method with an inverse Hessian that is learnt from the changes in the gradient."""
    _minimise(cost, cost.smooth, theta, watch, "BFGS", {})


def lbfgs(cost: Cost, theta: Floats, watch: Watcher, _: Pace) -> None:
    """BFGS that remembers only its last ten steps."""
    options, l1 = {"ftol": 0.0, "maxfun": 2**31 - 1}, cost.strengths[0]
    if not l1.any():
        _minimise(cost, cost.smooth, theta, watch, "L-BFGS-B", options)
        return

    # As the difference of two non-negative parts, theta has a smooth L1 penalty: their sum.
    def joined(parts: Floats) -> Floats:
        return parts[: cost.size] - parts[cost.size :]

    def function(parts: Floats) -> tuple[float, Floats]:
        value, gradient = cost.smooth(joined(parts))
        overlap = 2 * float(l1 @ np.minimum(parts[: cost.size], parts[cost.size :]))
        return value + overlap, np.concatenate([l1 + gradient, l1 - gradient])

    def watch_parts(parts: Floats, _: float) -> bool:
        return watch(joined(parts), cost.evaluate(joined(parts))[0])

    start = np.maximum(np.concatenate([theta, -theta]), 0.0)
    _minimise(cost, function, start, watch_parts, "L-BFGS-B", options, [(0.0, None)] * len(start))


def _minimise(
    cost: Cost,
    function: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    watch: Watcher,
    method: str,
    options: dict[str, float],
    bounds: Any = None,
) -> None:
    from scipy.optimize import minimize

    def callback(intermediate_result: Any) -> None:
        # At the minimum, SciPy would try dozens of steps before it gave up.
        value = intermediate_result.fun
        if not watch(intermediate_result.x.copy(), value) or cost.is_least(value):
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
