"""celer, for least squares only: its logistic solver has no free intercept."""

import celer

from benchmarks.contenders.warm_starts import fit_each_alpha
from benchmarks.problem import Problem

arrange = Problem.by_columns


def prepare(problem, tolerance):
    stopping = {} if tolerance is None else {"tol": tolerance, "max_iter": 1000}
    return (
        lambda: fit_each_alpha(celer.ElasticNet(l1_ratio=problem.l1_ratio, **stopping), problem),
        lambda answer: answer,
    )
