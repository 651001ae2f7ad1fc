"""The training set of a chain: its keyword's copies, and the negative audio to search."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Bools, Floats, Ints
from speechmce.features.encoder import Encoder, session_of
from speechmce.jobs import chunks, each, each_as_made
from speechmce.spotting.endpoints import Word
from speechmce.spotting.search_graph import build_alignment
from speechmce.spotting.training.background import (
    Background,
    Segment,
    encode_together,
    says,
    step_of,
)
from speechmce.spotting.training.chain_settings import ChainVariation
from speechmce.spotting.training.variation import half_of, word_copy
from speechmce.spotting.vector_chains import LONGEST_STEP
from speechmce.training.splits import contiguous_folds

_MOST_COPIES, _COPIES_A_JOB = 96, 24
_FEW_CLIPS = 3
_FRAMES_A_PASS = 4096
_alignment = functools.cache(build_alignment)


def best_paths(scores: Floats, weakest: float) -> tuple[Floats, Ints]:
    """For (states, frames), the score and the frames of the best path that ends at each frame."""
    states = len(scores)
    padded = np.pad(scores, [(0, 0), (states, 0)], constant_values=-1)
    paths, totals = session_of(_alignment(states, weakest)).run(None, {"scores": padded})
    return totals[1:], paths.T[1:] - states


def highest_peaks(totals: Floats, reach: int, most: int) -> Ints:
    """The places of the `most` best scores that none within `reach` beats, best first."""
    from scipy.ndimage import maximum_filter1d

    rises = np.diff(totals, prepend=-np.inf) > 0
    places = np.flatnonzero((totals == maximum_filter1d(totals, 2 * reach + 1)) & rises)
    return places[np.argsort(-totals[places], kind="stable")[:most]]


class Copies(NamedTuple):
    """Copies of words, as whitened frames end to end.

    starts, stops: where each word lies, in frames and their fractions.
    words: the number of the word that each is a copy of.
    originals, halves: whether it is that word unchanged, and whether it is only half of it.
    """

    frames: Floats
    starts: Floats
    stops: Floats
    words: Ints
    originals: Bools
    halves: Bools

    def windows(self, chosen: Bools, length: int, spare: int) -> Floats:
        """(copies, length, dimensions), each to `spare` frames after its word."""
        ends = self.stops[chosen].astype(int) + spare
        return self.frames.take(ends[:, None] + np.arange(1 - length, 1), axis=0, mode="clip")


def _for_clip_count(variation: ChainVariation, clips: int) -> ChainVariation:
    usual = variation.augmentation
    copies = max(usual.copies, min(variation.tokens // clips, _MOST_COPIES))
    speed = usual.speed * float(np.clip((_FEW_CLIPS / clips) ** 0.5, 0.5, 1))
    return variation.replace(augmentation=usual.replace(copies=copies, speed=speed))


def make_copies(
    words: Sequence[Word],
    keywords: Sequence[int],
    background: Background,
    encoder: Encoder,
    variation: ChainVariation,
    seed: int,
    jobs: int | None,
) -> Copies:
    variations = {k: _for_clip_count(variation, count) for k, count in Counter(keywords).items()}
    wanted = [
        (number, copy)
        for number, keyword in enumerate(keywords)
        for copy in range(1 + variations[keyword].augmentation.copies)
    ]

    def work(job: Sequence[tuple[int, int]]) -> Copies:
        random, made, rows = np.random.default_rng([seed, *job[0]]), [], []
        for number, copy in job:
            own = variations[keywords[number]]
            for half in [False, True][: 1 + (random.random() < variation.decoys)]:
                word = half_of(words[number], random) if half else words[number]
                made.append(word_copy(word, copy, own, background.surroundings, random))
                rows.append((number, copy == 0 and not half, half))
        frames, lengths = encode_together((word.samples for word in made), encoder)
        edges = np.array([word[1:] for word in made]).T / encoder.shift + lengths.cumsum() - lengths
        return Copies(background.whitening(frames), *edges, *map(np.array, zip(*rows, strict=True)))

    parts, first = [], 0
    for part in each(work, chunks(wanted, _COPIES_A_JOB), jobs, "clips"):
        parts.append(part._replace(starts=part.starts + first, stops=part.stops + first))
        first += len(part.frames)
    return Copies(*map(np.concatenate, zip(*parts, strict=True)))


class NegativeFrames:
    """All parts of a background as one run of frames. Each segment belongs to a fold."""

    def __init__(self, background: Background, folds: int, frame_seconds: float) -> None:
        self._parts = [part.frames for part in background.parts]
        self._firsts = np.cumsum([0, *map(len, self._parts)])
        self._step, self._frame_seconds = step_of(len(background.whitening.mean)), frame_seconds
        self.segments: list[Segment] = [s for part in background.parts for s in part.segments]
        self._lengths = np.array([segment.frames for segment in self.segments])
        self._stops = self._lengths.cumsum()
        self.copies = np.array([segment.copy for segment in self.segments])
        self.recorded = np.array([bool(segment.path) for segment in self.segments])
        self.transcribed = np.array([bool(segment.text) for segment in self.segments])
        self.given = np.array([part.given for part in background.parts for _ in part.segments])
        # A copy shares its original's key, and so its fold.
        keys = {key: n for n, key in enumerate(dict.fromkeys(s[:2] for s in self.segments))}
        self.sources = np.array([keys[segment[:2]] for segment in self.segments])
        self.folds = np.zeros(len(self.segments), int)
        # Transcribed speech, other sounds and the user's audio are each shared among the folds.
        kinds = np.array(
            [2 * n + bool(s.text) for n, p in enumerate(background.parts) for s in p[1]]
        )
        for kind in np.unique(kinds):
            _, own = np.unique(self.sources[kinds == kind], return_inverse=True)
            sizes = np.bincount(own, self._lengths[kinds == kind])
            self.folds[kinds == kind] = contiguous_folds(sizes, folds)[own]

    def say(self, label: str) -> Bools:
        """For each segment, whether its transcript holds the keyword."""
        return np.array([says(segment.text, label) for segment in self.segments])

    def hours(self, chosen: Bools) -> float:
        return float(self._lengths[chosen].sum() * self._frame_seconds / 3600)

    def segment_at(self, frames: Ints) -> Ints:
        return np.searchsorted(self._stops, frames, side="right").clip(0, len(self._stops) - 1)

    def place(self, frame: int) -> tuple[str, float]:
        """The file and the second of a frame."""
        number = int(self.segment_at(np.array(frame)))
        segment, first = self.segments[number], self._stops[number] - self._lengths[number]
        return segment.path, segment.seconds + max(0, frame - first) * self._frame_seconds

    def at(self, rows: Ints) -> Floats:
        rows = rows.clip(0, self._firsts[-1] - 1)
        frames = np.empty((*rows.shape, self._parts[0].shape[1]), np.float32)
        for first, part in zip(self._firsts, self._parts, strict=False):
            inside = (rows >= first) & (rows < first + len(part))
            frames[inside] = part[rows[inside] - first]
        return frames * np.float32(self._step)

    def _passes(self, chosen: Bools, overlap: int) -> Iterator[tuple[int, int, Ints]]:
        """Blocks of the chosen segments: the first frame, how many are only context, and all."""
        edges = np.r_[0, self._stops][np.flatnonzero(np.diff(np.r_[False, chosen, False]))]
        for first, part in zip(self._firsts, self._parts, strict=False):
            for start, stop in (edges - first).clip(0, len(part)).reshape(-1, 2).tolist():
                for block in range(start, stop, _FRAMES_A_PASS):
                    early = min(overlap, block - start)
                    frames = part[block - early : min(stop, block + _FRAMES_A_PASS)]
                    yield first + block, early, frames

    def peaks(
        self, vectors: Floats, chosen: Bools, weakest: float, most: int, jobs: int | None = 1
    ) -> tuple[Floats, Ints]:
        """The scores and the paths of a chain's best matches in the chosen segments."""
        scaled, states = vectors * np.float32(self._step), len(vectors)

        def search(block: tuple[int, int, Ints]) -> tuple[Floats, Ints]:
            first, early, frames = block
            totals, paths = best_paths(scaled @ frames.astype(np.float32).T, weakest)
            ends = highest_peaks(totals, states, most)
            ends = ends[(ends >= early) & (paths[ends, 0] >= 0)]
            return totals[ends], paths[ends] + first - early

        scores, paths = np.zeros(0, np.float32), np.zeros((0, states), int)
        blocks = self._passes(chosen, LONGEST_STEP * states)
        for new_scores, new_paths in each_as_made(search, blocks, jobs):
            scores, paths = np.r_[scores, new_scores], np.r_[paths, new_paths]
            best = np.argsort(-scores, kind="stable")[:most]
            scores, paths = scores[best], paths[best]
        return scores, paths
