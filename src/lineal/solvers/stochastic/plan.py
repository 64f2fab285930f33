"""The settings of SGD: what to minimise, at what rate, and for how long."""

from typing import Literal, NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data import Rows
from lineal.kernels.stochastic import losses, state
from lineal.kernels.stochastic.state import Plan
from lineal.objective import Penalty
from lineal.solvers.stochastic.columns import Columns

# Each loss's code in the kernels, and its largest second derivative (1 where it has a kink).
LOSSES = {
    "squared_error": (losses.SQUARED, 1.0),
    "huber": (losses.HUBER, 1.0),
    "epsilon_insensitive": (losses.INSENSITIVE, 1.0),
    "squared_epsilon_insensitive": (losses.SQUARED_INSENSITIVE, 2.0),
    "hinge": (losses.HINGE, 1.0),
    "squared_hinge": (losses.SQUARED_HINGE, 2.0),
    "perceptron": (losses.PERCEPTRON, 1.0),
    "modified_huber": (losses.MODIFIED_HUBER, 2.0),
    "log_loss": (losses.LOG, 0.25),
}
REGRESSION_LOSSES = [name for name, (code, _) in LOSSES.items() if code < losses.HINGE]
_ROBUST = ("huber", "epsilon_insensitive")  # the regression losses of bounded slope
_PASSIVE = {"pa1": state.PASSIVE_1, "pa2": state.PASSIVE_2}
_ENDLESS = 2**62  # stands for any larger count, which the kernels could not hold


class Objective(NamedTuple):
    """``sum(weight * loss) / rows + alpha * penalty``. Classes are coded -1 and +1."""

    loss: str
    alpha: float
    penalty: Penalty
    epsilon: float = 0.0
    fit_intercept: bool = True
    varied: bool = True  # if not, the steps read only the penalty's first column

    @property
    def classifies(self) -> bool:
        return self.loss not in REGRESSION_LOSSES

    def total_loss(self, margins: Floats, rows: Rows) -> float:
        """The weighted sum of the losses. The margins are replaced by their weighted slopes."""
        return losses.evaluate(LOSSES[self.loss][0], self.epsilon, margins, rows.y, rows.weights)

    def level(self, rows: Rows) -> float:
        """The margin of a model without features: the target's level, or zero for classes."""
        if self.classifies:
            return 0.0
        y, weights = rows.y if rows.offset is None else rows.y - rows.offset, rows.weights
        if self.loss in _ROBUST:
            return float(np.median(y[weights > 0]))
        return float((y * weights).sum() / weights.sum())

    def baseline(self, rows: Rows, level: float) -> float:
        """The summed loss at that level. Measuring against it frees a rule from y's units."""
        margins = np.full(len(rows.y), level) if rows.offset is None else rows.offset + level
        return self.total_loss(margins, rows)


class Stopping(NamedTuple):
    max_iter: int = 1
    tol: float | None = None
    patience: int = 5
    scored: bool = False  # by rows that are held out


class Schedule(NamedTuple):
    """scikit-learn's parameters for the steps, and the two that lineal adds."""

    learning_rate: str
    eta0: float
    power_t: float = 0.0
    batch_size: int = 1
    precondition: bool | Literal["auto"] = False
    shuffle: bool = True
    average: int = 0
    alpha: float = 0.0  # sets the plain optimal rate, even where there is no penalty

    @property
    def passive(self) -> bool:
        return self.learning_rate in _PASSIVE

    def preconditions(self, objective: Objective, columns: Columns) -> bool:
        """A constant rate is taken at its word where that is stable."""
        if self.precondition != "auto" or self.learning_rate != "constant":
            return bool(self.precondition) and not self.passive
        norm = ((columns.variance + columns.mean**2).sum() + 1) * columns.weight / columns.rows
        return not self.eta0 * LOSSES[objective.loss][1] * norm < 1

    def plan(
        self, objective: Objective, stopping: Stopping, count: int, preconditioned: bool
    ) -> Plan:
        """For epochs of ``count`` rows."""
        rate, size = self.learning_rate, min(int(self.batch_size), count)
        has_l1 = bool(objective.alpha) and objective.penalty.has_l1
        # The perceptron's loss is zero on its boundary, so a capped step could not leave it.
        plain = self.precondition is False or objective.loss == "perceptron"
        return Plan(
            loss=LOSSES[objective.loss][0],
            epsilon=objective.epsilon,
            curvature=LOSSES[objective.loss][1],
            alpha=objective.alpha,
            varied=objective.varied,
            usual=tuple(objective.penalty.table[:, 0].tolist()),
            fit_intercept=objective.fit_intercept,
            has_l1=has_l1,
            limited=has_l1 or objective.penalty.restricted,
            length=count,
            batch_size=size,
            eta0=float(1 / self.alpha if rate == "optimal" and not preconditioned else self.eta0),
            power=float(self.power_t if rate == "invscaling" else rate == "optimal"),
            optimal=rate == "optimal",
            adaptive=rate == "adaptive",
            reach=_PASSIVE.get(rate, state.PLAIN if plain else state.CAPPED),
            preconditioned=preconditioned,
            gauged=preconditioned
            and not objective.classifies
            and (has_l1 or objective.loss in _ROBUST),
            crowded=preconditioned and size > 1,
            shuffle=bool(self.shuffle),
            average_from=min(int(self.average), _ENDLESS),
            max_iter=min(int(stopping.max_iter), _ENDLESS),
            patience=min(int(stopping.patience), _ENDLESS),
            scored=stopping.scored,
        )
