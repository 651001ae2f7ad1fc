"""The E-set: telling apart the spoken letters B C D E G P T V Z, by DTW and by HMMs."""

from typing import Annotated

from msgspec import Meta

from speechmce.config import NonNegative, Settings
from speechmce.features import Augmentation, FrontEnd
from speechmce.mce import MCE, Descent
from speechmce.models import DTWSettings, HMMSettings
from speechmce.pipeline.eset_extras import Extras, train_hybrid, train_metrics
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.report import report
from speechmce.pipeline.word_stages import cut_words, extract_features, train_baseline, train_mce


class Config(Settings, frozen=True):
    words: tuple[str, ...] = ()
    margin_ms: NonNegative = 0.0
    folds: Annotated[int, Meta(ge=2)] = 5
    front_end: FrontEnd = FrontEnd()
    augmentation: Augmentation = Augmentation()
    dtw: DTWSettings = DTWSettings()
    hmm: HMMSettings = HMMSettings()
    mce: MCE = MCE()
    descent: Descent = Descent()
    extras: Extras = Extras()


def run(exp: Experiment, conf: Config) -> None:
    corpus = exp.corpus("an4")
    tokens = exp.stage("tokens", cut_words, corpus, conf.words, conf.margin_ms)
    features = exp.stage("features", extract_features, tokens, conf.front_end, conf.augmentation)
    dtw = exp.stage("dtw", train_baseline, features, conf.dtw, conf.folds)
    dtw_mce = exp.stage("dtw-mce", train_mce, features, dtw, conf.mce, conf.descent, conf.folds)
    hmm = exp.stage("hmm", train_baseline, features, conf.hmm, conf.folds)
    hmm_mce = exp.stage("hmm-mce", train_mce, features, hmm, conf.mce, conf.descent, conf.folds)
    pairs, extras = {dtw_mce: dtw, hmm_mce: hmm}, conf.extras
    for criterion in ("squared", "mce") if extras.hybrid else ():
        hybrid = features, dtw, extras.network.replace(criterion=criterion), conf.folds
        pairs[exp.stage(f"hybrid-{criterion}", train_hybrid, *hybrid)] = dtw
    for metric in extras.metrics:
        training = features, hmm, metric, extras.angle_rate, conf.mce, conf.descent, conf.folds
        pairs[exp.stage(f"hmm-dmd-{metric}", train_metrics, *training)] = hmm_mce
    report(exp, conf, pairs)
