"""How soon `serve` answers 100 live streams, whose clients share its cores."""

import asyncio
import time
from collections.abc import Iterator

import numpy as np
from wyoming.audio import AudioStop
from wyoming.event import async_read_event

from benchmarks.harness import Row
from benchmarks.support import wake_word
from benchmarks.support.service import RATE, Service, encoded, encoded_chunks, running_service

_STREAMS, _ALLOWED_SECONDS = 100, 0.6
_CHUNK_SAMPLES = 1024, 160  # As a satellite sends them, and as Home Assistant does.


async def _delays(
    service: Service, chunks: list[bytes], seconds: float, ends: np.ndarray, start: float
) -> list[float]:
    """From the true end of each word to its detection. A chunk is sent once it has been spoken."""
    reader, writer = await service.connect()

    async def speak() -> None:
        for number, chunk in enumerate(chunks, 1):
            await asyncio.sleep(start + number * seconds - time.monotonic())
            writer.write(chunk)
        writer.write(encoded(AudioStop()))
        writer.write_eof()

    speaking, delays = asyncio.create_task(speak()), []
    while event := await async_read_event(reader):
        assert event.type == "detection", event
        end = ends[np.abs(ends - event.data["timestamp"] / 1000).argmin()]
        delays.append(time.monotonic() - start - end)
    await speaking
    writer.close()
    return delays


async def _all_streams(
    service: Service, samples: np.ndarray, ends: np.ndarray, size: int
) -> list[list[float]]:
    """Each stream has its own start, and its own lead-in, so words end anywhere in a block."""
    random, streams = np.random.default_rng(0), []
    lead_ins = random.integers(RATE // 5, size=_STREAMS)
    sent = [encoded_chunks(np.pad(samples, (lead_in, 0)), size) for lead_in in lead_ins]
    for chunks, lead_in in zip(sent, lead_ins, strict=True):
        start = time.monotonic() + 0.5 + random.random()
        streams.append(_delays(service, chunks, size / RATE, ends + lead_in / RATE, start))
    return await asyncio.gather(*streams)


def rows() -> Iterator[Row]:
    model, (samples, ends) = wake_word.model(), wake_word.speech()
    for size in _CHUNK_SAMPLES:
        with running_service(model) as service:
            before = service.cpu_seconds()
            streams = asyncio.run(_all_streams(service, samples, ends, size))
            used, megabytes = service.cpu_seconds() - before, service.megabytes()
        delays = np.concatenate(streams)
        assert 0.9 <= len(delays) / (_STREAMS * len(ends)) <= 1, len(delays)
        name = f"serve, {_STREAMS} streams in chunks of {1000 * size // RATE} ms"
        late, spoken = float(np.quantile(delays, 0.99)), len(samples) / RATE
        for title, peer, ours, allowed in (
            ("99th percentile of delay", "0.6 s", late, _ALLOWED_SECONDS),
            ("CPU time", "two cores", used, 2 * spoken),
        ):
            yield Row(f"{name}, {title}", peer, allowed / ours, 1, ours, allowed, megabytes)
