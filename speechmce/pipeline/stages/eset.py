"""Further systems for isolated words: the review's hybrid, and HMMs with DMD's metrics."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from speechmce.arrays import Bools, Floats
from speechmce.features.feature_set import FeatureSet
from speechmce.jobs import each
from speechmce.mce import MCE, Criterion, Descent, Examples, train
from speechmce.models import DTW, HMM
from speechmce.models.hybrid import hybrid_inputs, summing_perceptron
from speechmce.models.metric_hmm import MetricHMM, Sharing
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.word_stages import FoldResult, cross_validate, train_mce
from speechmce.words.recognizer import Recognizer
from speechmce.words.training import label_numbers


def measure_distortions(job: Job, stage: Path, dtw: Path, folds: int) -> None:
    """The hybrid's inputs for every token, under each fold's conventional templates."""
    features = FeatureSet.load(stage)

    def measure(fold: int) -> Floats:
        baseline = Recognizer.load(dtw / f"fold{fold}.model")
        assert isinstance(baseline.model, DTW)
        return hybrid_inputs(baseline.model, features.normalised(baseline.moments))

    inputs = list(each(measure, range(folds), job.jobs, "folds"))
    np.save(job.folder / "inputs.npy", np.array(inputs, np.float32))


def train_hybrid(
    job: Job, stage: Path, distortions: Path, criterion: Criterion, descent: Descent
) -> None:
    features, inputs = FeatureSet.load(stage), np.load(distortions / "inputs.npy")
    labels, targets = label_numbers(features)

    def run(fold: int, training: Bools) -> FoldResult:
        tokens, trained = Examples(inputs[fold], targets), training[features.sources]
        start = summing_perceptron(len(labels))
        network, curves = train(start, tokens[trained], criterion, descent, seed=job.seed)
        scores = network.scores(tokens[~trained & (features.copies == 0)].patterns)
        return labels[scores.argmax(axis=1)].tolist(), {"curves": asdict(curves)}

    cross_validate(job, features, len(inputs), run)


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
