"""Logistic regression at a given penalty, for two classes or more."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.data.block import read_only
from lineal.data.threads import run_each
from lineal.errors import InputError
from lineal.estimators.base import Classifier
from lineal.estimators.exact import ExactEstimator
from lineal.estimators.inputs import check_labels, class_factors
from lineal.estimators.lazy import row_by_row
from lineal.estimators.parameters import NONE, RULES, SHARE, Rule, one_of, whole
from lineal.solvers import Path, Settings

_SOLVERS = ("auto", "lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
NAMED_RATIOS = {"l1": 1.0, "l2": 0.0, None: 0.0}  # what `penalty` sets l1_ratio to
_TILE = 1 << 15  # rows whose probabilities are worked out in cache
_NEVER = -1e30  # the intercept of a class with no weight, whose optimum is minus infinity


class Logistic(Classifier, ExactEstimator):
    """What LogisticRegression and LogisticRegressionCV share."""

    _rules: ClassVar[dict[str, Rule]] = RULES | {
        "l1_ratio": SHARE | NONE,
        "max_iter": whole(0),
        "penalty": one_of("l1", "l2", "elasticnet", None, "deprecated"),
        "solver": one_of(*_SOLVERS),
    }

    @property
    def _family(self) -> str:
        return "multinomial" if len(self.classes_) > 2 else "binomial"

    def _encode(self, y: Any, reset: bool) -> Array:
        classes, codes = check_labels(self, y)
        if reset:
            if len(classes) == 1:
                raise InputError(
                    f"y has only one class, {classes.tolist()[0]!r}; "
                    "a classifier needs at least 2 classes"
                )
            self.classes_ = classes
            return codes
        known = np.isin(classes, self.classes_)
        if not known.all():
            raise InputError(
                f"y has the class {classes[~known].tolist()[0]!r}, which fit never saw"
            )
        return np.searchsorted(self.classes_, classes)[codes.astype(np.intp)]

    def _weigh(self, data: Dataset) -> Dataset:
        if self.class_weight is None:
            return data
        count = len(self.classes_)
        sums = data.reduce(partial(_class_sums, count), cost=0)
        factors = class_factors(self.class_weight, self.classes_, np.arange(count), sums)
        return data.map(partial(_weigh_classes, factors))

    @row_by_row
    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Each row's probability of each class, in the order of ``classes_``."""
        margins = self._margins(X, offset)
        out = np.empty((len(margins), max(2, margins.shape[1])))
        if len(out) <= _TILE:
            _probabilities(margins, out)
        else:
            tiles = [slice(top, top + _TILE) for top in range(0, len(out), _TILE)]
            run_each(lambda rows: _probabilities(margins[rows], out[rows]), tiles)
        return out

    @row_by_row
    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """The logarithm of ``predict_proba``, finite even where that rounds to zero."""
        margins = self._margins(X, offset)
        if margins.shape[1] == 1:
            return np.asarray(-np.logaddexp(0, margins * [1, -1]))
        return np.asarray(log_softmax(margins, axis=1))


def _probabilities(margins: Floats, out: Floats) -> None:
    if margins.shape[1] > 1:
        odds = np.exp(margins.T - margins.max(axis=1))
        np.divide(odds, odds.sum(axis=0), out=out.T)
        return
    # Each class has its own quotient: 1 - p would round a small probability to zero.
    odds = np.minimum(margins[:, 0], 709.0)
    total = np.exp(odds, out=odds) + 1
    np.divide(1, total, out=out[:, 0])
    np.divide(odds, total, out=out[:, 1])


def _class_sums(count: int, rows: Rows) -> Array:
    return np.bincount(rows.y.astype(np.intp), rows.weights, count)


def _weigh_classes(factors: Floats, rows: Rows) -> Rows:
    return rows._replace(weight=read_only(rows.weights * factors[rows.y.astype(np.intp)]))


def _renumber(present: Array, rows: Rows) -> Rows:
    codes = np.maximum(np.cumsum(present) - 1.0, 0.0)
    offset = rows.offset if np.ndim(rows.offset) < 2 else np.compress(present, rows.offset, axis=1)  # type: ignore[arg-type]
    return rows._replace(y=read_only(codes[rows.y.astype(np.intp)]), offset=offset)


def _widen(path: Path, present: Array) -> Path:
    """A path of one point, with the absent classes put back and never predicted."""

    def spread(values: Floats, fill: float) -> Floats:
        whole = np.full((len(present), *values.shape[1:]), fill)
        whole[present] = values
        return whole

    stable = {
        i: model._replace(
            slopes=spread(model.slopes, 0.0), intercepts=spread(model.intercepts, _NEVER)
        )
        for i, model in path.stable.items()
    }
    packed, levels = spread(path.packed[0], 0.0), spread(path.levels[0], _NEVER)
    return replace(path, packed=packed[None], levels=levels[None], stable=stable)


class LogisticRegression(Logistic):
    """Minimises ``C * sum(log losses)`` plus a mix of the L1 and L2 penalties.

    Parameters and attributes are scikit-learn's, with those of docs/scikit-learn.md added.

    >>> model = LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict([[2.5]]).tolist(), model.converged_
    (['yes'], True)
    """

    _present: Array | None = None  # the classes that have weight, if some have none

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        firth: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit to these rows. ``offset`` is a known term in each row's log odds."""
        previous = self._previous() if self._present is None else None
        data = self._sample(X, y, sample_weight, offset).data
        self._warn_of_overruled_parameters()
        self._present = None
        if sample_weight is not None or self.class_weight is not None:
            data = self._without_weightless_classes(data)
        self._solve(data, previous)
        return self

    def _warn_of_overruled_parameters(self) -> None:
        ratio = NAMED_RATIOS.get(self.penalty)
        overruled = {
            "l1_ratio": ratio is not None and self.l1_ratio not in (None, 0, ratio),
            "C": self.penalty is None and self.C not in (1, np.inf),
        }
        for name in filter(overruled.get, overruled):
            warnings.warn(f"penalty={self.penalty!r} overrules {name}; omit one", stacklevel=3)

    def _without_weightless_classes(self, data: Dataset) -> Dataset:
        """Bagging leaves a rare class with no weight. The others' fit is the optimum's limit."""
        if len(self.classes_) == 2 or not self.fit_intercept:
            return data
        present = data.reduce(partial(_class_sums, len(self.classes_)), cost=0) > 0
        if present.all() or present.sum() < 2:
            return data
        self._present = present
        return data.map(partial(_renumber, present), labels=self.classes_[present])

    def _objective(self, weight: float) -> tuple[Settings, Any]:
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise InputError("penalty='elasticnet' needs an l1_ratio from 0 to 1")
        settings = self._settings(self._family, NAMED_RATIOS.get(self.penalty, self.l1_ratio or 0))
        if self.firth and (self.C not in (1.0, np.inf) or settings.l1_ratio):
            raise InputError("firth=True takes the place of the penalty; leave out C and l1_ratio")
        return settings, 0.0 if self.penalty is None or self.firth else 1 / (float(self.C) * weight)

    def _record(self, path: Path, data: Dataset) -> None:
        super()._record(path if self._present is None else _widen(path, self._present), data)
        self.n_iter_ = self._steps(path)
