"""The steps of training a transcriber: maximum likelihood, its weights, then string-level MCE."""

import logging
import math
from collections.abc import Hashable
from dataclasses import asdict, replace

import numpy as np

from speechmce import __version__
from speechmce.arrays import Bools, Floats, Ints
from speechmce.config import plain
from speechmce.decoding.acoustics import UnitSettings, adapted_to_speakers, fit_units, projected
from speechmce.decoding.flat_start import Aligned
from speechmce.decoding.speakers import each_speaker
from speechmce.decoding.string_mce import StringMCE, Strings, rival_graph, string_examples
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import raise_together
from speechmce.features import Moments
from speechmce.features.cmvn import normalise, speech_of
from speechmce.features.feature_set import FeatureSet
from speechmce.io.arpa import LanguageModel
from speechmce.io.lexicon import Lexicon
from speechmce.jobs import each
from speechmce.scoring.word_errors import WordErrors
from speechmce.sequences import Sequences
from speechmce.training.selection import Run, select_and_refit
from speechmce.training.splits import hold_out

logger = logging.getLogger(__name__)

_ONE_ALONE_IN = 3
_WORK = 200_000_000  # Frames times nodes: a few seconds of search.
_CANDIDATES = {"language_weight": (7.0, 14.0), "word_penalty": (-20.0, 20.0)}
_CHANCE = 0.5  # A gain of fewer standard deviations in the count of errors changes no weight.


def validation_clips(features: FeatureSet, seed: int) -> Bools:
    """Whole speakers where they are known. Transcripts are not classes, so none needs keeping."""
    return hold_out([clip.speaker for clip in features.clips], seed=seed)


def _normalised(
    features: FeatureSet, moments: Moments, jobs: int | None
) -> tuple[Sequences, list[Hashable]]:
    """The utterances, and their speakers.

    Some are left to stand alone, as a file does in `recognize`, so that one model suits both uses.
    """
    alone = (features.sources + features.copies) % _ONE_ALONE_IN == 0
    speakers = [None if lone else own for own, lone in zip(features.speakers(), alone, strict=True)]

    def cmvn(numbers: Ints) -> list[Floats]:
        tokens, one = features.tokens[numbers], [0] * len(numbers)
        return list(normalise(tokens, features.front_end, one, moments, speech_only=True))

    utterances = each_speaker(cmvn, speakers, features.tokens.lengths, jobs)
    return replace(utterances, energy_column=features.front_end.energy_column), speakers


def training_frames(start: Transcriber, features: FeatureSet, jobs: int | None) -> Aligned:
    """Projected, aligned with their transcripts, and adapted along those."""
    utterances, speakers = _normalised(features, start.moments, jobs)
    frames = projected(utterances, start.projection)
    aligned = Aligned(frames, features.token_clips(), start.vocabulary).by(start.model, jobs)
    return adapted_to_speakers(aligned, start.model, speakers, jobs)


def fit_transcriber(
    features: FeatureSet,
    lexicon: Lexicon | None,
    language: LanguageModel | None,
    settings: UnitSettings,
    jobs: int | None = None,
) -> Transcriber:
    """With no lexicon, words are the units. With no language model, any word may come."""
    clips, front_end = features.token_clips(), features.front_end
    by_speaker = front_end.normalise == "speaker"
    moments = Moments.of(speech_of(features.tokens, front_end) if by_speaker else features.tokens)
    vocabulary = Vocabulary.for_transcripts(lexicon, clips)
    raise_together(vocabulary.missing_words(clips))
    utterances, speakers = _normalised(features, moments, jobs)
    flat, statics = Aligned.evenly(utterances, clips, vocabulary), features.front_end.statics
    model, projection, aligned = fit_units(flat, speakers, statics, settings, jobs)
    language = language or vocabulary.word_loop(clips)
    history = {
        "speechmce": __version__,
        "utterances": len(set(clips)),
        "speakers": len({clip.speaker for clip in clips} - {None}),
        "augmented_copies": int(features.copies.max()),
        "left_out": [str(fault) for fault in aligned.faults],
        "baseline": plain(settings),
    }
    parts = features.front_end, moments, projection, model, aligned.vocabulary, language
    return Transcriber(*parts, history=history)


def _affordable(pilot: Transcriber, unseen: FeatureSet) -> FeatureSet:
    """As many of the clips as can be decoded again and again with the pilot's vocabulary."""
    work = int(unseen.tokens.lengths.sum()) * len(pilot.graph.network.units)
    return unseen.of_clips(np.isin(range(len(unseen.clips)), unseen.sources[:: 1 + work // _WORK]))


def tune_weights(pilot: Transcriber, unseen: FeatureSet, jobs: int | None = None) -> Transcriber:
    """With the language weight, and then the word penalty, that make the fewest errors."""
    pilot = replace(pilot, language_weight=Transcriber.language_weight, word_penalty=0.0)
    unseen = _affordable(pilot, unseen)
    clips = unseen.token_clips()
    utterances = list(pilot.adapted_features(unseen, jobs))

    def errors(trial: Transcriber) -> WordErrors:
        return pilot.word_errors(clips, list(each(trial.transcribe, utterances, jobs, local=True)))

    least = errors(pilot)
    for name, values in _CANDIDATES.items():
        for trial in [replace(pilot, **{name: value}) for value in values]:  # type: ignore[arg-type]
            if (result := errors(trial)).errors < least.errors - _CHANCE * math.sqrt(least.errors):
                pilot, least = trial, result
    logger.info("On held-out speech: %d errors in %d words.", least.errors, least.total)
    return pilot


def fit_with_pilot(
    features: FeatureSet,
    held_out: Bools,
    lexicon: Lexicon | None,
    language: LanguageModel | None,
    settings: UnitSettings,
    jobs: int | None = None,
) -> tuple[Transcriber, Transcriber | None]:
    """The baseline, and a pilot that has not seen `held_out` and so can choose its weights."""
    baseline = fit_transcriber(features, lexicon, language, settings, jobs)
    if left_out := baseline.history["left_out"]:
        logger.warning("Left out of training:\n  %s", "\n  ".join(left_out))
    if not held_out.any():
        return baseline, None
    pilot = fit_transcriber(features.of_clips(~held_out), lexicon, language, settings, jobs)
    pilot = tune_weights(pilot, features.of_clips(held_out).originals(), jobs)
    return _with_weights_of(pilot, baseline), pilot


def _with_weights_of(pilot: Transcriber, final: Transcriber) -> Transcriber:
    return replace(final, language_weight=pilot.language_weight, word_penalty=pilot.word_penalty)


def _run(
    start: Transcriber,
    features: FeatureSet,
    unseen: FeatureSet | None,
    settings: StringMCE,
    jobs: int | None,
) -> Run[Strings]:
    training, held_out = training_frames(start, features, jobs), None
    if unseen is not None:
        unseen = _affordable(start, unseen)
        frames = start.adapted_features(unseen, jobs)
        aligned = Aligned(frames, unseen.token_clips(), start.vocabulary).by(start.model, jobs)
        held_out = string_examples(start, aligned, settings.words)
    strings = Strings(start.model, rival_graph(start, training), settings.rivals, jobs)
    return Run(strings, string_examples(start, training, settings.words), held_out)


def refine_strings(
    baseline: Transcriber,
    pilot: Transcriber | None,
    features: FeatureSet,
    held_out: Bools,
    settings: StringMCE,
    seed: int = 0,
    jobs: int | None = None,
) -> Transcriber:
    """String-level MCE. A `pilot` that has not seen `held_out` chooses the epochs and weights."""
    if not settings.descent.epochs:
        return baseline
    final, validation = _run(baseline, features, None, settings, jobs), None
    if not len(final.data):
        return baseline
    if pilot is not None:
        unseen = features.of_clips(held_out).originals()
        validation = _run(pilot, features.of_clips(~held_out), unseen, settings, jobs)
        validation = validation if validation.data and validation.held_out else None
    found = select_and_refit(final, validation, settings.criterion, settings.descent, seed=seed)
    if pilot is not None and found.validated is not None:
        pilot = tune_weights(replace(pilot, model=found.validated.model), unseen, jobs)
    history = baseline.history | {"mce": plain(settings), "curves": asdict(found.curves)}
    return _with_weights_of(
        pilot or baseline, replace(baseline, model=found.model.model, history=history)
    )
