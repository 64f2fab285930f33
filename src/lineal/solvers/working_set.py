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
from lineal.kernels.optimality import count_good, raise_pressures
from lineal.passes.design import Centring
from lineal.passes.summaries import require_finite
from lineal.solvers import small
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
_ROUGH = 1e-2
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


def _loss_slopes(problem: Problem, x: Floats, rows: Rows) -> list[Floats]:
    predictor = problem.predictor(x)
    margins = predictor.margins(rows)
    shares = read_only(rows.weights / problem.totals.weight)
    problem.loss.evaluate(margins, rows.y, shares, np.zeros((len(x), 2 + problem.outputs)))
    return [margins.reshape(len(predictor.slopes), -1)]


class WorkingSet:
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self.problem, self.penalty = problem, problem.column_penalty
        self.goal = goal
        self.always = (self.penalty.l1 == 0) & self.penalty.movable & ~self.penalty.bounded
        self.columns: Array = np.empty(0, np.intp)
        self.position = np.full(problem.data.n_columns, -1)  # of each column among those packed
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
        self.stride, self.leap = _STRIDE, _LEAP if size.product_cost > 3e6 else 0.6 * _LEAP
        if size.product_cost < 1e6 and not problem.data.is_dense:  # Each chunk is mostly overhead.
            self.look_ahead, self.stride = 2 * self.look_ahead, 0.75 * _STRIDE
        # Packing a column costs what reading sixteen does, so few columns warrant a small set.
        self.least_room = min(100, max(30, p // 16))

    def solve(self, alphas: Floats, start: Floats) -> Solutions:
        problem, shaped = self.problem, self.problem.shaped(start)
        # A column without an L1 penalty moves at any pull beyond rounding.
        self.floors = np.full(len(self.position), 1e-300)
        if not (alphas[-1] > 0 and self.penalty.l1.all()):
            self.floors += 1e-13 * np.sqrt(problem.spread[1] * problem.target_variance)
        self._pack(np.zeros(0, bool), np.flatnonzero(shaped[:, :-1].any(axis=0)))
        x = shaped[:, np.append(self.columns, -1)]
        gradient = np.ascontiguousarray(self._gradients(x.reshape(1, -1)))
        require_finite(problem.data, gradient)
        pressure = np.zeros(len(self.position))
        raise_pressures(gradient, gradient, 0.0, 1.0, self.penalty.table, self.floors, pressure)
        top = float(pressure[self.penalty.l1 > 0].max(initial=0.0))
        history = [_Known(max(top, alphas[0]), self.columns, x, gradient)]
        schedule, wanted = _with_waypoints(history[0].alpha, alphas, self.leap)
        answers: list[Solutions] = []
        ahead: list[_Known] = []  # solved on too few columns; good starts and good predictors
        done, failures = 0, 0
        while done < len(schedule):
            chunk = schedule[done : done + self.look_ahead]
            chunk = chunk[chunk >= self.stride * chunk[0] * 1.01]
            # With candidates left out, the check is all but sure to fail, so a rough fit will do.
            crowded = self._choose(chunk, history, ahead, failures)
            rough = len(chunk) == 1 and (crowded or not wanted[done])
            found = self._solve_chunk(chunk, history, ahead, rough)
            gradients, good = self._gradients(found.x), 1
            if wanted[done] or len(chunk) > 1:
                packed = self.position >= 0
                good = count_good(gradients, chunk, self.penalty.table, self.floors, packed)
                good = 0 if rough and not found.gaps[0] <= self.goal.tol else good
            if len(asked := wanted[done : done + good].nonzero()[0]):
                answers.append(
                    Solutions(found.x[asked], found.gaps[asked], found.steps[asked], self.columns)
                )
            points = self.part.shaped(found.x)
            gradients = gradients.reshape(len(chunk), problem.outputs, -1)
            objectives = np.inf + chunk if found.objectives is None else found.objectives
            known = [
                _Known(chunk[i], self.columns, points[i], gradients[i].copy(), objectives[i])
                for i in range(max(0, good - 2), len(chunk))
            ]
            del gradients  # The next pass can then have its memory, which is slow to get anew.
            history, ahead = [*history, *known[: min(good, 2)]][-2:], known[min(good, 2) :]
            done, failures = done + good, 0 if good else failures + 1
        return _gather(answers, problem.outputs)

    def _x(self, known: _Known) -> Floats:
        """A solution on the packed columns, less what it had on any others."""
        if known.columns is self.columns:
            return known.x.ravel()
        x = np.zeros((len(known.x), len(self.columns) + 1))
        x[:, self.position[known.columns]] = known.x[:, :-1]
        x[:, -1] = known.x[:, -1]
        return x.ravel()

    def _point(self, known: _Known) -> Point:
        gradient = np.zeros((len(known.x), len(self.columns) + 1))
        gradient[:, :-1] = known.gradient[:, self.columns]
        return Point(known.alpha, self._x(known), gradient.ravel(), known.objective)

    def _choose(
        self, chunk: Floats, history: list[_Known], ahead: list[_Known], failures: int
    ) -> bool:
        """Pack the columns that are in use, and those likeliest to be needed by the chunk's end.

        Returns whether many likely ones had to be left out.
        """
        trail, pressure = [*history, *ahead], np.zeros(len(self.position))
        before, last, onward = trail[-2:][0], trail[-1], 0.0
        if before.alpha > last.alpha > chunk[-1]:
            onward = min((last.alpha - chunk[-1]) / (before.alpha - last.alpha), 3 * _LOOK_AHEAD)
        forecasts = [(last.gradient, before.gradient, onward, chunk[-1])]
        forecasts += [(k.gradient, k.gradient, 0.0, k.alpha) for k in ahead[:1] + ahead[1:][-1:]]
        for gradient, earlier, beyond, alpha in forecasts:
            raise_pressures(
                gradient, earlier, beyond, alpha, self.penalty.table, self.floors, pressure
            )
        keep = self.always.copy()
        for known in [history[-1], *ahead]:
            keep[known.support()] = True
        active = np.count_nonzero(keep)
        # Dropping columns costs a copy of the Gram matrix, and after a failed check could cycle.
        stuck = failures > (0 if self.problem.loss.quadratic or len(chunk) > 1 else 5)
        if stuck or len(self.columns) < 1.5 * active + (30 if failures else 100):
            keep[self.columns] = True
        likely = (pressure > _MARGIN).nonzero()[0]
        likely = likely[~keep[likely]]
        room = self.least_room + active
        crowded = len(likely) > 1.5 * room
        if len(likely) > room:
            likely = likely[pressure[likely].argpartition(-room)[-room:]]
        keep[likely] = True
        kept = keep[self.columns]
        keep[self.columns] = False
        if len(new := keep.nonzero()[0]) or np.count_nonzero(kept) < len(kept):
            self._pack(kept, new)
        return bool(crowded)

    def _pack(self, kept: Array, new: Array) -> None:
        earlier = (self.part.data, kept) if len(kept) else None
        self.position[self.columns] = -1
        self.columns = np.concatenate([self.columns[kept], new])
        self.position[self.columns] = np.arange(len(self.columns))
        if len(self.columns) > self.most:
            raise TooManyColumns
        self.part, self.engine = self.problem.select(self.columns, earlier), None

    def _solve_chunk(
        self, chunk: Floats, history: list[_Known], ahead: list[_Known], rough: bool
    ) -> Solutions:
        part, columns = self.part, self.columns
        goal = self.goal._replace(tol=_ROUGH) if rough else self.goal
        if (found := self._solve_compiled(chunk, history, ahead, goal)) is not None:
            return found
        patience = _patience(part, len(chunk))
        use_gram = (
            (self.sweeps_crawl and patience < np.inf)
            or patience < 1
            or not ColumnEngine.suits(part)
        )
        if use_gram and part.loss.quadratic:
            self.gram = self.gram or GrowingMoments(self.problem)
            if self.gram.columns is not columns:
                self.gram.update(part, columns, self.position[self.gram.columns] >= 0)
            self.name = "working set, moments"
            least = LEAST_EIGENVALUE if self.goal.vouch else 0.0
            return self.gram.solve(chunk, self._x(history[-1]), least)
        self.gram = None
        if self.engine is None:
            self.engine = GramEngine(part) if use_gram else ColumnEngine(part, patience)
        self.name = f"working set, {self.engine.name}"
        guesses = np.array([*map(self._x, ahead)]) if ahead else None
        try:
            return follow(self.engine, chunk, [*map(self._point, history)], goal, guesses)
        except SweepsCrawl:
            self.sweeps_crawl, self.engine = True, None
            return self._solve_chunk(chunk, history, ahead, rough)

    def _solve_compiled(
        self, chunk: Floats, history: list[_Known], ahead: list[_Known], goal: Goal
    ) -> Solutions | None:
        last = (ahead or history[-1:])[0]
        in_use = 30 + 3 * int(np.count_nonzero(last.x)) // 2
        if not (
            chunk[-1] > 0 and goal.max_iter is None and small.suits(self.part, len(chunk), in_use)
        ):
            return None
        known, alphas = self._x(last), chunk
        if len(chunk) > 1 and history[0].alpha > history[-1].alpha > chunk[0]:
            known = np.array([*map(self._x, history)])
            alphas = np.concatenate([[point.alpha for point in history], chunk])
        self.name, self.engine = "working set, compiled newton", None
        return small.solve(self.part, alphas, known, goal.tol, polish=False)

    def _gradients(self, x: Floats) -> Floats:
        """The gradient on every column, for each output of some points on the packed ones."""
        problem, part = self.problem, self.part
        pieces = part.data.reduce(partial(_loss_slopes, part, x), part.pass_cost(len(x)))
        residuals = pieces[0] if len(pieces) == 1 else np.hstack(pieces)
        as_target = problem.data.map(lambda rows: rows._replace(y=residuals.T))
        task = _Correlations(problem.centring)
        return as_target.reduce(task, problem.pass_cost(len(x)))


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


def _with_waypoints(top: float, alphas: Floats, leap: float) -> tuple[Floats, Array]:
    """The alphas, with rough stops inserted in long falls; and which of them were asked for."""
    schedule, wanted = list[float](), []
    for alpha in alphas.tolist():
        while top * leap**1.4 > alpha > 0 and len(schedule) < len(alphas) + 30:
            schedule.append(top := top * leap)
        wanted.append(len(schedule))
        schedule.append(top := alpha)
    return np.array(schedule), np.bincount(wanted) > 0


def _gather(parts: list[Solutions], outputs: int) -> Solutions:
    """The parts end to end, on the columns that any of them uses."""
    shaped = [part.x.reshape(len(part.x), outputs, -1) for part in parts]
    used = [np.flatnonzero(x[:, :, :-1].any(axis=(0, 1))) for x in shaped]
    names = [np.asarray(part.columns)[own] for part, own in zip(parts, used, strict=True)]
    columns, top = np.unique(np.concatenate(names)), 0
    whole = np.zeros((sum(map(len, shaped)), outputs, len(columns) + 1))
    for x, own, name in zip(shaped, used, names, strict=True):
        rows, top = whole[top : top + len(x)], top + len(x)
        rows[:, :, columns.searchsorted(name)], rows[:, :, -1] = x[:, :, own], x[:, :, -1]
    gaps, steps = (np.concatenate([part[field] for part in parts]) for field in (1, 2))
    return Solutions(whole.reshape(top, -1), gaps, steps, columns)
