"""Which route is likely to be quickest. Costs are in dense entries read from memory."""

import numpy as np

from lineal.arrays import Floats
from lineal.solvers.preconditioner import gram_price
from lineal.solvers.problem import Problem
from lineal.solvers.quadratic import MAX_GRAM
from lineal.solvers.row_space import RowSpace

MAX_STREAMED_GRAM = 5000  # coordinates; each partition of a file or cluster returns this squared


def gram_fits(problem: Problem) -> bool:
    return problem.size <= (MAX_GRAM if problem.data.in_memory else MAX_STREAMED_GRAM) + 1


def moments_pay(problem: Problem, n_fits: int, smooth: bool) -> bool:
    """Whether one Gram pass beats the alternatives for least squares at so many alphas."""
    if problem.known_moments is not None or not gram_fits(problem):
        return problem.known_moments is not None
    if not problem.data.in_memory:
        return True
    p, size = problem.data.n_columns, problem.data.size
    cost = size.gram_cost + 30 * p * p
    if smooth:
        iterative = min(_matrix_free_cost(problem, n_fits), 1.5 * _newton_cost(problem, n_fits))
        return bool(cost + min(n_fits, 10 + n_fits / 2) * p**3 / 40 < iterative)
    return bool(cost < min(14 + 0.5 * n_fits, 250) * size.product_cost + 2e6)


def _iteration_cost(problem: Problem) -> float:
    return problem.pass_cost() + 60 * problem.size + 3e5


def _matrix_free_cost(problem: Problem, n_fits: int) -> float:
    passes = 75 if problem.data.is_dense else 45  # Dense columns tend to be correlated.
    return passes * (1 + (n_fits - 1) / 3) * (_iteration_cost(problem) + 3e5)


def gram_pays_after(problem: Problem, alphas: Floats) -> float:
    """How many steps L-BFGS should try before it pays for a Gram matrix to precondition them."""
    if alphas[0] == 0 or problem.loss.quadratic or problem.data.n_columns > MAX_STREAMED_GRAM:
        return np.inf
    price = gram_price(problem) / _iteration_cost(problem)
    at_once = (40 if problem.data.is_dense else 8) * len(alphas) ** 0.5
    return (
        0
        if price < at_once
        else np.inf
        if problem.data.n_columns > 1.2 * problem.totals.rows
        else price
    )


def _newton_cost(problem: Problem, n_fits: int) -> float:
    share = max(0.1, 60 * problem.size / problem.totals.rows)
    share = min(1.0, share * (8 if problem.loss.quadratic else 1)) / 1.7
    hessian = share * problem.hessian_cost + problem.size**3 / 40 + 20 * problem.size**2
    renewals = 1 if problem.loss.quadratic else 3
    return (1 + (n_fits - 1) / 6) * (renewals * hessian + 7 * problem.pass_cost()) + 1e7


def needs_rank(problem: Problem, alphas: Floats) -> bool:
    """Only a Gram matrix finds dependent columns, so an unpenalised fit takes one if it can.

    On thousands of sparse columns that would dwarf the fit, and L-BFGS keeps the norm least too.
    """
    limit = (MAX_GRAM if problem.loss.quadratic else 3000) if problem.data.is_dense else 1500
    return bool(alphas[0] == 0 and gram_fits(problem) and problem.size <= limit + 1)


def row_space_pays(problem: Problem, alphas: Floats) -> bool:
    n, p, penalty = problem.totals.rows, problem.data.n_columns, problem.column_penalty
    if not problem.data.in_memory or problem.known_moments or not 60 < p > 1.2 * n or n > MAX_GRAM:
        return False
    if penalty.clip(np.zeros(p)).any():
        return False
    cost = problem.data.size.product_cost * (6 + n / 24) + min(len(alphas), 20) * n**3 / 25
    n_fits = len(alphas) * max(1, 3 * problem.data.n_targets)
    exact = RowSpace in problem.memo or (alphas[0] == 0 and (problem.data.is_dense or n <= 1500))
    return bool(exact or cost < _matrix_free_cost(problem, n_fits))


def working_set_pays(problem: Problem, n_alphas: int) -> bool:
    """It pays when the Hessian of all columns is dear, and packing some cannot strain memory."""
    if not problem.data.in_memory:
        return False
    if problem.loss.quadratic or not gram_fits(problem):
        return True
    n = problem.data.n_rows
    return problem.size > 150 and (n < 30 * problem.size or problem.size > 1200)


def hessian_pays(problem: Problem, alphas: Floats, rough: bool) -> bool:
    """A small problem takes Hessians to be polished, unless the fit is ``rough``."""
    polished = problem.is_small and not rough
    if not gram_fits(problem):
        return False
    if needs_rank(problem, alphas):
        return True
    rival = _matrix_free_cost(problem, len(alphas)) / (1 + (problem.outputs > 1))
    if not problem.data.in_memory:  # Reading from files or a cluster costs more.
        rival *= 5
    elif problem.data.is_dense and not polished and gram_pays_after(problem, alphas) == 0:
        iteration = _iteration_cost(problem) + 3 * problem.size * problem.data.n_columns
        rival = min(rival, 0.7 * (gram_price(problem) + (4 + 9 * len(alphas)) * iteration))
    return bool(_newton_cost(problem, len(alphas)) < rival)
