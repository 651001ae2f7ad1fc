"""Stages for isolated words, cross-validated over speakers.

A training stage writes `fold0.model` and so on, and `hypotheses.json`: what each clip was taken
for by the model that never saw its speaker.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from speechmce.arrays import Bools
from speechmce.config import Settings
from speechmce.corpora import an4
from speechmce.errors import SpeechMCEError
from speechmce.features import Augmentation, FrontEnd
from speechmce.features.clip_features import ClipFeatures
from speechmce.io.clips import load_clips, save_clips
from speechmce.jobs import each
from speechmce.mce import MCE, Descent
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.report import save_system
from speechmce.scoring.classification import Evaluation
from speechmce.words.recognizer import Recognizer
from speechmce.words.splits import hold_out, speaker_folds
from speechmce.words.training import fit_baseline, refine, try_on_unseen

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


def extract_features(job: Job, clips: Path, front_end: FrontEnd, augment: Augmentation) -> None:
    features = ClipFeatures.extract(
        load_clips(clips), front_end, augment, seed=job.seed, jobs=job.jobs
    )
    features.save(job.folder)


def cross_validate(
    job: Job, features: ClipFeatures, folds: int, run: Callable[[int, Bools], FoldResult]
) -> None:
    """`run` gets a fold's number, and a flag for each clip that it may train on."""
    membership = speaker_folds(features.clips, folds)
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
    save_system(job.folder, Evaluation(references, hypotheses.tolist()), curves)


def _train_folds(
    job: Job,
    features: ClipFeatures,
    folds: int,
    train: Callable[[int, ClipFeatures, Bools], Recognizer],
) -> None:
    """`train` gets a fold's number, its training features and its validation clips."""

    def run(fold: int, training: Bools) -> FoldResult:
        held_out = hold_out(features.clips, training, job.seed)
        recognizer = train(fold, features.of_clips(training), held_out)
        recognizer.save(job.folder / f"fold{fold}.model")
        result = recognizer.evaluate_features(features.of_clips(~training).originals())
        logger.debug("Fold %d: %d errors in %d.", fold, result.errors, result.total)
        return result.hypotheses, recognizer.history

    cross_validate(job, features, folds, run)


def train_baseline(job: Job, features: Path, settings: Settings, folds: int) -> None:
    """Also writes `pilot0.model` and so on, which have not seen the validation speakers."""

    def train(fold: int, training: ClipFeatures, held_out: Bools) -> Recognizer:
        if held_out.any():
            pilot = fit_baseline(training.of_clips(~held_out), settings, job.seed)
            pilot.save(job.folder / f"pilot{fold}.model")
        return fit_baseline(training, settings, job.seed)

    _train_folds(job, ClipFeatures.load(features), folds, train)


def train_mce(
    job: Job,
    features: Path,
    baseline: Path,
    criterion: MCE,
    descent: Descent,
    folds: int,
    convert: Callable[[Recognizer], Recognizer] = lambda same: same,
) -> None:
    """The pilot model chooses the count of epochs, and the baseline is then trained for as many.

    `convert` turns each of the baseline's models into the one to train.
    """

    def train(fold: int, training: ClipFeatures, held_out: Bools) -> Recognizer:
        rehearsal = None
        if held_out.any():
            pilot = convert(Recognizer.load(baseline / f"pilot{fold}.model"))
            rehearsal = try_on_unseen(pilot, training, held_out, criterion, descent, job.seed)
        start = convert(Recognizer.load(baseline / f"fold{fold}.model"))
        return refine(start, training, criterion, descent, rehearsal, job.seed)

    _train_folds(job, ClipFeatures.load(features), folds, train)
