"""One call of ``fit`` or ``partial_fit``: its models, from where they start to where they end."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows, limit_threads
from lineal.data.block import read_only
from lineal.data.dataset import View
from lineal.data.threads import quiet_blas, run_each
from lineal.errors import InputError
from lineal.passes.design import Centring, Predictor
from lineal.solvers.settings import Settings
from lineal.solvers.stochastic.columns import Columns
from lineal.solvers.stochastic.epochs import Course, Learner
from lineal.solvers.stochastic.exact import exact_optimum
from lineal.solvers.stochastic.gap import Judge, Shortfall
from lineal.solvers.stochastic.layout import Layout
from lineal.solvers.stochastic.plan import Objective, Schedule, Stopping
from lineal.solvers.stochastic.progress import Progress

_THREADED = 2e5  # the cost from which each model is worth a thread
_QUIET = 5e5  # the cost of a Gram matrix from which BLAS might start threads


class Request(NamedTuple):
    """An estimator's parameters."""

    loss: str
    alpha: float
    epsilon: float
    settings: Settings
    schedule: Schedule
    stopping: Stopping | None  # None for one batch of many, which gets a single epoch
    seed: int
    threads: int | None
    verbose: bool


class Validation(NamedTuple):
    held: Array  # the numbers of the rows that are held out
    score: Callable[[Floats, Rows], float]  # of their margins; higher is better


class Training:
    """Trains a model for each view, which gives the rows its targets and weights.

    They start from the given slopes and intercepts, or else from ``earlier``. That is left as it
    was, so a batch that fails does no harm.
    """

    def __init__(
        self,
        data: Dataset,
        views: list[View],
        request: Request,
        validation: Validation | None,
        earlier: Progress | None,
        slopes: Floats | None,
        intercepts: Floats | None,
    ) -> None:
        self.data, self.views, self.request, self.validation = data, views, request, validation
        rows, settings, schedule = data.resident, request.settings, request.schedule
        assert rows is not None
        layout, kept = Layout(rows.block, validation.held if validation else None), None
        uniform = settings.penalty_factor is None and settings.bounds is None
        if earlier is None and uniform and _needs_no_others(layout, slopes):
            kept = layout.narrow()  # Hashed features leave most columns empty.
            rows = rows._replace(block=layout.block)
            slopes = None if slopes is None else slopes[:, kept]
        if validation:
            self.held, weights = rows.take(validation.held), rows.weights.copy()
            weights[validation.held] = 0.0
            rows = rows._replace(weight=read_only(weights))
        if len(views) == 1:  # Several share one description of the columns, without class weights.
            rows = views[0](rows)
        earlier = earlier and earlier.widened()
        columns = (earlier.columns if earlier else Columns()).after(data, rows, layout)

        width, varied = layout.block.n_columns, settings.standardize or not uniform
        penalty = settings.penalty(
            width if varied or request.stopping else 1,
            columns.variance if settings.standardize else None,
        )
        objective = Objective(
            request.loss, request.alpha, penalty, request.epsilon, settings.fit_intercept, varied
        )
        scaled = earlier.preconditioned if earlier else schedule.preconditions(objective, columns)
        plan = schedule.plan(objective, request.stopping or Stopping(), len(layout.chosen), scaled)
        # Standardising centres the columns even where there is no intercept.
        centred = scaled if settings.fit_intercept else settings.standardize
        centre = columns.mean if centred else np.zeros(width)
        self.course = Course.of(plan, layout, columns.moments, centre, penalty.table)
        self.rows, self.objective = rows, objective
        # A regression begins at the target's level, which small steps could take ages to reach.
        unplaced = earlier is None and intercepts is None and not objective.classifies
        self.at_level = unplaced and scaled and settings.fit_intercept
        learners = [self._learner(k, earlier, slopes, intercepts) for k in range(len(views))]
        self.progress = Progress(learners, columns, scaled, data.n_columns, kept)

    def _learner(
        self, k: int, earlier: Progress | None, slopes: Floats | None, intercepts: Floats | None
    ) -> Learner:
        plan = self.course.plan
        if earlier and slopes is None:
            return earlier.learners[k].resumed(plan, None)
        x = np.zeros(self.rows.block.n_columns + 1)
        if slopes is not None:
            x[:-1] = slopes[k]
        if intercepts is not None:
            x[-1] = intercepts[k]
        if earlier:
            return earlier.learners[k].resumed(plan, x)
        if plan.limited:
            x[:-1] = self.objective.penalty.clip(x[:-1])
        return Learner.at(x, plan, self.request.seed, self.data.n_columns)

    def run(self) -> list[Shortfall]:
        """Take the epochs. Returns each model's shortfall, which only the whole data can show."""
        request, block, count = self.request, self.rows.block, len(self.views)
        settings, judge = request.settings, None
        if request.stopping:
            centred = settings.fit_intercept or settings.standardize
            judge = Judge(self.course, self.objective, self.progress.columns, self.rows, centred)

        def train(k: int) -> Shortfall | None:
            rows = self.rows if count == 1 else self.views[k](self.rows)
            baseline = self._train(k, rows)
            if judge is None:
                return None
            return self._settled(rows, judge.shortfall(self.progress.learners[k], rows, baseline))

        cost = (block.product_cost + 40 * block.n_rows + 4 * block.n_columns) * (10 if judge else 1)
        large = judge and self.data.size.gram_cost > _QUIET
        with np.errstate(all="ignore"), quiet_blas if large else nullcontext():
            if count == 1 or cost < _THREADED or request.verbose:
                found = [train(k) for k in range(count)]
            else:
                with limit_threads(request.threads):
                    found = run_each(train, range(count))
        return [short for short in found if short]

    def _train(self, k: int, rows: Rows) -> float:
        """Returns the mean loss without features, where anything is measured against that."""
        learner, plan, stopping = self.progress.learners[k], self.course.plan, self.request.stopping
        plain, baseline = self.request.schedule.precondition is False, np.nan
        if stopping or plain or self.at_level:
            level, x = self.objective.level(rows), learner.model.x
            baseline = self.objective.baseline(rows, level) / plan.length or 1.0
            if self.at_level:
                x[-1] = level - (self.progress.columns.mean * x[:-1]).sum()
        tol = np.nan if stopping is None or stopping.tol is None else float(stopping.tol)
        tol *= baseline if plan.preconditioned and not plan.scored else 1.0
        # Plain steps that are too long multiply the loss each time, and overflow only much later.
        learner.begin(rows, plan.length, tol, 1e12 * baseline if plain else np.inf)
        for epoch in learner.epochs(self.course, rows, self.course.tables(), self.request.verbose):
            if learner.diverged:
                raise InputError(
                    "the steps diverged or overflowed; leave precondition='auto', lower eta0, "
                    "or rescale X and y"
                )
            score = self._score(k, learner)
            if self.request.verbose:
                held_out = "" if score is None else f", validation score {score:.6g}"
                print(f"Epoch {epoch}: objective {learner.run['value']:.6g}{held_out}")
            if score is not None:
                learner.judge(plan, score)
        return baseline

    def _score(self, k: int, learner: Learner) -> float | None:
        if self.validation is None:
            return None
        x, held = learner.x, self.held
        margins = Predictor(x[None, None], Centring(np.zeros(len(x) - 1))).margins(held)[0, 0]
        return self.validation.score(margins, self.views[k](held)._replace(weight=held.weight))

    def _settled(self, rows: Rows, short: Shortfall) -> Shortfall:
        """A doubtful shortfall, made exact where that is cheap."""
        objective, settings = self.objective, self.request.settings
        may_separate = objective.classifies and not objective.alpha
        if self.validation or not (short.doubtful or may_separate):
            return short
        optimum = exact_optimum(self.data, rows, objective, settings, self.progress.kept)
        return short if optimum is None else short.given(*optimum)


def _needs_no_others(layout: Layout, slopes: Floats | None) -> bool:
    """Whether some columns have no entries, and all of those start at zero."""
    if not 0 < len(layout.places) < layout.block.n_columns:
        return False
    return slopes is None or np.count_nonzero(slopes[:, layout.places]) == np.count_nonzero(slopes)
