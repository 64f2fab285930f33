"""One linear model, and one epoch of stochastic steps on it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data import Rows
from lineal.data.block import read_only
from lineal.data.threads import checkpoint
from lineal.kernels import stochastic as kernels
from lineal.kernels.dense import aligned_zeros
from lineal.kernels.stochastic import COEF, DOWN, UP, Rule, State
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
_MOST_REGROWTH = 0.05  # what one instalment may give back of a shared decay that was too strong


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
    centre: Floats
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
        count, size, penalty = len(layout.chosen), steps.batch_size, objective.penalty
        limited = bool(objective.alpha and penalty.has_l1) or penalty.restricted
        waiting = max(0, self.average_from - 1 - self.seen) if self.average_from else count
        state = self._state(layout, objective, steps, limited, waiting < count)
        code, epsilon = LOSSES[objective.loss][0], float(objective.epsilon)
        total, done = 0.0, 0
        for stored, order in layout.pieces(rows, size, random):
            checkpoint()
            rule = Rule(code, epsilon, steps.reach, size, limited, waiting - done)
            rates = steps.rates[done // size : -(-(done + len(order)) // size)]
            total += kernels.sweep(stored, order, rates, rule, state)
            done += len(order)

        x = np.append(layout.join(state.dense[COEF, :-1], state.sparse[:, COEF]), 0.0)
        if limited:
            self.debts = layout.join(
                state.dense_limits[[DOWN, UP]], state.sparse_limits.T[[DOWN, UP]]
            )
        if layout.sparse is not None:
            self._settle(x[:-1], layout, objective, steps, state.shared_decay, limited)
        x[-1] = state.dense[COEF, -1] - steps.centre @ x[:-1]
        if waiting < count:
            sums = layout.join(state.dense_sums[:-1], state.sparse_sums)
            self.total = self.total + np.append(sums, state.dense_sums[-1] - steps.centre @ sums)
            self.averaged += count - waiting
        self.x, self.seen = x, self.seen + count
        return total / count

    def _state(
        self, layout: Layout, objective: Objective, steps: Steps, limited: bool, averaging: bool
    ) -> State:
        """The kernel's tables."""
        dense, sparse, penalty = layout.dense_columns, layout.sparse_columns, objective.penalty
        sizes, count = steps.sizes[:-1], len(layout.chosen)
        instalments = count / np.maximum(layout.counts, 1.0)
        decays, shared = objective.alpha * sizes * penalty.l2, 0.0
        if layout.sparse is not None and layout.sparse.n_columns and not (limited or averaging):
            # Instalments are noisy, so share all the decay that they can safely make up for.
            spare = _MOST_REGROWTH / steps.rates.max() / instalments[sparse]
            shared = float(min(decays[sparse].max(), (decays[sparse] + spare).min()))
            decays[sparse] -= shared
        table = np.array([self.x[:-1], sizes, decays * instalments, steps.centre])
        limits = np.empty((0, len(sizes)))
        if limited:
            debts = np.broadcast_to(self.debts, (2, len(sizes))) * np.exp(-count / _DEBT_MEMORY)
            pulls = objective.alpha * sizes * instalments * penalty.l1
            limits = np.vstack([pulls, debts, penalty.lower, penalty.upper])
        intercept = np.zeros((4, 1))
        if objective.fit_intercept:
            intercept[:2, 0] = self.x[-1] + steps.centre @ self.x[:-1], steps.sizes[-1]
        dense_table = np.ascontiguousarray(np.hstack([table[:, dense], intercept]))
        sparse_table = aligned_zeros(table.T[sparse].shape)  # so no column straddles cache lines
        sparse_table[:] = table.T[sparse]
        return State(
            dense_table,
            np.ascontiguousarray(limits[:, dense]),
            np.zeros(dense_table.shape[1]),
            sparse_table,
            np.ascontiguousarray(limits.T[sparse]),
            np.zeros(len(sparse_table)),
            shared,
        )

    def _settle(
        self,
        slopes: Floats,
        layout: Layout,
        objective: Objective,
        steps: Steps,
        shared_decay: float,
        limited: bool,
    ) -> None:
        """Apply the part of the penalty that the sparse columns' entries did not bring."""
        absent, penalty = np.flatnonzero(layout.counts == 0), objective.penalty
        elapsed = steps.rates.mean() * len(layout.chosen)
        due = objective.alpha * elapsed * steps.sizes[absent]
        slopes[absent] *= np.exp(elapsed * shared_decay - due * penalty.l2[absent])
        if limited:  # Centring has moved each column a little since its last entry.
            self.debts[:, absent] += due * penalty.l1[absent]
            paid = -np.clip(slopes, -self.debts[1], self.debts[0])
            self.debts += [paid, -paid]
            slopes[:] = penalty.clip(slopes + paid)


def soft_threshold(x: Floats, amount: Floats) -> Floats:
    """Move each entry ``amount`` towards zero, stopping there: the L1 penalty's proximal step."""
    return np.asarray(x - np.clip(x, -amount, amount))
