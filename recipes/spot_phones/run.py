"""Komori and Katagiri's 18 consonants in running speech: their spotter, and then our best."""

from speechmce.config import NonNegative, Settings, Whole, overridden
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.report import report
from speechmce.pipeline.stages.spot_phones import enroll_phonemes, run_test, split
from speechmce.scoring.spotting import rule
from speechmce.spotting.training.phoneme_settings import PhonemeSettings

ABOUT = {
    "paper-kmeans": "Komori and Katagiri's spotter before MSPE, with templates from k-means.",
    "paper-mspe": "The same spotter after MSPE.",
    "mspe": "What `enroll` makes by default: a network, trained further by MSPE.",
}


class Config(Settings, frozen=True):
    phonemes: tuple[str, ...] = ()
    collar: NonNegative = 0.02
    paper: tuple[str, ...] = ()
    paper_rounds: Whole = 40
    enroll: tuple[str, ...] = ()

    def check(self) -> None:
        unused = {"model": "the recipe tries both", "collar_ms": "`collar` sets it"}
        swept = {"rounds": "the recipe tries 0 and `paper_rounds`"}
        overridden(PhonemeSettings.of("pbmec"), self.paper, unused=unused | swept)
        overridden(PhonemeSettings.of("network"), self.enroll, unused=unused)


def run(exp: Experiment, conf: Config) -> None:
    data, collar = split(exp), f"collar_ms={1000 * conf.collar}"
    systems = [
        exp.stage(name, enroll_phonemes, data, conf.phonemes, model, (collar, *settings))
        for name, model, settings in [
            ("paper-kmeans", "pbmec", (*conf.paper, "rounds=0")),
            ("paper-mspe", "pbmec", (*conf.paper, f"rounds={conf.paper_rounds}")),
            ("mspe", "network", conf.enroll),
        ]
    ]
    test = exp.stage("test", run_test, data, conf.phonemes, conf.collar, *systems)
    report(exp, conf, [test], about=ABOUT, note=rule(conf.collar))
