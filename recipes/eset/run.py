"""The E-set: telling apart the spoken letters B C D E G P T V Z, by DTW, HMMs and PBMEC."""

from typing import Annotated, Literal

from msgspec import Meta

from speechmce.config import NonNegative, Positive, Settings
from speechmce.features import Augmentation, FrontEnd
from speechmce.io.lexicon import parse_lexicon
from speechmce.mce import MCE, Descent, SquaredError
from speechmce.models import DTWSettings, HMMSettings, PBMECSettings
from speechmce.models.metric_hmm import Sharing
from speechmce.pipeline.experiment import Experiment, Output
from speechmce.pipeline.report import report
from speechmce.pipeline.stages.best import combine, train_encoder
from speechmce.pipeline.stages.eset import measure_distortions, train_hybrid, train_metrics
from speechmce.pipeline.stages.strings import marked_corpus
from speechmce.pipeline.word_stages import cut_words, extract_features, train_baseline, train_mce
from speechmce.words.pronunciations import pronunciations_of
from speechmce.words.whitened_training import WhitenedSettings

ABOUT = {
    "dtw": "Templates of each word, matched by dynamic time warping.",
    "dtw-mce": "The templates and their frame weights after MCE.",
    "hmm": "A left-to-right HMM of each word, trained by maximum likelihood.",
    "hmm-mce": "The HMMs after segmental GPD.",
    "pbmec": "Prototypes of each phoneme, from k-means, which the words share.",
    "pbmec-mce": "The prototypes after MCE.",
    "hybrid-squared": "A perceptron on the distortions of `dtw`, trained by squared error.",
    "hybrid-mce": "The same perceptron, trained by MCE.",
    "hmm-dmd-shared": "The HMMs after MCE, with one learned rotation for all the states.",
    "hmm-dmd-state": "The HMMs after MCE, with a learned rotation for each state.",
    "encoder-mce": "HMMs of a pretrained encoder's frames, after MCE.",
    "best": "A sum of the systems in `combine`, weighted by MCE on validation speakers.",
}
# Error percentages from sections 4.1 to 4.3 of the review.
REVIEW = {
    "dtw": 32.4, "dtw-mce": 16.3, "hmm": 24.0, "hmm-mce": 11.7, "hybrid-squared": 36.1,
    "hybrid-mce": 30.0,
}  # fmt: skip
NOTE = (
    "The paper's figures come from several studies of letters said over telephone lines, so "
    "compare the gains and not the levels. The DTW before its hybrids had 40.2%."
)


class Config(Settings, frozen=True):
    words: tuple[str, ...] = ()
    tier: Literal["words", "phones"] = "words"
    lexicon: tuple[str, ...] = ()
    margin_ms: NonNegative = 0.0
    folds: Annotated[int, Meta(ge=2)] = 5
    front_end: FrontEnd = FrontEnd()
    augmentation: Augmentation = Augmentation()
    dtw: DTWSettings = DTWSettings()
    hmm: HMMSettings = HMMSettings()
    pbmec: PBMECSettings = PBMECSettings()
    mce: MCE = MCE()
    descent: Descent = Descent(prune=0.02)
    pbmec_descent: Descent = Descent(prune=0.02)
    squared_descent: Descent = Descent()
    metrics: tuple[Sharing, ...] = ()
    angle_rate: Positive = 0.05
    combine: tuple[Literal["dtw", "hmm", "pbmec", "encoder"], ...] = ()
    encoder: str = ""
    encoder_hmm: WhitenedSettings = WhitenedSettings(
        states=6, background=False, ridge=0.05, descent=Descent(epochs=4, prune=0.02)
    )


def run(exp: Experiment, conf: Config) -> None:
    corpus, folds = marked_corpus(exp, "an4"), conf.folds
    spelled = pronunciations_of(conf.words, parse_lexicon("\n".join(conf.lexicon), "lexicon"))
    exp.ignores("pbmec.pronunciations", since="they come from `lexicon`")
    if not conf.metrics:
        exp.ignores("angle_rate", since="`metrics` is empty")
    prototypes = conf.pbmec.replace(pronunciations=tuple(spelled.values()))
    tokens = exp.stage("tokens", cut_words, corpus, conf.words, conf.margin_ms, conf.tier)
    features = exp.stage("features", extract_features, tokens, conf.front_end, conf.augmentation)

    def before_and_after(name: str, model: Settings, descent: Descent) -> tuple[Output, Output]:
        before = exp.stage(name, train_baseline, features, model, folds)
        after = exp.stage(f"{name}-mce", train_mce, features, before, conf.mce, descent, folds)
        return before, after

    dtw, dtw_mce = before_and_after("dtw", conf.dtw, conf.descent)
    hmm, hmm_mce = before_and_after("hmm", conf.hmm, conf.descent)
    pbmec, pbmec_mce = before_and_after("pbmec", prototypes, conf.pbmec_descent)
    pairs = {dtw_mce: dtw, hmm_mce: hmm, pbmec_mce: pbmec}
    distortions = exp.stage("distortions", measure_distortions, features, dtw, folds)
    for name, criterion, descent in (
        ("hybrid-squared", SquaredError(), conf.squared_descent),
        ("hybrid-mce", conf.mce, conf.descent),
    ):
        pairs[exp.stage(name, train_hybrid, features, distortions, criterion, descent)] = dtw
    for metric in conf.metrics:
        training = features, hmm, metric, conf.angle_rate, conf.mce, conf.descent, folds
        pairs[exp.stage(f"hmm-dmd-{metric}", train_metrics, *training)] = hmm_mce
    systems = {"dtw": dtw_mce, "hmm": hmm_mce, "pbmec": pbmec_mce}
    if "encoder" in conf.combine and (conf.encoder or not exp.synthetic):
        options = conf.encoder, conf.front_end, conf.augmentation, conf.encoder_hmm
        systems["encoder"] = exp.stage("encoder-mce", train_encoder, tokens, *options, folds)
        pairs[systems["encoder"]] = hmm_mce
    else:  # The demo downloads nothing.
        exp.ignores("encoder", "encoder_hmm", since="this run has no encoder")
    if combined := [systems[name] for name in systems if name in conf.combine]:
        pairs[exp.stage("best", combine, features, folds, *combined)] = hmm_mce
    report(exp, conf, pairs, about=ABOUT, published=REVIEW, note=NOTE)
