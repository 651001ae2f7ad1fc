"""The decorators that compile kernels."""

import functools
import hashlib
import logging
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would break comparisons with infinity and reorder sums.
_OPTIONS = {"error_model": "numpy"}


@functools.cache
def _fingerprint(module: str) -> str:
    """A digest of a kernel module and of all the kernel modules that it imports."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from speechmce\.kernels\.(\w+) import", source, re.MULTILINE)
    parts = source, numba.config.BOUNDSCHECK, [_fingerprint(name) for name in imported]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


class _QuickCache(caching.FunctionCache):
    """numba would first import all that it needs to compile, which is half of a short command."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # The allocator, which is all that compiled kernels call.
        try:
            return self._load_overload(signature, context)
        except PermissionError:  # On Windows, while another process writes it.
            return None
        except (EOFError, pickle.UnpicklingError):
            self.flush()  # It is damaged, so the kernel is compiled again.
            return None


def _cached(function: Function, **options: Any) -> Function:
    # numba would miss an edit to a callee in another file, so the cache's name covers those too.
    function.__qualname__ += "_" + _fingerprint(function.__module__.rpartition(".")[2])
    compiled = numba.njit(**_OPTIONS, **options)(function)
    try:
        compiled._cache = _QuickCache(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        _CompileNotice.text = "Compiling kernels. To keep them, set NUMBA_CACHE_DIR to a folder."
    return compiled


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache the machine code on disk."""
    return _cached(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """A `kernel` that keeps the interpreter lock, since passing it on would take longer."""
    return _cached(function)


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def borrowing(function: Function) -> Function:
    """`inlined`, for a helper that allocates nothing and so need not count references to arrays."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


class _CompileNotice(event.Listener):
    """Explains the pause on a first run."""

    text = "Compiling kernels. Later runs reuse them."
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].__module__.startswith("speechmce"):
            self.told = True
            logging.getLogger(__name__).info(self.text)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
