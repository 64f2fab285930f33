"""Least squares at a given penalty: LinearRegression, Ridge, ElasticNet and Lasso."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from lineal.arrays import Floats
from lineal.data import Dataset
from lineal.errors import InputError
from lineal.estimators.base import as_sparse
from lineal.estimators.exact import LeastSquares
from lineal.estimators.history import History, plain_rank
from lineal.estimators.inputs import require_several_rows
from lineal.estimators.parameters import NOT_NEGATIVE, RULES, Rule, one_of, several
from lineal.passes.moments import Moments, targets
from lineal.solvers import Fitter, Path, Settings, fit_path

_REMEMBERED_COLUMNS = 100  # up to here fit keeps its moments: at most 80 kB, and made anyway
_CHEAP_PASS = 2e6
_RIDGE_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


class Incremental(LeastSquares):
    _seen: History | Moments | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit to these rows alone. ``offset`` is a known term in each row's prediction."""
        previous = self._previous()
        data = self._sample(X, y, sample_weight, offset).data
        require_several_rows(data)
        self._seen = self._remember(self._solve(data, previous))
        return self

    def _remember(self, fitter: Fitter) -> History | Moments | None:
        if fitter.data.n_columns > _REMEMBERED_COLUMNS:
            return None
        moments: Moments = fitter.problem.moments
        if self._stable is None or self.rank_ == plain_rank(moments):
            return moments
        # Moments lose what separates nearly dependent columns. Keeping that costs a slow pass.
        return History.of(fitter.data) if fitter.data.size.gram_cost < _CHEAP_PASS else None

    def _history(self) -> History | None:
        return History.of_moments(self._seen) if isinstance(self._seen, Moments) else self._seen

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Add rows. The model is that of one ``fit`` to every row so far, however they were split.

        It continues from ``fit`` too, if that had at most 100 columns, not nearly dependent.

        >>> model = LinearRegression().partial_fit([[0], [1]], [1, 3])
        >>> model.partial_fit([[2]], [2]).coef_.round(6)
        array([0.5])
        """
        first = not self.__sklearn_is_fitted__()
        if not first and self._seen is None:
            raise InputError(
                f"partial_fit cannot continue from a fit with over {_REMEMBERED_COLUMNS} columns, "
                "or nearly dependent ones; use partial_fit for the first batch too"
            )
        self._check_parameters()
        batch = self._sample(X, y, sample_weight, offset, reset=first).data
        earlier = None if first else self._history()
        if earlier is not None and len(earlier.centre) != batch.n_columns:
            raise InputError("degree and interaction_only cannot change between batches")
        history = History.of(batch, earlier)
        self._solve(history.as_dataset(batch.n_targets > 0))
        self._seen, self._polynomial, self.n_passes_ = history, batch.polynomial, batch.reads[0]
        if self._stable is not None:
            slopes, intercepts, model = self._stable
            self._stable = slopes, intercepts, model._replace(polynomial=batch.polynomial)
        return self


class LinearRegression(Incremental):
    """Ordinary least squares; the solution of least norm where columns are dependent.

    Parameters and attributes are scikit-learn's, with those of docs/scikit-learn.md added.

    >>> model = LinearRegression(degree=2).fit([[0], [1], [2], [3]], [1, 2, 5, 10])
    >>> model.predict([[4]]).round(6)
    array([17.])
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        bounds: Any = None,
    ) -> None:
        self._store(locals())

    def _objective(self, weight: float) -> tuple[Settings, Any]:
        return self._settings("gaussian", 0.0), 0.0

    def _shaped(self, slopes: Floats, intercepts: Floats, path: Path) -> tuple[Any, Any]:
        coef, intercept = super()._shaped(slopes, intercepts, path)
        return slopes if path.has_outputs else coef, intercept

    def _record(self, path: Path, data: Dataset) -> None:
        super()._record(path, data)
        self._n_singular = min(data.n_rows, data.n_columns)

    @property
    def singular_(self) -> Floats:
        """The singular values of X, centred if there is an intercept; worked out when asked for."""
        history = self._history()
        if history is None:
            raise AttributeError(
                f"fit keeps no singular_ for over {_REMEMBERED_COLUMNS} columns, or nearly "
                "dependent ones; partial_fit does"
            )
        values = history.singular_values(self.fit_intercept)
        return np.append(values, np.zeros(self._n_singular))[: self._n_singular]


class Ridge(Incremental):
    """Minimises ``sum(squared errors) + alpha * sum(coef_**2)``.

    Parameters and attributes are scikit-learn's, with those of docs/scikit-learn.md added.

    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [0, 2, 4]).coef_.round(6)
    array([1.])
    """

    _rules: ClassVar[dict[str, Rule]] = RULES | {
        "alpha": NOT_NEGATIVE | several(NOT_NEGATIVE),
        "solver": one_of(*_RIDGE_SOLVERS),
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self._store(locals())

    def _objective(self, weight: float) -> tuple[Settings, Any]:
        return self._settings("gaussian", 0.0), np.asarray(self.alpha, np.float64) / weight

    def _record(self, path: Path, data: Dataset) -> None:
        super()._record(path, data)
        self.n_iter_ = self._steps(path).repeat(data.n_targets or 1)
        self.solver_ = "cholesky" if self.solver == "auto" else self.solver


class Sparsifying(LeastSquares):
    """What the lasso and the elastic net report, with or without cross-validation."""

    def _record(self, path: Path, data: Dataset) -> None:
        super()._record(path, data)
        steps, gaps = int(self._steps(path)[0]), self.gap_ * self._null_loss(data)
        several_targets = len(gaps) > 1
        self.n_iter_ = [steps] * len(gaps) if several_targets else steps
        self.dual_gap_ = gaps if several_targets else gaps[0]

    def _null_loss(self, data: Dataset) -> Floats:
        """Each target's objective with no features, which turns a relative gap into a bound."""
        weight, first, second = data.reduce(_target_sums, cost=0)
        variance = second / weight - self.fit_intercept * (first / weight) ** 2
        return np.asarray(np.maximum(variance, 0.0) / 2)

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a sparse matrix."""
        self._require_fit()
        return as_sparse(self.coef_)

    @staticmethod
    def path(
        X: Any,
        y: Any,
        *,
        l1_ratio: float = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        positive: bool = False,
    ) -> tuple[Floats, Floats, Floats]:
        """Falling alphas, coefficients (columns, alphas) and relative gaps, with no intercept."""
        counted = np.ndim(alphas) == 0
        found = fit_path(
            X,
            y,
            l1_ratio=l1_ratio,
            alphas=alphas if counted else np.sort(alphas)[::-1],
            alpha_min_ratio=eps if counted else None,
            fit_intercept=False,
            bounds=(0, None) if positive else None,
        )
        coefs = np.stack([found.coef(i) for i in range(len(found.alphas))], axis=-1)
        return found.alphas, coefs, found.gaps


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Floats, Floats, Floats]:
    """ElasticNet.path with ``l1_ratio=1``."""
    return Sparsifying.path(X, y, l1_ratio=1.0, **options)


def _target_sums(rows: Any) -> tuple[Any, ...]:
    y, weights = targets(rows), rows.weights
    return weights.sum(), np.einsum("tn,n", y, weights), np.einsum("tn,tn,n->t", y, y, weights)


class ElasticNet(Sparsifying, Incremental):
    """Minimises half the mean squared error plus ``alpha`` times a mix of the L1 and L2 penalties.

    Parameters and attributes are scikit-learn's, with those of docs/scikit-learn.md added.

    >>> ElasticNet(alpha=1.0, l1_ratio=0.5).fit([[-1], [1]], [-2, 2]).coef_.round(6)
    array([1.])
    """

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"check_input": UNUSED}

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self._store(locals())

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        offset: Any = None,
    ) -> Self:
        """Fit to these rows alone. The checks are free, so ``check_input`` does not skip them."""
        return super().fit(X, y, sample_weight, offset)

    def _objective(self, weight: float) -> tuple[Settings, Any]:
        return self._settings("gaussian", self.l1_ratio), self.alpha


class Lasso(ElasticNet):
    """Minimises ``mean(squared errors) / 2 + alpha * sum(abs(coef_))``.

    Parameters and attributes are scikit-learn's, with those of docs/scikit-learn.md added.

    >>> Lasso(alpha=0.5).fit([[-1, 0.1], [1, -0.1]], [-2, 2]).coef_.round(6) + 0
    array([1.5, 0. ])
    """

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self._store(locals())
