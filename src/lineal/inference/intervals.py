"""The sizes of errors, and intervals for class probabilities, with NumPy alone."""

import numpy as np

from lineal.arrays import Floats


def lengths(vectors: Floats) -> Floats:
    """Along the last axis, even where the squares would leave the range of float64."""
    found = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    if (doubtful := (found < 1e-140) | (found > 1e140)).any():
        found[doubtful] = np.hypot.reduce(vectors[doubtful], axis=-1, initial=0.0)
    return np.asarray(found)


def probability_bounds(margins: Floats, noise: Floats, critical: float) -> tuple[Floats, Floats]:
    """The lower and upper bounds, shaped like ``margins``, which is (rows, outputs).

    The margins' errors are ``noise``, (rows, outputs, draws), times independent standard normals.
    Each interval is symmetric in the class's log odds against all the others, where the normal
    approximation is best and cannot leave 0 to 1.
    """
    centres, spreads = margins, lengths(noise)
    if (classes := margins.shape[1]) > 1:
        centres = margins.copy()
        for k in range(classes):
            others = np.where(np.arange(classes) == k, -np.inf, margins)
            top = others.max(axis=1)
            odds = np.exp(others - top[:, None])
            total = odds.sum(axis=1)
            centres[:, k] -= top + np.log(total)
            shared = ((odds / total[:, None])[:, None] @ noise)[:, 0]
            spreads[:, k] = lengths(noise[:, k] - shared)
    with np.errstate(over="ignore"):
        lower, upper = (1 / (1 + np.exp(side * critical * spreads - centres)) for side in (1, -1))
    return lower, upper
