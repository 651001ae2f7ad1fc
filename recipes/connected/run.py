"""Connected words from transcripts alone: a flat start, then string-level segmental GPD."""

from speechmce.decoding.defaults import StringSettings as Config
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.reports.strings import report_strings
from speechmce.pipeline.stages.strings import (
    compare_marks,
    extract_utterances,
    train_string_baseline,
    train_string_mce,
)


def run(exp: Experiment, conf: Config) -> None:
    corpus = exp.corpus("an4")
    features = exp.stage("features", extract_utterances, corpus, conf.front_end, conf.augmentation)
    hmm = exp.stage("hmm", train_string_baseline, corpus, features, conf.units)
    hmm_mce = exp.stage("hmm-mce", train_string_mce, features, hmm, conf.mce)
    marks = exp.stage("marks", compare_marks, corpus, hmm_mce)
    report_strings(exp, conf, hmm, hmm_mce, marks)
