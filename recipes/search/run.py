"""Searching new readers for words, by spelling and by one example, in audio and in an index."""

from speechmce.config import Count, Positive, Settings
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.report import report
from speechmce.pipeline.stages.search import (
    english_digest,
    make_index,
    prepare,
    search_examples,
    search_typed,
)

ABOUT = {
    "typed": "`spot english --word`, at its own thresholds.",
    "typed-index": "The same, in an index.",
    "typed-mfcc": "Typed search by the phone HMMs, with no encoder.",
    "example": "`spot --example`, from one token cut out of another reader's speech.",
    "example-mfcc": "Search by example on cepstra, with no encoder.",
}


class Config(Settings, frozen=True):
    fa_per_hour: Positive = 1.0
    baseline_every: Count = 5


def run(exp: Experiment, conf: Config) -> None:
    english = None if exp.synthetic else english_digest()
    data = exp.stage("data", prepare, exp.corpus("librispeech"), english)
    budget, every, results = conf.fa_per_hour, conf.baseline_every, []
    if exp.synthetic:
        exp.ignores("baseline_every", since="the demo has few words")
        every = 1
    else:
        index = exp.stage("index", make_index, data)
        results += [
            index,
            exp.stage("typed", search_typed, data, None, "encoder", budget, 1),
            exp.stage("typed-index", search_typed, data, index, "encoder", budget, 1),
            exp.stage("example", search_examples, data, index, "encoder", 1),
        ]
    results.append(exp.stage("typed-mfcc", search_typed, data, None, "mfcc", budget, every))
    results.append(exp.stage("example-mfcc", search_examples, data, None, "mfcc", every))
    report(exp, conf, results, about=ABOUT)
