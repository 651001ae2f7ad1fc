"""Aligning real transcripts, which omit speech, have unknown words, or belong to other audio."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.decoding.graphs import Filler, transcript_graph
from speechmce.decoding.search import AcousticModel, Scored, UnitPath, check_length, transcript_path
from speechmce.decoding.speakers import by_speaker
from speechmce.decoding.time_marks import time_marks
from speechmce.decoding.transforms import model_frames
from speechmce.decoding.vocabulary import UNKNOWN_SPEECH, Vocabulary
from speechmce.errors import SpeechMCEError, faults_last, noting, raise_together, until_fault
from speechmce.features import Extractor, Moments
from speechmce.features.reading import clip_token
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip
from speechmce.io.outputs.alignments import Alignment
from speechmce.jobs import each_reporting_faults
from speechmce.kernels.search import SILENCE, STATES, relative_scores

logger = logging.getLogger(__name__)

LONGEST_RECORDING = 4 * 3600.0  # Seconds.
LEAST_CONFIDENCE = 0.5  # Below this, a transcript is flagged.
_SPREAD = 25.0  # Nats from a frame's best state to its average one, as is usual for Gaussians.
# A frame, as a share of that spread. It lies between the costs of a right phone and a wrong one.
_FILLER_COST = 0.2
# The transcript's cost over that of a free phone loop, at which the confidence is one half.
_EVEN_RATIO, _CONFIDENCE_SLOPE = 3.2, 8.0
_LOOP_BEAM = 25.0  # Nats. A loop can change course at once, so it needs no wide beam.
_FILLER_ENTRY = 160.0  # Nats. It keeps the filler from taking the end of a slow or unusual word.
_FLAGS_LISTED = 20
BOUNDARY_LAGS = "boundary_lags"  # The key of `Aligner.lags` among a transcriber's extras.

_Aligned: TypeAlias = tuple[Clip, Alignment]


@dataclass(frozen=True)
class RelativeScores:
    """An acoustic model on a scale that is the same for every recording and every model.

    In each frame the best state scores 0, and the average state -`_SPREAD`. A last unit is added:
    a filler, which matches any sound at a fixed cost.
    """

    model: AcousticModel
    filler_cost: float

    @cached_property
    def log_transitions(self) -> Floats:
        return np.vstack([self.model.log_transitions, np.zeros((STATES, 2))])

    def log_densities(self, token: Floats, states: Ints | None = None) -> Floats:
        densities = self.model.log_densities(token)
        scores = np.empty((len(densities), len(self.log_transitions)), np.float32)
        relative_scores(densities, _SPREAD, scores)
        scores[:, -STATES:] = -_SPREAD * self.filler_cost
        return scores if states is None else scores[:, states]


@dataclass(frozen=True)
class Aligner:
    """What `Transcriber.aligner` makes for some transcripts.

    model, vocabulary: of context-independent phones, with every word of those transcripts.
    lags: `lags[p, q]` is how many seconds late the model puts the boundary from phone p to q.
    """

    front_end: Extractor
    moments: Moments
    projection: Floats
    model: AcousticModel
    vocabulary: Vocabulary
    lags: Floats | None = None
    filler_cost: float = _FILLER_COST

    @cached_property
    def _lags(self) -> Floats:
        """With none beside the filler, and none so large that a phone could vanish."""
        units, most = len(self.vocabulary.units), 1.4 * self.front_end.frame_seconds
        lags = np.zeros((units + 1, units + 1))
        if self.lags is not None and self.lags.shape == (units, units):
            lags[:-1, :-1] = self.lags
        return lags.clip(-most, most)

    @cached_property
    def _with_filler(self) -> tuple[AcousticModel, Vocabulary]:
        units = [*self.vocabulary.units, UNKNOWN_SPEECH]
        return RelativeScores(self.model, self.filler_cost), replace(self.vocabulary, units=units)

    def _search(self, clip: Clip, frames: Floats) -> tuple[UnitPath, Floats]:
        """The best path through the transcript, and a free phone loop's totals at its bounds."""
        model, vocabulary = self._with_filler
        words = vocabulary.words_in(clip.label)
        check_length(clip, len(frames), words, vocabulary)
        scored, filler = Scored(model, frames), Filler(len(vocabulary.units) - 1, -_FILLER_ENTRY)
        path = transcript_path(scored, transcript_graph(words, vocabulary, filler), clip)
        loop = scored.best_loop(len(self.vocabulary.units), _LOOP_BEAM)
        path = path._replace(spans=[span for span in path.spans if span.word])
        return path, np.interp(path.bounds, *loop)

    def _alignment(self, clip: Clip, seconds: float, path: UnitPath, free: Floats) -> Alignment:
        # Each phone's cost a frame is its goodness of pronunciation. Every phone counts the same,
        # since a wrong transcript shows most in those that the search has squeezed. Noise and
        # accents raise the loop's cost as well, so the ratio hardly depends on them.
        vocabulary = self._with_filler[1]
        spoken = (path.units != SILENCE) & (path.units != len(vocabulary.units) - 1)
        weights = spoken / (path.bounds[1:] - path.bounds[:-1])
        costs = (path.totals[:-1] - path.totals[1:]) * weights
        counts = list(accumulate(spoken.tolist(), initial=0))
        free_cost = max((free[:-1] - free[1:]) @ weights / max(1, counts[-1]), 1e-6)
        sums = list(accumulate((costs / free_cost).tolist(), initial=0.0))

        def confidence(first: int, last: int) -> float:
            """One half where there is no phone to judge."""
            count = counts[last + 1] - counts[first]
            ratio = (sums[last + 1] - sums[first]) / count if count else _EVEN_RATIO
            return 1 / (1 + (ratio / _EVEN_RATIO) ** _CONFIDENCE_SLOPE)

        lags = self._lags[path.units[:-1], path.units[1:]]
        marks = time_marks(path, clip, seconds, vocabulary, self.front_end, confidence, lags)
        if counts[-1] == 0:
            return marks
        whole = confidence(0, len(costs) - 1)
        return marks._replace(confidence=whole, flagged=whole < LEAST_CONFIDENCE)

    def _align_speaker(self, clips: Sequence[Clip]) -> tuple[list[_Aligned], list[SpeechMCEError]]:
        """Each step runs on all the clips, so that its code stays in the processor's cache."""
        read, searched, faults = [], [], list[SpeechMCEError]()
        for clip in clips:
            with noting(faults):
                read.append((clip, *clip_token(clip, self.front_end, LONGEST_RECORDING)))
        tokens = [token for _, token, _ in read]
        parts = self.front_end, self.moments, self.projection
        utterances = model_frames(tokens, *parts) if tokens else []
        for (clip, _, seconds), frames in zip(read, utterances, strict=True):
            with noting(faults):
                searched.append((clip, seconds, *self._search(clip, frames)))
        return [(found[0], self._alignment(*found)) for found in searched], faults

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
        groups = self._by_speaker(clips)
        yield from faults_last(each_reporting_faults(self._align_speaker, groups, jobs, "align"))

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
