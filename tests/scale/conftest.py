import signal

import pytest

from lineal.data.cluster import local_cluster

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback."""
    with local_cluster(workers=2) as started:
        yield started


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


@pytest.fixture
def spill_folder(tmp_path, monkeypatch):
    """Spill every row, into this folder."""
    folder = tmp_path / "spill"
    folder.mkdir()
    monkeypatch.setenv("LINEAL_RESIDENT_MB", "0")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture
def interruptible():
    """A shell's background jobs, and their children, start with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
