"""The one outer loop: proximal Newton steps with a line search, for several alphas at a time.

Gradients and objectives are always exact. An *engine* supplies the steps from whatever curvature
it can afford, so a poor Hessian costs iterations, not accuracy.
"""

import math
from abc import ABC, abstractmethod
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.kernels.optimality import PROMISE
from lineal.passes.summaries import require_finite
from lineal.solvers.problem import Evaluation, Problem, Solutions

FAILED = math.inf
# Points that are slow to converge together may need curvature of their own, as when one extreme
# row weighs on some of them only. After this many passes, each goes on alone.
_MOST_TOGETHER = 15


class Step(NamedTuple):
    """An engine's proposal for each point."""

    x: Floats
    gradient: Floats  # of the model there
    gain: Floats  # the decrease in the objective that the model expects
    gap: Floats  # how far from optimal the point may be, allowing for the model's faults


class Damping:
    """Steps that fail come from directions whose curvature has all but vanished. Giving every
    direction a little (Levenberg and Marquardt) shortens those and spares the rest."""

    def __init__(self) -> None:
        self.amount, self._last = 0.0, 2e-5

    def review(self, rate: float) -> None:
        if rate == FAILED:
            self.amount = self._last = min(5 * self._last, 10.0)
        elif self.amount:
            self._last = max(self.amount / 3, 1e-14)
            self.amount = self._last if rate > 0.05 and self.amount > 1e-13 else 0.0

    def curvature(self, loss: float) -> float:
        """What to add for each unit of a squared margin."""
        return self.amount * min(0.25, loss)

    def no_evidence(self, gaps: Floats, enough: Floats) -> Floats:
        """The gaps of damped steps. Only an undamped one can show that the search is over."""
        if (gaps <= enough).all():
            self.amount = 0.0
        return gaps + np.inf


class Engine(ABC):
    name: str
    batch = 1  # alphas that share each pass
    scouting = False  # whether to spend more passes on a path, for fewer points in each
    max_iter = 500
    caution = 1.0  # multiplies the gap while the gain falls only slowly

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def evaluate(self, x: Floats, alphas: Floats) -> Evaluation:
        """One pass at the trial points, which may also renew the engine's curvature."""
        return self.problem.evaluate(x)

    @abstractmethod
    def step(self, x: Floats, at: Evaluation, alphas: Floats, enough: Floats) -> Step:
        """Steps from the accepted points. A gap of ``enough`` would end the search."""

    def review(self, rate: float, steps_left: float, close: bool) -> None:  # noqa: B027
        """Hear how the last steps went: the gain fell by ``rate``, which is FAILED if they did."""

    def predict(self, anchors: Floats, gradients: Floats, alphas: Floats, last: Floats) -> Floats:
        """Starting points, given estimates of the path and the ``last`` solution before each."""
        penalty = self.problem.penalty
        return penalty.clip(np.where((anchors * last <= 0) & (penalty.l1 > 0), 0.0, anchors))

    def vouch(self, alpha: float, x: Floats) -> None:  # noqa: B027
        """Raise IllConditioned if rounding could hide a better point than x."""


class Goal(NamedTuple):
    tol: float
    max_iter: int | None = None
    vouch: bool = True  # False once the columns are known to be well conditioned

    @property
    def is_rough(self) -> bool:
        return self.tol > PROMISE

    def polishes(self, alphas: Floats) -> bool:
        """Whether a small fit should go on to rounding error: a single one, unless it is rough."""
        return len(alphas) == 1 and not self.is_rough


def minimise(
    engine: Engine,
    alphas: Floats,
    starts: Floats,
    goal: Goal,
    safe: tuple[Floats, Floats] | None = None,
) -> Solutions:
    """Take each start to its alpha's optimum; or its ``safe`` point, if the start is far worse.

    ``safe`` holds a point for each start, and a bound on its objective.
    """
    problem, count = engine.problem, len(alphas)
    base, trial, gradients = starts.copy(), starts.copy(), np.zeros(starts.shape)
    searches = [
        _Search(goal.tol, objective_floor(problem, alpha), engine.caution, problem.totals.rows)
        for alpha in alphas
    ]
    pending, separated = list(range(count)), separated_below(problem) * (alphas[-1] == 0)
    together = _MOST_TOGETHER if count > 1 and goal.max_iter is None else None
    for iteration in range(1 + (together or goal.max_iter or engine.max_iter)):
        rows = pending if len(pending) < count else slice(None)
        x, alpha = trial[rows], alphas[rows]
        at = engine.evaluate(x, alpha)
        objectives = at.loss + alpha * problem.penalty.value(x)
        if iteration == 0:
            if safe is not None and (wild := ~(objectives <= 1.5 * safe[1])).any():
                engine.review(FAILED, np.inf, False)
                return minimise(engine, alphas, np.where(wild[:, None], safe[0], starts), goal)
            require_finite(problem.data, at.gradient)
            require_finite(problem.data, objectives)
        good = [
            searches[i].accept(value) for i, value in zip(pending, objectives.tolist(), strict=True)
        ]
        moved = list(compress(pending, good))
        if len(moved) < len(pending):
            for i in set(pending) - set(moved):
                trial[i] = base[i] + searches[i].retreat * (trial[i] - base[i])
            engine.review(FAILED, np.inf, False)
            x, alpha, rows = x[good], alpha[good], moved
            at = Evaluation(at.loss[good], at.gradient[good], at.bend[good], None)
        if moved:
            base[rows] = x
            step = engine.step(x, at, alpha, np.array([searches[i].enough for i in moved]))
            trial[rows], gradients[rows] = step.x, step.gradient
            news = zip(moved, step.gain.tolist(), step.gap.tolist(), strict=True)
            engine.review(*max((searches[i].expect(*pair) for i, *pair in news), key=itemgetter(1)))
        pending = [i for i in pending if not searches[i].finished]
        if not pending or searches[-1].value < separated:
            break
    for i, search in enumerate(searches):
        # The last step is taken unseen only where it is tiny and the model has never misled.
        if search.gap > min(search.enough, 1e-6 * search.scale) or search.retreat < 1:
            trial[i] = base[i]
    gaps = np.array([search.gap / search.scale for search in searches])
    steps = np.array([max(1, search.steps) for search in searches])
    objectives = np.array([search.value for search in searches])
    for i in (gaps > goal.tol).nonzero()[0].tolist() if together else ():
        alone = minimise(engine, alphas[i : i + 1], base[i : i + 1], goal)
        assert alone.gradients is not None and alone.objectives is not None
        trial[i], gaps[i], steps[i] = alone.x[0], alone.gaps[0], steps[i] + alone.steps[0]
        gradients[i], objectives[i] = alone.gradients[0], alone.objectives[0]
    return Solutions(trial, gaps, steps, None, gradients, objectives)


def separated_below(problem: Problem) -> float:
    """A mean loss under log(2) / n puts every row on its own side: the classes are separated.

    With weights that holds only for the heavier rows, so more is asked.
    """
    rows, weight = problem.totals.rows, problem.totals.weight
    return (0.5 if weight == rows else 1e-3) / rows if problem.loss.categorical else 0.0


def objective_floor(problem: Problem, alpha: float) -> float:
    """The size that an objective counts as having when it is on its way to zero."""
    if problem.loss.categorical:
        return 0.0 if alpha else separated_below(problem)
    return 1e-14 * problem.target_variance


class _Search:
    """The line search and stopping test of one point."""

    def __init__(self, tol: float, floor: float, caution: float, rows: int) -> None:
        self.row_share, self.failed = 1 / rows, (1.0, math.inf)
        self.tol, self.floor, self.caution = tol, max(floor, 1e-300), caution
        self.value = self.gain = self.gap = self.scale = math.inf
        self.length, self.retreat, self.steps, self.idle, self.failures = 1.0, 1.0, 0, 0, 0

    @property
    def enough(self) -> float:
        return self.tol * self.scale

    @property
    def finished(self) -> bool:
        """Done, or stuck; a stuck search keeps its gap, and so is not called converged."""
        return self.gap <= self.enough or self.length < 1e-60 or self.idle > 6

    def accept(self, value: float) -> bool:
        """Whether a trial's objective is no worse. If it is worse, choose how far to retreat."""
        if not value <= self.value * (1 + 2e-14):
            # The minimum of the parabola through the old value and slope and the new value.
            slope = 2 * self.gain * self.length
            guess = slope / (2 * (value - self.value + slope)) if value < math.inf else 0.0
            # Where curvature has vanished a step can be too long by many orders, so speed up.
            # Step after step failing means a steep wall, as an extreme row makes: creep up on it.
            self.failures += self.length == 1.0
            least = 0.05 if self.failures < 4 else 0.5
            self.retreat = min(0.5, max(least, guess), max(1e-4, 4 * self.length))
            if self.length < 1.0:
                self.retreat = self._short_of_wall(value) or self.retreat
            self.failed = self.length, value
            self.length *= self.retreat
            return False
        self.idle = self.idle + (self.gap < math.inf) if value >= self.value * (1 - 1e-15) else 0
        self.value, self.scale = value, max(value, self.floor)
        return True

    def _short_of_wall(self, value: float) -> float:
        """The retreat that ends just before a wall, if the last two failures show one.

        An extreme row adds no loss until its margin changes sign, and then a straight line of it.
        """
        rise, (longer, higher) = value - self.value, self.failed
        steepness = (higher - value) / (longer - self.length)
        if not (rise > 100 * self.gain * self.length and 0 < steepness < math.inf):
            return 0.0
        # At 15 from its change of sign, a row's curvature is felt but its loss is not.
        wall = self.length - rise / steepness
        retreat = max(wall - 15 * self.row_share / steepness, wall / 3) / self.length
        return retreat if 0 < retreat < 0.9 else 0.0

    def expect(self, gain: float, gap: float) -> tuple[float, float, bool]:
        """Record a new step, and return the arguments of Engine.review."""
        share = gain / self.scale
        rate = gain / self.gain if 0 < self.gain < math.inf else max(0.003, min(0.5, 2 * share))
        if self.gain < math.inf and rate > 0.3 and share > 1e-20:
            gap *= self.caution
        self.gain, self.gap, self.length = gain, gap, 1.0
        self.steps += 1
        if gap <= self.enough:
            return 0.0, 0.0, True
        left = (
            math.log(self.enough / gap) / math.log(rate)
            if 0 < rate < 1 and gap < math.inf
            else math.inf
        )
        return rate, left, share < 1e-4
