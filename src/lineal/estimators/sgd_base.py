"""What SGDRegressor and SGDClassifier share: the join between their parameters and the trainer."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_random_state

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.data.sparse import SparseBlock
from lineal.errors import InputError
from lineal.estimators import migrations
from lineal.estimators import parameters as rules
from lineal.estimators.base import LinearEstimator, announce
from lineal.estimators.inputs import as_input_error, check_features, require_several_rows
from lineal.solvers import Settings
from lineal.solvers.stochastic import Progress, Request, Schedule, Stopping, Training, Validation
from lineal.solvers.stochastic.gap import Shortfall

migrations.supply_old_names()

_USUAL_TOL = 1e-3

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


class StochasticEstimator(LinearEstimator):
    """Subclasses encode y, and split it into a problem for each row of ``coef_``."""

    t_: float

    _passive_loss: ClassVar[str]  # the loss that the passive-aggressive rates are derived for
    _splitter: ClassVar[Any]
    _progress: Progress | None = None  # what the next partial_fit continues from
    _precision: type = np.float64  # of coef_
    _published: Floats  # intercept_ as it was left, to notice an assignment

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
        rate, schedule = self.learning_rate, self._schedule()
        if rate == "optimal" and self.alpha == 0 and schedule.precondition is False:
            raise InputError("alpha must be > 0 since learning_rate is 'optimal'; raise alpha")
        if schedule.passive and self.loss != self._passive_loss:
            raise InputError(f"Learning rate {rate!r} only works with loss {self._passive_loss!r}.")
        if schedule.passive and (self.batch_size > 1 or self.precondition in (True,)):
            raise InputError(f"learning_rate {rate!r} takes neither batch_size nor precondition")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise InputError("l1_ratio must be set when penalty is 'elasticnet'")
        if self.power_t < 0:
            message = "Negative values for `power_t` are deprecated; use 0 or more"
            warnings.warn(message, FutureWarning, stacklevel=4)

    def _schedule(self) -> Schedule:
        choice: Any = "auto" if self.precondition == "auto" else bool(self.precondition)
        return Schedule(
            self.learning_rate,
            self.eta0,
            self.power_t,
            self.batch_size,
            choice,
            self.shuffle,
            self.average,
            self.alpha,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrations.migrated(state))

    def _settings(self) -> Settings:
        return Settings(
            l1_ratio=self.l1_ratio if self.penalty == "elasticnet" else float(self.penalty == "l1"),
            fit_intercept=bool(self.fit_intercept),
            standardize=bool(self.standardize),
            penalty_factor=self.penalty_factor,
            bounds=self.bounds,
        )

    def _dataset(
        self, X: Any, y: Any, classes: Any, weight: Any, offset: Any, reset: bool
    ) -> Dataset:
        self._check_parameters()
        if reset:
            self.__dict__.pop("coef_", None)
        X = check_features(self, X, reset, strict=True)
        if reset:
            self._precision = np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64
        if np.ndim(offset) > 1:
            raise InputError("offset must be one number for each row")
        y, names = self._encode(y, classes, reset), self._column_names()
        if not reset and self._progress and not self._progress.columns.far and self.degree == 1:
            X = _without_far_columns(X)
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
        stopping = Stopping(
            self.max_iter, self.tol, self.n_iter_no_change, bool(self.early_stopping)
        )
        progress, shorts = self._train(data, stopping, None, coef, intercept)
        separations = [text for short in shorts for text in short.separations]
        self.gap_, far = max(short.gap for short in shorts), any(short.serious for short in shorts)
        self.converged_ = bool(self.gap_ <= (self.tol or _USUAL_TOL)) and not separations
        stalled = all(learner.stalled for learner in progress.learners)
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
        start = () if first or self._untouched(data) else (self.coef_, self.intercept_)
        self._train(data, None, None if first else self._progress, *start)
        self.gap_, self.converged_ = np.nan, False

    def _untouched(self, data: Dataset) -> bool:
        """Whether ``coef_`` and ``intercept_`` are as the last call left them, and suit X."""
        progress = self._progress
        if progress is None or progress.width != data.n_columns:
            return False
        coef = np.atleast_2d(self.coef_.toarray() if issparse(self.coef_) else self.coef_)
        same = np.array_equal(self.intercept_, self._published)
        return same and progress.has_slopes(coef, self._precision)

    def _train(
        self,
        data: Dataset,
        stopping: Stopping | None,
        earlier: Progress | None,
        coef: Any = None,
        intercept: Any = None,
    ) -> tuple[Progress, list[Shortfall]]:
        """Run the epochs, and set the attributes that fit and partial_fit share."""
        rows, threads = data.resident, getattr(self, "n_jobs", None) or 0
        assert rows is not None
        views = self._problems(rows)
        slopes = _given("coef_init", coef, (len(views), data.n_columns))
        intercepts = _given("intercept_init", intercept, (len(views),))
        if earlier and (earlier.width, len(earlier.learners)) != (data.n_columns, len(views)):
            earlier = None  # The user has assigned a model of another shape.
        validation = self._validation(rows) if self.early_stopping else None
        request = Request(
            loss=self.loss,
            alpha=0.0 if self.penalty is None else float(self.alpha),
            epsilon=float(self.epsilon),
            settings=self._settings(),
            schedule=self._schedule(),
            stopping=stopping,
            seed=0 if earlier else self._seed(),
            threads=threads if threads > 0 else None,
            verbose=bool(self.verbose),
        )
        training = Training(data, views, request, validation, earlier, slopes, intercepts)
        shorts, progress = training.run(), training.progress
        found, self.intercept_ = progress.models(self._precision, bool(self.fit_intercept))
        self.coef_, self._published = self._shaped(found), self.intercept_.copy()
        self.n_iter_ = max(int(learner.run["epoch"]) for learner in progress.learners)
        self.t_ = (self.t_ if earlier else 1.0) + self.n_iter_ * data.n_rows
        self._progress, self._polynomial = progress, data.polynomial
        return progress, shorts

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral) and 0 <= int(self.random_state) < 2**32:
            return int(self.random_state)  # Making a generator would take longer than a small fit.
        with as_input_error():
            return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _validation(self, rows: Rows) -> Validation:
        splitter = self._splitter(
            1, test_size=self.validation_fraction, random_state=self.random_state
        )
        with as_input_error():
            test = np.sort(next(splitter.split(rows.y, rows.y))[1])
        if not rows.weights[test].any():
            raise InputError(
                "The sample weights for validation set are all zero, consider using a different "
                "random state."
            )
        return Validation(test, self._validation_score)


def _without_far_columns(X: Any) -> Any:
    """Spare a sparse batch the search for columns far from zero, once the stream has shown none.

    It would take longer than the steps, and in a single row every entry would seem far.
    """
    if issparse(X) and X.format == "csr" and X.has_canonical_format:
        return SparseBlock.of(X.indptr, X.indices, X.data, X.shape[1])
    return X


def _given(name: str, given: Any, shape: tuple[int, ...]) -> Floats | None:
    if given is None:
        return None
    with as_input_error():
        values = np.asarray(given.toarray() if issparse(given) else given, np.float64)
    if values.squeeze().shape != tuple(n for n in shape if n != 1) or not np.isfinite(values).all():
        raise InputError(
            f"Provided {name} does not match dataset: it must be finite, of shape {shape}"
        )
    return values.reshape(shape)
