"""Vowels from one centre frame, by Discriminative Metric Design, and from the whole token."""

from speechmce.config import NonNegative, Settings
from speechmce.features import Augmentation, FrontEnd
from speechmce.mce import MCE, Descent
from speechmce.models import HMMSettings, LVQSettings
from speechmce.patterns import PRESETS, PatternSettings
from speechmce.patterns.centre_frames import PAPER_FRAME, Neighbours
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.report import report
from speechmce.pipeline.reports.metric_plots import draw_metrics
from speechmce.pipeline.stages.patterns import Protocol, cut_vowels, extract_frames, train_patterns
from speechmce.pipeline.stages.strings import marked_corpus
from speechmce.pipeline.word_stages import extract_features, train_baseline, train_mce

ABOUT = {
    "mahalanobis": "The Mahalanobis distance from one centre frame to each class's mean.",
    **{f"lvq-{n}": f"The nearest of {n} templates a class, trained by MCE." for n in (8, 16)},
    "lvq-1": "One template a class, trained by MCE.",
    "dmd-plain": "The paper's DMD, which trains the Mahalanobis classifier by MCE.",
    "dmd-shared": "DMD with one metric for all the classes.",
    "dmd-start": "The regularised metrics from which `dmd` starts.",
    "dmd": "Our DMD, which trains `dmd-start` by MCE.",
    "whole-vowel-ml": "HMMs of the whole vowel, trained by maximum likelihood.",
    "whole-vowel": "The same HMMs after MCE.",
}
# Table 1 of the DMD paper: error percentages on its design set and on its unknown set.
DESIGN = {"dmd-plain": 4.0, "mahalanobis": 8.66, "lvq-1": 10.71, "lvq-8": 5.48, "lvq-16": 3.78}
UNKNOWN = {
    "dmd-plain": 10.84,
    "mahalanobis": 16.36,
    "lvq-1": 13.73,
    "lvq-8": 13.87,
    "lvq-16": 14.76,
}
NOTE = "The paper's figures are for its own corpus, of five Japanese vowels."


class WholeVowel(Settings, frozen=True):
    margin_ms: NonNegative = 0.0
    front_end: FrontEnd = FrontEnd()
    augmentation: Augmentation = Augmentation()
    hmm: HMMSettings = HMMSettings()
    mce: MCE = MCE()
    descent: Descent = Descent(prune=0.02)


class Config(Settings, frozen=True):
    vowels: tuple[str, ...] = ()
    protocol: Protocol = Protocol()
    frame: FrontEnd = PAPER_FRAME
    neighbours: Neighbours = Neighbours()
    lvq: PatternSettings = PRESETS["lvq"]
    dmd: PatternSettings = PRESETS["dmd"]
    plain: PatternSettings = PRESETS["dmd-plain"]
    whole: WholeVowel = WholeVowel()


def run(exp: Experiment, conf: Config) -> None:
    corpus, dmd, whole = marked_corpus(exp, "an4", "hillenbrand"), conf.dmd, conf.whole
    exp.ignores("lvq.lvq.templates", since="the recipe tries 1, 8 and 16")
    exp.ignores("dmd.dmd.shared", since="the recipe tries both")
    if exp.corpus_name == "hillenbrand":
        exp.ignores("vowels", since="this corpus gives its own twelve")
    tokens = exp.stage("tokens", cut_vowels, corpus, exp.corpus_name, conf.vowels, 0)
    frames = exp.stage("frames", extract_frames, tokens, conf.frame, conf.neighbours, conf.protocol)
    designs = {
        "mahalanobis": PRESETS["mahalanobis"],
        **{f"lvq-{n}": conf.lvq.replace(lvq=LVQSettings(n)) for n in (1, 8, 16)},
        "dmd-plain": conf.plain,
        "dmd-shared": dmd.replace(dmd=dmd.dmd.replace(shared=True)),
        "dmd-start": dmd.replace(descent=Descent(epochs=0)),
        "dmd": dmd,
    }
    systems = {
        name: exp.stage(name, train_patterns, frames, design, conf.protocol)
        for name, design in designs.items()
    }
    shown = [systems[name] for name in ("mahalanobis", "dmd-start", "dmd")]
    plots = exp.stage("plots", draw_metrics, frames, *shown)
    mahalanobis, *others = systems.values()
    pairs = dict.fromkeys(others, mahalanobis)
    if conf.protocol.kind == "nested":
        exp.ignores("whole", since="the paper's protocol has no whole-vowel system")
        report(
            exp,
            conf,
            pairs,
            plots,
            about=ABOUT,
            published=UNKNOWN,
            published_design=DESIGN,
            note=NOTE,
        )
        return
    folds = conf.protocol.count
    spans = exp.stage("spans", cut_vowels, corpus, exp.corpus_name, conf.vowels, whole.margin_ms)
    features = exp.stage("features", extract_features, spans, whole.front_end, whole.augmentation)
    hmm = exp.stage("whole-vowel-ml", train_baseline, features, whole.hmm, folds)
    best = exp.stage("whole-vowel", train_mce, features, hmm, whole.mce, whole.descent, folds)
    report(exp, conf, pairs | {best: hmm}, plots, about=ABOUT, published=UNKNOWN, note=NOTE)
