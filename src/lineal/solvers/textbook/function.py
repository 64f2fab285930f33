"""``lineal.descend``: check the options, run one method, and judge where it ended."""

import math
import warnings
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from lineal.arrays import Floats
from lineal.data import Dataset
from lineal.errors import ConvergenceWarning, InputError
from lineal.kernels.optimality import PROMISE
from lineal.solvers.functions import encode_classes
from lineal.solvers.settings import Settings
from lineal.solvers.textbook.cost import SCALES, Cost
from lineal.solvers.textbook.diagnosis import diagnose
from lineal.solvers.textbook.methods import METHODS, RATED, Pace
from lineal.solvers.textbook.run import Descent
from lineal.solvers.textbook.watch import Watch, safe_rate

BATCH_SIZE = 32
MAX_MATRIX = 5000  # parameters, for the methods that hold a square matrix of them


@dataclass(frozen=True)
class Options:
    """How to descend; ``descend`` describes each field."""

    method: str = "gradient"
    learning_rate: float | None = None
    alpha: float = 0.0
    scale: str | None = None
    max_iter: int = 1500
    l1_ratio: float = 0.0
    tol: float | None = None
    batch_size: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.method, str) or self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.scale is not None and self.scale not in SCALES:
            raise InputError(f"scale must be one of {', '.join(SCALES)}, not {self.scale!r}")
        for name, kind, optional, positive in [
            ("learning_rate", Real, True, True),
            ("alpha", Real, False, False),
            ("l1_ratio", Real, False, False),
            ("tol", Real, True, False),
            ("max_iter", Integral, False, False),
            ("batch_size", Integral, True, True),
            ("seed", Integral, False, False),
        ]:
            value: Any = getattr(self, name)
            valid = isinstance(value, kind) and _in_range(value, positive)
            if not valid and not (optional and value is None):
                what = "a whole number" if kind is Integral else "a number"
                least = "above zero" if positive else "zero or more"
                raise InputError(f"{name} must be {what}, {least}, not {value!r}")
        if self.alpha and self.l1_ratio and self.method in ("newton", "bfgs"):
            raise InputError(
                f"{self.method} needs a smooth cost, and the L1 penalty has a kink; "
                "use gradient, sgd or lbfgs, or an l1_ratio of 0"
            )

    def unused(self) -> list[str]:
        """Options that were given but that this method does not have."""
        has = {"learning_rate": self.method in RATED, "batch_size": self.method == "sgd"}
        return [name for name, used in has.items() if not used and getattr(self, name) is not None]


def _in_range(value: Any, positive: bool) -> bool:
    return bool((value > 0 if positive else value >= 0) and value < math.inf)


def descend(
    X: Any,
    y: Any,
    family: str = "gaussian",
    method: str = "gradient",
    learning_rate: float | None = None,
    alpha: float = 0.0,
    scale: str | None = None,
    max_iter: int = 1500,
    *,
    l1_ratio: float = 0.0,
    degree: int = 1,
    tol: float | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    start: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    fit_intercept: bool = True,
) -> Descent:
    """Run a textbook optimiser on linear or logistic regression, and record every step.

    The cost is ``mean(loss) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2)``. A
    textbook's ``lambda / (2 m) * sum(w^2)`` is ``alpha = lambda / m``.

    Parameters
    ----------
    X : dense array, SciPy sparse matrix or numeric data frame
    family : ``gaussian``, ``binomial`` or ``multinomial``
    method : ``gradient``, ``sgd``, ``newton``, ``bfgs`` or ``lbfgs``
    learning_rate : for ``gradient`` and ``sgd``; by default a safe one, which decays for ``sgd``
    scale : ``standard`` is (x - mean) / sd, ``minmax`` is (x - min) / range, and ``mean`` is
        (x - mean) / range. The penalty is on the scaled coefficients.
    max_iter : the number of steps, or epochs of ``sgd``. The other three methods stop sooner,
        when they can do no better.
    degree : adds the columns' powers and products, before any scaling
    tol : stop once the cost is within this share of its minimum
    batch_size, seed : the rows in each step of ``sgd`` (32), and the seed that shuffles them
    start : (coef, intercept) in the data's units; by default, zeros

    Raises
    ------
    DivergenceError : the learning rate is too large; the message gives one that works

    Examples
    --------
    >>> run = descend([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0], learning_rate=0.3)
    >>> round(run.intercept, 6), run.coef.round(6), run.costs[:3].round(3)
    (1.0, array([2.]), array([5.833, 0.483, 0.05 ]))
    """
    options = Options(
        method, learning_rate, alpha, scale, max_iter, l1_ratio, tol, batch_size, seed
    )
    settings, labels = Settings(family, l1_ratio, fit_intercept), None
    if np.ndim(y) == 2 and np.shape(y)[1] == 1:
        y = np.asarray(y)[:, 0]
    if settings.loss.categorical:
        labels, y = encode_classes(y)
        if family == "binomial" and len(labels) > 2:
            raise InputError(f"y has {len(labels):,} classes; use family='multinomial'")
    names = getattr(X, "columns", None)
    data = Dataset.from_arrays(X, y, sample_weight, degree=degree, names=names, labels=labels)
    if data.n_targets:
        raise InputError(f"y has {data.n_targets} columns; descend on one of them at a time")
    for name in options.unused():
        warnings.warn(f"{name} is ignored: {method} has no such setting", stacklevel=2)
    run = descend_on(Cost(data, settings, alpha, scale), options, start)
    if run.diagnosis is not None:
        warnings.warn(run.diagnosis, ConvergenceWarning, stacklevel=2)
    return run


def descend_on(cost: Cost, options: Options, start: tuple[Any, Any] | None = None) -> Descent:
    """One silent run. Runs that share a cost share its optimum and its safe rate."""
    method, rate = options.method, options.learning_rate
    if method == "sgd" and cost.outputs > 1:
        raise InputError("sgd takes two classes; use another method, or SGDClassifier")
    if method in ("newton", "bfgs") and cost.size > MAX_MATRIX:
        raise InputError(
            f"{method} would hold a square matrix of {cost.size:,} parameters, and the limit is "
            f"{MAX_MATRIX:,}; use lbfgs"
        )
    size = int(options.batch_size or BATCH_SIZE) if method == "sgd" else None
    pace = Pace(0.0)
    if method in RATED:
        pace = Pace(float(rate or safe_rate(cost, size)), rate is None, size, options.seed)
    watch = Watch(cost, method, pace, options.max_iter, options.tol).follow(_start(cost, start))
    cause, advice = diagnose(watch) or (None, None)
    return Descent(
        method=method,
        learning_rate=pace.rate or None,
        gap=watch.gap,
        converged=cause is None and watch.gap <= max(PROMISE, options.tol or 0.0),
        cause=cause,
        diagnosis=advice,
        costs=np.array(watch.costs),
        steps=np.array(list(watch.kept)),
        thetas=np.array(list(watch.kept.values())),
        cost=cost,
    )


def _start(cost: Cost, start: tuple[Any, Any] | None) -> Floats:
    x = np.zeros((cost.outputs, cost.data.n_columns + 1))
    if start is not None:
        try:
            x[:, :-1], x[:, -1] = start
        except (TypeError, ValueError):
            x[:] = np.nan
    if not np.isfinite(x).all():
        count = cost.data.n_columns
        raise InputError(f"start must be (coef, intercept): {count} finite numbers, and then one")
    if x[:, -1].any() and not cost.settings.fit_intercept:
        raise InputError("start has an intercept, but fit_intercept is False; make it 0")
    return cost.from_raw(x)
