"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils, config
from numba.extending import intrinsic

from lineal.errors import InputError
from lineal.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets sums vectorise. Full fast-math would also assume that NaN never occurs.
_FAST = {"reassoc", "contract", "nsz"}


def kernel(function: Function, *, exact: bool = False) -> Function:
    """Compile on first call, and keep the result on disk where any cache folder is writable."""
    if config.DISABLE_JIT:
        raise InputError("lineal's solvers run only when compiled. Unset NUMBA_DISABLE_JIT.")
    compiled: Any = numba.njit(
        nogil=True, error_model="numpy", fastmath=False if exact else _FAST, no_cfunc_wrapper=True
    )(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        compiled._cache = KernelCache(function, __name__)
    return cast(Function, compiled)


def exact_kernel(function: Function) -> Function:
    """A kernel whose floating-point operations happen exactly as written."""
    return kernel(function, exact=True)


def helper(function: Function, *, exact: bool = False) -> Function:
    """A function for kernels to call. It compiles sooner, having no entry point for Python."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(Function, numba.njit(fastmath=False if exact else _FAST, **options)(function))


def exact_helper(function: Function) -> Function:
    return helper(function, exact=True)


# In a kernel, a constant argument would be typed by its value and compile a copy of the callee.
integer: Callable[[int], int] = cast(Any, np.int64)


class Link:
    """Lets one kernel call another through its address, given as an integer argument.

    A direct call would compile the callee again inside the caller, and a function passed as an
    argument would defeat the cache on disk. Inside a kernel, write ``call(address, (a, b, ...))``.
    """

    def __init__(self, *argument_types: Any, result: Any = numba.types.none) -> None:
        self.argument_types, self.result = argument_types, result
        self.addresses: dict[Any, int] = {}

        def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
            kind = context.call_conv.get_function_type(result, argument_types)
            callee = builder.inttoptr(values[0], kind.as_pointer())
            arguments = cgutils.unpack_tuple(builder, values[1])
            status, value = context.call_conv.call_function(
                builder, callee, result, argument_types, arguments
            )
            with cgutils.if_unlikely(builder, status.is_error):
                context.call_conv.return_status_propagate(builder, status)
            return value

        signature = result(numba.types.int64, numba.types.Tuple(argument_types))
        self.call: Callable[..., Any] = intrinsic(lambda _, address, arguments: (signature, emit))

    def address(self, function: Any) -> int:
        """Compile a kernel for these argument types, or load it, and find its code."""
        if function not in self.addresses:
            function.compile(self.argument_types)
            code = function.overloads[self.argument_types]
            assert code.signature.return_type == self.result
            self.addresses[function] = code.library.get_pointer_to_function(
                code.fndesc.llvm_func_name
            )
        return self.addresses[function]
