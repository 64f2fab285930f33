import numpy as np
import pytest


@pytest.fixture
def sample():
    """Four standard columns, a numeric target, and a target of 0 and 1."""
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 4))
    margins = X @ [1.5, -1.0, 0.8, 0.0]
    y = 2 + margins + 0.5 * random.normal(size=200)
    return X, y, (margins + 0.5 + random.logistic(size=200) > 0).astype(float)


@pytest.fixture
def houses(sample):
    """The same with age, floor area, rooms and a score in their own units."""
    X, y, labels = sample
    return X * [10, 400, 1, 1] + [40, 1500, 5, 0], y, labels
