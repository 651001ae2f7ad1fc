"""Stages for isolated words, cross-validated over speakers.

A training stage writes `fold0.model` and so on, and its result: what each clip was taken
for by the model that never saw its speaker.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from speechmce.arrays import Bools
from speechmce.corpora import an4
from speechmce.errors import SpeechMCEError
from speechmce.features import Augmentation, Extractor
from speechmce.features.feature_set import FeatureSet
from speechmce.io.clips import load_clips, save_clips
from speechmce.jobs import each
from speechmce.mce import Criterion, Descent
from speechmce.models.protocols import ModelSettings
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.results import Result, save_results
from speechmce.scoring.classification import Evaluation
from speechmce.training.splits import speaker_folds
from speechmce.words.recognizer import Recognizer
from speechmce.words.training import fit_baseline, refine, validation_clips

logger = logging.getLogger(__name__)

# A fold's guesses for its test clips, and the history of its training.
FoldResult: TypeAlias = tuple[Sequence[str], dict[str, Any]]


def cut_words(
    job: Job, corpus: Path, words: tuple[str, ...], margin_ms: float, tier: str = "words"
) -> None:
    """List the tokens of `words` in a corpus that is laid out as AN4 is."""
    if len(set(words)) < 2:
        raise SpeechMCEError("A recogniser chooses between at least two words. Add to `words`.")
    clips = an4.word_clips(corpus, words, margin_ms / 1000, tier)
    logger.info("%d tokens by %d speakers.", len(clips), len({clip.speaker for clip in clips}))
    save_clips(clips, job.folder)


def extract_features(job: Job, clips: Path, front_end: Extractor, augment: Augmentation) -> None:
    features = FeatureSet.extract(
        load_clips(clips), front_end, augment, seed=job.seed, jobs=job.jobs
    )
    features.save(job.folder)


def cross_validate(
    job: Job, features: FeatureSet, folds: int, run: Callable[[int, Bools], FoldResult]
) -> None:
    """`run` gets a fold's number, and a flag for each clip that it may train on."""
    membership = speaker_folds([clip.speaker for clip in features.clips], folds)
    references = [clip.label for clip in features.clips]
    spread = Counter(word for word, _ in set(zip(references, membership.tolist(), strict=True)))
    if rare := sorted(word for word, count in spread.items() if count == 1):
        raise SpeechMCEError(
            f"Only one fold's speakers say {', '.join(rare)}, so that fold has nothing to learn "
            "from. Leave such words out."
        )
    hypotheses, curves = np.empty(len(membership), object), []
    results = each(lambda fold: run(fold, membership != fold), range(folds), job.jobs, "folds")
    for fold, (guesses, history) in enumerate(results):
        hypotheses[membership == fold] = guesses
        curves += [history["curves"]] if "curves" in history else []
    evaluation = Evaluation(references, hypotheses.tolist())
    save_results(job.folder, Result.of(evaluation, clips=features.clips, curves=curves))


def _train_folds(
    job: Job, features: FeatureSet, folds: int, train: Callable[[int, FeatureSet], Recognizer]
) -> None:
    """`train` gets a fold's number and its training set."""

    def run(fold: int, training: Bools) -> FoldResult:
        recognizer = train(fold, features.of_clips(training))
        recognizer.save(job.folder / f"fold{fold}.model")
        result = recognizer.evaluate_features(features.of_clips(~training).originals())
        logger.debug("Fold %d: %d errors in %d.", fold, result.errors, result.total)
        return result.hypotheses, recognizer.history

    cross_validate(job, features, folds, run)


def train_baseline(job: Job, features: Path, settings: ModelSettings, folds: int) -> None:
    """Also writes `validation0.model` and so on, which have not seen the validation speakers."""

    def train(fold: int, training: FeatureSet) -> Recognizer:
        if (held_out := validation_clips(training, job.seed)).any():
            start = fit_baseline(training.of_clips(~held_out), settings, job.seed)
            start.save(job.folder / f"validation{fold}.model")
        return fit_baseline(training, settings, job.seed)

    _train_folds(job, FeatureSet.load(features), folds, train)


def train_mce(
    job: Job,
    features: Path,
    baseline: Path,
    criterion: Criterion,
    descent: Descent,
    folds: int,
    convert: Callable[[Recognizer], Recognizer] = lambda same: same,
) -> None:
    """Train each fold's baseline, for as many epochs as its validation speakers choose.

    `convert` turns each of the baseline's models into the one to train.
    """

    def train(fold: int, training: FeatureSet) -> Recognizer:
        start, other = (baseline / f"{name}{fold}.model" for name in ("fold", "validation"))
        validation = convert(Recognizer.load(other)) if other.exists() else None
        final = convert(Recognizer.load(start))
        save = partial(Recognizer.save, path=job.folder / other.name)
        return refine(
            final, validation, training, criterion, descent, seed=job.seed, on_validated=save
        )

    _train_folds(job, FeatureSet.load(features), folds, train)
