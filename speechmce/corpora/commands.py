"""Commands: 3,261 one-second clips of eight short words, by 237 speakers.

They are eight folders of the test set of Speech Commands 0.02, by Pete Warden, under CC BY 4.0.
The layout is `WORD/SPEAKER_nohash_TAKE`.
"""

from pathlib import Path

from speechmce.corpora.download import download_archive
from speechmce.errors import SpeechMCEError
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip
from speechmce.io.paths import audio_under

URL = "https://download.tensorflow.org/data/speech_commands_test_set_v0.02.tar.gz"
WORDS = "down", "left", "no", "off", "on", "right", "up", "yes"
CLIPS, TRAINING_SPEAKERS = 3261, 40


def clips(folder: Path) -> list[Clip]:
    """Every clip of the eight words, with its speaker."""
    found = []
    for word in WORDS:
        paths = audio_under(folder / word) if (folder / word).is_dir() else []
        if not paths:
            raise SpeechMCEError(
                f"{folder / word} holds no audio. Restore it, or delete {folder} to download the "
                "corpus again."
            )
        found += [Clip(path, word, path.name.partition("_")[0]) for path in sorted(paths)]
    return found


def verify(folder: Path) -> None:
    if (count := len(audio_sizes(clip.path for clip in clips(folder)))) != CLIPS:
        raise SpeechMCEError(f"it has {count} clips of the eight words, not {CLIPS}")


def download(folder: Path) -> None:
    download_archive(URL, folder, verify)
