"""Exact leave-one-out residuals of ridge regression, for every alpha from one decomposition.

Leaving row i out turns its residual e into e / (1 - h), where h is its leverage. The penalty on
the *summed* loss stays fixed, and so does any standardisation.
"""

from dataclasses import dataclass, replace
from decimal import localcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data import Dataset, Rows
from lineal.data.block import read_only
from lineal.data.dataset import InMemory
from lineal.data.dense import DenseBlock
from lineal.data.inputs import unexpanded
from lineal.data.threads import quiet_blas
from lineal.errors import InputError
from lineal.passes.design import Centring, Predictor
from lineal.passes.moments import targets
from lineal.solvers import Fitter
from lineal.solvers.decimals import PRECISION, exact, inverse
from lineal.solvers.least_squares import MomentSolver
from lineal.solvers.precise import Precise
from lineal.solvers.problem import IllConditioned, Problem
from lineal.solvers.quadratic import MAX_GRAM
from lineal.solvers.row_space import RowSpace
from lineal.solvers.spectrum import RidgeSpectrum
from lineal.solvers.whitening import whiten

_MOST_IN_DECIMALS = 40  # columns; each alpha costs their cube in slow arithmetic
_LEAST_LEFT, _MOST_REFITS = 1e-11, 30  # of 1 - h; and rows with less than that
_TOO_EXTREME = (
    "some rows decide their own fit so wholly that leave-one-out is lost in rounding; "
    "give cv a number of folds, or raise the alphas"
)


class LeaveOneOut(NamedTuple):
    errors: Floats  # (alphas, targets): the weighted mean of the squared residuals
    residuals: Floats | None  # (alphas, targets, rows), if asked for: y less its prediction


def leave_one_out(fitter: Fitter, alphas: Floats, keep_residuals: bool = False) -> LeaveOneOut:
    """For a fitter with a ridge penalty and no bounds, and positive alphas."""
    problem, data = fitter.problem, fitter.data
    if not problem.penalty.is_smooth(1.0) or not problem.column_penalty.movable.all():
        raise InputError("leave-one-out has no exact form with bounds; give cv a number of folds")
    if min(data.n_rows if data.resident else data.n_columns, data.n_columns) > MAX_GRAM // 2:
        raise InputError(
            f"leave-one-out needs the rows or the columns to number at most {MAX_GRAM // 2:,}; "
            "give cv a number of folds"
        )
    with np.errstate(all="ignore"):
        if data.resident is not None and data.n_columns >= problem.totals.rows:
            sums, pieces = _summarise(
                _wide_residuals(problem, alphas), data.resident, keep_residuals
            )
        else:
            data, residuals = _tall_residuals(problem, alphas)
            task = partial(_tall_task, residuals, keep_residuals)
            with quiet_blas:
                sums, pieces = data.reduce(task, 3 * data.size.gram_cost)
            if np.isnan(sums).any():
                sums, pieces = _with_refits(fitter, alphas, data, residuals, keep_residuals)
    return LeaveOneOut(
        sums / problem.totals.weight, np.concatenate(pieces, axis=2) if pieces else None
    )


def _with_refits(
    fitter: Fitter, alphas: Floats, data: Dataset, formula: "_TallResiduals", keep: bool
) -> tuple[Floats, list[Floats]]:
    """Where a row is so extreme that 1 - h is lost in rounding, fit the others instead."""
    problem, rows = fitter.problem, fitter.data.resident
    if rows is None:
        raise InputError(_TOO_EXTREME)
    residuals = np.concatenate(data.reduce(partial(_tall_task, formula, True))[1], axis=2)
    lost = np.flatnonzero(np.isnan(residuals).any(axis=(0, 1)))
    if len(lost) > _MOST_REFITS:
        raise InputError(_TOO_EXTREME)
    settings = replace(fitter.settings, standardize=False, penalty_factor=problem.column_penalty.l2)
    for row in lost.tolist():
        weights, own = np.array(rows.weights), rows.slice(row, row + 1)
        weights[row] = 0.0
        others = replace(
            fitter.data,
            executor=InMemory(rows._replace(weight=read_only(weights))),
            known_typical=None,
        )
        path = Fitter(others, settings).path(alphas * problem.totals.weight / weights.sum())
        for i in range(len(alphas)):
            fitted = path.model(i).margins(unexpanded(own.block))
            residuals[i, :, row] = targets(own)[:, 0] - fitted[0]
    return _summarise(residuals, rows, keep)


def _summarise(residuals: Floats, rows: Rows, keep: bool) -> tuple[Floats, list[Floats]]:
    return np.square(residuals) @ rows.weights, [residuals] if keep else []


def _tall_task(residuals: "_TallResiduals", keep: bool, rows: Rows) -> tuple[Floats, list[Floats]]:
    # Tiles stay in cache. An odd number of cache lines to each keeps them from evicting each other.
    width = residuals.rotate.points + 3 * len(residuals.coefs)
    n, step = rows.block.n_rows, max(496, 60_000 // width // 16 * 16) + 8
    tiles = (rows.slice(top, min(n, top + step)) for top in range(0, n, step))
    parts = [_summarise(residuals(tile), tile, keep) for tile in tiles]
    return np.sum([sums for sums, _ in parts], axis=0), [
        piece for _, kept in parts for piece in kept
    ]


@dataclass(slots=True)
class _TallResiduals:
    rotate: Predictor  # rows to the basis in which every alpha's system is diagonal
    shrinkage: Floats  # (alphas, basis)
    coefs: Floats  # (alphas * targets, basis)
    levels: Floats
    base_leverage: float
    weight: float

    def __call__(self, rows: Rows) -> Floats:
        rotated = self.rotate.margins(rows._replace(offset=None))[:, 0]
        fitted = (
            DenseBlock.of(rotated.T)
            .times(self.coefs)
            .reshape(len(self.shrinkage), len(self.levels), -1)
        )
        leverage = DenseBlock.of(np.square(rotated, out=rotated).T).times(self.shrinkage)
        leverage = (leverage + self.base_leverage) * (rows.weights / self.weight)
        left = np.subtract(1.0, leverage, out=leverage)
        if left.min() < _LEAST_LEFT:
            left[left < _LEAST_LEFT] = np.nan
        return np.asarray((targets(rows) - self.levels[:, None] - fitted) / left[:, None])


_Plan = tuple[Dataset, _TallResiduals]  # the rows, in the form that the residuals take them


def _tall_residuals(problem: Problem, alphas: Floats) -> _Plan:
    solver, p = MomentSolver.of(problem), problem.data.n_columns
    live = np.flatnonzero(~solver.quadratic.dead)
    if not len(live):
        return _whitened_residuals(problem, alphas, solver.pivot[p:])
    spectrum = RidgeSpectrum.of(
        solver.matrix[np.ix_(live, live)], problem.column_penalty.l2[live], alphas
    )
    if spectrum is None:
        return _whitened_residuals(problem, alphas, solver.pivot[p:])
    basis = np.zeros((len(live), 1, p + 1))
    basis[:, 0, live] = spectrum.basis
    shrinkage = spectrum.shrinkage(alphas)
    coefs = shrinkage[:, None] * (solver.matrix[p:, live] @ spectrum.basis.T)
    rotate = Predictor(basis, Centring.at(solver.pivot[:p], problem.data.typical))
    flat: Any = coefs.reshape(coefs.shape[0] * coefs.shape[1], -1)
    return problem.data, _TallResiduals(
        rotate,
        shrinkage,
        flat,
        solver.pivot[p:],
        float(problem.fit_intercept),
        problem.totals.weight,
    )


def _whitened_residuals(problem: Problem, alphas: Floats, levels: Floats) -> _Plan:
    """For dependent columns, such as a full set of indicators, under a penalty lost in a Gram.

    In an orthonormal basis the system is ``I + alpha * B'B``, where B holds each direction's
    penalised slopes once the null directions have been used to make them least.
    """
    found = whiten(problem, np.arange(problem.data.n_columns))
    basis = found.basis if found.basis.size else np.zeros((len(found.basis), 1))
    roots = np.sqrt(problem.column_penalty.l2)[:, None]
    slopes, null = roots * basis[:-1], roots * found.null[:-1]
    null = null[:, null.any(axis=0)]
    null = null / np.linalg.norm(null, axis=0)
    slopes = slopes - null @ np.linalg.lstsq(null, slopes)[0]
    _, values, vectors = np.linalg.svd(slopes, full_matrices=False)
    blur = np.sqrt(alphas.max()) * 1e-16 * values[0]
    if found.doubtful or blur > 1e-4 * max(1, np.sqrt(alphas.max()) * values[-1]):
        return _residuals_in_decimals(problem, alphas, levels)
    shrinkage = 1 / (1 + np.outer(alphas, values**2))
    return _diagonal_residuals(problem, vectors @ basis.T, shrinkage, levels)


def _residuals_in_decimals(problem: Problem, alphas: Floats, levels: Floats) -> _Plan:
    """For such columns as powers of a year, where B's singular values span more than a float.

    Each alpha's inverse has entries below 1, so it survives rounding, and their sum has the
    eigenvectors that they share.
    """
    precise, p = Precise(problem, problem.column_penalty.l2), problem.data.n_columns
    frame = whiten(precise.base, np.arange(p))
    if frame.doubtful or frame.null.size or p > _MOST_IN_DECIMALS:
        raise InputError(
            "the columns are too nearly dependent for leave-one-out; "
            "give cv a number of folds, or centre and scale the inputs"
        )
    with localcontext(PRECISION):
        slopes = precise.to_raw(exact(frame.basis))[:-1]
        penalty, unit = slopes.T * exact(problem.column_penalty.l2) @ slopes, exact(np.eye(p))
        inverses = np.array([inverse(unit + alpha * penalty) for alpha in exact(alphas)], float)
    vectors = np.linalg.eigh(inverses.sum(axis=0))[1]
    shrinkage = (vectors * (inverses @ vectors)).sum(axis=1)
    return _diagonal_residuals(precise.base, (frame.basis @ vectors).T, shrinkage, levels)


def _diagonal_residuals(
    problem: Problem, directions: Floats, shrinkage: Floats, levels: Floats
) -> _Plan:
    """Given orthonormal directions, and the share of each that every alpha keeps."""
    rotate = Predictor(directions[:, None], problem.centring)
    sums = problem.data.reduce(partial(_rotated_products, rotate, levels), problem.hessian_cost)
    coefs = (shrinkage[:, None] * sums / problem.totals.weight).reshape(-1, len(directions))
    constant, weight = float(problem.fit_intercept), problem.totals.weight
    return problem.data, _TallResiduals(rotate, shrinkage, coefs, levels, constant, weight)


def _rotated_products(rotate: Predictor, levels: Floats, rows: Rows) -> Floats:
    weighted = (targets(rows) - levels[:, None]) * rows.weights
    sums, top = np.zeros((len(levels), rotate.points)), 0
    for tile in rotate.tiles(rows._replace(offset=None)):
        rotated = tile.margins[:, 0]
        sums += weighted[:, top : top + rotated.shape[1]] @ rotated.T
        top += rotated.shape[1]
    return sums


def _wide_residuals(problem: Problem, alphas: Floats) -> Floats:
    """With P the inverse of the rows-by-rows system, less the columns set aside: (P y)_i / P_ii."""
    try:
        space = RowSpace.of_ridge(problem)
    except IllConditioned:
        raise InputError("leave-one-out needs more rows than unpenalised columns") from None
    residuals = np.zeros((len(alphas), space.y.shape[1], problem.data.n_rows))
    for out, (solved, diagonal) in zip(residuals, space.inverses(alphas), strict=True):
        columns, y = solved[:, : len(space.aside)], solved[:, len(space.aside) :]
        aside = space.eliminate(columns, space.columns)
        duals = y - columns @ (aside @ space.y)
        out[:, space.counted] = duals.T / (diagonal - (columns * aside.T).sum(axis=1)) / space.roots
    return residuals
