"""Small and medium problems drawn at random, to look for a shape on which a peer wins."""

from dataclasses import replace

import numpy as np

from benchmarks import workloads as named
from benchmarks.contenders import Contender
from benchmarks.recipes import Recipe

# The sizes of X, without and with an L1 penalty, at which the peers need about a second.
MOST_NUMBERS = {"gaussian": (3e7, 1.5e7), "binomial": (2e7, 8e6), "multinomial": (8e6, 4e5)}


def drawn_workload(seed, number):
    """The workload called `sweep-SEED-NUMBER`."""
    recipe = draw_recipe(np.random.default_rng([seed, number]))
    peers = peers_for(recipe)
    if recipe.precision == "float32":
        # In float32 a peer may never be accurate enough; glmnet always works in float64.
        python_peers = [peer for peer in peers if peer.library != "glmnet"]
        widened = [Contender(peer.library, **peer.options, widen=True) for peer in python_peers]
        peers = [*widened, *peers]
    return named.Workload(recipe, peers, must=1)


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_recipe(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    family = pick("gaussian", "gaussian", "binomial", "binomial", "multinomial")
    l1_ratio = pick(0.0, 0.0, 0.5, 1.0, 1.0)
    task = pick("single", "path") if l1_ratio else "single"
    smooth, selecting = MOST_NUMBERS[family]
    most = selecting if l1_ratio else smooth
    size = log_uniform(rng, most / 20, most)
    terms = pick(0, 0, round(log_uniform(rng, 10, 150)))
    if terms:
        rows = max(200, round(size / 4 / terms))
        columns = round(log_uniform(rng, 5 * terms, 30_000))
    else:
        rows = round(np.clip(np.sqrt(size * log_uniform(rng, 0.02, 2000)), 100, size / 5))
        columns = round(size / rows)
    recipe = Recipe(
        rows,
        columns,
        family,
        task,
        l1_ratio,
        terms=terms,
        nonzeros=pick(100, 500) if terms else pick(5, 30, 200),
        sorted_rows=pick(False, False, True),
        precision=pick("float64", "float64", "float32"),
        seed=int(rng.integers(2**31)),
    )
    if not terms:
        recipe = replace(recipe, correlation=pick(0.0, 0.6, 0.9, 0.97), order=pick("C", "F"))
    if family == "binomial":
        recipe = replace(recipe, balance=max(pick(0.5, 0.2, 0.02), round(15 / rows, 3)))
    if family == "multinomial":
        recipe = replace(recipe, classes=pick(3, 5))
    tall = not terms and rows > 100 * columns
    if l1_ratio:
        return replace(recipe, down_to=pick(1e-2, 1e-3) if tall else pick(0.1, 0.03))
    return replace(recipe, strength=pick(0.0, 1.0) if tall else pick(1.0, 10.0))


def peers_for(recipe):
    """The peers that can solve the recipe, leaving out those without a chance."""
    narrow = not recipe.terms and recipe.columns * recipe.classes < min(recipe.rows, 1000)
    if recipe.l1_ratio == 0:
        if recipe.family == "gaussian":
            iterative = Contender("scikit-learn", solver="sparse_cg")
            direct = [named.CHOLESKY, *([named.INTELEX] if narrow else [])]
            return [iterative] if recipe.terms else [*direct, iterative]
        iterative = [named.one_thread(named.NEWTON_CG), named.one_thread(named.SCIKIT_LEARN)]
        return [named.NEWTON, *iterative, named.INTELEX] if narrow else iterative
    if recipe.family == "multinomial":
        return [named.GLMNET] + [Contender("glmnet", steps=5)] * (recipe.task == "single")
    peers = [named.GLMNET, named.ADELIE, named.ADELIE_THREADED]
    if recipe.task == "single":
        peers += [Contender("adelie", steps=5), named.SKGLM]
    if recipe.family == "gaussian":
        peers.append(named.GRAM if narrow and recipe.task == "single" else named.SCIKIT_LEARN)
        peers += [named.CELER] * (recipe.task == "single")
    return peers
