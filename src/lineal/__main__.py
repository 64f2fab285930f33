"""``python -m lineal``: the same as the ``lineal`` command."""

from lineal.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
