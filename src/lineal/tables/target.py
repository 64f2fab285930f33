"""What a model predicts: the target's encoding, and the way from margins back to predictions."""

import math
from typing import Annotated, Literal, TypeAlias

import numpy as np
import polars as pl
from msgspec import Meta

from lineal.arrays import Array, Floats
from lineal.errors import InputError
from lineal.tables.names import listed
from lineal.tables.reading import Kind
from lineal.tables.recipe import UNSEEN, Positive, Record, as_numbers, as_text, look_up

Family: TypeAlias = Literal["gaussian", "binomial", "multinomial"]

# exp() of this, or of minus this, is still a normal float; databases raise errors beyond it.
LARGEST_EXPONENT = 700.0


class Cost(Record, frozen=True):
    """The price of a false negative and of a false positive."""

    fn: Positive
    fp: Positive


class Class(Record, frozen=True):
    """One class: its label as the table spells it, and its share of the training weight."""

    label: str
    value: str
    share: Annotated[float, Meta(gt=0, le=1)]


class Target(Record, frozen=True):
    """The predicted column. Of two classes, the second is the positive one."""

    column: str
    kind: Kind
    family: Family
    classes: list[Class] = []  # noqa: RUF012 (msgspec copies an empty default)
    threshold: Annotated[float, Meta(gt=0, lt=1)] | None = None
    cost: Cost | None = None
    mean: float = 0.0
    sd: Positive = 1.0
    log: bool = False
    # The mean of exp(residual), by which a plain exponential falls short (Duan, JASA 1983).
    smearing: Positive = 1.0

    @property
    def labels(self) -> list[str]:
        return [one.label for one in self.classes]

    @property
    def outputs(self) -> int:
        """How many margins the model has for each row."""
        return len(self.classes) if self.family == "multinomial" else 1

    @property
    def cutoff(self) -> float:
        """The margin from which the positive class is predicted."""
        assert self.threshold is not None
        return math.log(self.threshold / (1 - self.threshold))

    def output_names(self) -> list[str]:
        if self.family == "multinomial":
            return ["prediction", *(f"probability_{label}" for label in self.labels)]
        return ["prediction", "probability"] if self.family == "binomial" else ["prediction"]

    def encode(self, cells: pl.Series) -> Array:
        """Cells, none of them missing, as numbers in the table's units or as class codes."""
        if self.family == "gaussian":
            return as_numbers(cells)
        if self.kind == "number":
            values = [float(one.value) for one in self.classes]
            codes = cells.alias("").replace_strict(values, range(len(values)), default=UNSEEN)
            found = codes.to_numpy()
        else:
            found = look_up(as_text(cells), {one.value: k for k, one in enumerate(self.classes)})
        if (found == UNSEEN).any():
            raise InputError(
                f"column {self.column!r} holds {cells[int(found.argmin())]!r}, which is none of "
                f"the model's classes ({listed(self.labels)}); correct or remove those rows"
            )
        return found

    def expected(self, margins: Floats) -> Floats:
        """A numeric target's predictions, in the table's units."""
        if not self.log:
            return margins[:, 0]
        exponent = margins[:, 0] + math.log(self.smearing)
        return np.exp(np.clip(exponent, -LARGEST_EXPONENT, LARGEST_EXPONENT))

    def probabilities(self, margins: Floats) -> Floats:
        """The positive class's probability, or each class's, a column each."""
        if self.family == "binomial":
            odds: Floats = np.exp(-np.clip(margins, -LARGEST_EXPONENT, LARGEST_EXPONENT))
            return 1 / (1 + odds)
        odds = np.exp(margins - margins.max(axis=1, keepdims=True))
        # Added class by class, so that a row's result does not depend on its batch's shape.
        return np.asarray(odds / sum(odds.T[1:], start=odds.T[0])[:, None])

    def decide(self, margins: Floats) -> Array:
        """Each row's predicted class, as a code."""
        if self.family == "binomial":
            return (margins[:, 0] >= self.cutoff).view(np.int8)
        return np.asarray(margins.argmax(axis=1))

    def typed_labels(self) -> pl.Series:
        """The labels as numbers or booleans where the table held those, so that == works."""
        labels = pl.Series(self.labels)
        if self.kind == "number":
            numbers = labels.cast(pl.Float64)
            whole = labels.cast(pl.Int64, strict=False)
            return numbers if whole.has_nulls() else whole
        return labels == "true" if self.kind == "boolean" else labels

    def predictions(self, margins: Floats, labels: pl.Series) -> pl.DataFrame:
        """The columns that ``predict`` returns."""
        columns: list[pl.Series | Floats]
        if self.family == "gaussian":
            columns = [self.expected(margins)]
        else:
            columns = [labels.gather(self.decide(margins)), *self.probabilities(margins).T]
        return pl.DataFrame(dict(zip(self.output_names(), columns, strict=True)))
