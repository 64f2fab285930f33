"""One linear model, and its epochs of stochastic steps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.data.rows import spread_evenly
from lineal.data.threads import checkpoint
from lineal.errors import InputError
from lineal.kernels.dense import aligned_zeros
from lineal.kernels.stochastic.epochs import advance, judge
from lineal.kernels.stochastic.state import (
    DIVERGED,
    RUN,
    RUNNING,
    SIZED,
    STALLED,
    Facts,
    Model,
    Plan,
    Run,
    Tables,
)
from lineal.passes.design import Centring
from lineal.solvers.stochastic.eigenvalue import largest_eigenvalue
from lineal.solvers.stochastic.layout import Layout

_UNINTERRUPTED = 5e7  # the cost of the epochs in one compiled call, which is deaf to Ctrl-C
_NO_TOTAL, _NO_DEBTS = np.empty(0), np.empty((2, 0))


class Course(NamedTuple):
    """What all the models of one call share."""

    plan: Plan
    layout: Layout
    facts: Facts

    @classmethod
    def of(
        cls, plan: Plan, layout: Layout, moments: Floats, centre: Floats, penalty: Floats
    ) -> "Course":
        facts = Facts(layout.places, layout.all_counts(), moments, centre, penalty)
        return cls(plan, layout, facts)

    def tables(self) -> Tables:
        """Working memory for one model. Steps that are not preconditioned have a size of 1."""
        plan, width, count = self.plan, self.layout.width, len(self.layout.places)
        sizes = (np.empty if plan.preconditioned else np.ones)(len(self.facts.centre) + 1)
        sizes[-1] = plan.fit_intercept
        # No vector of dense columns, and no sparse column, straddles two cache lines.
        padded = -(-width // 8) * 8
        memory = aligned_zeros((4 * (padded + count - width),))
        return Tables(
            sizes,
            np.empty(-(-plan.length // plan.batch_size)),
            np.empty(plan.length * plan.shuffle, np.intp),
            memory[: 4 * padded].reshape(4, padded),
            memory[4 * padded :],
            np.empty((5, width * plan.limited)),
            np.empty(((count - width) * plan.limited, 5)),
            np.empty(count if plan.average_from else 0),
        )


class Learner(NamedTuple):
    """All that a model carries from one batch to the next."""

    model: Model
    run: Run

    @classmethod
    def at(cls, x: Floats, plan: Plan, seed: int, width: int) -> "Learner":
        """A new model that starts at x, which it will overwrite. The data has ``width`` columns."""
        run = np.zeros(1, RUN)[0]
        run["seed"], run["width"], run["loss"] = seed, width, 1.0
        return cls(_equipped(plan, x), run)

    def resumed(self, plan: Plan, x: Floats | None) -> "Learner":
        """A copy to go on with. Given an x, it moves there and forgets its average."""
        run = self.run.copy()
        if x is None:
            return Learner(_equipped(plan, *(part.copy() for part in self.model)), run)
        run["averaged"] = 0
        return Learner(_equipped(plan, x), run)

    @property
    def x(self) -> Floats:
        """The slopes, then the intercept; their averages, once averaging has started."""
        averaged = self.run["averaged"]
        return self.model.total / averaged if averaged else self.model.x

    @property
    def stalled(self) -> bool:
        """Whether the epochs ended because they had stopped helping."""
        return bool(self.run["status"] == STALLED)

    @property
    def diverged(self) -> bool:
        return bool(self.run["status"] == DIVERGED)

    def begin(self, rows: Rows, count: int, tol: float, ceiling: float) -> None:
        """Take on a batch. ``tol`` may be NaN, and a mean loss over ``ceiling`` is divergence."""
        run, weight = self.run, count if rows.weight is None else rows.weight.sum()
        if not weight:
            raise InputError("class_weight leaves these rows no weight; give a class some")
        run["weight"] += weight
        run["rows"] += count
        run["status"], run["epoch"], run["setbacks"] = RUNNING, 0, 0
        run["tol"], run["ceiling"], run["best"], run["slowing"] = tol, ceiling, np.inf, 1.0

    def epochs(self, course: Course, rows: Rows, tables: Tables, watched: bool) -> Iterator[int]:
        """Run until the plan says stop. Gives the count now and then, or always if ``watched``."""
        (plan, layout, facts), (model, run) = course, self
        probe, stride = None, 1
        if plan.gauged:
            counted = layout.chosen if rows.weight is None else rows.counted()
            probe = layout.stored(rows, counted[spread_evenly(256, len(counted))])
        if not (watched or plan.scored or plan.crowded):
            cost = layout.block.product_cost + 100 * plan.length + 1e4
            stride = max(1, int(_UNINTERRUPTED / cost)) if layout.whole else 1
        while run["status"] == RUNNING:
            seed = [run["seed"], run["seen"]] if plan.shuffle else None
            for chosen in layout.pieces(plan.batch_size, seed):
                checkpoint()
                piece = layout.stored(rows, chosen)
                arguments = plan, run, facts, model, tables, *piece, *(probe or piece), stride
                advance(*arguments)
                if run["status"] == SIZED:
                    run["crowding"] = _crowding(layout, facts.centre, tables.sizes)
                    advance(*arguments)
            yield int(run["epoch"])

    def judge(self, plan: Plan, score: float) -> None:
        """End an epoch of a scored plan."""
        judge(plan, self.run, -score)

    def widened(self, places: Array, width: int) -> "Learner":
        """The same model with its columns at ``places``, among ``width``."""
        (x, total, debts), ends = self.model, np.append(places.view(np.intp), width)
        x = spread_out(x, ends, width + 1)
        total = spread_out(total, ends, width + 1) if total.size else total
        debts = spread_out(debts, places, width) if debts.size else debts
        return Learner(Model(x, total, debts), self.run)


def _equipped(plan: Plan, x: Floats, total: Floats = _NO_TOTAL, debts: Floats = _NO_DEBTS) -> Model:
    """A model with the arrays that the plan uses."""
    return Model(
        x,
        np.zeros(len(x)) if plan.average_from and not total.size else total,
        np.zeros((2, len(x) - 1)) if plan.limited and not debts.size else debts,
    )


def spread_out(values: Array, places: Array, width: int) -> Array:
    """Zeros, with the columns of ``values`` at ``places``."""
    out = np.zeros((*values.shape[:-1], width), values.dtype)
    out[..., places.view(np.intp)] = values
    return out


def _crowding(layout: Layout, centre: Floats, sizes: Floats) -> float:
    """The largest eigenvalue of the preconditioned second moments, from a sample of the rows."""
    block = layout.block.take(layout.chosen[spread_evenly(512, len(layout.chosen))]).materialise()
    roots, centring = np.sqrt(sizes), Centring(centre)

    def product(vector: Floats) -> Floats:
        x = roots * vector
        margins = block.times(x[None, :-1], x[-1:] - x[:-1] @ centre)
        return np.asarray(roots * centring.pull_back(block, margins)[0] / block.n_rows)

    return largest_eigenvalue(product, len(sizes), tolerance=0.02)
