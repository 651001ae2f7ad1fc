"""Raw audio from a pipe, such as a live microphone's."""

import signal
import threading
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError

PIPE_RATE = 16_000  # Hz, unless the user states another.
_MOST_BYTES = 1 << 18


def _until_interrupted(pipe: BufferedIOBase) -> Iterator[bytes]:
    """Ctrl-C ends the input and not the program, so that what was heard is still written."""
    waiting = stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        again, stopped = stopped, True
        if waiting or again:
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    earlier = signal.signal(signal.SIGINT, stop) if in_main else None
    try:
        with suppress(KeyboardInterrupt):
            while True:
                waiting = True
                arrived = b"" if stopped else pipe.read1(_MOST_BYTES)
                waiting = False
                if not arrived:
                    return
                yield arrived
    finally:
        if earlier is not None:
            signal.signal(signal.SIGINT, earlier)


def pcm_blocks(pipe: BufferedIOBase, rate: int) -> Iterator[tuple[Floats, int]]:
    """Little-endian 16-bit samples as soon as they arrive, until the pipe ends or Ctrl-C."""
    if pipe.isatty():
        raise SpeechMCEError(
            "Standard input is a terminal. Pipe audio into it, as from "
            "`arecord -t raw -f S16_LE -r 16000`."
        )
    pending = b""
    for arrived in _until_interrupted(pipe):
        pending += arrived
        samples = np.frombuffer(pending, "<i2", len(pending) // 2)
        pending = pending[samples.nbytes :]
        yield samples / np.float32(32768), rate
