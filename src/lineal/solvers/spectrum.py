"""One decomposition that inverts G + alpha * diag(l2) for every alpha."""

from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data.threads import interruptibly


class RidgeSpectrum(NamedTuple):
    """``inv(G + alpha * L) = basis.T @ diag(shrinkage(alpha)) @ basis``.

    An eigendecomposition of G itself would lose the columns in small units. Instead factor
    ``G + middle * L = R'R``, which units do not affect, and diagonalise ``inv(R') L inv(R)``.
    """

    basis: Floats
    values: Floats
    middle: float

    @classmethod
    def of(cls, gram: Floats, l2: Floats, alphas: Floats) -> "RidgeSpectrum | None":
        """None where the penalty is too weak to make the matrix clearly positive definite."""
        positive = alphas[alphas > 0]
        middle = float(np.sqrt(positive.min()) * np.sqrt(positive.max())) if len(positive) else 0.0
        sizes = gram.diagonal() / np.where(l2 > 0, l2, np.nan)
        if sizes.max() * len(sizes) < 1e6 * (sizes.min() + alphas.min()):  # Units do not matter.
            unit = 1 / np.sqrt(l2)
            values, vectors = interruptibly(np.linalg.eigh, gram * unit * unit[:, None])
            if values[-1] < 1e7 * (values[0] + alphas.min()):
                values = 1 / (values + middle)
                return cls(
                    np.ascontiguousarray((vectors * np.sqrt(values)).T) * unit, values, middle
                )
        total = gram + np.diag(middle * l2)
        roots = np.sqrt(total.diagonal())
        if not roots.all():
            return None
        try:
            upper = interruptibly(np.linalg.cholesky, total / roots / roots[:, None]).T
        except np.linalg.LinAlgError:
            return None
        inverse = interruptibly(np.linalg.inv, upper)
        part = inverse * (np.sqrt(l2) / roots)[:, None]
        values, vectors = interruptibly(np.linalg.eigh, part.T @ part)
        vectors = inverse @ vectors
        spectrum = cls(np.ascontiguousarray(vectors.T) / roots, values, middle)
        weakest = 1 + (alphas.min() - middle) * values
        sound = (weakest > 1e-11 * (vectors * vectors).sum(axis=0)).all()
        return spectrum if sound else None

    def shrinkage(self, alphas: Floats) -> Floats:
        return 1 / (1 + np.outer(alphas - self.middle, self.values))

    def solve(self, right: Floats, alphas: Floats) -> Floats:
        return (self.shrinkage(alphas) * (self.basis @ right)) @ self.basis
