"""The one outside objective, in plain NumPy and float64, that judges every answer."""

from itertools import combinations_with_replacement

import numpy as np

TILE_ROWS = 8192


def polynomial_terms(X, degree):
    """Every product of up to `degree` columns, in the order of `PolynomialFeatures`."""
    columns = np.ascontiguousarray(X.T)
    terms = {(): np.ones(len(X))}
    for power in range(1, degree + 1):
        for factors in combinations_with_replacement(range(len(columns)), power):
            terms[factors] = terms[factors[:-1]] * columns[factors[-1]]
    return np.array(list(terms.values())[1:]).T


def margins(problem, rows, weights):
    """The products of a slice of rows with `weights`, which is (terms, vectors)."""
    X = problem.X[rows].astype(float, copy=False)
    if problem.degree > 1:
        X = polynomial_terms(X, problem.degree)
    start = X.shape[1]
    if problem.codes is None:
        return X @ weights
    total = X @ weights[:start]
    for codes, levels in zip(problem.codes[rows].T, problem.levels, strict=True):
        total += weights[start + codes]
        start += levels
    return total


def losses(family, margin, y):
    """The loss of each row under each model; `margin` is (rows, models, outputs)."""
    if family == "gaussian":
        return (margin[..., 0] - y[:, None]) ** 2 / 2
    if family == "binomial":
        against = margin[..., 0] * (1 - 2 * y[:, None])
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    shifted = margin - margin.max(axis=2, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=2)) - shifted[np.arange(len(y)), :, y.astype(int)]


def objectives(problem, answer):
    """The objective at each of the problem's penalties; infinite where no model was given."""
    models, outputs, terms = answer.coefs.shape
    weights = np.ascontiguousarray(answer.coefs.reshape(-1, terms).T)
    loss = np.zeros(models)
    for start in range(0, problem.rows, TILE_ROWS):
        rows = slice(start, start + TILE_ROWS)
        margin = margins(problem, rows, weights).reshape(-1, models, outputs) + answer.intercepts
        loss += losses(problem.family, margin, problem.y[rows]).sum(axis=0)
    l1, l2 = np.abs(answer.coefs).sum(axis=(1, 2)), (answer.coefs**2).sum(axis=(1, 2))
    penalty = problem.l1_ratio * l1 + (1 - problem.l1_ratio) / 2 * l2
    values = np.full(len(problem.alphas), np.inf)
    values[answer.positions] = loss / problem.rows + problem.alphas[answer.positions] * penalty
    return np.where(np.isnan(values), np.inf, values)


def excess(problem, values, best):
    """The worst relative excess of `values` over `best`.

    A path must reach its end. A search is judged on the models it gives back, which for some
    contenders is only the chosen one.
    """
    values, best = np.asarray(values), np.asarray(best)
    given = np.isfinite(values)
    if not (given.all() if problem.task == "path" else given.any()):
        return np.inf
    return float(np.max(values[given] / best[given] - 1))
