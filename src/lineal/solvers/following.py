"""Following a path: which alphas share a pass, and where each one starts.

A start good enough to pass the stopping test costs one evaluation, where a poor one costs three.
So every few alphas a *scout* goes ahead, and those between scouts start from a cubic through them.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.solvers.newton import Engine, Goal, minimise, separated_below
from lineal.solvers.problem import Solutions

_REACH = 0.8  # the longest fall in log(alpha) that is attempted at once
_SCOUT_SPACING = 0.29  # in log(alpha)


class Point(NamedTuple):
    alpha: float  # infinite for a mere start
    x: Floats
    gradient: Floats
    objective: float = math.inf


class _Trail:
    """The solved points in order of depth, which is -log(alpha)."""

    def __init__(self) -> None:
        self.depths: list[float] = []
        self.points: list[Point] = []

    def add(self, point: Point) -> None:
        depth = -math.log(point.alpha) if point.alpha else math.inf
        at = bisect(self.depths, depth)
        if not (at and depth - self.depths[at - 1] < 1e-9):
            self.depths.insert(at, depth)
            self.points.insert(at, point)

    def weigh(self, depth: float) -> tuple[range, list[float]]:
        """The cubic through the solved points around this depth; beyond them, the last line.

        A parabola would extrapolate worse, as the path has a kink wherever a coefficient enters.
        """
        at, depths = bisect(self.depths, depth), self.depths
        if at < len(depths):
            stop = min(max(at + 2, 4), len(depths))
            chosen = range(max(0, stop - 4), stop)
        else:
            # Points close together, seen from afar, would magnify their own small errors.
            apart = max(0.01, 0.2 * (min(depth - depths[-1], _REACH)))
            chosen = range(max(0, bisect(depths, depths[-1] - apart) - 1), at)
            chosen = chosen[:: max(1, len(chosen) - 1)]
            depth = min(depth, depths[-1] + _REACH, 21 * depths[-1] - 20 * depths[chosen[0]])
        knots = [depths[i] for i in chosen]
        return chosen, [math.prod([(depth - b) / (a - b) for b in knots if b != a]) for a in knots]

    def estimate(self, depths: list[float]) -> Floats:
        """The points at these depths, and the gradients there."""
        stencils = [self.weigh(depth) for depth in depths]
        first = min(chosen.start for chosen, _ in stencils)
        known = self.points[first : max(chosen[-1] for chosen, _ in stencils) + 1]
        matrix = np.zeros((len(depths), len(known)))
        for row, (chosen, weights) in zip(matrix, stencils, strict=True):
            row[chosen.start - first : chosen.stop - first : chosen.step] = weights
        values: Floats = np.array([[p.x for p in known], [p.gradient for p in known]])
        return matrix @ values

    def before(self, depth: float) -> Point:
        return self.points[max(0, bisect(self.depths, depth) - 1)]


def _batches(depths: list[float], most: int, known: int, scouting: bool) -> Iterator[Array]:
    """Positions that share passes: new scouts, and the alphas that earlier scouts passed over."""
    count, top, passed = len(depths), 0, list[int]()
    spacing = (depths[-1] - depths[0]) / max(1, count - 1)
    stride = 1
    if scouting and spacing > 0:
        stride = max(1, min(4, most // 2, int(_SCOUT_SPACING / spacing)))
    while top < count or passed:
        step = stride if top + known > 1 else 1
        scouts = sorted({min(i, count - 1) for i in range(top + step - 1, top + most, step)})
        scouts = [i for i in scouts if top <= i and depths[i] - depths[top] <= _REACH]
        if top < count and (not scouts or top + known < 2):
            scouts = list(range(top, min(count, top + min(most, 2 if known < 2 else 1))))
        yield np.array(passed + scouts)
        stop = scouts[-1] + 1 if scouts else top
        top, passed = stop, [i for i in range(top, stop) if i not in scouts]


def follow(
    engine: Engine, alphas: Floats, history: list[Point], goal: Goal, guesses: Floats | None = None
) -> Solutions:
    """Solve falling alphas. ``history`` holds earlier solutions, or at least a starting point.

    ``guesses`` are better starts for the first few alphas.
    """
    trail, start, parts, order = _Trail(), history[-1], [], []
    for point in history:
        if point.alpha < math.inf:
            trail.add(point)
    depths = (-np.log(alphas)).tolist()
    for batch in _batches(depths, engine.batch, len(trail.depths), engine.scouting):
        here = [depths[i] for i in batch]
        before = [trail.before(depth) if trail.depths else start for depth in here]
        safe = np.array([point.x for point in before]), np.array([p.objective for p in before])
        if len(trail.depths) > 1:
            anchors, gradients = trail.estimate(here)
            starts = engine.predict(anchors, gradients, alphas[batch], safe[0])
        else:
            starts = safe[0].copy()
        if guesses is not None:
            starts[batch < len(guesses)] = guesses[batch[batch < len(guesses)]]
        found = minimise(engine, alphas[batch], starts, goal, safe)
        assert found.objectives is not None and found.gradients is not None
        for solved in zip(
            alphas[batch].tolist(), found.x, found.gradients, found.objectives, strict=True
        ):
            trail.add(Point(*solved))
        parts.append(found)
        order.append(batch)
    last = trail.points[-1]
    if goal.vouch and not (alphas[-1] == 0 and last.objective < separated_below(engine.problem)):
        engine.vouch(alphas[-1], last.x)
    if len(parts) == 1:
        return parts[0]
    back = np.argsort(np.concatenate(order))
    fields: Any = (
        None if f[0] is None else np.concatenate(f)[back] for f in zip(*parts, strict=True)
    )
    return Solutions(*fields)
