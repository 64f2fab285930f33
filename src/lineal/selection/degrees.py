"""Trying lower and higher degrees, on a sample of rows and within a budget of terms.

Each degree gets a ridge penalty of its own, tuned on the same folds. Without that, a higher degree
would lose through its variance even where its curvature is real.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from math import comb
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Block, Dataset, Rows, as_block, as_rows
from lineal.data.dense import DenseBlock
from lineal.data.inputs import unexpanded
from lineal.data.joined import JoinedBlock
from lineal.data.sparse import SparseBlock
from lineal.passes.moments import Moments
from lineal.selection.curves import Curve, Study, positions
from lineal.solvers import Fitter, Settings
from lineal.solvers.newton import Goal

_MOST_SPARSE_INPUTS = 200  # a sparse matrix wider than this is words or levels, not measurements
_MOST_DENSE_LEVELS = 100  # so few indicators are quicker as dense columns
Term = tuple[int, ...]


class Budget(NamedTuple):
    rows: int
    columns: int  # a model wider than this gets no degree curve
    pairs: int  # new terms of degree 2
    others: int  # new products of each higher degree
    powers: int  # columns whose own powers are tried
    alphas: int


class _Rough(Fitter):
    """These fits are only compared, by margins of a percent or more, and are then thrown away."""

    def __init__(self, data: Dataset, settings: Settings, moments: Moments | None = None) -> None:
        super().__init__(data, settings, moments)
        self.goal = Goal(1e-4, vouch=False)


class Sample(NamedTuple):
    """Some rows in memory, with their numeric inputs apart from their indicators."""

    numbers: Floats
    indicators: SparseBlock | None
    rows: Rows  # with the model's own columns
    whole: bool


def draw_sample(study: Study, count: int) -> Sample:
    """About ``count`` rows. Rare classes are kept in greater number, and weighed down to match."""
    data, by_class = study.data, study.folds.weights.sum(axis=0)
    whole = data.n_rows <= count
    roots = np.sqrt(by_class / by_class.sum())
    rates = (
        np.ones(len(roots)) if whole else np.minimum(count / data.n_rows / roots / roots.sum(), 1)
    )
    pieces = data.reduce(partial(_some_rows, rates), cost=1)
    numbers, others, *columns = zip(*pieces, strict=True)
    y, weight, offset, fold = (None if one[0] is None else np.concatenate(one) for one in columns)
    numeric, indicators = np.vstack(numbers), None
    if others[0] is not None:
        indicators = SparseBlock.stack(others)
    block = _joined(numeric, indicators)
    if (polynomial := data.polynomial) is not None:
        inputs = len(polynomial.shift)
        block = (
            _joined(polynomial(DenseBlock.of(numeric)).to_array(), indicators)
            if inputs == numeric.shape[1]
            else polynomial(block)
        )
    return Sample(numeric, indicators, as_rows(block, y, weight, offset, fold), whole)


def _joined(numbers: Array, indicators: SparseBlock | None) -> Block:
    if indicators is not None and not numbers.shape[1]:
        return indicators
    dense = as_block(numbers)
    return dense if indicators is None else JoinedBlock.side_by_side(dense, indicators)


def _some_rows(rates: Floats, rows: Rows) -> list[tuple[Any, ...]]:
    rate = rates[rows.y.astype(np.intp)] if len(rates) > 1 else np.full(len(rows.y), rates[0])
    chosen = np.flatnonzero((positions(rows, len(rates)) < rate) & (rows.weights > 0))
    part = rows._replace(block=unexpanded(rows.block)).take(chosen)
    block, numbers, others = part.block, np.empty((len(chosen), 0)), None
    if isinstance(block, JoinedBlock) and block.sparse.values is None:  # numbers, then categories
        numbers, others = block.dense.to_array(), block.sparse
    elif isinstance(block, DenseBlock) or (
        block.n_columns <= _MOST_SPARSE_INPUTS and getattr(block, "values", ()) is not None
    ):
        numbers = block.to_array()
    else:
        others = SparseBlock.of_block(block)
    weight = part.weights / rate[chosen]
    return [(np.asarray(numbers, np.float64), others, part.y, weight, part.offset, part.fold)]


def on_rows(study: Study, rows: Rows, settings: Settings) -> Study:
    """The study's splits on other rows or columns."""
    like = study.data
    data = replace(Dataset.of_rows(rows), n_folds=like.n_folds, n_targets=like.n_targets)
    return Study(data, settings, study.alpha, study.usable, fitter=study.fitter)


class Degrees(NamedTuple):
    curve: Curve
    complete: list[bool]  # whether each point has every term of its degree
    whole: bool  # whether the curve is of all the rows


def degree_curve(
    study: Study, sample: Sample, budgets: Sequence[Budget], with_train: bool = True
) -> Degrees | None:
    """From degree 1 to two past the study's own: an odd function gains nothing from squares.

    Where the budgets allow different terms, a degree gets whichever set does best.
    """
    numbers, polynomial = sample.numbers, study.data.polynomial
    own_terms = list(polynomial.terms) if polynomial else [(j,) for j in range(numbers.shape[1])]
    if not own_terms or (polynomial and len(polynomial.shift) != numbers.shape[1]):
        return None
    spread = numbers.std(axis=0)
    inputs = np.asfortranarray((numbers - numbers.mean(axis=0)) / np.where(spread > 0, spread, 1))
    own, ranked = len(own_terms[-1]), _by_strength(inputs, sample.rows, study.settings)
    share = max(study.folds.weights.shape[1] - 1, 1)  # each further class multiplies the cost
    # A long way down from a high degree, every step is not needed.
    degrees = sorted({*range(1, min(own, 10) + 1), *range(max(own - 1, 1), own + 3)})
    sets, points, complete = [own_terms] * len(budgets), [], []
    for degree in degrees:
        if degree > own:
            new = (_new_terms(inputs, ranked, degree, budget, share) for budget in budgets)
            sets = [terms + more for terms, more in zip(sets, new, strict=True)]
        tried = {
            used: _tuned(study, sample, inputs, used, budgets[-1].alphas, with_train)
            for used in dict.fromkeys(tuple(t for t in terms if len(t) <= degree) for terms in sets)
        }
        used = min(tried, key=lambda terms: tried[terms][0] @ tried[terms][2])
        points.append(tried[used])
        complete.append(degree <= own or len(used) == comb(len(ranked) + degree, degree) - 1)
    notes = ["each degree with its best ridge penalty"]
    notes += [] if sample.whole else [f"on a sample of {len(inputs):,} rows"]
    notes += (
        []
        if all(complete)
        else ["past some degree with the products of the strongest columns only"]
    )
    heldout, train, weights = zip(*points, strict=True)
    curve = Curve(
        "degree",
        np.array(degrees, np.float64),
        np.column_stack(heldout),
        np.column_stack(train),
        weights[0],
        degrees.index(own),
        ", ".join(notes),
    )
    return Degrees(curve, complete, sample.whole)


def _by_strength(inputs: Floats, rows: Rows, settings: Settings) -> list[int]:
    """The columns, by the size of their correlation with the target."""
    y = rows.y.reshape(len(rows.y), -1)
    if settings.loss.categorical:
        y = (y == np.unique(y)).astype(np.float64)
    strength = np.square(inputs.T @ (y - y.mean(axis=0))).sum(axis=1)
    return np.argsort(-strength, kind="stable").tolist()  # type: ignore[no-any-return]


def _new_terms(
    inputs: Floats, ranked: list[int], degree: int, budget: Budget, share: int
) -> list[Term]:
    limit = (budget.pairs if degree == 2 else budget.others) // share
    count = 1
    while count < len(ranked) and comb(count + degree, degree) <= limit:
        count += 1
    products = list(combinations_with_replacement(sorted(ranked[:count]), degree))
    # The powers of a column with two values are nothing new.
    rest = ranked[count : budget.powers // share]
    return products + [(j,) * degree for j in rest if len(np.unique(inputs[:2000, j])) > 2]


def _tuned(
    study: Study,
    sample: Sample,
    inputs: Floats,
    terms: Sequence[Term],
    count: int,
    with_train: bool,
) -> tuple[Floats, Floats, Floats]:
    """The held-out and training losses, and the splits' weights, at the terms' best penalty."""
    columns = np.empty((len(terms), len(inputs)))
    for column, (first, *others) in zip(columns, terms, strict=True):
        column[:] = inputs[:, first]
        for other in others:
            column *= inputs[:, other]
    indicators = sample.indicators
    if indicators is not None and indicators.n_columns <= _MOST_DENSE_LEVELS:
        columns, indicators = np.vstack([columns, indicators.to_array().T]), None
    block = _joined(np.ascontiguousarray(columns.T), indicators)
    scaled = np.arange(block.n_columns) < len(terms)
    settings = Settings(study.settings.family, 0.0, standardize=True, scaled=scaled)
    trial = replace(on_rows(study, sample.rows._replace(block=block), settings), fitter=_Rough)
    # As a multiple of one row's weight. Few rows need the strong end, and little noise the weak.
    if settings.loss.categorical:
        alphas = np.geomspace(100, 0.01, count)
    else:
        alphas = np.geomspace(10 * block.n_columns, 1e-4, 3 * count)
    heldout, train, _ = trial.losses_to_the_turn(alphas / len(inputs), 2, with_train)
    mean = np.average(heldout, axis=0, weights=trial.weights)
    best = int(np.argmin(np.nan_to_num(mean, nan=np.inf)))
    return heldout[:, best], train[:, best], trial.weights
