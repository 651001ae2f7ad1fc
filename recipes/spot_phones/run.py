"""Komori and Katagiri's 18 consonants in running speech: their spotter, and then our best."""

from typing import Literal

from speechmce.config import NonNegative, Settings, Whole, overridden
from speechmce.pipeline.experiment import Experiment, Output
from speechmce.pipeline.report import report
from speechmce.pipeline.stages.spot_phones import enroll_phonemes, run_test, split
from speechmce.scoring.spotting import rule
from speechmce.spotting.training.phoneme_settings import PhonemeSettings

ABOUT = {
    "paper-kmeans": "Komori and Katagiri's spotter before MSPE, with templates from k-means.",
    "paper-mspe": "The same spotter after MSPE.",
    "network": "A network that classifies frames, trained by cross-entropy.",
    "mspe": "The same network after MSPE, which is what `enroll` makes by default.",
}


class Config(Settings, frozen=True):
    phonemes: tuple[str, ...] = ()
    collar: NonNegative = 0.02
    paper: tuple[str, ...] = ()
    paper_rounds: Whole = 24
    front_end: Literal["encoder", "mfcc"] = "encoder"
    enroll: tuple[str, ...] = ()

    def check(self) -> None:
        unused = {"model": "the recipe tries both", "collar_ms": "`collar` sets it"}
        swept = {"rounds": "the recipe tries 0 and `paper_rounds`"}
        overridden(PhonemeSettings.of("pbmec"), self.paper, unused=unused | swept)
        # The encoder is not loaded yet, so `enroll` itself checks changes to its front end.
        own = [change for change in self.enroll if not change.startswith("front_end.")]
        overridden(PhonemeSettings.of("network"), own, unused=unused)


def run(exp: Experiment, conf: Config) -> None:
    data, collar = split(exp), f"collar_ms={1000 * conf.collar}"
    front_end = "mfcc" if exp.synthetic else conf.front_end
    if exp.synthetic:
        exp.ignores("front_end", since="the demo needs no pretrained model")

    def system(name: str, model: str, settings: tuple[str, ...], *more: object) -> Output:
        return exp.stage(
            name, enroll_phonemes, data, conf.phonemes, model, (collar, *settings), *more
        )

    kmeans = system("paper-kmeans", "pbmec", (*conf.paper, "rounds=0"))
    paper = system("paper-mspe", "pbmec", (*conf.paper, f"rounds={conf.paper_rounds}"))
    network = system("network", "network", (*conf.enroll, "rounds=0"), front_end)
    systems = kmeans, paper, network, system("mspe", "network", conf.enroll, None, network)
    test = exp.stage("test", run_test, data, conf.phonemes, conf.collar, *systems)
    report(exp, conf, [test], about=ABOUT, note=rule(conf.collar))
