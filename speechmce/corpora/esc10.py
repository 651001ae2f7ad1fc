"""ESC-10: 400 everyday sounds of five seconds, in ten classes and five folds.

Collected by Karol Piczak, under CC BY 3.0, with each clip's credit in the corpus. The layout is
`CLASS/FOLD-CLIP`.
"""

from pathlib import Path

from speechmce.corpora.download import download_archive
from speechmce.errors import SpeechMCEError
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip
from speechmce.io.paths import audio_under

URL = "https://github.com/karolpiczak/ESC-10/archive/553c8f1743b9dba6b282e1323c3ca8fa76923448.zip"
CLIPS, TRAINING_FOLDS = 400, ("1", "2", "3")


def verify(folder: Path) -> None:
    if (count := len(audio_sizes(audio_under(folder)))) != CLIPS:
        raise SpeechMCEError(f"it has {count} sounds, and ESC-10 has {CLIPS}")


def download(folder: Path) -> None:
    download_archive(URL, folder, verify)


def split(folder: Path) -> tuple[list[Clip], list[Clip]]:
    """The sounds of folds 1 to 3, which may train, and those of folds 4 and 5, which test."""
    paths = sorted(audio_under(folder), key=lambda path: path.name)
    if not paths:
        raise SpeechMCEError(f"{folder} holds no audio. Delete it to download the corpus again.")
    training = [Clip(path) for path in paths if path.name.startswith(TRAINING_FOLDS)]
    return training, [Clip(path) for path in paths if not path.name.startswith(TRAINING_FOLDS)]
