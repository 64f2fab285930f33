"""Lost workers, bad partitions and interruptions: the same model, or one clear line."""

import os
import signal
import socket
import subprocess
import sys

import dask
import dask.array as da
import distributed
import numpy as np
import pandas as pd
import psutil
import pytest

import lineal
from lineal import InputError
from lineal.cli import main
from lineal.progress import listening
from tests.scale.samples import chunked, dask_frame, table, write_files

OPTIONS = {"target": "churn", "features": ["age", "city"], "alpha": 0.01}


def test_an_unreachable_scheduler(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("lineal.data.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:  # bound but not listening, so no other program can be there
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        command = ["fit", write_files(tmp_path, table()), "--target", "churn"]
        assert main([*command, "--scheduler", address]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert f"no Dask scheduler answers at {address!r}" in line


def test_the_local_cluster_listens_on_loopback_alone(client):
    pids = [os.getpid(), *client.run(os.getpid).values()]
    sockets = [one for pid in pids for one in psutil.Process(pid).net_connections()]
    assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
    assert client.scheduler.address.startswith("tls://")


@pytest.mark.parametrize("on_cluster", [False, True])
def test_bad_files_are_named(tmp_path, spill_folder, cluster, on_cluster):
    def fit(files):
        return lineal.fit(files, scheduler=cluster if on_cluster else None, **OPTIONS)

    files, last = write_files(tmp_path, table(), "parquet"), tmp_path / "5.parquet"
    whole = last.read_bytes()
    last.write_bytes(whole[:30] + bytes(1500) + whole[1530:])
    with pytest.raises(InputError, match=r"5\.parquet is a damaged"):
        fit(files)
    table().drop("age").write_parquet(last)
    with pytest.raises(InputError, match=r"5\.parquet lacks the column 'age'"):
        fit(files)
    table().write_csv(long := tmp_path / "long.csv")
    lines = long.read_text().splitlines(keepends=True)
    long.write_text("".join(lines + lines[1:] * 25) + "1,2\n")
    with pytest.raises(InputError, match=r"long\.csv, row 23402 .* has 2 cells"):
        fit(long)


def test_a_partition_that_cannot_be_computed(client):
    broken = da.from_delayed(dask.delayed(np.load)("no such file.npy"), (5, 2), float)
    with pytest.raises(InputError, match=r"a partition of X.*FileNotFoundError.*no such file"):
        lineal.Ridge().fit(da.concatenate([chunked(np.ones((900, 2))), broken]), np.ones(905))


def test_partitions_with_different_columns():
    import dask.dataframe as dd

    rows = table().to_pandas()
    pieces = [dask.delayed(rows), dask.delayed(rows.drop(columns="age"))]
    with pytest.raises(InputError, match="differ in 'age'"):
        lineal.fit(dd.from_delayed(pieces, rows[:0], verify_meta=False), **OPTIONS)
    with pytest.raises(InputError, match="is empty"):
        lineal.fit(dask_frame(pd.DataFrame({"x": [], "y": []}), [0, 0]), "y")


def test_ending_a_worker_during_a_fit_changes_nothing(tmp_path, cluster, client):
    files, ended = write_files(tmp_path, table()), []

    def end_a_worker(state):
        if state and state[0] == "fitting, pass 3" and not ended:
            holder = max((held := client.has_what()), key=lambda worker: len(held[worker]))
            ended.append(client.run(os.getpid)[holder])
            os.kill(ended[0], signal.SIGKILL)

    expected = lineal.fit(files, scheduler=cluster, **OPTIONS)
    with listening(end_a_worker), distributed.Client(cluster):
        found = lineal.fit(files, scheduler=cluster, **OPTIONS)
    assert ended
    assert not psutil.pid_exists(ended[0])
    assert found.describe() == expected.describe()


def test_the_spill_file_has_no_name_and_is_closed_after_the_fit(tmp_path, spill_folder):
    def open_spills():
        links = (f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd"))
        return [one for one in links if os.path.realpath(one).startswith(str(spill_folder))]

    def watch(state):
        seen.append((len(open_spills()), list(spill_folder.iterdir())))

    if not os.path.isdir("/proc/self/fd"):
        pytest.skip("open files cannot be listed here")
    seen = []
    with listening(watch):
        lineal.fit(write_files(tmp_path, table()), **OPTIONS)
    assert max(count for count, _ in seen) > 0
    assert not any(names for _, names in seen)
    assert open_spills() == []


def test_a_full_disk_names_the_folder_and_the_remedy(tmp_path, spill_folder, capsys):
    resource = pytest.importorskip("resource")
    files, limits = write_files(tmp_path, table()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        status = main(["fit", files, "--target", "churn"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    [line] = capsys.readouterr().err.splitlines()
    assert status == 1
    assert str(spill_folder) in line
    assert "set TMPDIR" in line


def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing(tmp_path, spill_folder, interruptible):
    pty = pytest.importorskip("pty")
    program = (
        "import sys, lineal.cli as cli; cli.progress._PATIENCE = cli.progress._INTERVAL = 0;"
        "sys.exit(cli.main())"
    )
    arguments = ["fit", write_files(tmp_path, table()), "--target", "plan", "--degree", "auto"]
    terminal, stderr = pty.openpty()
    command = [sys.executable, "-c", program, *arguments, "-o", tmp_path / "model.json"]
    with subprocess.Popen(command, stderr=stderr) as process, open(terminal, "rb", 0) as screen:
        os.close(stderr)
        shown = b""
        while b"fitting, pass 3" not in shown:
            shown += screen.read(4096)
        process.send_signal(signal.SIGINT)
        while b"interrupted" not in shown:
            shown += screen.read(4096)
    assert process.returncode == 1
    assert b"% reading" in shown
    assert b"Traceback" not in shown
    assert [*spill_folder.iterdir(), *tmp_path.glob("*.json")] == []
