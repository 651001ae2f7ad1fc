"""Telling an index from a recording, without loading the code that reads one."""

from contextlib import suppress
from pathlib import Path

from speechmce.io.paths import RECORDING_SUFFIXES

SIGNATURE, _SIGNATURE_AT = b"sMCE", 68  # SQLite's application id.


def is_index(path: Path) -> bool:
    with suppress(OSError):
        if path.suffix.lower() not in RECORDING_SUFFIXES and path.is_file():
            with path.open("rb") as file:
                head = file.read(_SIGNATURE_AT + len(SIGNATURE))
            return head.startswith(b"SQLite format 3") and head[_SIGNATURE_AT:] == SIGNATURE
    return False
