"""Opening an audio file with libsndfile, or with FFmpeg for what that lacks.

Both read a truncated file short without a word, so each is held to what its header promises.
"""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import soundfile

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError

_UNKNOWN_TO_LIBSNDFILE = 1, 18  # Its codes for an unrecognised and an unimplemented format.
_UNKNOWN_LENGTH = 1 << 62
# Only formats that hold their own audio: a playlist could make FFmpeg open other files or hosts.
_FFMPEG_OPTIONS = {
    "format_whitelist": "aac,amr,asf,caf,flac,matroska,mov,mp3,nistsphere,ogg",
    "protocol_whitelist": "file",
}
_CHUNK_SHORTFALL = re.compile(
    r"^ *(data|SSND|Data Size|RIFF|RIFX|riff|Riff size|FORM) *: (\d+) \(should be (\d+)\)", re.M
)
_INT16_STEP = np.float32(2**-15)
_CODEC_SLACK = 0.15  # Seconds by which a lossy codec's padding may change a length.
_WARM_UP = 1.0  # Seconds to decode before a sought sample, as a codec has memory.


class Decoder(Protocol):
    rate: int
    channels: int

    def length(self) -> int:
        """In samples. It may be off by a lossy codec's padding."""

    def blocks(self, start: int, stop: int | None, size: int) -> Iterator[Floats]:
        """(samples, channels) arrays of about `size` samples."""

    def close(self) -> None: ...


def unreadable(path: Path, cause: str) -> SpeechMCEError:
    return SpeechMCEError(
        f"{path} cannot be read as audio: {cause.rstrip('.') or 'it is damaged'}. "
        "Copy it again, or save it again as WAV or FLAC."
    )


def _cut_short(path: Path, share: float) -> SpeechMCEError:
    return unreadable(path, f"it is truncated or damaged, and only {share:.0%} of it is there")


def _is_placeholder(size: int) -> bool:
    """A program that writes to a pipe cannot go back, and gives about the largest size."""
    return 0x7F000000 <= size <= 0x80001000 or 0xFFFF0000 <= size <= 0xFFFFFFFF


class _Libsndfile:
    def __init__(self, path: Path, file: soundfile.SoundFile) -> None:
        self._path, self._file = path, file
        self.rate, self.channels = file.samplerate, file.channels

    def check_whole(self) -> None:
        path, file, log = self._path, self._file, self._file.extra_info
        for chunk, promised, found in _CHUNK_SHORTFALL.findall(log) if "(should" in log else ():
            # Many programs get the outer size a little wrong.
            slack = 1 if chunk in ("data", "SSND", "Data Size") else 64
            if int(promised) - int(found) > slack and not _is_placeholder(int(promised)):
                raise _cut_short(path, int(found) / int(promised))
        # Some recorders leave out the last page's flag, but only a cut leaves half a page.
        if "lacks an end-of-stream" in log and "Junk after" in log:
            raise unreadable(path, "it is truncated")
        if file.format == "RAW":
            raise unreadable(path, "it has no header")
        if file.format == "NIST":
            with path.open("rb") as header:
                count = re.search(rb"sample_count -i (\d{1,18})", header.read(4096))
            # Some files count the samples of all channels together.
            if count and file.frames < int(count[1]) != file.frames * file.channels:
                raise _cut_short(path, file.frames / int(count[1]))

    def length(self) -> int:
        return self._file.frames

    def blocks(self, start: int, stop: int | None, size: int) -> Iterator[Floats]:
        file = self._file
        stop = file.frames if stop is None else min(stop, file.frames)
        # numpy scales 16-bit samples four times as fast as libsndfile does.
        dtype = "int16" if file.subtype == "PCM_16" else "float32"
        try:
            if 0 < start < stop and file.seekable():
                file.seek(start)
            elif start < stop:
                for first in range(0, start, size):
                    file.read(min(size, start - first), dtype)
            for first in range(start, stop, size):
                block = file.read(min(size, stop - first), dtype, always_2d=True)
                if len(block) < min(size, stop - first):
                    raise _cut_short(self._path, (first + len(block)) / file.frames)
                yield block * _INT16_STEP if dtype == "int16" else _finite(self._path, block)
        except soundfile.LibsndfileError:
            raise unreadable(self._path, "it is truncated or damaged") from None

    def close(self) -> None:
        self._file.close()


def _finite(path: Path, block: Floats) -> Floats:
    if not np.abs(block).max(initial=0) < 1e10:
        raise unreadable(path, "it holds NaN or infinite samples")
    return block


@contextmanager
def _ffmpeg_faults(path: Path, cause: str) -> Iterator[None]:
    import av

    try:
        yield
    except (av.FFmpegError, ValueError):
        raise unreadable(path, cause) from None


class _FFmpeg:
    def __init__(self, path: Path) -> None:
        import av

        self._path = path
        # Before release 19, PyAV raises for a title that is not UTF-8 unless it is told not to.
        tags: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
        with _ffmpeg_faults(path, "its format is unknown, or it is truncated or damaged"):
            self._container: Any = av.open(
                f"file:{path.absolute()}", options=_FFMPEG_OPTIONS, **tags
            )
        sounds = [one for one in self._container.streams.audio if one.codec_context is not None]
        if not sounds:
            self.close()
            raise unreadable(path, "it has no sound track")
        self._stream: Any = sounds[0]
        codec = self._stream.codec_context
        self.rate, self.channels = codec.sample_rate, codec.channels

    def _promised(self) -> int | None:
        """The length in the header. For bare streams FFmpeg only guesses one, from the bit rate."""
        container, stream, kind = self._container, self._stream, self._container.format.name
        if kind in ("aac", "amr") or (kind == "mp3" and not stream.start_time):
            return None
        if stream.duration:
            return round(stream.duration * stream.time_base * self.rate)
        alone = len(container.streams) == 1
        return round(container.duration * self.rate / 1e6) if container.duration and alone else None

    def length(self) -> int:
        status = self._path.stat()
        return self._promised() or _counted(self._path, status.st_size, status.st_mtime_ns)

    def _frames(self, start: int) -> Iterator[tuple[int, Floats]]:
        """Decoded frames from some time before `start`, each with its first sample's number."""
        import av

        stream, container = self._stream, self._container
        origin, earlier = stream.start_time or 0, start / self.rate - _WARM_UP
        seeks = earlier > 0 and container.format.name != "nistsphere"
        if seeks:
            container.seek(origin + int(earlier / stream.time_base), stream=stream)
        converter: Any = av.AudioResampler("flt")
        position = None if seeks else 0
        for coded in container.decode(stream):
            if coded.rate != self.rate:
                raise unreadable(self._path, "its sample rate changes")
            if position is None:
                position = round(((coded.pts or 0) - origin) * stream.time_base * self.rate)
            for frame in converter.resample(coded):
                yield position, frame.to_ndarray().reshape(-1, self.channels)
                position += frame.samples

    def blocks(self, start: int, stop: int | None, size: int) -> Iterator[Floats]:
        promised, pending, held, end = self._promised(), [], 0, 0
        with _ffmpeg_faults(self._path, "it is truncated or damaged"):
            for position, frame in self._frames(start):
                if stop is not None and position >= stop:
                    break
                end = position + len(frame)
                pending.append(frame[max(0, start - position) : stop and stop - position])
                held += len(pending[-1])
                if held >= size:
                    yield _finite(self._path, np.concatenate(pending))
                    pending, held = [], 0
            else:
                exact = self._container.format.name == "nistsphere"
                if promised and promised - end > (0 if exact else _CODEC_SLACK * self.rate):
                    raise _cut_short(self._path, end / promised)
        if held:
            yield _finite(self._path, np.concatenate(pending))

    def close(self) -> None:
        self._container.close()


@functools.lru_cache(4096)
def _counted(path: Path, *version: int) -> int:
    with closing(_FFmpeg(path)) as decoder:
        return sum(map(len, decoder.blocks(0, None, 1 << 16)))


def open_decoder(path: Path) -> Decoder:
    """The contents decide the format, whatever the file is called."""
    # libsndfile guesses the length of some MP3 files, and stops there.
    if path.suffix.lower() == ".mp3":
        with path.open("rb") as start:
            if start.read(4) not in (b"RIFF", b"NIST", b"FORM"):
                return _FFmpeg(path)
    try:
        file = soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path))
    except TypeError:
        raise unreadable(path, "it has no header") from None
    except soundfile.LibsndfileError as error:
        if not os.access(path, os.R_OK):
            raise SpeechMCEError(f"{path} may not be read. Check its rights.") from None
        if error.code not in _UNKNOWN_TO_LIBSNDFILE:
            raise unreadable(path, error.error_string) from None
        return _FFmpeg(path)
    if file.format == "MP3" or file.frames > _UNKNOWN_LENGTH:
        file.close()
        return _FFmpeg(path)
    decoder = _Libsndfile(path, file)
    try:
        decoder.check_whole()
    except SpeechMCEError:
        file.close()
        raise
    return decoder
