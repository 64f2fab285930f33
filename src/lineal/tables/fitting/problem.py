"""From examples and a recipe to what the engine takes: a data set with folds, and settings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from lineal.arrays import Array, CodedMatrix
from lineal.data import Dataset
from lineal.errors import InputError
from lineal.selection import Split
from lineal.solvers import Settings
from lineal.tables.fitting import folds as assigners
from lineal.tables.fitting.examples import Examples, read_examples
from lineal.tables.fitting.libsvm import read_sparse_examples
from lineal.tables.fitting.options import Options
from lineal.tables.fitting.survey import Moments
from lineal.tables.model_file import Folds, ModelFile
from lineal.tables.reading import is_libsvm
from lineal.tables.recipe import Recipe, as_numbers
from lineal.tables.target import Target


@dataclass(frozen=True)
class Labelled:
    """Examples with a target and a way to give each row its fold."""

    examples: Examples
    target: Target
    folds: Folds
    assign: assigners.Assign
    class_rows: Array  # for a numeric target, all the rows as one class
    weight_unit: float  # only ratios of weights matter, and extreme ones would overflow sums

    def batches(self) -> Iterator[tuple[pl.DataFrame, Array, Array]]:
        """Each batch with its encoded target and its folds."""
        strata = _strata(self.target, self.class_rows)
        before = np.zeros(len(strata), dtype=np.int64)
        for frame in self.examples.batches:
            y = self.target.encode(frame[self.target.column])
            stratum = strata[y] if self.target.classes else np.zeros(len(y), dtype=np.intp)
            yield frame, y, self.assign(frame, stratum, before)
            before += np.bincount(stratum, minlength=len(strata))

    def dataset(self, recipe: Recipe) -> Dataset:
        """The encoded rows, whose columns are ``recipe.terms()``."""
        examples, rows = self.examples, int(self.class_rows.sum())
        y, fold = np.empty(rows), np.empty(rows, dtype=np.int32)
        weight = np.empty(rows) if examples.roles.weight else None
        X, stop = examples.sparse, 0
        for frame, some_y, some_folds in self.batches():
            here = slice(stop, stop := stop + frame.height)
            y[here], fold[here] = np.log(some_y) if self.target.log else some_y, some_folds
            if weight is not None and examples.roles.weight:
                weight[here] = as_numbers(frame[examples.roles.weight]) / self.weight_unit
            if examples.sparse is None:
                part = recipe.encode(frame)
                X = X or _room_for(part, rows)
                X.numeric[here], X.codes[here] = part.numeric, part.codes
        degree = recipe.degree if recipe.numbers else 1
        names = recipe.with_degree(1).terms()
        labels = self.target.labels or None
        return Dataset.from_arrays(X, y, weight, None, fold, degree, names=names, labels=labels)

    def splits(self) -> list[Split]:
        """Each fold against the rest or, with time, against the earlier ones."""
        folds, by_time = np.arange(self.folds.count), self.folds.kind == "time"
        splits = [(folds < k if by_time else folds != k, folds == k) for k in folds[by_time:]]
        if self.folds.column is None or not self.target.classes:
            return splits
        present = self._class_counts() > 0
        # Early periods that lack a class cannot be trained on alone.
        splits = [(train, test) for train, test in splits if present[train].any(axis=0).all()]
        spread = present[:-2].sum(axis=0) > 0 if by_time else present.sum(axis=0) >= 3
        if not spread.all():
            raise InputError(
                f"the class {self.target.labels[spread.argmin()]!r} occurs "
                f"{'too late' if by_time else 'in too few groups'} for folds by "
                f"{self.folds.column!r}; merge or remove it, or leave out --{self.folds.kind}"
            )
        return splits

    def _class_counts(self) -> Array:
        counts = np.zeros((self.folds.count, len(self.class_rows)), dtype=np.int64)
        for _, y, fold in self.batches():
            np.add.at(counts, (fold, y), 1)
        return counts


def with_folds(examples: Examples, target: Target, options: Options) -> Labelled:
    roles, batches, seed = examples.roles, examples.batches, int(options.seed)
    class_rows = np.array([sum(frame.height for frame in batches)])
    if target.classes:
        codes = (target.encode(frame[target.column]) for frame in batches)
        class_rows = reduce(add, (np.bincount(y, minlength=len(target.classes)) for y in codes))
    count = min(int(options.cv), int(class_rows.sum()))
    if roles.group:
        assign, count = assigners.by_group(batches, roles.group, count, seed)
        folds = Folds("group", count, count, seed, roles.group)
    elif roles.time:
        times = reduce(add, (Moments.of(as_numbers(one[roles.time]), None) for one in batches))
        # The first period is only ever trained on.
        assign, count = assigners.by_time(batches, roles.time, times, count + 1)
        folds = Folds("time", count, count, seed, roles.time)
    else:
        assign = assigners.Dealer(count, sorted(class_rows.tolist()), seed)
        folds = Folds("stratified" if target.classes else "random", count, count, seed)
    unit = max(as_numbers(one[roles.weight]).max() for one in batches) if roles.weight else 1.0
    return Labelled(examples, target, folds, assign, class_rows, unit)


def settings_for(
    labelled: Labelled, recipe: Recipe, l1_ratio: float, *, penalised: bool
) -> Settings:
    """Numbers are standardised and indicators are not, so that rare levels are shrunk the most.

    A penalised fit has a column for every level, so no choice of reference can alter it. An
    unpenalised one would then have no single answer, so it holds each reference at zero.
    """
    scaled = np.arange(recipe.width) < recipe.numeric_width
    if (matrix := labelled.examples.sparse) is not None:  # a mostly empty column is an indicator
        scaled = np.bincount(matrix.indices, minlength=recipe.width) > matrix.shape[0] / 2
    bounds = None
    if not penalised and recipe.categories:
        upper = np.full(recipe.width, np.inf)
        upper[recipe.references()] = 0.0
        bounds = (-upper, upper)
    family = labelled.target.family
    return Settings(
        family=family, l1_ratio=l1_ratio, standardize=True, scaled=scaled, bounds=bounds
    )


@dataclass(frozen=True)
class Problem:
    """A saved model's own optimisation problem, on some table."""

    labelled: Labelled
    data: Dataset
    settings: Settings
    splits: list[Split]


def problem_of(content: ModelFile, source: Any, **reading: str | None) -> Problem:
    """The table as the engine saw it when fitting this model: same terms, weights and folds.

    ``reading`` may give an ``encoding`` or a ``sheet``. The data set's columns are
    ``recipe.terms()``; those of an unseen level are all zero.
    """
    recipe, target, training = content.recipe, content.target, content.training
    options = Options(**{**training.options, "encoding": None, "sheet": None, **reading})
    if is_libsvm(source):
        examples = read_sparse_examples(source, options, list(recipe.kinds))
    else:
        examples = read_examples(source, options, like=content)
    labelled = with_folds(examples, target, options)
    settings = settings_for(labelled, recipe, training.l1_ratio, penalised=training.alpha > 0)
    return Problem(labelled, labelled.dataset(recipe), settings, labelled.splits())


def _strata(target: Target, class_rows: Array) -> Array:
    """Each class's place by size, so that folds do not depend on which class is positive."""
    values = [one.value for one in target.classes] or [""]
    return np.lexsort((np.array(values), class_rows)).argsort()


def _room_for(part: CodedMatrix, rows: int) -> CodedMatrix:
    numeric = np.empty((rows, part.numeric.shape[1]))
    return replace(part, numeric=numeric, codes=np.empty((rows, len(part.levels)), np.int32))
