"""Frames kept on disk, so that memory does not grow with the hours of audio."""

import mmap
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError

_MOST_IN_MEMORY, _READ_AT_ONCE = 1 << 25, 1 << 22  # Bytes.
_RESIDENT_SECONDS = 0.1


class FrameFile:
    """Rows of float32 in a temporary file with no name, which goes when this does."""

    def __init__(self, dimensions: int) -> None:
        self.dimensions, self._rows, self._lock = dimensions, 0, threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @classmethod
    def of(cls, frames: Floats) -> Self:
        stored = cls(frames.shape[1])
        stored.append(frames)
        return stored

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker on another machine cannot see this disk, so it is sent the frames."""
        return self.of, (self.mapped(),)

    def append(self, frames: Floats) -> int:
        """Returns the row at which `frames` begin."""
        with self._lock:
            try:
                self._file.seek(4 * self.dimensions * self._rows)
                self._file.write(np.ascontiguousarray(frames, np.float32).data)
                self._file.flush()
            except OSError as error:
                raise SpeechMCEError(
                    f"{tempfile.gettempdir()} cannot hold the audio's features: {error.strerror}. "
                    "Free some space there, or set TMPDIR to another folder."
                ) from None
            self._rows += len(frames)
            return self._rows - len(frames)

    def read(self, starts: Ints, lengths: Ints) -> Floats:
        """Runs of rows, end to end."""
        frames, ends = np.empty((lengths.sum(), self.dimensions), np.float32), lengths.cumsum()
        with self._lock:
            for start, first, end in np.column_stack([starts, ends - lengths, ends]).tolist():
                self._file.seek(4 * self.dimensions * start)
                self._file.readinto(frames[first:end].data)
        return frames

    def take(self, rows: Ints) -> Floats:
        """Scattered rows. Reading through them is quicker than seeking each."""
        frames, order = np.empty((len(rows), self.dimensions), np.float32), rows.argsort()
        blocks = rows[order] * 4 * self.dimensions // _READ_AT_ONCE
        for own in np.split(order, np.flatnonzero(np.diff(blocks)) + 1) if len(rows) else ():
            first = rows[own[:1]]
            frames[own] = self.read(first, rows[own[-1:]] - first + 1)[rows[own] - first]
        return frames

    def mapped(self) -> Floats:
        """All rows, as an array that is read from the disk as it is used."""
        mapping = mmap.mmap(self._file.fileno(), 0)
        if hasattr(mmap, "MADV_DONTNEED"):
            threading.Thread(target=_page_out, args=[weakref.ref(mapping)], daemon=True).start()
        return np.frombuffer(mapping, np.float32).reshape(-1, self.dimensions)


def _page_out(reference: Callable[[], mmap.mmap | None]) -> None:
    """Pages that were once read would count as the process's memory, and could get it killed."""
    while (mapping := reference()) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)
        del mapping
        time.sleep(_RESIDENT_SECONDS)


def stack_blocks(blocks: Iterable[Floats]) -> Floats:
    """float32 rows end to end: in memory if they are few, and else mapped from a file."""
    held, size, rest = [], 0, iter(blocks)
    for block in rest:
        held.append(block)
        if (size := size + block.nbytes) > _MOST_IN_MEMORY:
            break
    else:
        return np.concatenate(held or [np.empty((0, 1))], dtype=np.float32)
    file = FrameFile(block.shape[1])
    while held:
        file.append(held.pop(0))
    for block in rest:
        file.append(block)
    return file.mapped()
