"""Pictures of ``lineal.descend``: the cost at each step, and the path over the cost's contours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lineal.arrays import Floats
from lineal.errors import InputError
from lineal.report.style import COLOURS, DASHES, GREY, axes_or_new, new_axes, show_literally
from lineal.solvers.textbook import Descent, DivergenceError
from lineal.solvers.textbook.cost import Cost

_GRID = 81  # points along each side of a contour plot
_MARKED = 40  # steps; more markers than this would hide the line


def plot_costs(
    runs: Descent | Sequence[Descent | DivergenceError],
    axes: Axes | None = None,
    *,
    excess: bool = False,
) -> Axes:
    """Cost against step, a line for each run. A caught DivergenceError is drawn as well.

    ``excess`` shows each cost less its minimum on a logarithmic scale, where gradient descent is a
    straight line and Newton's method falls off a cliff.

    >>> from lineal import descend
    >>> runs = [descend([[0], [1], [2]], [1, 3, 4], learning_rate=rate) for rate in (0.1, 0.3)]
    >>> plot_costs(runs).get_xlabel()
    'step'
    """
    runs, axes = _listed(runs), axes_or_new(axes)
    finished = [run for run in runs if isinstance(run, Descent)]
    drawn = [run.costs - (run.cost.optimum.cost if excess else 0.0) for run in runs]
    for index, (run, costs) in enumerate(zip(runs, drawn, strict=True)):
        if excess:  # Below this, the difference is rounding.
            costs = np.maximum(costs, 1e-15 * max(run.costs.min(), 1e-15 * run.costs[0]))
        label = run.label if isinstance(run, Descent) else f"{run.label} (diverges)"
        axes.plot(costs, label=label, marker="." * (len(costs) <= _MARKED), **_line(index))
    if not excess:
        for index, least in enumerate({run.cost.optimum.cost for run in runs}):
            axes.axhline(least, color=GREY, lw=0.8, ls=":", label=None if index else "minimum")
    top = max(costs[0] for costs in drawn)
    if excess:
        axes.set_yscale("log")
    if top > 0 and max(map(np.nanmax, drawn)) > 1.5 * top:  # A diverging run leaves by the top.
        axes.set_ylim(None if excess else 0.0, (30 if excess else 1.5) * top)
    lengths = [run.n_iter for run in finished]
    if lengths and max(lengths) > 200 and min(map(_settling, drawn)) < max(lengths) / 20:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)  # Or quick runs would hug the axis.
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.set_xlim(left=0)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    epochs = any(run.method == "sgd" for run in finished)
    axes.set_xlabel("step (for sgd, epoch)" if epochs else "step")
    axes.set_ylabel("cost above its minimum" if excess else "cost")
    _legend(axes)
    return axes


def _settling(costs: Floats) -> int:
    """The step by which a run has made nearly all of its progress."""
    return int(np.argmax(costs <= np.nanmin(costs) + 0.01 * (costs[0] - np.nanmin(costs))))


def plot_paths(
    runs: Descent | Sequence[Descent],
    parameters: Sequence[str] | None = None,
    axes: Sequence[Axes] | None = None,
) -> Figure:
    """Each run's path over the cost's contours, in a panel for each ``scale`` among the runs.

    ``parameters`` names two of ``run.names`` or "intercept"; by default, the first two. The
    contours hold the other parameters at their optimum. The axes are in the scaled units that the
    method moved in. Runs with the same ``scale`` should share their data and penalty.

    >>> from lineal import descend
    >>> X, y = [[1], [2], [4]], [1, 3, 4]
    >>> len(plot_paths([descend(X, y), descend(X, y, scale="standard")]).axes)
    2
    """
    groups: dict[str | None, list[Descent]] = {}
    for run in _listed(runs):
        groups.setdefault(run.cost.scale, []).append(run)
    panels = new_axes(len(groups)) if axes is None else list(np.ravel(np.array(axes, object)))
    if len(panels) != len(groups):
        raise InputError(f"these runs need {len(groups)} axes, one for each scale")
    for panel, group in zip(panels, groups.values(), strict=True):
        _draw_paths(panel, group, parameters)
    figure = panels[0].get_figure(root=True)
    assert figure is not None
    return figure


def _draw_paths(axes: Axes, runs: list[Descent], parameters: Sequence[str] | None) -> None:
    cost, names = runs[0].cost, [*runs[0].names, "intercept"]
    pair = _pair(cost, names, parameters)
    paths, best = [run.thetas[:, pair] for run in runs], cost.optimum.theta[pair]
    # Centred on the optimum, so that the contours close around it.
    reach = 1.15 * np.abs(np.vstack(paths) - best).max(axis=0)
    reach = np.where(reach > 0, reach, 1.0)
    reach = np.full(2, reach.max()) if reach.max() < 20 * reach.min() else reach
    across, up = np.linspace(best - reach, best + reach, _GRID).T
    heights = np.sqrt(np.maximum(_surface(cost, pair, across, up) - cost.optimum.cost, 0.0))
    if heights.max() > 0:
        levels = heights.max() * np.linspace(0.2, 0.97, 11) ** 2
        axes.contour(across, up, heights, levels, colors=GREY, linewidths=0.6, alpha=0.6)
    for index, (run, path) in enumerate(zip(runs, paths, strict=True)):
        marked = slice(_MARKED)
        axes.plot(*path.T, label=run.label, marker=".", markevery=marked, lw=1.2, **_line(index))
    axes.plot(*paths[0][0], "o", color="black", fillstyle="none", label="start")
    axes.plot(*best, "*", color="black", markersize=10, label="optimum")
    axes.locator_params(nbins=5)
    if reach[0] == reach[1]:  # Only then is each gradient step seen to cross the contours squarely.
        axes.set_aspect("equal")
    axes.set_title(f"{cost.scale} scaling" if cost.scale else "no scaling")
    titles = [names[j] if j == len(names) - 1 else f"coefficient of {names[j]}" for j in pair]
    show_literally(axes.set_xlabel(titles[0]), axes.set_ylabel(titles[1]))
    _legend(axes)


def _pair(cost: Cost, names: list[str], parameters: Sequence[str] | None) -> list[int]:
    if cost.outputs > 1 or len(names) < 2:
        raise InputError("contours need a gaussian or binomial run with a feature; plot its costs")
    if parameters is None:
        return [0, 1]
    if len(parameters) != 2 or len(set(parameters) & set(names)) != 2:
        listed = ", ".join(names[:-1][:12])
        raise InputError(f"parameters must name two of: intercept, {listed}; not {parameters!r}")
    return [names.index(name) for name in parameters]


def _surface(cost: Cost, pair: list[int], across: Floats, up: Floats) -> Floats:
    thetas = np.tile(cost.optimum.theta, (len(across), 1))
    thetas[:, pair[0]] = across
    heights = np.empty((len(up), len(across)))
    for row, value in enumerate(up):
        thetas[:, pair[1]] = value
        heights[row] = cost.values(thetas)
    return heights


def _legend(axes: Axes) -> None:
    """Beneath the axes, since the lines may go anywhere within them."""
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0.0),
        "borderaxespad": 4.5,
    }
    axes.legend(frameon=False, fontsize="small", ncols=2, **place)


def _listed(runs: Any) -> list[Any]:
    listed = [runs] if isinstance(runs, Descent | DivergenceError) else list(runs)
    if not listed:
        raise InputError("there are no runs to plot; pass what lineal.descend returns")
    return listed


def _line(index: int) -> dict[str, Any]:
    lap, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[lap % len(DASHES)]}
