"""The model file: versioned JSON, checked in full when it is loaded."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta

from lineal.arrays import Floats
from lineal.errors import InputError
from lineal.tables.metrics import Scores
from lineal.tables.output import PathLike, atomic_output
from lineal.tables.reading import Kind
from lineal.tables.recipe import MAX_POLYNOMIAL_TERMS, Count, Recipe, Record
from lineal.tables.target import Target
from lineal.tables.uncertainty import Judgement, NotNegative, Uncertainty

FORMAT = 1

Penalty: TypeAlias = Literal["none", "ridge", "lasso", "elastic-net"]
# One number, or one for each class of a multinomial model.
Coefficient: TypeAlias = float | list[float]


class Folds(Record, frozen=True):
    """How rows were divided for cross-validation, and how many folds gave the held-out score."""

    kind: Literal["random", "stratified", "group", "time"]
    count: Count
    scored: Count
    seed: Count
    column: str | None = None


class Training(Record, frozen=True):
    """How the model was made."""

    version: str
    files: list[str]
    options: dict[str, Any]
    rows: Count
    penalty: Penalty
    alpha: Annotated[float, Meta(ge=0)]
    l1_ratio: Annotated[float, Meta(ge=0, le=1)]
    gap: float | None
    converged: bool
    folds: Folds
    weight: str | None
    kinds: dict[str, Kind]  # of the weight, group and time columns
    set_aside: dict[str, str]
    notes: list[str]
    warnings: list[str]


class ModelFile(Record, frozen=True):
    """Everything that a model is."""

    format: int
    target: Target
    intercept: Coefficient
    coefficients: dict[str, Coefficient]
    heldout: Scores
    recipe: Recipe
    spellings: dict[str, dict[str, Any]]
    training: Training
    judgement: Judgement | None = None
    importance: dict[str, NotNegative] = {}  # noqa: RUF012 (of a polynomial's numbers)
    uncertainty: Uncertainty = msgspec.field(default_factory=Uncertainty)

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kind of every column that the fit read."""
        return {**self.training.kinds, **self.recipe.kinds, self.target.column: self.target.kind}

    def arrays(self) -> tuple[Floats, Floats]:
        """The intercepts, (outputs,), and every term's coefficient, (terms, outputs)."""
        coef = np.zeros((self.recipe.width, self.target.outputs))
        for term, index in _stored_terms(self.recipe).items():
            coef[index] = self.coefficients[term]
        return np.atleast_1d(np.array(self.intercept, dtype=float)), coef


def stored(recipe: Recipe, intercept: Floats, coef: Floats) -> dict[str, Any]:
    """The inverse of ``ModelFile.arrays``: its ``intercept`` and ``coefficients`` fields."""

    def plain(values: Floats) -> Any:
        return (values + 0.0).squeeze().tolist()  # adding zero turns -0.0 into 0.0

    terms = {term: plain(coef[index]) for term, index in _stored_terms(recipe).items()}
    return {"intercept": plain(intercept), "coefficients": terms}


def write_model(content: ModelFile, path: PathLike, inputs: Iterable[PathLike]) -> None:
    compact = msgspec.json.encode(content)
    signed = {**json.loads(compact), "checksum": _checksum(compact)}
    with atomic_output(path, inputs) as file:
        file.write(msgspec.json.format(msgspec.json.encode(signed)) + b"\n")


def read_model(path: PathLike) -> ModelFile:
    raw = _read_bytes(path)
    try:
        fields = json.loads(raw, parse_float=_finite, parse_constant=_finite)
        _check_format(path, fields)
        checksum = fields.pop("checksum", None)
        # Encoding refuses text that is not Unicode, which json.loads lets through.
        content = msgspec.json.decode(msgspec.json.encode(fields), type=ModelFile)
        for fault in _faults(content):
            raise ValueError(fault)
    except InputError:
        raise
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(
            f"{path} is damaged or is not a lineal model ({error}); restore it, or fit it again"
        ) from None
    if checksum is not None and checksum != _checksum(raw):
        raise InputError(
            f"{path} was changed after it was saved; restore it, "
            'or remove its "checksum" entry if the change is yours'
        )
    return content


def _read_bytes(path: PathLike) -> bytes:
    try:
        with Path(path).open("rb") as file:
            start = file.read(256)  # a data file given by mistake may be very large
            if b"{" not in start:
                raise InputError(f"{path} is not a lineal model; give a file saved by `lineal fit`")
            return start + file.read()
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def _check_format(path: PathLike, fields: Any) -> None:
    version = fields.get("format") if isinstance(fields, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError('it has no "format" number')
    if version > FORMAT:
        raise InputError(
            f"{path} has the newer format {version}, and this lineal reads format {FORMAT}; "
            "upgrade lineal"
        )


def _checksum(document: bytes) -> str:
    """A digest of the content, the same however a tool has laid the JSON out."""
    fields = json.loads(document, parse_int=float)
    fields.pop("checksum", None)
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _stored_terms(recipe: Recipe) -> dict[str, int]:
    """Where each saved coefficient belongs. Reference levels are zero, and are not saved."""
    references = set(recipe.references())
    terms = recipe.terms(standardised=recipe.degree > 1)
    return {term: index for index, term in enumerate(terms) if index not in references}


def _faults(content: ModelFile) -> Iterator[str]:
    """Disagreements between fields, which their types cannot rule out. Only the first is sure."""
    yield from _target_faults(content.target)
    yield from _recipe_faults(content.recipe)
    if unmatched := set(_stored_terms(content.recipe)) ^ set(content.coefficients):
        yield f"the coefficients and the recipe disagree about {min(unmatched)!r}"
    shape = (content.target.outputs,) if content.target.family == "multinomial" else ()
    if any(np.shape(one) != shape for one in [content.intercept, *content.coefficients.values()]):
        yield "the coefficients do not match the classes"
    yield from content.uncertainty.faults(content.target.outputs * (1 + content.recipe.width))
    if not content.heldout.metrics:
        yield "it has no scores"


def _target_faults(target: Target) -> Iterator[str]:
    count = len(target.classes)
    if not {"gaussian": count == 0, "binomial": count == 2, "multinomial": count > 1}[
        target.family
    ]:
        yield f"a {target.family} model cannot have {count} classes"
    if len(set(target.labels)) < count or len({one.value for one in target.classes}) < count:
        yield "a class is listed twice"
    if (target.threshold is None) == (target.family == "binomial"):
        yield "binomial models, and no others, have a threshold"
    if target.kind == "date" or (target.family == "gaussian" and target.kind != "number"):
        yield f"a {target.family} model cannot predict a {target.kind} column"
    if target.log and target.mean <= 0:
        yield "a logged target must have a positive mean"
    if target.kind == "number":
        for one in target.classes:
            if repr(_finite(one.label)) != one.value:
                yield f"the class {one.label!r} does not match its value"


def _recipe_faults(recipe: Recipe) -> Iterator[str]:
    if recipe.degree > 1 and recipe.numeric_width > MAX_POLYNOMIAL_TERMS:
        yield "its degree makes too many terms"
    for number in recipe.numbers:
        if recipe.kinds.get(number.column) not in ("number", "date") or number.low > number.high:
            yield f"column {number.column!r} has the wrong kind or range"
    for category in recipe.categories:
        kinds = ("date",) if category.part else ("text", "boolean")
        values = [value for level in category.levels for value in level.values]
        if recipe.kinds.get(category.column) not in kinds or len(set(values)) < len(values):
            yield f"column {category.column!r} has the wrong kind, or a level twice"
