"""Why a run ended far from the optimum. Each remedy is tried before it is recommended."""

from typing import Literal, NamedTuple, TypeAlias

from lineal.arrays import Floats
from lineal.solvers.textbook.cost import Cost
from lineal.solvers.textbook.methods import RATED, Pace
from lineal.solvers.textbook.watch import Watch, safe_rate

Cause: TypeAlias = Literal["rate", "scaling", "noise", "correlation", "steps", "optimum"]

# The gaps below which a run has arrived for every practical purpose.
_NEAR, _NEAR_FOR_SGD = 1e-3, 1e-2
_HELPS = 0.1  # a remedy leaves at most this share of the gap
_CORRELATED = 100  # steps; with uncorrelated standardised columns, a few dozen are enough


class Diagnosis(NamedTuple):
    cause: Cause
    message: str


def diagnose(run: Watch) -> Diagnosis | None:
    cost, steps = run.cost, len(run.costs) - 1
    if cost.optimum.problems:
        return Diagnosis("optimum", cost.optimum.problems[0])
    near = _NEAR_FOR_SGD if run.method == "sgd" else _NEAR
    if run.gap <= max(near, run.tol or 0.0) or not run.max_iter:
        return None
    cause, remedy = _cause(run, near)
    excess = f"{run.gap:.1%} above" if run.gap < 10 else f"{1 + run.gap:.3g} times"
    return Diagnosis(cause, f"after {steps:,} steps the cost is {excess} its minimum; {remedy}")


def _cause(run: Watch, near: float) -> tuple[Cause, str]:
    cost, pace, start = run.cost, run.pace, run.cost.to_raw(run.kept[0])
    rated, enough = run.method in RATED, max(near, _HELPS * run.gap)
    safe = safe_rate(cost, pace.batch_size) if rated else 0.0
    own = run.gap
    if rated and (pace.rate != safe or (run.method == "sgd" and not pace.decays)):
        own = _trial(run, cost, start, near)
    if own <= near:
        return _blame_rate(run, safe)
    if cost.scale != "standard":
        scaled = cost.rescaled("standard")
        if _trial(run, scaled, start, near) <= max(near, _HELPS * min(own, run.gap)):
            rate = f" with a rate of {safe_rate(scaled, pace.batch_size):g}" if rated else ""
            return "scaling", f"the scaling is the cause: scale by z-score (standard){rate}"
    if own <= enough:
        return _blame_rate(run, safe)
    if rated and run.max_iter >= _CORRELATED:
        return "correlation", (
            "neither the rate nor the scaling is the cause, but a long, narrow valley, as "
            "correlated columns or well-separated classes make: use newton, or take more steps"
        )
    return "steps", "neither the rate nor the scaling is the cause: take more steps"


def _blame_rate(run: Watch, safe: float) -> tuple[Cause, str]:
    if run.method == "sgd" and run.pace.rate > safe / 10 and _bounces(run):
        return "noise", (
            "a constant rate keeps SGD bouncing around it: lower the rate, use larger batches, "
            "or leave the rate out to have it decay"
        )
    size = "small" if run.pace.rate < safe else "large"
    return "rate", f"the learning rate is too {size}: use {safe:g}"


def _bounces(run: Watch) -> bool:
    later = run.costs[len(run.costs) // 2 :]
    return later != sorted(later, reverse=True)


def _trial(run: Watch, cost: Cost, start: Floats, near: float) -> float:
    """The gap that the same method reaches on this cost, in as many steps at the automatic rate."""
    size = run.pace.batch_size
    rate = safe_rate(cost, size) if run.method in RATED else 0.0
    pace = Pace(rate, True, size, run.pace.seed)
    return Watch(cost, run.method, pace, run.max_iter, near).follow(cost.from_raw(start)).gap
