"""Frames kept on disk, so that memory does not grow with the hours of audio."""

import mmap
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError

_MOST_IN_MEMORY = 1 << 25  # Bytes.
_RESIDENT_SECONDS = 0.1


def _page_out(reference: Callable[[], mmap.mmap | None]) -> None:
    """Pages that were once read would count as the process's memory, and could get it killed."""
    while (mapping := reference()) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)
        del mapping
        time.sleep(_RESIDENT_SECONDS)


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
    if hasattr(mmap, "MADV_DONTNEED"):
        threading.Thread(target=_page_out, args=[weakref.ref(mapping)], daemon=True).start()
    return np.frombuffer(mapping, np.float32).reshape(-1, block.shape[1])


def stack_blocks(blocks: Iterable[Floats]) -> Floats:
    """float32 rows end to end: in memory if they are few, and else mapped from a file."""
    held, size, rest = [], 0, iter(blocks)
    for block in rest:
        held.append(block)
        if (size := size + block.nbytes) > _MOST_IN_MEMORY:
            return _mapped(chain((held.pop(0) for _ in range(len(held))), rest))
    return np.concatenate(held or [np.empty((0, 1))], dtype=np.float32)
