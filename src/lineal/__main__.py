"""``python -m lineal``: the same as the ``lineal`` command."""

from lineal.cli import as_process

if __name__ == "__main__":
    raise SystemExit(as_process())
