"""The join between an estimator and the engine: data set and settings in, attributes out."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats, is_lazy
from lineal.data import Dataset, limit_threads
from lineal.errors import InputError
from lineal.estimators.base import LinearEstimator, Regressor, announce
from lineal.estimators.inputs import check_features, check_targets
from lineal.estimators.lazy import lazy_dataset
from lineal.solvers import PROMISE, Fitter, LinearModel, Path, Settings
from lineal.solvers.fitter import Start

if TYPE_CHECKING:
    import polars as pl

    from lineal.inference.summary import Inference

# scikit-learn's usual limits count steps of other methods. From here up they mean "as many as it
# takes", and the engine's own guards end a fit that makes no progress.
_AMPLE_STEPS = 100
_TIGHTEST = 1e-14


class Sample(NamedTuple):
    """A fit's rows, as the engine sees them and as a splitter or a scorer does."""

    data: Dataset
    X: Any  # for Dask input, its LazyRows; y is then empty
    y: Array  # the targets, or each row's position in classes_


class ExactEstimator(LinearEstimator):
    """An estimator that the engine solves to the optimum.

    Subclasses say what they minimise in ``_objective``. Rows reach the engine through ``_sample``.
    """

    @property
    def _fitter(self) -> type[Fitter]:
        if not vars(self).get("firth"):
            return Fitter
        from lineal.inference.firth import FirthFitter

        return FirthFitter

    def summary(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **options: Any
    ) -> "pl.DataFrame":
        """A row for each term, with its standard error and interval: ``inference(...).table``."""
        return self.inference(X, y, sample_weight, offset, **options).table

    def inference(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        *,
        covariance: str | None = None,
        cluster: Any = None,
        weight_type: str | None = None,
        level: float = 0.95,
    ) -> "Inference":
        """Standard errors, fit statistics, influence and intervals, from the fit's own rows.

        ``covariance`` is "classical", "robust" or "HC0" to "HC3"; ``cluster`` labels rows whose
        errors go together; ``weight_type`` is "precision", "frequency" or "sampling".
        See docs/inference.md.

        >>> from lineal import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [0, 2, 1, 3]
        >>> round(LinearRegression().fit(X, y).inference(X, y).table["p_value"][1], 6)
        0.2
        """
        from lineal.estimators.summary import infer

        return infer(self, (X, y, sample_weight, offset), covariance, cluster, weight_type, level)

    def _objective(self, weight: float) -> tuple[Settings, Any]:
        """The settings, and the engine's alpha for rows of this total weight.

        A class that ends in CV gives those that its fit chose.
        """
        raise NotImplementedError

    def _encode(self, y: Any, reset: bool) -> Array:
        """y as the engine takes it."""
        raise NotImplementedError

    def _weigh(self, data: Dataset) -> Dataset:
        """The data set with any weights that the parameters add."""
        return data

    def _sample(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        reset: bool = True,
    ) -> Sample:
        """The one place where users' rows become a data set.

        With ``reset`` any earlier fit is forgotten; otherwise the columns and classes must be its.
        """
        if reset:
            self._check_parameters()
            self.__dict__.pop("coef_", None)
        if is_lazy(X):
            data, rows = lazy_dataset(self, [X, y, sample_weight, offset], reset)
            return Sample(self._weigh(data), rows, np.empty(0))
        X = check_features(self, X, reset, strict=True)
        y = self._encode(y, reset)
        data = Dataset.from_arrays(
            X,
            y,
            sample_weight,
            offset,
            degree=self.degree,
            interaction_only=self.interaction_only,
            names=self._column_names(),
            labels=vars(self).get("classes_"),
        )
        outputs = len(self.classes_) if len(getattr(self, "classes_", ())) > 2 else data.n_targets
        if offset is not None and np.shape(offset)[1:] not in ((), (outputs or 1,)):
            raise InputError(
                "offset must have one column, or one for each target or each of 3 or more classes; "
                f"its shape is {np.shape(offset)}"
            )
        return Sample(self._weigh(data), X, y)

    def _settings(self, family: str, l1_ratio: float) -> Settings:
        return Settings(
            family,
            float(l1_ratio),
            bool(self.fit_intercept),
            bool(self.standardize),
            getattr(self, "penalty_factor", None),
            _at_least_zero(self.bounds) if getattr(self, "positive", False) else self.bounds,
            tol=max(getattr(self, "tol", PROMISE), _TIGHTEST),
            max_iter=self._step_limit(),
        )

    def _step_limit(self) -> int | None:
        limit = getattr(self, "max_iter", None)
        return None if limit is None or limit >= _AMPLE_STEPS else max(1, int(limit))

    def _threads(self) -> AbstractContextManager[Any]:
        count = getattr(self, "n_jobs", None) or 0
        return limit_threads(count) if count > 0 else nullcontext()

    def _previous(self) -> LinearModel | None:
        """What a warm start begins from. Ask before ``_sample`` forgets it."""
        if not (getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()):
            return None
        self.__dict__.setdefault("intercept_", 0.0)
        return self._model()

    def _solve(self, data: Dataset, previous: LinearModel | None = None) -> Fitter:
        """Fit, and set the attributes."""
        settings, alpha = self._objective(total_weight(data))
        fitter = self._fitter(data, settings)
        with self._threads():
            path = solve_each_target(fitter, alpha, _start(fitter, previous))
            if previous is not None and not path.converged[0] and settings.max_iter is None:
                path = solve_each_target(fitter, alpha)  # The start came from very different data.
        self._record(path, data)
        announce(path.problems)
        return fitter

    def _record(self, path: Path, data: Dataset) -> None:
        """Set the attributes from a path of one point."""
        self._adopt(path, 0)
        self.gap_, self.converged_ = float(path.gaps[0]), bool(path.converged[0])
        self.engine_, self.n_passes_, self.rank_ = path.engine, path.passes, path.rank

    def _adopt(self, path: Path, index: int) -> None:
        """Predict as one point of a path does."""
        slopes, intercepts = np.atleast_2d(path.coef(index)), path.levels[index]
        stable = path.stable.get(index)
        self._polynomial = path.polynomial
        self._stable = stable and (slopes.copy(), intercepts.copy(), stable)
        self.coef_, self.intercept_ = self._shaped(slopes, intercepts, path)

    def _shaped(self, slopes: Floats, intercepts: Floats, path: Path) -> tuple[Any, Any]:
        """``coef_`` and ``intercept_``, in scikit-learn's shapes for this class."""
        return slopes, intercepts

    def _steps(self, path: Path) -> Array:
        return np.minimum(np.maximum(path.steps, 1), self._step_limit() or 2**30).astype(np.int32)


class LeastSquares(Regressor, ExactEstimator):
    _several_targets = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several_targets
        return tags

    def _encode(self, y: Any, reset: bool) -> Array:
        return check_targets(self, y, self._several_targets)

    def _shaped(self, slopes: Floats, intercepts: Floats, path: Path) -> tuple[Any, Any]:
        coef = slopes[0] if len(slopes) == 1 else slopes
        if not (self.fit_intercept or self.standardize):
            return coef, 0.0
        return coef, intercepts if path.has_outputs else intercepts[0]


def total_weight(data: Dataset) -> float:
    rows = data.resident
    if rows is not None and rows.weight is None:
        return data.n_rows
    weight = float(data.reduce(_weight_of, cost=0))
    if weight == 0:
        raise InputError("every sample_weight is zero; give some rows a positive weight")
    return weight


def _weight_of(rows: Any) -> Any:
    return rows.weights.sum()


def solve_each_target(fitter: Fitter, alpha: Any, start: Start | None = None) -> Path:
    """A path of one point, where ``alpha`` is a number or has one for each target."""
    if np.size(alpha) == 1:
        return fitter.path(np.ravel(alpha), start)
    if len(alpha) != fitter.n_targets:
        raise InputError(
            f"alpha has {len(alpha)} values for {fitter.n_targets or 1} targets; "
            "give one, or one for each target"
        )
    fitters = (Fitter(fitter.data.target(t), fitter.settings) for t in range(len(alpha)))
    paths = [each.path([value]) for each, value in zip(fitters, alpha, strict=True)]
    return Path.join(paths, targets=True)


def _start(fitter: Fitter, previous: LinearModel | None) -> Start | None:
    """A start cannot change the optimum, so one that does not suit the data is passed over."""
    if previous is None or previous.centre is not None:
        return None
    shape = (fitter.n_targets or fitter.problem.outputs, fitter.data.n_columns)
    if previous.slopes.shape != shape or not np.isfinite(previous.slopes).all():
        return None
    return previous.slopes, previous.intercepts


def _at_least_zero(bounds: Any) -> Any:
    if bounds is None:
        return 0.0, None
    try:
        lower, upper = bounds
        return 0.0 if lower is None else np.maximum(lower, 0.0), upper
    except (TypeError, ValueError):
        return bounds  # The engine says what is wrong with them.
