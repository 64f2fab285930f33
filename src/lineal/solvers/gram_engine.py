"""Newton steps from a stored Hessian, which may be sampled, in float32, or out of date."""

import numpy as np

from lineal.arrays import Floats
from lineal.kernels.active_set import JITTER, SINGLE_JITTER
from lineal.kernels.optimality import CAUTION, GUARD, WIDE_GUARD
from lineal.passes.gradient import HessianRequest
from lineal.solvers.newton import Damping, Engine, Step
from lineal.solvers.problem import SMALL_COST, Evaluation, IllConditioned, Problem
from lineal.solvers.quadratic import Quadratic
from lineal.solvers.walls import Walls


class GramEngine(Engine):
    name = "newton"
    caution = CAUTION

    def __init__(self, problem: Problem, exact: bool = False) -> None:
        super().__init__(problem)
        n, size = problem.totals.rows, problem.size
        self.always_fresh = exact
        dense = problem.data.is_dense
        # Sparse products cost the same for any number of points up to a register's width.
        self.scouting = dense and n > 8 * size and problem.pass_cost() > 3e5
        most = max(1, min(12 if self.scouting else 8, 48 // problem.outputs))
        self.batch = 1 if exact else most
        large = problem.hessian_cost > SMALL_COST and n > 10 * size
        self.single = large and dense
        # Rows in a sampled Hessian. Its error falls as sqrt(size / rows).
        self.sample = max(60.0 * size, min(n / 10, 5000 * size)) if large and dense else np.inf
        if problem.loss.quadratic:  # One Hessian serves throughout, so it is worth more rows.
            self.sample *= 8
        self.quadratic: Quadratic | None = None
        self.stale, self.age, self.alpha, self.bend, self.count = True, 0, np.inf, 0.0, 1
        self.recent_bend, self.damping = 0.0, Damping()
        self.on_fine_path = False
        self.walls: Walls | None = None
        self.known_dead = ~problem.penalty.movable

    @property
    def sampled(self) -> bool:
        return self.sample < 0.6 * self.problem.totals.rows

    def evaluate(self, x: Floats, alphas: Floats) -> Evaluation:
        # Scouts come last and have furthest to go, so the Hessian is taken among them.
        self.count, focus = len(x), max(len(x) // 2, len(x) - 2) if self.scouting else len(x) // 2
        self.on_fine_path |= len(x) > 3
        aged = alphas[focus] < self.alpha / 2 and not self.problem.loss.quadratic
        if not (self.stale or self.always_fresh or aged):
            at = self.problem.evaluate(x)
            self.age += 1
        else:
            at = self.problem.evaluate(x, self._request(focus))
            self._adopt(at, focus, alphas[focus])
        self.recent_bend = float(at.bend[focus])
        return at

    def _request(self, focus: int) -> HessianRequest:
        problem, threshold, scale = self.problem, 0.0, None
        if self.sampled:
            shares = problem.totals.average
            bend = (
                self.recent_bend
                or (1 - float(shares @ shares) if problem.loss.categorical else 2) / 2
            )
            threshold = bend * problem.totals.weight / self.sample
        if self.single:
            scale = problem.data.typical.scale
        self.used_sample, self.used_single = threshold > 0, self.single
        return HessianRequest(focus, threshold, scale)

    def _adopt(self, at: Evaluation, focus: int, alpha: float) -> None:
        assert at.hessian is not None
        matrix, problem = at.hessian, self.problem
        if problem.outputs > 1:
            _fix_gauge(problem, matrix, alpha)
        self.damped = self.damping.amount > 0
        if self.damped:
            means, variances = problem.spread
            squares = np.append(variances + (means - problem.centring.centre) ** 2, 1.0)
            scale = self.damping.curvature(float(at.loss[focus]))
            matrix.flat[:: len(matrix) + 1] += scale * np.tile(squares, problem.outputs)
        if self.quadratic is None:
            self.quadratic = Quadratic(matrix, problem.penalty)
        self.quadratic.replace(matrix, SINGLE_JITTER if self.used_single else JITTER)
        self.stale, self.age, self.alpha, self.bend = False, 0, alpha, float(at.bend[focus])
        self.broken = False
        if not problem.loss.quadratic:
            self.walls = Walls.of(problem, matrix, self.bend, alpha)
        if not (self.used_sample or self.used_single):
            self.known_dead = self.known_dead | self.quadratic.dead
        elif not np.isfinite(self.quadratic.roots).all():
            self.single, self.broken = False, True
        elif (self.quadratic.dead & ~self.known_dead).any():
            # The sample missed a rare column, unless that column is constant in all the rows.
            self.known_dead = self.known_dead | np.tile(
                np.append(problem.spread[1] == 0, False), problem.outputs
            )
            if (self.quadratic.dead & ~self.known_dead).any():
                self.single, self.sample, self.broken = (
                    self.single and self.used_sample,
                    np.inf,
                    True,
                )

    def step(self, x: Floats, at: Evaluation, alphas: Floats, enough: Floats) -> Step:
        quadratic, penalty = self.quadratic, self.problem.penalty
        assert quadratic is not None
        proposal = x.copy()
        if quadratic.any_dead:
            proposal = penalty.clip(np.where(quadratic.dead & self.known_dead, 0.0, proposal))
        # Most of a Hessian's change between nearby points is one of overall size, which is known.
        exact = self.age == 0 and len(x) == 1
        stiffness = np.ones(1) if exact else np.maximum(at.bend / max(self.bend, 1e-300), 0.1)
        if not self.broken:
            gradient, gain = quadratic.minimise(x, at.gradient, alphas, proposal, 1e-3, stiffness)
        if self.broken or (self.age == 0 and not self._resolves_face()):
            self.stale = True
            return Step(x.copy(), at.gradient, *np.full((2, len(x)), np.inf))
        guard = GUARD if self.on_fine_path and not self.used_sample else WIDE_GUARD
        gaps = guard * gain
        if self.walls is not None:
            gaps += self.walls.hidden_gain(gradient - at.gradient)
        gaps = self.damping.no_evidence(gaps, enough) if self.damped else gaps
        return Step(proposal, gradient, gain, gaps)

    def _resolves_face(self) -> bool:
        """Whether the cheap Hessian sees the face's weakest direction. If not, pay for more."""
        assert self.quadratic is not None
        if not (self.used_single or self.used_sample):
            return True
        least = self.quadratic.least_eigenvalue()
        if self.used_single and least < 3e-5:
            self.single = False
        elif self.used_sample and least < 1e-9:
            self.sample = np.inf
        else:
            return True
        return False

    def review(self, rate: float, steps_left: float, close: bool) -> None:
        problem = self.problem
        if problem.loss.quadratic:
            too_rough = self.age > 0 and rate > 0.25
        else:  # Even a new Hessian did poorly.
            poor = rate >= 1 or (close and rate > 0.1 and self.age == 1)
            too_rough = poor and self.age <= 1 and self.count == 1
        if too_rough:
            self.single, self.sample = self.single and self.sampled, 4 * self.sample
        if problem.loss.quadratic:  # Unless the sample grows, a new Hessian would be the same.
            self.stale |= too_rough
            return
        self.damping.review(rate)
        self.stale |= self.damped
        share = min(1.0, 1.5 * self.sample / problem.totals.rows) / (1.5 if self.single else 1)
        face = int(self.quadratic.state[0]) if self.quadratic else 0
        renewal = share * problem.hessian_cost + face**3 / 40 + 3 * problem.size**2
        iteration = problem.pass_cost(self.count) + self.count * (2e5 + 2 * face * problem.size)
        self.stale |= steps_left > 1.5 + renewal / iteration

    def predict(self, anchors: Floats, gradients: Floats, alphas: Floats, last: Floats) -> Floats:
        if self.quadratic is None or self.broken:
            return super().predict(anchors, gradients, alphas, last)
        starts = last.copy()
        stiffness = np.full(len(alphas), max(0.1, self.recent_bend / max(self.bend, 1e-300)))
        self.quadratic.minimise(anchors, gradients, alphas, starts, 1e-2, stiffness, chained=True)
        return starts

    def vouch(self, alpha: float, x: Floats) -> None:
        quadratic = self.quadratic
        assert quadratic is not None
        reach = float(np.abs(x) @ quadratic.roots) + 1.0
        # One class can stand still, since the softmax ignores a shift that all of them share.
        classes = max(1, self.problem.outputs - (alpha > 0 and self.problem.penalty.has_l1))
        among = np.arange(len(x)) < classes * (len(x) // self.problem.outputs)
        if not self.used_single and quadratic.conditioning(alpha, x, reach, among) < 1e-11:
            raise IllConditioned


def _fix_gauge(problem: Problem, hessian: Floats, alpha: float) -> None:
    """Adding one number to a column's coefficient in every class leaves the softmax as it was.

    Without an L1 penalty or bounds, the answer wanted sums to zero over the classes. Curvature
    along that direction makes the Hessian regular and keeps the steps from leaving it.
    """
    penalty, outputs = problem.penalty, problem.outputs
    size = problem.size // outputs
    free = np.flatnonzero(((alpha * penalty.l1 == 0) & penalty.movable & ~penalty.bounded)[:size])
    strength = hessian.diagonal().reshape(outputs, size).min(axis=0)[free] / outputs
    hessian.reshape(outputs, size, outputs, size)[:, free, :, free] += strength[:, None, None]
