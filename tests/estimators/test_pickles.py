"""Estimators that a released version pickled still predict, and go on learning."""

import pickle
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("index", range(5))
def test_a_pickle_of_the_first_release_opens_whole(index):
    saved = pickle.loads(Path(__file__).with_name("saved-0.1.0.pickle").read_bytes())[index]
    model, X, y = pickle.loads(pickle.dumps(saved["model"])), saved["X"], saved["y"]
    np.testing.assert_allclose(model.predict(X), saved["predictions"], rtol=1e-12)
    if saved["next_coef"] is not None:
        model.partial_fit(X[:20], y[:20])
        assert model.coef_.dtype == saved["next_coef"].dtype
        np.testing.assert_allclose(model.coef_, saved["next_coef"], rtol=1e-5, atol=1e-7)
