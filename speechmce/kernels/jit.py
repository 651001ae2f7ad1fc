"""The decorators that compile kernels."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would break comparisons with infinity and reorder sums.
_OPTIONS = {"nogil": True, "error_model": "numpy"}


def _fingerprint() -> str:
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:8]


_FINGERPRINT = _fingerprint()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache the machine code on disk."""
    # numba would miss an edit to a callee in another file, so the cache's name covers them all.
    function.__qualname__ += f"_{_FINGERPRINT}"
    return numba.njit(cache=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


class _CompileNotice(event.Listener):
    """Explains the pause on a first run."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].__module__.startswith("speechmce"):
            self.told = True
            logging.getLogger(__name__).info("Compiling kernels. Later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
