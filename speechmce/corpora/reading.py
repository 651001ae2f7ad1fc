"""What the readers of the corpora share."""

import lzma
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.io.clips import Clip
from speechmce.io.paths import audio_under


def damaged(corpus: Path, fault: str) -> SpeechMCEError:
    return SpeechMCEError(f"{fault}. Restore it, or delete {corpus} to download the corpus again.")


def check_count(found: object, expected: object, things: str) -> None:
    """For a corpus's `verify`, whose error becomes the cause of a failed download."""
    if found != expected:
        raise SpeechMCEError(f"it has {found} {things}, and should have {expected}")


def audio_of(corpus: Path, part: str = "") -> list[Path]:
    """The recordings in and below one folder of a corpus, which must have some."""
    if not (paths := audio_under(corpus / part)):
        raise damaged(corpus, f"{corpus / part} holds no audio")
    return paths


def read_numbers(path: Path, columns: int) -> Floats:
    """Rows of `columns` numbers, parted by commas or spaces. The file may be packed by xz."""
    try:
        with (lzma.open if path.suffix == ".xz" else open)(path, "rt") as file:
            return np.array(file.read().replace(",", " ").split(), float).reshape(-1, columns)
    except (OSError, ValueError, EOFError, lzma.LZMAError):
        fault = f"{path} is missing, or is not rows of {columns} numbers"
        raise damaged(path.parent, fault) from None


def split_speakers(clips: Sequence[Clip], count: int) -> tuple[list[Clip], list[Clip]]:
    """The clips of the first `count` speakers, and the rest. Numbers sort by their value."""
    first = sorted({clip.speaker for clip in clips}, key=lambda name: str(name).zfill(9))[:count]
    return [c for c in clips if c.speaker in first], [c for c in clips if c.speaker not in first]
