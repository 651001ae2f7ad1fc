"""Decoding with FFmpeg, with each sample at the time at which a player would play it."""

import bisect
import functools
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.io.audio.decoders.avi import empty_chunks
from speechmce.io.audio.decoders.base import cut_short, finite, unreadable

logger = logging.getLogger(__name__)

# Only formats that hold their own audio: a playlist could make FFmpeg open other files or hosts.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dv,eac3,flac,flv,g722,"
    "g723_1,g729,gsm,ilbc,loas,matroska,mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,"
    "oma,qcp,rm,shn,sox,tak,truehd,tta,voc,w64,wav,wtv,wv,xwma",
    "protocol_whitelist": "file",
}
# For the other formats, FFmpeg guesses a length from the bit rate or from the last packet.
_STATING_A_LENGTH = {"ape", "asf", "caf", "flac", "matroska", "mp3", "nistsphere", "tta", "wv"}
_CODEC_SLACK = 0.15  # Seconds by which a lossy codec's padding may change a length.
_JITTER = 0.1  # Seconds by which a timestamp may be off without meaning a gap or an overlap.
_LONGEST_GAP = 3600  # Seconds.
_MOST_FRAMING = 256  # Bytes that Matroska puts between one packet and the next.


class _Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class _Landmark(NamedTuple):
    """A packet, and the state of the `_Timeline` once it has been decoded."""

    pts: int
    byte: int | None
    position: int
    origin: float


class _Timeline:
    """Counts samples, and follows the timestamps where they part from the count."""

    def __init__(self, rate: int, origin: float | None) -> None:
        self.rate, self.origin, self.position = rate, origin, 0
        self._latest = -np.inf

    def jump(self, time: float | None) -> int:
        """The samples of silence before a frame with this timestamp. An overlap is negative."""
        if time is None:
            return 0
        if self.origin is None or time < self._latest - _JITTER:  # Joined files start again.
            self.origin = time - self.position / self.rate
        self._latest = time
        jump = round((time - self.origin) * self.rate) - self.position
        return jump if abs(jump) > _JITTER * self.rate or self.position == 0 else 0


@functools.lru_cache(16)
def _landmarks(path: Path, *version: int) -> dict[int, _Landmark]:
    """One for each second of the file, as far as it has been searched for a span."""
    return {}


@functools.lru_cache(4096)
def _counted(path: Path, to_the_end: bool, *version: int) -> int:
    with closing(FFmpeg(path, to_the_end=to_the_end)) as decoder:
        return sum(map(len, decoder.blocks(0, None, 1 << 16)))


@functools.lru_cache(1024)
def _warn_of_tracks(name: Path, count: int) -> None:
    logger.warning(
        "%s has %d sound tracks, and only the first is read. To use another, save it as a file.",
        name, count,
    )  # fmt: skip


def begins_with_frames(start: bytes) -> bool:
    """Whether these bytes begin a bare stream of MP3, AAC or AC-3, which has no header."""
    import av

    with suppress(av.FFmpegError), av.open(BytesIO(start), "r", options=_OPTIONS) as container:
        packets: Any = list(islice(container.demux(), 3))
        return len([frame for packet in packets for frame in packet.decode()]) > 1
    return False


class FFmpeg:
    """The first sound track of the file at `path`, or of a `pipe` that goes by that name.

    to_the_end: whether to disregard the size in a WAV's header.
    """

    def __init__(
        self, path: Path, *, pipe: _Readable | None = None, to_the_end: bool = False
    ) -> None:
        self._path, self._pipe, self._to_the_end = path, pipe, to_the_end
        self._open()
        codec = self._stream.codec_context
        self.rate, self.channels = codec.sample_rate, codec.channels

    @contextmanager
    def _faults(self, cause: str) -> Iterator[None]:
        import av

        try:
            yield
        except (av.FFmpegError, ValueError):
            if self._pipe:
                raise SpeechMCEError(
                    f"{self._path} cannot be read as audio: it is damaged, or of a format that "
                    "cannot be read in order, as most mp4 is. Name the file, or pipe it as WAV."
                ) from None
            raise unreadable(self._path, cause) from None

    def _open(self) -> None:
        import av

        # Before release 19, PyAV raises for a title that is not UTF-8 unless it is told not to.
        tags: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
        source: Any = self._pipe or f"file:{self._path.absolute()}"
        options = _OPTIONS | {"ignore_length": str(int(self._to_the_end))}
        with self._faults("its format is unknown, or it is truncated or damaged"):
            self._container: Any = av.open(source, "r", options=options, **tags)
        sounds = [one for one in self._container.streams.audio if one.codec_context is not None]
        if not sounds:
            self.close()
            raise unreadable(self._path, "it has no sound track")
        if len(sounds) > 1:
            _warn_of_tracks(self._path, len(sounds))
        self._stream: Any = sounds[0]
        self._format = self._container.format.name.split(",")[0]

    def _version(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns

    def _delay(self) -> float:
        """Seconds from the start of the earliest track, a player's time 0, to that of the sound."""
        container, stream = self._container, self._stream
        if len(container.streams) == 1 or None in (container.start_time, stream.start_time):
            return 0
        delay = float(stream.start_time * stream.time_base) - container.start_time / 1e6
        return delay if delay > 0.001 else 0

    def _promised(self) -> int | None:
        """The length in the header, if that is sure to be the sound's."""
        container, stream = self._container, self._stream
        seconds = float((stream.duration or 0) * stream.time_base)
        if self._format == "mov":
            return round((self._delay() + seconds) * self.rate) if seconds else None
        alone = len(container.streams) == 1 or self._format in ("flac", "mp3")  # Cover art.
        # Programs disagree on whether a late start counts towards the length.
        late = (container.start_time or 0) / 1e6 > _CODEC_SLACK
        bare = self._format == "mp3" and not stream.start_time
        if self._format not in _STATING_A_LENGTH or not alone or late or bare or self._pipe:
            return None
        return round((seconds or (container.duration or 0) / 1e6) * self.rate) or None

    def length(self) -> int:
        return self._promised() or _counted(self._path, self._to_the_end, *self._version())

    def _packets(self) -> Iterator[tuple[Any, int]]:
        """Each packet of sound, and how many bytes the demuxer passed over since the last."""
        byte, end, passed = None, 0, 0
        for packet in self._container.demux():
            if packet.pos is not None and packet.pos != byte:
                passed = max(passed, 0 if byte is None else packet.pos - end)
                byte = end = packet.pos
            end += packet.size
            if packet.stream.index == self._stream.index:
                yield packet, passed
                passed = 0

    def _resume(self, start: int, timeline: _Timeline) -> Iterator[tuple[Any, int]]:
        """The packets from a landmark before `start`, or else from the beginning.

        Timestamps are too coarse to number samples by, so those counted earlier are used.
        """
        import av

        known = _landmarks(self._path, *self._version())
        seconds = sorted(second for second in known.copy() if second < start // self.rate)
        if len(seconds) < 3 or self._format in ("nistsphere", "shn"):
            return self._packets()
        # A codec has memory, which the packets between the two landmarks fill.
        earlier, landmark = known[seconds[-3]], known[seconds[-1]]
        with suppress(av.FFmpegError):
            self._container.seek(earlier.pts, stream=self._stream)
            for packet, _ in (packets := self._packets()):
                packet.decode()
                if (packet.pts, packet.pos) == landmark[:2]:
                    timeline.position, timeline.origin = landmark[2:]
                    return packets
                if (packet.pts or 0) > landmark.pts:
                    break
        self.close()
        self._open()
        return self._packets()

    def _silence(self, position: int, samples: int, passed: int) -> Iterator[tuple[int, Floats]]:
        # A demuxer skips what is damaged, which then looks like a pause in the recording.
        skipped = self._format == "ogg" or (self._format == "matroska" and passed > _MOST_FRAMING)
        if position and skipped and not self._pipe:
            raise unreadable(self._path, f"it is damaged at {position / self.rate:.1f} s")
        if samples > _LONGEST_GAP * self.rate:
            raise unreadable(self._path, "its timestamps leave a gap of more than an hour")
        second = np.zeros((self.rate, self.channels), np.float32)
        for first in range(0, samples, self.rate):
            yield position + first, second[: samples - first]

    def _frames(self, start: int) -> Iterator[tuple[int, Floats]]:
        """Frames that follow on from some time before `start`, each with its first sample."""
        import av

        in_avi = self._format == "avi" and not self._pipe
        empty = empty_chunks(self._path, self._stream.index, *self._version()) if in_avi else []
        late = self._delay() or empty
        timeline = _Timeline(self.rate, (self._container.start_time or 0) / 1e6 if late else None)
        known = _landmarks(self._path, *self._version()) if start else None
        converter: Any = av.AudioResampler("flt")
        tick, paused = float(self._stream.time_base), 0
        for packet, passed in self._resume(start, timeline) if start else self._packets():
            if empty and packet.pos is not None:
                paused = bisect.bisect(empty, packet.pos)
            for coded in packet.decode():
                if coded.rate != self.rate:
                    raise unreadable(self._path, "its sample rate changes")
                jump = timeline.jump(None if coded.pts is None else (coded.pts + paused) * tick)
                if jump > 0:
                    yield from self._silence(timeline.position, jump, passed)
                    timeline.position += jump
                for frame in converter.resample(coded):
                    samples = frame.to_ndarray().reshape(-1, self.channels)[max(0, -jump) :]
                    yield timeline.position, samples
                    timeline.position += len(samples)
            if known is not None and packet.pts is not None and timeline.origin is not None:
                landmark = _Landmark(packet.pts, packet.pos, timeline.position, timeline.origin)
                known.setdefault(timeline.position // self.rate, landmark)

    def blocks(self, start: int, stop: int | None, size: int) -> Iterator[Floats]:
        promised, pending, held, end = self._promised(), [], 0, 0
        with self._faults("it is truncated or damaged"):
            for position, frame in self._frames(start):
                if stop is not None and position >= stop:
                    break
                if (end := position + len(frame)) <= start:
                    continue
                pending.append(frame[max(0, start - position) : stop and stop - position])
                held += len(pending[-1])
                if held >= size:
                    yield finite(self._path, np.concatenate(pending))
                    pending, held = [], 0
            else:
                slack = 0 if self._format == "nistsphere" else _CODEC_SLACK * self.rate
                if promised and promised - end > slack:
                    raise cut_short(self._path, end / promised)
        if held:
            yield finite(self._path, np.concatenate(pending))

    def close(self) -> None:
        self._container.close()
