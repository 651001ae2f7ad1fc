"""Wake words in running speech, from many clips and from ten, before and after MSPE."""

from speechmce.config import Count, Positive, Settings, overridden
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.reports.spotters import report
from speechmce.pipeline.stages.spot_trials import run_test
from speechmce.pipeline.stages.spot_words import enroll_first, split
from speechmce.spotting.training.settings import SpotterSettings


class Config(Settings, frozen=True):
    fa_per_hour: Positive = 1.0
    few: Count = 10
    model: str = SpotterSettings().model
    enroll: tuple[str, ...] = ()

    def check(self) -> None:
        overridden(SpotterSettings.of(self.model), self.enroll)


def run(exp: Experiment, conf: Config) -> None:
    data, systems = split(exp), []
    for suffix, clips in ("", None), (f"-{conf.few}", conf.few):
        for name, settings in ("ml", (*conf.enroll, "rounds=0")), ("mspe", conf.enroll):
            choices = clips, conf.fa_per_hour, conf.model, settings
            systems.append(exp.stage(name + suffix, enroll_first, data, *choices))
    report(exp, conf, exp.stage("test", run_test, data, *systems))
