"""A problem described by a few numbers, built once and then kept on disk."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks import data
from benchmarks.install import PEERS
from benchmarks.problem import Problem

CACHE = PEERS / "cache"
PATH_LENGTH = 100
FOLDS = 10


@dataclass(frozen=True)
class Recipe:
    rows: int
    columns: int
    family: str = "gaussian"
    task: str = "single"
    l1_ratio: float = 0.0
    down_to: float = 0.0  # with an L1 part: the last penalty, as a share of the first
    strength: float = 1.0  # without: scikit-learn's Ridge alpha, or 1 / C
    terms: int = 0  # drawn for each sparse row; 0 is dense
    nonzeros: int = 30
    classes: int = 1
    correlation: float = 0.6
    balance: float = 0.5
    degree: int = 1
    levels: tuple[int, ...] = ()
    sorted_rows: bool = False
    precision: str = "float64"
    order: str = "C"
    published: str = ""  # the name of a reader in `data`, in place of synthetic rows
    seed: int = 0

    def folder(self):
        """The folder that holds this problem, which is built if it is not there yet."""
        folder = CACHE / hashlib.sha256(repr(self).encode()).hexdigest()[:12]
        if not (folder / "problem.json").exists():
            self.build().save(folder)
        return folder

    def build(self):
        rng = np.random.default_rng(self.seed)
        X, y, codes = (*getattr(data, self.published)(), None) if self.published else self.draw(rng)
        problem = Problem(X, y, self.family, self.task, self.l1_ratio, np.empty(0))
        first = first_alpha(problem) if self.l1_ratio else 0.0
        return replace(
            problem,
            alphas=self.alphas(first),
            first_alpha=first,
            degree=self.degree,
            folds=fold_numbers(problem) if self.task == "cv" else None,
            codes=codes,
            levels=np.array(self.levels) if self.levels else None,
        )

    def draw(self, rng):
        if self.terms:
            X = data.sparse_rows(rng, self.rows, self.columns, self.terms).astype(self.precision)
        else:
            X = data.dense_columns(rng, self.rows, self.columns, self.correlation)
        margins = data.true_margins(rng, X, self.nonzeros, self.classes)
        if self.degree > 1:
            margins += 0.2 * margins**2 - 0.05 * margins**3
        codes = [data.zipf_codes(rng, levels, self.rows) for levels in self.levels]
        for column, levels in zip(codes, self.levels, strict=True):
            margins += rng.normal(scale=0.25, size=(levels, self.classes))[column]
        y = data.outcome(rng, margins, self.family, self.balance)
        rows = np.argsort(y, kind="stable") if self.sorted_rows else slice(None)
        X = X[rows] if self.terms else np.asarray(X[rows], self.precision, self.order)
        return X, y[rows], np.column_stack(codes)[rows] if codes else None

    def alphas(self, first):
        if self.task == "leave-one-out":
            return np.geomspace(1e4, 1e-2, 25) / self.rows
        if self.task == "single":
            return np.array([first * self.down_to if self.l1_ratio else self.strength / self.rows])
        return first * np.geomspace(1, self.down_to, PATH_LENGTH)

    def describe(self):
        """The shape, and whatever is out of the ordinary."""
        usual = Recipe(self.rows, self.columns, seed=self.seed)
        unusual = [
            f"{name}={value}" for name, value in vars(self).items() if value != vars(usual)[name]
        ]
        return " ".join([f"{self.rows:,} x {self.columns:,}", *unusual])


def first_alpha(problem):
    """The smallest penalty at which every coefficient is zero."""
    targets = np.eye(problem.outputs)[problem.y.astype(int)] if problem.outputs > 1 else problem.y
    gradient = problem.X.T @ (targets - targets.mean(axis=0)) / problem.rows
    return float(np.abs(gradient).max() / problem.l1_ratio)


def fold_numbers(problem):
    """The folds that `cv=10` means to an estimator, for the peers that take them as numbers."""
    splitter = KFold(FOLDS) if problem.family == "gaussian" else StratifiedKFold(FOLDS)
    folds = np.empty(problem.rows, dtype=np.int32)
    for fold, (_, held_out) in enumerate(splitter.split(problem.X, problem.y)):
        folds[held_out] = fold
    return folds
