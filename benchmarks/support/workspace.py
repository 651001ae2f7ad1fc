"""Synthetic speech on disk, in voices on which nothing was tuned."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import soundfile

from speechmce.corpora.demo import LEXICON
from speechmce.corpora.synthesis import RATE, Voice, speak

KEYWORDS = "ENTER", "REPEAT", "SEVEN", "ZERO"
_CHATTER = "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "EIGHT", "NINE", "GO", "STOP", "HELP"
_FIRST_VOICE = 50_000


def _say(words: Iterable[str], voice: int) -> np.ndarray:
    random = np.random.default_rng(_FIRST_VOICE + voice)
    phones = [phone for word in words for phone in LEXICON[word].split()]
    return speak(["SIL", *phones, "SIL"], Voice.draw(random), random)[0]


def write_clips(folder: Path, voices: range, words: Sequence[str] = KEYWORDS) -> Path:
    """A sub-folder for each of `words`, which may be phrases."""
    for word in words:
        (folder / word).mkdir(parents=True)
        for voice in voices:
            soundfile.write(folder / word / f"{voice}.wav", _say(word.split(), voice), RATE)
    return folder


def write_speech(folder: Path, voices: range, words: Sequence[str] = _CHATTER) -> Path:
    """For each voice, eight words with their transcript beside them."""
    folder.mkdir(parents=True)
    for voice in voices:
        said = np.random.default_rng(voice).choice(words, 8).tolist()
        soundfile.write(folder / f"{voice}.wav", _say(said, voice), RATE)
        (folder / f"{voice}.txt").write_text(" ".join(said))
    return folder


def write_lexicon(path: Path) -> Path:
    path.write_text("".join(f"{word} {phones}\n" for word, phones in LEXICON.items()))
    return path


def joined(folder: Path, path: Path, times: int = 1) -> Path:
    """One recording of all the audio in `folder`."""
    parts = [soundfile.read(one, dtype="int16")[0] for one in sorted(folder.rglob("*.wav"))]
    soundfile.write(path, np.concatenate(parts * times), RATE)
    return path


def seconds_of(place: Path) -> float:
    return sum(soundfile.info(path).duration for path in list(place.rglob("*.wav")) or [place])
