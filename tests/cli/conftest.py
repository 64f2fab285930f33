import pytest

from lineal.cli import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run a command in this process, in an empty folder, and give what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def command(*words, status=0):
        assert main([str(word) for word in words]) == status
        return capsys.readouterr()

    return command
