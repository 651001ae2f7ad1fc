"""Finding recordings: audio files, one channel of one, and files of features."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from speechmce.errors import SpeechMCEError
from speechmce.io import kaldi_archives

PathLike: TypeAlias = str | os.PathLike[str]

# What a folder is searched for. One that cannot be decoded is then reported, not passed over.
AUDIO_SUFFIXES = frozenset({
    ".3gp", ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".amr", ".ape", ".au", ".caf", ".flac",
    ".g722", ".m4a", ".m4b", ".mka", ".mp2", ".mp3", ".mp4", ".oga", ".ogg", ".opus", ".sph",
    ".spx", ".tta", ".w64", ".wav", ".wave", ".webm", ".wma", ".wv",
})  # fmt: skip
VIDEO_SUFFIXES = frozenset({".avi", ".flv", ".m4v", ".mkv", ".mov", ".mpg", ".mts", ".wmv"})
HTK_SUFFIXES = frozenset({".fbank", ".fea", ".htk", ".mfc", ".mfcc", ".plp"})
FEATURE_SUFFIXES = HTK_SUFFIXES | {".npy"}
RECORDING_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES | FEATURE_SUFFIXES


def path_list(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """For an argument that is one path or several."""
    return list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))


def is_hidden(name: str) -> bool:
    """True of what operating systems and archivers leave among a user's files."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _unlisted(error: OSError) -> None:
    raise SpeechMCEError(f"{error.filename} cannot be listed: {error.strerror}. Check its rights.")


def _files_under(folder: Path) -> Iterator[Path]:
    above: dict[str, frozenset[str]] = {}
    for parent, folders, files in os.walk(folder, onerror=_unlisted, followlinks=True):
        trail = above.pop(parent, frozenset()) | {os.path.realpath(parent)}
        below = {name: os.path.join(parent, name) for name in folders}  # noqa: PTH118
        # A link back to a folder above would never end.
        folders[:] = [
            name
            for name, path in below.items()
            if not is_hidden(name) and os.path.realpath(path) not in trail
        ]
        above |= {below[name]: trail for name in folders}
        home = Path(parent)
        yield from (home / name for name in files if not is_hidden(name))


def files_under(folder: Path) -> list[Path]:
    """The files in `folder` and below, sorted, without stray ones."""
    return sorted(_files_under(folder), key=lambda path: path.parts) if folder.is_dir() else []


def recordings_among(files: list[Path]) -> list[Path]:
    """The audio and video files, or if there are none, the files of features."""
    suffixes = AUDIO_SUFFIXES | VIDEO_SUFFIXES
    found = [path for path in files if path.suffix.lower() in suffixes]
    if videos := {path for path in found if path.suffix.lower() in VIDEO_SUFFIXES}:
        # A video's sound is often saved beside it under the same name, and counts once.
        sounds = {path.with_suffix("") for path in found if path not in videos}
        found = [p for p in found if p not in videos or p.with_suffix("") not in sounds]
    return found or [path for path in files if path.suffix.lower() in FEATURE_SUFFIXES]


def audio_under(folder: Path) -> list[Path]:
    return recordings_among(files_under(folder))


def find_audio(paths: PathLike | Iterable[PathLike], channel: int | None = None) -> list[Path]:
    """The files named, the recordings in the folders named, and the entries of Kaldi's tables."""
    found = []
    for path in path_list(paths):
        if path.is_dir():
            files = audio_under(path)
            if not files and (path / "feats.scp").is_file():
                files = kaldi_archives.entries(path / "feats.scp")
        else:
            files = kaldi_archives.entries(path) if kaldi_archives.is_table(path) else [path]
        if not files:
            raise SpeechMCEError(f"{path} holds no audio. Add WAV, FLAC, Ogg or MP3 files to it.")
        found += files
    return [on_channel(path, channel) for path in found]


def holds_features(path: Path) -> bool:
    # This is asked several times of each clip, and making its parent is slow.
    in_table = (".ark" in str(path) or ".scp" in str(path)) and kaldi_archives.is_table(path.parent)
    return in_table or path.suffix.lower() in FEATURE_SUFFIXES


def on_channel(path: Path, channel: int | None) -> Path:
    """`call.wav#2` names the second channel of `call.wav`. None leaves the channels mixed."""
    if channel is None:
        return path
    if path == Path("-"):
        raise SpeechMCEError("A pipe's channels are mixed. Name a file, or leave out --channel.")
    if holds_features(path):
        raise SpeechMCEError(f"{path} has no channels to choose from. Leave out --channel.")
    return Path(f"{split_channel(path)[0]}#{channel}")


def split_channel(path: Path) -> tuple[Path, int | None]:
    """The file, and its channel counted from 1 if `path` names one."""
    found = "#" in path.name and re.fullmatch(r"(.+)#(\d{1,6})", path.name)
    return (
        (path.with_name(found[1]), int(found[2])) if found and not path.exists() else (path, None)
    )
