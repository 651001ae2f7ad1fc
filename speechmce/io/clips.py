"""Labelled clips."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from speechmce.io.paths import PathLike


class Clip(NamedTuple):
    """A file, or its samples from `start` to `stop`. `speaker` is None where it is not known."""

    path: Path
    label: str = ""
    speaker: str | None = None
    start: int = 0
    stop: int | None = None

    def seconds(self, size: tuple[int, int]) -> float:
        """Its length, given the `audio_size` of its file."""
        return ((self.stop or size[0]) - self.start) / size[1]

    def __str__(self) -> str:
        whole = self.start == 0 and self.stop is None
        return str(self.path) if whole else f"{self.path} from sample {self.start}"


Data: TypeAlias = PathLike | Iterable[Clip]


def save_clips(clips: Iterable[Clip], folder: Path) -> None:
    """List clips in a stage's folder, by relative paths so that an experiment can be moved."""
    home = folder.resolve()
    rows = [[os.path.relpath(clip.path.resolve(), home), *clip[1:]] for clip in clips]
    (folder / "clips.json").write_text(json.dumps(rows))


def load_clips(folder: Path) -> list[Clip]:
    home, rows = folder.resolve(), json.loads((folder / "clips.json").read_text())
    return [Clip(Path(os.path.normpath(home / path)), *rest) for path, *rest in rows]
