"""Independent answers for the engine's tests: the objective in plain NumPy, minimised by cvxpy."""

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.special import expit, logsumexp, softmax

FAMILIES = ["gaussian", "binomial", "multinomial"]


def make_data(seed, n, p, family="gaussian", density=1.0, correlation=0.5):
    random = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * random.normal(size=(n, p))
    X += np.sqrt(correlation) * random.normal(size=(n, 1))
    if density < 1:
        X *= random.random((n, p)) < density
    truth = np.zeros((3 if family == "multinomial" else 1, p))
    truth[:, :6] = random.normal(size=truth[:, :6].shape) / np.sqrt(2 * density)
    margins = X @ truth.T + 0.3
    if family == "gaussian":
        return X, margins[:, 0] + random.normal(size=n)
    if family == "binomial":
        return X, (random.random(n) < expit(margins[:, 0])).astype(float)
    return X, (margins + random.gumbel(size=(n, 3))).argmax(axis=1).astype(float)


def _margins(X, coef, intercept, offset):
    margins = X @ np.atleast_2d(coef).T + intercept
    return margins if offset is None else margins + np.reshape(offset, (len(margins), -1))


def objective(X, y, coef, intercept, family, alpha, l1_ratio, weight=None, offset=None, factor=1.0):
    margins = _margins(X, coef, intercept, offset)
    if family == "gaussian":
        losses = (y - margins[:, 0]) ** 2 / 2
    elif family == "binomial":
        losses = np.logaddexp(0, (1 - 2 * y) * margins[:, 0])
    else:
        losses = logsumexp(margins, axis=1) - margins[np.arange(len(y)), y.astype(int)]
    penalty = factor * (l1_ratio * np.abs(coef) + (1 - l1_ratio) / 2 * np.square(coef))
    return np.average(losses, weights=weight) + alpha * penalty.sum()


def excess_bound(X, y, coef, intercept, family, alpha, l1_ratio):
    """How far a point is above the optimum, relatively, by exact Newton steps from it.

    The steps are on the point's own face, which must pass the optimality test for zeros.
    """
    X = X.toarray() if sparse.issparse(X) else np.asarray(X, float)
    Z, x = np.c_[X, np.ones(len(X))], np.c_[np.atleast_2d(coef), np.atleast_1d(intercept)]
    margins, slopes = Z @ x.T, np.arange(Z.shape[1]) < X.shape[1]
    if family == "multinomial":
        mean = softmax(margins, axis=1)
        residual = mean - np.eye(len(x))[y.astype(int)]
        curvature = mean[:, :, None] * (np.eye(len(x)) - mean[:, None, :])
    else:
        mean = margins if family == "gaussian" else expit(margins)
        residual = mean - y[:, None]
        curvature = (np.ones_like(mean) if family == "gaussian" else mean * (1 - mean))[..., None]
    l1, l2 = alpha * l1_ratio * slopes, alpha * (1 - l1_ratio) * slopes
    gradient = residual.T @ Z / len(y) + l2 * x
    violation = np.where(
        x != 0, gradient + l1 * np.sign(x), np.sign(gradient) * np.maximum(np.abs(gradient) - l1, 0)
    )
    k, j = np.nonzero((x != 0) | (violation != 0))
    hessian = np.diag(l2[j])
    for a in range(len(x)):
        for b in range(len(x)):
            block = (Z[:, j[k == a]].T * curvature[:, a, b]) @ Z[:, j[k == b]] / len(y)
            hessian[np.ix_(k == a, k == b)] += block
    step = np.linalg.solve(hessian + 1e-10 * np.diag(hessian.diagonal()), violation[k, j])
    return step @ violation[k, j] / 2 / objective(X, y, coef, intercept, family, alpha, l1_ratio)


def optimum(
    X, y, family, alpha, l1_ratio, weight=None, offset=None, factor=1.0, bounds=None, intercept=True
):
    """The least objective that cvxpy finds, evaluated in NumPy."""
    n, p = X.shape
    outputs = int(y.max()) + 1 if family == "multinomial" else 1
    coef, level = cp.Variable((outputs, p)), cp.Variable((1, outputs))
    margins = X @ coef.T + np.ones((n, 1)) @ level
    if offset is not None:
        margins = margins + np.reshape(offset, (n, -1)) * np.ones(outputs)
    if family == "gaussian":
        losses = cp.square(y - margins[:, 0]) / 2
    elif family == "binomial":
        losses = cp.logistic(cp.multiply(1 - 2 * y, margins[:, 0]))
    else:
        own = cp.sum(cp.multiply(np.eye(outputs)[y.astype(int)], margins), axis=1)
        losses = cp.log_sum_exp(margins, axis=1) - own
    shares = np.full(n, 1 / n) if weight is None else weight / weight.sum()
    each = l1_ratio * cp.abs(coef) + (1 - l1_ratio) / 2 * cp.square(coef)
    penalty = cp.sum(cp.multiply(factor * np.ones((outputs, p)), each))
    constraints = [] if intercept else [level == 0]
    if bounds is not None:
        constraints += [coef >= bounds[0], coef <= bounds[1]]
    cp.Problem(cp.Minimize(shares @ losses + alpha * penalty), constraints).solve(
        cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10
    )
    found = coef.value if bounds is None else np.clip(coef.value, *bounds)
    levels = level.value[0] * intercept
    return objective(X, y, found, levels, family, alpha, l1_ratio, weight, offset, factor)
