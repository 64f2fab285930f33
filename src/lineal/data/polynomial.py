"""Polynomial terms, in the order of scikit-learn's PolynomialFeatures without its bias column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from math import comb
from numbers import Integral

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data.block import Block
from lineal.data.dense import DenseBlock
from lineal.errors import InputError
from lineal.kernels.dense import expand

MAX_TERMS = 100_000
MAX_DEGREE = 100


@dataclass(frozen=True)
class Polynomial:
    """Every product of up to ``degree`` of the inputs, each taken as ``(x - shift) * scale``."""

    terms: tuple[tuple[int, ...], ...]  # the inputs that each term multiplies
    parents: Array  # term t is term parents[t] times input factors[t]; -1 for an input itself
    factors: Array
    shift: Floats
    scale: Floats

    @classmethod
    def of(cls, n_inputs: int, degree: int, interaction_only: bool = False) -> "Polynomial":
        if not isinstance(degree, Integral) or not 1 <= degree <= MAX_DEGREE:
            raise InputError(
                f"degree must be a whole number from 1 to {MAX_DEGREE}, not {degree!r}"
            )
        degrees = range(1, degree + 1)
        count = sum(
            comb(n_inputs if interaction_only else max(0, n_inputs + d - 1), d) for d in degrees
        )
        if degree > 1 and count > MAX_TERMS:
            size = f"{count:,}" if count < 10**15 else f"over 1e{len(str(count)) - 1}"
            raise InputError(
                f"degree {degree} on {n_inputs:,} columns makes {size} terms, and the limit is "
                f"{MAX_TERMS:,}; lower the degree or use fewer columns"
            )
        choose = combinations if interaction_only else combinations_with_replacement
        terms = tuple(term for d in degrees for term in choose(range(n_inputs), d))
        position = {term: t for t, term in enumerate(terms)}
        parents = np.array([position.get(term[:-1], -1) for term in terms], np.int64)
        factors = np.array([term[-1] for term in terms], np.int64)
        return cls(terms, parents, factors, np.zeros(n_inputs), np.ones(n_inputs))

    @property
    def n_columns(self) -> int:
        return len(self.terms)

    @property
    def is_complete(self) -> bool:
        """Whether it has powers as well as interactions."""
        return len(self.terms[-1]) > len(set(self.terms[-1]))

    def __call__(self, source: Block) -> DenseBlock:
        return DenseBlock.of(self.expand(source).T)

    def expand(self, source: Block) -> Floats:
        """The terms, as (terms, rows)."""
        out = np.empty((self.n_columns, source.n_rows))
        inputs = out[: source.n_columns]
        np.subtract(source.to_array().T, self.shift[:, None], out=inputs)
        inputs *= self.scale[:, None]
        expand(out, self.parents, self.factors)
        return out

    def names(self, inputs: Sequence[str]) -> list[str]:
        """Names such as ``a^2 b``."""
        return [
            " ".join(inputs[j] + (f"^{n}" if n > 1 else "") for j, n in Counter(term).items())
            for term in self.terms
        ]
