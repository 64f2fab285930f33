"""Scores and their standard errors, from sums that can be added over batches of rows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.tables.recipe import Count, Record
from lineal.tables.target import Target

# Margins that share a bin count as ties in the AUC, which moves it by about 1e-5.
AUC_BINS = 65_536
_CAP = 1e70  # on a row's error, whose fourth power must not overflow
METRICS = (
    "rmse",
    "mae",
    "r2",
    "log_loss",
    "auc",
    "brier",
    "accuracy",
    "precision",
    "recall",
    "cost",
)


class Score(Record, frozen=True):
    """A metric, its standard error, and the same metric for a model with no features."""

    value: float
    std_error: float | None = None
    baseline: float | None = None


class Scores(Record, frozen=True):
    """Every metric on some rows. The first is the one that the model minimises."""

    rows: Count
    metrics: dict[str, Score]

    def __post_init__(self) -> None:
        for name in METRICS:  # a tool that rewrites JSON may have sorted the keys
            if name in self.metrics:
                self.metrics[name] = self.metrics.pop(name)

    def values(self) -> dict[str, float]:
        return {name: score.value for name, score in self.metrics.items()}


@dataclass(frozen=True)
class Tally:
    """Sums over rows. Each metric is a ratio, sum(w a) / sum(w b), of two quantities of a row.

    ``ratios[name]`` holds the sums of wa, wb, (wa)², (wa)(wb) and (wb)². Weights are in ``unit``,
    the largest of them, so that their squares stay in range.
    """

    rows: int
    ratios: dict[str, Floats]
    unit: float = 1.0
    histogram: "Histogram | None" = None

    def __add__(self, other: "Tally") -> "Tally":
        if not (self.rows and other.rows):
            return self if self.rows else other
        if self.unit < other.unit:
            return other + self
        factors = (other.unit / (self.unit or 1.0)) ** np.array([1, 1, 2, 2, 2])
        ratios = {name: sums + factors * other.ratios[name] for name, sums in self.ratios.items()}
        histogram = None
        if self.histogram and other.histogram:
            histogram = Histogram.of(
                np.concatenate([self.histogram.cells, other.histogram.cells]),
                np.hstack([self.histogram.sums, factors[1:3, None] * other.histogram.sums]),
            )
        return Tally(self.rows + other.rows, ratios, self.unit, histogram)


class Histogram(NamedTuple):
    """The sums of w and w² in each occupied cell: twice a bin of margins, plus a class."""

    cells: Array
    sums: Floats

    @classmethod
    def of(cls, cells: Array, sums: Floats) -> "Histogram":
        occupied = np.zeros(2 * AUC_BINS, bool)
        occupied[cells] = True
        kept, place = np.flatnonzero(occupied), np.empty(2 * AUC_BINS, np.int32)
        place[kept] = np.arange(len(kept))
        return cls(kept, np.array([np.bincount(place[cells], one) for one in sums], float))


NO_ROWS = Tally(0, {})


def tally(target: Target, margins: Floats, y: Array, weight: Floats | None) -> Tally:
    """The sums for some rows, given their margins and their targets in the table's units."""
    if not len(y):
        return NO_ROWS
    unit = 1.0 if weight is None else float(weight.max())
    w = np.ones(len(y)) if weight is None else weight / (unit or 1.0)
    if target.family == "gaussian":
        quantities = _errors(target, margins, y)
    else:
        y, margins = y.astype(np.intp), np.clip(margins, -_CAP, _CAP)
        quantities = _classifications(target, margins, y)
    ratios = {}
    for name, (above, below) in quantities.items():
        a, b = w * above, w if below is None else w * below
        # Not by BLAS, whose threads would spin on the cores that are reading the next batch.
        products = (np.einsum("i,i", *pair) for pair in [(a, a), (a, b), (b, b)])
        ratios[name] = np.array([a.sum(), b.sum(), *products])
    histogram = _histogram(margins[:, 0], y, w) if target.family == "binomial" else None
    return Tally(len(y), ratios, unit, histogram)


def constant_margins(target: Target, means: Floats, rows: int) -> Floats:
    """The margins of a model with no features, given the mean target or the classes' shares."""
    if target.family == "binomial":
        means = np.diff(np.log(means))
    elif target.family == "multinomial":
        means = np.log(means)
    elif target.log:
        means = np.log(means) - np.log(target.smearing)
    return np.broadcast_to(means, (rows, len(means)))


def summarise(
    target: Target, model: list[Tally], baseline: list[Tally], clustered: bool = False
) -> Scores:
    """Scores over all the tallies, which come one for each fold.

    With ``clustered``, rows of a fold are not independent, so a standard error is at least what
    the spread between folds implies.
    """
    total = sum(model, NO_ROWS)
    plain = _metrics(target, sum(baseline, NO_ROWS))
    folds = [_metrics(target, one) for one in model if one.rows and one.unit] if clustered else []
    metrics = {}
    for name, (value, error) in _metrics(target, total).items():
        between = np.array([fold[name][0] for fold in folds if name in fold])
        if len(between) > 1:
            spread = math.hypot(*between - between.mean())
            error = max(error, spread / math.sqrt(len(between) * (len(between) - 1)))
        without = 0.5 if name == "auc" else plain[name][0] if name in plain else None
        metrics[name] = Score(value, error if total.rows > 1 else None, without)
    return Scores(total.rows, metrics)


def _errors(target: Target, margins: Floats, y: Floats) -> dict[str, tuple[Array, Array | None]]:
    with np.errstate(over="ignore"):  # In standard deviations, so that units do not matter.
        error = np.clip((y - target.expected(margins)) / target.sd, -_CAP, _CAP)
        deviation = np.clip((y - target.mean) / target.sd, -_CAP, _CAP)
    return {
        "squared": (error**2, None),
        "absolute": (np.abs(error), None),
        "deviation": (deviation, None),
        "unexplained": (error**2, deviation**2),
    }


def _classifications(
    target: Target, margins: Floats, y: Array
) -> dict[str, tuple[Array, Array | None]]:
    decided = target.decide(margins)
    if target.family == "multinomial":
        shifted = margins - margins.max(axis=1, keepdims=True)
        loss = np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(y)), y]
        return {"log_loss": (loss, None), "accuracy": (decided == y, None)}
    against = margins[:, 0] * (1 - 2 * y)
    loss = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    quantities: dict[str, tuple[Array, Array | None]] = {
        "log_loss": (loss, None),
        "brier": ((target.probabilities(margins)[:, 0] - y) ** 2, None),
        "accuracy": (decided == y, None),
        "precision": (decided & y, decided),
        "recall": (decided & y, y),
    }
    if target.cost:
        quantities["cost"] = (target.cost.fn * (decided < y) + target.cost.fp * (decided > y), None)
    return quantities


def _histogram(margins: Floats, y: Array, w: Floats) -> Histogram:
    squashed = (1 + margins / (1 + np.abs(margins))) / 2
    return Histogram.of(2 * (squashed * (AUC_BINS - 1)).astype(np.intp) + y, np.array([w, w * w]))


def _ratio(sums: Floats) -> tuple[float, float]:
    """A ratio and its standard error, by linearising: the spread of w (a - ratio b)."""
    a, b, aa, ab, bb = map(float, sums)
    ratio = a / b
    return ratio, math.sqrt(max(aa - 2 * ratio * ab + ratio * ratio * bb, 0)) / b


def _metrics(target: Target, sums: Tally) -> dict[str, tuple[float, float]]:
    """Each metric that these rows define, with its standard error."""
    ratios = {name: _ratio(one) for name, one in sums.ratios.items() if one[1] > 0}
    if target.family != "gaussian":
        auc = _auc(sums.histogram) if sums.histogram is not None else None
        return {"log_loss": ratios["log_loss"], **({"auc": auc} if auc else {}), **ratios}
    (squared, squared_error), (absolute, absolute_error) = ratios["squared"], ratios["absolute"]
    root = math.sqrt(squared)
    metrics = {
        "rmse": (root * target.sd, squared_error / (2 * root) * target.sd if root else 0.0),
        "mae": (absolute * target.sd, absolute_error * target.sd),
    }
    moment = float(sums.ratios["unexplained"][1] / sums.ratios["squared"][1])
    variance = moment - ratios["deviation"][0] ** 2
    if variance > 1e-12 * moment:
        metrics["r2"] = (1 - squared / variance, ratios["unexplained"][1] * moment / variance)
    return metrics


def _auc(histogram: Histogram) -> tuple[float, float] | None:
    """The area under the ROC curve, with the standard error of DeLong et al. (Biometrics 1988)."""
    bins, classes = np.divmod(histogram.cells, 2)
    place = np.cumsum(np.diff(bins, prepend=bins[0]) > 0)
    weights, squares = dense = np.zeros((2, 2, place[-1] + 1))
    dense[:, classes, place] = histogram.sums
    totals = weights.sum(axis=1, keepdims=True)
    if not totals.all():
        return None
    shares = weights / totals
    below = shares.cumsum(axis=1) - shares / 2
    # For a row of each class, the share of the other class that it is rightly ordered against.
    placements = np.array([1 - below[1], below[0]])
    auc = float(shares[1] @ placements[1])
    return auc, math.sqrt((squares / totals / totals * (placements - auc) ** 2).sum())
