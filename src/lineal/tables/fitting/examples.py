"""The rows to learn from: which column plays which part, and which rows can be used."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import polars as pl

from lineal.arrays import Floats
from lineal.errors import InputError
from lineal.tables.fitting.columns import named_like_identifier
from lineal.tables.fitting.options import Options
from lineal.tables.fitting.survey import MAX_CLASSES, MAX_DISTINCT, Survey
from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted, listed, split_names
from lineal.tables.reading import Kind, Table, open_table
from lineal.tables.recipe import as_numbers

FEWEST_ROWS = 3


@dataclass(frozen=True)
class Roles:
    """The part that each column plays, by the table's own names."""

    target: str
    features: list[str]
    named: list[str] = field(default_factory=list)  # features that the user asked for by name
    weight: str | None = None
    group: str | None = None
    time: str | None = None

    @property
    def helpers(self) -> list[str]:
        return [name for name in (self.weight, self.group, self.time) if name is not None]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([self.target, *self.features, *self.helpers]))

    def weights(self, frame: pl.DataFrame) -> Floats | None:
        return None if self.weight is None else as_numbers(frame[self.weight])


@dataclass(frozen=True)
class Examples:
    """Typed batches that can be gone through again and again, and what was learned reading them."""

    roles: Roles
    batches: Iterable[pl.DataFrame]
    kinds: dict[str, Kind]
    files: list[Path]
    spellings: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    sparse: Any = None  # a LIBSVM file's features, as a SciPy matrix; the batch holds its labels

    def survey(self) -> Survey:
        roles = self.roles
        limits = {name: MAX_DISTINCT for name in roles.features if named_like_identifier(name)}
        limits[roles.target] = MAX_CLASSES
        return reduce(add, (Survey.of(one, roles.weights(one), limits) for one in self.batches))


def read_examples(
    source: Any,
    options: Options,
    like: ModelFile | None = None,
) -> Examples:
    """Read a table; with ``like``, that model's columns, in the way that it read them."""
    kinds, spellings = (like.kinds, like.spellings) if like else (None, None)
    table = open_table(source, options.encoding, options.sheet, kinds, spellings=spellings)
    roles = _roles(table, options, like)
    # Group labels are often long numbers, whose last digits a float would lose.
    as_text = [roles.group] if roles.group and roles.group not in roles.features else []
    if not like:
        table.keep_as_text([*_named(table, options.categorical), *as_text])
    found = table.infer(roles.columns)
    if roles.weight and found[roles.weight] != "number":
        raise InputError(f"--weight {roles.weight!r} must hold numbers; choose another column")
    if roles.time and found[roles.time] not in ("number", "date"):
        raise InputError(f"--time {roles.time!r} must hold dates or numbers; choose another column")
    left_out = {f"no {roles.target}": 0, "a weight of zero": 0}
    batches = list(_usable(table.batches(roles.columns), roles, left_out))
    check_rows(sum(batch.height for batch in batches), roles.target)
    notes = [
        f"Left out {counted(rows, 'row')} with {why}." for why, rows in left_out.items() if rows
    ]
    return Examples(roles, batches, found, table.files, table.spellings, table.notes + notes)


def check_rows(rows: int, target: str) -> None:
    if rows < FEWEST_ROWS:
        raise InputError(
            f"the target {target!r} has a value in only {counted(rows, 'row')}; "
            f"a model needs {FEWEST_ROWS} or more"
        )


def _named(table: Table, names: Any) -> list[str]:
    return [table.find(name) for name in split_names(names, table.names)]


def _roles(table: Table, options: Options, like: ModelFile | None) -> Roles:
    if options.target is None:
        raise InputError(f"name the column to predict with --target: {listed(table.names, 12)}")
    parts = {
        part: table.find(str(name))
        for part in ("target", "weight", "group", "time")
        if (name := getattr(options, part)) is not None
    }
    target = parts.pop("target")
    if like:
        return Roles(like.target.column, list(like.recipe.kinds), [], **parts)
    named = _named(table, options.features)
    if target in (*named, *parts.values()):
        raise InputError(
            f"{target!r} is the target, so it cannot also be a feature or other option"
        )
    # Time stays a feature: its trend and seasons are what a forecast is made of.
    others = {target, parts.get("weight"), parts.get("group")}
    chosen = named if options.features is not None else (n for n in table.names if n not in others)
    dropped = _named(table, options.drop)
    features = [name for name in dict.fromkeys(chosen) if name not in dropped]
    named += _named(table, options.categorical) + ([parts["time"]] if "time" in parts else [])
    return Roles(target, features, named, **parts)


def _usable(
    batches: Iterable[pl.DataFrame], roles: Roles, left_out: dict[str, int]
) -> Iterator[pl.DataFrame]:
    """The rows that have a target and some weight. The others are counted in ``left_out``."""
    no_target, no_weight = left_out
    seen = 0
    for frame in batches:
        usable = frame[roles.target].alias("").is_not_null()
        left_out[no_target] += frame[roles.target].null_count()
        if roles.weight:
            weight = frame[roles.weight].alias("")
            bad = usable & (weight.is_null() | (weight < 0))
            _refuse(bad, seen, f"--weight {roles.weight!r} is missing or negative")
            left_out[no_weight] += int((usable & (weight == 0)).sum())
            usable &= weight > 0
        for option, column in [("--group", roles.group), ("--time", roles.time)]:
            if column:
                bad = usable & frame[column].alias("").is_null()
                _refuse(bad, seen, f"{option} {column!r} is missing")
        seen += frame.height
        if usable.any():
            yield frame if usable.all() else frame.filter(usable)


def _refuse(bad: pl.Series, seen: int, problem: str) -> None:
    if bad.any():
        row = seen + bad.arg_true()[0] + 1
        raise InputError(f"{problem} in data row {row:,}; fill it in, or remove the row")
