"""What a fit leaves behind: one model, or a path of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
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
    gradients: Floats | None = None  # the Newton routes' own, for guiding a similar path

    @property
    def intercepts(self) -> Floats:
        return self.levels if self.has_outputs else self.levels[:, 0]

    @cached_property
    def coefs(self) -> Any:
        """(alphas, columns), or (alphas, outputs, columns); SciPy sparse if large and mostly zero."""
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
        parts = {name: getattr(self, name)[order] for name in _BY_ALPHA}
        stable = {
            new: self.stable[old] for new, old in enumerate(order.tolist()) if old in self.stable
        }
        return Path(**(self._fields() | parts | {"stable": stable, "gradients": None}))

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @staticmethod
    def join(paths: Sequence["Path"], targets: bool = False) -> "Path":
        """Paths end to end; or side by side, when each is for one of several ``targets``."""
        columns = np.unique(np.concatenate([path.columns for path in paths]))
        widened = [np.zeros((*path.packed.shape[:2], len(columns))) for path in paths]
        for path, packed in zip(paths, widened, strict=True):
            packed[..., np.searchsorted(columns, path.columns)] = path.packed
        fields = paths[0]._fields() | {
            "columns": columns,
            "gradients": None,
            "packed": np.concatenate(widened, axis=int(targets)),
            "levels": np.concatenate([path.levels for path in paths], axis=int(targets)),
            "engine": "; ".join(dict.fromkeys(path.engine for path in paths)),
            "passes": sum(path.passes for path in paths),
            "rank": next((path.rank for path in paths if path.rank is not None), None),
            "problems": list(dict.fromkeys(text for path in paths for text in path.problems)),
        }
        if targets:
            fields["gaps"] = np.max([path.gaps for path in paths], axis=0)
            fields["converged"] = np.all([path.converged for path in paths], axis=0)
            return Path(**fields | {"has_outputs": True, "stable": _stack_stable(paths)})
        for name in ("alphas", "gaps", "converged", "steps"):
            fields[name] = np.concatenate([getattr(path, name) for path in paths])
        gradients = [path.gradients for path in paths if path.gradients is not None]
        if len(gradients) == len(paths):
            fields["gradients"] = np.vstack(gradients)
        starts = np.cumsum([0] + [len(path.alphas) for path in paths]).tolist()
        stable = {
            top + i: model
            for top, path in zip(starts, paths, strict=False)
            for i, model in path.stable.items()
        }
        return Path(**fields | {"stable": stable})


_BY_ALPHA = ("alphas", "gaps", "converged", "steps", "packed", "levels")


def _stack_stable(paths: Sequence[Path]) -> dict[int, LinearModel]:
    """Targets share their columns, so where all needed a stable basis it is the same one."""
    shared = set.intersection(*(set(path.stable) for path in paths))
    return {
        i: paths[0]
        .stable[i]
        ._replace(
            slopes=np.vstack([path.stable[i].slopes for path in paths]),
            intercepts=np.hstack([path.stable[i].intercepts for path in paths]),
        )
        for i in shared
    }
