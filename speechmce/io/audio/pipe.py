"""Audio from a pipe, such as a live microphone's: bare samples, or a format with a header."""

import logging
import re
import signal
import struct
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.io.audio.decoders.base import check_limits, finite, unreadable
from speechmce.io.audio.decoders.ffmpeg import FFmpeg, begins_with_frames
from speechmce.io.audio.decoders.headers import begins_metadata, is_placeholder, is_wav, wav_header
from speechmce.io.audio.decoders.mixing import mixed

logger = logging.getLogger(__name__)

PIPE_RATE = 16_000  # Hz, unless the user or a header states another.
_NAME = "Standard input"
_LENGTH_SLACK = 0.1  # Seconds.
_MOST_BYTES = 1 << 18
_OTHER_HEADERS = re.compile(
    rb"RIFF|RF64|riff|FORM|\.snd|caff|NIST_1A|fLaC|OggS|ID3[\x02-\x04]|#!AMR|FLV\x01|wvpk|TTA1|\.SoX|....ftyp"
    rb"|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75|\0\0\x01\xba[\x21\x44]|G@[\0\x11].\0[\0B]",
    re.DOTALL,
)
# Bare samples may begin so too.
_FRAME_SYNC, _PROBED_BYTES = re.compile(rb"\xff[\xe2\xe3\xf0-\xf5\xf9-\xfd]|\x0b\x77"), 8192
WAV_PCM = 1
# By WAV's format tag and the bytes in a sample.
SUBTYPES = {
    (1, 1): "PCM_U8", (1, 2): "PCM_16", (1, 3): "PCM_24", (1, 4): "PCM_32",
    (3, 4): "FLOAT", (3, 8): "DOUBLE", (6, 1): "ALAW", (7, 1): "ULAW",
}  # fmt: skip
_EXTENSIBLE = b"\xfe\xff"


def _until_interrupted(pipe: BufferedIOBase) -> Generator[bytes, None, None]:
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


class _Input:
    """The bytes of a pipe, with a way to look ahead."""

    def __init__(self, arriving: Iterator[bytes]) -> None:
        self._arriving, self._held = arriving, bytearray()

    def peek(self, size: int, offset: int = 0) -> bytes:
        while len(self._held) < offset + size and (arrived := next(self._arriving, b"")):
            self._held += arrived
        return bytes(self._held[offset : offset + size])

    def read(self, size: int, unit: int = 1) -> bytes:
        """Up to `size` bytes in whole units, waiting for no more than one unit."""
        self.peek(unit)
        taken = bytes(self._held[: min(size, len(self._held)) // unit * unit])
        del self._held[: len(taken)]
        return taken

    def skip(self, size: int) -> None:
        while size > 0 and (taken := self.read(size)):
            size -= len(taken)


class Layout(NamedTuple):
    """Of uncompressed samples. `frame` is the bytes in one sample of every channel."""

    rate: int
    channels: int = 1
    frame: int = 2
    subtype: str = "PCM_16"

    def decode(self, coded: bytes) -> Floats:
        if self.subtype == "PCM_16":
            return np.frombuffer(coded, "<i2").reshape(-1, self.channels) / np.float32(32768)
        form = self.rate, self.channels, self.subtype, "LITTLE", "RAW"
        with soundfile.SoundFile(BytesIO(coded), "r", *form) as file:
            return finite(_NAME, file.read(dtype="float32", always_2d=True))


def _take_wav_header(source: _Input) -> tuple[Layout, int | None] | None:
    """The layout and size of the samples. If they are compressed, the header is left unread."""
    offset = 0

    def look(size: int) -> bytes:
        nonlocal offset
        offset += size
        return source.peek(size, offset - size)

    form, size = wav_header(look) or (b"", 0)
    if len(form) < 16:
        raise unreadable(_NAME, "its WAV header is truncated or damaged")
    channels, rate, _, frame = struct.unpack_from("<HIIH", form, 2)
    check_limits(_NAME, rate, channels)
    tag = int.from_bytes(form[24:26] if form[:2] == _EXTENSIBLE else form[:2], "little")
    if frame % channels or not (subtype := SUBTYPES.get((tag, frame // channels))):
        return None
    source.skip(offset)
    return Layout(rate, channels, frame, subtype), None if is_placeholder(size) else size


def _samples(source: _Input, layout: Layout, size: int | None) -> Iterator[Floats]:
    """`size` bytes of samples, or all that come."""
    while coded := source.read(_MOST_BYTES if size is None else size, layout.frame):
        yield layout.decode(coded)
        size = size and size - len(coded)
    if size and (missing := size / layout.frame / layout.rate) > _LENGTH_SLACK:
        logger.warning("%s ended %.1f s earlier than its header says.", _NAME, missing)
    source.skip(size or 0)


def _wav_samples(source: _Input, layout: Layout, size: int | None) -> Iterator[Floats]:
    """The samples of a WAV, and of any others that follow it, as from `cat *.wav`."""
    yield from _samples(source, layout, size)
    while ahead := source.peek(12):
        if is_wav(ahead):
            following = _take_wav_header(source)
            if following is None or following[0] != layout:
                raise unreadable(_NAME, "it goes on with a WAV of another rate or coding")
            yield from _samples(source, *following)
        elif not begins_metadata(ahead):  # The stated size was too low.
            yield from _samples(source, layout, None)
            return
        elif ahead[0] == 0:  # Chunks are padded to an even size.
            source.skip(1)
        else:
            source.skip(8 + int.from_bytes(ahead[4:8], "little"))


def _decoded(decoder: FFmpeg) -> Iterator[Floats]:
    with closing(decoder):
        check_limits(_NAME, decoder.rate, decoder.channels)
        yield from decoder.blocks(0, None, decoder.rate // 20)


def _opened(source: _Input, rate: int) -> tuple[Iterator[Floats], int]:
    start = source.peek(12)
    if is_wav(start) and (header := _take_wav_header(source)):
        return _wav_samples(source, *header), header[0].rate
    framed = _FRAME_SYNC.match(start) and begins_with_frames(source.peek(_PROBED_BYTES))
    if framed or _OTHER_HEADERS.match(start):
        decoder = FFmpeg(Path(_NAME), pipe=source)
        return _decoded(decoder), decoder.rate
    return _samples(source, Layout(rate), None), rate


def pcm_blocks(pipe: BufferedIOBase, rate: int) -> Iterator[tuple[Floats, int]]:
    """Samples and their rate as soon as they arrive, until the pipe ends or Ctrl-C.

    Without a header, the pipe holds one channel of little-endian 16-bit samples at `rate` Hz.
    """
    if pipe.isatty():
        raise SpeechMCEError(
            "Standard input is a terminal. Pipe audio into it, as from "
            "`arecord -t raw -f S16_LE -r 16000`."
        )
    with closing(_until_interrupted(pipe)) as arriving:
        blocks, stated = _opened(_Input(arriving), rate)
        if rate not in (stated, PIPE_RATE):
            raise SpeechMCEError(
                f"{_NAME} has a header that says {stated} Hz, not {rate}. Leave out --rate."
            )
        for block in mixed(blocks, stated):
            yield block, stated
