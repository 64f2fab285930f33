"""Predictions beside the truth, and the sums that plots of errors are drawn from."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.errors import InputError

_BINS, _ROWS_A_BIN = 10, 25
_Z = 1.96


class Ranking(NamedTuple):
    """The weight that each threshold lets through, from the highest threshold down."""

    thresholds: Floats
    hits: Floats
    false_alarms: Floats

    @property
    def auc(self) -> float:
        area = np.trapezoid(self.hits, self.false_alarms)
        return float(area / (self.hits[-1] * self.false_alarms[-1]))

    @property
    def precision(self) -> Floats:
        """At every threshold but the first, which lets nothing through."""
        return self.hits[1:] / (self.hits + self.false_alarms)[1:]

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.hits) @ self.precision / self.hits[-1])

    def at(self, thresholds: Floats | float) -> Array:
        """The position of the rule "predict the class from this probability up"."""
        return np.asarray(np.searchsorted(-self.thresholds, -thresholds, side="right") - 1)


class Bins(NamedTuple):
    """Rows in groups of like predictions: each group's means, and its effective size."""

    x: Floats
    y: Floats
    rows: Floats

    def bounds(self) -> tuple[Floats, Floats]:
        """Wilson's 95% interval, where y is a share."""
        pull = _Z**2 / self.rows
        reach = np.sqrt(pull * np.maximum(self.y * (1 - self.y), 0) + pull**2 / 4)
        centre = self.y + pull / 2
        return (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)


def binned(x: Floats, y: Array, weights: Floats, most: int = _BINS) -> Bins:
    """Groups of about equal size. Rows with the same x stay together."""
    count = min(most, max(len(x) // _ROWS_A_BIN, 2))
    groups = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x, side="right")
    sums = np.array([np.bincount(groups, weights * one) for one in (1.0, x, y, weights)])
    total, xs, ys, squares = sums[:, sums[0] > 0]
    return Bins(xs / total, ys / total, total**2 / squares)


@dataclass(frozen=True)
class Outcome:
    """What a model predicts. Of two classes, the second is the positive one."""

    name: str
    classes: list[str] = field(default_factory=list)
    threshold: float = 0.5
    prices: tuple[float, float] = (1.0, 1.0)  # of a miss, and of a false alarm
    smearing: float | None = None  # of a target whose logarithm was fitted
    probabilistic: bool = True  # or else the "probabilities" only put the rows in order
    shares: list[float] = field(default_factory=list)  # of the classes, where they are known

    def require(self, plot: str, classes: bool) -> None:
        if bool(self.classes) != classes:
            kind, other = ("classes", "residuals") if classes else ("a number", "confusion")
            raise InputError(f"{plot} is for a model that predicts {kind}; try plot.{other}")

    def require_probabilities(self, plot: str) -> None:
        self.require(plot, classes=True)
        if not self.probabilistic:
            raise InputError(f"{plot} needs probabilities; fit with loss='log_loss'")


@dataclass(frozen=True)
class Predictions:
    outcome: Outcome
    actual: Array  # numbers, or positions among the classes
    predicted: Floats  # (rows, 1) numbers, or (rows, classes) probabilities
    weights: Floats  # positive

    @property
    def logged(self) -> bool:
        return self.outcome.smearing is not None and bool(np.min(self.actual) > 0)

    def residuals(self) -> Floats:
        """On the scale that was fitted."""
        fitted = self.predicted[:, 0]
        if self.logged:
            return np.asarray(np.log(self.actual * self.outcome.smearing / fitted))
        return np.asarray(self.actual - fitted)

    def totals(self) -> Floats:
        """Each class's weight."""
        return np.asarray(np.bincount(self.actual, self.weights, len(self.outcome.classes)), float)

    def commonest(self, most: int) -> list[int]:
        """The commonest classes that occur, in their own order."""
        totals = self.totals()
        return sorted(int(k) for k in np.argsort(-totals, kind="stable")[:most] if totals[k])

    def ranking(self, positive: int) -> Ranking:
        """Of one class against the rest."""
        order = np.argsort(-self.predicted[:, positive])
        scores, weights = self.predicted[order, positive], self.weights[order]
        is_hit = self.actual[order] == positive
        ends = np.flatnonzero(np.append(np.diff(scores) != 0, True))
        hits, alarms = (np.append(0, (weights * one).cumsum()[ends]) for one in (is_hit, ~is_hit))
        return Ranking(np.append(np.inf, scores[ends]), hits, alarms)

    def confusion(self) -> Floats:
        """The weight of each actual class (down) and predicted class (across), in rows."""
        count = len(self.outcome.classes)
        if count == 2:
            decided = (self.predicted[:, 1] >= self.outcome.threshold).astype(np.intp)
        else:
            decided = self.predicted.argmax(axis=1)
        cells = np.bincount(self.actual * count + decided, self.weights, count * count)
        return np.asarray(cells.reshape(count, count) / self.weights.mean())
