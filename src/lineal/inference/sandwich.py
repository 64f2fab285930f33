"""Sums over rows and clusters for standard errors that do not trust the model's variance.

White (1980) and MacKinnon and White (1985) for rows; Liang and Zeger (1986) for clusters.
"""

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.inference.basis import RowReader, RowTerms


def unit_leverage(terms: RowTerms, root: Floats) -> Floats:
    """Each row's leverage for each unit of its weight. ``root @ root.T`` inverts the Hessian."""
    return np.asarray(terms.curvature * np.square(root.T @ terms.design).sum(axis=0))


def _scores(terms: RowTerms, factors: Floats) -> Floats:
    scaled = terms.residuals * factors
    return (scaled[:, None] * terms.design).reshape(-1, len(factors))


def row_meat(reader: RowReader, root: Floats, power: float, repeats: bool, rows: Rows) -> Floats:
    """The summed outer products of the scores, each divided by (1 - leverage) ** power.

    With ``repeats`` a weight counts identical rows, so it is not squared.
    """
    total = np.zeros((len(root), len(root)))
    for terms in reader(rows):
        weights = terms.rows.weights
        factors = np.sqrt(weights) if repeats else weights
        if power:
            leverage = unit_leverage(terms, root) * (1 if repeats else weights)
            factors = factors / np.maximum(1 - leverage, 1e-8) ** power
        scores = _scores(terms, factors)
        total += scores @ scores.T
    return total


def cluster_meat(reader: RowReader, rows: Rows, clusters: Array) -> Floats:
    """The summed outer products of the clusters' scores. Rows are read in the clusters' order, so
    that memory does not grow with their number."""
    order, size = np.argsort(clusters, kind="stable"), len(reader.point)
    total, carried, last = np.zeros((size, size)), np.zeros((size, 1)), -1
    for top in range(0, len(order), reader.step):
        chosen = order[top : top + reader.step]
        (terms,) = reader(rows.take(chosen))
        labels = np.append(last, clusters[chosen])
        scores = np.hstack([carried, _scores(terms, terms.rows.weights)])
        sums = np.add.reduceat(scores, np.flatnonzero(np.diff(labels, prepend=-2)), axis=1)
        total += sums[:, :-1] @ sums[:, :-1].T
        carried, last = sums[:, -1:], labels[-1]
    return np.asarray(total + carried @ carried.T)
