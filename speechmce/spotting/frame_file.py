"""Frames kept on disk, so that enrolment's memory does not grow with the hours of audio."""

import tempfile
import threading
import weakref
from typing import Any, Self

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.sequences import Sequences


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
        return self.of, (self.read(np.array([0]), np.array([self._rows])).frames,)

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

    def read(self, starts: Ints, lengths: Ints) -> Sequences:
        """Runs of rows, end to end."""
        frames = np.empty((lengths.sum(), self.dimensions), np.float32)
        runs = Sequences.from_stack(frames, lengths)
        with self._lock:
            for start, run in zip(starts.tolist(), runs, strict=True):
                self._file.seek(4 * self.dimensions * start)
                self._file.readinto(run.data)
        return runs
