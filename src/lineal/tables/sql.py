"""A model as one SELECT that holds its whole recipe.

The innermost query cleans each column, the middle one adds up the margins, and the outer one turns
them into ``predict``'s columns. Users' text enters only through ``_name`` and ``Dialect.text``.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from lineal.arrays import Floats
from lineal.errors import InputError
from lineal.tables.model_file import ModelFile
from lineal.tables.reading import MISSING, PLACEHOLDERS, TRUTHS
from lineal.tables.recipe import SECONDS_A_DAY, Category, Level, Number, Recipe, folded
from lineal.tables.scoring import level_effects
from lineal.tables.target import LARGEST_EXPONENT, Target

MAX_COLUMNS = 1_600  # PostgreSQL's limit on a select list, which is the lowest
_GROUP = 40  # sums are nested in groups, since databases limit an expression's depth


@dataclass(frozen=True)
class Dialect:
    """What differs between databases. In each template, {} is the argument."""

    double: str
    character: str
    greatest: str
    least: str
    fence: str  # keeps the planner from copying a subquery's expressions into each of their uses
    lower: str  # whatever the column's collation
    dates: dict[str, str]
    has_decimals: bool = True
    escapes_backslash: bool = False

    def text(self, value: str) -> str:
        quoted = _quoted(value, "'")
        if self.escapes_backslash and "\\" in value:  # E'' means the same under every setting
            return "E" + quoted.replace("\\", "\\\\")
        return quoted

    def clip(self, value: str) -> str:
        bound = _number(LARGEST_EXPONENT)
        return f"{self.greatest}({self.least}({value}, {bound}), -{bound})"


# A cast to TIMESTAMP alone would drop a zone, or move the time into that of the session.
_UTC = (
    "CASE WHEN CAST({0} AS TEXT) ~ '^.*:[0-9.]+ ?([+-][0-9:]+|[A-Z][A-Z][A-Z]+)$' "
    "THEN CAST({0} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' ELSE CAST({0} AS TIMESTAMP) END"
)
_EXTRACT = {
    "seconds": f"floor(extract(epoch FROM {_UTC}))",
    "month": f"extract(month FROM {_UTC})",
    "weekday": f"extract(isodow FROM {_UTC})",
    "hour": f"extract(hour FROM {_UTC})",
}
_STRFTIME = {
    "seconds": "strftime('%s', {})",
    "month": "strftime('%m', {})",
    "weekday": "(strftime('%w', {}) + 6) % 7 + 1",
    "hour": "strftime('%H', {})",
}
# Databases lower letter by letter, which would take the dot off İ.
_LOWER = """lower(replace({} COLLATE "C", chr(304), 'i' || chr(775)))"""
DIALECTS = {
    "sqlite": Dialect(
        *("REAL", "char", "max", "min", "LIMIT -1 OFFSET 0", "lower({})", _STRFTIME),
        has_decimals=False,
    ),
    "postgres": Dialect(
        *("DOUBLE PRECISION", "chr", "greatest", "least", "OFFSET 0"),
        f'lower({_LOWER} COLLATE "default")',  # ASCII first, since Turkish lowers I differently
        _EXTRACT,
        escapes_backslash=True,
    ),
    "duckdb": Dialect("DOUBLE", "chr", "greatest", "least", "", _LOWER, _EXTRACT),
}
_WHOLE = "-?[0-9]+"
_NO_NUMBER = sorted({"-nan", *(word.lower() for word in MISSING + PLACEHOLDERS)})


def to_sql(content: ModelFile, dialect: str, table: str, keep: list[str]) -> str:
    if dialect not in DIALECTS:
        raise InputError(f"--sql must be one of {', '.join(DIALECTS)}, not {dialect!r}")
    sql = DIALECTS[dialect]
    intercept, coef = content.arrays()
    inputs: dict[str, str] = {}
    margins = [
        _sum([f"CAST({_number(start)} AS {sql.double})", *_terms(sql, content.recipe, one, inputs)])
        + f" AS m{output}"
        for output, (start, one) in enumerate(zip(intercept, coef.T, strict=True))
    ]
    if len(inputs) + len(keep) > MAX_COLUMNS:
        raise InputError(
            f"the model uses {len(inputs):,} columns, and databases allow {MAX_COLUMNS:,}; "
            "fit it with --penalty lasso or fewer --features"
        )
    carried = [f"k{index}" for index in range(len(keep))]
    cleaned = [f"t.{_name(name)} AS {alias}" for name, alias in zip(keep, carried, strict=True)]
    cleaned += [f"{value} AS {alias}" for alias, value in inputs.items()]
    source = ".".join(map(_name, table.split(".")))
    query = _select(cleaned or ["1"], f"{source} AS t", sql.fence)
    query = _select([*carried, *margins], _nested(query, "inputs"), sql.fence)
    names = [*keep, *content.target.output_names()]
    outputs = zip([*carried, *_outputs(sql, content.target)], names, strict=True)
    columns = [f"{value} AS {_name(name)}" for value, name in outputs]
    return _select(columns, _nested(query, "margins"), "").replace(_BREAK, "\n") + ";"


# Stands for a line break of ours until the end, so that indenting never alters users' text.
_BREAK = "\0"


def _select(columns: list[str], source: str, fence: str) -> str:
    body = _indent(_BREAK + f",{_BREAK}".join(columns))
    return f"SELECT{body}{_BREAK}FROM {source}" + (_BREAK + fence if fence else "")


def _nested(query: str, alias: str) -> str:
    return f"({_indent(_BREAK + query)}{_BREAK}) AS {alias}"


def _indent(text: str) -> str:
    return text.replace(_BREAK, _BREAK + "  ")


def _sum(terms: list[str]) -> str:
    if len(terms) <= _GROUP:
        return f"{_BREAK}+ ".join(terms)
    groups = (terms[start : start + _GROUP] for start in range(0, len(terms), _GROUP))
    return _sum([f"({_indent(_sum(group))})" for group in groups])


def _terms(sql: Dialect, recipe: Recipe, coef: Floats, inputs: dict[str, str]) -> Iterator[str]:
    """One margin's non-zero terms. The cleaned columns that they use are added to ``inputs``."""

    def value(index: int) -> str:
        number = recipe.numbers[index]
        inputs[f"x{index}"] = _clean_number(sql, number, recipe.kinds[number.column] == "date")
        return f"x{index}"

    def factor(index: int) -> str:
        mean, sd = _number(recipe.numbers[index].mean), _number(recipe.numbers[index].sd)
        filled = f"coalesce({value(index)}, {mean})"
        return filled if recipe.degree == 1 else f"(({filled} - {mean}) / {sd})"

    weights = iter(coef)
    for term, weight in zip(recipe.products(), weights, strict=False):
        if weight:
            yield " * ".join([_number(weight), *map(factor, term)])
    for index, number in enumerate(recipe.numbers):
        if number.missing and (weight := next(weights)):
            yield f"CASE WHEN {value(index)} IS NULL THEN {_number(weight)} ELSE 0 END"
    for index, (category, span) in enumerate(zip(recipe.categories, recipe.spans(), strict=True)):
        if coef[span].any():
            inputs[f"c{index}"] = _clean_category(sql, category)
            boolean = recipe.kinds[category.column] == "boolean"
            yield _case(sql, f"c{index}", category, coef[span], boolean)


def _lowered(sql: Dialect, column: str) -> str:
    spaces = " || ".join(f"{sql.character}({code})" for code in (9, 10, 13, 160, 0x3000))
    return sql.lower.format(f"trim(CAST(t.{_name(column)} AS TEXT), ' ' || {spaces})")


def _unless_missing(sql: Dialect, column: str, template: str) -> str:
    """A table loaded from CSV keeps '' and 'NA' as text, which a cast would turn into zero."""
    words = ", ".join(map(sql.text, _NO_NUMBER))
    cell = f"t.{_name(column)}"
    test = f"CASE WHEN lower(trim(CAST({cell} AS TEXT))) IN ({words})"
    return f"{test}{_BREAK}  THEN NULL ELSE {template.format(cell)} END"


def _clean_number(sql: Dialect, number: Number, is_date: bool) -> str:
    template = f"CAST({{}} AS {sql.double})"
    if is_date:
        template = f"{template.format(sql.dates['seconds'])} / {SECONDS_A_DAY}"
    return _unless_missing(sql, number.column, template)


def _clean_category(sql: Dialect, category: Category) -> str:
    if not category.part:
        key = _lowered(sql, category.column)
        values = (value for level in category.levels for value in level.values if value)
        if sql.has_decimals and any(re.fullmatch(_WHOLE, value) for value in values):
            whole = sql.text("\\1")  # A DECIMAL column writes the level 20 as 20.00.
            key = f"regexp_replace({key}, '^({_WHOLE})[.]0+$', {whole})"
        return f"coalesce({key}, '')"
    template = f"CAST(CAST({sql.dates[category.part]} AS INTEGER) AS TEXT)"
    return f"coalesce({_unless_missing(sql, category.column, template)}, '')"


def _case(sql: Dialect, key: str, category: Category, coef: Floats, boolean: bool) -> str:
    *effects, average = level_effects(category, coef[:, None])[:, 0]
    branches = [
        f"WHEN {key} IN ({', '.join(map(sql.text, sorted(_keys(level, boolean))))}) "
        f"THEN {_number(effect)}"
        for level, effect in zip(category.levels, effects, strict=True)
    ]
    return _indent(_BREAK.join(["CASE", *branches, f"ELSE {_number(average)} END"]))


def _keys(level: Level, boolean: bool) -> set[str]:
    """What lower(trim(cell)) can be for this level, even where lower() knows only ASCII."""
    values = [value for value in level.values if value is not None]
    if boolean:
        values = [word for word, truth in TRUTHS.items() if str(truth).lower() in values]
    forms = [*values, *level.spellings]
    forms += [value + ".0" for value in values if re.fullmatch(_WHOLE, value)]
    if wide := [value for value in values if not value.isascii()]:
        cased = pl.Series([case(one) for one in wide for case in _CASES])
        forms += cased.filter(folded(cased).is_in(wide)).to_list()
    if None in level.values:
        forms += MISSING + PLACEHOLDERS if boolean else MISSING
    by_letter = {"".join(map(str.lower, form)) for form in forms}  # which knows no final sigma
    return by_letter.union(
        map(str.lower, forms), (form.encode().lower().decode() for form in forms)
    )


_CASES = (str.upper, str.title, str.capitalize)


def _outputs(sql: Dialect, target: Target) -> list[str]:
    if target.family == "gaussian":
        exponent = f"m0 + {_number(math.log(target.smearing))}"
        return [f"exp({sql.clip(exponent)})" if target.log else "m0"]
    labels = [
        sql.text(label) if isinstance(label, str) else str(label).upper()
        for label in target.typed_labels()
    ]
    if target.family == "binomial":
        decision = f"CASE WHEN m0 >= {_number(target.cutoff)} THEN {labels[1]} ELSE {labels[0]} END"
        return [decision, f"1 / (1 + exp(-{sql.clip('m0')}))"]
    margins = [f"m{output}" for output in range(target.outputs)]
    branches = (f"WHEN {one} THEN {label}" for one, label in zip(margins, labels, strict=True))
    decision = f"CASE {sql.greatest}({', '.join(margins)}) {' '.join(branches)} END"
    return [decision, *(_softmax(sql, own, margins) for own in margins)]


def _softmax(sql: Dialect, own: str, margins: Iterable[str]) -> str:
    odds = [f"exp({sql.clip(f'{other} - {own}')})" for other in margins if other != own]
    return f"1 / ({_indent(_sum(['1', *odds]))})"


def _number(value: float) -> str:
    """With an exponent, a literal is a double; without one, DuckDB reads a decimal."""
    text = repr(float(value))
    return text if "e" in text else text + "e0"


def _name(name: str) -> str:
    if not name:
        raise InputError("SQL cannot name an empty table or column; give --table a name")
    return _quoted(name, '"')


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(
            f"SQL cannot hold the NUL character in {text!r}; clean the table and refit"
        )
    return mark + text.replace(mark, mark * 2) + mark
