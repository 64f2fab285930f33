"""Register-blocked matrix products, written as Numba intrinsics over LLVM vectors.

BLAS repacks its operands on every call, which on the thin products of regression costs more than
the arithmetic. These read memory in place, in float32 or float64, and keep WIDTH x DEPTH vectors
in registers. An operand is a tuple ``(array, offset, stride)``: its line i starts at element
``offset + i * stride`` of the array's memory, and is contiguous.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = codegen.get_host_cpu_features()

WIDTH = 8 if "+avx512f" in _FEATURES else 4  # float64 lanes; also the lines taken at once
DEPTH = 3  # WIDTH * DEPTH accumulators fill three quarters of the vector registers
STRIP, COMBINED = 2 * WIDTH, 6  # the entries and the vectors that `combine` takes at once

_INDEX, _LANE, _DOUBLE = ir.IntType(64), ir.IntType(32), ir.DoubleType()


class _Operand:
    """Emits loads and stores on the lines of one operand."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array, self.offset, self.stride = cgutils.unpack_tuple(builder, value)
        self.builder = builder
        self.data = context.make_array(kind[0])(context, builder, array).data
        self.element = context.get_data_type(kind[0].dtype)
        self.bits = kind[0].dtype.bitwidth

    def address(self, line: Any, position: Any) -> Any:
        build = self.builder
        start = build.add(self.offset, build.mul(_index(line), self.stride))
        return build.gep(self.data, [build.add(start, _index(position))])

    def load(self, line: Any, position: Any, mask: Any = None, lanes: int = WIDTH) -> Any:
        vector = ir.VectorType(self.element, lanes)
        address = self.builder.bitcast(self.address(line, position), vector.as_pointer())
        if mask is None:
            return self.builder.load(address, align=1)
        name = f"llvm.masked.load.v{lanes}f{self.bits}.p0"
        return _call(self.builder, name, vector, address, _LANE(1), mask, vector(None))

    def store(self, value: Any, line: Any, position: Any, mask: Any = None) -> None:
        address = self.builder.bitcast(self.address(line, position), value.type.as_pointer())
        if mask is None:
            self.builder.store(value, address, align=1)
        else:
            name = f"llvm.masked.store.v{value.type.count}f{self.bits}.p0"
            _call(self.builder, name, ir.VoidType(), value, address, _LANE(1), mask)

    def prefetch(self, line: Any, position: Any) -> None:
        """Ask for a cache line early. The address need not be valid."""
        address = self.builder.bitcast(self.address(line, position), cgutils.voidptr_t)
        _call(self.builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(_LANE, (0, 2, 1)))

    def scalar(self, line: Any, position: Any) -> Any:
        return self.builder.load(self.address(line, position))


def _index(value: Any) -> Any:
    return _INDEX(value) if isinstance(value, int) else value


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    name = f"llvm.fmuladd.v{left.type.count}f{64 if left.type.element == _DOUBLE else 32}"
    return _call(builder, name, left.type, left, right, total)


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_LANE, len(lanes))(lanes))


def _splat(builder: Any, value: Any, lanes: int = WIDTH) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, _LANE(0))
    return _shuffle(builder, single, single, [0] * lanes)


def _widen(builder: Any, value: Any) -> Any:
    wide = ir.VectorType(_DOUBLE, value.type.count)
    return value if value.type == wide else builder.fpext(value, wide)


def _first_lanes(builder: Any, count: Any) -> Any:
    lanes = ir.VectorType(_INDEX, WIDTH)(list(range(WIDTH)))
    return builder.icmp_signed("<", lanes, _splat(builder, count))


def _along(builder: Any, length: Any) -> Iterator[tuple[Any, Any]]:
    """Emit a loop body twice: once for the whole vectors of a line, once masked for the rest."""
    whole = builder.and_(length, _INDEX(-WIDTH))
    with cgutils.for_range_slice(builder, _INDEX(0), whole, _INDEX(WIDTH)) as (position, _):
        yield position, None
    with builder.if_then(builder.icmp_signed("<", whole, length)):
        yield whole, _first_lanes(builder, builder.sub(length, whole))


def _clamped_lines(builder: Any, count: Any) -> list[Any]:
    """WIDTH line numbers, with those past the end pointed at line 0 so that they can be read."""
    lines = [_INDEX(line) for line in range(WIDTH)]
    return [builder.select(builder.icmp_signed("<", i, count), i, _INDEX(0)) for i in lines]


def _registers(builder: Any, vector: Any, count: int) -> list[list[Any]]:
    zero = vector(None)
    return [[cgutils.alloca_once_value(builder, zero) for _ in range(WIDTH)] for _ in range(count)]


def _accumulate(builder: Any, register: Any, left: Any, right: Any) -> None:
    builder.store(_multiply_add(builder, left, right, builder.load(register)), register)


def _sum_each(builder: Any, vectors: list[Any]) -> Any:
    """One vector whose lane i is the sum of ``vectors[i]``, by a tree of pairwise merges."""
    even, odd = list(range(0, 2 * WIDTH, 2)), list(range(1, 2 * WIDTH, 2))
    while len(vectors) > 1:
        vectors = [
            builder.fadd(_shuffle(builder, a, b, even), _shuffle(builder, a, b, odd))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


def _emit_dots(builder: Any, count: int, matrix: Any, vectors: Any, out: Any, *sizes: Any) -> None:
    n_lines, length, *ahead = sizes
    lines = _clamped_lines(builder, n_lines)
    sums = _registers(builder, ir.VectorType(_DOUBLE, WIDTH), count)
    for position, mask in _along(builder, length):
        factors = [vectors.load(v, position, mask) for v in range(count)]
        for i, line in enumerate(lines):
            if ahead:
                matrix.prefetch(line, builder.add(position, *ahead))
            values = _widen(builder, matrix.load(line, position, mask))
            for v in range(count):
                _accumulate(builder, sums[v][i], values, factors[v])
    mask = _first_lanes(builder, n_lines)
    for v in range(count):
        total = _sum_each(builder, [builder.load(register) for register in sums[v]])
        out.store(builder.fadd(out.load(v, 0, mask), total), v, 0, mask)


def _emit_combine(
    builder: Any, count: int, matrix: Any, vectors: Any, out: Any, *sizes: Any
) -> None:
    upcoming, n_lines, length = sizes
    halves = [(at, _first_lanes(builder, builder.sub(length, _INDEX(at)))) for at in (0, WIDTH)]
    sums = [
        [cgutils.alloca_once_value(builder, out.load(v, *half)) for half in halves]
        for v in range(count)
    ]
    with cgutils.for_range(builder, n_lines) as loop:
        for at in range(0, STRIP, 512 // matrix.bits):
            upcoming.prefetch(loop.index, at)
        values = [_widen(builder, matrix.load(loop.index, *half)) for half in halves]
        for v in range(count):
            factor = _splat(builder, vectors.scalar(v, loop.index))
            for register, value in zip(sums[v], values, strict=True):
                _accumulate(builder, register, factor, value)
    for v in range(count):
        for register, half in zip(sums[v], halves, strict=True):
            out.store(builder.load(register), v, *half)


def _emit_outer(builder: Any, count: int, left: Any, right: Any, out: Any, *rest: Any) -> None:
    upcoming, n_lines = rest
    lanes = WIDTH * 64 // left.bits
    sums = _registers(builder, ir.VectorType(left.element, lanes), count)
    with cgutils.for_range(builder, n_lines) as loop:
        upcoming.prefetch(loop.index, 0)
        values = [right.load(loop.index, v * lanes, lanes=lanes) for v in range(count)]
        for i in range(WIDTH):
            factor = _splat(builder, left.scalar(loop.index, i), lanes)
            for v in range(count):
                _accumulate(builder, sums[v][i], factor, values[v])
    for i in range(WIDTH):
        for v in range(count):
            total = _widen(builder, builder.load(sums[v][i]))
            out.store(builder.fadd(out.load(i, v * lanes, lanes=lanes), total), i, v * lanes)


def _emit_transpose(builder: Any, source: Any, target: Any, *adjustments: Any) -> None:
    centre, scale, roots = adjustments
    vectors = [_widen(builder, source.load(line, 0)) for line in range(WIDTH)]
    half = WIDTH // 2
    low = [lane for i in range(half) for lane in (i, WIDTH + i)]
    for _ in range(WIDTH.bit_length() - 1):  # log2(WIDTH) perfect shuffles make a transpose
        vectors = [
            _shuffle(builder, vectors[i], vectors[half + i], [lane + shift for lane in low])
            for i in range(half)
            for shift in (0, half)
        ]
    for line, vector in enumerate(vectors):
        vector = builder.fmul(builder.fsub(vector, centre.load(0, 0)), scale.load(0, 0))
        vector = builder.fmul(vector, _splat(builder, roots.scalar(0, line)))
        narrow = ir.VectorType(target.element, WIDTH)
        target.store(vector if narrow == vector.type else builder.fptrunc(vector, narrow), line, 0)


def _lower(emit: Callable[..., None], context: Any, builder: Any, call: Any, values: Any) -> Any:
    """Emit an operation. If its first argument is a count, unroll one copy for each value."""
    arguments = [
        _Operand(context, builder, kind, value) if isinstance(kind, types.BaseTuple) else value
        for kind, value in zip(call.args, values, strict=True)
    ]
    if isinstance(arguments[0], _Operand):
        emit(builder, *arguments)
        return context.get_dummy_value()
    for count in range(1, (COMBINED if emit is _emit_combine else DEPTH) + 1):
        with builder.if_then(builder.icmp_signed("==", arguments[0], _INDEX(count))):
            emit(builder, count, *arguments[1:])
    return context.get_dummy_value()


def _define(emit: Callable[..., None], *kinds: Any) -> Any:
    plain = (types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds)
    return types.void(*plain), partial(_lower, emit)


def _dots(_: Any, count: Any, matrix: Any, vectors: Any, out: Any, lines: Any, length: Any) -> Any:
    """``out[v, i] += matrix[i, :length] @ vectors[v]`` for v < count, i < min(lines, WIDTH)."""
    return _define(_emit_dots, count, matrix, vectors, out, lines, length)


def _dots_ahead(
    _: Any, count: Any, matrix: Any, vectors: Any, out: Any, lines: Any, length: Any, ahead: Any
) -> Any:
    """``dots``, while prefetching what lies ``ahead`` elements beyond the matrix's entries."""
    return _define(_emit_dots, count, matrix, vectors, out, lines, length, ahead)


def _combine(
    _: Any, count: Any, matrix: Any, vectors: Any, out: Any, upcoming: Any, lines: Any, length: Any
) -> Any:
    """``out[v, j] += vectors[v, :lines] @ matrix[:lines, j]`` for j < min(length, STRIP).

    Meanwhile it prefetches a strip of as many lines of ``upcoming``.
    """
    return _define(_emit_combine, count, matrix, vectors, out, upcoming, lines, length)


def _prefetch(_: Any, operand: Any) -> Any:
    """Ask early for the cache line at an operand's offset, which need not be valid."""
    return _define(lambda builder, memory: memory.prefetch(0, 0), operand)


def _outer(_: Any, count: Any, left: Any, right: Any, out: Any, upcoming: Any, lines: Any) -> Any:
    """``out[i, j] += left[:lines, i] @ right[:lines, j]`` for i < WIDTH, j in count vectors.

    Meanwhile it prefetches the start of as many lines of ``upcoming``.
    """
    return _define(_emit_outer, count, left, right, out, upcoming, lines)


def _transpose(_: Any, source: Any, target: Any, centre: Any, scale: Any, roots: Any) -> Any:
    """``target[i, j] = (source[j, i] - centre[j]) * scale[j] * roots[i]`` for i, j < WIDTH."""
    return _define(_emit_transpose, source, target, centre, scale, roots)


def _lower_sparse_row(scatter: bool, context: Any, builder: Any, call: Any, values: Any) -> Any:
    table, row = (_Operand(context, builder, call.args[i], values[i]) for i in range(2))

    def read(argument: int, k: Any, kind: Any) -> Any:
        array = context.make_array(call.args[argument])(context, builder, values[argument])
        value = builder.load(builder.gep(array.data, [k]))
        return context.cast(builder, value, call.args[argument].dtype, kind)

    vector = cgutils.alloca_once_value(builder, row.load(0, 0))
    with cgutils.for_range_slice(builder, values[4], values[5], _INDEX(1)) as (k, _):
        line = read(2, k, types.int64)
        entry = _DOUBLE(1.0) if call.args[3] == types.none else read(3, k, types.float64)
        factor, stored = _splat(builder, entry), table.load(line, 0)
        if scatter:
            table.store(_multiply_add(builder, factor, builder.load(vector), stored), line, 0)
        else:
            _accumulate(builder, vector, factor, stored)
    if not scatter:
        row.store(builder.load(vector), 0, 0)
    return context.get_dummy_value()


def _gather(_: Any, table: Any, row: Any, indices: Any, values: Any, start: Any, stop: Any) -> Any:
    """``row[0, :WIDTH] += values[k] * table[indices[k], :WIDTH]`` for k from start to stop."""
    return types.void(table, row, indices, values, start, stop), partial(_lower_sparse_row, False)


def _scatter(_: Any, table: Any, row: Any, indices: Any, values: Any, start: Any, stop: Any) -> Any:
    """``table[indices[k], :WIDTH] += values[k] * row[0, :WIDTH]`` for k from start to stop."""
    return types.void(table, row, indices, values, start, stop), partial(_lower_sparse_row, True)


gather_rows: Callable[..., None] = intrinsic(_gather)
scatter_rows: Callable[..., None] = intrinsic(_scatter)
prefetch: Callable[..., None] = intrinsic(_prefetch)
dots: Callable[..., None] = intrinsic(_dots)
dots_ahead: Callable[..., None] = intrinsic(_dots_ahead)
combine: Callable[..., None] = intrinsic(_combine)
transpose: Callable[..., None] = intrinsic(_transpose)
outer: Callable[..., None] = intrinsic(_outer)
