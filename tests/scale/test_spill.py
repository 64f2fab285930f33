"""Rows move to disk when they outgrow their allowance, and do not stay in memory when read."""

import numpy as np
import polars as pl
import psutil

from lineal.data.partitions import Local
from lineal.tables.fitting.parts import Part
from tests.scale.samples import table


def test_values_stay_in_memory_until_they_outgrow_the_allowance():
    arrays = [np.full(1000, k) for k in range(3)]
    kept, spilled = Local.of(arrays, allowance=24_000), Local.of(arrays, allowance=23_999)
    assert (kept.spilled, spilled.spilled) == (False, True)
    assert kept.each(np.sum, doing="") == spilled.each(np.sum, doing="") == [0, 1000, 2000]


def test_a_scan_does_not_grow_the_resident_set():
    def resident_after_reading(array):
        assert array.min() == 1
        return psutil.Process().memory_info().rss

    parts = Local.of((np.ones(1 << 19) for _ in range(50)), allowance=0)  # 200 MB
    sizes = parts.each(resident_after_reading, doing="")
    assert max(sizes) - min(sizes) < 50 << 20


def test_every_kind_of_column_comes_back_as_it_went():
    frame = table().with_columns(pl.col("joined").cast(pl.Datetime), rich=pl.col("income") > 2e4)
    parts = Local.of([Part.of(frame), Part.of(frame.clear())], allowance=0)
    full, empty = parts.each(Part.frame, doing="")
    assert full.equals(frame)
    assert empty.schema == frame.schema
