"""Telling which recording a name means, when one file gives paths and another only stems."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable

from speechmce.errors import SpeechMCEError
from speechmce.io.paths import RECORDING_SUFFIXES


def _parts(name: str) -> tuple[str, ...]:
    """Last first. CTM cannot hold a space, so one counts as an underscore."""
    path = "_".join(unicodedata.normalize("NFC", name).replace("\\", "/").split())
    stem, suffix = posixpath.splitext(path)
    parts = (stem if suffix.lower() in RECORDING_SUFFIXES else path).split("/")
    named = [part for part in reversed(parts) if part not in ("", ".", "..")]
    return (*named, "/") if path.startswith("/") else tuple(named) or ("",)


class Recordings:
    """A name means the recording with the same stem whose folders agree the furthest."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._by_ending: dict[tuple[str, ...], list[str]] = {}
        for name in self._names:
            parts = _parts(name)
            for length in range(1, len(parts) + 1):
                self._by_ending.setdefault(parts[:length], []).append(name)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        parts = _parts(name)
        endings = (parts[:length] for length in range(len(parts), 0, -1))
        found = next((self._by_ending[end] for end in endings if end in self._by_ending), [])
        if len(found) > 1:
            raise SpeechMCEError(
                f'"{name}" could be {found[0]} or {found[1]}. Give recordings different names, '
                "or name them by their paths in CSV or JSON Lines."
            )
        return found[0] if found else None

    def split_channel(self, name: str) -> tuple[str, str]:
        """A name such as `call.wav#2` as a recording's and that of its channel, if any."""
        found = re.fullmatch(r"(.+)(#[1-9][0-9]?)", name) if "#" in name else None
        if not found or _parts(name)[:1] in self._by_ending:
            return name, ""
        return found[1], found[2]


def channel_number(name: str, first: int = 1) -> int | None:
    """Counted from 1, for "A", "left", our own "#1", or a number counted from `first`."""
    if found := re.fullmatch(r"(#?)([0-9]{1,3})(\.0+)?", name):
        return int(found[2]) + (0 if found[1] else 1 - first)
    return {"a": 1, "l": 1, "left": 1, "b": 2, "r": 2, "right": 2}.get(name.lower())


def first_channel(names: Iterable[str]) -> int:
    """NIST counts channels from 1, and Kaldi from 0. Only a channel 0 shows which it is."""
    return int(all(channel_number(name) != 0 for name in set(names)))
