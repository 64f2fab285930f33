"""Newton steps by coordinate descent on resident columns: no Gram matrix, however large the face.

Sweeps find which coefficients are zero. Where they crawl, as on correlated columns, conjugate
gradients on that face take over.
"""

from dataclasses import dataclass, replace

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data.block import read_only
from lineal.data.rows import THREADED_COST
from lineal.data.threads import checkpoint, run_each
from lineal.kernels import coordinates
from lineal.solvers.newton import Engine, Step
from lineal.solvers.problem import Evaluation, Problem

_GUARD = 4.0  # The Hessian is exact; this allows for the inner solve stopping early.
_MAX_ROUNDS = 400


class SweepsCrawl(Exception):
    """Sweeps have cost more than a Gram matrix would have."""


@dataclass(order=True)
class _Pace:
    """What sweeps have shown about these columns."""

    crawls: bool = False
    rate: float = 1.0  # one sweep's gain over the previous one's


class ColumnEngine(Engine):
    name = "coordinate descent"
    batch = 2  # A sweep is serial, so each alpha gets a thread.

    @staticmethod
    def suits(problem: Problem) -> bool:
        """Sparse columns stay uncentred, which needs an intercept to make up the difference."""
        return problem.fit_intercept or not problem.centring.centre.any()

    def __init__(self, problem: Problem, patience: float = np.inf) -> None:
        """Gives up on a step that takes ``patience`` times the usual number of sweeps."""
        super().__init__(problem)
        self.most_sweeps = 30 * patience
        assert problem.data.resident is not None
        self.rows = problem.data.resident
        block, self.rest = self.rows.block.materialise().subtract(problem.centring.centre)
        starts, indices, values = block.by_column()
        self.starts, self.values = read_only(starts), read_only(values)
        self.indices = None if indices is None else read_only(indices)
        self.pace, self.calls = _Pace(), 0

    def step(self, x: Floats, at: Evaluation, alphas: Floats, enough: Floats) -> Step:
        self.calls += 1

        def solve(i: int) -> tuple[Floats, float, float, _Pace]:
            model = _Model(self, x[i : i + 1], at.gradient[i], float(alphas[i]))
            random, pace = np.random.default_rng([self.calls, i]), replace(self.pace)
            gain, finished = self._solve(model, float(enough[i]) / (10 * _GUARD), pace, random)
            return model.point(), gain, gain * _GUARD if finished else np.inf, pace

        threaded = self.problem.data.size.product_cost > THREADED_COST / 4
        found = run_each(solve, range(len(x))) if threaded else map(solve, range(len(x)))
        points, gains, gaps, paces = zip(*found, strict=True)
        self.pace = max(paces)
        return Step(np.array(points), at.gradient, np.array(gains), np.array(gaps))

    def _solve(
        self, model: "_Model", accuracy: float, pace: _Pace, random: np.random.Generator
    ) -> tuple[float, bool]:
        """Minimise the model. Returns the gain, and whether what is left is known to be small."""
        # Far from the optimum a rough step will do, unless the model is the objective itself.
        forcing = 0.0 if self.problem.loss.quadratic else 1e-3
        total, previous, polished = model.intercept_gain, np.inf, False
        for _ in range(_MAX_ROUNDS):
            checkpoint()
            if model.sweeps > self.most_sweeps:
                raise SweepsCrawl
            gain = max(0.0, model.sweep(random.permutation(model.live)))
            total += gain
            # Where sweeps crawl, a small gain says little about what is left.
            enough = max(accuracy / (300 if pace.crawls else 1), forcing * total)
            if previous < np.inf:
                pace.rate = gain / previous
                pace.crawls |= pace.rate > 0.55 and gain > 0.01 * enough
            brisk = pace.rate < 0.4 and not pace.crawls
            if gain == 0 or (gain <= enough and (polished or brisk)):
                return total, True
            if pace.crawls or (previous < np.inf and not brisk):
                gain, polished = model.conjugate_gradients(max(enough, 1e-2 * gain), enough)
                total, previous = total + gain, np.inf
            else:
                previous, polished = gain, False
        return total, False


class _Model:
    """The quadratic model at one point, over the coordinates that may move from it."""

    def __init__(self, engine: ColumnEngine, point: Floats, gradient: Floats, alpha: float) -> None:
        problem, rows = engine.problem, engine.rows
        penalty, outputs, n = problem.penalty, problem.outputs, rows.block.n_rows
        margins = (
            np.zeros((1, n))
            if problem.loss.quadratic
            else problem.predictor(point).margins(rows)[0]
        )
        diagonal, self.coupling = problem.loss.curvature(
            margins, rows.weights / problem.totals.weight
        )
        self.problem, self.engine, self.anchor = problem, engine, point[0]
        near = penalty.movable & (
            (self.anchor != 0) | (penalty.pull(self.anchor, gradient) >= 0.85 * alpha * penalty.l1)
        )
        problem.shaped(near)[:, -1] = False
        self.chosen = np.flatnonzero(near)
        output, column = np.divmod(self.chosen, problem.data.n_columns + 1)
        cross, response = np.zeros((2, len(column), outputs))
        self.quadratic = coordinates.Quadratic(
            engine.starts,
            engine.values,
            column,
            output,
            diagonal,
            cross,
            response,
            np.zeros((outputs, n)),
            np.zeros(n),
            np.zeros(outputs),
        )
        self.table = np.empty((6, len(column)))
        self.table[2:] = penalty.table[:, self.chosen]
        self.table[2:4] *= alpha
        own = self.table[1]
        coordinates.measure(self.quadratic, engine.indices, self.coupling, own)

        # The stored columns lack `rest` of their centring, which the intercept makes up for.
        among = np.diag(diagonal.sum(axis=1))
        among -= 0 if self.coupling is None else self.coupling @ self.coupling.T
        inverse = np.linalg.pinv(among, hermitian=True, rtol=1e-13) if outputs > 1 else 1 / among
        intercept_slopes, raw = problem.shaped(gradient)[:, -1], own.copy()
        self.lean = np.zeros((len(column), outputs))
        self.lean[np.arange(len(column)), output] = engine.rest[column]
        self.intercept_step = -inverse @ intercept_slopes * problem.fit_intercept
        self.intercept_gain = -float(self.intercept_step @ intercept_slopes) / 2
        response[:] = cross @ inverse * problem.fit_intercept
        self.table[0] = gradient[self.chosen] + (self.lean - response) @ intercept_slopes
        own -= (response * cross).sum(axis=1)
        self.live = np.flatnonzero(own > 1e-13 * raw)
        self.x, self.sweeps = self.anchor[self.chosen], 0

    def _product(
        self, face: Array, move: Floats, n_slopes: int, quadratic: coordinates.Quadratic
    ) -> Floats:
        slopes, self.sweeps = np.empty(n_slopes), self.sweeps + 1
        coordinates.product(quadratic, self.engine.indices, self.coupling, face, move, slopes)
        return slopes

    def sweep(self, order: Array) -> float:
        self.sweeps += 1
        return coordinates.sweep(
            self.quadratic, self.engine.indices, self.coupling, order, self.x, self.table
        )

    def _hessian_times(self, face: Array, move: Floats) -> Floats:
        blank = self.quadratic._replace(
            pull=0 * self.quadratic.pull,
            shared=0 * self.quadratic.shared,
            shift=0 * self.quadratic.shift,
        )
        return np.asarray(self._product(face, move, len(face), blank) + self.table[3, face] * move)

    def conjugate_gradients(self, rough: float, enough: float) -> tuple[float, bool]:
        """Descend on the present face. Returns the gain, and whether its minimum was reached."""
        slope, own, l1, l2, lower, upper = self.table[:, self.live]
        x = self.x[self.live]
        inside = (lower < x) & (x < upper) & ((x != 0) | (l1 == 0))
        face, x, diagonal = self.live[inside], x[inside], (own + l2)[inside]
        floor = np.where((l1 > 0)[inside] & (x > 0), np.maximum(lower[inside], 0), lower[inside])
        ceiling = np.where((l1 > 0)[inside] & (x < 0), np.minimum(upper[inside], 0), upper[inside])
        first = slope[inside] + self._product(face, x[:0], len(face), self.quadratic)
        first += l2[inside] * x + l1[inside] * np.sign(x)
        residual, move = -first, np.zeros(len(face))
        direction, gains = residual / diagonal, [np.inf] * 3
        size, solved = residual @ direction, False
        while size > 0 and len(gains) < 200:
            checkpoint()
            image = self._hessian_times(face, direction)
            if not (curvature := direction @ image) > 0:
                break
            move += size / curvature * direction
            residual -= size / curvature * image
            gains.append(size * size / curvature / 2)
            crossed = bool(((x + move < floor) | (x + move > ceiling)).any())
            recent = sum(gains[-max(2, len(gains) // 4) :])
            if solved := recent <= enough:
                break
            if crossed and (recent <= rough or len(gains) > 16):
                break
            size, old = residual @ (residual / diagonal), size
            direction = residual / diagonal + size / old * direction
        for length in (1.0, 0.5, 0.2, 0.05, 0.01):
            target = np.clip(x + length * move, floor, ceiling)
            whole = length == 1 and (target == x + move).all()
            change = target - x
            gain = (
                sum(gains[3:])
                if whole
                else -change @ (first + self._hessian_times(face, change) / 2)
            )
            if gain >= 0:
                self._product(face, change, 0, self.quadratic)
                self.x[face] = target
                return float(gain), (solved or size == 0) and (whole or sum(gains[3:]) <= enough)
        return 0.0, solved and sum(gains[3:]) <= enough

    def point(self) -> Floats:
        point = self.anchor.copy()
        point[self.chosen] = self.x
        if self.problem.fit_intercept:
            follow = (self.x - self.anchor[self.chosen]) @ self.lean + self.quadratic.shift
            self.problem.shaped(point)[:, -1] += self.intercept_step + follow
        return np.asarray(point)
