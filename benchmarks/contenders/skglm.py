"""skglm."""

import skglm

from benchmarks.contenders.warm_starts import fit_each_alpha
from benchmarks.problem import Problem

arrange = Problem.by_columns


def prepare(problem, tolerance):
    model = skglm.ElasticNet if problem.family == "gaussian" else skglm.SparseLogisticRegression
    stopping = {} if tolerance is None else {"tol": tolerance, "max_iter": 1000}
    return (
        lambda: fit_each_alpha(model(l1_ratio=problem.l1_ratio, **stopping), problem),
        lambda answer: answer,
    )
