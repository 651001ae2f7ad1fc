"""Wake words in running speech, from many clips and from ten, before and after MSPE."""

from speechmce.config import Count, Positive, Settings, overridden
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.report import report
from speechmce.pipeline.stages.spot_trials import run_test
from speechmce.pipeline.stages.spot_words import enroll_first, split
from speechmce.spotting.training.settings import SpotterSettings

NOTE = (
    "A clip is hit if its keyword fires in it, and all test audio without a keyword counts towards "
    "its false alarms. The further conditions are straight after another person's speech, and with "
    "noise at 10 dB in all of the audio."
)


class Config(Settings, frozen=True):
    fa_per_hour: Positive = 1.0
    few: Count = 10
    model: str = SpotterSettings().model
    enroll: tuple[str, ...] = ()

    def check(self) -> None:
        overridden(SpotterSettings.of(self.model), self.enroll)


def run(exp: Experiment, conf: Config) -> None:
    data, systems, about = split(exp), [], {}
    for suffix, clips in ("", None), (f"-{conf.few}", conf.few):
        for name, settings in ("ml", (*conf.enroll, "rounds=0")), ("mspe", conf.enroll):
            choices = clips, conf.fa_per_hour, conf.model, settings
            training = "before MSPE" if name == "ml" else "after MSPE"
            about[name + suffix] = f"From {clips or 'all'} clips of each keyword, {training}."
            systems.append(exp.stage(name + suffix, enroll_first, data, *choices))
    report(exp, conf, [exp.stage("test", run_test, data, *systems)], about=about, note=NOTE)
