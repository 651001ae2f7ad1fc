"""Commands: 3,261 one-second clips of eight short words, by 237 speakers.

They are eight folders of the test set of Speech Commands 0.02, by Pete Warden, under CC BY 4.0.
The layout is `WORD/SPEAKER_nohash_TAKE`.
"""

from pathlib import Path

from speechmce.corpora.reading import audio_of, check_count
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip

URL = "https://download.tensorflow.org/data/speech_commands_test_set_v0.02.tar.gz"
WORDS = "down", "left", "no", "off", "on", "right", "up", "yes"
CLIPS, TRAINING_SPEAKERS = 3261, 40


def clips(folder: Path) -> list[Clip]:
    """Every clip of the eight words, with its speaker."""
    return [
        Clip(path, word, path.name.partition("_")[0])
        for word in WORDS
        for path in audio_of(folder, word)
    ]


def verify(folder: Path) -> None:
    check_count(len(audio_sizes(clip.path for clip in clips(folder))), CLIPS, "clips")
