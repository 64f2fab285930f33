"""glum."""

from dataclasses import replace

import numpy as np
import tabmat
from glum import GeneralizedLinearRegressor

from benchmarks.problem import Answer


def arrange(problem):
    problem = problem.by_columns()
    if problem.codes is None:
        return problem
    categories = [
        tabmat.CategoricalMatrix(np.ascontiguousarray(codes), categories=np.arange(levels))
        for codes, levels in zip(problem.codes.T, problem.levels, strict=True)
    ]
    return replace(problem, X=tabmat.SplitMatrix([tabmat.DenseMatrix(problem.X), *categories]))


def prepare(problem, tolerance, **options):
    is_path = problem.task == "path"
    if tolerance is not None:
        options |= {"gradient_tol": tolerance, "max_iter": 10_000}
    estimator = GeneralizedLinearRegressor(
        family=problem.family,
        alpha=problem.alphas if is_path else problem.alphas[0],
        alpha_search=is_path,
        l1_ratio=problem.l1_ratio,
        **options,
    )

    def read(fitted):
        if is_path:
            return Answer.along(fitted.intercept_path_, fitted.coef_path_)
        return Answer.of(fitted)

    return lambda: estimator.fit(problem.X, problem.y), read
