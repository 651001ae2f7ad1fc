"""Further systems for isolated words: the review's hybrid, and HMMs with DMD's metrics."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from speechmce.config import Positive, Settings
from speechmce.features.clip_features import ClipFeatures
from speechmce.jobs import each
from speechmce.mce import MCE, Descent
from speechmce.models import DTW, HMM
from speechmce.models.metric_hmm import MetricHMM, Sharing
from speechmce.patterns import PRESETS, PatternSettings, Table, fit_table
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.report import save_system
from speechmce.pipeline.word_stages import train_mce
from speechmce.scoring.classification import Evaluation
from speechmce.words.recognizer import Recognizer
from speechmce.words.splits import speaker_folds


class Extras(Settings, frozen=True):
    """hybrid: adds a `network` on the distortion sequences of the conventional DTW.

    metrics: adds an HMM for each of "shared" and "state", whose angles step at `angle_rate`.
    """

    hybrid: bool = False
    network: PatternSettings = PRESETS["mlp"]
    metrics: tuple[Sharing, ...] = ()
    angle_rate: Positive = 0.05


def _distortion_table(templates: Recognizer, features: ClipFeatures) -> Table:
    assert isinstance(templates.model, DTW)
    sequences = templates.model.distortion_sequences(features.normalised(templates.moments))
    clips = features.token_clips()
    labels, speakers = [clip.label for clip in clips], [clip.speaker or "" for clip in clips]
    # Distortions have a long tail, which the root draws in.
    return Table.of(np.sqrt(sequences), labels, speakers, augmented=features.copies > 0)


def train_hybrid(job: Job, stage: Path, dtw: Path, settings: PatternSettings, folds: int) -> None:
    features = ClipFeatures.load(stage)
    membership = speaker_folds(features.clips, folds)

    def run_fold(fold: int) -> tuple[list[str], dict]:
        templates, tested = Recognizer.load(dtw / f"fold{fold}.model"), membership == fold
        training = _distortion_table(templates, features.of_clips(~tested))
        network = fit_table(training, settings, seed=job.seed)
        test = _distortion_table(templates, features.of_clips(tested).originals())
        return network.classify(test.values), network.history["curves"]

    hypotheses, curves = np.empty(len(membership), object), []
    for fold, (guesses, curve) in enumerate(each(run_fold, range(folds), job.jobs, "folds")):
        hypotheses[membership == fold] = guesses
        curves.append(curve)
    references = [clip.label for clip in features.clips]
    save_system(job.folder, Evaluation(references, hypotheses.tolist()), curves)


def train_metrics(
    job: Job,
    features: Path,
    hmm: Path,
    metric: Sharing,
    rate: float,
    criterion: MCE,
    descent: Descent,
    folds: int,
) -> None:
    def with_metric(baseline: Recognizer) -> Recognizer:
        assert isinstance(baseline.model, HMM)
        return replace(baseline, model=MetricHMM.from_hmm(baseline.model, metric, rate))

    train_mce(job, features, hmm, criterion, descent, folds, with_metric)
