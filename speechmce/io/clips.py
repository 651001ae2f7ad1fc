"""Labelled clips, and the data sets that list them."""

import json
import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.audio import AUDIO_SUFFIXES, PathLike, audio_under, is_hidden


class Clip(NamedTuple):
    """A file, or its samples from `start` to `stop`. `speaker` is None where it is not known."""

    path: Path
    label: str = ""
    speaker: str | None = None
    start: int = 0
    stop: int | None = None

    def __str__(self) -> str:
        whole = self.start == 0 and self.stop is None
        return str(self.path) if whole else f"{self.path} from sample {self.start}"


Data: TypeAlias = PathLike | Iterable[Clip]


def _composed(name: str) -> str:
    """macOS stores "é" as two characters and other systems as one."""
    return unicodedata.normalize("NFC", name)


def _label_folders(root: Path) -> list[Clip]:
    layout = "Put each label's clips in a sub-folder, as in clips/yes/1.wav and clips/no/1.wav."
    if not root.is_dir():
        raise SpeechMCEError(f"{root} is not a folder. {layout}")
    clips, faults = [], []
    for entry in sorted(entry for entry in root.iterdir() if not is_hidden(entry.name)):
        if entry.is_dir():
            paths = audio_under(entry)
            if not paths:
                message = (
                    f'{entry} holds no audio. Add clips of "{entry.name}" or remove the folder.'
                )
                faults.append(SpeechMCEError(message))
            for path in paths:
                *folders, _ = path.relative_to(entry).parts
                speaker = _composed(folders[0]) if folders else None
                clips.append(Clip(path, _composed(entry.name), speaker))
        elif entry.suffix.lower() in AUDIO_SUFFIXES:
            faults.append(SpeechMCEError(f"{entry} has no label. {layout}"))
    raise_together(faults)
    if not clips:
        raise SpeechMCEError(f"{root} holds no clips. {layout}")
    return clips


def read_clips(data: Data) -> list[Clip]:
    """The clips in a folder of `LABEL/clip.wav` or `LABEL/SPEAKER/clip.wav`, or those given."""
    if not isinstance(data, Iterable) or isinstance(data, str):
        return _label_folders(Path(data))
    clips = [clip._replace(path=Path(clip.path)) for clip in data]
    if not clips:
        raise SpeechMCEError("There are no clips. Pass at least one.")
    return clips


def save_clips(clips: Iterable[Clip], folder: Path) -> None:
    """List clips in a stage's folder, by relative paths so that an experiment can be moved."""
    home = folder.resolve()
    rows = [[os.path.relpath(clip.path.resolve(), home), *clip[1:]] for clip in clips]
    (folder / "clips.json").write_text(json.dumps(rows))


def load_clips(folder: Path) -> list[Clip]:
    home, rows = folder.resolve(), json.loads((folder / "clips.json").read_text())
    return [Clip(Path(os.path.normpath(home / path)), *rest) for path, *rest in rows]
