"""The first HMMs, from transcripts alone: cut evenly, then align, re-estimate, and repeat.

A segment that is aligned with a unit is a token of that unit, so the estimation is the
one that isolated words use.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from speechmce.arrays import Floats
from speechmce.decoding.search import UnitPath, force_align
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.clips import Clip
from speechmce.jobs import each_outcome
from speechmce.kernels.search import SILENCE, STATES
from speechmce.mce import Examples
from speechmce.models import HMM, HMMSettings
from speechmce.models.hmm_training import baum_welch, initial_hmm, loud_span
from speechmce.sequences import Sequences

logger = logging.getLogger(__name__)

_LAST_SELF_LOOP = math.log(0.65)  # About what the other states learn.
_WORD_SHARE = 3  # Phones' worth of time that a word has besides its phones: short words are slow.


def searchable(model: HMM) -> HMM:
    """`model`, scoring a unit as the search does: by its best path to its last state.

    In a word's HMM the last state's self-loop is free. Here it must cost as others do, or last
    states would soak up frames.
    """
    transitions = model.log_transitions.copy()
    transitions[STATES - 1 :: STATES, 0] = _LAST_SELF_LOOP
    exits = np.where(model.log_exits < 0, -np.inf, 0)
    return replace(model, log_transitions=transitions, log_exits=exits, xi=np.inf)


def _even_path(
    frames: Floats, transcript: str, vocabulary: Vocabulary, energy_column: int | None
) -> UnitPath:
    """The units share the loud frames, and silence has the ends."""
    words = [
        max(vocabulary.pronunciations(word), key=len) for word in vocabulary.words_in(transcript)
    ]
    if not words:
        return UnitPath(0.0, np.array([SILENCE]), np.array([0, len(frames)]), np.zeros(2), [])
    inner = [unit for word in words for unit in word]
    shares = np.cumsum([0] + [1 + _WORD_SHARE / len(word) for word in words for _ in word])
    begin, end = np.clip(loud_span(frames, energy_column), 1, max(1, len(frames) - 1))
    bounds = (begin + (end - begin) * shares / shares[-1]).astype(np.int64)
    units, bounds = np.array([SILENCE, *inner, SILENCE]), np.r_[0, bounds, len(frames)]
    return UnitPath(0.0, units, bounds, np.zeros(len(bounds)), [])


@dataclass(frozen=True)
class Aligned:
    """Training utterances, each with its path or with the reason why it has none.

    `clips` has an entry for each utterance, so an augmented clip is listed more than once.
    """

    utterances: Sequences
    clips: Sequence[Clip]
    vocabulary: Vocabulary
    outcomes: Sequence[UnitPath | SpeechMCEError] = ()

    @classmethod
    def evenly(cls, utterances: Sequences, clips: Sequence[Clip], vocabulary: Vocabulary) -> Self:
        """The flat start."""
        pairs = zip(utterances, clips, strict=True)
        paths = [
            _even_path(frames, clip.label, vocabulary, utterances.energy_column)
            for frames, clip in pairs
        ]
        return cls(utterances, clips, vocabulary, paths)

    @property
    def paths(self) -> dict[int, UnitPath]:
        """By the utterance's number."""
        return {n: path for n, path in enumerate(self.outcomes) if isinstance(path, UnitPath)}

    @property
    def faults(self) -> list[SpeechMCEError]:
        """One for each clip that has no path in any of its copies."""
        found = {self.clips[number] for number in self.paths}
        faults: dict[Clip, SpeechMCEError] = {}
        for clip, outcome in zip(self.clips, self.outcomes, strict=True):
            if clip not in found and isinstance(outcome, SpeechMCEError):
                faults.setdefault(clip, outcome)
        return list(faults.values())

    def realigned(self, model: HMM, jobs: int | None) -> Self:
        pairs, vocabulary = list(zip(self.clips, self.utterances, strict=True)), self.vocabulary
        outcomes = each_outcome(
            lambda pair: force_align(model, vocabulary, *pair), pairs, jobs, "aligning"
        )
        aligned = replace(self, outcomes=list(outcomes))
        if not aligned.paths:
            raise_together(aligned.faults)
        return aligned

    def segments(self) -> Examples:
        """Every aligned unit as a token.

        A phone in context is also a token of the shared one, which other contexts fall back on.
        """
        parts = []
        for number, path in self.paths.items():
            start, phones = self.utterances.starts[number], path.in_phones(self.vocabulary)
            in_context = self.vocabulary.shared[path.units] != path.units
            for of, kept in (path, in_context), (phones, slice(None)):
                spans = start + of.bounds[:-1], np.diff(of.bounds), of.units
                parts.append(np.array(spans)[:, kept])
        starts, lengths, units = np.hstack(parts)
        return Examples(Sequences(self.utterances.frames, starts, lengths), units)[lengths > 0]

    def first_model(self) -> HMM:
        """One Gaussian a state. A unit that has no frames borrows the longest segment."""
        found = self.segments()
        absent = np.setdiff1d(np.arange(len(self.vocabulary.units)), found.targets)
        longest = np.full(len(absent), found.patterns.lengths.argmax())
        tokens = found.patterns[np.append(np.arange(len(found)), longest)]
        targets = np.append(found.targets, absent)
        return searchable(initial_hmm(tokens, targets, HMMSettings(STATES, 1)))

    def reestimated(self, model: HMM, smoothing: float, iterations: int, jobs: int | None) -> HMM:
        """Baum-Welch within the units' bounds."""
        found = self.segments()
        for _ in range(iterations):
            model, total = baum_welch(
                replace(model, xi=1.0), found.patterns, found.targets, smoothing, jobs
            )
            model = searchable(model)
            logger.debug("Log-likelihood a frame: %.3f", total / found.patterns.lengths.sum())
        return model
