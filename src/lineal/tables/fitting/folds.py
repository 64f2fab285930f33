"""Giving each row a fold, in ways that do not depend on how the rows are split into batches."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl

from lineal.arrays import Array
from lineal.data.partitions import Partitions
from lineal.errors import InputError
from lineal.tables.fitting.parts import Part
from lineal.tables.fitting.survey import MAX_DISTINCT, Counts, Moments
from lineal.tables.recipe import as_numbers, as_text, folded, look_up

TIME_BINS = 1 << 18

# Gives a batch's folds from (its rows, their strata, how many rows of each stratum came before).
Assign: TypeAlias = Callable[[pl.DataFrame, Array, Array], Array]


@dataclass(frozen=True)
class Dealer:
    """Deals each stratum's rows to the folds like cards, each round from a random fold.

    Fold sizes then differ by at most one, in each stratum and over all of them.
    """

    count: int
    strata: list[int]
    seed: int

    def __call__(self, frame: pl.DataFrame, stratum: Array, before: Array) -> Array:
        rank = np.empty(len(stratum), dtype=np.int64)
        for index, start in enumerate(before):
            rows = np.flatnonzero(stratum == index)
            rank[rows] = np.arange(start, start + len(rows))
        rounds = rank // self.count
        # A stratum's last, short round starts at the fold where the one before it stopped.
        full, short = np.divmod(self.strata, self.count)
        carried = (short.cumsum() - short)[stratum]
        drawn = _scramble(rounds * len(self.strata) + stratum, self.seed)
        return np.asarray((rank + np.where(rounds == full[stratum], carried, drawn)) % self.count)


def by_group(parts: Partitions[Part], column: str, count: int, seed: int) -> tuple[Assign, int]:
    """Keep each group in one fold. Also returns the number of folds, at most one a group."""
    table = parts.reduce(
        lambda part: Counts.of(_groups(part.frame([column]), column), None, MAX_DISTINCT),
        doing="counting the groups",
    ).table
    if table is None:  # so many groups that chance balances the folds
        return lambda frame, *_: (_groups(frame, column).hash(seed) % count).to_numpy(), count
    if table.height < 3:
        raise InputError(
            f"--group {column!r} has {table.height} group(s), and folds need 3 or more"
        )
    count = min(count, table.height)
    order = np.random.default_rng(seed).permutation(table.height)
    table = table.sort("value")[order].sort("rows", descending=True, maintain_order=True)
    sizes, index = [(0, fold) for fold in range(count)], {}
    for group, rows in table.select("value", "rows").rows():  # largest first, to the emptiest fold
        size, index[group] = sizes[0]
        heapq.heapreplace(sizes, (size + rows, index[group]))
    return lambda frame, *_: look_up(as_text(frame[column]), index), count


def by_time(parts: Partitions[Part], column: str, count: int) -> tuple[Assign, int]:
    """Cut time into ``count`` periods of about equal rows, never between rows of one moment."""
    moments = parts.reduce(
        lambda part: Moments.of(as_numbers(part.column(column)), None), doing="ordering by time"
    )
    width = (moments.high - moments.low) or 1.0

    def bins(frame: pl.DataFrame) -> Array:
        share = (as_numbers(frame[column]) - moments.low) / width
        return (share * (TIME_BINS - 1)).astype(np.intp)

    rows = parts.reduce(
        lambda part: np.bincount(bins(part.frame([column])), minlength=TIME_BINS),
        doing="ordering by time",
    )
    occupied = np.flatnonzero(rows)
    if len(occupied) < 3:
        raise InputError(f"--time {column!r} has too few different times; folds need 3 or more")
    middles = (rows.cumsum() - rows / 2)[occupied] / rows.sum()
    periods = np.unique((middles * count).astype(np.intp), return_inverse=True)[1]
    if periods[-1] < 2:  # most rows share a few moments, so divide the moments instead
        periods = np.arange(len(occupied)) * min(count, len(occupied)) // len(occupied)
    fold = np.zeros(TIME_BINS, dtype=np.int8)
    fold[occupied] = periods
    return lambda frame, *_: fold[bins(frame)], int(periods[-1]) + 1


def _groups(frame: pl.DataFrame, column: str) -> pl.Series:
    return folded(as_text(frame[column]))


def _scramble(keys: Array, seed: int) -> Array:
    """A pseudo-random number for each key: the SplitMix64 finaliser (Steele et al. 2014)."""
    state = (keys.astype(np.uint64) + np.uint64((seed << 32) + 1)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state >> np.uint64(33), dtype=np.int64)
