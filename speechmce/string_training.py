"""Training from recordings and their transcripts, for alignment, recognition and typed search."""

import logging
import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from speechmce.config import overridden, parse_assignments, refuse_changed, with_recorded
from speechmce.decoding.acoustics import map_adapted
from speechmce.decoding.cutting import cut_long_clips
from speechmce.decoding.defaults import StringSettings, choose_settings
from speechmce.decoding.string_mce import StringMCE
from speechmce.decoding.training import (
    fit_and_validate,
    refine_strings,
    training_frames,
    validation_clips,
    warn_of_left_out,
)
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.features import Extractor
from speechmce.features.feature_set import FeatureSet
from speechmce.io.arpa import read_arpa
from speechmce.io.clips import Data
from speechmce.io.datasets import read_utterances
from speechmce.io.guesses import save_guesses
from speechmce.io.lexicon import LexiconPaths, read_lexicon
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.paths import PathLike, path_list
from speechmce.search.training import with_budgets
from speechmce.text.words import folded, plain_words

logger = logging.getLogger(__name__)

# Transcripts with more different words than this are free speech. Recognising that takes a language
# model, so without one the job is alignment.
_TASK_WORDS = 500


def _for_alignment(usual: StringSettings) -> StringSettings:
    """Without the steps that only help recognition."""
    units = usual.units.replace(speaker_adaptive=False)
    return usual.replace(units=units, mce=StringMCE(descent=usual.mce.descent.replace(epochs=0)))


def _adapted(start: Transcriber, features: FeatureSet, jobs: int | None) -> Transcriber:
    aligned = training_frames(start, features, jobs, speaker_adaptive=False)
    history = start.history | {"utterances": len(features.clips), "speakers": None}
    history["left_out"] = [str(fault) for fault in aligned.faults]
    history.pop("dictionary", None)
    return replace(start, model=map_adapted(start.model, aligned, jobs), history=history)


def train_strings(
    data: Data,
    *,
    front_end: Extractor | None = None,
    lexicon: LexiconPaths | None = None,
    lm: PathLike | None = None,
    init: Transcriber | PathLike | None = None,
    guesses: PathLike | None = None,
    settings: Iterable[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Transcriber:
    """Train an aligner and recogniser from transcripts. Long recordings are cut first.

    Args:
        data: Recordings with transcripts, or `Clip`s that are labelled with their words.
        front_end: Your own, in place of mel cepstra.
        lexicon: A file of pronunciations, or several. Without one, words are the units.
        lm: A unigram or bigram ARPA model. Without one, any word may follow any other.
        init: A model to go on training, such as "english", in place of a flat start.
        guesses: A file in which to list the pronunciations that had to be guessed.
        settings: Changes to the chosen `StringSettings`, such as "units.gaussians=8".
        seed: The same seed gives the same model.
        jobs: Cores to use. The default is all.

    Example:
        >>> quick = ["augmentation.copies=0", "units.gaussians=1", "mce.descent.epochs=0"]
        >>> model = train_strings("new-speech", lexicon="words.dic", settings=quick)
        >>> len(model.align("new-speech"))
        2
    """
    clips, settings = read_utterances(data), list(settings)
    start = init if isinstance(init, Transcriber | None) else Transcriber.load(init)
    different = {folded(word) for clip in clips for word in plain_words(clip.label)}
    aligning = lm is None and len(different) > _TASK_WORDS
    usual = choose_settings(clips)
    if aligning and "mce" not in parse_assignments(settings):
        usual = _for_alignment(usual)
    if start is not None:
        usual = usual.replace(front_end=start.front_end)
        usual = with_recorded(usual, "units", start.history.get("baseline"))
    chosen = overridden(usual.replace(front_end=front_end or usual.front_end), settings)
    aligning = aligning and not chosen.mce.descent.epochs
    language = None if lm is None else read_arpa(Path(lm))
    if start is None:
        listed = None if lexicon is None else read_lexicon(lexicon)
        vocabulary = Vocabulary.for_transcripts(listed, clips)
    else:
        reason = "only a new model can have another front end or other units"
        refuse_changed(usual, chosen, ["front_end", "units"], reason)
        vocabulary = start.using(lexicon).vocabulary
    vocabulary = vocabulary.for_training(clips, new_phones=start is None)
    vocabulary.check_language(language or vocabulary.word_loop(clips), lm or "The data")
    guard = OutputGuard(*path_list(lexicon or ()))
    save_guesses(vocabulary.guesses, None if guesses is None else Path(guesses), guard)
    built_in = start is not None and "dictionary" in start.history
    if start is not None:
        usual_language = vocabulary.word_loop(clips) if built_in else start.language
        start = replace(start, vocabulary=vocabulary, language=language or usual_language)

    clips = cut_long_clips(clips, vocabulary, chosen.front_end, start, jobs)
    logger.info("Training on %d utterances.", len(clips))
    features = FeatureSet.extract(
        clips, chosen.front_end, chosen.augmentation, seed=seed, jobs=jobs, longest=math.inf
    )
    held_out = validation_clips(features, seed)
    if aligning:
        held_out[:] = False
        logger.info(
            "The transcripts have %d different words and there is no --lm, so the model is trained "
            "for `align`. To tune it for `recognize` as well, which takes several times as long, "
            "add --lm FILE or --set mce.descent.epochs=2.", len(different),
        )  # fmt: skip
    if start is None:
        words = vocabulary.lexicon if vocabulary.has_phones else None
        start, validation = fit_and_validate(
            features, held_out, words, language, chosen.units, jobs
        )
    elif built_in or aligning:
        validation = _adapted(start, features.of_clips(~held_out), jobs) if held_out.any() else None
        start = _adapted(start, features, jobs)
        warn_of_left_out(start)
    else:
        validation = start if held_out.any() else None
    trained = refine_strings(start, validation, features, held_out, chosen.mce, seed, jobs)
    return with_budgets(trained, features.clips, seed=seed, jobs=jobs)
