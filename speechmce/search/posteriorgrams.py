"""Templates of phone posteriors, which say what was said and little of who said it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.archive.phone_network import PhoneMargins
from speechmce.arrays import Floats, Ints
from speechmce.io.clips import Clip
from speechmce.kernels.lane_math import LEAST_POSSIBLE
from speechmce.spotting.endpoints import Word, read_word
from speechmce.spotting.keywords import Chains, Keywords, duration_penalties, in_lanes

_TEMPERATURE = 4.0  # It flattens the posteriors, so that phones which sound alike overlap.
_CONTEXT_FRAMES = 15
_FRAMES_A_STATE, _LONGEST_DURATION, _DURATION_PENALTY = 1.5, 4, 0.05
_TRUST = 0.05  # A match that scores this much less than the best has 1/e of its weight.


def _posteriorgram(margins: Floats) -> Floats:
    """Flattened posteriors, less each frame's mean, at length 1."""
    frames = np.exp(margins / np.float32(_TEMPERATURE))
    frames -= frames.mean(axis=1, keepdims=True)
    frames /= np.sqrt(np.vecdot(frames, frames) + np.float32(1e-9))[:, None]
    return frames


@dataclass(frozen=True, eq=False)
class PosteriorgramScorer:
    """A state is a frame of a template, and scores its cosine with a frame's phone posteriors."""

    template: Floats

    @property
    def dimensions(self) -> int:
        return self.template.shape[1]

    def scores(self, frames: Floats) -> Floats:
        return self.template @ _posteriorgram(frames).T


def _template(word: Word, front_end: PhoneMargins) -> Floats:
    """The mean over several contexts, since the encoder's frames depend on what surrounds them."""
    said, length = word.samples[word.start : word.stop], _CONTEXT_FRAMES * front_end.shift
    count, hiss = max(1, round(len(said) / front_end.shift)), np.random.default_rng(0).normal
    forwards, backwards = np.resize(said, length), np.resize(said[::-1], length)
    contexts = [
        tuple(hiss(0, said.std() / 100, (2, length))),
        (backwards[::-1], forwards),  # The word itself, again and again.
        (forwards[::-1], backwards),  # Likewise, but played backwards.
    ]
    signals = (np.concatenate([before, said, after], dtype="f4") for before, after in contexts)
    heard = [front_end.extract(signal)[_CONTEXT_FRAMES:][:count] for signal in signals]
    frames = np.mean([_posteriorgram(margins) for margins in heard], axis=0)
    # Each state is the mean of an equal share of the frames.
    states = max(1, round(count / _FRAMES_A_STATE))
    template = frames.repeat(states, axis=0).reshape(states, count, -1).mean(axis=1)
    return template / np.linalg.norm(template, axis=1, keepdims=True)


def posteriorgram_keywords(
    paths: Sequence[Path], owners: Ints, front_end: PhoneMargins
) -> Keywords:
    templates = [_template(read_word(Clip(path), front_end), front_end) for path in paths]
    scorer: Any = PosteriorgramScorer(np.concatenate(templates))
    bounds = np.cumsum([0, *map(len, templates)])
    durations = duration_penalties(
        bounds[-1], _FRAMES_A_STATE, _LONGEST_DURATION, _DURATION_PENALTY
    )
    return Keywords(scorer, bounds, owners, durations)


def _aligned(template: Floats, duration_scores: Floats, margins: Floats) -> Floats | None:
    """The mean frame of each state, along the best path that ends with the match."""
    frames = _posteriorgram(margins)
    scores = in_lanes(template @ frames.T)
    chain, durations = Chains(np.array([0, len(template)]), duration_scores), np.empty_like(scores)
    if chain.advance(scores, len(frames), durations).totals[0, -1] < LEAST_POSSIBLE:
        return None
    means, stop = [], len(frames)
    for of_state in durations[::-1].astype(int):
        means.append(frames[stop - of_state[stop - 1] : stop].mean(axis=0))
        stop -= of_state[stop - 1]
    return np.array(means[::-1])


def expanded(
    first: Keywords, latest: Keywords, matches: Sequence[Sequence[tuple[float, Floats]]]
) -> Keywords:
    """Query expansion: each of the `first` templates, averaged with its keyword's best matches.

    matches: for each keyword, the score and the margins of each match that `latest` found.
    """
    scorers: list[Any] = [first.scorer, latest.scorer]
    template = scorers[0].template.copy()
    for start, stop, keyword in zip(first.bounds, first.bounds[1:], first.owners, strict=False):
        best, states = max((score for score, _ in matches[keyword]), default=0), slice(start, stop)
        for score, margins in matches[keyword]:
            frames = _aligned(scorers[1].template[states], first.duration_scores[states], margins)
            if frames is not None:
                template[states] += np.exp((score - best) / _TRUST) * frames
    template /= np.linalg.norm(template, axis=1, keepdims=True)
    return replace(first, scorer=replace(scorers[0], template=template))
