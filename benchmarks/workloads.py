"""The named workloads, each with the peers that have a chance at it, likeliest winner first."""

from dataclasses import dataclass, replace

from benchmarks.contenders import Contender
from benchmarks.recipes import Recipe


@dataclass(frozen=True)
class Workload:
    recipe: Recipe
    peers: list[Contender]
    must: float = 2  # the least acceptable ratio of the fastest peer's time to lineal's
    goal: float | None = None


SCIKIT_LEARN = Contender("scikit-learn")
NEWTON = Contender("scikit-learn", solver="newton-cholesky")
NEWTON_CG = Contender("scikit-learn", solver="newton-cg")
CHOLESKY = Contender("scikit-learn", solver="cholesky")
GRAM = Contender("scikit-learn", precompute=True)
INTELEX = Contender("intelex")
GLUM = Contender("glum")
SKGLM = Contender("skglm")
CELER = Contender("celer")
ADELIE = Contender("adelie")
ADELIE_THREADED = Contender("adelie", threads=2)
GLMNET = Contender("glmnet")


def one_thread(contender):
    """NumPy's and SciPy's BLAS pools get in each other's way, so one thread is often faster."""
    return Contender(contender.library, **contender.options, blas_threads=1)


def lasso(rows, columns, down_to, family="gaussian", task="path", **rest):
    return Recipe(rows, columns, family, task, l1_ratio=1.0, down_to=down_to, **rest)


TALL = Recipe(1_000_000, 100)
TEXT = {"terms": 75, "nonzeros": 500}
PATH_PEERS = [ADELIE_THREADED, ADELIE, GLMNET]

WORKLOADS = {
    "ols-tall": Workload(replace(TALL, strength=0.0), [INTELEX, CHOLESKY], 2, 4),
    "ridge-tall": Workload(TALL, [INTELEX, SCIKIT_LEARN], 2, 4),
    "lasso-path-tall": Workload(lasso(200_000, 200, 1e-3), [SCIKIT_LEARN, GLMNET], 2, 4),
    "lasso-cv-tall": Workload(
        lasso(200_000, 200, 1e-3, task="cv"),
        [Contender("scikit-learn", n_jobs=2, blas_threads=1)],
        must=30,
        goal=80,
    ),
    "logit-l2-tall": Workload(
        replace(TALL, family="binomial"),
        [NEWTON, one_thread(SCIKIT_LEARN), INTELEX],
        must=8,
        goal=20,
    ),
    "logit-l1-path-tall": Workload(lasso(50_000, 200, 1e-3, "binomial"), PATH_PEERS, 3, 12),
    "logit-l1-cv": Workload(
        lasso(20_000, 100, 1e-3, "binomial", "cv"),
        [Contender("glmnet", threads=2), GLMNET, ADELIE_THREADED],
        must=5,
        goal=25,
    ),
    "lasso-path-wide": Workload(lasso(500, 20_000, 1e-2), PATH_PEERS, 4, 12),
    "logit-l1-path-wide": Workload(lasso(500, 20_000, 1e-2, "binomial"), PATH_PEERS, 2, 6),
    "lasso-path-sparse": Workload(lasso(20_000, 50_000, 3e-2, **TEXT), [GLMNET, ADELIE], 3, 10),
    "logit-l2-sparse": Workload(
        Recipe(200_000, 100_000, "binomial", terms=75, nonzeros=2000),
        [one_thread(NEWTON_CG), NEWTON_CG],
        must=3,
        goal=8,
    ),
    "softmax-l2": Workload(
        Recipe(60_000, 200, "multinomial", classes=10),
        [NEWTON_CG, one_thread(SCIKIT_LEARN), INTELEX],
        must=3,
        goal=8,
    ),
    "logit-small": Workload(
        Recipe(500, 20, "binomial"), [NEWTON, one_thread(NEWTON), GLMNET, ADELIE], 2, 4
    ),
    "ridge-cubic": Workload(Recipe(200_000, 15, degree=3), [SCIKIT_LEARN, INTELEX]),
    "logit-categorical": Workload(
        Recipe(1_000_000, 10, "binomial", levels=(10, 50, 200, 500, 2000)), [GLUM, NEWTON_CG]
    ),
    "ridge-loo": Workload(Recipe(100_000, 200, task="leave-one-out"), [SCIKIT_LEARN]),
    "lasso-square": Workload(
        lasso(5000, 5000, 1e-2, task="single"),
        [SKGLM, CELER, Contender("adelie", threads=2, steps=5)],
    ),
    "enet-path-square": Workload(
        replace(lasso(5000, 5000, 1e-2), l1_ratio=0.5), [GLMNET, ADELIE_THREADED]
    ),
    "softmax-l1-path": Workload(lasso(5000, 100, 1e-2, "multinomial", classes=5), [GLMNET]),
    "logit-l1-path-sparse": Workload(
        lasso(20_000, 50_000, 1e-2, "binomial", **TEXT), [GLMNET, ADELIE]
    ),
    "khan-l1-path": Workload(lasso(83, 2308, 1e-2, "multinomial", published="khan"), [GLMNET]),
    "reuters-l1-path": Workload(
        lasso(7770, 8315, 1e-2, "binomial", published="reuters"), PATH_PEERS
    ),
    "reuters-l2": Workload(
        Recipe(7770, 8315, "binomial", published="reuters"),
        [one_thread(NEWTON_CG), one_thread(SCIKIT_LEARN)],
    ),
}
