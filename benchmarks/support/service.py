"""A real `speechmce serve` on loopback, and the bytes that a client sends it."""

import asyncio
import io
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from wyoming.audio import AudioChunk
from wyoming.event import Eventable, write_event

RATE = 16_000


class Service(psutil.Process):
    port: int

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection("127.0.0.1", self.port)

    def megabytes(self) -> float:
        return self.memory_info().rss / 1e6

    def cpu_seconds(self) -> float:
        return sum(self.cpu_times()[:2])


@contextmanager
def running_service(model: Path) -> Iterator[Service]:
    command = [sys.executable, "-m", "speechmce", "serve", str(model), "--uri", "tcp://127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = next(line for line in process.stderr or () if line.startswith("Listening"))
            service = Service(process.pid)
            service.port = int(said.split()[2].rpartition(":")[2])
            yield service
        finally:
            process.terminate()


def encoded(message: Eventable) -> bytes:
    """Made once and sent often, so that the clients take little from the service's cores."""
    write_event(message.event(), buffer := io.BytesIO())
    return buffer.getvalue()


def encoded_chunks(samples: np.ndarray, size: int) -> list[bytes]:
    """int16 samples, `size` to a message."""
    parts = np.split(samples, range(size, len(samples), size))
    return [encoded(AudioChunk(RATE, 2, 1, part.tobytes())) for part in parts]
