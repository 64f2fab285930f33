"""The losses. To add one, write its two kernels and its class here and list it in LOSSES.

Margins (linear predictors) have the shape (points, outputs, rows): a pass serves several
coefficient vectors at once, and only the multinomial loss has more than one output.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from lineal.arrays import Floats
from lineal.kernels.compiling import kernel
from lineal.kernels.elementary import exp_nonpositive, log1p_unit


class Loss(ABC):
    """A convex, non-negative function of one row's margins and target."""

    quadratic = False  # the curvature does not depend on the margins
    categorical = False  # the target holds class codes
    output_per_class = False

    # Kernels. The first is `evaluate`; the second fills in what `curvature` returns.
    derivatives: ClassVar[Callable[[Floats, Floats, Floats, Floats], None]]
    second_derivatives: ClassVar[Callable[[Floats, Floats, Floats, Floats], None]]

    def evaluate(self, margins: Floats, y: Floats, weights: Floats, sums: Floats) -> None:
        """Replace the margins by the weighted derivatives of the loss.

        For each point, add to ``sums`` the weighted loss, the weighted curvature (its trace), and
        then the weighted derivative for each output.
        """
        type(self).derivatives(margins, y, weights, sums)

    def curvature(self, margins: Floats, weights: Floats) -> tuple[Floats, Floats | None]:
        """Each row's weighted Hessian at one point, as diag(first) - outer(second).

        The second part is None with one output; with several, each row's Hessian sums to zero.
        """
        diagonal, coupling = np.empty(margins.shape), np.empty(margins.shape)
        type(self).second_derivatives(np.ascontiguousarray(margins), weights, diagonal, coupling)
        return diagonal, coupling if self.output_per_class else None

    @abstractmethod
    def mean(self, margins: Floats) -> Floats:
        """The expected target, or the probabilities; outputs are the next-to-last axis."""

    @abstractmethod
    def constant_fit(self, average: Floats) -> Floats:
        """The best intercepts without features, given the mean target or each class's share."""


@kernel
def _gaussian(margins: Floats, y: Floats, weights: Floats, sums: Floats) -> None:
    for point in range(len(margins)):
        loss = curvature = derivative = 0.0
        for i in range(len(y)):
            error = margins[point, 0, i] - y[i]
            margins[point, 0, i] = slope = weights[i] * error
            loss += slope * error
            curvature += weights[i]
            derivative += slope
        sums[point, 0] += loss / 2
        sums[point, 1] += curvature
        sums[point, 2] += derivative


@kernel
def _gaussian_curvature(margins: Floats, weights: Floats, diagonal: Floats, _: Floats) -> None:
    for i in range(len(weights)):
        diagonal[0, i] = weights[i]


class Gaussian(Loss):
    """Half the squared error."""

    quadratic = True
    derivatives, second_derivatives = _gaussian, _gaussian_curvature

    def mean(self, margins: Floats) -> Floats:
        return margins

    def constant_fit(self, average: Floats) -> Floats:
        return average


@kernel
def _binomial(margins: Floats, y: Floats, weights: Floats, sums: Floats) -> None:
    all_odds = np.empty(len(y))
    for point in range(len(margins)):
        for i in range(len(y)):  # Two short loops keep the processor busier than one long one.
            all_odds[i] = exp_nonpositive(-abs(margins[point, 0, i]))
        loss = curvature = derivative = 0.0
        for i in range(len(y)):
            # Work with the margin against the true class, so that no term is ever 1 - (almost 1).
            sign, odds = 1.0 - 2.0 * y[i], all_odds[i]
            against, inverse = sign * margins[point, 0, i], 1.0 / (1.0 + odds)
            likelier = weights[i] * inverse
            margins[point, 0, i] = slope = sign * likelier * (1.0 if against > 0.0 else odds)
            loss += weights[i] * (log1p_unit(odds) + (against if against > 0.0 else 0.0))
            curvature += likelier * odds * inverse
            derivative += slope
        sums[point, 0] += loss
        sums[point, 1] += curvature
        sums[point, 2] += derivative


@kernel
def _binomial_curvature(margins: Floats, weights: Floats, diagonal: Floats, _: Floats) -> None:
    for i in range(len(weights)):
        odds = exp_nonpositive(-abs(margins[0, i]))
        diagonal[0, i] = weights[i] * odds / ((1.0 + odds) * (1.0 + odds))


class Binomial(Loss):
    """The log loss, for a target of 0 or 1."""

    categorical = True
    derivatives, second_derivatives = _binomial, _binomial_curvature

    def mean(self, margins: Floats) -> Floats:
        odds = np.exp(-np.abs(margins))
        return np.asarray(np.where(margins >= 0, 1.0, odds) / (1 + odds))

    def constant_fit(self, average: Floats) -> Floats:
        return np.asarray(np.log(average[1:] / average[0]))


@kernel
def _multinomial(margins: Floats, y: Floats, weights: Floats, sums: Floats) -> None:
    top, others, own = 0, 1, 2  # rows of `work`: the largest margin, and odds relative to it
    n = len(y)
    work = np.empty((3, n))
    for point in range(len(margins)):
        for i in range(n):
            work[top, i], work[others, i], work[own, i] = -np.inf, 0.0, 0.0
        for k in range(margins.shape[1]):
            for i in range(n):
                margin = margins[point, k, i]
                work[top, i] = margin if margin > work[top, i] else work[top, i]
        loss = curvature = 0.0
        for k in range(margins.shape[1]):
            for i in range(n):
                behind = margins[point, k, i] - work[top, i]
                margins[point, k, i] = odds = exp_nonpositive(behind)
                loss -= weights[i] * behind if y[i] == k else 0.0
                work[own, i] += odds if y[i] == k else 0.0
                work[others, i] += 0.0 if y[i] == k else odds
        for i in range(n):
            total = work[own, i] + work[others, i]
            confident = work[own, i] == 1.0 and work[others, i] < 1e-3
            loss += weights[i] * (log1p_unit(work[others, i]) if confident else np.log(total))
            work[top, i] = 1.0 / total
        for k in range(margins.shape[1]):
            derivative = 0.0
            for i in range(n):
                probability = margins[point, k, i] * work[top, i]
                slope = -work[others, i] * work[top, i] if y[i] == k else probability
                curvature += weights[i] * abs(slope) * (1.0 - abs(slope))
                margins[point, k, i] = weights[i] * slope
                derivative += weights[i] * slope
            sums[point, 2 + k] += derivative
        sums[point, 0] += loss
        sums[point, 1] += curvature


@kernel
def _multinomial_curvature(
    margins: Floats, weights: Floats, diagonal: Floats, coupling: Floats
) -> None:
    for i in range(len(weights)):
        top, total = -np.inf, 0.0
        for k in range(len(margins)):
            top = margins[k, i] if margins[k, i] > top else top
        for k in range(len(margins)):
            behind = margins[k, i] - top
            coupling[k, i] = exp_nonpositive(behind if behind > -300.0 else -300.0)
            total += coupling[k, i]
        share, root = weights[i] / total, np.sqrt(weights[i]) / total
        for k in range(len(margins)):
            diagonal[k, i], coupling[k, i] = share * coupling[k, i], root * coupling[k, i]


class Multinomial(Loss):
    """The softmax log loss, for a target of class codes."""

    categorical = True
    output_per_class = True
    derivatives, second_derivatives = _multinomial, _multinomial_curvature

    def mean(self, margins: Floats) -> Floats:
        odds = np.exp(np.maximum(margins - margins.max(axis=-2, keepdims=True), -300.0))
        return np.asarray(odds / odds.sum(axis=-2, keepdims=True))

    def constant_fit(self, average: Floats) -> Floats:
        return np.asarray(np.log(average) - np.log(average).mean())


LOSSES: dict[str, Loss] = {
    "gaussian": Gaussian(),
    "binomial": Binomial(),
    "multinomial": Multinomial(),
}
