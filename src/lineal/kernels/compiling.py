"""The one way that kernels are compiled."""

import gc
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils, compiler, config
from numba.extending import intrinsic

from lineal.errors import InputError
from lineal.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets sums vectorise. Full fast-math would also assume that NaN never occurs.
_FAST = {"reassoc", "contract", "nsz"}


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    """Compiling makes millions of short-lived objects, and collecting them takes a fifth of it."""

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _HelperCompiler(_Compiler):
    """Leaves optimising to the kernel, which would do it again anyway."""

    def compile_extra(self, function: Any) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library._optimize_final_module = lambda: None
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)


def _jit(function: Callable[..., Any], exact: bool, **options: Any) -> Any:
    # Counting references to arrays takes much of the time to compile, and slows threads that share
    # them. A function that makes no array only borrows its arguments, and must not be returned one.
    allocates = not {"empty", "zeros"}.isdisjoint(function.__code__.co_names)
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": allocates}
    return numba.njit(fastmath=False if exact else _FAST, **options)(function)


def kernel(function: Function, *, exact: bool = False) -> Function:
    """Compile on first call, and keep the result on disk where any cache folder is writable."""
    if config.DISABLE_JIT:
        raise InputError("lineal's solvers run only when compiled. Unset NUMBA_DISABLE_JIT.")
    compiled = _jit(function, exact, nogil=True, pipeline_class=_Compiler)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        compiled._cache = KernelCache(function, __name__)
    return cast(Function, compiled)


def exact_kernel(function: Function) -> Function:
    """A kernel whose floating-point operations happen exactly as written."""
    return kernel(function, exact=True)


def helper(function: Function, *, exact: bool = False) -> Function:
    """A function for kernels to call. It compiles sooner, having no entry point for Python."""
    compiled = _jit(function, exact, no_cpython_wrapper=True, pipeline_class=_HelperCompiler)
    return cast(Function, compiled)


def exact_helper(function: Function) -> Function:
    return helper(function, exact=True)


# In a kernel, a constant argument would be typed by its value and compile a copy of the callee.
integer: Callable[[int], int] = cast(Any, np.int64)


ANY = None  # in a Link, an argument whose type depends on the data: an array, or None


class Link:
    """Lets one kernel call another through its address, given as an integer argument.

    A direct call would compile the callee again inside the caller, and a function passed as an
    argument would defeat the cache on disk. Inside a kernel, write ``call(address, (a, b, ...))``.
    """

    def __init__(self, *argument_types: Any, result: Any = numba.types.none) -> None:
        self.argument_types, self.result = argument_types, result
        self.addresses: dict[Any, int] = {}

        def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
            kinds = tuple(call.args[1])
            kind = context.call_conv.get_function_type(result, kinds)
            callee = builder.inttoptr(values[0], kind.as_pointer())
            arguments = cgutils.unpack_tuple(builder, values[1])
            status, value = context.call_conv.call_function(
                builder, callee, result, kinds, arguments
            )
            with cgutils.if_unlikely(builder, status.is_error):
                context.call_conv.return_status_propagate(builder, status)
            return value

        def define(_: Any, address: Any, arguments: Any) -> Any:
            pairs = zip(argument_types, arguments, strict=True)
            kinds = [given if fixed is ANY else fixed for fixed, given in pairs]
            return result(numba.types.int64, numba.types.Tuple(kinds)), emit

        self.call: Callable[..., Any] = intrinsic(define)

    def address(self, function: Any, *varying: Any) -> int:
        """Compile a kernel, or load it, and find its code. Give the arguments that are ANY."""
        key = (function, *[None if value is None else value.dtype for value in varying])
        if key not in self.addresses:
            given = map(numba.typeof, varying)
            kinds = tuple(next(given) if kind is ANY else kind for kind in self.argument_types)
            function.compile(kinds)
            code = function.overloads[kinds]
            assert code.signature.return_type == self.result
            self.addresses[key] = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
        return self.addresses[key]
