"""Rows as SGD reads them: a dense part, a sparse part, or both."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types, uintp
from numba.core import cgutils
from numba.extending import intrinsic

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import helper, kernel

_GOLDEN, _MIX_1, _MIX_2 = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


class Stored(NamedTuple):
    """Rows to step through. An array that is empty stands for a part that is absent."""

    dense: Array
    starts: Array
    indices: Array
    values: Array
    y: Floats
    weights: Floats
    offsets: Floats


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *flags])
        return context.get_dummy_value()

    return types.void(array, types.intp), emit


# A hint about an element of an array's flat memory. It is harmless out of bounds.
prefetch: Any = intrinsic(_prefetch)


@helper
def _scramble(bits: Any) -> Any:
    """The output function of the SplitMix64 generator."""
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return bits ^ (bits >> np.uint64(31))


@helper
def shuffle(chosen: Array, seed: int, seen: int, out: Array) -> None:
    """A permutation that depends on ``seed`` and ``seen`` alone, so a fit can be resumed."""
    bits = _scramble(_scramble(np.uint64(seed) + _GOLDEN) + np.uint64(seen))
    for i in range(len(chosen)):
        bits += _GOLDEN
        share = np.int64(_scramble(bits) >> np.uint64(12)) * 2.0**-52
        other = uintp(np.int64(share * (i + 1)))
        out[i] = out[other]
        out[other] = chosen[i]


@kernel
def tally(indices: Array, counts: Array) -> None:
    """Add each column's entries to ``counts``."""
    for k in range(len(indices)):
        counts[indices[k]] += np.uint32(1)


@kernel
def renumber(indices: Array, numbers: Array, out: Array) -> None:
    """``out = numbers[indices]``, without NumPy's copy of the indices in 64 bits."""
    for k in range(len(indices)):
        out[k] = numbers[indices[k]]


@helper
def typical_error(rows: Stored, sample: Array, places: Array, x: Floats) -> float:
    """The mean absolute residual of a few rows, cut down to three times the upper quartile."""
    X, starts, indices, values, y, _, offsets = rows
    width, count = X.shape[1], len(sample)
    errors = np.empty(count)
    for position in range(count):
        i = uintp(sample[position])
        margin = x[len(x) - 1] + (offsets[i] if len(offsets) else 0.0)
        if width == len(x) - 1 and not len(starts):
            for j in range(width):
                margin += X[i, j] * x[j]
        else:
            for j in range(width):
                margin += X[i, j] * x[places[j]]
            for k in range(starts[i], starts[i + uintp(1)]):
                margin += values[k] * x[places[uintp(width) + indices[k]]]
        errors[position] = abs(margin - y[i])
    # Counting ranks vectorises, and within narrowing limits few are counted. A sort is slower.
    low, high = -1.0, np.inf
    for a in range(count):
        if low < errors[a] < high:
            rank = 0
            for b in range(count):
                rank += errors[b] <= errors[a]
            low, high = (low, errors[a]) if rank > count * 3 // 4 else (errors[a], high)
    cut = whole = 0.0
    for a in range(count):
        cut += errors[a] if errors[a] < 3 * high else 3 * high
        whole += errors[a]
    return (cut if cut > 0.0 else whole) / count
