"""Enrolment's material from files of features, in which only the pace can be varied."""

from collections.abc import Iterator

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.given import frame_span
from speechmce.features.live import LiveFrontEnd
from speechmce.features.reading import check_clip_length
from speechmce.io.clips import Clip
from speechmce.io.feature_files import read_features


def read_frames(clip: Clip, front_end: LiveFrontEnd) -> Floats:
    span = frame_span(clip.path, front_end.bands, clip.start, clip.stop)
    return read_features(clip.path, span.start, span.stop)


def given_pieces(clip: Clip, front_end: LiveFrontEnd, seconds: float) -> Iterator[Floats]:
    """The clip's frames, so many seconds at a time."""
    span = frame_span(clip.path, front_end.bands, clip.start, clip.stop)
    size = max(1, front_end.frames_in(1000 * seconds))
    for first in span[::size]:
        yield read_features(clip.path, first, min(first + size, span.stop))


def given_word(clip: Clip, front_end: LiveFrontEnd, margin: int) -> Floats:
    """A word with `margin` frames on each side. Features have no loudness by which to trim it."""
    span = frame_span(clip.path, front_end.bands, clip.start, clip.stop)
    check_clip_length(clip, len(span) * front_end.frame_seconds, front_end.bands)
    first = max(0, span.start - margin)
    frames = read_features(clip.path, first, span.stop + margin)
    return frames.take(np.arange(span.start - margin, span.stop + margin) - first, 0, mode="clip")


def given_copies(
    word: Floats, margin: int, copies: int, speed: float, decoys: float, random: np.random.Generator
) -> Iterator[tuple[Floats, bool]]:
    """The word and then its copies, each with whether it is a decoy: backwards, or half of it."""
    yield word, False
    length = len(word) - 2 * margin
    for _ in range(copies):
        count = max(1, round(length / random.uniform(1 - speed, 1 + speed)))
        rows = margin + ((np.arange(count) + random.random()) * length / count).astype(int)
        yield np.concatenate([word[:margin], word[rows], word[-margin:]]), False
        if random.random() < decoys:
            half = [rows[::-1], rows[: count // 2], rows[count // 2 :]][random.integers(3)]
            yield np.concatenate([word[:margin], word[half], word[-margin:]]), True
