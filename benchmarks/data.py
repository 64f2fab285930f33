"""Seeded synthetic columns and outcomes, and readers for the published data sets."""

import os
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import load_svmlight_file

from benchmarks.install import PROJECT

PUBLIC_DATA = Path(os.environ.get("LINEAL_PUBLIC_DATA", PROJECT.parent / "shared" / "data"))
FACTORS = 5
FACTOR_SHARE = 0.3


def dense_columns(rng, rows, columns, correlation=0.6):
    """An AR(1) chain plus five shared factors, each column at unit variance, in C order."""
    chain = rng.standard_normal((columns, rows))
    for column in range(1, columns):
        chain[column] *= np.sqrt(1 - correlation**2)
        chain[column] += correlation * chain[column - 1]
    chain *= np.sqrt(1 - FACTOR_SHARE)
    loadings = rng.standard_normal((FACTORS, columns))
    loadings *= np.sqrt(FACTOR_SHARE) / np.linalg.norm(loadings, axis=0)
    X = rng.standard_normal((rows, FACTORS)) @ loadings
    X += chain.T
    return X


def zipf_codes(rng, levels, size):
    """Codes below `levels`, the k-th with a probability proportional to 1 / k."""
    shares = 1 / np.arange(1, levels + 1)
    return rng.choice(levels, size=size, p=shares / shares.sum()).astype(np.int32)


def sparse_rows(rng, rows, columns, terms=75):
    """CSR rows like TF-IDF: `terms` Zipf-distributed draws a row, scaled to unit length."""
    drawn = zipf_codes(rng, columns, rows * terms)
    starts = np.arange(rows + 1, dtype=np.int32) * terms
    X = scipy.sparse.csr_matrix((np.ones(drawn.size), drawn, starts), shape=(rows, columns))
    X.sum_duplicates()
    documents = np.bincount(X.indices, minlength=columns)
    X.data *= (1 + np.log((1 + rows) / (1 + documents)))[X.indices]
    lengths = np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1]))
    X.data /= np.repeat(lengths, np.diff(X.indptr))
    return X


def true_margins(rng, X, nonzeros=30, outputs=1):
    """Centred margins of unit variance, (rows, outputs), from `nonzeros` columns each."""
    columns = X.shape[1]
    nonzeros = min(nonzeros, columns)
    # Most sparse columns are too rare to be learnt, so the truth lies among the commoner ones.
    pool = min(columns, 5 * nonzeros) if scipy.sparse.issparse(X) else columns
    truth = np.zeros((columns, outputs))
    for output in range(outputs):
        truth[rng.choice(pool, nonzeros, replace=False), output] = rng.standard_normal(nonzeros)
    margins = X @ truth
    return (margins - margins.mean(axis=0)) / margins.std(axis=0)


def outcome(rng, margins, family, balance=0.5):
    """Noisy numbers, 0/1 with a share `balance` of ones, or class codes, as float64."""
    if family == "gaussian":
        return 1 + margins[:, 0] + 0.5 * rng.standard_normal(len(margins))
    if family == "binomial":
        latent = 2 * margins[:, 0] + rng.logistic(size=len(margins))
        return (latent > np.quantile(latent, 1 - balance)).astype(float)
    return np.argmax(2 * margins + rng.gumbel(size=margins.shape), axis=1).astype(float)


def khan():
    """83 x 2,308 gene expressions in four classes (Khan et al. 2001)."""
    table = np.loadtxt(
        PUBLIC_DATA / "wide" / "khan.csv", delimiter=",", skiprows=1, usecols=range(2309)
    )
    return table[:, :-1].copy(), table[:, -1] - 1


def reuters():
    """Reuters-21578 training articles as TF-IDF rows, from Léon Bottou's LASVM archive."""
    X, labels = load_svmlight_file(PUBLIC_DATA / "sparse" / "reuters_train.svm")
    return scipy.sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape), 1.0 * (labels > 0)
