"""A path from an estimator that has `alpha` and `warm_start`."""

import numpy as np

from benchmarks.problem import Answer


def fit_each_alpha(estimator, problem):
    y = problem.y.astype(problem.X.dtype)
    estimator.warm_start = True
    intercepts, coefs = [], []
    for alpha in problem.alphas:
        estimator.alpha = alpha
        estimator.fit(problem.X, y)
        intercepts.append(np.array(estimator.intercept_))
        coefs.append(estimator.coef_.copy())
    return Answer.along(intercepts, coefs)
