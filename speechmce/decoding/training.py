"""The steps of training a transcriber: maximum likelihood, its weights, then string-level MCE."""

import logging
from dataclasses import asdict, replace

import numpy as np

from speechmce import __version__, mce
from speechmce.arrays import Bools
from speechmce.config import plain
from speechmce.decoding.flat_start import UnitSettings, fit_units
from speechmce.decoding.string_mce import Strings, string_examples
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import whole_words
from speechmce.features import Moments
from speechmce.features.clip_features import ClipFeatures
from speechmce.io.arpa import LanguageModel
from speechmce.io.lexicon import Lexicon
from speechmce.words.splits import hold_out

logger = logging.getLogger(__name__)

# The default of each comes first, and so wins a tie.
_CANDIDATES = {"language_weight": (12.0, 8.0, 16.0, 5.0), "word_penalty": (0.0, -15.0, 15.0)}


def validation_clips(features: ClipFeatures, seed: int) -> Bools:
    """Whole speakers where they are known. Transcripts are not classes, so none needs keeping."""
    clips = [clip._replace(label="") for clip in features.clips]
    return hold_out(clips, np.ones(len(clips), bool), seed)


def fit_transcriber(
    features: ClipFeatures,
    lexicon: Lexicon | None,
    language: LanguageModel | None,
    settings: UnitSettings,
    jobs: int | None = None,
) -> Transcriber:
    """With no lexicon, words are the units. With no language model, any training word may come."""
    clips, moments = features.token_clips(), Moments.of(features.tokens)
    words = [word for clip in dict.fromkeys(clips) for word in clip.label.split()]
    model, vocabulary, faults = fit_units(
        features.normalised(moments),
        clips,
        lexicon or whole_words(words),
        settings,
        has_phones=lexicon is not None,
        jobs=jobs,
    )
    loop = LanguageModel.word_loop(vocabulary.headword(word) or word for word in set(words))
    history = {
        "speechmce": __version__,
        "utterances": len(set(clips)),
        "speakers": len({clip.speaker for clip in clips} - {None}),
        "augmented_copies": int(features.copies.max()),
        "left_out": [str(fault) for fault in faults],
        "baseline": plain(settings),
    }
    return Transcriber(
        features.front_end, moments, model, vocabulary, language or loop, history=history
    )


def tune_weights(pilot: Transcriber, unseen: ClipFeatures, jobs: int | None = None) -> Transcriber:
    """With the language weight, and then the word penalty, that make the fewest errors."""
    pilot = replace(pilot, word_penalty=0.0)
    for name, values in _CANDIDATES.items():
        trials = [replace(pilot, **{name: value}) for value in values]  # type: ignore[arg-type]
        results = [trial.evaluate_features(unseen, jobs) for trial in trials]
        best = int(np.argmin([result.errors for result in results]))
        pilot = trials[best]
    logger.info("On held-out speech: %.1f%% word errors.", results[best].error_percent)
    return pilot


def with_weights_of(pilot: Transcriber, final: Transcriber) -> Transcriber:
    return replace(final, language_weight=pilot.language_weight, word_penalty=pilot.word_penalty)


def _descend(
    start: Transcriber,
    features: ClipFeatures,
    unseen: ClipFeatures | None,
    criterion: mce.MCE,
    descent: mce.Descent,
    stop_after: int | None,
    seed: int,
    jobs: int | None,
) -> tuple[Transcriber, mce.Curves]:
    def examples(chosen: ClipFeatures) -> mce.Examples:
        transcripts = [clip.label for clip in chosen.token_clips()]
        return string_examples(start, chosen.normalised(start.moments), transcripts)

    data, validation = examples(features), unseen and examples(unseen)
    if not len(data):
        return start, mce.Curves()
    strings, curves = mce.train(
        Strings(start.model, start.graph, jobs=jobs),
        data,
        criterion,
        descent,
        validation=validation or None,
        stop_after=stop_after,
        seed=seed,
    )
    return replace(start, model=strings.model), curves


def refine_strings(
    baseline: Transcriber,
    pilot: Transcriber | None,
    features: ClipFeatures,
    held_out: Bools,
    criterion: mce.MCE,
    descent: mce.Descent,
    seed: int = 0,
    jobs: int | None = None,
) -> Transcriber:
    """String-level MCE. A `pilot` that has not seen `held_out` chooses the epochs and weights."""
    rehearsal = None
    if pilot is not None:
        seen, unseen = features.of_clips(~held_out), features.of_clips(held_out).originals()
        pilot, rehearsal = _descend(pilot, seen, unseen, criterion, descent, None, seed, jobs)
        pilot = tune_weights(pilot, unseen, jobs)
    epochs = rehearsal.chosen if rehearsal else None
    refined, curves = _descend(baseline, features, None, criterion, descent, epochs, seed, jobs)
    record = {
        "criterion": plain(criterion),
        "descent": plain(descent),
        "curves": asdict(rehearsal or curves),
    }
    return with_weights_of(pilot or baseline, replace(refined, history=baseline.history | record))
