"""Short commands from new speakers, by `train` with its defaults, and "none of these"."""

from typing import Literal

from speechmce.config import Settings
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.report import report
from speechmce.pipeline.stages.commands import Task, cut_others, split, train_and_test

TASKS = {
    "all": (Task(), "from all the training clips"),
    "three": (Task(clips=3), "from three clips a word"),
    "telephone": (Task(telephone=True), "in the telephone band"),
    "half": (Task(half=True), "for every second word"),
}
FRONT_ENDS = {"mfcc": "Cepstra alone", "encoder": "The encoder with cepstra"}
NOTE = "In the condition `clipped`, each test clip is driven 12 dB into clipping."


class Config(Settings, frozen=True):
    tasks: tuple[Literal["all", "three", "telephone", "half"], ...] = ("all",)
    encoder: str = ""
    train: tuple[str, ...] = ()


def run(exp: Experiment, conf: Config) -> None:
    data, others = exp.stage("split", split, exp.corpus("commands"), exp.synthetic), None
    if not exp.synthetic:
        others = exp.stage("others", cut_others, exp.locate("librispeech"), exp.locate("esc10"))
    systems, about = {}, dict[str, str]()
    for name in conf.tasks:
        (task, words), suffix = TASKS[name], "" if name == "all" else f"-{name}"
        about |= {kind + suffix: f"{text}, {words}." for kind, text in FRONT_ENDS.items()}
        shared = train_and_test, data, others, task
        cepstra = exp.stage(f"mfcc{suffix}", *shared, "mfcc", None, conf.train)
        if exp.synthetic and not conf.encoder:  # The demo downloads nothing.
            systems[cepstra] = cepstra
            continue
        both = exp.stage(f"encoder{suffix}", *shared, "encoder", conf.encoder or None, conf.train)
        systems[both] = cepstra
    paired = {after: before for after, before in systems.items() if after != before}
    report(exp, conf, paired or list(systems), about=about, note=NOTE)
