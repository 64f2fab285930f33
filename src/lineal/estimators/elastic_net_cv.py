"""The lasso and the elastic net, with their penalty chosen by cross-validation."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from lineal.arrays import Floats
from lineal.estimators.exact import Sample
from lineal.estimators.parameters import RULES, SHARE, Rule, several
from lineal.estimators.regression import Sparsifying, lasso_path
from lineal.estimators.search import Routed, Searching, Trial
from lineal.estimators.splits import make_splits
from lineal.solvers import Settings

_COUNT, _EPS = 100, 1e-3  # the default grid, which alone may grow


class SparsifyingCV(Sparsifying, Searching):
    _several_targets = False

    def _objective(self, weight: float) -> tuple[Settings, Any]:
        return self._settings("gaussian", self._chosen_ratio), self.alpha_

    def _choose_and_fit(self, sample: Sample, routed: Routed) -> None:
        splits = make_splits(self.cv, sample, None, routed.split)
        counted = isinstance(self.alphas, Integral)
        size = self.alphas if counted else len(self.alphas)
        trials = [
            Trial(splits, self._settings("gaussian", ratio), size, summed=False, scorer=None)
            for ratio in np.atleast_1d(self.l1_ratio)
        ]

        def grid(trial: Trial) -> Floats:
            if counted:
                return np.asarray(trial.whole.grid(1) * self.eps ** np.linspace(0, 1, size))
            return np.sort(np.asarray(self.alphas, np.float64))[::-1]

        default = counted and (size, self.eps) == (_COUNT, _EPS)
        best, index = self._search(trials, grid, extend=default, upward=False)
        self.alpha_, self._chosen_ratio = best.alphas[index], best.folds.settings.l1_ratio
        self.mse_path_ = np.squeeze([trial.losses.T for trial in trials])
        each_has_its_own = counted and len(trials) > 1
        self.alphas_ = np.array([t.alphas for t in trials]) if each_has_its_own else best.alphas
        self._finish(best.refit(index), trials)


class ElasticNetCV(SparsifyingCV):
    """ElasticNet at the ``alpha``, and the ``l1_ratio`` if several are given, that predict best.

    Parameters and attributes are scikit-learn's, with those of docs/scikit-learn.md added.

    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> ElasticNetCV(l1_ratio=[0.1, 0.9]).fit(X, 3 * X[:, 0]).coef_.round(2) + 0
    array([3., 0., 0., 0.])
    """

    _rules: ClassVar[dict[str, Rule]] = RULES | {"l1_ratio": SHARE | several(SHARE)}

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = _EPS,
        alphas: Any = _COUNT,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        rule: str = "min",
    ) -> None:
        self._store(locals())

    def _choose_and_fit(self, sample: Sample, routed: Routed) -> None:
        super()._choose_and_fit(sample, routed)
        self.l1_ratio_ = self._chosen_ratio


class LassoCV(SparsifyingCV):
    """Lasso at the ``alpha`` that predicts held-out rows best.

    Parameters and attributes are scikit-learn's, with those of docs/scikit-learn.md added.

    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> LassoCV().fit(X, 3 * X[:, 0]).coef_.round(2) + 0
    array([3., 0., 0., 0.])
    """

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = _EPS,
        alphas: Any = _COUNT,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        rule: str = "min",
    ) -> None:
        self._store(locals())
