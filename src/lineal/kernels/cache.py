"""Compiled kernels on disk, in the folder that Numba chooses.

Numba's own files are not used. Its index notices an edit to the kernel's file alone, though the
code holds whatever the kernel calls and every constant that it reads. Two processes can give one
file name to different signatures, and a damaged file or a full disk stops the program.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
from llvmlite import binding, ir
from numba.core import config, serialize
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_SEAL_BYTES = hashlib.sha256().digest_size


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float)


def _home(value: object) -> str:
    """The name of a module, or of the one that defines a kernel, a helper or an intrinsic."""
    if isinstance(value, ModuleType):
        return "" if hasattr(value, "__path__") else value.__name__
    return value.__module__ if type(value).__module__.startswith("numba.") else ""


@cache
def _fingerprint(name: str) -> bytes:
    """Covers a module's source, the numbers that it imports, and the modules that it calls into.

    It is taken during the import, since an upgrade may replace the files of a running process.
    """
    module = sys.modules[name]
    constants = {key: value for key, value in vars(module).items() if _is_constant(value)}
    digest = hashlib.sha256(repr(constants).encode())
    digest.update(module.__loader__.get_data(module.__file__))  # type: ignore[union-attr]
    for other in sorted({_home(value) for value in vars(module).values()} - {name}):
        if other.startswith(name.partition(".")[0] + "."):
            digest.update(_fingerprint(other))
    return digest.digest()


def _names_alone(bitcode: bytes) -> bytes:
    """A stand-in that defines the same names.

    Loading reads only those, and parsing the real bitcode would be most of its time. That is put
    off until some kernel that is being compiled calls this one.
    """
    real, names = binding.parse_bitcode(bitcode), ir.Module()
    for value in (*real.functions, *real.global_variables):
        if not value.is_declaration and value.linkage.name not in ("internal", "private"):
            ir.GlobalVariable(names, ir.IntType(8), value.name).initializer = ir.IntType(8)(0)
    return bytes(binding.parse_assembly(str(names)).as_bitcode())


class KernelCache(FunctionCache):  # type: ignore[misc]
    """One file for each signature and CPU, under a checksum of its contents and of its sources.

    A file that is stale, damaged or unreadable is a miss, and is written again.
    """

    def __init__(self, function: Callable[..., Any], compiler: str) -> None:
        """``compiler`` names the module that holds the options for compiling."""
        super().__init__(function)
        self.stem = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self.stamp = b"".join(map(_fingerprint, (function.__module__, compiler, __name__)))
        self.stamp += f"{numba.__version__} {llvmlite.__version__}".encode()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        seal, payload = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
        if seal != self._seal(payload):
            return None
        # Numba would now import all that it needs for compiling, SciPy included, which takes a
        # quarter of a small fit's time. Loading needs only its runtime.
        rtsys.initialize(target_context)
        reduced, bitcode = pickle.loads(payload)
        compiled = self._impl.rebuild(target_context, reduced)
        compiled.library._get_module_for_linking = partial(binding.parse_bitcode, bitcode)
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        (name, kind, (machine_code, bitcode)), *rest = self._impl.reduce(data)
        reduced = (name, kind, (machine_code, _names_alone(bitcode))), *rest
        payload = serialize.dumps((reduced, bitcode))
        path = self._path(sig, data.codegen)
        draft = path.with_suffix(f".{os.urandom(8).hex()}")
        with suppress(OSError):
            try:
                draft.write_bytes(self._seal(payload) + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, sig: Any, codegen: Any) -> Path:
        python = sys.implementation.cache_tag, getattr(sys, "abiflags", "")
        key = repr((sig, codegen.magic_tuple(), python, config.OPT, config.BOUNDSCHECK))
        variant = hashlib.sha256(key.encode()).hexdigest()[:24]
        return Path(self.cache_path, f"{self.stem}.{variant}.kernel")

    def _seal(self, payload: bytes) -> bytes:
        return hashlib.sha256(self.stamp + payload).digest()
