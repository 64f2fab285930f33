"""What plots ask of a model, and how a table model answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from lineal.arrays import Array, CodedMatrix, Floats
from lineal.errors import InputError
from lineal.report.predictions import Outcome, Predictions
from lineal.tables.importance import column_importance
from lineal.tables.model_file import ModelFile
from lineal.tables.names import listed
from lineal.tables.recipe import Category
from lineal.tables.scoring import Scored, Surprises, level_effects, score
from lineal.tables.target import Target


@dataclass(frozen=True)
class Variable:
    """A number with the span where most of its values lie, or a category with its levels."""

    name: str
    position: int  # among the subject's columns
    span: tuple[float, float] = (0.0, 1.0)
    levels: list[str] = field(default_factory=list)  # by the calendar, or the commonest first
    is_date: bool = False  # as days since 1970, or with the levels of a part of it


def usual_span(mean: float, sd: float, low: float, high: float) -> tuple[float, float]:
    """A few extreme values would squeeze all the others into a corner."""
    return max(low, mean - 3 * sd), min(high, mean + 3 * sd)


class Subject(Protocol):
    """A model, with any rows that it was given."""

    @property
    def outcome(self) -> Outcome: ...

    @property
    def variables(self) -> list[Variable]:
        """The most important first."""

    def predictions(self) -> Predictions: ...

    def values(self, variable: Variable) -> Floats:
        """A numeric variable, in the rows of ``predictions``."""

    def respond(self, changes: Mapping[int, Array]) -> Floats:
        """Predictions where the variables at these positions vary, and the rest are typical."""


def find_variable(subject: Subject, name: str | int) -> Variable:
    """By its name, or by its position among the columns."""
    for one in subject.variables:
        if name in (one.name, one.position):
            return one
    names = [one.name for one in subject.variables]
    near = get_close_matches(str(name), names) or names
    raise InputError(f"the model has no variable {name!r}; it has {listed(near)}")


def outcome_of(target: Target) -> Outcome:
    prices = (target.cost.fn, target.cost.fp) if target.cost else (1.0, 1.0)
    smearing = target.smearing if target.log else None
    threshold, shares = target.threshold or 0.5, [one.share for one in target.classes]
    return Outcome(target.column, target.labels, threshold, prices, smearing, shares=shares)


def responses(target: Target, margins: Floats) -> Floats:
    """Margins as ``Predictions.predicted``."""
    if not target.classes:
        return target.expected(margins)[:, None]
    both = np.hstack([-margins, margins]) if target.family == "binomial" else margins
    return target.probabilities(both)


class TableSubject:
    """A model from ``lineal.fit``. Typical means each number's mean, and an average level."""

    def __init__(self, content: ModelFile, source: Any = None) -> None:
        self.content, self.source = content, source
        self.outcome = outcome_of(content.target)
        self.intercept, self.coef = content.arrays()

    @cached_property
    def variables(self) -> list[Variable]:
        recipe, importance = self.content.recipe, column_importance(self.content)
        found = []
        for position, number in enumerate(recipe.numbers):
            span = usual_span(number.mean, number.sd, number.low, number.high)
            is_date = recipe.kinds[number.column] == "date"
            found.append((number.column, Variable(number.column, position, span, [], is_date)))
        for position, category in enumerate(recipe.categories, len(recipe.numbers)):
            labels = [category.levels[k].label for k in _in_order(category)]
            found.append(
                (
                    category.column,
                    Variable(category.name, position, (0, 1), labels, bool(category.part)),
                )
            )
        return [one for _, one in sorted(found, key=lambda pair: -importance[pair[0]])]

    @cached_property
    def _batches(self) -> list[tuple[Scored, Array]]:
        """Each batch, with the positions of the rows that have a target and some weight."""
        if self.source is None:
            raise InputError("this plot needs rows; pass a table after the model")
        surprises, batches = Surprises(), []
        rows = score(self.content, self.source, surprises, with_target=True, with_weight=True)
        labelled, weight = False, self.content.training.weight
        for batch in rows:
            assert batch.target is not None
            known = batch.target.is_not_null().to_numpy()
            labelled |= bool(known.any())
            batches.append((batch, np.flatnonzero(known & (_weights(batch) > 0))))
        if not labelled:
            raise InputError(f"column {self.outcome.name!r} is empty; this plot needs its values")
        if not any(len(known) for _, known in batches):
            raise InputError(f"every weight in column {weight!r} is zero; correct or drop it")
        surprises.report(strict=False)
        return batches

    def predictions(self) -> Predictions:
        target, batches = self.content.target, self._batches
        cells = [batch.target.gather(known) for batch, known in batches if batch.target is not None]
        actual = np.concatenate([target.encode(one) for one in cells])
        margins = np.vstack([batch.margins[known] for batch, known in batches])
        actual = actual.astype(np.intp) if target.classes else actual
        weights = np.concatenate([_weights(batch)[known] for batch, known in batches])
        weights = weights / weights.max()  # Only their ratios matter, and they get squared.
        return Predictions(self.outcome, actual, responses(target, margins), weights)

    def values(self, variable: Variable) -> Floats:
        recipe, j, parts = self.content.recipe, variable.position, []
        for batch, known in self._batches:
            X = batch.encoded
            column = X.numeric[:, j] if isinstance(X, CodedMatrix) else X[:, [j]].toarray()[:, 0]
            parts.append(column[known])
        values, number = np.concatenate(parts), recipe.numbers[j]
        return np.asarray(values * number.sd + number.mean if recipe.degree > 1 else values)

    def respond(self, changes: Mapping[int, Array]) -> Floats:
        recipe, coef = self.content.recipe, self.coef
        total, count = self.intercept.copy(), len(recipe.numbers)
        if recipe.degree == 1:  # A polynomial's inputs are centred already.
            total += np.array([one.mean for one in recipe.numbers]) @ coef[:count]
        total = np.tile(total, (len(next(iter(changes.values()))), 1))
        centred = {
            j: (values - recipe.numbers[j].mean)
            / (recipe.numbers[j].sd if recipe.degree > 1 else 1)
            for j, values in changes.items()
            if j < count
        }
        for term, weights in zip(recipe.products(), coef, strict=False):
            if centred.keys() >= set(term):  # Any other factor is at its mean, which is zero.
                total += np.prod([centred[j] for j in term], axis=0)[:, None] * weights
        for j, (one, span) in enumerate(zip(recipe.categories, recipe.spans(), strict=True), count):
            codes = _in_order(one)[changes[j]] if j in changes else -1
            total += level_effects(one, coef[span])[codes]
        return responses(self.content.target, total)


def _weights(batch: Scored) -> Floats:
    return np.ones(len(batch.margins)) if batch.weight is None else batch.weight


def _in_order(category: Category) -> Array:
    """The levels by the calendar, or else from the commonest down."""
    if category.part:
        return np.argsort([int(level.values[0] or 99) for level in category.levels])
    return np.argsort(-category.shares, kind="stable")
