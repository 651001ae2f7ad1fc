"""Further systems for isolated words: the review's hybrid, and HMMs with DMD's metrics."""

from dataclasses import asdict, replace
from pathlib import Path

from speechmce.arrays import Bools
from speechmce.features.clip_features import ClipFeatures
from speechmce.mce import MCE, Criterion, Descent, Examples, train
from speechmce.models import DTW, HMM
from speechmce.models.hybrid import hybrid_inputs, summing_perceptron
from speechmce.models.metric_hmm import MetricHMM, Sharing
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.word_stages import FoldResult, cross_validate, train_mce
from speechmce.words.recognizer import Recognizer


def train_hybrid(
    job: Job, stage: Path, dtw: Path, criterion: Criterion, descent: Descent, folds: int
) -> None:
    """A perceptron on the distortion sequences of the conventional templates in `dtw`."""
    features = ClipFeatures.load(stage)

    def run(fold: int, training: Bools) -> FoldResult:
        baseline = Recognizer.load(dtw / f"fold{fold}.model")
        templates, tested = baseline.model, features.of_clips(~training).originals()
        assert isinstance(templates, DTW)
        tokens = baseline.examples(features.of_clips(training))
        data = Examples(hybrid_inputs(templates, tokens.patterns), tokens.targets)
        start = summing_perceptron(templates.classes)
        network, curves = train(start, data, criterion, descent, seed=job.seed)
        scores = network.scores(hybrid_inputs(templates, tested.normalised(baseline.moments)))
        return [baseline.labels[k] for k in scores.argmax(axis=1)], {"curves": asdict(curves)}

    cross_validate(job, features, folds, run)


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
