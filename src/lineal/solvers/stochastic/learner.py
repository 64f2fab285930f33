"""One linear model, and one epoch of stochastic steps on it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data import Rows
from lineal.data.block import read_only
from lineal.data.threads import checkpoint
from lineal.kernels import stochastic as kernels
from lineal.kernels.stochastic import COEF, DOWN, TALLY, UP, Rule, State
from lineal.objective import Penalty
from lineal.solvers.stochastic.layout import Layout

# Each loss's code in the kernel, and its largest second derivative (1 where it has a kink).
LOSSES = {
    "squared_error": (kernels.SQUARED, 1.0),
    "huber": (kernels.HUBER, 1.0),
    "epsilon_insensitive": (kernels.INSENSITIVE, 1.0),
    "squared_epsilon_insensitive": (kernels.SQUARED_INSENSITIVE, 2.0),
    "hinge": (kernels.HINGE, 1.0),
    "squared_hinge": (kernels.SQUARED_HINGE, 2.0),
    "perceptron": (kernels.PERCEPTRON, 1.0),
    "modified_huber": (kernels.MODIFIED_HUBER, 2.0),
    "log_loss": (kernels.LOG, 0.25),
}
REGRESSION_LOSSES = [name for name, (code, _) in LOSSES.items() if code < kernels.HINGE]

# The L1 penalty's unpaid part keeps noise from reviving a zero. It fades over so many rows, or a
# coefficient that set off with the wrong sign could not cross zero again.
_DEBT_MEMORY = 1000


class Objective(NamedTuple):
    """``sum(weight * loss) / rows + alpha * penalty``. Classes are coded -1 and +1."""

    loss: str
    alpha: float
    penalty: Penalty
    epsilon: float = 0.0
    fit_intercept: bool = True

    @property
    def classifies(self) -> bool:
        return self.loss not in REGRESSION_LOSSES

    def total_loss(self, margins: Floats, y: Floats, weights: Floats) -> float:
        """The weighted sum of the losses. The margins are replaced by their weighted slopes."""
        code, epsilon = LOSSES[self.loss][0], float(self.epsilon)
        return kernels.evaluate(code, epsilon, margins, read_only(y), read_only(weights))


class Steps(NamedTuple):
    """A row moves coefficient j by ``-rate * sizes[j] * slope * (x[j] - centre[j])``."""

    rates: Floats  # one for each batch
    sizes: Floats  # one for each column, then the intercept's
    centre: Floats  # ignored for the columns that the layout holds sparse
    batch_size: int = 1
    reach: int = kernels.PLAIN


@dataclass
class Learner:
    """All that is carried from one epoch to the next. ``x`` is the slopes, then the intercept."""

    x: Floats
    average_from: int = 0  # the row, counting from 1, at which averaging starts; 0 for never
    seen: int = 0
    averaged: int = 0
    total: Floats | float = 0.0  # the sum of x over the averaged rows
    debts: Floats = field(default_factory=lambda: np.zeros((2, 1)))

    @property
    def model(self) -> Floats:
        return np.divide(self.total, self.averaged) if self.averaged else self.x

    def epoch(
        self,
        layout: Layout,
        rows: Rows,
        objective: Objective,
        steps: Steps,
        random: np.random.Generator | None,
    ) -> float:
        """Step once through the layout's rows. Returns the mean of the losses met on the way."""
        count, size = len(layout.chosen), steps.batch_size
        limited = bool(objective.alpha and objective.penalty.has_l1) or objective.penalty.restricted
        state = self._spread_out(layout, objective, steps, limited)
        waiting = max(0, self.average_from - 1 - self.seen) if self.average_from else count
        code, epsilon = LOSSES[objective.loss][0], float(objective.epsilon)
        total, done = 0.0, 0
        for stored, order in layout.pieces(rows, size, random):
            checkpoint()
            rule = Rule(code, epsilon, steps.reach, size, limited, waiting - done)
            rates = steps.rates[done // size : -(-(done + len(order)) // size)]
            total += kernels.sweep(stored, order, rates, rule, state)
            done += len(order)
        self._gather(layout, state, limited, max(0, count - waiting))
        self._penalise_absent(layout, objective, steps)
        self.seen += count
        return total / count

    def _spread_out(
        self, layout: Layout, objective: Objective, steps: Steps, limited: bool
    ) -> State:
        """The kernel's tables. A column that is held dense is left idle in the sparse ones."""
        dense, sparse, penalty = layout.dense_columns, layout.sparse_columns, objective.penalty
        sizes, count = steps.sizes[:-1], len(layout.chosen)
        instalments = np.where(layout.is_dense, 1.0, count / np.maximum(layout.counts, 1.0))
        due = objective.alpha * sizes * instalments
        fields = [self.x[:-1], sizes, due * penalty.l2]
        centre = steps.centre[dense]
        level = self.x[-1] + centre @ self.x[dense] if objective.fit_intercept else 0.0

        table = np.zeros((4, len(dense) + 1))
        table[:3, :-1] = [values[dense] for values in fields]
        table[:2, -1] = level, steps.sizes[-1] * objective.fit_intercept
        sparse_table = np.zeros((len(sparse), 4))
        for position, values in enumerate(fields):
            sparse_table[:, position] = values[sparse]
        idle = layout.is_dense[sparse]
        sparse_table[idle] = 0.0
        if not limited:
            return State(table, np.empty((0, 0)), centre, sparse_table, np.empty((0, 0)))
        self.debts = np.broadcast_to(self.debts, (2, len(sizes))) * np.exp(-count / _DEBT_MEMORY)
        limits = np.vstack([due * penalty.l1, self.debts, penalty.lower, penalty.upper])
        sparse_limits = np.ascontiguousarray(limits.T[sparse])
        sparse_limits[idle] = 0.0
        return State(table, limits.take(dense, axis=1), centre, sparse_table, sparse_limits)

    def _gather(self, layout: Layout, state: State, limited: bool, averaged: int) -> None:
        def in_order(dense: Floats, sparse: Floats) -> Floats:
            x = np.empty(len(self.x))
            x[layout.sparse_columns] = sparse
            x[layout.dense_columns] = dense[:-1]
            x[-1] = dense[-1] - state.centre @ dense[:-1]
            return x

        self.x = in_order(state.dense[COEF], state.sparse[:, COEF])
        if averaged:
            sums = averaged * state.sparse[:, COEF] - state.sparse[:, TALLY]
            self.total = self.total + in_order(state.dense[TALLY], sums)
            self.averaged += averaged
        if limited:
            self.debts[:, layout.sparse_columns] = state.sparse_limits[:, [DOWN, UP]].T
            self.debts[:, layout.dense_columns] = state.dense_limits[[DOWN, UP]]

    def _penalise_absent(self, layout: Layout, objective: Objective, steps: Steps) -> None:
        """A sparse column with no entry in these rows pays the whole epoch's penalty at once."""
        absent = np.flatnonzero((layout.counts == 0) & ~layout.is_dense & (self.x[:-1] != 0))
        if len(absent):
            elapsed = steps.rates.mean() * len(layout.chosen)
            due, penalty = (
                objective.alpha * elapsed * steps.sizes[absent],
                objective.penalty[absent],
            )
            shrunk = self.x[absent] * np.exp(-due * penalty.l2)
            self.x[absent] = penalty.clip(soft_threshold(shrunk, due * penalty.l1))


def soft_threshold(x: Floats, amount: Floats) -> Floats:
    """Move each entry towards zero by ``amount``, stopping there: the L1 penalty's proximal step."""
    return np.asarray(x - np.clip(x, -amount, amount))
