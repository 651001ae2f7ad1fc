"""Stages for the E-set's `best`: HMMs of a pretrained encoder, and a weighted sum of systems."""

import logging
from pathlib import Path

import numpy as np

from speechmce.arrays import Bools, Floats
from speechmce.errors import SpeechMCEError
from speechmce.features import Augmentation, FrontEnd, Moments
from speechmce.features.feature_set import FeatureSet
from speechmce.io.clips import load_clips
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.word_stages import FoldResult, cross_validate
from speechmce.words.recognizer import Recognizer
from speechmce.words.training import label_numbers, validation_clips
from speechmce.words.weighting import fit_weights, median_margins
from speechmce.words.whitened_training import WhitenedSettings, train_whitened

logger = logging.getLogger(__name__)


def _validation_and_test(features: FeatureSet, training: Bools, seed: int) -> tuple[Bools, Bools]:
    """Flags for the tokens of a fold's validation speakers, and for those of its test."""
    held_out = validation_clips(features.of_clips(training), seed)
    return held_out[features.sources], ~training[features.sources] & (features.copies == 0)


def train_encoder(
    job: Job,
    clips: Path,
    encoder: str,
    front_end: FrontEnd,
    augmentation: Augmentation,
    settings: WhitenedSettings,
    folds: int,
) -> None:
    """Writes each fold's scores. The encoder takes its rate and normalisation from `front_end`."""
    from speechmce.words.clip_encoder_graph import load_clip_encoder

    try:
        loaded = load_clip_encoder(encoder or None)
    except SpeechMCEError as error:
        cure = """To run this recipe without it, use --set 'combine=["dtw", "hmm", "pbmec"]'."""
        raise SpeechMCEError(f"{error}\n{cure}") from None
    scope = "speaker" if front_end.normalise == "speaker" else "none"
    extractor = loaded.replace(rate=front_end.rate, trim=front_end.trim, normalise=scope)
    features = FeatureSet.extract(
        load_clips(clips), extractor, augmentation, seed=job.seed, jobs=job.jobs
    )
    labels, targets = label_numbers(features)

    def run(fold: int, training: Bools) -> FoldResult:
        held_out, test = _validation_and_test(features, training, job.seed)
        trained = training[features.sources]
        tokens = features.normalised(Moments.of(features.tokens[trained]))

        def scores(seen: Bools, unseen: Bools) -> Floats:
            model = train_whitened(
                tokens[seen], targets[seen], len(labels), settings, seed=job.seed
            )
            return model.scores(tokens[unseen])

        if held_out.any():
            np.save(job.folder / f"validation{fold}.npy", scores(trained & ~held_out, held_out))
        np.save(job.folder / f"fold{fold}.npy", found := scores(trained, test))
        return labels[found.argmax(axis=1)].tolist(), {}

    cross_validate(job, features, folds, run)


def _scores(system: Path, name: str, features: FeatureSet) -> Floats:
    if (path := system / f"{name}.npy").exists():
        return np.load(path)
    recognizer = Recognizer.load(system / f"{name}.model")
    return recognizer.model.scores(features.normalised(recognizer.moments))


def combine(job: Job, stage: Path, folds: int, *systems: Path) -> None:
    """MCE finds each fold's weights on its validation speakers, with models that never saw them."""
    features = FeatureSet.load(stage)
    labels, targets = label_numbers(features)

    def run(fold: int, training: Bools) -> FoldResult:
        held_out, test = _validation_and_test(features, training, job.seed)

        def scores(name: str, own: Bools) -> Floats:
            return np.stack([_scores(system, name, features[own]) for system in systems], axis=1)

        tested = scores(f"fold{fold}", test)
        if held_out.any():
            unseen = scores(f"validation{fold}", held_out)
            weights = fit_weights(unseen, targets[held_out])
        else:  # With too few tokens to hold any out, the systems get equal shares.
            unseen, weights = tested, 1 / median_margins(tested) / len(systems)
        shares = zip(systems, weights * median_margins(unseen), strict=True)
        logger.debug("Fold %d: %s", fold, ", ".join(f"{s.name} {w:.2f}" for s, w in shares))
        return labels[(weights @ tested).argmax(axis=1)].tolist(), {}

    cross_validate(job, features, folds, run)
