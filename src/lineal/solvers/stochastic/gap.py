"""How far SGD ended above the minimum: what one Newton step promises, from an exact gradient."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.data.rows import spread_evenly
from lineal.passes.design import Centring, Predictor, design_gram
from lineal.solvers.stochastic.learner import Objective, soft_threshold

_MOST_CORRELATED = 300  # columns; more are taken to be uncorrelated
_SAMPLE = 10_000  # rows from which the correlations are found


class Excess(NamedTuple):
    value: float  # the objective
    excess: float  # what the step should remove of it
    step: Floats  # in the slopes, then the intercept
    dependent: bool  # the columns are, so nearly that the step may miss a valley


def estimate_excess(
    rows: Rows,
    count: int,
    objective: Objective,
    x: Floats,
    centre: Floats,
    spread: Floats,
    bend: float,
) -> Excess:
    """The objective over ``count`` rows at x, and its excess if each row's curvature is ``bend``.

    ``spread`` is each column's mean squared distance from ``centre``.
    """
    slopes, penalty, data = x[:-1], objective.penalty, Dataset.of_rows(rows)
    point = np.append(slopes, x[-1] + centre @ slopes)
    predictor = Predictor(point[None, None], Centring.at(centre, data.typical))
    loss, gradient = data.reduce(partial(_loss_and_gradient, objective, predictor))
    gradient, l1, l2 = gradient / count, objective.alpha * penalty.l1, objective.alpha * penalty.l2

    pull, bends = gradient[:-1] + l2 * slopes, bend * spread + l2
    sizes = np.divide(1.0, bends, out=np.zeros(len(bends)), where=bends > 0)
    best = penalty.clip(soft_threshold(slopes - sizes * pull, sizes * l1))
    step = best - slopes
    gains = l1 * (np.abs(slopes) - np.abs(best)) - step * (pull + bends * step / 2)
    # The columns that no kink or bound is holding can move together, along a narrow valley.
    inside = (penalty.lower < best) & (best < penalty.upper)
    free = inside & (spread > 0) & ((l1 == 0) | (best * slopes > 0))
    excess, dependent = gains.sum(), False
    if free.any() and len(slopes) <= _MOST_CORRELATED:
        shares = np.sqrt(bend * spread * sizes)[free]
        hessian = _correlations(rows, centre, free) * np.outer(shares, shares)
        np.fill_diagonal(hessian, 1.0)
        scaled = ((pull + l1 * np.sign(slopes)) * np.sqrt(sizes))[free]
        solved, _, rank, _ = np.linalg.lstsq(hessian, scaled, 1e-13)
        dependent = bool(rank < len(scaled))
        excess = gains[~free].sum() + scaled @ solved / 2
        step[free] = -solved * np.sqrt(sizes[free])
    excess += objective.fit_intercept * gradient[-1] ** 2 / (2 * bend)
    value = loss / count + objective.alpha * float(penalty.value(slopes))
    rise = -gradient[-1] / bend * objective.fit_intercept - centre @ step
    return Excess(value, max(0.0, min(float(excess), value)), np.append(step, rise), dependent)


def least_along(rows: Rows, count: int, objective: Objective, x: Floats, step: Floats) -> float:
    """The least objective met at several lengths of a step. The minimum is no higher."""
    points = x + np.outer(2.0 ** np.arange(-5, 3), step)
    points[:, :-1] = [objective.penalty.clip(point[:-1]) for point in points]
    losses = np.zeros(len(points))
    for tile in Predictor(points[:, None], Centring(np.zeros(len(x) - 1))).tiles(rows):
        y, weights = tile.rows.y, tile.rows.weights
        losses += [objective.total_loss(margins[0], y, weights) for margins in tile.margins]
    penalties = np.array([objective.penalty.value(point[:-1]) for point in points])
    return float(np.min(losses / count + objective.alpha * penalties))


def _correlations(rows: Rows, centre: Floats, columns: Array) -> Floats:
    counted = rows.counted()
    sample = counted[spread_evenly(_SAMPLE, len(counted))]
    gram = design_gram(rows.block, sample, rows.weights[sample], centre)[:-1, :-1]
    gram = gram[np.ix_(columns, columns)]
    roots = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    return np.asarray(gram / np.outer(roots, roots))


def _loss_and_gradient(
    objective: Objective, predictor: Predictor, rows: Rows
) -> tuple[float, Floats]:
    loss, gradient = 0.0, np.zeros(rows.block.n_columns + 1)
    for tile in predictor.tiles(rows):
        loss += objective.total_loss(tile.margins[0, 0], tile.rows.y, tile.rows.weights)
        gradient += Centring(tile.rest).pull_back(tile.block, tile.margins[0])[0]
    return loss, gradient
