"""The steps of training a transcriber: maximum likelihood, its weights, then string-level MCE."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from speechmce import __version__
from speechmce.arrays import Bools
from speechmce.config import plain
from speechmce.decoding.acoustics import UnitSettings, adapted_to_speakers, fit_units, projected
from speechmce.decoding.flat_start import Aligned
from speechmce.decoding.levelling import normalised_utterances
from speechmce.decoding.string_mce import StringMCE, Strings, competitor_graph, string_examples
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.features import Moments
from speechmce.features.cmvn import speech_of
from speechmce.features.feature_set import FeatureSet
from speechmce.io.arpa import LanguageModel
from speechmce.io.clips import Clip
from speechmce.io.lexicon import Lexicon
from speechmce.jobs import both, each
from speechmce.scoring.word_errors import WordErrors
from speechmce.training.selection import Run, select_and_refit
from speechmce.training.splits import hold_out

logger = logging.getLogger(__name__)

_WORK = 200_000_000  # Frames times nodes: a few seconds of search.
_CANDIDATES = {"language_weight": (7.0, 14.0), "word_penalty": (-20.0, 20.0)}
_CHANCE = 0.5  # A gain of fewer standard deviations in the count of errors changes no weight.


def validation_clips(features: FeatureSet, seed: int) -> Bools:
    """Whole speakers where they are known. Transcripts are not classes, so none needs keeping."""
    return hold_out([clip.speaker for clip in features.clips], seed=seed)


def training_frames(
    start: Transcriber, features: FeatureSet, jobs: int | None, *, speaker_adaptive: bool = True
) -> Aligned:
    """Projected, aligned with their transcripts, and by default adapted along those."""
    utterances, speakers = normalised_utterances(features, start.moments, jobs)
    frames = projected(utterances, start.projection)
    aligned = Aligned(frames, features.token_clips(), start.vocabulary).realigned(start.model, jobs)
    return (
        adapted_to_speakers(aligned, start.model, speakers, jobs) if speaker_adaptive else aligned
    )


def fit_transcriber(
    features: FeatureSet,
    lexicon: Lexicon | None,
    language: LanguageModel | None,
    settings: UnitSettings,
    jobs: int | None = None,
    *,
    to_align: Sequence[Clip] = (),
) -> Transcriber:
    """With no lexicon, words are the units. With no language model, any word may come.

    to_align: other clips whose phones need units, even if nothing trains them.
    """
    clips, front_end = features.token_clips(), features.front_end
    by_speaker = front_end.normalise == "speaker"
    moments = Moments.of(speech_of(features.tokens, front_end) if by_speaker else features.tokens)
    vocabulary = Vocabulary.for_transcripts(lexicon, [*clips, *to_align])
    vocabulary = vocabulary.for_training(clips, new_phones=True)
    utterances, speakers = normalised_utterances(features, moments, jobs)
    flat = Aligned.evenly(utterances, clips, vocabulary)
    model, projection, aligned = fit_units(flat, speakers, front_end, settings, jobs)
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


def _decodable_sample(model: Transcriber, unseen: FeatureSet) -> FeatureSet:
    """As many of the clips as can be decoded again and again with the model's vocabulary."""
    work = int(unseen.tokens.lengths.sum()) * len(model.graph.network.units)
    return unseen.of_clips(np.isin(range(len(unseen.clips)), unseen.sources[:: 1 + work // _WORK]))


def tune_weights(
    model: Transcriber, unseen: FeatureSet, name: str, jobs: int | None = None
) -> Transcriber:
    """With the language weight, and then the word penalty, that make the fewest errors."""
    model = replace(model, language_weight=Transcriber.language_weight, word_penalty=0.0)
    unseen = _decodable_sample(model, unseen)
    clips, utterances = unseen.token_clips(), list(model.adapted_features(unseen, jobs))

    def errors(trial: Transcriber) -> WordErrors:
        return model.word_errors(clips, list(each(trial.transcribe, utterances, jobs)))

    least = errors(model)
    for key, values in _CANDIDATES.items():
        for trial in [replace(model, **{key: value}) for value in values]:  # type: ignore[arg-type]
            if (result := errors(trial)).errors < least.errors - _CHANCE * math.sqrt(least.errors):
                model, least = trial, result
    logger.info(
        "%s, recognising speech that was held out of training gives %d word errors in %d words "
        "(%.1f%%). This measures `recognize`, and says nothing about `align`.",
        name, least.errors, least.total, least.error_percent,
    )  # fmt: skip
    return model


def warn_of_left_out(model: Transcriber) -> None:
    if left_out := model.history["left_out"]:
        logger.warning("Left out of training:\n  %s", "\n  ".join(left_out))


def fit_and_validate(
    features: FeatureSet,
    held_out: Bools,
    lexicon: Lexicon | None,
    language: LanguageModel | None,
    settings: UnitSettings,
    jobs: int | None = None,
) -> tuple[Transcriber, Transcriber | None]:
    """The baseline, and a validation model that has not seen `held_out` and chose the weights."""

    def fit_baseline() -> Transcriber:
        baseline = fit_transcriber(features, lexicon, language, settings, jobs)
        warn_of_left_out(baseline)
        return baseline

    def fit_validation() -> Transcriber:
        fitted = fit_transcriber(features.of_clips(~held_out), lexicon, language, settings, jobs)
        return tune_weights(fitted, features.of_clips(held_out).originals(), "Before MCE", jobs)

    if not held_out.any():
        return fit_baseline(), None
    baseline, validation = both(fit_baseline, fit_validation, jobs)
    return _with_weights_of(validation, baseline), validation


def _with_weights_of(tuned: Transcriber, final: Transcriber) -> Transcriber:
    return replace(final, language_weight=tuned.language_weight, word_penalty=tuned.word_penalty)


def _run(
    start: Transcriber,
    features: FeatureSet,
    unseen: FeatureSet | None,
    settings: StringMCE,
    jobs: int | None,
) -> Run[Strings]:
    training, held_out = training_frames(start, features, jobs), None
    if unseen is not None:
        unseen = _decodable_sample(start, unseen)
        frames = start.adapted_features(unseen, jobs)
        aligned = Aligned(frames, unseen.token_clips(), start.vocabulary).realigned(
            start.model, jobs
        )
        held_out = string_examples(start, aligned, settings.words)
    strings = Strings(start.model, competitor_graph(start, training), settings.rivals, jobs)
    return Run(strings, string_examples(start, training, settings.words), held_out)


def refine_strings(
    baseline: Transcriber,
    validation: Transcriber | None,
    features: FeatureSet,
    held_out: Bools,
    settings: StringMCE,
    seed: int = 0,
    jobs: int | None = None,
) -> Transcriber:
    """String-level MCE. `validation` has not seen `held_out`, and chooses epochs and weights."""
    if not settings.descent.epochs:
        return baseline
    final = _run(baseline, features, None, settings, jobs)
    if not len(final.data):
        return baseline
    unseen = features.of_clips(held_out).originals()

    def validation_run(start: Transcriber) -> Run[Strings] | None:
        run = _run(start, features.of_clips(~held_out), unseen, settings, jobs)
        return run if run.data and run.held_out else None

    trial = None if validation is None else partial(validation_run, validation)
    found = select_and_refit(
        final, trial, settings.criterion, settings.descent, seed=seed, jobs=jobs, processes=True
    )
    if validation is not None and found.validated is not None:
        validation = replace(validation, model=found.validated.model)
        validation = tune_weights(validation, unseen, "After MCE", jobs)
    history = baseline.history | {"mce": plain(settings), "curves": asdict(found.curves)}
    refined = replace(baseline, model=found.model.model, history=history)
    return _with_weights_of(validation or baseline, refined)
