"""The pass behind every Newton step: loss and gradient exactly, and a Hessian when asked."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Block, Rows
from lineal.data.round_trip import there_and_back
from lineal.data.rows import CHUNK_ROWS, merge
from lineal.objective import Loss
from lineal.passes.design import Predictor, design_gram


@cache
def _uniforms() -> Floats:
    return np.random.default_rng(0).random(CHUNK_ROWS)


def thin(weights: Floats, threshold: float) -> tuple[Array, Floats]:
    """Keep each row with probability weight / threshold, reweighted so that sums are unbiased.

    Sampling in proportion to curvature finds the rows of a rare class, wherever they are.
    """
    if threshold == 0:
        rows = weights.nonzero()[0]
        return rows, weights if len(rows) == len(weights) else weights[rows]
    rows = (_uniforms()[: len(weights)] * threshold < weights).nonzero()[0]
    return rows, np.maximum(weights[rows], threshold)


@dataclass(slots=True)
class SampledGram:
    """The design's Gram matrix, from rows thinned at ``threshold``."""

    centre: Floats
    threshold: float = 0.0

    def __call__(self, rows: Rows) -> Floats:
        return design_gram(rows.block, *thin(rows.weights, self.threshold), self.centre)


class HessianRequest(NamedTuple):
    point: int
    threshold: float = 0.0  # rows with less curvature than this are sampled; 0 takes them all
    scale: Floats | None = None  # permits float32; see Block.gram


class GradientSums(NamedTuple):
    sums: Floats  # see Loss.evaluate
    slopes: Floats  # (points * outputs, columns)
    hessian: Floats | None
    margins: list[Floats]


@dataclass(slots=True)
class Gradient:
    """Margins, loss and gradient for several points, from one read of each tile."""

    loss: Loss
    predictor: Predictor
    hessian: HessianRequest | None = None
    keep_margins: bool = False

    @property
    def shares_itself(self) -> bool:
        return self.hessian is None and not self.predictor.centring.far

    def __call__(self, rows: Rows) -> GradientSums:
        assert self.hessian is None or not self.keep_margins
        predictor, request, n = self.predictor, self.hessian, rows.block.n_rows
        first, kept, total = 0 if request is None else request.point, [], None
        count = (predictor.points if self.keep_margins else request is not None) * predictor.outputs
        whole = rows.block.is_stored and not predictor.centring.far
        for tile in [rows] if whole else rows.tiles():
            block, rest = predictor.centring(tile.block)
            constants = (predictor.intercepts - predictor.slopes @ rest).reshape(
                -1, predictor.outputs
            )
            kept.append(np.empty((count, block.n_rows)))
            tile = tile if whole else tile._replace(block=block)
            loss = (type(self.loss).derivatives, first, kept[-1])
            total = merge(total, there_and_back(tile, predictor.slopes, constants, *loss))
        assert total is not None
        sums, slopes = total
        if np.count_nonzero(rest):
            slopes -= sums[:, 2:].reshape(-1, 1) * rest
        margins = kept[0] if len(kept) == 1 else np.hstack(kept)
        if request is None:
            shaped = [margins.reshape(predictor.points, -1, n)] if self.keep_margins else []
            return GradientSums(sums, slopes, None, shaped)
        curvature = self.loss.curvature(margins, rows.weights)
        return GradientSums(sums, slopes, self._hessian(rows.block, request, *curvature), [])

    def _hessian(
        self, block: Block, request: HessianRequest, diagonal: Floats, coupling: Floats | None
    ) -> Floats:
        def gram(weights: Floats) -> Floats:
            sample = thin(weights, request.threshold)
            return design_gram(block, *sample, self.predictor.centring.centre, request.scale)

        if coupling is None:
            return gram(diagonal[0])
        # The softmax Hessian is a sum over pairs of classes of p_k p_m (e_k - e_m)(e_k - e_m)'.
        outputs, size = len(coupling), block.n_columns + 1
        hessian = np.zeros((outputs, size, outputs, size))
        for k, m in combinations(range(outputs), 2):
            pair = gram(coupling[k] * coupling[m])
            hessian[k, :, m] = hessian[m, :, k] = -pair
            hessian[k, :, k] += pair
            hessian[m, :, m] += pair
        return hessian.reshape(outputs * size, -1)


@dataclass(slots=True)
class LossByFold:
    """Each point's summed loss on the rows of each of the ``folds``, as (folds, points)."""

    loss: Loss
    predictor: Predictor
    folds: Array

    def __call__(self, rows: Rows) -> Floats:
        predictor = self.predictor
        sums = np.zeros((len(self.folds), predictor.points, 2 + predictor.outputs))
        for position, fold in enumerate(self.folds):
            members = np.flatnonzero(rows.fold == fold)
            step = rows.block.tile_rows
            for top in range(0, len(members), step):
                for tile in predictor.tiles(rows.take(members[top : top + step])):
                    self.loss.evaluate(tile.margins, tile.rows.y, tile.rows.weights, sums[position])
        return sums[:, :, 0]
