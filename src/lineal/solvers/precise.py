"""The route for ill-conditioned columns: fit in an orthonormal basis, and map back exactly.

Three coordinate systems meet here. *Raw* coefficients are the user's, and carry the penalty.
*Base* coefficients belong to centred columns, or to the polynomial of centred, scaled inputs.
*Rotated* ones belong to the orthonormal directions that whitening finds among those.
"""

import math
from dataclasses import replace
from decimal import Decimal, localcontext
from functools import cached_property

import numpy as np

from lineal.arrays import Array, Floats
from lineal.passes.design import Centring
from lineal.passes.gradient import HessianRequest
from lineal.passes.refinement import compensated_gradient, supports_compensation
from lineal.solvers import decimals, routes
from lineal.solvers.decimals import exact
from lineal.solvers.model import LinearModel
from lineal.solvers.newton import Goal, objective_floor
from lineal.solvers.problem import MAX_EXACT, Problem, Solutions
from lineal.solvers.quadratic import MAX_GRAM
from lineal.solvers.routes import Outcome
from lineal.solvers.whitening import Whitening, rotated, whiten


class Precise:
    def __init__(self, problem: Problem, norm: Floats) -> None:
        self.problem = self.base = problem
        self.norm, self.entries = norm, []
        polynomial = problem.data.polynomial
        # Shifting the inputs leaves the span of a polynomial unchanged only if it has a constant.
        if polynomial is not None and problem.fit_intercept:
            inputs = len(polynomial.shift)
            means, variances = (part[:inputs] for part in problem.spread)
            scale = 2.0 ** -np.round(np.log2(np.where(variances > 0, 2 * np.sqrt(variances), 1.0)))
            centre = np.where(variances > 0, means, problem.data.typical.centre[:inputs])
            shifted = replace(polynomial, shift=centre, scale=scale.astype(np.float64))
            data = problem.data.with_polynomial(shifted)
            centre = np.where(
                np.arange(data.n_columns) < shifted.n_columns, 0.0, data.typical.centre
            )
            self.base = replace(
                problem, data=data, centring=Centring(centre), known_spread=None, known_moments=None
            )
            with localcontext(decimals.PRECISION):
                self.entries = decimals.expansion(shifted)

    def to_raw(self, base: Array) -> Array:
        """Raw coefficients from base ones, along the first axis; in decimals if given decimals."""
        number = exact if base.dtype == object else np.asarray
        raw = base.copy()
        raw[-1] -= number(self.base.centring.centre) @ base[:-1]
        if self.entries:
            assert self.base.data.polynomial is not None
            raw[: self.base.data.polynomial.n_columns] *= 0
            for row, column, value in self.entries:
                raw[row] += (value if base.dtype == object else float(value)) * base[column]
        return raw

    @cached_property
    def pins_are_simple(self) -> bool:
        """Whether the pinned columns can just be left out."""
        penalty = self.problem.column_penalty
        terms = (
            self.base.data.polynomial.n_columns if self.entries and self.base.data.polynomial else 0
        )
        return bool(penalty.movable[:terms].all() and not penalty.lower[~penalty.movable].any())

    def solve(self, alphas: Floats, goal: Goal) -> tuple[Outcome, list[LinearModel], bool] | None:
        """The outcome in raw coefficients, each point's model, and whether the rank is in doubt.

        None where the problem is too large for this route.
        """
        penalty, goal = self.problem.column_penalty, goal._replace(vouch=False)
        with localcontext(decimals.PRECISION):
            found: tuple[Outcome, Array, Array | None] | None = None
            if penalty.is_smooth(alphas[0]) and self.pins_are_simple:
                frame = whiten(self.base, np.flatnonzero(penalty.movable))
                found = (
                    self._unpenalised(frame, goal)
                    if alphas[0] == 0
                    else self._ridge(frame, alphas, goal)
                )
            if found is None:
                if self.problem.size > MAX_EXACT + 1:
                    return None
                frame = whiten(self.base, np.arange(self.problem.data.n_columns))
                found = self._in_decimals(frame, alphas, goal)
            outcome, base, raw = found
            if raw is None:
                raw = np.array([self.to_raw(point.T).T for point in base])
        raw, polynomial = raw.astype(np.float64), self.base.data.polynomial
        models = [
            LinearModel(x[:, :-1], x[:, -1], polynomial, self.base.centring.centre)
            for x in base.astype(np.float64)
        ]
        solutions = outcome.solutions._replace(x=raw.reshape(len(raw), -1))
        return (
            Outcome(solutions, "orthonormal basis", outcome.rank, outcome.separating),
            models,
            frame.doubtful and self._blur_matters(alphas[-1]),
        )

    def confirms(self, columns: Array) -> bool:
        """Whether these columns' only fault is exact dependence, which the usual routes survive."""
        return (
            len(columns) <= MAX_GRAM and whiten(self.base, columns).rounds <= 1 and not self.entries
        )

    def _blur_matters(self, alpha: float) -> bool:
        """Whether the penalty is too weak to shut out directions that are mostly rounding."""
        penalty, (means, variances) = self.problem.column_penalty, self.problem.spread
        squares = (means**2 + variances)[penalty.movable & (variances > 0)]
        l1, l2 = penalty.table[:2, penalty.movable & (variances > 0)]
        reach = np.sqrt(squares * self.problem.target_variance)
        return bool(((alpha * l2 < 1e-21 * squares) & (alpha * l1 < 1e-10 * reach)).any())

    def _unrotate(self, directions: Floats, x: Array) -> Array:
        """Base coefficients, as (points, outputs, columns + 1), from rotated ones."""
        shaped = x.reshape(*x.shape[:-1], self.problem.outputs, -1)
        base = shaped[..., :-1] @ directions.T
        base[..., -1] += shaped[..., -1]
        return base

    def _least_norm(self, null: Floats, base: Floats, norm: Floats) -> Floats:
        """The move along the null directions that gives each column of ``base`` least raw norm."""
        if not null.size:
            return 0 * base
        directions, target = (
            self.to_raw(part)[:-1] * np.sqrt(norm)[:, None] for part in (null, base)
        )
        unit = np.maximum(np.abs(directions).max(axis=0), 1e-300)
        return np.asarray(-null / unit @ np.linalg.lstsq(directions / unit, target, rcond=1e-13)[0])

    def _unpenalised(self, frame: Whitening, goal: Goal) -> tuple[Outcome, Array, None]:
        zero, rank = np.zeros(1), frame.basis.shape[1]
        if self.base.loss.quadratic:
            x, gap = self._refine(frame)
            outcome, base = Outcome(Solutions(zero, np.array([gap]), np.ones(1, int)), ""), x[None]
        elif frame.rounds <= 1 and self.base.data.size.product_cost > 1e6:
            outcome = routes.solve(self.base.pinned(frame.aliased), zero, None, goal, self.norm)
            base = exact(self.base.shaped(outcome.solutions.x[0]))
        else:
            outcome = routes.solve(rotated(self.base, frame.basis), zero, None, goal, np.ones(rank))
            base = exact(self._unrotate(frame.basis, outcome.solutions.x[0]))
            if outcome.separating is not None:
                outcome = outcome._replace(
                    separating=self._unrotate(frame.basis, outcome.separating).ravel()
                )
        rough = base.astype(np.float64).T
        move = self._least_norm(frame.null, rough, self.norm)
        # In a shifted polynomial basis the least raw norm can lie so far off as to cost the fit.
        if not self.entries or np.abs(move).max() <= 1e5 * np.abs(rough).max():
            base = base + exact(move.T)
        return outcome._replace(rank=rank), base[None], None

    def _refine(self, frame: Whitening) -> tuple[Array, float]:
        """Least squares by Newton steps on a gradient from the rows (iterative refinement)."""
        base = self.base
        directions = np.c_[
            frame.basis, np.eye(base.size, 1, 1 - base.size)[:, : int(base.fit_intercept)]
        ]
        # Compensated passes cost twenty plain ones, so they must be needed, or all but free.
        cost, weakness = base.data.size.product_cost, frame.weakness
        needed = frame.rounds > 1 or (cost < 3e6 and (weakness > 30 or bool(self.entries)))
        compensate = (needed or cost < 2000) and supports_compensation(base.data)
        x, before, floor = exact(base.origin()), np.inf, 0.0
        for iteration in range(10):
            high = x.astype(np.float64)
            if compensate and iteration:
                parts = np.array([high, (x - exact(high)).astype(np.float64)])
                loss, gradient = compensated_gradient(base.data, base.centring.centre, parts)
                loss, gradient = loss / base.totals.weight, gradient / base.totals.weight
            else:
                at = base.evaluate(high[None])
                loss, gradient = float(at.loss[0]), at.gradient[0]
            step = gradient @ directions
            gain, floor = float(step @ step) / 2, floor or 1e-14 * loss + 1e-300
            x = x - exact(directions @ step)
            if iteration > compensate and (
                gain > 1e-2 * before or gain < (1e-16 if compensate else 1e-2) * floor
            ):
                break
            before = gain
        return x, gain / max(loss, floor)

    def _ridge(
        self, frame: Whitening, alphas: Floats, goal: Goal
    ) -> tuple[Outcome, Array, None] | None:
        """Rotate once more, so that the penalty is diagonal as well. None if rounding forbids."""
        l2 = self.problem.column_penalty.l2
        directions = frame.basis + self._least_norm(frame.null, frame.basis, l2)
        penalised = self.to_raw(directions)[:-1] * np.sqrt(l2)[:, None]
        _, values, turn = np.linalg.svd(penalised, full_matrices=False)
        if not len(values) or alphas[0] * (1e-15 * values[0]) ** 2 > 1e-16:
            return None
        directions = directions @ turn.T
        outcome = routes.solve(
            rotated(self.base, directions, values**2), alphas, None, goal, values
        )
        return outcome, exact(self._unrotate(directions, outcome.solutions.x)), None

    def _in_decimals(
        self, frame: Whitening, alphas: Floats, goal: Goal
    ) -> tuple[Outcome, Array, Array]:
        """Proximal Newton on the raw coefficients, with derivatives taken in the rotated ones."""
        problem, rank = self.problem, frame.basis.shape[1]
        turned = rotated(self.base, frame.basis)
        directions = exact(
            np.c_[frame.basis, np.eye(len(frame.basis), 1, 1 - len(frame.basis)), frame.null]
        )
        to_raw = self.to_raw(directions)
        if not problem.fit_intercept:  # Then the intercept that is held at zero is the centred one.
            to_raw[-1] = directions[-1]
        from_raw = decimals.inverse(to_raw)
        rotate = np.kron(exact(np.eye(problem.outputs)), from_raw[: rank + 1])
        limits, x = exact(problem.penalty.table), exact(problem.origin())
        hessian, points, gaps, steps = None, [], [], []

        def objective(x: Array, scaled: Array) -> float:
            loss = turned.evaluate((rotate @ x).astype(np.float64)[None]).loss[0]
            return float(loss) + float(scaled[0] @ np.abs(x) + scaled[1] @ (x * x) / 2)

        for alpha in alphas:
            scaled = np.vstack([limits[:2] * Decimal(alpha), limits[2:]])
            value, gap, count = objective(x, scaled), math.inf, 0
            while gap > 1e-15 and count < (goal.max_iter or 100):
                at = turned.evaluate((rotate @ x).astype(np.float64)[None], HessianRequest(0))
                assert at.hessian is not None
                if hessian is None or not problem.loss.quadratic:
                    hessian = (
                        rotate.T @ exact(at.hessian + 1e-13 * np.eye(len(at.hessian))) @ rotate
                    )
                slope = exact(at.gradient[0]) @ rotate
                new = decimals.minimise_quadratic(hessian, slope, x, scaled)
                rise = (new - x) @ (slope + hessian @ (new - x) / 2 + scaled[1] * (new + x) / 2)
                gain = -float(rise + scaled[0] @ (np.abs(new) - np.abs(x)))
                gap, count = (
                    abs(gain) / max(value, objective_floor(turned, alpha), 1e-300),
                    count + 1,
                )
                for _ in range(60):
                    if (reached := objective(new, scaled)) <= value * (1 + 1e-13):
                        x, value = new, reached
                        break
                    new = (new + x) / 2
            points.append(x.reshape(problem.outputs, -1))
            gaps.append(gap)
            steps.append(count)
        base = np.array([point @ from_raw.T @ directions.T for point in points])
        raw = np.array(points)
        if not problem.fit_intercept:
            raw[..., -1] = -raw[..., :-1] @ exact(problem.centring.centre)
        return Outcome(Solutions(raw, np.array(gaps), np.array(steps)), ""), base, raw
