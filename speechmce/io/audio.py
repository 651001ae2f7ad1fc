"""Finding and reading audio files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
import soundfile

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, raise_together

PathLike: TypeAlias = str | os.PathLike[str]

# What a folder is searched for. One that cannot be decoded is then reported, not passed over.
AUDIO_SUFFIXES = frozenset({
    ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mp3", ".mp4",
    ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav", ".wave", ".webm", ".wma",
})  # fmt: skip
LOWEST_RATE, HIGHEST_RATE = 1000, 384_000


def is_hidden(name: str) -> bool:
    """True of what operating systems and archivers leave among a user's files."""
    return name.startswith(".") or name == "__MACOSX"


def audio_under(folder: Path) -> list[Path]:
    """The audio files in `folder` and below, sorted."""
    found, visited = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not is_hidden(name) and os.path.realpath(Path(parent, name)) not in visited
        ]
        paths = (Path(parent, name) for name in files if not is_hidden(name))
        found += [path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES]
    return sorted(found)


def find_audio(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files named, and the audio files in the folders named."""
    found = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        files = audio_under(path) if path.is_dir() else [path]
        if not files:
            raise SpeechMCEError(f"{path} holds no audio. Add WAV, FLAC, Ogg or MP3 files to it.")
        found += files
    return found


def _unreadable(path: Path, cause: str) -> SpeechMCEError:
    return SpeechMCEError(
        f"{path} cannot be read as audio: {cause.rstrip('.')}. Save it again as WAV or FLAC."
    )


def _open(path: Path) -> soundfile.SoundFile:
    if not path.is_file():
        raise SpeechMCEError(f"{path}: there is no such file. Check the path.")
    try:
        file = soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path))
    except (soundfile.LibsndfileError, TypeError) as error:
        cause = getattr(error, "error_string", "it has no header")
        raise _unreadable(path, cause if path.stat().st_size else "it is empty") from None
    if not LOWEST_RATE <= file.samplerate <= HIGHEST_RATE:
        file.close()
        raise SpeechMCEError(
            f"{path} has a rate of {file.samplerate} Hz. "
            f"Resample it to between {LOWEST_RATE} and {HIGHEST_RATE} Hz."
        )
    return file


def audio_size(path: Path) -> tuple[int, int]:
    """The count of samples and their rate, from the header."""
    with _open(path) as file:
        return file.frames, file.samplerate


def audio_sizes(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    """`audio_size` of each file. If any are faulty, all of those are named in one error."""
    sizes, faults = {}, []
    for path in dict.fromkeys(paths):
        try:
            sizes[path] = audio_size(path)
        except SpeechMCEError as fault:
            faults.append(fault)
    raise_together(faults)
    return sizes


def _read(file: soundfile.SoundFile, path: Path, start: int | None, count: int) -> Floats:
    """`count` samples with the channels mixed, from `start` or from where the last read ended."""
    try:
        if start:
            file.seek(start)
        channels = file.read(max(count, 0), "float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise _unreadable(path, error.error_string) from None
    if not file.subtype.startswith("PCM") and not np.abs(channels).max(initial=0) < 1e10:
        raise _unreadable(path, "it holds NaN or infinite samples")
    return channels[:, 0] if channels.shape[1] == 1 else channels.mean(axis=1)


def read_audio(path: PathLike, start: int = 0, stop: int | None = None) -> tuple[Floats, int]:
    """Samples `start` to `stop` as float32 with the channels mixed, and their rate."""
    path = Path(path)
    with _open(path) as file:
        wanted = (file.frames if stop is None else min(stop, file.frames)) - start
        return _read(file, path, start, wanted), file.samplerate


def audio_blocks(
    path: Path, seconds: float, start: int = 0, stop: int | None = None
) -> Iterator[tuple[Floats, int]]:
    """What `read_audio` gives, `seconds` at a time."""
    with _open(path) as file:
        stop = file.frames if stop is None else min(stop, file.frames)
        size = max(1, round(seconds * file.samplerate))
        for first in range(start, stop, size):
            block = _read(file, path, start if first == start else None, min(size, stop - first))
            if len(block) == 0:
                return  # A header may promise more than the file holds.
            yield block, file.samplerate
