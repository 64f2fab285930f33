"""Sparse solutions on many columns: solve on the likely few, then check all in one pass.

Several alphas are solved on one working set and checked together, so that a path of 100 reads X
about 15 times. The next set is chosen by extrapolating each column's gradient.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.data.block import read_only
from lineal.data.round_trip import back_only
from lineal.kernels.optimality import exceeding
from lineal.passes.design import Centring
from lineal.passes.summaries import require_finite
from lineal.solvers.column_engine import ColumnEngine, SweepsCrawl
from lineal.solvers.following import Point, follow
from lineal.solvers.gram_engine import GramEngine
from lineal.solvers.least_squares import LEAST_EIGENVALUE, GrowingMoments
from lineal.solvers.newton import Engine, Goal
from lineal.solvers.problem import Problem, Solutions
from lineal.solvers.quadratic import MAX_GRAM

_LOOK_AHEAD = 8
_STRIDE = 0.6  # alpha falls by no more than this between checks, so that predictions hold
_LEAP = 0.4  # between rough stops, whose solutions nobody asked for
_MARGIN = 0.96  # a column joins when its predicted pull reaches this share of its penalty


class TooManyColumns(Exception):
    """Packing the working set would copy too much of a large X."""


class _Known(NamedTuple):
    """A solution on some columns, and the loss's gradient there for the slopes of all columns."""

    alpha: float
    columns: Array
    x: Floats  # (outputs, len(columns) + 1)
    gradient: Floats  # (outputs, all columns)
    objective: float = np.inf

    def x_on(self, columns: Array) -> Floats:
        if columns is self.columns:
            return self.x.ravel()
        whole = np.zeros((len(self.x), self.gradient.shape[1] + 1))
        whole[:, np.append(self.columns, -1)] = self.x
        return whole[:, np.append(columns, -1)].ravel()

    def on(self, columns: Array) -> Point:
        gradient = np.zeros((len(self.x), len(columns) + 1))
        gradient[:, :-1] = self.gradient[:, columns]
        return Point(self.alpha, self.x_on(columns), gradient.ravel(), self.objective)

    def support(self) -> Array:
        return self.columns[self.x[:, :-1].any(axis=0)]


@dataclass(slots=True)
class _Correlations:
    """The products of the centred columns with each of the targets."""

    centring: Centring

    @property
    def shares_itself(self) -> bool:
        return not self.centring.far

    def __call__(self, rows: Rows) -> Floats:
        total = None
        for tile in [rows] if self.shares_itself and rows.block.is_stored else rows.tiles():
            block, rest = self.centring(tile.block)
            part = back_only(block, tile.y.T)
            total = part if total is None else np.add(total, part, out=total)
        assert total is not None
        if np.count_nonzero(rest):
            for row, target in zip(total, rows.y.sum(axis=0), strict=True):
                row -= target * rest
        return total


def _residuals(problem: Problem, x: Floats, rows: Rows) -> list[Floats]:
    predictor = problem.predictor(x)
    margins = predictor.margins(rows)
    shares = read_only(rows.weights / problem.totals.weight)
    problem.loss.evaluate(margins, rows.y, shares, np.zeros((len(x), 2 + problem.outputs)))
    return [margins.reshape(len(predictor.slopes), -1)]


class WorkingSet:
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self.problem, self.penalty = problem, problem.column_penalty
        self.goal = goal
        self.all_l1 = bool(self.penalty.l1.all())
        self.always = (self.penalty.l1 == 0) & self.penalty.movable & ~self.penalty.bounded
        self.columns: Array = np.empty(0, np.intp)
        self.part = problem
        self.gram: GrowingMoments | None = None
        self.sweeps_crawl = False
        self.engine: Engine | None = None
        self.name = "working set"
        n, p, size = problem.data.n_rows, problem.data.n_columns, problem.data.size
        large = n > p and size.product_cost >= n * p > 3e7 and problem.size <= MAX_GRAM
        self.most = p // 10 if large else p  # Two packed copies exist at the moment of repacking.
        # The early chunks of a multinomial path would otherwise be all overhead.
        cheap = size.product_cost < 2e6
        self.look_ahead = max(3, _LOOK_AHEAD // (1 if cheap else problem.outputs))
        self.stride = _STRIDE
        if size.product_cost < 1e6 and not problem.data.is_dense:  # Each chunk is mostly overhead.
            self.look_ahead, self.stride = 2 * self.look_ahead, 0.75 * _STRIDE
        # Packing a column costs what reading sixteen does, so few columns warrant a small set.
        self.least_room = min(100, max(30, p // 16))

    def solve(self, alphas: Floats, start: Floats) -> Solutions:
        shaped = self.problem.shaped(start)
        support = np.flatnonzero(shaped[:, :-1].any(axis=0))
        self._pack(np.zeros(0, bool), support)
        x = shaped[:, np.append(support, -1)]
        gradient = self._gradients(x.reshape(1, -1))[0]
        require_finite(self.problem.data, gradient)
        top = float(self._pressure(gradient, 1.0)[self.penalty.l1 > 0].max(initial=0.0))
        history = [_Known(max(top, alphas[0]), support, x, gradient)]
        schedule, wanted = _with_waypoints(history[0].alpha, alphas)
        answers: list[tuple[_Known, float, int]] = []
        ahead: list[_Known] = []  # solved on too few columns; good starts and good predictors
        done, stuck = 0, False
        while done < len(schedule):
            chunk = schedule[done : done + self.look_ahead]
            chunk = chunk[chunk >= self.stride * chunk[0] * 1.01]
            self._choose(chunk, history, ahead, stuck)
            solutions = self._solve_chunk(chunk, history, ahead, wanted[done])
            gradients = self._gradients(solutions.x)
            objectives = np.inf + chunk if solutions.objectives is None else solutions.objectives
            found = zip(chunk, self.part.shaped(solutions.x), gradients, objectives, strict=True)
            known = [_Known(alpha, self.columns, *rest) for alpha, *rest in found]
            good = self._count_good(chunk, gradients) if wanted[done] or len(chunk) > 1 else 1
            for i in np.flatnonzero(wanted[done : done + good]):
                slim = known[i]._replace(gradient=np.empty(0))
                answers.append((slim, solutions.gaps[i], solutions.steps[i]))
            history, ahead = [*history, *known[:good]][-2:], known[good:]
            done, stuck = done + good, good == 0
        return _gather(answers)

    def _threshold(self, alpha: float) -> Floats:
        """The pull that moves each column from zero: its L1 penalty, or failing that, rounding."""
        if alpha > 0 and self.all_l1:
            return alpha * self.penalty.l1
        rounding = 1e-13 * np.sqrt(self.problem.spread[1] * self.problem.target_variance) + 1e-300
        return np.maximum(alpha * self.penalty.l1, rounding)

    def _pressure(
        self, gradient: Floats, alpha: float, columns: Array | slice = slice(None)
    ) -> Floats:
        """Each zero column's pull as a multiple of its threshold: above 1, it should move."""
        slopes = gradient[:, columns]
        pull = (
            self.penalty[columns].pull(np.zeros(1), slopes)
            if self.penalty.restricted
            else np.abs(slopes)
        )
        return np.asarray(
            (pull[0] if len(pull) == 1 else pull.max(axis=0)) / self._threshold(alpha)[columns]
        )

    def _count_good(self, chunk: Floats, gradients: Floats) -> int:
        """How many of the chunk's first solutions no column left out would improve."""
        flat, least = gradients.reshape(-1, gradients.shape[2]), self._threshold(chunk[-1])
        least[self.columns] = np.inf
        suspects = np.empty(len(least) + 1, np.intp)
        suspects = suspects[: exceeding(flat, least, suspects)]
        for i, alpha in enumerate(chunk if len(suspects) else ()):
            if self._pressure(gradients[i], alpha, suspects).max() > 1 + 1e-9:
                return i
        return len(chunk)

    def _choose(
        self, chunk: Floats, history: list[_Known], ahead: list[_Known], stuck: bool
    ) -> None:
        """Pack the columns that are in use, and those likeliest to be needed by the chunk's end."""
        trail = [*history, *ahead]
        before, last = trail[-2:][0], trail[-1]
        gradient = last.gradient
        if before.alpha > last.alpha > chunk[-1]:
            onward = (last.alpha - chunk[-1]) / (before.alpha - last.alpha)
            gradient = gradient + min(onward, 3 * _LOOK_AHEAD) * (gradient - before.gradient)
        pressure = self._pressure(gradient, chunk[-1])
        for known in ahead[:1] + ahead[1:][-1:]:
            pressure = np.maximum(pressure, self._pressure(known.gradient, known.alpha))
        keep = self.always.copy()
        for known in [history[-1], *ahead]:
            keep[known.support()] = True
        active = int(keep.sum())
        # Dropping columns costs a copy of the Gram matrix, and after a failed check could cycle.
        if stuck or len(self.columns) < 1.5 * active + 100:
            keep[self.columns] = True
        likely = np.flatnonzero((pressure > _MARGIN) & ~keep)
        if len(likely) > (room := self.least_room + active):
            likely = likely[np.argpartition(pressure[likely], -room)[-room:]]
        keep[likely] = True
        kept = keep[self.columns]
        keep[self.columns] = False
        if keep.any() or not kept.all():
            self._pack(kept, np.flatnonzero(keep))

    def _pack(self, kept: Array, new: Array) -> None:
        earlier = (self.part.data, kept) if len(kept) else None
        self.columns = np.concatenate([self.columns[kept], new])
        if len(self.columns) > self.most:
            raise TooManyColumns
        self.part, self.engine = self.problem.select(self.columns, earlier), None

    def _solve_chunk(
        self, chunk: Floats, history: list[_Known], ahead: list[_Known], exact: bool
    ) -> Solutions:
        part, columns = self.part, self.columns
        patience = _patience(part, len(chunk))
        use_gram = (
            (self.sweeps_crawl and patience < np.inf)
            or patience < 1
            or not ColumnEngine.suits(part)
        )
        if use_gram and part.loss.quadratic:
            self.gram = self.gram or GrowingMoments(self.problem)
            if self.gram.columns is not columns:
                self.gram.update(part, columns)
            self.name = "working set, moments"
            least = LEAST_EIGENVALUE if self.goal.vouch else 0.0
            return self.gram.solve(chunk, history[-1].x_on(columns), least)
        self.gram = None
        if self.engine is None:
            self.engine = GramEngine(part) if use_gram else ColumnEngine(part, patience)
        self.name = f"working set, {self.engine.name}"
        guesses = np.array([known.x_on(columns) for known in ahead]) if ahead else None
        goal = self.goal if exact or len(chunk) > 1 else self.goal._replace(tol=1e-2)
        try:
            return follow(
                self.engine, chunk, [known.on(columns) for known in history], goal, guesses
            )
        except SweepsCrawl:
            self.sweeps_crawl, self.engine = True, None
            return self._solve_chunk(chunk, history, ahead, exact)

    def _gradients(self, x: Floats) -> Floats:
        """The gradient on every column, at points on the packed columns."""
        problem, part = self.problem, self.part
        pieces = part.data.reduce(partial(_residuals, part, x), part.pass_cost(len(x)))
        residuals = pieces[0] if len(pieces) == 1 else np.hstack(pieces)
        as_target = problem.data.map(lambda rows: rows._replace(y=residuals.T))
        task = _Correlations(problem.centring)
        gradients = as_target.reduce(task, problem.pass_cost(len(x)))
        return gradients.reshape(len(x), problem.outputs, -1)


def _patience(part: Problem, n_alphas: int) -> float:
    """The cost of one chunk with a Gram matrix and its factor, over its usual cost by sweeps."""
    size, data = part.size, part.data.size
    if size > min(MAX_GRAM // 2, max(2000, data.product_cost**0.5)):  # It must not dwarf the data.
        return np.inf
    # Dense columns tend to be correlated, which costs many sweeps; sparse ones seldom are.
    dense = data.product_cost <= 1.5 * data.n_rows * data.n_columns < 3 * data.product_cost
    sweeps = n_alphas * ((80 if dense else 8) * data.product_cost * part.outputs + 3e6)
    face = 0.6 * size / part.outputs**0.5
    updates = n_alphas * 12 * face * size
    if part.loss.quadratic:
        refactors = n_alphas / 3 if part.column_penalty.l2.any() else 0.3
        return float((0.3 * data.gram_cost + refactors * face**3 / 40 + updates) / sweeps)
    return float((2.5 * (part.hessian_cost + face**3 / 40) + 2 * updates) / sweeps)


def _with_waypoints(top: float, alphas: Floats) -> tuple[Floats, Array]:
    """The alphas, with rough stops inserted in long falls; and which of them were asked for."""
    schedule: list[float] = []
    for alpha in alphas:
        while top * _LEAP**1.4 > alpha > 0 and len(schedule) < len(alphas) + 30:
            schedule.append(top := top * _LEAP)
        schedule.append(top := alpha)
    return np.array(schedule), np.isin(schedule, alphas)


def _gather(answers: list[tuple[_Known, float, int]]) -> Solutions:
    knowns, gaps, steps = zip(*answers, strict=True)
    columns = np.unique(np.concatenate([known.support() for known in knowns]))
    x = np.zeros((len(knowns), len(knowns[0].x), len(columns) + 1))
    for row, known in zip(x, knowns, strict=True):
        used = np.flatnonzero(known.x[:, :-1].any(axis=0))
        row[:, np.searchsorted(columns, known.columns[used])] = known.x[:, used]
        row[:, -1] = known.x[:, -1]
    return Solutions(x.reshape(len(x), -1), np.array(gaps), np.array(steps), columns)
