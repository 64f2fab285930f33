"""Settle the kind and spelling of each column from the first rows that show them.

Every later cell is then held to that spelling, so the outcome does not depend on whether a table
is read whole, in batches or in pieces.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from lineal.errors import InputError
from lineal.tables.reading import dates, numbers
from lineal.tables.reading.cells import (
    Ambiguous,
    Kind,
    Part,
    as_text,
    batch_bytes,
    column_of,
    present,
    shown,
    tidy,
)
from lineal.tables.reading.dates import DateSpelling, SameEitherWay
from lineal.tables.reading.numbers import NumberSpelling, spread
from lineal.tables.reading.words import BooleanSpelling, TextSpelling, looks_boolean

Spelling = NumberSpelling | DateSpelling | BooleanSpelling | TextSpelling

_REMEDY_FITTING = "correct or empty it, or name the column in --categorical or --drop"
_REMEDY_SCORING = "correct or empty it"


@dataclass(frozen=True)
class Request:
    """What is known of a column before its cells are seen."""

    kind: Kind | None
    hints: Mapping[str, Any]
    scoring: bool = False
    # What the user says of the file, for where its cells leave that open.
    day_first: bool | None = None
    decimal: str | None = None

    @property
    def remedy(self) -> str:
        return _REMEDY_SCORING if self.scoring else _REMEDY_FITTING


def settle_files(
    files: Sequence[tuple[Part, Mapping[str, str]]], requests: Mapping[str, Request]
) -> tuple[dict[str, Spelling], list[dict[str, Spelling]]]:
    """Each column's spelling in the first file that shows it, and in every file.

    A file comes with its own name for each column. Files may spell a column differently, but the
    first fixes its kind, and lends its hints to those that are ambiguous.
    """
    requests = dict(requests)
    first: dict[str, Spelling] = {}
    shown_by_file = []
    for part, own in files:
        open_names = [name for name in requests if not isinstance(first.get(name), TextSpelling)]
        found = _settle(part, {own[name]: requests[name] for name in open_names})
        shown_by_file.append({name: found.get(own[name]) for name in requests})
        for name, spelling in shown_by_file[-1].items():
            if isinstance(spelling, Spelling) and name not in first:
                first[name] = spelling
                hints = {**spelling.hints(), **requests[name].hints}
                requests[name] = replace(requests[name], kind=spelling.kind, hints=hints)

    by_file: list[dict[str, Spelling]] = []
    for (part, own), outcomes in zip(files, shown_by_file, strict=True):
        by_file.append({})
        for name, outcome in outcomes.items():
            if isinstance(outcome, Ambiguous) and name in first:
                outcome = _settle(part, {own[name]: requests[name]})[own[name]]
            if isinstance(outcome, SameEitherWay):
                outcome = outcome.spelling
            if isinstance(outcome, Ambiguous):
                raise InputError(f"{part.label}: column {shown(name)} {outcome}")
            by_file[-1][name] = outcome or first.get(name) or _spelling_of_empty(requests[name])
    return by_file[0] | first, by_file


def _settle(part: Part, requests: Mapping[str, Request]) -> dict[str, Spelling | Ambiguous]:
    """The spellings that `part` shows. A column with no values in it is left out."""
    found: dict[str, Spelling | Ambiguous] = {}
    found |= {name: TextSpelling() for name, request in requests.items() if request.kind == "text"}
    waiting = [name for name in requests if name not in found]
    for batch in part.batches(waiting, {}, batch_bytes(len(part.names)) // 8) if waiting else ():
        context = _Context(batch.cells, part.separator)
        for name in waiting:
            try:
                if spelling := _infer(name, requests[name], context, part.label):
                    found[name] = spelling
            except Ambiguous as doubt:
                if name not in found or isinstance(found[name], SameEitherWay):
                    found[name] = doubt
        waiting = [name for name in waiting if not isinstance(found.get(name), Spelling)]
        if not waiting:
            break
    return found


def _spelling_of_empty(request: Request) -> Spelling:
    if request.kind == "boolean":
        return BooleanSpelling(request.remedy)
    return (DateSpelling if request.kind == "date" else NumberSpelling)(request.remedy)


@dataclass
class _Context:
    """What a batch's columns, taken together, say about the way its file was saved."""

    cells: pl.DataFrame
    separator: str | None

    @cached_property
    def text(self) -> dict[str, pl.Series]:
        """The tidy cells of each text column. Tidied as one, since each call has a fixed cost."""
        columns = [cells for cells in self.cells.get_columns() if cells.dtype == pl.String]
        if not columns:
            return {}
        stacked, rows = (
            tidy(pl.concat(columns).rechunk().alias("cell"), placeholders=True),
            self.cells.height,
        )
        return {one.name: present(stacked.slice(i * rows, rows)) for i, one in enumerate(columns)}

    @cached_property
    def _samples(self) -> list[pl.Series]:
        return [cells.head(200) for cells in self.text.values() if cells.len()]

    @cached_property
    def decimal(self) -> str | None:
        numeric = filter(numbers.looks_numeric, self._samples)
        marks = {numbers.decimal_shown(cells) for cells in numeric} - {None}
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def day_first(self) -> bool | None:
        orders = {dates.day_first_shown(cells) for cells in self._samples} - {None}
        return orders.pop() if len(orders) == 1 else None


def _infer(name: str, request: Request, context: _Context, label: str) -> Spelling | None:
    cells = column_of(context.cells, name)
    if cells.null_count() == cells.len():
        return None
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise InputError(
            f"{label}: column {shown(name)} holds {cells.dtype.base_type()} values; "
            "flatten it, or name it in --drop"
        )
    declared = _kind_of_type(cells.dtype)
    kind = request.kind or declared
    if kind == "text":
        return TextSpelling()
    if kind == declared == "number":
        return numbers.typed_numbers(cells, request.hints, request.remedy)
    if declared == "boolean" and kind == "number":
        return NumberSpelling(request.remedy)
    if declared == "boolean" and kind == "boolean":
        return BooleanSpelling(request.remedy)
    if kind == declared == "date":
        return DateSpelling(request.remedy)

    text = (
        context.text[name]
        if cells.dtype == pl.String
        else present(tidy(as_text(cells), placeholders=True))
    )
    if text.is_empty():
        return None
    kind = kind or _kind_of_text(text)
    if kind == "number":
        separator = context.separator
        told = request.decimal if separator else None  # A workbook's own numbers have points.
        return numbers.infer_numbers(
            text,
            ";" if told == "," else separator,  # This separator goes with decimal commas.
            lambda: context.decimal or told,
            request.hints,
            request.remedy,
        )
    if kind == "date":
        return dates.infer_dates(
            text, lambda: context.day_first, request.day_first, request.hints, request.remedy
        )
    if kind == "boolean":
        return BooleanSpelling(request.remedy, is_plain=looks_boolean(text))
    return TextSpelling(guessed=True, typical_bytes=int(text.str.len_bytes().sum()) // text.len())


def _kind_of_type(dtype: pl.DataType) -> Kind | None:
    if dtype.is_numeric() or dtype == pl.Duration:
        return "number"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return None if dtype == pl.String else "text"


def _kind_of_text(text: pl.Series) -> Kind:
    sample = spread(text)
    if numbers.looks_numeric(sample):
        return "number"
    if dates.looks_like_dates(sample):
        return "date"
    return "boolean" if looks_boolean(text) else "text"
