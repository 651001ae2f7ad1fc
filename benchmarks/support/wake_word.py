"""A spotter with the default front end, and synthetic speech that says its word at known times."""

import functools
import tempfile
from pathlib import Path

import numpy as np

import speechmce
from benchmarks.support import workspace
from speechmce.corpora.demo import LEXICON
from speechmce.corpora.synthesis import RATE, Voice, speak

WORD = "SEVEN ZERO"
_FOLDER = tempfile.TemporaryDirectory()


@functools.cache
def _recordings() -> tuple[Path, Path]:
    home = Path(_FOLDER.name)
    clips = workspace.write_clips(home / "clips", range(10), [WORD])
    return clips, workspace.write_speech(home / "negatives", range(40))


def enroll(jobs: int | None = None) -> speechmce.Spotter:
    return speechmce.enroll(*_recordings(), jobs=jobs)


@functools.cache
def model() -> Path:
    """It is enrolled once for all the groups of a run."""
    enroll().save(path := Path(_FOLDER.name) / "wake.model")
    return path


def speech(count: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """int16 samples in which `count` new voices say the word, and the seconds at which it ends."""
    phones = ["SIL", *(phone for word in WORD.split() for phone in LEXICON[word].split())]
    parts, ends = list[np.ndarray](), []
    for voice in range(count):
        random = np.random.default_rng(voice)
        samples, bounds = speak([*phones, *["SIL"] * 8], Voice.draw(random), random)
        ends.append((sum(map(len, parts)) + bounds[len(phones) - 1]) / RATE)
        parts.append(samples)
    return (np.concatenate(parts) * 32767).astype(np.int16), np.array(ends)
