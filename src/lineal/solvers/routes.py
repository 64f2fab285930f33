"""The ways to solve a problem, and the choice between them."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.errors import InputError
from lineal.passes.summaries import sample, totals
from lineal.solvers import costs, small
from lineal.solvers.following import Point, follow
from lineal.solvers.gram_engine import GramEngine
from lineal.solvers.least_squares import LEAST_EIGENVALUE, MomentSolver
from lineal.solvers.matrix_free import MatrixFreeEngine, NeedsHessian
from lineal.solvers.newton import Goal, minimise
from lineal.solvers.problem import Problem, Solutions
from lineal.solvers.row_basis import RowBasis
from lineal.solvers.row_space import RowSpace
from lineal.solvers.separation import separating_direction
from lineal.solvers.working_set import TooManyColumns, WorkingSet

_SMALL_TABLE = 3e5  # entries
_POLISHED = 1e-14  # one more exact Newton step from this gap lands on rounding error


class Outcome(NamedTuple):
    solutions: Solutions
    engine: str
    rank: int | None = None
    separating: Floats | None = None  # a direction in which the loss falls without end


def solve(
    problem: Problem, alphas: Floats, start: Floats | None, goal: Goal, norm: Floats
) -> Outcome:
    """Solve falling alphas that are all positive, or the single alpha 0.

    ``norm`` weighs the squared slopes whose sum is to be least where many solutions tie.
    """
    if (outcome := _by_compiled_newton(problem, alphas, start, goal)) is not None:
        return outcome
    smooth = problem.column_penalty.is_smooth(alphas[0])
    if problem.loss.quadratic:
        if smooth and costs.row_space_pays(problem, alphas):
            return by_row_space(problem, alphas, norm)
        for_rank = smooth and costs.needs_rank(problem, alphas)
        if for_rank or costs.moments_pay(problem, len(alphas), smooth):
            return by_moments(problem, MomentSolver.of(problem), alphas, start, goal)
    if not smooth and costs.working_set_pays(problem, len(alphas)):
        with suppress(TooManyColumns):
            driver = WorkingSet(problem, goal)
            solutions = driver.solve(alphas, problem.origin() if start is None else start)
            return _finish_working_set(problem, Outcome(solutions, driver.name), alphas, goal)
        if problem.loss.quadratic:
            return by_moments(problem, MomentSolver.of(problem), alphas, start, goal)
    if smooth and not costs.hessian_pays(problem, alphas, goal.is_rough):
        return _finish(problem, _by_quasi_newton(problem, alphas, start, goal), alphas, goal)
    if not costs.gram_fits(problem):
        raise InputError(
            f"an L1 penalty or bounds on {problem.size:,} coefficients needs the rows in memory "
            f"(the limit is {costs.MAX_STREAMED_GRAM:,}); use a ridge penalty or fewer columns"
        )
    return _finish(problem, _by_newton(problem, alphas, start, goal), alphas, goal)


def _by_compiled_newton(
    problem: Problem, alphas: Floats, start: Floats | None, goal: Goal
) -> Outcome | None:
    if alphas[0] == 0 or goal.max_iter is not None or not small.suits(problem, len(alphas)):
        return None
    first = problem.origin() if start is None else start
    found = small.solve(problem, alphas, first, goal.tol, polish=goal.polishes(alphas))
    return None if found is None else Outcome(found, "compiled newton")


def by_moments(
    problem: Problem,
    solver: MomentSolver,
    alphas: Floats,
    start: Floats | None,
    goal: Goal,
    target: int | None = 0,
) -> Outcome:
    """A ``target`` of None solves them all at one alpha, under a smooth penalty."""
    # A small unpenalised fit should match printed tables, so it asks more of the Gram matrix.
    least = 1e-3 if alphas[0] == 0 and problem.is_small else LEAST_EIGENVALUE
    least, first = least * goal.vouch, np.zeros(problem.size) if start is None else start
    if target is None:
        solutions = solver.solve_targets(alphas[0], least)
    else:
        solutions = solver.solve(alphas, first, least, target)
    live = problem.column_penalty.movable & ~solver.quadratic.dead
    return Outcome(solutions, "moments", None if alphas[0] else int(live.sum()))


def by_row_space(problem: Problem, alphas: Floats, norm: Floats) -> Outcome:
    if (solutions := RowSpace.solve_roughly(problem, alphas)) is not None:
        return Outcome(solutions, "row space")
    space = RowSpace.of_ridge(problem) if alphas[0] else RowSpace(problem, norm)
    solutions, rank = space.solve(alphas)
    return Outcome(solutions, "row space", None if alphas[0] else rank)


def _by_quasi_newton(problem: Problem, alphas: Floats, start: Floats | None, goal: Goal) -> Outcome:
    """L-BFGS, until it has spent what a Hessian would have cost; then Newton from where it is."""
    engine = MatrixFreeEngine(problem, costs.gram_pays_after(problem, alphas), alphas[0] == 0)
    if costs.gram_fits(problem):
        newton = (1 if problem.loss.quadratic else 4) * (
            problem.hessian_cost + problem.size**3 / 40
        )
        engine.max_iter = int(80 + newton / (problem.pass_cost() + 6e5))
        engine.least_resolved = 2e-8 if problem.data.is_dense else 0.0
    first = problem.origin() if start is None else engine.preconditioner.without_constants(start)
    guesses = None
    if goal.max_iter is None and (basis := RowBasis.if_it_pays(problem, alphas)) is not None:
        rough = goal._replace(tol=goal.tol / 2, vouch=False)
        found = _by_compiled_newton(basis.problem, alphas, None, rough._replace(tol=goal.tol / 100))
        found = found or _by_quasi_newton(basis.problem, alphas, None, rough)
        guesses = basis.lift(found.solutions.x)
    try:
        solutions = follow(engine, alphas, [Point(np.inf, first, first)], goal, guesses)
    except NeedsHessian:
        return _by_newton(problem, alphas, start, goal)
    late = np.flatnonzero(solutions.gaps > goal.tol)
    if not len(late) or not costs.gram_fits(problem) or goal.max_iter is not None:
        return Outcome(solutions, engine.name)
    rest = _by_newton(problem, alphas[late], solutions.x[late[0]], goal)
    for whole, part in zip(solutions[:3], rest.solutions[:3], strict=True):
        whole[late] = part
    return Outcome(solutions, f"{engine.name}, then {rest.engine}")


def _by_newton(problem: Problem, alphas: Floats, start: Floats | None, goal: Goal) -> Outcome:
    engine = GramEngine(problem, exact=problem.is_small and goal.polishes(alphas))
    if start is None and len(alphas) == 1 and not problem.loss.quadratic:
        start = _start_from_sample(problem, engine, alphas[0])
    first = problem.origin() if start is None else start
    if engine.always_fresh and alphas[0] > 0:
        goal = goal._replace(tol=min(goal.tol, _POLISHED))
    elif problem.loss.quadratic:  # People expect least squares to match a direct solver's digits.
        goal = goal._replace(tol=min(goal.tol, 1e-10))
    solutions = follow(engine, alphas, [Point(np.inf, first, first)], goal)
    assert engine.quadratic is not None
    live = problem.shaped(problem.penalty.movable & ~engine.quadratic.dead)[0, :-1]
    return Outcome(solutions, engine.name, None if alphas[0] else int(live.sum()))


def _start_from_sample(problem: Problem, engine: GramEngine, alpha: float) -> Floats | None:
    """The fit to a small sample, which saves the first few passes over a tall, dense table."""
    count = max(2000, 100 * problem.size)
    if not engine.single or problem.totals.rows < 6 * count:
        return None
    count = min(2 * count, problem.totals.rows // 12 + count // 2)
    count = max(count, problem.totals.rows // 40)  # It costs a fraction of the pass that it saves.
    data = sample(problem.data, problem.totals, count, problem.loss.categorical)
    known = totals(data, problem.loss.categorical)
    if len(known.average) != len(problem.totals.average) or not known.average.all():
        return None
    part = replace(problem, data=data, totals=known, known_spread=None, known_moments=None)
    rough = GramEngine(part)
    rough.caution = 1.0
    try:
        solutions = minimise(rough, np.array([alpha]), part.origin()[None], Goal(0.02, 12))
    except InputError:  # The pass over all rows will name the bad entry's true row.
        return None
    engine.single, engine.recent_bend = rough.single, rough.recent_bend
    # A column that is rare in the sample can run away with it; such a fit is no start.
    return solutions.x[0] if solutions.gaps[0] <= 0.02 else None


def _finish(problem: Problem, outcome: Outcome, alphas: Floats, goal: Goal) -> Outcome:
    """Check that an unpenalised classifier has an optimum, and polish it if it is small."""
    if alphas[0] > 0 or not problem.loss.categorical:
        return outcome
    solutions = outcome.solutions
    if (
        goal.max_iter is not None
        and solutions.gaps[0] > goal.tol
        and solutions.steps[0] > goal.max_iter
    ):
        return outcome
    if (
        direction := separating_direction(problem, solutions.x[0], solutions.gaps[0] <= goal.tol)
    ) is not None:
        return outcome._replace(separating=direction)
    if problem.is_small:
        better = minimise(GramEngine(problem, exact=True), alphas, solutions.x, Goal(_POLISHED))
        return outcome._replace(
            solutions=better._replace(steps=solutions.steps, columns=solutions.columns)
        )
    return outcome


def _finish_working_set(problem: Problem, outcome: Outcome, alphas: Floats, goal: Goal) -> Outcome:
    """Finish a single fit on its own columns, where that is a small problem or may separate."""
    solutions = outcome.solutions
    if len(alphas) > 1 or not problem.loss.categorical:
        return outcome
    assert solutions.columns is not None
    part = problem.select(solutions.columns)
    if alphas[0] == 0:
        return _finish(part, outcome, alphas, goal)
    is_small = part.is_small and problem.data.n_rows * problem.data.n_columns < _SMALL_TABLE
    if not is_small or solutions.gaps[0] > goal.tol:
        return outcome
    better = minimise(GramEngine(part, exact=True), alphas, solutions.x, Goal(_POLISHED))
    return outcome._replace(solutions=solutions._replace(x=better.x, gaps=better.gaps))
