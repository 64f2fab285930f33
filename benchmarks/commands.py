"""Time each command as a whole process, beside a pandas and scikit-learn script for the job.

The job `calls` then times loading, predicting and reading within one process.

python -m benchmarks.commands [--rows 1000000] [--repeats 9] [--only fit-large,predict-large]
"""

import argparse
import compileall
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
CREDIT = PROJECT / "examples" / "credit.csv"
LINEAL = [sys.executable, "-m", "lineal"]
SCRIPT = [sys.executable, PROJECT / "benchmarks" / "commands_peer.py"]
IMPORT = [sys.executable, "-c", "import sklearn.linear_model"]
CALLS = [sys.executable, PROJECT / "benchmarks" / "commands_calls.py"]
ENOUGH_SECONDS = 3  # A command that has taken this long in all is not run again.


def write_table(path, rows):
    """Twelve numbers (three with gaps), six categories, an identifier and two targets."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    shared, signal, columns = random.normal(size=rows), np.zeros(rows), {"id": np.arange(rows)}
    for j in range(12):
        values = 0.5 * shared + random.normal(size=rows)
        signal += (-0.8) ** j * 0.6 * values
        gaps = random.random(rows) < (0.05 if j % 4 == 0 else 0)
        columns[f"x{j}"] = np.where(gaps, np.nan, np.round((values + j) * 10 ** (j % 4), 3))
    for j, levels in enumerate([2, 3, 5, 8, 20, 50]):
        codes = (levels * random.random(rows) ** 2).astype(int)
        signal += random.normal(0, 0.4, levels)[codes]
        columns[f"c{j}"] = pl.Series([f"level {k}" for k in range(levels)]).gather(codes)
    columns["churn"] = np.where(signal + random.logistic(size=rows) > 1.5, "yes", "no")
    columns["spend"] = np.round(100 + 10 * (signal + random.normal(size=rows)), 2)
    pl.DataFrame(columns).fill_nan(None).write_csv(path)


def write_wide_table(path):
    """1,500 rows of 2,000 numbers, ten of which matter."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 2000)).round(4)
    pl.DataFrame(X).with_columns(y=X[:, :10].sum(axis=1) + random.normal(size=1500)).write_csv(path)


def jobs(folder):
    """For each job: lineal's command, the command it is compared with, and the speed-up wanted."""

    def fit(name, data, target, drop, wanted, search="ridge"):
        ours = ["fit", data, "--target", target, "--json", "-o", folder / f"{name}.json"]
        ours += ["--drop", ",".join(drop), *["--degree", "auto"] * (search == "degree")]
        theirs = ["fit", data, target, folder / f"{name}.joblib", search, *drop]
        return LINEAL + ours, SCRIPT + theirs, wanted

    def predict(name, data):
        return [*LINEAL, "predict", folder / f"{name}.json", data, "-o", folder / "scored.csv"]

    large, model, pipeline = folder / "large.csv", folder / "demo.json", folder / "demo.joblib"
    return {
        "help": ([*LINEAL, "--help"], IMPORT, 4),
        "fit-demo": fit("demo", CREDIT, "Status", [], 2),
        "predict-small": (predict("demo", CREDIT), IMPORT, 2),
        "evaluate": (
            [*LINEAL, "evaluate", model, CREDIT],
            [*SCRIPT, "evaluate", pipeline, CREDIT, "Status"],
            2,
        ),
        "show": ([*LINEAL, "show", model], [*SCRIPT, "show", pipeline], 2),
        "export": ([*LINEAL, "export", model, "--sql", "postgres"], IMPORT, 2),
        "fit-degree-auto": fit("degree", CREDIT, "Status", [], 1, "degree"),
        "fit-wide": fit("wide", folder / "wide.csv", "y", [], 1, "lasso"),
        "fit-large": fit("large", large, "churn", ["id", "spend"], 5),
        "fit-large-numeric": fit("numeric", large, "spend", ["id", "churn"], 5),
        "predict-large": (
            predict("large", large),
            [*SCRIPT, "predict", folder / "large.joblib", large, folder / "theirs.csv"],
            2,
        ),
    }


def measure(command):
    """Seconds, peak megabytes and the held-out score, if the command prints one."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    scores = json.loads(printed)["heldout"] if printed.startswith(b"{") else {}
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return seconds, megabytes, next(iter(scores.values()), None)


def race(name, ours, theirs, wanted, repeats):
    runs, seconds, cells = ([], []), [], []
    for _ in range(repeats):
        for side, command in zip(runs, (ours, theirs), strict=True):
            if sum(run[0] for run in side) < ENOUGH_SECONDS:
                side.append(measure(command))
    for side in runs:
        times, memory, scores = zip(*side, strict=True)
        seconds.append(statistics.median(times))
        score = "" if scores[0] is None else f", score {scores[0]:.4f}"
        cells.append(f"{seconds[-1]:.2f} s, {max(memory):,.0f} MB{score}")
    peer = "import sklearn.linear_model" if theirs is IMPORT else "script"
    return (
        f"| {name} | {cells[0]} | {peer}: {cells[1]} | {seconds[1] / seconds[0]:.1f}x | {wanted}x |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument(
        "--only", help="comma-separated jobs; one that reads a model needs its fit job"
    )
    parser.add_argument("--folder", type=Path, help="keep the table and the models here")
    arguments = parser.parse_args()
    compileall.compile_dir(PROJECT / "src", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        known = jobs(folder)
        names = arguments.only.split(",") if arguments.only else [*known, "calls"]
        # In another process, since a child's peak memory starts from its parent's.
        with multiprocessing.Pool(1) as pool:
            if any("large" in name for name in names) and not (folder / "large.csv").exists():
                pool.apply(write_table, (folder / "large.csv", arguments.rows))
            pool.apply(write_wide_table, (folder / "wide.csv",))
        print("| Job | lineal | Compared with | Speed-up | Target |\n|---|---|---|---|---|")
        for name in names:
            if name == "calls":
                subprocess.run([*CALLS, folder], check=True)
                continue
            measure(known[name][0])  # compiles the solvers, and brings the file into the page cache
            print(race(name, *known[name], arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
