"""Pictures of how predictions miss: residuals for numbers, and rankings and counts for classes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import PercentFormatter

from lineal.arrays import Array, Floats
from lineal.errors import InputError
from lineal.report.predictions import Predictions, binned
from lineal.report.style import (
    COLOURS,
    GREY,
    MARKERS,
    label_axes,
    label_ticks,
    legend,
    log_scale,
    plain_numbers,
    shortened,
)

_DOTS = 5_000  # more rows than this are counted in hexagons
_POINTS = 500  # of a curve
_MOST_CELLS = 20  # classes along each side of a confusion matrix
_SHADES = LinearSegmentedColormap.from_list("lineal", ["#F4F8FB", COLOURS[0], "#00304D"])
_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": "--"}


def draw_cloud(axes: Axes, x: Floats, y: Array, logs: tuple[bool, bool] = (False, False)) -> None:
    """A dot for each row or, where dots would merge, darker hexagons for more rows."""
    if len(x) <= _DOTS:
        size, alpha = (16, 0.65) if len(x) <= 500 else (7, 0.35)
        axes.scatter(x, y, size, COLOURS[0], alpha=alpha, linewidths=0, rasterized=True)
    else:
        scales: dict[str, Any] = {
            f"{side}scale": "log" for side, log in zip("xy", logs, strict=True) if log
        }
        shades = LinearSegmentedColormap.from_list("dense", _SHADES(np.linspace(0.12, 1, 9)))
        options: dict[str, Any] = {
            "cmap": shades,
            "norm": LogNorm(),
            "linewidths": 0.1,
            "rasterized": True,
        }
        axes.hexbin(x, y, gridsize=60, mincnt=1, **scales, **options)
    for axis, log in zip((axes.xaxis, axes.yaxis), logs, strict=True):
        (log_scale if log else plain_numbers)(axis)


def draw_residuals(found: Predictions, axes: Axes) -> Axes:
    found.outcome.require("a residual plot", classes=False)
    fitted, residuals, name = found.predicted[:, 0], found.residuals(), found.outcome.name
    draw_cloud(axes, fitted, residuals, (found.logged, False))
    axes.axhline(0, **_GUIDE)
    bins = binned(fitted, residuals, found.weights, 15)
    (trend,) = axes.plot(bins.x, bins.y, color=COLOURS[5], marker="o", markersize=3.5)
    legend(axes, [(trend, "mean of nearby rows")])
    difference = "log(actual) − fitted log" if found.logged else "actual − predicted"
    return label_axes(axes, f"predicted {shortened(name)}", difference)


def draw_predicted(found: Predictions, axes: Axes) -> Axes:
    found.outcome.require("predicted against actual", classes=False)
    fitted, name = found.predicted[:, 0], shortened(found.outcome.name)
    draw_cloud(axes, fitted, found.actual, (found.logged, found.logged))
    ends = [fitted.min(), fitted.max()]
    (line,) = axes.plot(ends, ends, color=COLOURS[5], linewidth=1.3)
    legend(axes, [(line, "perfect predictions")], loc="upper left")
    return label_axes(axes, f"predicted {name}", f"actual {name}")


def _compared(found: Predictions, plot: str) -> list[int]:
    """The positive class; or the commonest classes, each against the rest."""
    found.outcome.require(plot, classes=True)
    if len(classes := found.commonest(len(COLOURS))) < 2:
        raise InputError(f"{plot} needs rows of two classes or more, and these are all of one")
    return [1] if len(found.outcome.classes) == 2 else classes


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Points evenly spaced along the curve, which keeps its corners."""
    length = np.append(0, np.abs(np.diff(x)) + np.abs(np.diff(y))).cumsum()
    after = np.searchsorted(length, np.linspace(0, length[-1], _POINTS))
    kept = np.unique([*after, *np.maximum(after - 1, 0)])
    return x[kept], y[kept]


def _in_percent(axes: Axes, top: float = 1.0) -> None:
    axes.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, None if top < 0.2 else 0))


def draw_roc(found: Predictions, axes: Axes) -> Axes:
    outcome, entries = found.outcome, []
    for k, colour in zip(_compared(found, "a ROC curve"), COLOURS, strict=False):
        ranking = found.ranking(k)
        x, y = ranking.false_alarms / ranking.false_alarms[-1], ranking.hits / ranking.hits[-1]
        (line,) = axes.plot(*_thinned(x, y), color=colour)
        entries.append((line, f"{shortened(outcome.classes[k])}: AUC {ranking.auc:.3f}"))
        if len(outcome.classes) == 2:
            here = ranking.at(outcome.threshold)
            entries.append((axes.plot(x[here], y[here], "ko")[0], _decision(found)))
    entries.append((axes.plot([0, 1], [0, 1], **_GUIDE)[0], "guessing"))
    _in_percent(axes)
    legend(axes, entries, loc="lower right")
    return label_axes(axes, "false positive rate", "true positive rate (recall)")


def _decision(found: Predictions) -> str:
    outcome = found.outcome
    return f"threshold {outcome.threshold:.3g}" if outcome.probabilistic else "this model"


def draw_precision_recall(found: Predictions, axes: Axes) -> Axes:
    outcome, entries = found.outcome, []
    for k, colour in zip(_compared(found, "precision and recall"), COLOURS, strict=False):
        ranking = found.ranking(k)
        recall, precision = ranking.hits / ranking.hits[-1], ranking.precision
        precision = np.append(precision[0], precision)
        (line,) = axes.plot(*_thinned(recall, precision), color=colour, drawstyle="steps-pre")
        word = "average precision" if len(outcome.classes) == 2 else "average"
        average = f"{word} {ranking.average_precision:.3f}"
        entries.append((line, f"{shortened(outcome.classes[k], 18)}: {average}"))
        if len(outcome.classes) == 2:
            if here := int(ranking.at(outcome.threshold)):
                mark = axes.plot(recall[here], precision[here], "ko")[0]
                entries.append((mark, _decision(found)))
            entries.append((axes.axhline(precision[-1], **_GUIDE), "guessing"))
    _in_percent(axes)
    legend(axes, entries)
    return label_axes(axes, "recall (share of the class found)", "precision (share that is right)")


def draw_calibration(found: Predictions, axes: Axes) -> Axes:
    outcome, entries, top = found.outcome, [], 0.0
    outcome.require_probabilities("calibration")
    for index, k in enumerate(compared := _compared(found, "calibration")):
        bins = binned(found.predicted[:, k], found.actual == k, found.weights)
        lower, upper = bins.bounds()
        axes.vlines(bins.x, lower, upper, COLOURS[index], alpha=0.45)
        style: dict[str, Any] = {"marker": MARKERS[index], "markersize": 4.5, "linewidth": 1.2}
        (line,) = axes.plot(bins.x, bins.y, color=COLOURS[index], **style)
        interval = ", with 95% intervals" if len(compared) == 1 else ""
        entries.append((line, shortened(outcome.classes[k]) + interval))
        top = max(top, bins.x.max(), upper.max())
    entries.append((axes.plot([0, 1], [0, 1], **_GUIDE)[0], "perfect"))
    _in_percent(axes, 1.0 if top > 0.5 else 1.1 * top)  # A rare class lives in one corner.
    legend(axes, entries, loc="upper left")
    return label_axes(axes, "predicted probability", "observed share")


def draw_cost(found: Predictions, axes: Axes) -> Axes:
    outcome = found.outcome
    outcome.require_probabilities("cost against threshold")
    if len(outcome.classes) != 2:
        raise InputError("a threshold is for two classes; for more, try plot.confusion")
    (miss, alarm), ranking = outcome.prices, found.ranking(1)
    costs = miss * (ranking.hits[-1] - ranking.hits) + alarm * ranking.false_alarms
    costs /= found.weights.sum()
    thresholds = np.unique([*np.linspace(0, 1, _POINTS + 1), outcome.threshold])
    curve = costs[ranking.at(thresholds)]
    (line,) = axes.plot(thresholds, curve, color=COLOURS[0])
    own, best = costs[ranking.at(outcome.threshold)], int(curve.argmin())
    least = axes.plot(thresholds[best], curve[best], "v", color=COLOURS[5], markersize=8)[0]
    entries = [
        (line, f"a miss costs {miss:g}, a false alarm {alarm:g}"),
        (axes.plot(outcome.threshold, own, "ko")[0], f"{_decision(found)}: {own:.3g}"),
        (least, f"least, at {thresholds[best]:.2g}: {curve[best]:.3g}"),
    ]
    # With a rare class, the cost of calling every row positive would flatten all the rest.
    top = min(curve.max(), max(4 * min(curve[0], curve[-1]), 1.2 * own))
    axes.set_ylim(0, 1.05 * top or 1.0)
    legend(axes, entries)
    name = shortened(outcome.classes[1])
    return label_axes(axes, f"threshold on the probability of {name}", "cost per row")


def draw_probabilities(found: Predictions, axes: Axes) -> Axes:
    outcome = found.outcome
    entries: list[tuple[Any, str]] = []
    outcome.require_probabilities("a plot of probabilities")
    if len(outcome.classes) != 2:
        raise InputError("a plot of probabilities is for two classes; for more, try plot.confusion")
    values, totals = found.predicted[:, 1], found.totals()
    edges = np.linspace(0, 1.0 if values.max() > 0.5 else values.max() + 1e-9, 26)
    for k in found.commonest(2):
        own = found.actual == k
        shares = np.histogram(values[own], edges, weights=found.weights[own])[0] / totals[k]
        x, y = edges.repeat(2), np.pad(shares.repeat(2), 1)
        axes.fill_between(x, y, color=COLOURS[1 - k], alpha=0.2, linewidth=0)
        (line,) = axes.plot(x, y, ("--", "-")[k], color=COLOURS[1 - k])
        entries.append((line, f"actually {shortened(outcome.classes[k])}"))
    if outcome.threshold < edges[-1]:
        entries.append((axes.axvline(outcome.threshold, **_GUIDE), _decision(found)))
    axes.set_ylim(bottom=0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0 if edges[-1] > 0.1 else None))
    legend(axes, entries)
    name = shortened(outcome.classes[1])
    return label_axes(axes, f"predicted probability of {name}", "share of the class")


def draw_confusion(found: Predictions, axes: Axes) -> Axes:
    found.outcome.require("a confusion matrix", classes=True)
    cells, names = found.confusion(), found.outcome.classes
    if len(names) > _MOST_CELLS:
        kept = found.commonest(_MOST_CELLS - 1)
        merge = np.eye(len(names))[kept]
        merge = np.vstack([merge, 1 - merge.sum(axis=0)])
        cells, names = merge @ cells @ merge.T, [*(names[k] for k in kept), "(all others)"]
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1e-300)
    edges = np.arange(len(names) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap=_SHADES, vmin=0, vmax=1.3, ec="white", lw=1)
    for (row, column), share in np.ndenumerate(shares if len(names) <= 10 else np.empty((0, 0))):
        text = f"{cells[row, column]:,.0f}" + (f"\n{share:.0%}" if len(names) <= 5 else "")
        colour, size = "white" if share > 0.55 else "black", "medium" if len(names) <= 5 else 7
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    axes.set_ylim(edges[-1], edges[0])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=7 if len(names) > 10 else "medium")
    for axis in (axes.xaxis, axes.yaxis):
        label_ticks(axis, [shortened(name, 16) for name in names])
    return label_axes(axes, "predicted", f"actual {shortened(found.outcome.name)}")
