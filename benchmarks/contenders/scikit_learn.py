"""scikit-learn."""

from dataclasses import replace

import numpy as np
from sklearn import linear_model
from sklearn.preprocessing import PolynomialFeatures

from benchmarks.problem import Answer


def arrange(problem):
    if problem.codes is not None:
        return replace(problem, X=problem.one_hot())
    descends = problem.family == "gaussian" and problem.l1_ratio > 0
    return problem.by_columns() if descends else problem.by_rows()


def prepare(problem, tolerance, models=linear_model, **options):
    stopping = {} if tolerance is None else {"tol": tolerance, "max_iter": 100_000}
    X = problem.X
    y = problem.y.astype(X.dtype if problem.family == "gaussian" else int)
    if problem.task == "path":
        return lambda: centred_path(problem, y, stopping), lambda answer: answer
    if problem.task == "cv":
        search = models.LassoCV(alphas=problem.alphas, cv=problem.fold_count, **stopping, **options)
        # The folds' models are not kept, so the tolerance is judged on a path over all the rows.
        return lambda: search.fit(X, y), lambda _: centred_path(problem, y, stopping)
    if problem.task == "leave-one-out":
        search = models.RidgeCV(alphas=problem.alphas * problem.rows, **options)
        return (
            lambda: search.fit(X, y),
            lambda fitted: Answer.of(fitted, problem.nearest(fitted.alpha_ / problem.rows)),
        )
    estimator = single(problem, models, stopping, options)
    if problem.degree > 1:
        expansion = PolynomialFeatures(problem.degree, include_bias=False, order="F")
        return lambda: estimator.fit(expansion.fit_transform(X), y), Answer.of
    return lambda: estimator.fit(X, y), Answer.of


def single(problem, models, stopping, options):
    alpha, l1_ratio = float(problem.alphas[0]), problem.l1_ratio
    if problem.family != "gaussian":
        C = 1 / (alpha * problem.rows) if alpha else np.inf
        return models.LogisticRegression(C=C, l1_ratio=l1_ratio, **stopping, **options)
    if l1_ratio > 0:
        return models.ElasticNet(alpha=alpha, l1_ratio=l1_ratio, **stopping, **options)
    if alpha == 0 and "solver" not in options:
        return models.LinearRegression(**options)
    return models.Ridge(alpha=alpha * problem.rows, **stopping, **options)


def centred_path(problem, y, stopping):
    """`enet_path` has no intercept, so centring is part of its work."""
    means = np.asarray(problem.X.mean(axis=0)).ravel()
    if problem.sparse:
        X, centring = problem.X, {"X_offset": means, "X_scale": np.ones_like(means)}
    else:
        X, centring = problem.X - means, {}
    _, coefs, _ = linear_model.enet_path(
        X,
        y - y.mean(),
        l1_ratio=problem.l1_ratio,
        alphas=problem.alphas,
        copy_X=False,
        **centring,
        **stopping,
    )
    return Answer.along(y.mean() - means @ coefs, coefs.T)
