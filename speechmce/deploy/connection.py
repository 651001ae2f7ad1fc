"""The Wyoming conversation with one client."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any, cast

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event
from wyoming.info import Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

from speechmce import __version__
from speechmce.deploy.stream import AudioStream, pcm_layout
from speechmce.errors import SpeechMCEError
from speechmce.spotting.listener import Detector

logger = logging.getLogger(__name__)

MOST_HEADER_BYTES, MOST_PAYLOAD_BYTES = 1 << 16, 1 << 20
_NOT_WYOMING = (
    "That is not a Wyoming message. Send a line of JSON with a type, of at most "
    f"{MOST_HEADER_BYTES >> 10} KiB, and then the data and payload whose lengths it gives."
)


def name_key(name: str) -> str:
    """Satellites are configured with names such as hey_jarvis for "Hey Jarvis"."""
    return name.casefold().replace("_", " ").strip()


def _describe(labels: Sequence[str]) -> Info:
    shared: dict[str, Any] = {"attribution": Attribution("speechmce", ""), "installed": True}
    models = [
        WakeModel(label, description=said, phrase=said, languages=[], version=None, **shared)
        for label in labels
        for said in [label.replace("_", " ")]
    ]
    summary = "Wake words from a few recordings"
    program = WakeProgram(
        "speechmce", description=summary, version=__version__, models=models, **shared
    )
    return Info(wake=[program])


class _LimitedReader:
    """The `wyoming` package would read as many bytes as a message claims to have."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, size: int) -> bytes:
        if size > MOST_PAYLOAD_BYTES:
            raise SpeechMCEError(
                f"A message has {size} bytes, and the limit is {MOST_PAYLOAD_BYTES}. "
                "Send audio in smaller chunks."
            )
        return await self._reader.readexactly(size)


class Connection:
    """Reads a client's messages while a worker searches the audio that came before them.

    last_audio: when it last sent any, by `time.monotonic`.
    """

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        detectors: Sequence[Detector],
        workers: Executor,
    ) -> None:
        self.last_audio = -math.inf
        self._reader, self._writer = reader, writer
        self._detectors, self._workers = detectors, workers
        self._labels = [label for detector in detectors for label in detector.labels]
        self._wanted, self._context = set(self._labels), cast(Any, None)
        self._stream: AudioStream | None = None
        self._searching: asyncio.Task[None] | None = None
        self._detected = self._warned = False

    async def run(self) -> None:
        """Until the client leaves or sends something that cannot be understood."""
        try:
            while event := await self._read():
                await self._handle(event)
                await asyncio.sleep(0)  # Reading from a full buffer would give no other a turn.
            await self._catch_up()
        except SpeechMCEError as fault:
            await self.refuse(str(fault), "bad-message")
        except (OSError, EOFError):
            pass  # The client has gone.
        finally:
            if self._searching and not self._searching.cancel() and not self._searching.cancelled():
                self._searching.exception()  # Seen, since it only says again that the client went.

    async def refuse(self, text: str, code: str) -> None:
        logger.warning(f"Closing {self._writer.get_extra_info('peername') or 'a client'}: {text}")
        with suppress(OSError):
            await self._send(Error(text, code))

    async def _read(self) -> Event | None:
        try:
            event = await async_read_event(cast(Any, _LimitedReader(self._reader)))
        except (AttributeError, KeyError, TypeError, RecursionError):
            raise SpeechMCEError(_NOT_WYOMING) from None
        if event is None and self._reader.at_eof():
            return None
        if event is None or not isinstance(event.data or {}, dict):
            raise SpeechMCEError(_NOT_WYOMING)
        event.data = event.data or {}
        return event

    async def _send(self, message: Eventable) -> None:
        try:
            await async_write_event(message.event(), self._writer)
        except (UnicodeError, RecursionError):  # It repeats a ping's text or a context.
            raise SpeechMCEError(_NOT_WYOMING) from None

    async def _handle(self, event: Event) -> None:
        """Other types are passed over, as the protocol asks, since it gains new ones."""
        if AudioChunk.is_type(event.type):
            await self._hear(event)
        elif AudioStart.is_type(event.type):
            await self._end_stream()
            self._detected = False
        elif AudioStop.is_type(event.type):
            await self._end_stream()
            if not self._detected:
                await self._send(NotDetected(self._context))
            self._detected = False
        elif Detect.is_type(event.type):
            await self._catch_up()
            self._choose(Detect.from_event(event))
        elif Describe.is_type(event.type):
            await self._send(_describe(self._labels))
        elif Ping.is_type(event.type):
            await self._catch_up()
            await self._send(Pong(Ping.from_event(event).text))

    def _choose(self, request: Detect) -> None:
        names = request.names or self._labels
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise SpeechMCEError("The names to detect must be a list of strings, or null for all.")
        keys = set(map(name_key, names))
        self._wanted = {label for label in self._labels if name_key(label) in keys}
        self._context = request.context
        if (unknown := keys - set(map(name_key, self._labels))) and not self._warned:
            self._warned = True
            logger.warning(
                f"A client asks for {min(unknown)[:80]!r}, which no model here detects. "
                f"Set it to one of: {', '.join(self._labels)}."
            )

    async def _hear(self, chunk: Event) -> None:
        """A chunk states its own layout, and satellites send no audio-start before the first."""
        layout = pcm_layout(*map(chunk.data.get, ("rate", "width", "channels")))
        self.last_audio, stream = time.monotonic(), self._stream
        if stream is None or stream.layout != layout:
            await self._end_stream()
            origin = chunk.data.get("timestamp")
            if type(origin) is not int or abs(origin) >= 1 << 63:
                origin = stream.timestamp if stream else 0
            stream = self._stream = AudioStream(self._detectors, layout, origin)
        stream.add(chunk.payload or b"")
        if stream.is_ready and (self._searching is None or self._searching.done()):
            await self._catch_up()
            self._searching = asyncio.create_task(self._search_while_ready(stream))
        if stream.is_full:  # Reading no more makes the client wait, and bounds what we hold.
            await self._catch_up()

    async def _search_while_ready(self, stream: AudioStream) -> None:
        while stream.is_ready:
            await self._search(stream)

    async def _search(self, stream: AudioStream, *, last: bool = False) -> None:
        loop, audio = asyncio.get_running_loop(), stream.take(last=last)
        for heard in await loop.run_in_executor(self._workers, stream.search, audio, last):
            if heard.label in self._wanted:
                self._detected = True
                await self._send(Detection(heard.label, heard.timestamp, context=self._context))
        self.last_audio = time.monotonic()

    async def _catch_up(self) -> None:
        if self._searching:
            await self._searching
            self._searching = None

    async def _end_stream(self) -> None:
        await self._catch_up()
        if self._stream:
            await self._search(self._stream, last=True)
            self._stream = None
