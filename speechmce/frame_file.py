"""Frames kept on disk, so that memory does not grow with the hours of audio."""

import mmap
import os
import tempfile
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError

_MOST_IN_MEMORY = 1 << 25  # Bytes.
_RESIDENT_SECONDS = 0.1
PAGING_THREAD = "speechmce paging"
_MAPPINGS: list[weakref.ref[mmap.mmap]] = []


def _page_out(reference: weakref.ref[mmap.mmap]) -> None:
    """Pages that were once read would count as the process's memory, and could get it killed."""
    while (mapping := reference()) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)
        del mapping
        time.sleep(_RESIDENT_SECONDS)
    _MAPPINGS.remove(reference)


def _start_paging(references: Iterable[weakref.ref[mmap.mmap]]) -> None:
    for reference in list(references):
        threading.Thread(None, _page_out, PAGING_THREAD, [reference], daemon=True).start()


if hasattr(os, "register_at_fork"):  # A fork keeps the mappings, but not their threads.
    os.register_at_fork(after_in_child=lambda: _start_paging(_MAPPINGS))


def _paged(mapping: mmap.mmap) -> mmap.mmap:
    if hasattr(mmap, "MADV_DONTNEED"):
        _MAPPINGS.append(reference := weakref.ref(mapping))
        _start_paging([reference])
    return mapping


def is_mapped(array: np.ndarray) -> bool:
    """Whether its values lie in a file."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap)


def map_file(path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    """A file of bare values, for reading. Kernels would be compiled again for a read-only array."""
    with path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return np.frombuffer(_paged(mapping), dtype).reshape(shape)


def _mapped(blocks: Iterator[Floats]) -> Floats:
    """The rows in a temporary file with no name, which goes when the array does."""
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            try:
                file.write(np.ascontiguousarray(block, np.float32).data)
                file.flush()
            except OSError as error:
                raise SpeechMCEError(
                    f"{tempfile.gettempdir()} cannot hold the audio's features: {error.strerror}. "
                    "Free some space there, or set TMPDIR to another folder."
                ) from None
        mapping = mmap.mmap(file.fileno(), 0)
    return np.frombuffer(_paged(mapping), np.float32).reshape(-1, block.shape[1])


def stack_blocks(blocks: Iterable[Floats]) -> Floats:
    """float32 rows end to end: in memory if they are few, and else mapped from a file."""
    held, size, rest = [], 0, iter(blocks)
    for block in rest:
        held.append(block)
        if (size := size + block.nbytes) > _MOST_IN_MEMORY:
            return _mapped(chain((held.pop(0) for _ in range(len(held))), rest))
    return np.concatenate(held or [np.empty((0, 1))], dtype=np.float32)
