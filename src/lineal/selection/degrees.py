"""Trying lower and higher degrees, on a sample of rows and within a budget of terms.

Each degree gets a ridge penalty of its own, tuned on the same folds. Without that, a higher degree
would lose through its variance even where its curvature is real.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data import Dataset, Rows
from lineal.passes.moments import Moments
from lineal.selection.curves import Curve, Study
from lineal.selection.samples import Sample, joined
from lineal.solvers import Fitter, Path, Settings
from lineal.solvers.newton import Goal

_TUNING_ROWS = 200  # held out, beyond the commonest class: enough for one split to choose alpha
_MOST_DENSE_LEVELS = 100  # so few indicators are quicker as dense columns
_FLAT = 3e-4  # a weaker penalty that moves the loss by less than this share ends the search
_STRETCH = 128  # rows
Term = tuple[int, ...]


class Budget(NamedTuple):
    rows: int
    columns: int  # a model wider than this gets no degree curve; a category is as one column
    pairs: int  # new terms of degree 2
    others: int  # new products of each higher degree
    powers: int  # columns whose own powers are tried
    alphas: int


class _Rough(Fitter):
    """These fits are only compared, by margins of a percent or more, and are then thrown away."""

    def __init__(self, data: Dataset, settings: Settings, moments: Moments | None = None) -> None:
        super().__init__(data, settings, moments)
        self.goal = Goal(1e-4, vouch=False)


class _Trial(NamedTuple):
    """Some terms at their best penalty."""

    terms: Sequence[Term]
    study: Study
    heldout: Floats
    paths: list[Path]

    def train(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.study.folds.losses(self.paths, [one for one, _ in self.study.usable])[:, 0]

    def starts(self, more: int) -> list[Path]:
        """Its fits, with zeros for so many more terms before the indicators."""
        return [
            replace(
                path,
                columns=path.columns + more * (path.columns >= len(self.terms)),
                n_columns=path.n_columns + more,
            )
            for path in self.paths
        ]


class Degrees(NamedTuple):
    curve: Curve
    complete: list[bool]  # whether each point has every term of its degree
    whole: bool  # whether the curve is of all the rows


def degree_curve(
    study: Study, sample: Sample, budgets: Sequence[Budget], with_train: bool = True
) -> Degrees | None:
    """From degree 1 to two past the study's own: an odd function gains nothing from squares.

    Where the budgets allow different terms, a degree gets whichever set does best, and the next
    degree adds to that set.
    """
    numbers, polynomial = sample.numbers, study.data.polynomial
    own_terms = list(polynomial.terms) if polynomial else [(j,) for j in range(numbers.shape[1])]
    if not own_terms or (polynomial and len(polynomial.shift) != numbers.shape[1]):
        return None
    spread = numbers.std(axis=0)
    inputs = (numbers - numbers.mean(axis=0)) / np.where(spread > 0, spread, 1)
    own, ranked = len(own_terms[-1]), _by_strength(inputs, sample.rows, study.settings)
    share = max(study.folds.weights.shape[1] - 1, 1)  # each further class multiplies the cost
    # A long way down from a high degree, every step is not needed.
    degrees = sorted({*range(1, min(own, 10) + 1), *range(max(own - 1, 1), own + 3)})
    best: _Trial | None = None
    points, complete = [], []
    for degree in degrees:
        sets = [[term for term in own_terms if len(term) <= degree]]
        if best is not None and degree > own:
            new = (_new_terms(inputs, ranked, degree, budget, share) for budget in budgets)
            sets = [[*best.terms, *more] for more in new]
        tried = [
            _tuned(study, sample, inputs, terms, budgets[-1].alphas, best, degree > own)
            for terms in dict.fromkeys(map(tuple, sets))
        ]
        best = min(tried, key=lambda one: one.heldout @ one.study.weights)
        points.append((best.heldout, best.train() if with_train else np.nan * best.heldout))
        complete.append(degree <= own or len(best.terms) == comb(len(ranked) + degree, degree) - 1)
    assert best is not None
    notes = ["each degree with its best ridge penalty"]
    notes += [] if sample.whole else [f"on a sample of {len(inputs):,} rows"]
    notes += (
        []
        if all(complete)
        else ["past some degree with the products of the strongest columns only"]
    )
    heldout, train = zip(*points, strict=True)
    curve = Curve(
        "degree",
        np.array(degrees, np.float64),
        np.column_stack(heldout),
        np.column_stack(train),
        best.study.weights,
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
    before: _Trial | None,
    is_richer: bool,
) -> _Trial:
    """``before`` has the first of these terms; its fits are the starts."""
    indicators = sample.indicators
    dense = indicators is not None and indicators.n_columns <= _MOST_DENSE_LEVELS
    levels = indicators.to_array() if indicators and dense else np.empty((len(inputs), 0))
    block = joined(_products(inputs, terms, levels), None if dense else indicators)
    scaled = np.arange(block.n_columns) < len(terms)
    trial = replace(
        study.on_rows(sample.rows._replace(block=block), polynomial=None, names=None),
        settings=Settings(study.settings.family, 0.0, standardize=True, scaled=scaled),
        summed=False,
        fitter=_Rough,
    )
    # As a multiple of one row's weight. Few rows need the strong end, and little noise the weak.
    if trial.settings.loss.categorical:
        alphas = np.geomspace(100, 0.01, count) / len(inputs)
    else:
        alphas = np.geomspace(10 * block.n_columns, 1e-4, 3 * count) / len(inputs)
    starts = None
    if before is not None and all(path.converged[0] for path in before.paths):
        starts = before.starts(len(terms) - len(before.terms))
    tuner = trial
    # What a richer model must beat is always tuned on every split.
    if is_richer and _one_split_can_tune(sample.rows, trial):
        tuner = replace(trial, splits=trial.usable[-1:], known_folds=trial.folds)
    after = starts and starts[-len(tuner.usable) :]
    heldout, _, paths = tuner.losses_to_the_turn(alphas, 2, False, after, flat=_FLAT)
    mean = np.average(heldout, axis=0, weights=tuner.weights)
    best = np.argmin(np.nan_to_num(mean, nan=np.inf), keepdims=True)
    heldout, paths = heldout[:, best], [path.take(best) for path in paths]
    if others := trial.usable[: -len(tuner.usable)]:
        rest = replace(tuner, splits=others).losses(alphas[best], False, starts)
        heldout, paths = np.vstack([rest.heldout, heldout]), rest.paths + paths
    return _Trial(terms, trial, heldout[:, 0], paths)


def _one_split_can_tune(rows: Rows, study: Study) -> bool:
    """Whether the last split holds out plenty, and is like the others. Those by time are not."""
    if len({train.sum() for train, _ in study.usable}) > 1:
        return False
    y = rows.y[study.usable[-1][1][rows.fold]]
    commonest = np.bincount(y.astype(np.intp)).max() if study.settings.loss.categorical else 0
    return bool(len(y) - commonest >= _TUNING_ROWS)


def _products(inputs: Floats, terms: Sequence[Term], levels: Floats) -> Floats:
    """The terms and then the levels, in rows. They are built a stretch at a time, in cache."""
    columns = np.empty((len(inputs), len(terms) + levels.shape[1]))
    columns[:, len(terms) :] = levels
    longest = max(map(len, terms))
    # Shorter terms are padded with the last factor, which is 1.
    first, *others = np.array([term + (-1,) * (longest - len(term)) for term in terms]).T
    for top in range(0, len(inputs), _STRETCH):
        some = inputs[top : top + _STRETCH].T
        factors = np.vstack([some, np.ones(some.shape[1])])
        product = factors[first]
        for other in others:
            product *= factors[other]
        columns[top : top + _STRETCH, : len(terms)] = product.T
    return columns
