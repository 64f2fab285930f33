"""Products and Gram matrices of dense rows, read in place.

A matrix arrives as flat memory with strides, so one compiled copy serves every memory order.
"""

import ctypes
import math
from functools import partial
from typing import Any

import numpy as np
from numba import uintp

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import kernel
from lineal.kernels.simd import (
    COMBINED,
    DEPTH,
    STRIP,
    WIDTH,
    combine,
    dots,
    dots_ahead,
    outer,
    prefetch,
    transpose,
)

_SEGMENT = 1024  # how much of each line is used at a time, so that the vectors stay in cache
_SHORT = 400  # lines shorter than this are taken many at a time


def dots_lead(stride: int, length: int) -> int:
    """How far ahead to prefetch: the next block of long lines, or further for short ones."""
    return WIDTH * stride if length > 512 or stride > 4096 else 2 * WIDTH * stride + 512


def sums_lead(stride: int, length: int) -> int:
    return stride * (64 if length < _SHORT else 16)


@kernel
def line_dots(
    memory: Array, start: int, stride: int, vectors: Floats, out: Floats, ahead: int
) -> None:
    """``out += vectors @ M.T``, where line i of M starts at ``memory[start + i * stride]``.

    Meanwhile it prefetches the entries that lie ``ahead`` of those it reads, unless that is 0.
    """
    count, length = vectors.shape
    lines = out.shape[1]
    for j in range(0, length, _SEGMENT):
        span = min(_SEGMENT, length - j)
        for i in range(0, lines, WIDTH):
            matrix = (memory, start + i * stride + j, stride)
            for v in range(0, count, DEPTH):
                given, sums = (vectors, v * length + j, length), (out, v * lines + i, lines)
                if ahead and v < 3 * DEPTH:
                    dots_ahead(min(DEPTH, count - v), matrix, given, sums, lines - i, span, ahead)
                else:
                    dots(min(DEPTH, count - v), matrix, given, sums, lines - i, span)


@kernel
def line_sums(
    memory: Array, start: int, stride: int, vectors: Floats, out: Floats, ahead: int
) -> None:
    """``out += vectors @ M``, with M and ``ahead`` as in line_dots."""
    count, lines = vectors.shape
    length, groups = out.shape[1], -(-count // COMBINED)
    most, band = -(-count // max(1, groups)), 64 if length < _SHORT else 16
    for j in range(0, length, _SEGMENT):
        stop = min(j + _SEGMENT, length)
        for i in range(0, lines, band):
            height, corner = min(band, lines - i), start + i * stride
            for k in range(j, stop, STRIP):
                upcoming = (memory, corner + ahead + k, stride)
                if stride == length < _SHORT:  # Memory arrives soonest when asked for in order.
                    upcoming = (memory, corner + ahead + k * height, STRIP)
                for v in range(0, count, most):
                    combine(
                        min(most, count - v),
                        (memory, corner + k, stride),
                        (vectors, v * lines + i, lines),
                        (out, v * length + k, length),
                        upcoming if v == 0 and ahead else (memory, corner + k, stride),
                        height,
                        stop - k,
                    )


@kernel
def add_gram(
    memory: Array,
    start: int,
    row_stride: int,
    column_stride: int,
    rows: Array,
    roots: Floats,
    centre: Floats,
    scale: Floats,
    extra: Floats,
    first: int,
    panels: Array,
    out: Floats,
) -> None:
    """Add Z'Z to the lower triangle of ``out``, from its row ``first`` on.

    Row k of Z is ``roots[k] * [(X[rows[k]] - centre) * scale, extra[:, k]]``. It is built a few
    rows at a time in ``panels`` (panel, row, column), whose type sets the precision.
    """
    depth, width = panels.shape[1], panels.shape[2]
    lanes = WIDTH * 8 // panels.itemsize
    n_columns, size, stride = len(centre), len(centre) + len(extra), out.shape[1]
    line = 64 // memory.itemsize
    run = depth // line + 1
    each = depth // (size * size // (2 * WIDTH * DEPTH * lanes) + 1) + 1
    for top in range(0, len(rows), depth):
        height = min(depth, len(rows) - top)
        consecutive = rows[top + height - 1] - rows[top] == height - 1
        # Unsigned indices spare the check for negative ones, which would stop vectorisation.
        for left in range(0, n_columns, width):
            panel, span = left // width, min(width, n_columns - left)
            if column_stride == 1:
                for k in range(height):
                    source, root = start + rows[top + k] * row_stride + left, roots[top + k]
                    for j in range(span):
                        value = memory[uintp(source + j)] - centre[uintp(left + j)]
                        panels[panel, k, j] = value * scale[uintp(left + j)] * root
            else:
                whole = height // WIDTH * WIDTH if consecutive else 0
                for j in range(span):
                    source = start + (left + j) * column_stride
                    shift, factor = centre[left + j], scale[left + j]
                    in_block = j < span // WIDTH * WIDTH
                    for k in range(0, whole if in_block and j % WIDTH == 0 else 0, WIDTH):
                        transpose(
                            (memory, source + rows[top] + k, column_stride),
                            (panels, (panel * depth + k) * width + j, width),
                            (centre, left + j, 0),
                            (scale, left + j, 0),
                            (roots, top + k, 0),
                        )
                    for k in range(whole if in_block else 0, height):
                        value = memory[uintp(source + rows[uintp(top + k)])] - shift
                        panels[uintp(panel), k, j] = value * factor * roots[uintp(top + k)]
        for j in range(n_columns, size):
            for k in range(height):
                panels[j // width, k, j % width] = extra[j - n_columns, top + k] * roots[top + k]
        # While these rows are multiplied, fetch the next: a stretch of memory in each call,
        # in Fortran order one cache line of many columns, or a few of the scattered rows.
        fetched, later = 0 if consecutive else 1 << 40, top + depth
        scattered = 0 if consecutive or column_stride > 1 else min(len(rows), later + depth)
        for band in range(first // width * width, size, 2 * width):
            for j in range(0, min(size, band + 2 * width), DEPTH * lanes):
                lowest = max(j, band, first // WIDTH * WIDTH)
                for i in range(lowest, min(size, band + 2 * width), WIDTH):
                    upcoming, step = start, 0
                    following = start + (rows[top] + depth) * row_stride
                    if column_stride == 1 and fetched * line < row_stride:
                        upcoming, step = following + fetched * depth * line, line
                    elif column_stride > 1 and fetched // run * depth < n_columns:
                        upcoming = following + fetched // run * depth * column_stride
                        upcoming, step = upcoming + fetched % run * line, column_stride
                    fetched += 1
                    for _ in range(each):
                        if later < scattered:
                            for k in range(0, n_columns + line - 1, line):
                                prefetch((memory, start + rows[later] * row_stride + k, 0))
                            later += 1
                    outer(
                        min(DEPTH, (i - j) // lanes + 1),
                        (panels, i // width * depth * width + i % width, width),
                        (panels, j // width * depth * width + j % width, width),
                        (out, (i - first // WIDTH * WIDTH) * stride + j, stride),
                        (memory, upcoming, step),
                        height,
                    )


def aligned(shape: tuple[int, ...], dtype: type = np.float64, make: Any = np.empty) -> Array:
    """An array that starts on a cache line: a vector load across two lines costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = make(size + 64, np.uint8)
    return np.ndarray(
        shape, dtype, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % 64
    )


aligned_zeros = partial(aligned, make=np.zeros)


def gram_buffers(size: int, n_rows: int, first: int, single: bool) -> tuple[Array, Floats]:
    """The ``panels`` and ``out`` of add_gram. ``out`` starts at ``first``, rounded down."""
    lanes = 2 * WIDTH if single else WIDTH
    padded = -(-size // lanes) * lanes
    # An odd number of vectors to a row spreads the rows over all the cache's sets.
    width = min(padded | lanes, 5 * DEPTH * lanes)
    depth = max(1, min(n_rows, 128 if size < 400 else 256))
    kind = np.float32 if single else np.float64
    panels = aligned_zeros((-(-padded // width), depth, width), kind)
    return panels, aligned_zeros((padded - first // WIDTH * WIDTH, padded | lanes))


@kernel
def mirror(out: Floats, first: int, size: int) -> None:
    """Make symmetric the square part of a lower triangle that is stored from row ``first`` on."""
    for top in range(first, size, 32):
        for j in range(first, min(size, top + 32)):
            for i in range(max(top, j + 1), min(size, top + 32)):
                out[j - first, i] = out[i - first, j]


@kernel
def column_moments(
    memory: Array,
    start: int,
    row_stride: int,
    column_stride: int,
    weights: Floats,
    centre: Floats,
    out: Floats,
) -> None:
    """Add the weighted sums of X - centre to ``out[0]``, and of its squares to ``out[1]``."""
    if column_stride == 1:
        for i in range(len(weights)):
            source, weight = start + i * row_stride, weights[i]
            for j in range(len(centre)):
                value = memory[uintp(source + j)] - centre[j]
                out[0, j] += weight * value
                out[1, j] += weight * value * value
    else:
        for j in range(len(centre)):
            source, total, squares = start + j * column_stride, 0.0, 0.0
            for i in range(len(weights)):
                value = memory[uintp(source + i)] - centre[j]
                total += weights[i] * value
                squares += weights[i] * value * value
            out[0, j] += total
            out[1, j] += squares


@kernel
def centred_columns(
    memory: Array, start: int, row_stride: int, column_stride: int, centre: Floats, out: Floats
) -> None:
    """``out = [X - centre, 1].T``."""
    for top in range(0, out.shape[1], 128):  # These rows stay in cache for all the columns.
        for j in range(len(centre)):
            source, shift = start + j * column_stride, centre[j]
            for i in range(top, min(top + 128, out.shape[1])):
                out[j, uintp(i)] = memory[uintp(source + i * row_stride)] - shift
    for i in range(out.shape[1]):
        out[len(centre), i] = 1.0


@kernel
def gather_columns(
    memory: Array,
    start: int,
    row_stride: int,
    column_stride: int,
    chosen: Array,
    top: int,
    stop: int,
    out: Array,
) -> None:
    """``out[:, top:stop] = X[top:stop, chosen].T``."""
    depth = 16 if column_stride == 1 else max(1, stop - top)
    for first in range(top, stop, depth):
        for c in range(len(chosen)):
            source = start + chosen[c] * column_stride
            for i in range(first, min(stop, first + depth)):
                prefetch((memory, source + (i + depth) * row_stride, 0))
                out[c, uintp(i)] = memory[uintp(source + i * row_stride)]


@kernel
def weigh_lines(lines: Floats, order: Array, weights: Floats, out: Floats) -> None:
    """``out = lines[order] * weights``."""
    for t in range(len(order)):
        source = order[t]
        for i in range(len(weights)):
            out[t, i] = lines[source, i] * weights[i]


@kernel
def expand(terms: Floats, parents: Array, factors: Array) -> None:
    """Fill in products: row t of ``terms`` becomes row parents[t] times row factors[t]."""
    for t in range(len(parents)):
        parent, factor = parents[t], factors[t]
        if parent >= 0:
            for i in range(terms.shape[1]):
                terms[t, i] = terms[parent, i] * terms[factor, i]
