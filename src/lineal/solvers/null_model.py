"""The top of a path: the model in which every penalised column is still zero."""

import numpy as np

from lineal.arrays import Floats
from lineal.passes.summaries import require_finite
from lineal.solvers import routes
from lineal.solvers.least_squares import MomentSolver
from lineal.solvers.newton import Goal
from lineal.solvers.problem import Problem


def fit_free_columns(problem: Problem) -> tuple[Floats, Floats | None]:
    """The fit with the penalised columns held at zero, and any direction that separates it."""
    penalty = problem.column_penalty
    held = penalty.l1 + penalty.l2 > 0
    part, kept = problem.pinned(held), np.arange(len(held))
    if problem.data.in_memory and problem.known_moments is None:
        kept = np.flatnonzero(~held | (penalty.clip(np.zeros(len(held))) != 0))
        part = part.select(kept)
    outcome = routes.solve(part, np.zeros(1), None, Goal(1e-12, vouch=False), np.ones(len(kept)))
    kept = kept if outcome.solutions.columns is None else kept[outcome.solutions.columns]

    def widen(point: Floats) -> Floats:
        whole = np.zeros((problem.outputs, len(held) + 1))
        whole[:, np.append(kept, -1)] = problem.shaped(point)
        return whole.ravel()

    separating = outcome.separating
    return widen(outcome.solutions.x[0]), None if separating is None else widen(separating)


def largest_alpha(problem: Problem, null_fit: Floats) -> float:
    """The least alpha whose L1 penalty holds every penalised column where the null fit has it."""
    penalty, p = problem.column_penalty, problem.data.n_columns
    if problem.known_moments is None:
        gradient = problem.shaped(problem.evaluate(null_fit[None]).gradient[0])[:, :-1]
        require_finite(problem.data, gradient)
    else:
        matrix = MomentSolver.of(problem).matrix
        gradient = (matrix[:p, :p] @ null_fit[:p] - matrix[p, :p])[None]
    pull = penalty.pull(problem.shaped(null_fit)[:, :-1], gradient).max(axis=0)
    # Just above the threshold, so that rounding cannot let the first column in.
    return float((pull / penalty.l1)[penalty.l1 > 0].max()) * (1 + 1e-12)
