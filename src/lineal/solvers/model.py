"""What a fit leaves behind: one model, or a path of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Polynomial, Rows, as_block
from lineal.data.inputs import expand_block
from lineal.data.rows import run_task
from lineal.passes.design import Centring, Predictor

_MAX_DENSE = 20_000_000  # entries of Path.coefs


class LinearModel(NamedTuple):
    """Coefficients in the basis that they are best applied in, which need not be the user's."""

    slopes: Floats  # (outputs, columns)
    intercepts: Floats
    polynomial: Polynomial | None = None
    centre: Floats | None = None  # subtracted from the columns first

    def predictor(self) -> Predictor:
        far = self.centre is not None and bool(self.centre.any())
        centring = Centring(
            np.zeros(self.slopes.shape[1]) if self.centre is None else self.centre, far
        )
        return Predictor(np.column_stack([self.slopes, self.intercepts])[None], centring)

    def margins(self, X: Any) -> Floats:
        """The linear predictor, as (rows, outputs). NaN or infinity in X shows in the result."""
        block, predictor = expand_block(as_block(X), self.polynomial), self.predictor()
        if block.n_rows == 0:
            return np.empty((0, len(self.slopes)))
        rows = Rows(block, np.empty(block.n_rows))
        pieces = run_task(lambda part: [predictor.margins(part)[0]], rows, block.product_cost)
        return (pieces[0] if len(pieces) == 1 else np.hstack(pieces)).T


@dataclass
class Path:
    """The solutions for several alphas, in the data's own units; one row for each alpha."""

    alphas: Floats
    gaps: Floats  # the objective's excess over its minimum, relative to the objective
    converged: Array
    steps: Array  # Newton steps; 1 for least squares
    columns: Array  # those that are non-zero anywhere, or all
    packed: Floats  # (alphas, outputs, len(columns))
    levels: Floats  # (alphas, outputs): the intercepts
    n_columns: int
    has_outputs: bool  # several classes or targets, so coefficients have an axis for them
    engine: str
    passes: int = 0  # reads of X
    rank: int | None = None  # of the centred columns, where alpha 0 was solved by a direct method
    problems: list[str] = field(default_factory=list)  # why some points did not converge
    polynomial: Polynomial | None = None
    stable: dict[int, LinearModel] = field(default_factory=dict)  # for ill-conditioned points

    @property
    def intercepts(self) -> Floats:
        return self.levels if self.has_outputs else self.levels[:, 0]

    @cached_property
    def coefs(self) -> Any:
        """(alphas, columns) or (alphas, outputs, columns); SciPy sparse if huge and mostly 0."""
        shape = (*self.packed.shape[:2], self.n_columns)
        if self.has_outputs or np.prod(shape) <= _MAX_DENSE or 2 * len(self.columns) > shape[2]:
            return (
                self._unpack(self.packed) if self.has_outputs else self._unpack(self.packed[:, 0])
            )
        from scipy.sparse import csr_array

        packed = csr_array(self.packed[:, 0])
        return csr_array((packed.data, self.columns[packed.indices], packed.indptr), shape[::2])

    def _unpack(self, packed: Floats) -> Floats:
        if len(self.columns) == self.n_columns:
            return np.ascontiguousarray(packed)
        whole = np.zeros((*packed.shape[:-1], self.n_columns))
        whole[..., self.columns] = packed
        return whole

    def coef(self, index: int) -> Floats:
        """One alpha's coefficients, dense."""
        return self._unpack(self.packed[index] if self.has_outputs else self.packed[index, 0])

    def model(self, index: int) -> LinearModel:
        """One alpha's model, to predict with."""
        if (stable := self.stable.get(index % len(self.alphas))) is not None:
            return stable
        return LinearModel(self._unpack(self.packed[index]), self.levels[index], self.polynomial)

    def take(self, order: Array) -> "Path":
        """The path at the given positions."""
        parts: dict[str, Any] = {name: getattr(self, name)[order] for name in _BY_ALPHA}
        moves = enumerate(order.tolist())
        stable = {new: self.stable[old] for new, old in moves if old in self.stable}
        return replace(self, stable=stable, **parts)

    @staticmethod
    def join(paths: Sequence["Path"], targets: bool = False) -> "Path":
        """Paths end to end; or side by side, when each is for one of several ``targets``."""
        columns = np.unique(np.concatenate([path.columns for path in paths]))
        wide = [path._widened(columns) for path in paths]
        joined = replace(
            wide[0],
            engine="; ".join(dict.fromkeys(path.engine for path in paths)),
            passes=sum(path.passes for path in paths),
            rank=next((path.rank for path in paths if path.rank is not None), None),
            problems=list(dict.fromkeys(text for path in paths for text in path.problems)),
        )
        return _side_by_side(joined, wide) if targets else _end_to_end(joined, wide)

    def _widened(self, columns: Array) -> "Path":
        if len(columns) == len(self.columns):
            return self
        packed = np.zeros((*self.packed.shape[:2], len(columns)))
        packed[..., np.searchsorted(columns, self.columns)] = self.packed
        return replace(self, columns=columns, packed=packed)


_BY_ALPHA = ("alphas", "gaps", "converged", "steps", "packed", "levels")


def _end_to_end(joined: Path, paths: Sequence[Path]) -> Path:
    parts: dict[str, Any] = {
        name: np.concatenate([getattr(path, name) for path in paths]) for name in _BY_ALPHA
    }
    stable, top = {}, 0
    for path in paths:
        stable.update({top + i: model for i, model in path.stable.items()})
        top += len(path.alphas)
    return replace(joined, stable=stable, **parts)


def _side_by_side(joined: Path, paths: Sequence[Path]) -> Path:
    # Targets share their columns, so where all needed a stable basis it is the same one.
    stable = {
        i: paths[0]
        .stable[i]
        ._replace(
            slopes=np.vstack([path.stable[i].slopes for path in paths]),
            intercepts=np.hstack([path.stable[i].intercepts for path in paths]),
        )
        for i in set.intersection(*(set(path.stable) for path in paths))
    }
    return replace(
        joined,
        packed=np.concatenate([path.packed for path in paths], axis=1),
        levels=np.concatenate([path.levels for path in paths], axis=1),
        gaps=np.max([path.gaps for path in paths], axis=0),
        converged=np.all([path.converged for path in paths], axis=0),
        has_outputs=True,
        stable=stable,
    )
