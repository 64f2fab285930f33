import numpy as np
import pytest


@pytest.fixture
def table():
    """X, a quantity, two classes, three classes, and whole-number weights."""
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 5)) * [1, 2, 0.5, 3, 1] + [0, 1, -1, 2, 0]
    signal = X @ [1.0, -0.5, 2.0, 0.0, 0.3]
    y = signal + 1.5 * random.normal(size=120)
    three = np.array(["low", "mid", "top"])[np.digitize(y, np.quantile(y, [0.3, 0.7]))]
    return X, y, (y > np.median(y)).astype(int), three, random.integers(1, 4, 120)
