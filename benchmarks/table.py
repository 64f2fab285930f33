"""A finished contest as plain data, and many of them as Markdown."""

import math
import os
import platform
import re
from pathlib import Path

import numpy as np

MEGABYTE = 1e6
LARGE = 500 * MEGABYTE  # past this, a dense fit may use a quarter of X's size beyond X


def summarise(contest):
    """Everything the tables need, with a line for each contender."""

    def brief(trial):
        return trial and {
            "tolerance": f"1e-{trial['digits']}" if trial["digits"] else "default",
            "seconds": trial["seconds"],
            "runs": len(trial["runs"]),
            "excess": excess if math.isfinite(excess := contest.excess(trial)) else None,
            "extra_peak_bytes": trial["memory"],
            "last_nonzeros": trial["nonzeros"],
            "chosen_penalty": chosen_penalty(trial),
        }

    problem, workload = contest.problem, contest.workload
    return {
        "workload": contest.name,
        "shape": f"{problem.rows:,} x {problem.X.shape[1]:,}",
        "recipe": workload.recipe.describe(),
        "dense_bytes": 0 if problem.sparse else problem.X.nbytes,
        "degree": problem.degree,
        "must": workload.must,
        "goal": workload.goal,
        "fastest_peer": contest.winner(),
        "contenders": {
            name: line
            | {
                "accurate": brief(contest.passing(name)),
                "default": brief(line["trials"].get("default")),
                "trials": [brief(trial) for trial in line["trials"].values()],
            }
            for name, line in contest.lines.items()
        },
    }


def chosen_penalty(trial):
    """The position of the penalty, where the answer was a single model."""
    given = np.flatnonzero(np.isfinite(trial["objectives"]))
    return int(given[0]) if len(given) == 1 else None


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def time_and_excess(trial):
    if not trial:
        return ["-", "-"]
    excess = "incomplete" if trial["excess"] is None else f"{trial['excess']:.0e}"
    return [f"{trial['seconds']:.3g}", excess.replace("0e+00", "0")]


def ours_and_theirs(result):
    lines = result["contenders"]
    return lines.get("lineal", {}), lines.get(result["fastest_peer"], {})


def speed_row(result):
    ours, peer = ours_and_theirs(result)
    peer_cells, ratio = ["none", "-", "-", "-"], "-"
    if peer:
        accurate, plain = peer["accurate"], result["contenders"].get(peer["library"], {})
        name = f"{result['fastest_peer']}, tolerance {accurate['tolerance']}"
        peer_cells = [name, f"{accurate['seconds']:.3g}", *time_and_excess(plain.get("default"))]
    if peer and ours.get("accurate"):
        times = peer["accurate"]["seconds"] / ours["accurate"]["seconds"]
        ratio = f"{times:.1f}x" + (" (missed)" if times < result["must"] else "")
        if peer["accurate"]["chosen_penalty"] not in (None, ours["accurate"]["chosen_penalty"]):
            ratio = "chose another penalty"
    elif ours:
        ratio = "failed" if "error" in ours else "-" if ours["accurate"] else "inaccurate"
    shape = result["recipe" if result["workload"].startswith("sweep") else "shape"]
    targets = [f"{result['must']}x", f"{result['goal']}x" if result["goal"] else "-"]
    ours_cells = time_and_excess(ours.get("default"))
    return [result["workload"], shape, *ours_cells, *peer_cells, ratio, *targets]


def memory_row(result):
    ours, peer = ours_and_theirs(result)
    used, theirs = [(line.get("accurate") or {}).get("extra_peak_bytes") for line in (ours, peer)]
    # For a polynomial, the peer expands first, and the limit is a tenth of what that takes.
    limit = theirs and theirs / 10 if result["degree"] > 1 else result["dense_bytes"] / 4
    sizes = [result["dense_bytes"], used, limit, theirs]
    cells = ["-" if size is None else f"{size / MEGABYTE:,.0f}" for size in sizes]
    missed = " (missed)" if used and limit and used > limit else ""
    return [result["workload"], cells[0], cells[1] + missed, *cells[2:]]


def machine(results):
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    lines = [line for result in results for line in result["contenders"].values()]
    kernels = sorted({kernel for line in lines for kernel in line.get("kernels", ())})
    versions = sorted(
        {f"{line['library']} {line['version']}" for line in lines if "version" in line}
    )
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores; "
        f"BLAS kernel {', '.join(kernels) or 'unknown'}; Python {platform.python_version()}; "
        f"{', '.join(versions)}."
    )


def report(results):
    header = ["Workload", "Rows x columns", "lineal (s)", "Excess", "Fastest peer", "Peer (s)"]
    header += ["At its defaults (s)", "Excess there", "Ratio", "Must", "Goal"]
    parts = [markdown(header, [speed_row(result) for result in results])]
    if large := [each for each in results if each["dense_bytes"] > LARGE or each["degree"] > 1]:
        header = ["Extra peak memory (MB)", "X", "lineal", "Limit", "Fastest peer"]
        parts.append(markdown(header, [memory_row(result) for result in large]))
    return "\n\n".join([*parts, machine(results)])
