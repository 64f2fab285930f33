"""The rows to learn from: which column plays which part, and which rows can be used."""

from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from lineal.arrays import Floats, is_lazy
from lineal.data.cluster import reading_partitions
from lineal.data.partitions import Partitions
from lineal.errors import InputError
from lineal.tables.fitting.columns import named_like_identifier
from lineal.tables.fitting.options import Options
from lineal.tables.fitting.parts import LazyFrame, Part, read_here, read_on_cluster
from lineal.tables.fitting.survey import MAX_CLASSES, MAX_DISTINCT, Survey
from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted, listed, split_names
from lineal.tables.reading import Kind, Table, open_table
from lineal.tables.reading.sources import names_files
from lineal.tables.recipe import as_numbers
from lineal.tables.scoring import weight_faults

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
    """Typed rows that can be gone through again and again, and what was learned reading them."""

    roles: Roles
    parts: Partitions[Part]
    heights: list[int]  # of the parts; none is empty
    kinds: dict[str, Kind]
    files: list[Path]
    spellings: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    sparse: Any = None  # a LIBSVM file's features, as a SciPy matrix; one part holds its labels

    def survey(self) -> Survey:
        roles = self.roles
        limits = {name: MAX_DISTINCT for name in roles.features if named_like_identifier(name)}
        limits[roles.target] = MAX_CLASSES
        return self.parts.reduce(partial(_survey, roles, limits), doing="surveying the columns")


def _survey(roles: Roles, limits: dict[str, int], part: Part) -> Survey:
    frame = part.frame()
    return Survey.of(frame, roles.weights(frame), limits)


def read_examples(
    source: Any,
    options: Options,
    like: ModelFile | None = None,
) -> Examples:
    """Read a table; with ``like``, that model's columns, in the way that it read them."""
    kinds, spellings = (like.kinds, like.spellings) if like else (None, None)
    lazy = LazyFrame(source) if is_lazy(source) else None
    source = lazy.sample if lazy else source
    table = open_table(
        source,
        options.encoding,
        options.sheet,
        kinds,
        (),
        spellings,
        options.dates,
        options.decimal,
    )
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
    here = partial(read_here, names_files(source))
    read = lazy.read if lazy else read_on_cluster if options.scheduler else here
    parts = read(table, roles.columns, partial(_usable, roles))
    with reading_partitions("the table"):
        intakes = parts.each(attrgetter("note"), doing="reading")
    notes = table.notes + _left_out([one for one in intakes if one], roles)
    heights = [one.kept if one else 0 for one in intakes]
    check_rows(sum(heights), roles.target)
    parts, heights = parts.only(heights), list(filter(None, heights))
    return Examples(roles, parts, heights, found, table.files, table.spellings, notes)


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
    dropped = set(_named(table, options.drop))
    features = [name for name in dict.fromkeys(chosen) if name not in dropped]
    named += _named(table, options.categorical) + ([parts["time"]] if "time" in parts else [])
    return Roles(target, features, named, **parts)


class _Intake(NamedTuple):
    """What became of one partition's rows."""

    kept: int
    no_target: int
    no_weight: int
    fault: tuple[int, tuple[str, str]] | None  # the first row that is refused, why, and the remedy


def _usable(roles: Roles, frame: pl.DataFrame) -> Part:
    """The rows that have a target and some weight."""
    labelled = usable = frame[roles.target].alias("").is_not_null()
    bad: dict[tuple[str, str], pl.Series] = {}
    if roles.weight:
        weight = frame[roles.weight].alias("")
        bad = weight_faults(roles.weight, weight, labelled)
        usable = labelled & (weight > 0).fill_null(False)
    for option, column in [("--group", roles.group), ("--time", roles.time)]:
        if column:
            absent = usable & frame[column].alias("").is_null()
            bad[f"{option} {column!r} is missing", "fill it in, or remove the row"] = absent
    faults = [(rows.arg_true()[0], problem) for problem, rows in bad.items() if rows.any()]
    kept, known = int(usable.sum()), int(labelled.sum())
    intake = _Intake(kept, frame.height - known, known - kept, min(faults, default=None))
    return Part.of(frame if usable.all() else frame.filter(usable), intake)


def _left_out(intakes: list[_Intake], roles: Roles) -> list[str]:
    """Notes on the rows that were passed over. A refused row is named by its place in the table."""
    seen = 0
    for one in intakes:
        if one.fault:
            row, (problem, remedy) = one.fault
            raise InputError(f"{problem} in data row {seen + row + 1:,}; {remedy}")
        seen += one.kept + one.no_target + one.no_weight
    counts = {
        f"no {roles.target}": sum(one.no_target for one in intakes),
        "a weight of zero": sum(one.no_weight for one in intakes),
    }
    return [f"Left out {counted(rows, 'row')} with {why}." for why, rows in counts.items() if rows]
