"""Wake words in running speech: from many clips, from a few, and from their spelling."""

from speechmce.config import Count, Positive, Settings, Whole, overridden
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.report import report
from speechmce.pipeline.stages.spot_trials import run_test
from speechmce.pipeline.stages.spot_words import Enrolment, enroll_first, split, split_commands
from speechmce.spotting.training.chain_settings import ChainSettings
from speechmce.spotting.training.settings import SpotterSettings
from speechmce.spotting.vector_chains import KIND as CHAIN

NOTE = (
    "A clip is hit if its keyword fires in it, and all test audio without a keyword counts towards "
    "its false alarms. The further conditions are with noise at 10 dB in all of the audio, "
    "straight after another person's speech, and on readers who are in no other set."
)


class Config(Settings, frozen=True):
    fa_per_hour: Positive = 1.0
    few: Count = 10
    model: str = ""
    enroll: tuple[str, ...] = ()
    ablation_seeds: Whole = 0


def systems(exp: Experiment, conf: Config) -> dict[str, Enrolment]:
    """`ml` is the model before MSPE."""
    model = conf.model or ("neural" if exp.synthetic else CHAIN)  # The demo downloads no encoder.
    overridden(ChainSettings() if model == CHAIN else SpotterSettings.of(model), conf.enroll)
    mspe = Enrolment(None, conf.fa_per_hour, model, conf.enroll, corpora=exp.corpora)
    ml, few = mspe._replace(settings=(*conf.enroll, "rounds=0")), conf.few
    if conf.ablation_seeds:
        return {
            f"{name}-{few}-seed{seed}": system._replace(clips=few, seed=seed)
            for seed in range(conf.ablation_seeds)
            for name, system in [("ml", ml), ("mspe", mspe)]
        }
    named = {"ml": ml, "mspe": mspe, f"ml-{few}": ml._replace(clips=few)}
    named[f"mspe-{few}"] = mspe._replace(clips=few)
    if model == CHAIN and not exp.synthetic:
        named |= {f"mspe-{n or 'typed'}": mspe._replace(clips=n) for n in (3, 1, 0)}
        strict = mspe._replace(fa_per_hour=conf.fa_per_hour / 10)
        named |= {"mspe-strict": strict, f"mspe-{few}-strict": strict._replace(clips=few)}
    return named


def about(name: str, system: Enrolment) -> str:
    source = "synthetic voices" if system.clips == 0 else f"{system.clips or 'all'} of the clips"
    training = "before MSPE" if name.startswith("ml") else "after MSPE"
    return f"From {source}, {training}, for {system.fa_per_hour:g} false alarms an hour."


def run(exp: Experiment, conf: Config) -> None:
    named, data = systems(exp, conf), split(exp)
    spotters = [exp.stage(name, enroll_first, data, system) for name, system in named.items()]
    tests = [exp.stage("test", run_test, data, "Further measures", *spotters)]
    if "mspe-typed" in named:
        data, named["commands"] = split_commands(exp), named[f"mspe-{conf.few}"]
        spotter = exp.stage("commands", enroll_first, data, named["commands"])
        tests.append(exp.stage("commands-test", run_test, data, "Eight short commands", spotter))
    report(
        exp, conf, tests, about={name: about(name, own) for name, own in named.items()}, note=NOTE
    )
