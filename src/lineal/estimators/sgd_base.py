"""What SGDRegressor and SGDClassifier share: the join between their parameters and the trainer."""

import copy
import warnings
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_random_state

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows, limit_threads
from lineal.data.block import read_only
from lineal.data.threads import run_each
from lineal.errors import InputError
from lineal.estimators import parameters as rules
from lineal.estimators.base import LinearEstimator, announce
from lineal.estimators.inputs import as_input_error, check_features, require_several_rows
from lineal.estimators.sgd_check import exact_optimum
from lineal.passes.design import Centring, Predictor
from lineal.solvers import Settings
from lineal.solvers.stochastic import (
    Batch,
    Columns,
    Layout,
    Learner,
    Objective,
    Schedule,
    Shortfall,
    Stopping,
    Trainer,
)

_USUAL_TOL = 1e-3
_THREADED = 1e5  # entries from which each class's model is worth a thread

RULES = rules.RULES | {
    "penalty": rules.one_of("l2", "l1", "elasticnet", None),
    "l1_ratio": rules.SHARE | rules.NONE,
    "max_iter": rules.whole(1),
    "tol": rules.NOT_NEGATIVE | rules.NONE,
    "shuffle": rules.FLAG,
    "epsilon": rules.NOT_NEGATIVE,
    "learning_rate": rules.one_of("constant", "optimal", "invscaling", "adaptive", "pa1", "pa2"),
    "eta0": rules.number(lambda value: 0 < value < np.inf, "a finite number above 0"),
    "power_t": rules.number(np.isfinite, "a finite number"),
    "early_stopping": rules.FLAG,
    "validation_fraction": rules.number(lambda value: 0 < value < 1, "a number between 0 and 1"),
    "n_iter_no_change": rules.whole(1),
    "average": rules.FLAG | rules.whole(1),
    "batch_size": rules.whole(1),
    "precondition": rules.FLAG | rules.one_of("auto"),
}


class _Progress(NamedTuple):
    """What the next partial_fit continues from."""

    trainers: list[Trainer]
    columns: Columns
    published: Floats  # coef_ and intercept_ as they were left, to notice an assignment


class StochasticEstimator(LinearEstimator):
    """Subclasses encode y, and split it into a problem for each row of ``coef_``."""

    t_: float

    _passive_loss: ClassVar[str]  # the loss that the passive-aggressive rates are derived for
    _splitter: ClassVar[Any]
    _progress: _Progress | None = None

    def _encode(self, y: Any, classes: Any, reset: bool) -> Array:
        raise NotImplementedError

    def _problems(self, rows: Rows) -> list[Callable[[Rows], Rows]]:
        """For each model, a view that gives rows its targets and weights."""
        raise NotImplementedError

    def _validation_score(self, margins: Floats, rows: Rows) -> float:
        raise NotImplementedError

    def _shaped(self, slopes: Array) -> Array:
        return slopes

    def _check_parameters(self) -> None:
        super()._check_parameters()
        rate = self.learning_rate
        if rate == "optimal" and self.alpha == 0 and self._schedule().precondition is False:
            raise InputError("alpha must be > 0 since learning_rate is 'optimal'; raise alpha")
        if self._schedule().passive and self.loss != self._passive_loss:
            raise InputError(f"Learning rate {rate!r} only works with loss {self._passive_loss!r}.")
        if self._schedule().passive and (self.batch_size > 1 or self.precondition in (True,)):
            raise InputError(f"learning_rate {rate!r} takes neither batch_size nor precondition")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise InputError("l1_ratio must be set when penalty is 'elasticnet'")
        if self.power_t < 0:
            message = "Negative values for `power_t` are deprecated; use 0 or more"
            warnings.warn(message, FutureWarning, stacklevel=4)

    def _schedule(self) -> Schedule:
        choice: Any = "auto" if self.precondition == "auto" else bool(self.precondition)
        return Schedule(self.learning_rate, self.eta0, self.power_t, int(self.batch_size), choice)

    def _settings(self) -> Settings:
        return Settings(
            l1_ratio=self.l1_ratio if self.penalty == "elasticnet" else float(self.penalty == "l1"),
            fit_intercept=bool(self.fit_intercept),
            standardize=bool(self.standardize),
            penalty_factor=self.penalty_factor,
            bounds=self.bounds,
        )

    def _objective(self, columns: Columns) -> Objective:
        penalty = self._settings().penalty(
            len(columns.mean), columns.variance if self.standardize else None
        )
        alpha = 0.0 if self.penalty is None else float(self.alpha)
        return Objective(self.loss, alpha, penalty, self.epsilon, bool(self.fit_intercept))

    def _dataset(
        self, X: Any, y: Any, classes: Any, weight: Any, offset: Any, reset: bool
    ) -> Dataset:
        self._check_parameters()
        if reset:
            self.__dict__.pop("coef_", None)
        X = check_features(self, X, reset, strict=True)
        if reset:
            self._single = getattr(X, "dtype", None) == np.float32
        if np.ndim(offset) > 1:
            raise InputError("offset must be one number for each row")
        y, names = self._encode(y, classes, reset), self._column_names()
        terms = self.degree, self.interaction_only
        return Dataset.from_arrays(X, y, weight, offset, None, *terms, names)

    def _fit(
        self, X: Any, y: Any, coef: Any, intercept: Any, sample_weight: Any, offset: Any
    ) -> None:
        if self.warm_start and self.__sklearn_is_fitted__():
            coef = self.coef_ if coef is None else coef
            intercept = self.intercept_ if intercept is None else intercept
        data = self._dataset(X, y, None, sample_weight, offset, reset=True)
        require_several_rows(data)
        stopping = Stopping(int(self.max_iter), self.tol, int(self.n_iter_no_change))
        stalled, far, separations = self._train(data, None, stopping, coef, intercept, whole=True)
        left = f"About {self.gap_:.1%} of the objective could still be removed"
        if separations:
            announce(separations)
        elif self.tol is not None and not stalled:
            message = "Maximum number of iteration reached before convergence. Consider increasing"
            announce([f"{message} max_iter to improve the fit. {left}."])
        elif self.tol is not None and far and not self.early_stopping:
            remedy = "lower tol, or for nearly dependent columns use an exact estimator"
            announce([f"SGD stalled far from the optimum. {left}; {remedy}."])

    def _partial_fit(self, X: Any, y: Any, classes: Any, sample_weight: Any, offset: Any) -> None:
        if self.early_stopping:
            raise InputError("early_stopping should be False with partial_fit")
        first = not self.__sklearn_is_fitted__()
        data = self._dataset(X, y, classes, sample_weight, offset, reset=first)
        start = () if first else (self.coef_, self.intercept_)
        self._train(data, None if first else self._progress, Stopping(), *start)

    def _train(
        self,
        data: Dataset,
        earlier: _Progress | None,
        stopping: Stopping,
        coef: Any = None,
        intercept: Any = None,
        whole: bool = False,
    ) -> tuple[bool, bool, list[str]]:
        """Run the epochs and set the attributes.

        Returns whether every model stopped improving, whether one is far from its optimum, and
        warnings that one has none. Only the ``whole`` data can show the last two.
        """
        rows = data.resident
        assert rows is not None
        views = self._problems(rows)
        starts = _starts((len(views), data.n_columns), coef, intercept)
        rows, chosen, held = self._hold_out(rows)
        layout = Layout(rows.block, chosen)
        # Several models share one description of the columns, which leaves class weights out.
        weighed = views[0](rows) if len(views) == 1 else rows
        columns = Columns.of(data.map(lambda _: weighed), layout)
        columns = columns if earlier is None else earlier.columns.merged(columns)
        objective, schedule = self._objective(columns), self._schedule()
        trainers = self._trainers(earlier, starts, schedule.preconditions(objective, columns))

        def train(k: int) -> tuple[int, bool, Shortfall, list[str]]:
            batch = Batch(layout, views[k](rows), columns, bool(self.standardize))
            if earlier is None:
                trainers[k].start(batch, objective, choose_level=intercept is None)
            score = None if held is None else partial(self._held_out_score, views[k], held)
            rule = stopping._replace(score=score, report=_report if self.verbose else None)
            with np.errstate(all="ignore"):
                epochs, stalled = trainers[k].train(batch, objective, schedule, rule)
                short = trainers[k].shortfall(batch, objective) if whole else Shortfall()
            may_separate = objective.classifies and not objective.alpha
            if whole and held is None and (short.doubtful or may_separate):
                optimum = exact_optimum(data, batch.rows, objective, self._settings())
                if optimum is not None:
                    return epochs, stalled, short.given(optimum.value), optimum.separations
            return epochs, stalled, short, []

        threads = getattr(self, "n_jobs", None) or 0
        threads = 1 if data.size.product_cost < _THREADED or self.verbose else threads
        with limit_threads(threads if threads > 0 else None):
            epochs, stalled, shorts, texts = zip(*run_each(train, range(len(views))), strict=True)
        self.n_iter_, self.gap_ = max(epochs), max(short.gap for short in shorts)
        self.converged_ = bool(self.gap_ <= (self.tol or _USUAL_TOL)) and not any(texts)
        self.t_ = (1.0 if earlier is None else self.t_) + self.n_iter_ * data.n_rows
        self._polynomial = data.polynomial
        self._publish(trainers, columns)
        return all(stalled), any(short.serious for short in shorts), list(chain(*texts))

    def _trainers(
        self, earlier: _Progress | None, starts: Floats, preconditioned: bool
    ) -> list[Trainer]:
        if earlier is None:
            with as_input_error():
                seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            trainers = [Trainer(Learner(x), preconditioned, seed) for x in starts]
        else:  # Copies, so that a batch that fails leaves the model as it was.
            trainers = [copy.copy(trainer) for trainer in earlier.trainers]
            assigned = not np.array_equal(starts, earlier.published)
            for trainer, x in zip(trainers, starts, strict=True):
                learner = trainer.learner
                trainer.learner = Learner(x, seen=learner.seen) if assigned else copy.copy(learner)
        for trainer in trainers:
            trainer.learner.average_from, trainer.shuffle = int(self.average), bool(self.shuffle)
        return trainers

    def _publish(self, trainers: list[Trainer], columns: Columns) -> None:
        x = np.array([trainer.learner.model for trainer in trainers])
        slopes: Array = x[:, :-1].astype(np.float32 if self._single else np.float64)
        if self.fit_intercept:  # The intercept makes up for the slopes' rounding.
            x[:, -1] += (x[:, :-1] - slopes) @ columns.mean
        x[:, :-1] = slopes
        self.coef_, self.intercept_ = self._shaped(slopes), x[:, -1].copy()
        self._progress = _Progress(trainers, columns, x)

    def _hold_out(self, rows: Rows) -> tuple[Rows, Array | None, Rows | None]:
        """The rows with no weight on those held out, the others' numbers, and the held-out ones."""
        if not self.early_stopping:
            return rows, None, None
        splitter = self._splitter(
            1, test_size=self.validation_fraction, random_state=self.random_state
        )
        with as_input_error():
            train, test = map(np.sort, next(splitter.split(rows.y, rows.y)))
        weights = rows.weights.copy()
        if not weights[test].any():
            raise InputError(
                "The sample weights for validation set are all zero, consider using a different "
                "random state."
            )
        weights[test] = 0.0
        return rows._replace(weight=read_only(weights)), train, rows.take(test)

    def _held_out_score(self, view: Callable[[Rows], Rows], held: Rows, x: Floats) -> float:
        margins = Predictor(x[None, None], Centring(np.zeros(len(x) - 1))).margins(held)[0, 0]
        return self._validation_score(margins, view(held)._replace(weight=held.weight))


def _starts(shape: tuple[int, int], coef: Any, intercept: Any) -> Floats:
    """Each model's first slopes and intercept."""
    x = np.zeros((shape[0], shape[1] + 1))
    for name, given, part in [
        ("coef_init", coef, x[:, :-1]),
        ("intercept_init", intercept, x[:, -1]),
    ]:
        if given is None:
            continue
        with as_input_error():
            values = np.asarray(given.toarray() if issparse(given) else given, np.float64)
        if values.squeeze().shape != part.squeeze().shape or not np.isfinite(values).all():
            raise InputError(
                f"Provided {name} does not match dataset: it must be finite, of shape {part.shape}"
            )
        part[:] = values.reshape(part.shape)
    return x


def _report(epoch: int, objective: float, score: float | None) -> None:
    held_out = "" if score is None else f", validation score {score:.6g}"
    print(f"Epoch {epoch}: objective {objective:.6g}{held_out}")
