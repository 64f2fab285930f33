import pytest

from lineal.tables.reading import cells


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, exactly, and give its path."""

    def write(content, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def small_batches(monkeypatch):
    """Make a few kilobytes behave as gigabytes do."""
    monkeypatch.setattr(cells, "BATCH_BYTES", 2048)
