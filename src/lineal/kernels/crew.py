"""Sharing a short kernel between threads without the GIL.

Waking a thread takes as long as a pass over a megabyte. So between the passes of a fit, the pool's
threads wait briefly in `serve`, watching a board on which the caller posts a compiled job. The
caller takes shares too, and waits only for those that others have begun: an absent helper costs
nothing but its help.
"""

import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lineal.arrays import Array
from lineal.kernels.compiling import helper, kernel

# Entries of the board. data/threads.py sets the first, to send the helpers back to the pool.
DISMISSED, UNCLAIMED, UNFINISHED, FAILED, CODE, ARGUMENTS = range(6)
_PATIENCE = 25_000  # idle turns, about half a millisecond
_WORD = ir.IntType(64)
_SHARE = ir.FunctionType(_WORD, [_WORD, _WORD])  # (arguments, share) to whether it failed


def _entry(context: Any, builder: Any, call: Any, values: Any) -> Any:
    board = context.make_array(call.args[0])(context, builder, values[0])
    return builder.gep(board.data, [values[1]])


def _define_read(_: Any, board: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        if platform.machine().lower() in ("x86_64", "amd64"):  # Leave the core to its other thread.
            kind = ir.FunctionType(ir.VoidType(), [])
            pause = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause")
            builder.call(pause, [])
        return builder.load_atomic(_entry(context, builder, call, values), "seq_cst", 8)

    return types.int64(board, types.int64), emit


def _define_add(_: Any, board: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        entry = _entry(context, builder, call, values)
        return builder.atomic_rmw("add", entry, values[2], "seq_cst")

    return types.int64(board, types.int64, types.int64), emit


def _define_claim(_: Any, board: Any, index: Any, seen: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        entry, less = _entry(context, builder, call, values), builder.sub(values[2], _WORD(1))
        return builder.extract_value(builder.cmpxchg(entry, values[2], less, "seq_cst"), 1)

    return types.boolean(board, types.int64, types.int64), emit


def _define_run(_: Any, code: Any, arguments: Any, share: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _SHARE.as_pointer()), values[1:])

    return types.int64(types.int64, types.int64, types.int64), emit


_read: Callable[..., int] = intrinsic(_define_read)
_add: Callable[..., int] = intrinsic(_define_add)
_claim: Callable[..., bool] = intrinsic(_define_claim)
_run: Callable[..., int] = intrinsic(_define_run)


def job_of(function: Any) -> Callable[[tuple[Any, ...]], tuple[int, int]]:
    """An intrinsic that turns ``arguments`` into a job: ``function(share, *arguments)``.

    The job borrows them, so each array must belong to the kernel's caller or be used afterwards.
    """

    def define(_: Any, arguments: Any) -> Any:
        compiled = function.get_compile_result(types.none(types.int64, *arguments))
        result = types.UniTuple(types.int64, 2)

        def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
            context.add_linking_libs([compiled.library])
            stored = cgutils.alloca_once_value(builder, values[0])
            code = ir.Function(builder.module, _SHARE, builder.module.get_unique_name("share"))
            code.linkage, inner = "internal", ir.IRBuilder(code.append_basic_block())
            given = cgutils.unpack_tuple(
                inner, inner.load(inner.inttoptr(code.args[0], stored.type))
            )
            status, _ = context.call_internal_no_propagate(
                inner, compiled.fndesc, compiled.signature, [code.args[1], *given]
            )
            inner.ret(inner.zext(status.is_error, _WORD))
            addresses = [builder.ptrtoint(part, _WORD) for part in (code, stored)]
            return context.make_tuple(builder, result, addresses)

        return result(arguments), emit

    job: Callable[[tuple[Any, ...]], tuple[int, int]] = intrinsic(define)
    return job


@helper
def _take_share(board: Array) -> bool:
    unclaimed = _read(board, UNCLAIMED)
    if unclaimed > 0 and _claim(board, UNCLAIMED, unclaimed):
        # The job stays on the board until this share is finished, so only now is it safe to read.
        _add(board, FAILED, _run(board[CODE], board[ARGUMENTS], unclaimed - 1))
        _add(board, UNFINISHED, -1)
    return unclaimed > 0


@helper
def share_out(board: Array, job: tuple[int, int], shares: int) -> None:
    """Run each share of a job once. One caller at a time may use a board."""
    board[CODE], board[ARGUMENTS] = job
    board[UNFINISHED], board[FAILED] = shares, 0
    _add(board, UNCLAIMED, shares)
    while _take_share(board) or _read(board, UNFINISHED):
        pass
    if board[FAILED]:
        raise MemoryError  # Kernels raise nothing else.


@kernel
def serve(board: Array) -> None:
    """Take shares until none has come for a while."""
    idle = 0
    while idle < _PATIENCE and not _read(board, DISMISSED):
        idle = 0 if _take_share(board) else idle + 2
