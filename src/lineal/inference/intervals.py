"""Intervals for class probabilities, with NumPy alone."""

import numpy as np

from lineal.arrays import Floats


def probability_bounds(margins: Floats, noise: Floats, critical: float) -> tuple[Floats, Floats]:
    """The lower and upper bounds, shaped like ``margins``, which is (rows, outputs).

    The margins' errors are ``noise``, (rows, outputs, draws), times independent standard normals.
    Each interval is symmetric in the class's log odds against all the others, where the normal
    approximation is best and cannot leave 0 to 1.
    """
    centres, spreads = margins.copy(), np.empty_like(margins)
    for k in range(margins.shape[1]):
        own = noise[:, k]
        if margins.shape[1] > 1:
            others = np.where(np.arange(margins.shape[1]) == k, -np.inf, margins)
            total = np.logaddexp.reduce(others, axis=1)
            centres[:, k] -= total
            own = own - np.einsum("ik,ikq->iq", np.exp(others - total[:, None]), noise)
        spreads[:, k] = np.linalg.norm(own, axis=1)
    lower, upper = (centres + side * critical * spreads for side in (-1, 1))
    return np.exp(-np.logaddexp(0, -lower)), np.exp(-np.logaddexp(0, -upper))
