"""SGDRegressor and SGDClassifier: scikit-learn's objectives, with steps that suit any units."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.utils.metaestimators import available_if

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.data.block import read_only
from lineal.errors import InputError
from lineal.estimators.base import Classifier, Regressor
from lineal.estimators.inputs import check_labels, check_targets, class_factors
from lineal.estimators.parameters import Rule, one_of
from lineal.estimators.sgd_base import RULES, StochasticEstimator
from lineal.objective import LOSSES as FAMILIES
from lineal.solvers.stochastic.plan import LOSSES, REGRESSION_LOSSES


class SGDRegressor(Regressor, StochasticEstimator):
    """Linear regression by stochastic gradient descent, for data that arrives piece by piece.

    Parameters and attributes are scikit-learn's; docs/optimisers.md describes what is added.

    Parameters
    ----------
    batch_size : the rows in each step
    precondition : size each column's steps to its spread, which leaves the objective unchanged.
        "auto" does so unless the rate is constant and stable as it is; False never does.

    Examples
    --------
    >>> area = np.arange(500.0, 3000.0, 5.0)[:, None]
    >>> model = SGDRegressor(random_state=0).fit(area, 50_000 + 120 * area[:, 0])
    >>> model.coef_.round(-1)
    array([120.])
    """

    _rules: ClassVar[dict[str, Rule]] = RULES | {"loss": one_of(*REGRESSION_LOSSES)}
    _passive_loss = "epsilon_insensitive"
    _splitter = ShuffleSplit

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "invscaling",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int = 1,
        precondition: bool | str = "auto",
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> Self:
        """Take epochs of steps until they stop helping."""
        self._fit(X, y, coef_init, intercept_init, sample_weight, offset)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Take one epoch of steps on these rows, from the model so far."""
        self._partial_fit(X, y, None, sample_weight, offset)
        return self

    # The other regressors lack these, as in scikit-learn.
    sparsify: Any = Classifier.sparsify

    def densify(self) -> Self:
        """Hold ``coef_`` as an array again."""
        self.coef_ = self._model().slopes[0].astype(self.coef_.dtype)
        return self

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The prediction for each row, plus its ``offset`` if given."""
        return self._margins(X, offset)[:, 0]

    def _encode(self, y: Any, classes: Any, reset: bool) -> Array:
        return check_targets(self, y, several=False)

    def _problems(self, rows: Rows) -> list[Callable[[Rows], Rows]]:
        return [lambda part: part]

    def _validation_score(self, margins: Floats, rows: Rows) -> float:
        """R², or minus the squared error where the target is constant."""
        mean = partial(np.average, weights=rows.weight)
        return float(1 - mean((rows.y - margins) ** 2) / (mean((rows.y - mean(rows.y)) ** 2) or 1))

    def _shaped(self, slopes: Array) -> Array:
        return slopes.ravel()


def _has_probabilities(model: "SGDClassifier") -> bool:
    if model.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(f"probability estimates are not available for loss={model.loss!r}")
    return True


class SGDClassifier(Classifier, StochasticEstimator):
    """Linear classifiers by stochastic gradient descent; one against the rest for many classes.

    Parameters and attributes are scikit-learn's, with those of SGDRegressor added.

    Examples
    --------
    >>> income = np.arange(20_000.0, 80_000.0, 100.0)[:, None]
    >>> model = SGDClassifier("log_loss", random_state=0).fit(income, income[:, 0] > 50_000)
    >>> model.predict([[45_000], [55_000]])
    array([False,  True])
    """

    _rules: ClassVar[dict[str, Rule]] = RULES | {"loss": one_of(*LOSSES)}
    _passive_loss = "hinge"
    _splitter = StratifiedShuffleSplit

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int = 1,
        precondition: bool | str = "auto",
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> Self:
        """Take epochs of steps until they stop helping."""
        self._fit(X, y, coef_init, intercept_init, sample_weight, offset)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, offset: Any = None
    ) -> Self:
        """Take one epoch of steps on these rows. The first call must list all the ``classes``."""
        if self.class_weight == "balanced":
            raise InputError(
                "class_weight 'balanced' is not supported for partial_fit, since a batch does not "
                "show the classes' shares; pass a dict, as from compute_class_weight"
            )
        if classes is None and not self.__sklearn_is_fitted__() and not self.early_stopping:
            raise InputError("classes must be passed on the first call to partial_fit")
        self._partial_fit(X, y, classes, sample_weight, offset)
        return self

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Each class's probability; with several models, theirs scaled to add up to 1."""
        return self._probabilities(X, offset)

    def _probabilities(self, X: Any, offset: Any) -> Floats:
        scores = self._margins(X, offset)
        scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
        if self.loss == "log_loss":  # In logarithms, since every probability may underflow.
            return FAMILIES["multinomial"].mean(-np.logaddexp(0.0, -scores.T)).T
        shares = np.clip(scores, -1.0, 1.0) + 1
        shares[~shares.any(axis=1)] = 1.0
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """The logarithm of ``predict_proba``."""
        with np.errstate(divide="ignore"):
            return np.log(self._probabilities(X, offset))

    def _encode(self, y: Any, classes: Any, reset: bool) -> Array:
        present, codes = check_labels(self, y)
        known = present if classes is None else np.unique(classes)
        if reset and len(known) < 2:
            raise InputError("y has only one class; a classifier needs at least 2 classes")
        if reset:
            self.classes_ = known
        elif classes is not None and not np.array_equal(known, self.classes_):
            raise InputError(f"classes must be {self.classes_.tolist()}, as on the first call")
        places = {label: k for k, label in enumerate(self.classes_.tolist())}
        if strangers := [label for label in present.tolist() if label not in places]:
            raise InputError(f"y has {strangers[0]!r}, which is not in classes {list(places)}")
        return np.array([places[label] for label in present.tolist()], float).take(codes)

    def _problems(self, rows: Rows) -> list[Callable[[Rows], Rows]]:
        count, factors = len(self.classes_), None
        if self.class_weight is not None:
            factors = class_factors(self.class_weight, self.classes_, rows.y, np.ones(len(rows.y)))

        def against_rest(k: int, part: Rows) -> Rows:
            own, weight = part.y == k, part.weight
            if factors is not None:  # As in scikit-learn, "the rest" of many classes weigh 1.
                rest = factors[0] if count == 2 else 1.0
                weight = read_only(part.weights * np.where(own, factors[k], rest))
            return part._replace(y=read_only(2.0 * own - 1.0), weight=weight)

        return [partial(against_rest, k) for k in range(count == 2, count)]

    def _validation_score(self, margins: Floats, rows: Rows) -> float:
        return float(np.average((margins > 0) == (rows.y > 0), weights=rows.weight))
