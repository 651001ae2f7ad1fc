"""Aligning real transcripts, which omit speech, have unknown words, or belong to other audio."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.decoding.graphs import Filler, transcript_graph
from speechmce.decoding.search import AcousticModel, UnitPath, check_length, transcript_path
from speechmce.decoding.speakers import by_speaker
from speechmce.decoding.time_marks import time_marks
from speechmce.decoding.transforms import model_frames
from speechmce.decoding.vocabulary import UNKNOWN_SPEECH, Vocabulary
from speechmce.errors import SpeechMCEError, noting, raise_together, until_fault
from speechmce.features import Extractor, Moments
from speechmce.features.reading import clip_token
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip
from speechmce.io.outputs.alignments import Alignment
from speechmce.jobs import each_reporting_faults
from speechmce.kernels.search import SILENCE, STATES

logger = logging.getLogger(__name__)

LONGEST_RECORDING = 4 * 3600.0  # Seconds.
LEAST_CONFIDENCE = 0.5  # Below this, a transcript is flagged.
_SPREAD = 25.0  # Nats from a frame's best state to its average one, as is usual for Gaussians.
# Costs a frame, as shares of that spread. The filler lies between a right phone and a wrong one.
_FILLER_COST = 0.2
_EVEN_ODDS_COST, _CONFIDENCE_SLOPE = 0.29, 20.0
_FILLER_ENTRY = 50.0  # Nats. It keeps the filler from taking the edges of words.
_FLAGS_LISTED = 20

_Aligned: TypeAlias = tuple[Clip, Alignment]


@dataclass(frozen=True)
class RelativeScores:
    """An acoustic model on a scale that is the same for every recording and every model.

    In each frame the best state scores 0, and the average state -`_SPREAD`. A last unit is added:
    a filler, which matches any sound at a fixed cost.
    """

    model: AcousticModel

    @cached_property
    def log_transitions(self) -> Floats:
        return np.vstack([self.model.log_transitions, np.zeros((STATES, 2))])

    def log_densities(self, token: Floats, states: Ints | None = None) -> Floats:
        densities = self.model.log_densities(token)
        scores = np.empty((len(densities), len(self.log_transitions)), np.float32)
        below = np.subtract(densities, densities.max(axis=1)[:, None], out=scores[:, :-STATES])
        below *= _SPREAD / (1e-6 - below.mean(axis=1)[:, None])
        scores[:, -STATES:] = -_SPREAD * _FILLER_COST
        return scores if states is None else scores[:, states]


def _confidence(costs: Floats) -> float:
    """From 0 to 1, given the cost a frame of some phones. It is 1/2 if there are none."""
    excess = costs.mean() - _EVEN_ODDS_COST if len(costs) else 0.0
    return 0.5 - 0.5 * float(np.tanh(_CONFIDENCE_SLOPE * excess / 2))


@dataclass(frozen=True)
class Aligner:
    """What `Transcriber.aligner` makes for some transcripts.

    model, vocabulary: of context-independent phones, with every word of those transcripts.
    """

    front_end: Extractor
    moments: Moments
    projection: Floats
    model: AcousticModel
    vocabulary: Vocabulary

    @cached_property
    def _with_filler(self) -> tuple[RelativeScores, Vocabulary]:
        units = [*self.vocabulary.units, UNKNOWN_SPEECH]
        return RelativeScores(self.model), replace(self.vocabulary, units=units)

    def path(self, clip: Clip, frames: Floats) -> UnitPath:
        """The best path through the transcript, with the filler for any speech that it omits."""
        model, vocabulary = self._with_filler
        words = vocabulary.words_in(clip.label)
        check_length(clip, len(frames), words, vocabulary)
        filler = Filler(len(vocabulary.units) - 1, -_FILLER_ENTRY)
        path = transcript_path(model, transcript_graph(words, vocabulary, filler), clip, frames)
        return path._replace(spans=[span for span in path.spans if span.word])

    def _alignment(self, clip: Clip, frames: Floats, seconds: float) -> Alignment:
        path, vocabulary = self.path(clip, frames), self._with_filler[1]
        # This is Witt and Young's goodness of pronunciation. Every phone counts the same, since
        # a wrong transcript shows most in the phones that the search has squeezed.
        costs = -np.diff(path.totals) / np.diff(path.bounds) / _SPREAD
        spoken = (path.units != SILENCE) & (path.units != len(vocabulary.units) - 1)

        def confidence(first: int, last: int) -> float:
            return _confidence(costs[first : last + 1][spoken[first : last + 1]])

        marks = time_marks(path, clip, seconds, vocabulary, self.front_end, confidence)
        if not spoken.any():
            return marks
        whole = confidence(0, len(costs) - 1)
        return marks._replace(confidence=whole, flagged=whole < LEAST_CONFIDENCE)

    def _align_speaker(self, clips: Sequence[Clip]) -> tuple[list[_Aligned], list[SpeechMCEError]]:
        read, alignments, faults = [], [], list[SpeechMCEError]()
        for clip in clips:
            with noting(faults):
                read.append((clip, *clip_token(clip, self.front_end, LONGEST_RECORDING)))
        tokens = [token for _, token, _ in read]
        parts = self.front_end, self.moments, self.projection
        utterances = model_frames(tokens, *parts) if tokens else []
        for (clip, _, seconds), frames in zip(read, utterances, strict=True):
            with noting(faults):
                alignments.append((clip, self._alignment(clip, frames, seconds)))
        return alignments, faults

    def _by_speaker(self, clips: Sequence[Clip]) -> list[list[Clip]]:
        size, lengths = cache(audio_size), np.zeros(len(clips), int)
        for number, clip in enumerate(clips):
            with suppress(SpeechMCEError):  # Reading it will report the fault.
                seconds = clip.seconds(size(clip.path)) if clip.speaker is not None else 0
                lengths[number] = self.front_end.frames_in(1000 * seconds)
        # A tier's name, such as "Interviewee", stands for another person in each recording.
        speakers = (c.speaker and (c.speaker, c.stop is not None and c.path) for c in clips)
        groups = by_speaker(speakers, lengths)
        return [[clips[number] for number in numbers] for numbers in groups]

    def alignments(self, clips: Sequence[Clip], *, jobs: int | None = None) -> Iterator[_Aligned]:
        """Each clip that can be aligned, speaker by speaker. Any faults are raised at the end."""
        faults, groups = list[SpeechMCEError](), self._by_speaker(clips)
        for found, failed in each_reporting_faults(self._align_speaker, groups, jobs, "align"):
            yield from found
            faults += failed
        raise_together(faults)

    def align_each(self, clips: Sequence[Clip], *, jobs: int | None = None) -> Iterator[Alignment]:
        """`alignments`, with a warning that names the flagged ones."""
        faults, flagged = list[SpeechMCEError](), []
        for _, aligned in until_fault(self.alignments(clips, jobs=jobs), faults):
            yield aligned
            flagged += [aligned._replace(words=[], phones=[])] * aligned.flagged
        if flagged:
            _warn_of_flags(flagged, len(clips))
        raise_together(faults)


def _warn_of_flags(flagged: list[Alignment], total: int) -> None:
    lines = [
        f"{one.file}{'' if one.end is None else f' from {one.start:.2f} to {one.end:.2f} s'}: "
        f"confidence {one.confidence:.2f}"
        for one in sorted(flagged, key=lambda one: one.confidence or 0)
    ]
    if len(lines) > _FLAGS_LISTED:
        lines[_FLAGS_LISTED:] = ["and more. The formats jsonl, csv, textgrid and elan flag all."]
    logger.warning(
        "Flagged %d of %d transcripts, which do not fit the speech. Check them:\n  %s",
        len(flagged), total, "\n  ".join(lines),
    )  # fmt: skip
