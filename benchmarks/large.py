"""Past one machine's memory: a streamed table's time and peak memory, and Dask beside dask-ml.

python -m benchmarks.large stream [--rows 10000000] [--format parquet] [--folder DIR]
python -m benchmarks.large cluster [--rows 5000000]
python -m benchmarks.large peer [--rows 1000000] [--solvers lbfgs,newton,admm]

`stream` writes a tenth of the rows and then all of them, and needs three times their size on disk.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.install import PROGRAMS, PROJECT, install_python

COLUMNS = 100
CHUNK_ROWS = 250_000
FILES = 10
SLOPES = np.random.default_rng(0).normal(size=COLUMNS) / 8


def chunk(index, rows):
    """Correlated columns, and the signal that the targets are drawn around."""
    random = np.random.default_rng([1, index])
    X = random.standard_normal((rows, COLUMNS))
    X += 0.5 * random.standard_normal((rows, 1))
    return X, X @ SLOPES - 1 + random.logistic(size=rows)


def write_files(folder, rows, kind):
    import polars as pl

    for index in range(FILES):
        X, signal = chunk(index, rows // FILES)
        frame = pl.DataFrame(X.round(4, out=X), schema=[f"x{j}" for j in range(COLUMNS)])
        frame = frame.with_columns(amount=signal.round(4), bought=(signal > 0).astype(np.int8))
        options = {"row_group_size": 100_000, "compression": "lz4"} if kind == "parquet" else {}
        getattr(frame, f"write_{kind}")(folder / f"{index}.{kind}", **options)


def measured(*arguments):
    """The seconds and peak resident gigabytes of one command, as a whole process."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "lineal", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"lineal {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def stream(options):
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder, rows = Path(name), options.rows or 10_000_000
        # In another process, because a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_files, args=(folder, rows, options.format))
        writer.start()
        writer.join()
        model = folder / "model.json"
        print("| Command | Rows | GB as float64 | Seconds | Peak GB |\n|---|--:|--:|--:|--:|")
        for files, count in [("0", rows // FILES), ("*", rows)]:
            data = folder / f"{files}.{options.format}"
            commands = {
                "fit, least squares": ["fit", data, "--target", "amount", "--drop", "bought"],
                "fit, logistic": [
                    "fit",
                    data,
                    "--target",
                    "bought",
                    "--drop",
                    "amount",
                    "-o",
                    model,
                ],
                "predict": ["predict", model, data],
                "evaluate": ["evaluate", model, data],
            }
            for title, arguments in commands.items():
                seconds, peak = measured(*arguments)
                size = 8 * count * (COLUMNS + 1) / 1e9
                print(
                    f"| {title} | {count:,} | {size:.2f} | {seconds:.1f} | {peak:.2f} |", flush=True
                )


def labelled_chunk(index):
    X, signal = chunk(index, CHUNK_ROWS)
    return X, (signal > 0).astype(np.float64)


def lazy_problem(rows):
    """X and y, computed and held by the workers."""
    import dask
    import dask.array as da
    import distributed

    pairs = [dask.delayed(labelled_chunk, nout=2)(index) for index in range(rows // CHUNK_ROWS)]
    X = da.concatenate([da.from_delayed(X, (CHUNK_ROWS, COLUMNS), float) for X, _ in pairs])
    y = da.concatenate([da.from_delayed(y, (CHUNK_ROWS,), float) for _, y in pairs])
    X, y = dask.persist(X, y)
    distributed.wait([X, y])
    return X, y


def objective(X, y, model):
    """That of LogisticRegression(C=1), over the number of rows."""
    coef = np.ravel(model.coef_)
    margins = X @ coef + float(np.ravel(model.intercept_)[0])
    loss = (np.logaddexp(0, margins) - y * margins).mean()
    return float(loss) + coef @ coef / 2 / len(y)


def timed(fit, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        model = fit()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), model


def two_workers():
    import distributed

    place = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    return distributed.Client(
        n_workers=2,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **place,
    )


def ours_on(X, y):
    import lineal

    lineal.LogisticRegression().fit(X, y)  # imports, here and on the workers
    return timed(lambda: lineal.LogisticRegression().fit(X, y), 3)


def cluster(options):
    with two_workers():
        X, y = lazy_problem(options.rows or 5_000_000)
        lazy_seconds, lazy_model = ours_on(X, y)
        whole, y = np.empty(X.shape), y.compute()
        for index, block in enumerate(X.blocks):
            whole[index * CHUNK_ROWS : (index + 1) * CHUNK_ROWS] = block.compute()
    seconds, model = ours_on(whole, y)
    excess = objective(whole, y, lazy_model) / objective(whole, y, model) - 1
    print(
        f"{len(y):,} x {COLUMNS}: {seconds:.2f} s in memory ({model.n_passes_} passes), "
        f"{lazy_seconds:.2f} s on two workers ({lazy_model.n_passes_} passes), "
        f"{lazy_seconds / seconds:.2f} times as long; objectives differ by {excess:.1e}"
    )


def peer(options):
    """Each library has its own environment, and so starts the same cluster for itself."""
    rows = options.rows or 1_000_000
    if not PROGRAMS["dask-ml"].exists():
        install_python("dask-ml")
    with two_workers():
        X, y = lazy_problem(rows)
        ours, model = ours_on(X, y)
        best = objective(X, y, model)
    print("| Solver | Seconds | Excess objective | Times lineal's |\n|---|--:|--:|--:|")
    print(f"| lineal | {ours:.2f} | | |", flush=True)
    command = [
        "-m",
        "benchmarks.large",
        "dask-ml",
        "--rows",
        str(rows),
        "--solvers",
        options.solvers,
    ]
    with subprocess.Popen(
        [PROGRAMS["dask-ml"], *command], cwd=PROJECT, stdout=subprocess.PIPE
    ) as run:
        for solver, seconds, value in map(json.loads, run.stdout):
            figures = f"{seconds:.2f} | {value / best - 1:.1e} | {seconds / ours:.1f}"
            print(f"| dask-ml {solver} | {figures} |", flush=True)


def dask_ml(options):
    from dask_ml.linear_model import LogisticRegression

    with two_workers():
        X, y = lazy_problem(options.rows)
        for solver in options.solvers.split(","):
            LogisticRegression(solver=solver, max_iter=1).fit(X[::500], y[::500])
            fit = LogisticRegression(solver=solver).fit
            seconds, model = timed(lambda fit=fit: fit(X, y), 1)
            print(json.dumps([solver, seconds, objective(X, y, model)]), flush=True)


if __name__ == "__main__":
    jobs = {"stream": stream, "cluster": cluster, "peer": peer, "dask-ml": dask_ml}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--folder", help="where to write the table")
    parser.add_argument("--solvers", default="lbfgs,newton,admm,proximal_grad,gradient_descent")
    parsed = parser.parse_args()
    jobs[parsed.job](parsed)
