"""lineal at its defaults, through its public interface."""

import numpy as np

import lineal
from benchmarks.problem import Answer


def arrange(problem):
    """Unlike the peers, lineal takes X in whatever layout it comes."""
    return problem


def prepare(problem, tolerance=None):
    X, y = problem.X, problem.y
    if problem.codes is not None:
        from lineal.arrays import CodedMatrix

        X = CodedMatrix(X, problem.codes, tuple(problem.levels.tolist()))
    if problem.task == "path":
        options = {"family": problem.family, "l1_ratio": problem.l1_ratio, "alphas": problem.alphas}
        return (
            lambda: lineal.fit_path(X, y, **options),
            lambda path: Answer.along(path.intercepts, path.coefs),
        )
    if problem.family != "gaussian":
        y = y.astype(int)
    estimator = single(problem) if problem.task == "single" else search(problem)
    return lambda: estimator.fit(X, y), lambda fitted: Answer.of(fitted, chosen(problem, fitted))


def single(problem):
    alpha, l1_ratio = float(problem.alphas[0]), problem.l1_ratio
    if problem.family != "gaussian":
        C = 1 / (alpha * problem.rows) if alpha else np.inf
        return lineal.LogisticRegression(C=C, l1_ratio=l1_ratio, degree=problem.degree)
    if alpha == 0:
        return lineal.LinearRegression(degree=problem.degree)
    if l1_ratio == 0:
        return lineal.Ridge(alpha=alpha * problem.rows, degree=problem.degree)
    if l1_ratio == 1:
        return lineal.Lasso(alpha=alpha, degree=problem.degree)
    return lineal.ElasticNet(alpha=alpha, l1_ratio=l1_ratio, degree=problem.degree)


def search(problem):
    if problem.task == "leave-one-out":
        return lineal.RidgeCV(alphas=problem.alphas * problem.rows)
    if problem.family == "gaussian":
        return lineal.LassoCV(alphas=problem.alphas, cv=problem.fold_count)
    return lineal.LogisticRegressionCV(
        Cs=1 / (problem.alphas * problem.rows),
        l1_ratios=(problem.l1_ratio,),
        cv=problem.fold_count,
        scoring="neg_log_loss",
    )


def chosen(problem, fitted):
    if problem.task == "single":
        return 0
    if problem.task == "leave-one-out":
        return problem.nearest(fitted.alpha_ / problem.rows)
    if problem.family == "gaussian":
        return problem.nearest(fitted.alpha_)
    return problem.nearest(1 / (np.ravel(fitted.C_)[0] * problem.rows))
