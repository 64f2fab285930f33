"""Pictures of what a model has learned: its prediction as one variable changes, or two."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter

from lineal.arrays import Array, Floats
from lineal.data.rows import spread_evenly
from lineal.errors import InputError
from lineal.report.errors import draw_cloud
from lineal.report.predictions import Outcome, Predictions, binned
from lineal.report.style import (
    COLOURS,
    DASHES,
    MARKERS,
    label_axes,
    label_ticks,
    legend,
    plain_numbers,
    shortened,
)
from lineal.report.subjects import Subject, Variable

_STEPS, _GRID = 300, 200
_MOST_LEVELS = 12
_MOST_DOTS = 1_500


def drawn_outputs(outcome: Outcome) -> list[int]:
    """The columns of a response that get a line each: of many classes, the commonest."""
    count = len(outcome.classes)
    order = np.argsort(np.negative(outcome.shares or [0] * max(count, 1)), kind="stable")
    return [1] if count == 2 else sorted(order[: len(COLOURS)].tolist())


def _response_axis(axes: Axes, outcome: Outcome) -> str:
    """Format the vertical axis, and return its title."""
    if not outcome.classes:
        plain_numbers(axes.yaxis)
        return shortened(outcome.name)
    if not outcome.probabilistic:
        return "score"
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    binary = len(outcome.classes) == 2
    return f"probability of {shortened(outcome.classes[1], 14)}" if binary else "probability"


def _variable_axis(axis: Axis, variable: Variable) -> None:
    if variable.is_date:  # Matplotlib also counts dates in days since 1970.
        axis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))  # type: ignore[no-untyped-call]
        axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        plain_numbers(axis)


def shown_levels(variable: Variable) -> list[str]:
    return variable.levels if variable.is_date else variable.levels[:_MOST_LEVELS]


def effect_title(variable: Variable, most: int = 1_000) -> str:
    count = len(shown_levels(variable))
    return shortened(variable.name, most) + f" ({count} commonest)" * (count < len(variable.levels))


def draw_effects(
    subject: Subject, variables: Sequence[Variable], panels: Sequence[Axes], across: int = 1
) -> None:
    """A panel for each variable, all on one scale. One in every ``across`` has a vertical title."""
    outcome, outputs, ends = subject.outcome, drawn_outputs(subject.outcome), []
    for index, (variable, axes) in enumerate(zip(variables, panels, strict=True)):
        levels = shown_levels(variable)
        x: Array = np.arange(len(levels)) if levels else np.linspace(*variable.span, _STEPS // 3)
        response = subject.respond({variable.position: x})[:, outputs]
        ends += [response.min(), response.max()]
        entries = _lines(axes, outcome, x, response, dots=bool(levels))
        if levels:
            step = -(-len(levels) // _MOST_LEVELS)  # Every other hour of a day gets a name.
            names = [shortened(one, 12) * (i % step == 0) for i, one in enumerate(levels)]
            label_ticks(axes.xaxis, names, room=18)
            axes.set_xlim(-0.5, len(levels) - 0.5)
        else:
            _variable_axis(axes.xaxis, variable)
            if not variable.is_date:
                axes.locator_params("x", nbins=4 if np.abs(x).max() < 1e4 else 2)
        axes.locator_params("y", nbins=5, steps=[1, 2, 5, 10])
        axes.grid(axis="y", color="#E8E8E8")
        axes.set_axisbelow(True)
        vertical = _response_axis(axes, outcome)
        label_axes(axes, effect_title(variable, 26), "" if index % across else vertical)
        if len(outputs) > 1 and index == 0:
            legend(axes, entries, fontsize="x-small")
    low, high = 0.0 if outcome.classes else min(ends, default=0), max(ends, default=0)
    for axes in panels if high > low else []:
        axes.set_ylim(low - 0.04 * (high - low), high + 0.04 * (high - low))


def _lines(
    axes: Axes, outcome: Outcome, x: Array, response: Floats, dots: bool = False
) -> list[tuple[Any, str]]:
    entries = []
    for index, k in enumerate(drawn_outputs(outcome)):
        style = MARKERS[index] if dots else DASHES[index % len(DASHES)]
        (line,) = axes.plot(x, response[:, index], style, color=COLOURS[index], lw=2, ms=5.5)
        entries.append((line, shortened(outcome.classes[k], 18) if outcome.classes else ""))
    return entries


def _others(subject: Subject, shown: int, axes: Axes) -> None:
    if len(subject.variables) > shown:
        axes.set_title("other variables held at typical values", fontsize="small", loc="right")


def draw_fitted(subject: Subject, variable: Variable, axes: Axes) -> Axes:
    found, values, outcome = subject.predictions(), subject.values(variable), subject.outcome
    x = np.linspace(values.min(), values.max(), _STEPS)
    response = subject.respond({variable.position: x})[:, drawn_outputs(outcome)]
    if outcome.classes:
        entries = _lines(axes, outcome, x, response)
        # With other variables, observed shares would hold their effects too, unlike the lines.
        for index, k in enumerate(drawn_outputs(outcome) if len(subject.variables) == 1 else []):
            bins = binned(values, found.actual == k, found.weights)
            (dots,) = axes.plot(bins.x, bins.y, MARKERS[index], color=COLOURS[index], mfc="white")
            entries += [(dots, "observed share")] * (len(outcome.classes) == 2)
        if len(outcome.classes) == 2:
            entries[0], rows = (entries[0][0], "model"), spread_evenly(_MOST_DOTS, len(values))
            marks = axes.plot(values[rows], found.actual[rows], "k|", alpha=0.3, rasterized=True)
            entries.append((marks[0], "rows"))
        legend(axes, entries)
    else:
        draw_cloud(axes, values, found.actual)
        low, high = found.actual.min(), found.actual.max()
        axes.plot(x, response[:, 0], color=COLOURS[5], linewidth=2)
        if (room := 0.3 * (high - low)) > 0:  # A wild polynomial leaves the picture.
            bottom, top = axes.get_ylim()
            axes.set_ylim(max(bottom, low - room), min(top, high + room))
    _variable_axis(axes.xaxis, variable)
    _others(subject, 1, axes)
    return label_axes(axes, shortened(variable.name), _response_axis(axes, outcome))


def draw_boundary(subject: Subject, pair: Sequence[Variable], axes: Axes) -> Axes:
    outcome = subject.outcome
    outcome.require("a decision boundary", classes=True)
    if len(outcome.classes) > 3 * len(COLOURS):
        raise InputError("a decision boundary shows 21 classes at most; try plot.confusion")
    found, values = subject.predictions(), [subject.values(one) for one in pair]
    sides = [_padded(one) for one in values]
    grid = {one.position: at.ravel() for one, at in zip(pair, np.meshgrid(*sides), strict=True)}
    # Logarithms are nearly straight across a cell of the grid, so the contours come out smooth.
    scores = np.log(np.maximum(subject.respond(grid), 1e-300)).reshape(_GRID, _GRID, -1)
    if len(outcome.classes) == 2:
        scores[..., 1] -= np.log(outcome.threshold / (1 - outcome.threshold))
    entries = []
    for k, name in enumerate(outcome.classes):
        colour, marker = COLOURS[k % len(COLOURS)], MARKERS[(k + k // len(COLOURS)) % len(MARKERS)]
        lead = scores[..., k] - np.delete(scores, k, axis=2).max(axis=2)
        if lead.max() > 0:
            axes.contourf(*sides, lead, [0, 2 * lead.max()], colors=[colour], alpha=0.13)
        if lead.max() > 0 > lead.min():
            axes.contour(*sides, lead, [0], colors="#333333", linewidths=1.2)
        x, y = (one[_dots(found, k)] for one in values)
        dots = axes.scatter(x, y, 16, colour, marker=marker, alpha=0.8, lw=0, rasterized=True)
        entries.append((dots, shortened(name)))
    for axis, variable in zip((axes.xaxis, axes.yaxis), pair, strict=True):
        _variable_axis(axis, variable)
    legend(axes, entries)
    _others(subject, 2, axes)
    return label_axes(axes, *(shortened(one.name) for one in pair))


def _padded(values: Floats) -> Floats:
    room = 0.05 * float(np.ptp(values)) or 1.0
    return np.linspace(values.min() - room, values.max() + room, _GRID)


def _dots(found: Predictions, k: int) -> Array:
    """A class's share of the dots, with enough of a rare class to be seen."""
    rows = np.flatnonzero(found.actual == k)
    return rows[spread_evenly(max(_MOST_DOTS * len(rows) // len(found.actual), 50), len(rows))]
