"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets sums vectorise. Full fast-math would also assume that NaN never occurs.
_FAST = {"reassoc", "contract", "nsz"}


def kernel(function: Function, *, exact: bool = False) -> Function:
    """Compile on first call, and keep the result on disk where any cache folder is writable."""
    compiled: Any = numba.njit(
        nogil=True, error_model="numpy", fastmath=False if exact else _FAST, no_cfunc_wrapper=True
    )(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)


def exact_kernel(function: Function) -> Function:
    """A kernel whose floating-point operations happen exactly as written."""
    return kernel(function, exact=True)


def helper(function: Function) -> Function:
    """A function for kernels to call. It compiles sooner, having no entry point for Python."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", fastmath=_FAST, **options)(function))
