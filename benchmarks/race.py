"""Race lineal and its peers at equal accuracy, and print the table.

    python -m benchmarks.race                            every workload
    python -m benchmarks.race ols-tall --only lineal     against the peers' stored times
    python -m benchmarks.race --sweep 20 --seed 1        shapes drawn at random

Every answer is judged by one outside objective. A peer's time is that of its quickest setting
within 1e-6 (relative, at every penalty) of the best answer known; lineal runs at its defaults.
To profile a workload in your own process, `lineal_call("ols-tall")` gives the call that is timed.
"""

import argparse
import json
import re
import signal
import sys
from pathlib import Path

from benchmarks import table
from benchmarks.contenders import LIBRARIES
from benchmarks.contest import Contest
from benchmarks.data import PUBLIC_DATA
from benchmarks.problem import Problem
from benchmarks.processes import Processes
from benchmarks.recipes import CACHE
from benchmarks.sweep import drawn_workload
from benchmarks.workloads import WORKLOADS


def find_workload(name):
    if drawn := re.fullmatch(r"sweep-(\d+)-(\d+)", name):
        return drawn_workload(int(drawn[1]), int(drawn[2]))
    if name not in WORKLOADS:
        raise SystemExit(f"There is no workload {name!r}. Choose from: {', '.join(WORKLOADS)}.")
    return WORKLOADS[name]


def lineal_call(name):
    """The call of lineal that the race times on a workload, as a function of no arguments."""
    from benchmarks.contenders import ours

    return ours.prepare(Problem.load(find_workload(name).recipe.folder()))[0]


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.race",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    timed = parser.add_mutually_exclusive_group().add_argument
    timed("--only", action="append", choices=LIBRARIES, help="time this; recall the others")
    timed("--stored", action="store_true", help="time nothing; print the stored results")
    add("--sweep", type=int, default=0, metavar="N", help="race on N shapes drawn at random")
    add("--seed", type=int, default=0, help="which shapes the sweep draws")
    add("--json", type=Path, default=CACHE / "race.json", help="where every contender's line goes")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    drawn = [f"sweep-{arguments.seed}-{number}" for number in range(arguments.sweep)]
    workloads = {name: find_workload(name) for name in arguments.workloads + drawn or WORKLOADS}
    libraries = [] if arguments.stored else arguments.only or LIBRARIES
    results = []
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workers are stopped too
    with Processes() as processes:
        for name, workload in workloads.items():
            if workload.recipe.published and not PUBLIC_DATA.exists():
                print(f"{name}: skipped; set LINEAL_PUBLIC_DATA to its folder", file=sys.stderr)
                continue
            contest = Contest(name, workload, processes)
            contest.run(libraries)
            results.append(table.summarise(contest))
    print(table.report(results))
    if arguments.only or arguments.stored:
        print("\nSome of these times are recalled from an earlier run.")
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
