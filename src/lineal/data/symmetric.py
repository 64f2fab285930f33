"""The Gram matrix of polynomial terms from its distinct entries alone.

An entry is a moment of the inputs, and most moments recur: (a b)(c d) is also (a c)(b d). Each is
computed once, as its last ``degree`` factors times the rest. At degree 3 that is about a sixth
of the work.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.kernels import dense

Terms = tuple[tuple[int, ...], ...]


class DistinctMoments(NamedTuple):
    heads: Array  # the terms in order of their last input
    blocks: list[tuple[int, int, int, int]]  # tails from and to, number of heads, first moment
    size: int
    positions: Array  # (terms, terms): which moment each entry is; the terms' own sums come last

    def add(self, terms: Floats, weights: Floats, moments: Floats) -> None:
        """Add the weighted moments of a tile, given as (terms, rows)."""
        heads, n = np.empty(terms.shape), terms.shape[1]
        dense.weigh_lines(terms, self.heads, weights, heads)
        memory = heads.ravel()
        memory.flags.writeable = False
        for start, stop, n_heads, first in self.blocks:
            out = moments[first : first + (stop - start) * n_heads].reshape(-1, n_heads)
            dense.line_dots(memory, 0, n, terms[start:stop], out, 0)


@lru_cache(maxsize=2)
def distinct_moments(n_inputs: int, terms: Terms) -> DistinctMoments:
    """The plan for a complete polynomial, whose terms are sorted by degree and then by input."""
    degree = len(terms[-1])
    heads = np.argsort([term[-1] for term in terms], kind="stable")
    # A monomial is named by a random number for each input, summed: products then add names.
    seeds = np.random.default_rng(0).integers(1, 2**62 // degree, n_inputs).tolist()
    names = np.array([sum(seeds[j] for j in term) for term in terms])
    firsts = [term[0] if len(term) == degree else -1 for term in terms]
    lasts = np.array([terms[t][-1] for t in heads])
    blocks, listed, count = [], [], 0
    for j in range(n_inputs):
        start, n_heads = firsts.index(j), int(np.count_nonzero(lasts <= j))
        stop = start + firsts.count(j)
        blocks.append((start, stop, n_heads, count))
        listed.append((names[start:stop, None] + names[heads[:n_heads]]).ravel())
        count += len(listed[-1])
    known = np.concatenate([*listed, names])
    order = np.argsort(known)
    positions = order[np.searchsorted(known[order], names[:, None] + names)]
    return DistinctMoments(heads, blocks, count, positions)
