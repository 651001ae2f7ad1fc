"""Telling which recording a name means, when one file gives paths and another only stems."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from speechmce.errors import SpeechMCEError
from speechmce.io.paths import RECORDING_SUFFIXES


def _parts(name: str) -> tuple[str, ...]:
    """Last first. CTM cannot hold a space, so one counts as an underscore."""
    path = PurePosixPath("_".join(name.replace("\\", "/").split()))
    if path.suffix.lower() in RECORDING_SUFFIXES:
        path = path.with_suffix("")
    return tuple(part for part in reversed(path.parts) if part != "..") or ("",)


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
