"""Decoding with libsndfile, which starts quickly and seeks exactly."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.io.audio.decoders.base import Decoder, cut_short, finite, unreadable
from speechmce.io.audio.decoders.headers import is_placeholder

_MALFORMED = 3  # Its code for a fault that FFmpeg might pass over.
_UNKNOWN_LENGTH = 1 << 62
_CHUNK_SHORTFALL = re.compile(
    r"^ *(data|SSND|Data Size|RIFX|riff|Riff size|FORM) *: (\d+) \(should be (\d+)\)", re.M
)
_LATE_START = re.compile(r"Granule pos offset *: *[1-9]")
_INT16_STEP = np.float32(2**-15)


class _Libsndfile:
    def __init__(self, path: Path, file: soundfile.SoundFile, subtype: str) -> None:
        self._path, self._file, self._subtype = path, file, subtype
        self.rate, self.channels = file.samplerate, file.channels

    def check_whole(self) -> None:
        path, file, log = self._path, self._file, self._file.extra_info
        for chunk, promised, found in _CHUNK_SHORTFALL.findall(log) if "(should" in log else ():
            # Many programs get a size a little wrong.
            slack = 1 if chunk in ("SSND", "Data Size") else 64
            if int(promised) - int(found) > slack and not is_placeholder(int(promised)):
                raise cut_short(path, int(found) / int(promised))
        if (form := file.format) == "RAW":
            raise unreadable(path, "it has no header")
        if form == "NIST":
            with path.open("rb") as header:
                count = re.search(rb"sample_count -i (\d{1,18})", header.read(4096))
            # Some files count the samples of all channels together.
            if count and file.frames < int(count[1]) != file.frames * file.channels:
                raise cut_short(path, file.frames / int(count[1]))

    def length(self) -> int:
        return self._file.frames

    def blocks(self, start: int, stop: int | None, size: int) -> Iterator[Floats]:
        file = self._file
        stop = file.frames if stop is None else min(stop, file.frames)
        # numpy scales 16-bit samples four times as fast as libsndfile does.
        dtype = "int16" if self._subtype == "PCM_16" else "float32"
        try:
            if 0 < start < stop and file.seekable():
                file.seek(start)
            elif start < stop:
                for first in range(0, start, size):
                    file.read(min(size, start - first), dtype)
            for first in range(start, stop, size):
                block = file.read(min(size, stop - first), dtype, always_2d=True)
                if len(block) < min(size, stop - first):
                    raise cut_short(self._path, (first + len(block)) / file.frames)
                yield block * _INT16_STEP if dtype == "int16" else finite(self._path, block)
        except soundfile.LibsndfileError:
            raise unreadable(self._path, "it is truncated or damaged") from None

    def close(self) -> None:
        self._file.close()


def open_with_libsndfile(path: Path, start: bytes) -> Decoder | None:
    """None for a file that it cannot read, or would misread. `start` is its first bytes."""
    # Its MP3 decoder would print complaints.
    if start[:4] not in (b"RIFF", b"NIST", b"FORM") and path.suffix.lower() == ".mp3":
        return None
    try:
        file = soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path))
    except TypeError:
        raise unreadable(path, "it has no header") from None
    except soundfile.LibsndfileError as error:
        if error.code == _MALFORMED:
            raise unreadable(path, "it is truncated or damaged") from None
        return None
    # It stops at its guess of an MP3's length, and seeks wrongly in Opus that starts late.
    late = (subtype := file.subtype) == "OPUS" and _LATE_START.search(file.extra_info)
    if late or subtype.startswith("MPEG") or file.frames > _UNKNOWN_LENGTH:
        file.close()
        return None
    decoder = _Libsndfile(path, file, subtype)
    if start.startswith(b"RIFF"):  # `headers.inspect` has checked its size.
        return decoder
    try:
        decoder.check_whole()
    except SpeechMCEError:
        file.close()
        raise
    return decoder
