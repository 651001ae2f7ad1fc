"""Wake words: 1,479 clips of four keywords, from more than 50 speakers.

Collected by Picovoice, under the Apache 2.0 licence. The layout is `audio/KEYWORD/CLIP`, with no
speaker ids and no times. Fourteen upstream clips of "alexa" are corrupt, and are left out.
"""

from pathlib import Path

from speechmce.corpora.reading import audio_of, check_count
from speechmce.errors import SpeechMCEError
from speechmce.io.audio import read_audio
from speechmce.io.clips import Clip

URL = (
    "https://github.com/Picovoice/wake-word-benchmark/archive/"
    "84919190fb1891bf0936dcb577d9268e467f876f.zip"
)
CLIPS = {"alexa": 315, "computer": 411, "jarvis": 384, "smart mirror": 369}


def _paths(folder: Path, keyword: str) -> list[Path]:
    return sorted(audio_of(folder, f"audio/{keyword}"), key=lambda path: path.name)


def verify(folder: Path) -> None:
    """Also deletes the corrupt clips."""
    for keyword, expected in CLIPS.items():
        for path in _paths(folder, keyword):
            try:
                read_audio(path)
            except SpeechMCEError:
                path.unlink()
        check_count(len(_paths(folder, keyword)), expected, f'readable clips of "{keyword}"')


def split(folder: Path) -> tuple[list[Clip], list[Clip]]:
    """The benchmark's training and test clips: the two halves of each keyword's, by name."""
    training, test = [], []
    for keyword in CLIPS:
        clips = [Clip(path, keyword) for path in _paths(folder, keyword)]
        training += clips[: len(clips) // 2]
        test += clips[len(clips) // 2 :]
    return training, test
