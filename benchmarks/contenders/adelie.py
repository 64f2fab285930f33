"""adelie."""

import adelie
import numpy as np

from benchmarks.problem import Answer, Problem

arrange = Problem.by_columns


def prepare(problem, tolerance, threads=1, steps=1):
    """`steps` reaches a single penalty by a short path, which is often quicker."""
    options = {"alpha": problem.l1_ratio, "n_threads": threads, "progress_bar": False}
    if tolerance is not None:
        options |= {"tol": tolerance, "irls_tol": tolerance, "max_iters": 10_000_000}
    alphas = problem.alphas
    if steps > 1:
        alphas = np.geomspace(problem.first_alpha, alphas[0], steps)

    def fit():
        X, loss = problem.X, loss_of(problem)
        if problem.sparse:
            X = adelie.matrix.sparse(X, n_threads=threads)
        if problem.task == "cv":
            ratio = alphas[-1] / alphas[0]
            adelie.cv_grpnet(X, loss, min_ratio=ratio, n_folds=problem.fold_count, **options)
        return adelie.grpnet(X, loss, lmda_path=alphas, early_exit=False, **options)

    def read(state):
        return Answer.along(state.intercepts[steps - 1 :], state.betas[steps - 1 :])

    return fit, read


def loss_of(problem):
    """Multinomial is left out: adelie penalises each column's classes as one group."""
    loss = {"gaussian": adelie.glm.gaussian, "binomial": adelie.glm.binomial}[problem.family]
    return loss(problem.y.astype(problem.X.dtype))
