"""Recording a run's steps, and stopping it when its learning rate is too large."""

import math

import numpy as np

from lineal.arrays import Floats
from lineal.errors import InputError
from lineal.solvers.textbook.cost import Cost
from lineal.solvers.textbook.methods import METHODS, RATED, Pace

_MOST_KEPT = 20_000_000  # parameters over all the steps; past this, steps are kept at intervals
_HOPELESS = 1e6  # times the first cost


class DivergenceError(InputError):
    """The learning rate is too large. ``safe_rate`` works, and ``costs`` led up to the stop."""

    method: str
    label: str
    learning_rate: float
    safe_rate: float
    costs: Floats
    cost: Cost


def safe_rate(cost: Cost, batch_size: int | None) -> float:
    """One over the largest curvature, with which no step can overshoot; cut to two digits."""
    rate = 1 / cost.batch_curvature(batch_size)
    unit = 10.0 ** (math.floor(math.log10(rate)) - 1)
    return float(f"{math.floor(rate / unit * (1 + 1e-9)) * unit:.1e}")


def label(method: str, rate: float | None, scale: str | None) -> str:
    parts = [method, "" if rate is None else f"rate {rate:g}", f"{scale} scaling" if scale else ""]
    return ", ".join(filter(None, parts))


class Watch:
    """The steps of one run. ``tol`` ends it at that gap from the optimum."""

    def __init__(
        self, cost: Cost, method: str, pace: Pace, max_iter: int, tol: float | None
    ) -> None:
        self.cost, self.method, self.pace = cost, method, pace
        self.max_iter, self.tol = max_iter, tol
        self.costs: list[float] = []
        self.kept: dict[int, Floats] = {}
        self.interval, self.setbacks = 1, 0
        self.theta = np.zeros(cost.size)

    def follow(self, start: Floats) -> "Watch":
        with np.errstate(all="ignore"):
            METHODS[self.method](self.cost, start, self, self.pace)
        self.kept[len(self.costs) - 1] = self.theta
        return self

    @property
    def gap(self) -> float:
        return self.cost.gap(self.costs[-1])

    def __call__(self, theta: Floats, value: float) -> bool:
        step, self.theta = len(self.costs), theta
        self.costs.append(float(value))
        if len(self.kept) * len(theta) > _MOST_KEPT:
            self.interval *= 2
            self.kept = {k: one for k, one in self.kept.items() if k % self.interval == 0}
        if step % self.interval == 0:
            self.kept[step] = theta
        if step and self.method in RATED and self._diverges(step == self.max_iter):
            self._refuse()
        return step < self.max_iter and (self.tol is None or self.gap > self.tol)

    def _diverges(self, last: bool) -> bool:
        first, previous, value = self.costs[0], self.costs[-2], self.costs[-1]
        if self.method == "sgd":  # Its cost is noisy, and rises now and then at any rate.
            setback, allowed = value > 2 * first, 3
        else:
            setback = value > previous * (1 + 1e-9) + 1e-15 * first
            # A logistic cost flattens as the fit improves, so early overshoots can die away.
            allowed = 3 if self.cost.problem.loss.quadratic else 25
        self.setbacks += setback
        lost = not value < _HOPELESS * first or self.setbacks >= allowed
        return lost or (last and self.setbacks > 0 and value > first)

    def _refuse(self) -> None:
        rate, safe = self.pace.rate, safe_rate(self.cost, self.pace.batch_size)
        if rate <= safe:  # Then it is noise, from a start that is at the optimum already.
            return
        scaling = "" if self.cost.scale else ", and scaling the columns may allow a larger one"
        error = DivergenceError(
            f"learning rate {rate:g} is too large: the cost went from {self.costs[0]:.4g} to "
            f"{self.costs[-1]:.4g}, rising at step {len(self.costs) - 1}; "
            f"a learning rate of {safe:g} works{scaling}"
        )
        error.label, error.cost = label(self.method, rate, self.cost.scale), self.cost
        error.learning_rate, error.safe_rate, error.costs = rate, safe, np.array(self.costs)
        error.method = self.method
        raise error
