"""Cutting long recordings into utterances to train on, by aligning their transcripts."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from speechmce.decoding.acoustics import UnitSettings
from speechmce.decoding.aligner import LEAST_CONFIDENCE, Aligner
from speechmce.decoding.borrowing import borrowed_english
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
_AMPLE = 1200.0  # Of utterances, for a model that only has to cut.
_ROUNDS = 2
_DEAR = 0.4  # A filler cost. A weak model would leave much of the speech to a cheaper filler.
_ROUGH = UnitSettings(gaussians=4, rounds=6, most_units=1, speaker_adaptive=False)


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
    words, rate = aligned.words, audio_size(clip.path)[1]
    speaker = clip.speaker or str(clip.path.absolute())
    middles = [(word.end + following.start) / 2 for word, following in pairwise(words)]
    limits = [aligned.start, *middles, aligned.end or aligned.duration]
    for first, last in _runs(words):
        run = words[first : last + 1]
        start = max(run[0].start - _MARGIN, limits[first])
        end = min(run[-1].end + _MARGIN, limits[last + 1])
        fits = np.mean([word.score for word in run]) >= least_confidence
        if fits and _MARGIN < end - start < LONGEST_UTTERANCE:
            text = " ".join(word.label for word in run)
            yield Clip(clip.path, text, speaker, round(start * rate), round(end * rate))


def _cut(aligner: Aligner, clips: list[Clip], least: float, jobs: int | None) -> list[Clip]:
    pairs = aligner.alignments(clips, jobs=jobs)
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

    With no `model` to align them, the built-in English one makes the first cuts. A rough model is
    then trained on those pieces and on the short clips, and cuts them again.
    """
    sizes = audio_sizes(clip.path for clip in clips)
    long = [clip for clip in clips if clip.seconds(sizes[clip.path]) > LONGEST_UTTERANCE]
    if not long:
        return list(clips)
    logger.info("Cutting %d long recordings into utterances.", len(long))
    short = [clip for clip in clips if clip.seconds(sizes[clip.path]) <= LONGEST_UTTERANCE]
    if model is None:
        vocabulary = vocabulary.covering(clips)
        model = borrowed_english(vocabulary) if front_end.takes_audio else None
        for _ in range(_ROUNDS):
            pieces = (
                _cut(replace(model.aligner(long), filler_cost=_DEAR), long, 0, jobs)
                if model
                else []
            )
            if short or pieces:
                model = _rough_model(short + pieces, long, vocabulary, front_end, jobs)
    pieces = _cut(model.aligner(long), long, LEAST_CONFIDENCE, jobs) if model else []
    kept, total = (sum(len(clip.label.split()) for clip in part) for part in (pieces, long))
    if 2 * kept < total and not short:
        raise SpeechMCEError(
            f"Only {kept} of the {total} words in the long recordings, such as {long[0]}, could be "
            "placed. Check that the transcripts belong to them, or give the times of some "
            "utterances in a TextGrid or a subtitle file."
        )
    logger.info(
        "They gave %d utterances that fit their transcripts, with %d of their %d words.",
        len(pieces), kept, total,
    )  # fmt: skip
    return short + pieces
