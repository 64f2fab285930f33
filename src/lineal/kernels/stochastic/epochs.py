"""The loop over epochs, and the rule that ends it."""

import numpy as np

from lineal.arrays import Array
from lineal.kernels.compiling import kernel
from lineal.kernels.stochastic.pacing import renewal, set_rates, size_steps
from lineal.kernels.stochastic.rows import Stored, shuffle, typical_error
from lineal.kernels.stochastic.state import (
    DIVERGED,
    EXHAUSTED,
    RUNNING,
    SIZED,
    STALLED,
    Facts,
    Model,
    Plan,
    Run,
    Tables,
)
from lineal.kernels.stochastic.sweep import sweep
from lineal.kernels.stochastic.tables import load, store

_SMALLEST_RATE = 1e-6  # where the adaptive schedule ends


@kernel
def judge(plan: Plan, run: Run, value: float) -> None:
    """Decide whether to go on, after an epoch that ended with this value. Lower is better."""
    helped = np.isnan(run.tol) or value <= run.best - run.tol
    run.setbacks, run.best = 0 if helped else run.setbacks + 1, min(run.best, value)
    if run.setbacks >= plan.patience:
        if not plan.adaptive or plan.eta0 * run.slowing <= _SMALLEST_RATE:
            run.status = STALLED
        run.setbacks, run.slowing = 0, run.slowing / 5
    if run.status == RUNNING and run.epoch >= plan.max_iter:
        run.status = EXHAUSTED


@kernel
def advance(
    plan: Plan,
    run: Run,
    facts: Facts,
    model: Model,
    tables: Tables,
    rows: Stored,
    chosen: Array,
    probe: Stored,
    sample: Array,
    epochs: int,
) -> None:
    """Take at most so many epochs on the chosen rows, or the next piece of one if they are fewer.

    The ``sample`` of ``probe`` shows the residuals' size. A crowded plan stops once each epoch's
    steps are SIZED, and goes on when the call is repeated.
    """
    width, order = rows.dense.shape[1], tables.order[: len(chosen)]
    for _ in range(epochs):
        if run.done == 0 and run.status == RUNNING and plan.preconditioned:
            if plan.gauged:
                error = typical_error(probe, sample, facts.places, model.x)
                run.error += (renewal(plan.length) if run.error else 1.0) * (error - run.error)
                run.unit = max(run.unit, run.error)
            size_steps(plan, run, facts, tables.sizes)
            if plan.crowded:
                run.status = SIZED
                return
        if run.done == 0:
            run.status = RUNNING
            set_rates(plan, run, facts.penalty, tables.sizes, tables.rates)
            load(plan, run, width, facts, model, tables)
        if plan.shuffle:
            shuffle(chosen, run.seed, run.seen + run.done, order)
        sweep(plan, run, rows, order if plan.shuffle else chosen, tables)
        if run.done < plan.length:
            return
        loss = run.value / plan.length
        run.value = loss + store(plan, run, width, facts, model, tables)
        run.done, run.seen, run.epoch = 0, run.seen + plan.length, run.epoch + 1
        run.loss += renewal(plan.length) * (loss * run.rows / run.weight - run.loss)
        # A slope that is not finite spoils the intercept, even from a centre of zero.
        if not (loss < run.ceiling and np.isfinite(model.x[len(model.x) - 1])):
            run.status = DIVERGED
        elif not plan.scored:
            judge(plan, run, run.value)
        if run.status != RUNNING:
            return
