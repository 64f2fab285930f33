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
from lineal.kernels.optimality import fragility
from lineal.solvers.newton import Damping, Engine, Step
from lineal.solvers.problem import Evaluation, Problem
from lineal.solvers.walls import usual_curvature

_GUARD = 4.0  # The Hessian is exact; this allows for the inner solve stopping early.
_FORCING = 1e-3  # far from the optimum, a step may leave this share of its gain
_MARGIN = 4.0  # the inner solve is this much more accurate than the goal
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
        self.shares = read_only(self.rows.weights / problem.totals.weight)
        self.pace, self.damping = _Pace(), Damping()
        self.margins: dict[bytes, Floats] = {}  # at the points last evaluated

    def evaluate(self, x: Floats, alphas: Floats) -> Evaluation:
        at = self.problem.evaluate(x, keep_margins=True)
        assert at.margins is not None
        self.margins = {point.tobytes(): part for point, part in zip(x, at.margins, strict=True)}
        return at

    def step(self, x: Floats, at: Evaluation, alphas: Floats, enough: Floats) -> Step:
        def solve(i: int) -> tuple[Floats, float, float, _Pace]:
            margins, pace = self.margins[x[i].tobytes()], replace(self.pace)
            extra = self.damping.curvature(float(at.loss[i]))
            model = _Model(self, x[i], margins, at.gradient[i], float(alphas[i]), extra)
            gain, finished = self._solve(model, float(enough[i]) / (_MARGIN * _GUARD), pace)
            point = model.point()
            gap = gain * _GUARD + model.hidden_gain(float(at.bend[i]))
            return point, gain, gap if finished else np.inf, pace

        threaded = self.problem.data.size.product_cost > THREADED_COST / 8
        found = run_each(solve, range(len(x))) if threaded else map(solve, range(len(x)))
        points, gains, gaps, paces = zip(*found, strict=True)
        self.pace = max(paces)
        evidence = np.array(gaps)
        if self.damping.amount:
            evidence = self.damping.no_evidence(evidence, enough)
        return Step(np.array(points), at.gradient, np.array(gains), evidence)

    def review(self, rate: float, steps_left: float, close: bool) -> None:
        if not self.problem.loss.quadratic:
            self.damping.review(rate)

    def _solve(self, model: "_Model", accuracy: float, pace: _Pace) -> tuple[float, bool]:
        """Minimise the model. Returns the gain, and whether what is left is known to be small."""
        # Far from the optimum a rough step will do, unless the model is the objective itself.
        forcing = 0.0 if self.problem.loss.quadratic else _FORCING
        total, previous, polished = model.intercept_gain, np.inf, False
        for _ in range(_MAX_ROUNDS):
            checkpoint()
            if model.sweeps > self.most_sweeps:
                raise SweepsCrawl
            gain = model.sweep()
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

    def __init__(
        self,
        engine: ColumnEngine,
        point: Floats,
        margins: Floats,
        gradient: Floats,
        alpha: float,
        damping: float,
    ) -> None:
        problem, outputs, size = engine.problem, engine.problem.outputs, len(point)
        diagonal, self.coupling = problem.loss.curvature(margins, engine.shares)
        if damping:
            diagonal += damping * engine.shares
        rows = np.zeros((*diagonal.shape, 2))
        rows[:, :, coordinates.DIAGONAL] = diagonal
        if not problem.fit_intercept:
            inverse = np.zeros((outputs, outputs))
        elif self.coupling is None:
            inverse = 1 / diagonal.sum(axis=1, keepdims=True)
        else:
            among = np.diag(diagonal.sum(axis=1)) - self.coupling @ self.coupling.T
            # A shift that all classes share changes nothing, so any curvature will do for it.
            inverse = np.linalg.inv(among + among.trace() * (1 / outputs + 1e-13 * np.eye(outputs)))
        self.engine, self.sweeps = engine, 0
        self.anchor, gradient = problem.shaped(point), problem.shaped(gradient)
        self.quadratic = coordinates.Quadratic(
            engine.starts,
            engine.values,
            table=np.empty((7, size)),
            places=np.empty((size, 2), np.uint64),
            cross=np.empty((size, outputs)),
            response=np.empty((size, outputs)),
            rows=rows,
            shared=np.zeros(len(rows[0]) if outputs > 1 else 0),
            shift=np.zeros(outputs),
        )
        self.columns = (engine.indices, self.coupling)
        limits = problem.column_penalty.table
        count = coordinates.prepare(
            self.quadratic,
            *self.columns,
            self.anchor,
            gradient,
            alpha,
            limits,
            engine.rest,
            inverse,
        )
        self.table, self.order = self.quadratic.table[:, :count], np.arange(count)
        self.intercept_step = -inverse @ gradient[:, -1]
        self.intercept_gain = -float(self.intercept_step @ gradient[:, -1]) / 2

    def _product(
        self, face: Array, move: Floats, n_slopes: int, quadratic: coordinates.Quadratic
    ) -> Floats:
        slopes, self.sweeps = np.empty(n_slopes), self.sweeps + 1
        coordinates.product(quadratic, *self.columns, face, move, slopes)
        return slopes

    def sweep(self) -> float:
        self.sweeps += 1
        return max(0.0, coordinates.sweep(self.quadratic, *self.columns, self.order, self.sweeps))

    def _hessian_times(self, face: Array, move: Floats) -> Floats:
        live = self.quadratic
        rows = live.rows.copy()
        rows[:, :, coordinates.PULL] = 0.0
        blank = live._replace(rows=rows, shared=0 * live.shared, shift=0 * live.shift)
        ridge: Floats = self.table[coordinates.L2, face] * move
        return self._product(face, move, len(face), blank) + ridge

    def conjugate_gradients(self, rough: float, enough: float) -> tuple[float, bool]:
        """Descend on the present face. Returns the gain, and whether its minimum was reached."""
        x, _, _, l1, _, lower, upper = self.table
        face = np.flatnonzero((lower < x) & (x < upper) & ((x != 0) | (l1 == 0)))
        x, slope, own, l1, l2, lower, upper = self.table[:, face]
        floor = np.where((l1 > 0) & (x > 0), np.maximum(lower, 0), lower)
        ceiling = np.where((l1 > 0) & (x < 0), np.minimum(upper, 0), upper)
        first = slope + self._product(face, np.empty(0), len(face), self.quadratic)
        first, diagonal = first + l2 * x + l1 * np.sign(x), own + l2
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
                self.table[coordinates.X, face] = target
                return float(gain), (solved or size == 0) and (whole or sum(gains[3:]) <= enough)
        return 0.0, solved and sum(gains[3:]) <= enough

    def hidden_gain(self, bend: float) -> float:
        """See walls.py."""
        if self.engine.problem.loss.quadratic:
            return 0.0
        x, _, curvature, _, ridge, _, _ = self.table
        outputs, columns = self.quadratic.places[: len(x)].view(np.int64).T
        usual = usual_curvature(self.engine.problem, bend)[columns] + ridge
        removed = (x - self.anchor[outputs, columns]) * curvature
        return float(np.square(removed) @ fragility(curvature, usual))

    def point(self) -> Floats:
        point = self.anchor.copy()
        outputs, columns = self.quadratic.places[: len(self.order)].view(np.int64).T
        point[outputs, columns] = self.table[coordinates.X]
        if self.engine.problem.fit_intercept:
            # The intercepts also make up for the centring that the stored columns lack.
            lean = (point - self.anchor)[:, :-1] @ self.engine.rest
            point[:, -1] += self.intercept_step + self.quadratic.shift + lean
        return point.ravel()
