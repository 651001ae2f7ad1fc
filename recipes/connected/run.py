"""Connected words from transcripts alone: a flat start, then string-level segmental GPD."""

from speechmce.decoding.defaults import StringSettings as Config
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.report import report
from speechmce.pipeline.stages.strings import (
    compare_marks,
    extract_utterances,
    train_string_baseline,
    train_string_mce,
)

ABOUT = {
    "hmm": "Phone HMMs, trained by maximum likelihood from a flat start.",
    "hmm-mce": "The same HMMs after string-level MCE.",
}
NOTE = (
    "The figures count word errors. Each test speaker is adapted to without transcripts. The rows "
    'marked "digits" are the utterances that hold only digits, decoded with the whole vocabulary. '
    'Those marked "alone" decode each utterance by itself, as `recognize` does. The review quotes '
    "1.3% before and 1.2% after segmental GPD, on another corpus, the TI connected digits."
)


def run(exp: Experiment, conf: Config) -> None:
    corpus = exp.corpus("an4")
    features = exp.stage("features", extract_utterances, corpus, conf.front_end, conf.augmentation)
    hmm = exp.stage("hmm", train_string_baseline, corpus, features, conf.units)
    hmm_mce = exp.stage("hmm-mce", train_string_mce, features, hmm, conf.mce)
    marks = exp.stage("marks", compare_marks, corpus, hmm_mce)
    report(exp, conf, {hmm_mce: hmm}, marks, about=ABOUT, note=NOTE)
