"""The race is only as good as its judge."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import Lasso
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.preprocessing import PolynomialFeatures

from benchmarks import judge
from benchmarks.problem import Answer, Problem
from benchmarks.recipes import Recipe

LOSSES = {
    "gaussian": lambda y, margin: mean_squared_error(y, margin) / 2,
    "binomial": lambda y, margin: log_loss(y, expit(margin)),
    "multinomial": lambda y, margin: log_loss(y, softmax(margin, axis=1)),
}


@pytest.mark.parametrize("family", LOSSES)
@pytest.mark.parametrize(
    "shape", [{}, {"terms": 3}, {"degree": 3}, {"levels": (3, 7)}, {"precision": "float32"}]
)
def test_objective_agrees_with_metrics_on_explicit_columns(family, shape, tmp_path):
    classes = 3 if family == "multinomial" else 1
    rows = judge.TILE_ROWS + 10
    Recipe(rows, 6, family, l1_ratio=0.3, down_to=0.1, classes=classes, **shape).build().save(
        tmp_path
    )
    problem = Problem.load(tmp_path)
    X = problem.X if problem.codes is None else problem.one_hot()
    X = PolynomialFeatures(problem.degree, include_bias=False).fit_transform(X.astype(float))
    rng = np.random.default_rng(0)
    intercept, coef = rng.normal(size=classes), rng.normal(size=(classes, X.shape[1])) / 50
    Answer([0], intercept, coef).save(tmp_path / "answer")

    penalty = 0.3 * np.abs(coef).sum() + 0.35 * (coef**2).sum()
    expected = LOSSES[family](problem.y, X @ coef.T + intercept) + problem.alphas[0] * penalty
    judged = judge.objectives(problem, Answer.load(tmp_path / "answer", classes))
    assert judged == pytest.approx([expected], rel=1e-12)


def test_a_path_is_judged_by_its_worst_point_and_must_reach_its_end():
    problem = Recipe(50, 5, task="path", l1_ratio=1.0, down_to=0.1).build()
    best = np.full(100, 2.0)
    assert judge.excess(problem, np.r_[best[1:], 2.002], best) == pytest.approx(1e-3)
    assert judge.excess(problem, np.r_[best[1:], np.inf], best) == np.inf


def test_a_path_starts_at_the_first_penalty_that_selects_nothing():
    problem = Recipe(50, 5, task="path", l1_ratio=1.0, down_to=0.1).build()
    above, below = (Lasso(problem.alphas[0] * scale, tol=1e-12) for scale in (1.001, 0.999))
    assert not above.fit(problem.X, problem.y).coef_.any()
    assert below.fit(problem.X, problem.y).coef_.any()
