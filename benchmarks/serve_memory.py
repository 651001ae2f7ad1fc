"""Whether the memory of `serve` stays flat, over a day of audio and over 10,000 connections."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

from wyoming.audio import AudioStop
from wyoming.event import async_read_event
from wyoming.ping import Ping

from benchmarks.harness import Row
from benchmarks.support import wake_word
from benchmarks.support.service import RATE, Service, encoded, encoded_chunks, running_service

_HOURS, _CONNECTIONS, _AT_ONCE = 24, 10_000, 20
_PARTS = 10  # Memory after the first part is compared with the most after any.
_FLAT = 0.97


async def _row(name: str, service: Service, part: Callable[[], Awaitable[None]]) -> Row:
    sizes = []
    for _ in range(_PARTS):
        await part()
        sizes.append(service.megabytes())
    peer, seconds = "memory after a tenth", service.cpu_seconds()
    return Row(name, peer, sizes[0] / max(sizes), _FLAT, seconds, seconds / _PARTS, max(sizes))


async def _one_stream(service: Service) -> Row:
    samples, ends = wake_word.speech()
    speech, (reader, writer) = b"".join(encoded_chunks(samples, RATE)), await service.connect()
    repeats = 1 + _HOURS * 3600 * RATE // (_PARTS * len(samples))

    async def speak() -> None:
        for _ in range(repeats):
            writer.write(speech)
            await writer.drain()
        writer.write(encoded(Ping()))

    async def part() -> None:
        speaking, detections = asyncio.create_task(speak()), 0
        while (event := await async_read_event(reader)) and event.type == "detection":
            detections += 1
        await speaking
        assert 0.9 < detections / (repeats * len(ends)) < 1.01, "It must still hear the word."

    row = await _row(f"serve, {_HOURS} hours on one stream", service, part)
    writer.close()
    return row


async def _many_connections(service: Service) -> Row:
    audio = b"".join(encoded_chunks(wake_word.speech()[0][: RATE // 8], 1024))

    async def visit(number: int) -> None:
        """Half of the clients end their streams, and half vanish."""
        reader, writer = await service.connect()
        writer.write(audio + encoded(AudioStop() if number % 2 else Ping()))
        answer = await async_read_event(reader)
        assert answer is not None
        assert answer.type == ("not-detected" if number % 2 else "pong")
        writer.transport.abort()

    async def part() -> None:
        for _ in range(_CONNECTIONS // (_PARTS * _AT_ONCE)):
            await asyncio.gather(*map(visit, range(_AT_ONCE)))

    return await _row(f"serve, {_CONNECTIONS:,} connections", service, part)


def rows() -> Iterator[Row]:
    for load in _many_connections, _one_stream:
        with running_service(wake_word.model()) as service:
            yield asyncio.run(load(service))
