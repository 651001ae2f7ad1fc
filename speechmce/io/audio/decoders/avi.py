"""AVI has no timestamps. It delays or pauses a track with empty chunks, which FFmpeg drops."""

import functools
from pathlib import Path

_SAMPLE_SIZE = slice(44, 48)  # In a track's header. 0 means that each chunk is one frame.


@functools.lru_cache(16)
def empty_chunks(path: Path, track: int, *version: int) -> list[int]:
    """The byte at which each empty chunk of a `track` lies, if each takes a frame's time."""
    places, headers, name = [], list[bytes](), b"%02dwb" % track
    with path.open("rb") as file:
        while len(chunk := file.read(8)) == 8 and chunk[:4].isascii() and all(chunk[:4]):
            size = int.from_bytes(chunk[4:], "little")
            if chunk[:4] in (b"RIFF", b"LIST"):
                size = 4  # Step inside.
            elif chunk[:4] == name and not size:
                places.append(file.tell())
            end = file.tell() + size + size % 2
            if chunk[:4] == b"strh":
                headers.append(file.read(_SAMPLE_SIZE.stop))
                if len(headers) == track + 1 and any(headers[track][_SAMPLE_SIZE]):
                    return []
            file.seek(end)
    return places
