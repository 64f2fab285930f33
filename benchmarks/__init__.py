"""Benchmarks: `python -m benchmarks.install` once, then `python -m benchmarks.race`."""
