"""What WAV, Ogg and Matroska say of their own size. Decoders read a cut file without a word."""

import functools
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from speechmce.io.audio.decoders.base import cut_short, unreadable

logger = logging.getLogger(__name__)

_SIZE_SLACK = 64  # Bytes by which programs commonly get a size wrong.
_LONGEST_WAV_HEADER = 1 << 24
_OGG_HEADER, _LONGEST_OGG_PAGE = 27, 65_307
_END_OF_STREAM = 4
_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"


def is_placeholder(size: int) -> bool:
    """A program that writes to a pipe cannot go back, and gives about the largest size."""
    return 0x7F000000 <= size <= 0x80001000 or 0xFFFF0000 <= size <= 0xFFFFFFFF


def is_wav(start: bytes) -> bool:
    return start[:4] in (b"RIFF", b"RF64") and start[8:12] == b"WAVE"


def begins_metadata(start: bytes) -> bool:
    """Whether what follows a WAV's data is another chunk or a tag, and not more samples."""
    return bool(re.match(rb"\0?([A-Za-z_][\w ]{3}...\0|ID3[\x02-\x04]|TAG|RIFF)", start, re.DOTALL))


def wav_header(read: Callable[[int], bytes]) -> tuple[bytes, int] | None:
    """Read up to a WAV's samples. Gives its `fmt ` chunk and the stated size of its data."""
    form, position = b"", len(read(12))
    while len(chunk := read(8)) == 8:
        size = int.from_bytes(chunk[4:], "little")
        if chunk[:4] == b"data":
            return form, size
        if (position := position + 8 + size) > _LONGEST_WAV_HEADER:
            break
        body = read(size + size % 2)
        form = body if chunk[:4] == b"fmt " else form
    return None


def _wav_is_misstated(path: Path, file: BinaryIO, file_size: int) -> bool:
    header = wav_header(file.read)
    if header is None or is_placeholder(stated := header[1]):
        return False
    offset = file.tell()
    found = file_size - offset
    # Some programs count the header as data.
    if stated - found > max(offset, _SIZE_SLACK):
        raise cut_short(path, found / stated)
    # A recorder that is stopped abruptly leaves the size at 0, or as it was some time before.
    file.seek(offset + stated)
    return found - stated > _SIZE_SLACK and not begins_metadata(file.read(9))


@functools.lru_cache(1024)
def _warn_of_no_end(path: Path) -> None:
    logger.warning("%s lacks the mark that ends an Ogg stream. Check that it is whole.", path)


def _ogg_has_other_streams(path: Path, file: BinaryIO, file_size: int) -> bool:
    first = file.read(64)
    file.seek(max(0, file_size - 2 * _LONGEST_OGG_PAGE))
    tail = file.read()
    if (at := tail.rfind(b"OggS\0")) < 0:
        raise unreadable(path, "it is truncated or damaged")
    last = tail[at:]
    segments = last[_OGG_HEADER - 1] if len(last) >= _OGG_HEADER else 0
    size = _OGG_HEADER + segments + sum(last[_OGG_HEADER : _OGG_HEADER + segments])
    if len(last) < size:
        raise unreadable(path, "it is truncated")
    if not last[5] & _END_OF_STREAM:
        # Phones and browsers often end their Opus recordings with a whole page but no mark.
        if len(last) > size or b"OpusHead" not in first:
            raise unreadable(path, "it is truncated")
        _warn_of_no_end(path)
    return last[14:18] != first[14:18]  # Serial numbers.


def _check_matroska(path: Path, start: bytes, file_size: int) -> None:
    head, found, rest = start.partition(_SEGMENT)
    if found and rest:
        # An EBML number: its first set bit gives its width, and all ones stand for "unknown".
        width = 9 - rest[0].bit_length()
        unknown = (1 << 7 * width) - 1
        size = int.from_bytes(rest[:width]) & unknown
        if size != unknown and (promised := len(head) + 4 + width + size) > file_size:
            raise cut_short(path, file_size / promised)


def start_and_size(path: Path) -> tuple[bytes, int]:
    # Python's file objects would add a fifth to the time that a short WAV takes.
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        return os.read(descriptor, 128), os.lseek(descriptor, 0, os.SEEK_END)
    finally:
        os.close(descriptor)


def inspect(path: Path, start: bytes, file_size: int) -> bool:
    """Refuse a file that was cut. True if it holds more audio than its first header describes."""
    if is_wav(start):
        offset = start.find(b"data") + 8
        if offset + int.from_bytes(start[offset - 4 : offset], "little") == file_size > offset > 8:
            return False
        with path.open("rb") as file:
            return _wav_is_misstated(path, file, file_size)
    if start.startswith(b"OggS"):
        with path.open("rb") as file:
            return _ogg_has_other_streams(path, file, file_size)
    if start.startswith(_MATROSKA):
        _check_matroska(path, start, file_size)
    return False
