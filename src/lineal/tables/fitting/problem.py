"""From examples and a recipe to what the engine takes: a data set with folds, and settings."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from lineal.arrays import Array
from lineal.data import Dataset, Polynomial, Rows
from lineal.data.partitioned import partitioned_dataset
from lineal.data.partitions import Local, Partitions
from lineal.data.spill import room_bytes
from lineal.errors import InputError
from lineal.selection import Split
from lineal.solvers import Settings
from lineal.solvers.costs import MAX_STREAMED_GRAM
from lineal.tables.fitting import folds as assigners
from lineal.tables.fitting.encoding import Encoder
from lineal.tables.fitting.examples import Examples, read_examples
from lineal.tables.fitting.libsvm import read_sparse_examples
from lineal.tables.fitting.options import Options
from lineal.tables.fitting.parts import Part
from lineal.tables.model_file import Folds, ModelFile
from lineal.tables.reading import is_libsvm
from lineal.tables.recipe import Recipe, as_numbers
from lineal.tables.target import Target

_GRAMS_HELD = 30  # about as many Gram matrices as a streamed cross-validation holds at once


@dataclass(frozen=True)
class Labelled:
    """Examples with a target and a way to give each row its fold."""

    examples: Examples
    target: Target
    folds: Folds
    encoder: Encoder
    # The rows of each class before each part, then in all; a numeric target is one class.
    before: Array
    # Higher degrees share their standardised numbers, so at most two encodings are stored.
    _stored: dict[bool, Partitions[Rows]] = field(default_factory=dict)

    @property
    def class_rows(self) -> Array:
        return np.asarray(self.before[-1])

    def is_resident(self, recipe: Recipe) -> bool:
        """Whether the encoded rows are to be one block in memory. Spilled rows come back only if
        they fit there, and either the model is so wide that streaming would save no memory, or
        the standard errors of groups need them."""
        parts = self.examples.parts
        if not isinstance(parts, Local):
            return False
        size = recipe.width * self.target.outputs
        needed = 8 * int(self.class_rows.sum()) * (len(recipe.numbers) + len(recipe.levels) + 4)
        wide = size > MAX_STREAMED_GRAM or 8 * size**2 * _GRAMS_HELD > max(needed, 1 << 28)
        wanted = wide or self.examples.roles.group is not None
        fits = needed < room_bytes()
        return not parts.spilled or self.examples.sparse is not None or (wanted and fits)

    def dataset(self, recipe: Recipe) -> Dataset:
        """The encoded rows, whose columns are ``recipe.terms()``."""
        parts, encoder = self.examples.parts, self.encoder
        degree = recipe.degree if recipe.numbers else 1
        names, labels = recipe.with_degree(1).terms(), self.target.labels or None
        if not self.is_resident(recipe):
            if (curved := degree > 1) not in self._stored:
                self._stored[curved] = encoder.in_place(recipe, parts, self.before)
            polynomial = Polynomial.of(len(recipe.numbers), degree) if curved else None
            return partitioned_dataset(self._stored[curved], polynomial, names, labels)
        if self.examples.sparse is None:
            X, y, weight, fold = encoder.in_one_piece(recipe, parts, self.before)
        else:
            [only] = parts.each(partial(encoder.encode, None), list(self.before), doing="encoding")
            X, y, weight, fold = only._replace(X=self.examples.sparse)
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
        task = partial(_rows_by_fold, self.encoder, self.folds.count)
        return self.examples.parts.reduce(task, list(self.before), doing="checking the folds")


def _rows_by_fold(encoder: Encoder, n_folds: int, part: Part, before: Array) -> Array:
    counts = np.zeros((n_folds, len(before)), dtype=np.int64)
    y, fold = encoder.labels(part, before)
    np.add.at(counts, (fold, y), 1)
    return counts


def _rows_by_class(target: Target, part: Part) -> Array:
    return np.bincount(target.encode(part.column(target.column)), minlength=len(target.classes))


def with_folds(examples: Examples, target: Target, options: Options) -> Labelled:
    roles, parts, seed = examples.roles, examples.parts, int(options.seed)
    counts = np.array(examples.heights)[:, None]
    if target.classes:
        counts = np.array(parts.each(partial(_rows_by_class, target), doing="counting the classes"))
    before = np.vstack([0 * counts[0], counts.cumsum(axis=0)])
    class_rows = before[-1]
    count = min(int(options.cv), int(class_rows.sum()))
    if roles.group:
        assign, count = assigners.by_group(parts, roles.group, count, seed)
        folds = Folds("group", count, count, seed, roles.group)
    elif roles.time:
        # The first period is only ever trained on.
        assign, count = assigners.by_time(parts, roles.time, count + 1)
        folds = Folds("time", count, count, seed, roles.time)
    else:
        assign = assigners.Dealer(count, sorted(class_rows.tolist()), seed)
        folds = Folds("stratified" if target.classes else "random", count, count, seed)
    unit = (
        max(parts.each(partial(_heaviest, roles.weight), doing="weighing")) if roles.weight else 1.0
    )
    encoder = Encoder(roles, target, assign, _strata(target, class_rows), unit)
    return Labelled(examples, target, folds, encoder, before)


def _heaviest(column: str, part: Part) -> float:
    return float(as_numbers(part.column(column)).max())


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
