"""The report's table of effects: readable steps, intervals, and bars that CSS draws."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lineal.arrays import Array
from lineal.tables.effects import coefficient_table
from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted, number
from lineal.tables.wording import odds_ratio_text, p_value_text

SHOWN_TERMS = 40
LEVELS_FIRST = 12  # of one column, so that its many levels do not crowd out the other columns
MOST_CELLS = 6_000  # in the folded list of the other terms
MOST_CLASSES, CLASSES_ACROSS = 20, 4


class Cell(NamedTuple):
    """One effect. Places are percentages of the width of a bar that has no effect in its middle."""

    value: str
    interval: str
    p_value: str
    place: float
    span: tuple[float, float] | None
    clear: bool  # the interval, if any, excludes no effect


class Line(NamedTuple):
    term: str
    detail: str
    importance: float | None  # a percentage of the greatest, on each column's first line
    cells: list[Cell]


@dataclass(frozen=True)
class Effects:
    shown: list[Line]
    others: list[Line]
    unlisted: int
    zeros: int
    intercept: str | None
    example: str  # the first line, as a sentence
    classes: list[str]  # that have a column each


def effects_of(content: ModelFile, most: int = SHOWN_TERMS) -> Effects:
    """The ``most`` strongest terms, by their columns' importance; then the others by strength."""
    target, table = content.target, coefficient_table(content)
    count = table.height // target.outputs
    shares = np.array([one.share for one in target.classes] if target.outputs > 1 else [1.0])
    outputs = np.argsort(-shares, kind="stable")[:MOST_CLASSES]
    # The commonest come first where some are folded away.
    outputs = np.sort(outputs) if len(outputs) <= 2 * CLASSES_ACROSS else outputs
    sizes = np.nan_to_num(table["size"].to_numpy().reshape(-1, count)).max(axis=0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    order, most = _varied_first(order, table["column"].to_list(), most)
    listed = order[: most + MOST_CELLS // len(outputs)]
    rows = table[(listed[:, None] + count * outputs).ravel()].to_dicts()
    terms = [rows[top : top + len(outputs)] for top in range(0, len(rows), len(outputs))]
    shown = sorted(terms[:most], key=lambda term: -(term[0]["importance"] or 0))
    scale = _Scale(target.family == "binomial", _reach(shown), _top_importance(table))
    return Effects(
        scale.lines(shown),
        scale.lines(terms[most:]),
        len(order) - len(listed),
        count - 1 - len(order),
        number(table["coef"][0]) if target.outputs == 1 else None,
        _example(content, shown[0]) if shown and content.recipe.degree == 1 else "",
        [target.labels[k] for k in outputs] if target.outputs > 1 else [],
    )


def _varied_first(order: Array, columns: list[str | None], most: int) -> tuple[Array, int]:
    """The order with the terms to show at its start, and their number."""
    if len(order) <= most:
        return order, most
    seen: Counter[str | None] = Counter()
    early = []
    for term in order.tolist():
        seen[columns[term]] += 1
        early.append(columns[term] is None or seen[columns[term]] <= LEVELS_FIRST)
    return order[np.argsort(np.logical_not(early), kind="stable")], min(most, sum(early))


def _top_importance(table: pl.DataFrame) -> float:
    return float(max(table["importance"].drop_nulls(), default=0) or 1)


def _bounds(row: dict[str, Any]) -> list[float]:
    return [] if row["lower"] is None else [row[s] * (row["per"] or 1) for s in ("lower", "upper")]


def _reach(terms: list[list[dict[str, Any]]]) -> float:
    """Half a bar's width. One rare level's interval must not shrink all the others."""
    rows = [row for term in terms for row in term if np.isfinite(row["effect"])]
    largest = max((abs(row["effect"]) for row in rows), default=0.0)
    widest = max((abs(end) for row in rows for end in _bounds(row)), default=0.0)
    return float(min(max(widest, 1.05 * largest), 1.4 * largest) or 1.0)


@dataclass(frozen=True)
class _Scale:
    odds: bool
    reach: float
    importance: float

    def lines(self, terms: list[list[dict[str, Any]]]) -> list[Line]:
        lines, seen = [], {None}
        for term in terms:
            row = term[0]
            bar = None if row["column"] in seen else 100 * row["importance"] / self.importance
            seen.add(row["column"])
            details = [f"per {number(row['per'], 1)}"] if row["per"] not in (None, 1) else []
            details += [] if row["reference"] is None else [f"vs {row['reference']}"]
            details += [counted(row["rows"], "row")] if row["rows"] else []
            lines.append(Line(row["term"], ", ".join(details), bar, list(map(self.cell, term))))
        return lines

    def cell(self, row: dict[str, Any]) -> Cell:
        bounds = _bounds(row)
        texts = [odds_ratio_text(one) if self.odds else number(one, 3) for one in bounds]
        value = odds_ratio_text(row["effect"]) if self.odds else number(row["effect"], 3)
        span = (self.place(bounds[0]), self.place(bounds[1])) if bounds else None
        clear = not bounds or bounds[0] > 0 or bounds[1] < 0
        p_value = p_value_text(row.get("p_value"))
        return Cell(value, " to ".join(texts), p_value, self.place(row["effect"]), span, clear)

    def place(self, value: float) -> float:
        return round(50 + 50 * float(np.clip(np.nan_to_num(value / self.reach), -1, 1)), 1)


def _example(content: ModelFile, term: list[dict[str, Any]]) -> str:
    target, row = (
        content.target,
        max(term[: 2 * CLASSES_ACROSS], key=lambda one: abs(one["effect"])),
    )
    effect, cause = row["effect"], f"{row['term']}"
    if row["reference"] is not None:
        cause += f", against {row['reference']},"
    elif row["per"]:
        cause += f" higher by {number(row['per'], 1)}"
    direction = "higher" if effect > 0 else "lower"
    if target.outputs > 1:
        result = f"a score for {row['class']} that is {number(abs(effect), 3)} {direction}"
    elif target.classes:
        result = f"{odds_ratio_text(effect)} times the odds of {target.labels[1]}"
    elif target.log:
        result = f"{odds_ratio_text(effect)} times the {target.column}"
    else:
        result = f"{target.column} {direction} by {number(abs(effect), 3)}"
    return f"Other columns being equal, {cause} goes with {result}."
