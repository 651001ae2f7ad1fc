"""ESC-10: 400 everyday sounds of five seconds, in ten classes and five folds.

Collected by Karol Piczak, under CC BY 3.0, with each clip's credit in the corpus. The layout is
`CLASS/FOLD-CLIP`.
"""

from pathlib import Path

from speechmce.corpora.reading import audio_of, check_count
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip

URL = "https://github.com/karolpiczak/ESC-10/archive/553c8f1743b9dba6b282e1323c3ca8fa76923448.zip"
CLIPS, TRAINING_FOLDS = 400, ("1", "2", "3")


def verify(folder: Path) -> None:
    check_count(len(audio_sizes(audio_of(folder))), CLIPS, "sounds")


def split(folder: Path) -> tuple[list[Clip], list[Clip]]:
    """The sounds of folds 1 to 3, which may train, and those of folds 4 and 5, which test."""
    paths = sorted(audio_of(folder), key=lambda path: path.name)
    training = [Clip(path) for path in paths if path.name.startswith(TRAINING_FOLDS)]
    return training, [Clip(path) for path in paths if not path.name.startswith(TRAINING_FOLDS)]
