"""The largest curvature, which limits the length of a step."""

from collections.abc import Callable

import numpy as np

from lineal.arrays import Array, Floats


def largest_eigenvalue(product: Callable[[Floats], Array], size: int, tolerance: float) -> float:
    """Power iteration on a positive semi-definite matrix. The estimate rises towards the value."""
    vector, value = np.random.default_rng(0).standard_normal(size), 0.0
    for step in range(200):
        vector = product(vector / np.linalg.norm(vector))
        peak = float(np.abs(vector).max())
        if peak == 0:
            return 0.0
        vector = vector / peak  # Its squares could overflow.
        previous, value = value, peak * float(np.linalg.norm(vector))
        if step >= 5 and value - previous <= tolerance * value:
            break
    return value
