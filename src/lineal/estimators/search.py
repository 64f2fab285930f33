"""What the classes that end in CV share: a grid that can grow, its scores, and the final fit."""

from collections.abc import Callable
from copy import copy
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from lineal.arrays import Array, Floats
from lineal.data.threads import quiet_blas
from lineal.errors import InputError
from lineal.estimators.base import announce
from lineal.estimators.exact import ExactEstimator, Sample
from lineal.estimators.inputs import as_input_error, take_rows
from lineal.estimators.splits import Splits
from lineal.selection import Folds, choose
from lineal.selection.grids import Reach, growth
from lineal.solvers import Path, Settings

Scorer = Callable[[Folds, int, Path], Floats]  # a split's losses along its path; less is better


class Routed(NamedTuple):
    """Metadata for the splitter and for the scorer."""

    split: dict[str, Any]
    score: dict[str, Any]


class Trial:
    """One l1_ratio's grid of falling alphas, and every split's path and losses along it."""

    def __init__(
        self, splits: Splits, settings: Settings, size: int, summed: bool, scorer: Scorer | None
    ) -> None:
        self.splits, self.scorer = splits, scorer
        self.folds = splits.folds(settings, size * (1 + len(splits.masks)), summed)
        self.trains, self.tests = (list(side) for side in zip(*splits.masks, strict=True))
        self.whole = self.folds.fitter(np.ones(len(self.trains[0]), bool))
        self.reach = cache(partial(Reach.of, self.whole))
        # A split whose held-out rows have no weight says nothing.
        self.scored = np.array([self.folds.weights[test].sum() > 0 for test in self.tests])
        if not self.scored.any():
            raise InputError("no split of cv has held-out rows with weight; use other folds")
        self.alphas, self.losses = np.empty(0), np.empty((len(self.tests), 0))
        self.paths: list[Path] = []

    def add(self, alphas: Floats) -> None:
        """Fit and score alphas that lie wholly below those so far, or wholly above."""
        below = bool(self.paths) and alphas[0] < self.alphas[-1]
        paths = self.folds.paths(self.trains, alphas, self.paths if below else None)
        losses, scored = np.full((len(paths), len(alphas)), np.nan), np.flatnonzero(self.scored)
        if self.scorer is None:
            losses[scored] = self.folds.losses(
                [paths[k] for k in scored], [self.tests[k] for k in scored]
            )
        else:
            losses[scored] = [self.scorer(self.folds, int(k), paths[k]) for k in scored]
        order = 1 if below else -1
        if self.paths:
            paths = [Path.join(pair[::order]) for pair in zip(self.paths, paths, strict=True)]
        self.paths, self.alphas = paths, np.concatenate([self.alphas, alphas][::order])
        self.losses = np.hstack([self.losses, losses][::order])

    @property
    def counted(self) -> Floats:
        """The losses of the splits that have a score."""
        counted = self.losses[~np.isnan(self.losses).all(axis=1)]
        if not len(counted):
            raise InputError("scoring gave NaN on every split; use fewer folds or another score")
        return np.asarray(counted)

    @property
    def mean_losses(self) -> Floats:
        return np.asarray(np.nan_to_num(self.counted.mean(axis=0), nan=np.inf))

    def refit(self, index: int) -> Path:
        """The fit to all the rows at one alpha, starting from the mean of the splits' fits."""
        start = None
        if not any(path.stable for path in self.paths):
            coef = np.mean([path.coef(index) for path in self.paths], axis=0)
            start = coef, np.mean([path.intercepts[index] for path in self.paths], axis=0)
        return self.whole.path(self.alphas[[index]], start)


def grow(trials: list[Trial], upward: bool) -> None:
    """Extend every trial's grid alike, for as long as the best trial's calls for it."""
    while True:
        leader = min(trials, key=lambda trial: trial.mean_losses.min())
        factors = growth(leader.alphas, leader.mean_losses, leader.reach, upward)
        if factors is None:
            return
        for trial in trials:
            trial.add(factors * trial.alphas[0 if factors[0] > 1 else -1])


class Searching(ExactEstimator):
    """An estimator that chooses its own penalty."""

    def _scorer(self) -> Any:
        """The scorer that the user named, if any."""
        scoring = getattr(self, "scoring", None)
        with as_input_error():
            return None if scoring in (None, "warn") else get_scorer(scoring)

    def get_metadata_routing(self) -> Any:
        """Metadata such as ``groups`` goes to the splitter and the scorer that request it."""
        router = MetadataRouter(owner=self).add_self_request(self)
        splitter = self.cv if hasattr(self.cv, "split") else check_cv(None)
        router.add(
            splitter=splitter, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        if (scorer := self._scorer()) is not None:
            mapping = MethodMapping().add(caller="fit", callee="score")
            router.add(scorer=scorer, method_mapping=mapping.add(caller="score", callee="score"))
        return router

    def _route(self, sample_weight: Any, params: dict[str, Any]) -> Routed:
        """Without scikit-learn's routing, ``groups`` still reaches the splitter."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"]:
            if self._scorer() is None and not _requests_weights(self.cv):
                weights = {}
            routed = process_routing(self, "fit", **weights, **params)
            score = routed["scorer"]["score"] if self._scorer() is not None else {}
            return Routed(dict(routed["splitter"]["split"]), dict(score))
        if unknown := set(params) - {"groups"}:
            raise InputError(
                f"{type(self).__name__}.fit takes {min(unknown)!r} only with "
                "sklearn.set_config(enable_metadata_routing=True)"
            )
        return Routed(params, weights)

    def _held_out_scorer(self, sample: Sample, splits: Splits, scorer: Any, params: Any) -> Scorer:
        """Calls a scikit-learn scorer on a stand-in for each point of a split's path."""
        classes, rows = vars(self).get("classes_"), sample.data.resident
        if rows is None:
            raise InputError(
                "this scoring needs the held-out rows in memory; on Dask leave scoring at its "
                "default, and cross-validate one target at a time"
            )
        labels = sample.y if classes is None else classes[sample.y.astype(np.intp)]
        X = sample.X.tocsr() if hasattr(sample.X, "tocsr") else sample.X

        def losses(folds: Folds, split: int, path: Path) -> Floats:
            test, probe = splits.held_out(split), self._stand_in()
            probe._scoring_offset = None if rows.offset is None else rows.offset[test]
            metadata = {name: _of_rows(value, test, len(labels)) for name, value in params.items()}
            X_test, y_test, scores = take_rows(X, test), labels[test], []
            for index in range(len(path.alphas)):
                probe._adopt(path, index)
                scores.append(scorer(probe, X_test, y_test, **metadata))
            return -np.array(scores, np.float64)

        return losses

    def _stand_in(self) -> "Searching":
        """A copy that takes the checked matrix, and whose own ``score`` is the plain one."""
        probe = copy(self)
        probe.scoring, probe._categories = None, None
        for name in ("feature_names_in_", "n_features_in_"):
            probe.__dict__.pop(name, None)
        return probe

    def _search(
        self,
        trials: list[Trial],
        grid: Callable[[Trial], Floats],
        extend: bool,
        upward: bool = True,
    ) -> tuple[Trial, int]:
        """Score each trial's grid. Returns the best trial, and the position of its chosen alpha."""
        for trial in trials:
            trial.add(grid(trial))
        if extend:
            grow(trials, upward)
        best = min(trials, key=lambda trial: trial.mean_losses.min())
        return best, choose(best.alphas, best.counted, self.rule)

    def _finish(self, path: Path, trials: list[Trial]) -> None:
        """Set the attributes. The fit has converged only if every split's fits have too."""
        data = trials[0].splits.data
        self._record(path, data)
        paths = [path, *(each for trial in trials for each in trial.paths)]
        self.gap_ = max(float(each.gaps.max()) for each in paths)
        self.converged_ = all(each.converged.all() for each in paths)
        self.n_passes_ = data.reads[0]
        announce(text for each in paths for text in each.problems)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> Any:
        """Choose the penalty, then fit to all the rows. ``groups`` goes to the splitter."""
        sample = self._sample(X, y, sample_weight, offset)
        routed = self._route(sample_weight, params)
        with self._threads(), quiet_blas:
            self._choose_and_fit(sample, routed)
        return self

    def _choose_and_fit(self, sample: Sample, routed: Routed) -> None:
        raise NotImplementedError


def _requests_weights(splitter: Any) -> bool:
    routing = getattr(splitter, "get_metadata_routing", None)
    return routing is not None and bool(routing().consumes("split", ["sample_weight"]))


def _of_rows(value: Any, rows: Array, n_rows: int) -> Any:
    return np.asarray(value)[rows] if np.shape(value)[:1] == (n_rows,) else value
