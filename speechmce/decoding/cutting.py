"""Cutting long recordings into utterances to train on, by aligning their transcripts."""

import logging
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from speechmce.decoding.acoustics import UnitSettings
from speechmce.decoding.aligner import LEAST_CONFIDENCE
from speechmce.decoding.training import fit_transcriber
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import SpeechMCEError
from speechmce.features import Extractor
from speechmce.features.feature_set import FeatureSet
from speechmce.io.audio import audio_size, audio_sizes
from speechmce.io.clips import Clip
from speechmce.io.outputs.alignments import Alignment
from speechmce.io.outputs.hypotheses import Hypothesis

logger = logging.getLogger(__name__)

# All in seconds. A flat start cannot find its way through a longer utterance.
LONGEST_UTTERANCE = 120.0
_USUAL_UTTERANCE, _FORCED_CUT, _LONG_PAUSE, _MARGIN = 8.0, 30.0, 0.6, 0.3
_EDGE = 30.0  # At each end of a recording, the words can be guessed from the speaking rate.
_AMPLE = 1200.0  # Of utterances, for a model that only has to cut.
_ROUNDS = 4
_ROUGH = UnitSettings(gaussians=2, rounds=6, most_units=1, speaker_adaptive=False)


def _span(clip: Clip, start: float, end: float, words: Sequence[str]) -> Clip:
    rate, speaker = audio_size(clip.path)[1], clip.speaker or str(clip.path.absolute())
    return Clip(clip.path, " ".join(words), speaker, round(start * rate), round(end * rate))


def _edges(clip: Clip, vocabulary: Vocabulary) -> list[Clip]:
    """The two ends of a long clip, each with its share of the words."""
    size, words = audio_size(clip.path), vocabulary.words_in(clip.label)
    start, seconds = clip.start / size[1], clip.seconds(size)
    count, end = round(len(words) * _EDGE / seconds), start + seconds
    head = _span(clip, start, start + _EDGE, words[:count])
    return [head, _span(clip, end - _EDGE, end, words[len(words) - count :])]


def _runs(words: list[Hypothesis]) -> Iterator[tuple[int, int]]:
    """The first and last word of each utterance. Cuts fall in pauses where there are any."""
    first = 0
    for number, (word, following) in enumerate(pairwise(words)):
        pause, seconds = following.start - word.end, word.end - words[first].start
        if pause > _LONG_PAUSE or seconds > (_USUAL_UTTERANCE if pause else _FORCED_CUT):
            yield first, number
            first = number + 1
    if words:
        yield first, len(words) - 1


def _utterances(clip: Clip, aligned: Alignment, least_confidence: float) -> Iterator[Clip]:
    """Long pauses are left out, since they may hold speech that the transcript omits."""
    words = aligned.words
    middles = [(word.end + following.start) / 2 for word, following in pairwise(words)]
    limits = [aligned.start, *middles, aligned.end or aligned.duration]
    for first, last in _runs(words):
        run = words[first : last + 1]
        start = max(run[0].start - _MARGIN, limits[first])
        end = min(run[-1].end + _MARGIN, limits[last + 1])
        fits = np.mean([word.score for word in run]) >= least_confidence
        if fits and _MARGIN < end - start < LONGEST_UTTERANCE:
            yield _span(clip, start, end, [word.label for word in run])


def _cut(model: Transcriber, clips: list[Clip], least: float, jobs: int | None) -> list[Clip]:
    pairs = model.aligner(clips).alignments(clips, jobs=jobs)
    return [piece for clip, aligned in pairs for piece in _utterances(clip, aligned, least)]


def _rough_model(
    clips: list[Clip],
    long: list[Clip],
    vocabulary: Vocabulary,
    front_end: Extractor,
    jobs: int | None,
) -> Transcriber:
    sizes = audio_sizes(clip.path for clip in clips)
    step = 1 + int(sum(clip.seconds(sizes[clip.path]) for clip in clips) // _AMPLE)
    features = FeatureSet.extract(clips[::step], front_end, jobs=jobs, longest=LONGEST_UTTERANCE)
    if not vocabulary.has_phones:  # A word that has not been heard yet is unknown speech.
        return fit_transcriber(features, None, None, _ROUGH, jobs)
    return fit_transcriber(features, vocabulary.lexicon, None, _ROUGH, jobs, to_align=long)


def cut_long_clips(
    clips: Sequence[Clip],
    vocabulary: Vocabulary,
    front_end: Extractor,
    model: Transcriber | None = None,
    jobs: int | None = None,
) -> list[Clip]:
    """`clips`, with each that is over `LONGEST_UTTERANCE` replaced by its utterances.

    With no `model` to align them, a rough one is trained on the short clips and on the ends of the
    long ones. It cuts them, is trained again on the pieces, and so on.
    """
    sizes = audio_sizes(clip.path for clip in clips)
    long = [clip for clip in clips if clip.seconds(sizes[clip.path]) > LONGEST_UTTERANCE]
    if not long:
        return list(clips)
    logger.info("Cutting %d long recordings into utterances.", len(long))
    short = [clip for clip in clips if clip not in long]
    if model is None:
        pieces = [edge for clip in long for edge in _edges(clip, vocabulary)]
        for _ in range(_ROUNDS):
            model = _rough_model(short + pieces, long, vocabulary, front_end, jobs)
            pieces = _cut(model, long, 0.0, jobs)
    assert model is not None
    pieces = _cut(model, long, LEAST_CONFIDENCE, jobs)
    kept, total = (sum(len(clip.label.split()) for clip in part) for part in (pieces, long))
    if not pieces and not short:
        raise SpeechMCEError(
            f"No part of {long[0]} fits its transcript. Check that it belongs to the recording, "
            "or give the times of its utterances in a TextGrid or a subtitle file."
        )
    logger.info(
        "%d utterances fit their transcripts, with %d of %d words.", len(pieces), kept, total
    )
    return short + pieces
