"""Logistic regression with its penalty chosen by cross-validation."""

import inspect
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import UNUSED, process_routing

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.errors import InputError
from lineal.estimators.exact import Sample, total_weight
from lineal.estimators.logistic import NAMED_RATIOS, Logistic
from lineal.estimators.parameters import FLAG, SHARE, Rule, one_of, several
from lineal.estimators.search import Routed, Scorer, Searching, Trial
from lineal.estimators.splits import Splits, make_splits
from lineal.solvers import Path, Settings

_COUNT = 10  # the default grid, which alone may grow


class LogisticRegressionCV(Logistic, Searching):
    """LogisticRegression at the ``C``, and the ``l1_ratio``, with the least held-out log loss.

    Parameters and attributes are scikit-learn's, with those of docs/scikit-learn.md added.

    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> model = LogisticRegressionCV().fit(X[:, :1], X.sum(axis=1) > 0)
    >>> model.predict([[-2], [2]]).tolist()
    [False, True]
    """

    __metadata_request__score: ClassVar[dict[str, Any]] = {"sample_weight": UNUSED}
    _rules: ClassVar[dict[str, Rule]] = Logistic._rules | {
        "l1_ratios": several(SHARE) | one_of(None, "warn"),
        "penalty": one_of("l1", "l2", "elasticnet", "deprecated"),
        "use_legacy_attributes": FLAG | one_of("warn"),
    }

    def __init__(
        self,
        *,
        Cs: Any = _COUNT,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = None,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = True,
        standardize: bool = False,
        degree: int = 1,
        interaction_only: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        rule: str = "min",
    ) -> None:
        self._store(locals())

    def _objective(self, weight: float) -> tuple[Settings, Any]:
        settings = self._settings(self._family, np.ravel(self.l1_ratio_)[0])
        return settings, 1 / (np.ravel(self.C_)[0] * weight)

    @property
    def _has_ratios(self) -> bool:
        return self.l1_ratios is not None and not isinstance(self.l1_ratios, str)

    def _ratios(self) -> Floats:
        if self.penalty == "elasticnet" and not self._has_ratios:
            raise InputError("penalty='elasticnet' needs l1_ratios, a list of numbers from 0 to 1")
        if self._has_ratios and self.penalty not in NAMED_RATIOS:
            return np.array(self.l1_ratios, np.float64)
        return np.array([NAMED_RATIOS.get(self.penalty, 0.0)])

    def _choose_and_fit(self, sample: Sample, routed: Routed) -> None:
        counted, weight = isinstance(self.Cs, Integral), total_weight(sample.data)
        Cs = np.logspace(-4, 4, self.Cs) if counted else np.array(self.Cs, np.float64)
        splits = make_splits(self.cv, sample, self.classes_, routed.split)
        scorer, self.l1_ratios_ = self._split_scorer(sample, splits, routed), self._ratios()
        trials = [
            Trial(splits, self._settings(self._family, ratio), len(Cs), True, scorer)
            for ratio in self.l1_ratios_
        ]
        rising = np.sort(Cs)
        default = counted and self.Cs == _COUNT
        best, index = self._search(trials, lambda _: 1 / (rising * weight), extend=default)
        if len(best.alphas) > len(Cs):
            Cs = rising = 1 / (best.alphas * weight)
        if self.refit:
            path, C, ratio = best.refit(index), rising[index], best.folds.settings.l1_ratio
        else:
            path, C, ratio = self._average_of_best(trials, rising)
        self.Cs_ = Cs
        self._report(trials, np.searchsorted(rising, Cs), float(C), float(ratio))
        self._finish(path, trials)

    def _split_scorer(self, sample: Sample, splits: Splits, routed: Routed) -> Scorer | None:
        """None leaves it to the engine, whose held-out loss is the log loss with all weights."""
        scorer = self._scorer()
        same_weights = self.class_weight is None and (
            "sample_weight" in routed.score or not sample.data.reduce(_has_weights, cost=0)
        )
        if scorer is None or (self.scoring == "neg_log_loss" and same_weights):
            return None
        metric = getattr(scorer, "_score_func", None)
        if metric is not None and "labels" in inspect.signature(metric).parameters:
            scorer = partial(_score_with_classes, scorer)
        return self._held_out_scorer(sample, splits, scorer, routed.score)

    def _average_of_best(self, trials: list[Trial], Cs: Floats) -> tuple[Path, Any, Any]:
        """The mean of each split's best model, C and l1_ratio."""
        if self.rule != "min":
            raise InputError("rule='1se' compares the splits, so it needs refit=True")
        losses = np.stack([trial.losses for trial in trials], axis=2)
        splits = np.flatnonzero(~np.isnan(losses).all(axis=(1, 2)))
        flat = np.nanargmin(losses[splits].reshape(len(splits), -1), axis=1)
        indices, ratios = np.unravel_index(flat, losses.shape[1:])
        picks = zip(splits, indices, ratios, strict=True)
        joined = Path.join([trials[r].paths[k].take(np.array([i])) for k, i, r in picks])
        if joined.stable:
            raise InputError(
                "the columns are so nearly dependent that an average of coefficients would be "
                "lost in rounding; use refit=True"
            )
        path = replace(
            joined.take(np.zeros(1, int)),
            packed=joined.packed.mean(axis=0, keepdims=True),
            levels=joined.levels.mean(axis=0, keepdims=True),
        )
        return path, Cs[indices].mean(), self.l1_ratios_[ratios].mean()

    def _report(self, trials: list[Trial], order: Array, C: float, ratio: float) -> None:
        """Set the attributes that have an axis for splits, l1_ratios and Cs."""
        scores = -np.stack([trial.losses[:, order] for trial in trials], axis=1)
        by_split = list(zip(*(trial.paths for trial in trials), strict=True))
        steps = np.array([[self._steps(path)[order] for path in paths] for paths in by_split])
        coefs = np.zeros((*scores.shape, *self._weights_shape(by_split[0][0])))
        for k, paths in enumerate(by_split):
            for out, path in zip(coefs[k], paths, strict=True):
                out[..., path.columns] = path.packed[order]
                out[..., path.n_columns :] = path.levels[order][..., None]
        if not self.use_legacy_attributes:
            self.C_, self.l1_ratio_ = C, ratio
            self.scores_, self.n_iter_, self.coefs_paths_ = scores, steps, coefs
            return
        scores, steps, coefs = (
            part.swapaxes(1, 2) if self._has_ratios else part[:, 0]
            for part in (scores, steps, coefs)
        )
        labels = self.classes_[-coefs.shape[-2] :]
        self.C_, self.l1_ratio_ = np.full(len(labels), C), np.full(len(labels), ratio)  # type: ignore[assignment]
        self.scores_, self.n_iter_ = dict.fromkeys(labels, scores), steps[None]  # type: ignore[assignment]
        self.coefs_paths_ = dict(zip(labels, np.moveaxis(coefs, -2, 0), strict=True))  # type: ignore[assignment]

    def _weights_shape(self, path: Path) -> tuple[int, int]:
        return path.levels.shape[1], path.n_columns + bool(self.fit_intercept)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Any:
        """The score that ``scoring`` names; accuracy if it names none."""
        if self._scorer() is None and not params:
            return super().score(X, y, sample_weight)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "score", **params)["scorer"]["score"]
        elif unknown := set(params) - {"sample_weight"}:
            raise InputError(f"score takes {min(unknown)!r} only with enable_metadata_routing=True")
        return self._scorer()(self, X, y, **params)


def _has_weights(rows: Rows) -> bool:
    return rows.weight is not None


def _score_with_classes(scorer: Any, estimator: Any, X: Any, y: Array, **params: Any) -> Any:
    """Tell a metric all the classes, since held-out rows may lack some, and the positive one."""
    told, classes = copy(scorer), estimator.classes_
    known = {"labels": classes}
    if len(classes) == 2 and "pos_label" in inspect.signature(scorer._score_func).parameters:
        known["pos_label"] = classes[-1]
    told._kwargs = known | {name: v for name, v in scorer._kwargs.items() if v is not None}
    return told(estimator, X, y, **params)
