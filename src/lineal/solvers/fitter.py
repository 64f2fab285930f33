"""The path driver: from a data set and settings to solutions in the user's units."""

import warnings
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from lineal.arrays import Floats
from lineal.data import Dataset
from lineal.data.caching import cached_property
from lineal.data.threads import quiet_blas
from lineal.errors import ConvergenceWarning, InputError
from lineal.kernels.optimality import PROMISE
from lineal.passes.design import Centring
from lineal.passes.moments import Moments
from lineal.passes.summaries import Totals, require_sane_scale, totals
from lineal.solvers import costs, routes, shortfalls
from lineal.solvers.least_squares import MomentSolver
from lineal.solvers.model import LinearModel, Path
from lineal.solvers.newton import Goal
from lineal.solvers.null_model import fit_free_columns, largest_alpha
from lineal.solvers.problem import MAX_EXACT, IllConditioned, Problem
from lineal.solvers.routes import Outcome
from lineal.solvers.settings import Settings

Start = tuple[Floats, Any]  # coefficients and intercepts, in the data's units


class Fitter:
    """Fits one data set, remembering what its passes found for the next call."""

    def __init__(self, data: Dataset, settings: Settings, moments: Moments | None = None) -> None:
        self.data, self.settings, self.moments = data, settings, moments
        self.goal = Goal(min(settings.tol, PROMISE), settings.max_iter)
        self.reads_seen = data.reads[0]
        self.null_fit: Floats | None = None  # found on the way to a grid; the path starts there

    @cached_property
    def totals(self) -> Totals:
        if self.moments is not None:
            means = self.moments.means[self.data.n_columns :]
            return Totals(self.data.n_rows, self.moments.weight, means, False)
        found, loss = totals(self.data, self.settings.loss.categorical), self.settings.loss
        present = np.count_nonzero(found.average)
        if loss.categorical and present == 1:
            name = self.data.class_name(int(np.argmax(found.average)))
            raise InputError(f"y has only one class, {name}; a classifier needs at least 2 classes")
        if loss.categorical and present < len(found.average):
            name = self.data.class_name(int(np.argmin(found.average)))
            raise InputError(f"class {name} has no rows with weight; drop it or give it rows")
        if loss.categorical and not loss.output_per_class and len(found.average) > 2:
            raise InputError("the binomial family takes y of 0 and 1; use the multinomial family")
        return found

    @cached_property
    def problem(self) -> Problem:
        data, settings, p = self.data, self.settings, self.data.n_columns
        typical = data.typical
        require_sane_scale(data)
        centring = (
            Centring.at(typical.centre, typical)
            if settings.fit_intercept
            else Centring(np.zeros(p))
        )
        problem = Problem(
            data,
            settings.loss,
            self.totals,
            settings.penalty(p),
            centring,
            settings.fit_intercept,
            known_moments=self.moments,
        )
        if settings.standardize:
            if settings.loss.quadratic and costs.moments_pay(problem, 1, smooth=False):
                _ = problem.moments
            means, variances = problem.spread
            if not settings.fit_intercept:  # Standardising still centres the columns.
                centring = Centring.at(
                    means * (True if settings.scaled is None else settings.scaled), typical
                )
            problem = replace(
                problem, column_penalty=settings.penalty(p, variances), centring=centring
            )
        return problem

    @property
    def n_targets(self) -> int:
        """The columns of a two-dimensional y, else 0."""
        return self.data.n_targets

    def _quiet(self) -> AbstractContextManager[Any]:
        return quiet_blas if self.data.size.product_cost > 1e5 else nullcontext()

    def grid(self, count: int, ratio: float | None = None) -> Floats:
        """``count`` alphas, falling geometrically from the first that selects nothing.

        Ridge never selects nothing, so its grid starts where every direction is shrunk tenfold.
        """
        if count < 1:
            raise InputError(f"alphas must be a count of 1 or more, or the values; not {count}")
        if ratio is not None and not 0 < ratio < 1:
            raise InputError(
                f"the ratio of the last alpha to the first must be between 0 and 1, not {ratio}"
            )
        problem, penalty = self.problem, self.problem.column_penalty
        with self._quiet(), np.errstate(all="ignore"):
            if penalty.has_l1:
                if problem.loss.quadratic and costs.moments_pay(problem, count, smooth=False):
                    _ = problem.moments
                top = max(fitter._largest_alpha() for fitter in self.each_target())
                ratio = ratio or (1e-3 if problem.totals.rows > self.data.n_columns else 1e-2)
            else:
                shrunk = penalty.l2 > 0
                top = 10 * float((problem.spread[1][shrunk] / penalty.l2[shrunk]).sum())
                top, ratio = top / (4 if problem.loss.categorical else 1), ratio or 1e-7
        return (top or 1.0) * ratio ** np.linspace(0, 1, count)

    def _largest_alpha(self) -> float:
        problem, penalty = self.problem, self.problem.column_penalty
        if (penalty.movable & (penalty.l1 == 0)).any() or problem.totals.has_offset:
            self.null_fit = fit_free_columns(problem)[0]
        return largest_alpha(problem, problem.origin() if self.null_fit is None else self.null_fit)

    def each_target(self) -> list["Fitter"]:
        if not self.n_targets:
            return [self]
        known = self.problem.known_moments
        return [
            Fitter(
                self.data.target(t), self.settings, None if known is None else known.of_target(t)
            )
            for t in range(self.n_targets)
        ]

    def path(self, alphas: Any, start: Start | None = None) -> Path:
        """Solve every alpha; the path keeps their order. Says nothing aloud: see ``problems``."""
        values = _checked(self.grid(int(alphas)) if isinstance(alphas, Integral) else alphas)
        falling, order = values, None
        if len(values) > 1 and not (values[1:] < values[:-1]).all():
            rising, order = np.unique(values, return_inverse=True)
            falling, order = rising[::-1].copy(), len(rising) - 1 - order
        groups = [falling] if falling[-1] > 0 or len(falling) == 1 else [falling[:-1], falling[-1:]]
        with self._quiet(), np.errstate(all="ignore"):
            paths = [
                self._solve_targets(group, start) if self.n_targets else self._solve(group, start)
                for group in groups
            ]
        path = paths[0] if len(paths) == 1 else Path.join(paths)
        path.passes, self.reads_seen = self.data.reads[0] - self.reads_seen, self.data.reads[0]
        return path if order is None else path.take(order)

    def _solve_targets(self, alphas: Floats, start: Start | None) -> Path:
        """Several targets share one pass and one factor, unless the columns need more care."""
        problem, count = self.problem, self.n_targets
        smooth = problem.penalty.is_smooth(alphas[0])
        if smooth and costs.row_space_pays(problem, alphas):
            with suppress(IllConditioned):
                outcome = routes.by_row_space(problem, alphas, self.norm)
                return replace(self._as_path(alphas, outcome), has_outputs=True)
        elif costs.moments_pay(problem, 3 * len(alphas) * count, smooth):
            solve = partial(
                routes.by_moments, problem, MomentSolver(problem), alphas, None, self.goal
            )
            try:
                if smooth and len(alphas) == 1 and problem.column_penalty.movable.all():
                    return replace(self._as_path(alphas, solve(None)), has_outputs=True)
                paths = [self._as_path(alphas, solve(target)) for target in range(count)]
            except IllConditioned:
                paths = [fitter._solve_precisely(alphas) for fitter in self.each_target()]
            return Path.join(paths, targets=True)
        starts = (
            [None] * self.n_targets
            if start is None
            else zip(start[0], np.broadcast_to(start[1], self.n_targets), strict=True)
        )
        pairs = zip(self.each_target(), starts, strict=True)
        return Path.join([fitter._solve(alphas, first) for fitter, first in pairs], targets=True)

    @cached_property
    def norm(self) -> Floats:
        """Weights of the squared slopes whose sum is least, where several solutions tie."""
        variances = self.problem.spread[1] if self.settings.standardize else None
        plain = Settings(l1_ratio=0.0, scaled=self.settings.scaled)
        return plain.penalty(self.data.n_columns, variances).l2

    def _solve(self, alphas: Floats, start: Start | None) -> Path:
        problem, x = self.problem, self.null_fit
        if start is not None:
            slopes = np.reshape(start[0], (problem.outputs, -1))
            x = np.column_stack([slopes, np.ravel(start[1]) + slopes @ problem.centring.centre])
            x = problem.penalty.clip(x.ravel())
        try:
            norm = alphas[:0] if alphas[0] else self.norm
            outcome = routes.solve(problem, alphas, x, self.goal, norm)
        except IllConditioned:
            return self._solve_precisely(alphas)
        may_separate = alphas[0] > 0 and problem.loss.categorical
        if (
            may_separate
            and self.settings.penalty_factor is not None
            and problem.column_penalty.unpenalised(1.0).any()
        ):
            outcome = outcome._replace(separating=fit_free_columns(problem)[1])
        if outcome.solutions.gaps.max() > PROMISE and self._is_worth_retrying(outcome):
            return self._solve_precisely(alphas)
        return self._as_path(alphas, outcome)

    def _is_worth_retrying(self, outcome: Outcome) -> bool:
        """A search that stalled of its own accord was most likely stalled by rounding."""
        return (
            self.goal.max_iter is None
            and outcome.separating is None
            and self.problem.size <= MAX_EXACT / (1 if self.problem.loss.quadratic else 4)
        )

    def _solve_precisely(self, alphas: Floats) -> Path:
        from lineal.solvers.precise import Precise  # It needs SciPy, which most fits do not.

        problem = self.problem
        unchecked = partial(
            routes.solve, problem, alphas, None, self.goal._replace(vouch=False), self.norm
        )
        # With bounds, the precise route would chase a separation instead of reporting it.
        may_separate = alphas[0] == 0 and problem.loss.categorical and problem.penalty.bounded.any()
        if may_separate and (outcome := unchecked()).separating is not None:
            return self._as_path(alphas, outcome)
        precise = Precise(problem, self.norm)
        if found := costs.gram_fits(problem) and precise.solve(alphas, self.goal):
            outcome, models, blurred = found
            path = self._as_path(alphas, outcome, models)
            doubt = shortfalls.BLURRED_RANK if blurred else None
        else:
            path = self._as_path(alphas, unchecked())
            doubt = None if precise.confirms(path.columns) else shortfalls.UNCONFIRMED
        if doubt is not None:
            path.converged[:] = False
            path.problems.append(doubt)
        return path

    def _as_path(
        self, alphas: Floats, outcome: Outcome, models: list[LinearModel] | None = None
    ) -> Path:
        """``models`` come from the precise route, whose solutions are in raw units already."""
        problem, solutions, p = self.problem, outcome.solutions, self.data.n_columns
        columns = np.arange(p) if solutions.columns is None else solutions.columns
        x = solutions.x.reshape(len(alphas), -1, len(columns) + 1)
        slopes, levels = x[:, :, :-1], x[:, :, -1]
        if models is None:
            levels = levels - slopes @ problem.centring.centre[columns]
        if problem.outputs > 1 and problem.fit_intercept:
            levels = levels - levels.mean(axis=1, keepdims=True)
        converged, problems = solutions.gaps <= max(self.goal.tol, 1e-12), []
        if outcome.separating is not None:
            converged[:] = False
            problems.append(shortfalls.separated(problem, outcome.separating, columns))
        elif np.count_nonzero(converged) < len(alphas):
            first, limited = int(np.argmin(converged)), self.goal.max_iter is not None
            problems.append(shortfalls.stopped(alphas, solutions, first, limited))
        return Path(
            alphas,
            solutions.gaps,
            converged,
            solutions.steps,
            columns,
            slopes,
            levels,
            p,
            problem.loss.output_per_class,
            outcome.engine,
            rank=outcome.rank,
            problems=problems,
            polynomial=self.data.polynomial,
            stable=dict(enumerate(models or ())),
        )


def _checked(alphas: Any) -> Floats:
    try:
        values = np.array(alphas, np.float64, ndmin=1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not len(values) or not all(0 <= v < np.inf for v in values.tolist()):
        raise InputError(
            f"alphas must be a count, or finite values of zero or more; not {alphas!r}"
        )
    return values


def announce(problems: Iterable[str], category: type[Warning] = ConvergenceWarning) -> None:
    for text in dict.fromkeys(problems):
        warnings.warn(text, category, stacklevel=4)


def solve_path(data: Dataset, settings: Settings, alphas: Any, start: Start | None = None) -> Path:
    """The path over ``alphas`` (values, or a count), with a warning if any point fell short."""
    path = Fitter(data, settings).path(alphas, start)
    announce(path.problems)
    return path
