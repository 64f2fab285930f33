"""One problem as every contender receives it, and its form on disk.

The peers' environments import this module, so it needs only NumPy (1 or 2) and SciPy.
"""

import json
from dataclasses import dataclass, fields, replace

import numpy as np
import scipy.sparse

SPARSE_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Problem:
    """Minimise mean(loss) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2)."""

    X: object
    y: np.ndarray
    family: str
    task: str  # "single", "path", "cv" or "leave-one-out"
    l1_ratio: float
    alphas: np.ndarray  # falling
    first_alpha: float = 0.0  # the smallest penalty that selects nothing, where there is one
    degree: int = 1
    folds: np.ndarray | None = None
    codes: np.ndarray | None = None  # categorical columns; their levels follow X's columns
    levels: np.ndarray | None = None

    @property
    def rows(self):
        return self.X.shape[0]

    @property
    def sparse(self):
        return scipy.sparse.issparse(self.X)

    @property
    def outputs(self):
        return int(self.y.max()) + 1 if self.family == "multinomial" else 1

    @property
    def fold_count(self):
        return int(self.folds.max()) + 1

    def nearest(self, alpha):
        """The position of a chosen penalty among `alphas`."""
        return int(np.argmin(np.abs(np.log(self.alphas / alpha))))

    def by_columns(self):
        """The same problem in Fortran order or CSC, as coordinate descent likes it."""
        return replace(self, X=self.X.tocsc() if self.sparse else np.asfortranarray(self.X))

    def by_rows(self):
        return self if self.sparse else replace(self, X=np.ascontiguousarray(self.X))

    def one_hot(self):
        """X beside an indicator column for every level, as CSR."""
        ones, starts = np.ones(self.rows), np.arange(self.rows + 1)
        blocks = [
            scipy.sparse.csr_matrix((ones, codes, starts), shape=(self.rows, levels))
            for codes, levels in zip(self.codes.T, self.levels, strict=True)
        ]
        return scipy.sparse.hstack([scipy.sparse.csr_matrix(self.X), *blocks], format="csr")

    def thumbnail(self):
        """A tiny problem of the same kind, on which to load and compile a contender's code."""
        rows = np.arange(min(self.rows, 200))
        return replace(
            self,
            X=self.X[: len(rows), :5].copy(),
            y=(rows % max(self.outputs, 2)).astype(float),
            folds=None if self.folds is None else rows * self.fold_count // len(rows),
            codes=None if self.codes is None else self.codes[rows] % 2,
            levels=None if self.levels is None else np.full_like(self.levels, 2),
        )

    def save(self, folder):
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.sparse:
            values |= {part: getattr(self.X, part) for part in SPARSE_PARTS}
            del values["X"]
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        folder.mkdir(parents=True, exist_ok=True)
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array)
        rest = {name: value for name, value in values.items() if name not in arrays}
        # Written last: its presence says that the folder is complete.
        (folder / "problem.json").write_text(json.dumps(rest | {"shape": self.X.shape}))

    @classmethod
    def load(cls, folder, mapped=False):
        """Read a saved problem; contenders get ordinary arrays, copied out of the mapping."""
        values = json.loads((folder / "problem.json").read_text())
        shape = values.pop("shape")
        for file in folder.glob("*.npy"):
            array = np.load(file, mmap_mode="r")
            values[file.stem] = np.asarray(array) if mapped else np.array(array)
        if "X" not in values:
            parts = tuple(values.pop(part) for part in SPARSE_PARTS)
            values["X"] = scipy.sparse.csr_matrix(parts, shape=shape)
        return cls(**values)


@dataclass(frozen=True)
class Answer:
    """Models for some of a problem's penalties."""

    positions: np.ndarray  # (models,), into the problem's alphas
    intercepts: np.ndarray  # (models, outputs)
    coefs: np.ndarray  # (models, outputs, columns)

    def save(self, file):
        """Bare float64, which R can write too: a count, then the three arrays."""
        parts = [len(self.positions), self.positions, self.intercepts, self.coefs]
        np.concatenate([np.ravel(part) for part in parts], dtype=float).tofile(file)

    @classmethod
    def load(cls, file, outputs):
        numbers = np.fromfile(file)
        models = int(numbers[0])
        positions, intercepts, coefs = np.split(numbers[1:], [models, models * (1 + outputs)])
        return cls(
            positions.astype(int),
            intercepts.reshape(models, outputs),
            coefs.reshape(models, outputs, -1),
        )

    @classmethod
    def along(cls, intercepts, coefs):
        """The models of the first `len(intercepts)` penalties."""
        coefs = coefs.toarray() if scipy.sparse.issparse(coefs) else coefs
        return cls(np.arange(len(intercepts)), intercepts, coefs)

    @classmethod
    def of(cls, estimator, position=0):
        return cls([position], estimator.intercept_, estimator.coef_)
