"""Pictures of a diagnosis, and of coefficients: along a path, or for several models."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from lineal.arrays import Floats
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
from lineal.selection.curves import Curve
from lineal.selection.diagnosis import CoefficientPath

_MOST_LINES, _NAMED_LINES = 300, 6
_TITLES = {
    "rows": "training rows",
    "alpha": "alpha (weaker penalty →)",
    "C": "C (weaker penalty →)",
    "degree": "polynomial degree",
}


def draw_curve(curve: Curve, metric: str, axes: Axes) -> Axes:
    """Training and held-out loss, in bands of one standard error. Simpler models lie left."""
    is_penalty = curve.label in ("alpha", "C")
    x = _penalty_axis(axes, curve.x, curve.label) if is_penalty else curve.x
    entries: list[tuple[Any, str]] = []
    for name, mean, error, colour, dashes in [
        ("held out", curve.heldout, curve.heldout_error, COLOURS[0], "-"),
        ("training", curve.train, curve.train_error, COLOURS[1], "--"),
    ]:
        axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.16, linewidth=0)
        marker = "o" if len(x) <= 12 else ""
        entries.append((axes.plot(x, mean, dashes, c=colour, marker=marker, ms=4)[0], name))
    if curve.label != "rows":
        entries += _marks(axes, curve, x, is_penalty)
    if not is_penalty:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        plain_numbers(axes.xaxis)
    _loss_axis(axes, curve)
    legend(axes, entries)
    return label_axes(axes, _TITLES[curve.label], shortened(metric, 36))


def _marks(axes: Axes, curve: Curve, x: Floats, is_penalty: bool) -> list[tuple[Any, str]]:
    def mark(position: int, marker: str, colour: str, name: str) -> tuple[Any, str]:
        value = curve.x[position]
        (line,) = axes.plot(x[position], curve.heldout[position], marker, color=colour, ms=6)
        return line, f"{name} ({f'{value:.3g}' if 0 < value < np.inf else 'no penalty'})"

    own = x[curve.current], curve.heldout[curve.current]
    (ring,) = axes.plot(*own, "o", color=COLOURS[5], mfc="none", ms=13, mew=1.5)
    marks = [(ring, "this model" if is_penalty else "this model's degree")]
    marks.append(mark(curve.best, "v", "black", "minimum"))
    if is_penalty:
        marks.append(mark(curve.simplest_near_best, "s", COLOURS[2], "within 1 SE"))
    return marks


def _penalty_axis(axes: Axes, values: Floats, label: str) -> Floats:
    """Where to draw each value. No penalty has no logarithm, so it goes one step past the end."""
    real = values[(values > 0) & np.isfinite(values)]
    x, falling = values.copy(), label == "alpha"
    log_scale(axes.xaxis)
    if len(real) < len(values):
        low, high = np.log10([real.min(), real.max()])
        x[-1] = real[-1] * 10 ** (max((high - low) / 6, 0.5) * (-1 if falling else 1))
        ticks = 10.0 ** np.arange(np.ceil(low), high + 1e-9, max((high - low + 3) // 4, 1))
        axes.set_xticks([*ticks, x[-1]], [*(f"{tick:g}" for tick in ticks), "none"])
    axes.xaxis.set_inverted(falling)
    return x


def _loss_axis(axes: Axes, curve: Curve) -> None:
    """One wild fit must not flatten the rest."""
    heldout = curve.heldout[np.isfinite(curve.heldout) & (curve.heldout > 0)]
    if len(heldout) and heldout.max() > 20 * heldout.min():
        bottom = np.clip(np.nanmin(curve.train), heldout.min() / 100, heldout.min())
        axes.set_ylim(bottom / 1.5, 2 * heldout.max())
        log_scale(axes.yaxis)
    else:
        axes.set_ylim(bottom=max(axes.get_ylim()[0], 0))
        plain_numbers(axes.yaxis)


def draw_path(
    path: CoefficientPath, label: str, axes: Axes, outputs: Sequence[str] = (), scaled: bool = True
) -> Axes:
    """A line for each coefficient, with the largest named."""
    x = _penalty_axis(axes, path.x, label)
    lines = (path.coefs * path.spreads).reshape(len(x), -1)
    # A line is ranked by its area, which favours those that enter early and stay.
    order = np.argsort(-np.abs(lines).sum(axis=0), kind="stable")[:_MOST_LINES]
    rest = [np.column_stack([x, lines[:, j]]) for j in order[_NAMED_LINES:]]
    axes.add_collection(LineCollection(rest, colors="#BBBBBB", linewidths=0.7))
    axes.axhline(0, color=GREY, linewidth=0.8)
    entries = []
    for j, colour in zip(order[:_NAMED_LINES], COLOURS, strict=False):
        output, column = divmod(int(j), len(path.names))
        name = shortened(path.names[column], 22)
        if path.coefs.shape[1] > 1:
            name += f": {shortened(outputs[output], 12) if outputs else output}"
        entries.append((axes.plot(x, lines[:, j], color=colour)[0], name))
    plain_numbers(axes.yaxis)
    legend(axes, entries, fontsize="x-small")
    return label_axes(
        axes, _TITLES[label], "coefficient × column's sd" if scaled else "coefficient"
    )


class Estimate(NamedTuple):
    value: float
    lower: float | None = None
    upper: float | None = None


def largest_terms(models: Mapping[str, Mapping[str, Estimate]], most: int) -> list[str]:
    sizes: dict[str, float] = {}
    for terms in models.values():
        for term, estimate in terms.items():
            sizes[term] = max(sizes.get(term, 0.0), abs(estimate.value))
    return sorted(sizes, key=lambda term: -sizes[term])[:most]


def draw_coefficients(
    models: Mapping[str, Mapping[str, Estimate]], shown: list[str], axes: Axes
) -> Axes:
    """A row for each term and a marker for each model. A hollow marker is exactly zero."""
    entries = []
    for row in range(0, len(shown), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    for index, (name, terms) in enumerate(models.items()):
        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        shift = 0.7 * ((index + 0.5) / len(models) - 0.5)
        found = [(row + shift, *terms[term]) for row, term in enumerate(shown) if term in terms]
        y, value, lower, upper = np.array(found, float).reshape(-1, 4).T
        axes.hlines(y, lower, upper, colour, linewidth=1.2, alpha=0.6)
        zero, style = value == 0, {"color": colour, "markersize": 5}
        entries.append((axes.plot(value[~zero], y[~zero], marker, **style)[0], shortened(name, 40)))  # type: ignore[arg-type]
        axes.plot(value[zero], y[zero], marker, markerfacecolor="white", **style)  # type: ignore[arg-type]
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    label_ticks(axes.yaxis, [shortened(term, 34) for term in shown])
    axes.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    plain_numbers(axes.xaxis)
    total = len({term for terms in models.values() for term in terms})
    if len(models) > 1:
        legend(axes, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    some = f" (the largest {len(shown)} of {total:,})" if total > len(shown) else ""
    return label_axes(axes, f"coefficient{some}", "")
