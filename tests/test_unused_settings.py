"""Every setting at once: a change either has an effect, or is refused by name."""

import json
from contextlib import suppress

import msgspec
import numpy as np
import pytest

import speechmce
from speechmce import SpeechMCEError
from speechmce.config import Settings, merged, parse_assignments, refuse_unused, updated
from speechmce.features import FrontEnd, extract, normalise
from speechmce.patterns import PRESETS
from speechmce.pipeline import recipes
from speechmce.pipeline.experiment import Experiment
from speechmce.spotting.training.phoneme_settings import PhonemeSettings
from speechmce.spotting.training.settings import SpotterSettings
from tests.support import say


def other_values(settings, prefix=""):
    """Each dotted key, with values to try in place of its own."""
    for field in msgspec.inspect.type_info(type(settings)).fields:
        value, key = getattr(settings, field.name), prefix + field.name
        if isinstance(value, Settings):
            yield from other_values(value, f"{key}.")
        elif isinstance(field.type, msgspec.inspect.LiteralType):
            yield key, [other for other in field.type.values if other != value]
        elif isinstance(value, bool):
            yield key, [not value]
        elif isinstance(value, int):
            yield key, [value + 1, value - 1]
        elif isinstance(value, float):
            yield key, [2.0] if value == np.inf else [value / 2] if value else [0.4 + 5e3, 0.4]
        else:
            yield key, [other for other in (0.3, [5], [5, 9], ["B"], [["B"]]) if other != value]


def changes(settings):
    """Each key that can validly be changed alone, the change, and the changed settings."""
    for key, values in other_values(settings):
        for value in values:
            with suppress(SpeechMCEError):
                change = parse_assignments([f"{key}={json.dumps(value)}"])
                yield key, change, merged(settings, change, "test")
                break


def refusal(check, *arguments, **options):
    try:
        check(*arguments, **options)
    except SpeechMCEError as error:
        return str(error)
    return ""


def mismatches(settings, outcome, under=""):
    """The keys that are accepted and change nothing, or refused though they change something."""
    usual, wrong, tried = outcome(settings), [], 0
    for key, change, changed in changes(settings):
        if key.startswith(under):
            refused = f'"{key}" does not apply' in refusal(updated, settings, change, "test")
            wrong += [key] * (refused != np.array_equal(outcome(changed), usual))
            tried += 1
    assert tried > 15
    return wrong


SAMPLES = np.pad(say("SEVEN", 0), 8000) + np.float32(0.01)


@pytest.mark.parametrize("kind", ["mfcc", "logmel", "lpcc", "given"])
@pytest.mark.parametrize("more", [False, True])
def test_the_front_end(kind, more):
    def features(front_end):
        signal = frames[:, : front_end.columns] if kind == "given" else SAMPLES
        return normalise([extract(signal, 16_000, front_end)], front_end).frames

    frames = extract(SAMPLES, 16_000)
    on = {"trim": True, "normalise": "utterance"} if more else {"deltas": 0}
    front_end = FrontEnd(kind=kind, columns=5 * (kind == "given"), floor=1e6, **on)
    # The spacing of given frames is checked against their files, which these lack.
    assert mismatches(front_end, features) == ["shift_ms"] * (kind == "given")


@pytest.mark.parametrize("defaults", [SpotterSettings(), PhonemeSettings()], ids=lambda s: s.model)
def test_a_spotters_front_end(defaults):
    def features(settings):
        front_end = settings.front_end
        return front_end.from_bands(front_end.log_bands(SAMPLES))

    # A stride is between frames of context, and the default for words has none.
    defaults = defaults.replace(front_end=defaults.front_end.replace(context=1))
    assert mismatches(defaults, features, "front_end.") == []


@pytest.mark.parametrize(
    ("defaults", "others"),
    [
        (SpotterSettings.of("neural"), ("hmm.", "dtw.", "variation.augmentation.padding_ms")),
        (SpotterSettings.of("hmm"), ("neural.", "dtw.", "variation.augmentation.padding_ms")),
        (SpotterSettings.of("dtw"), ("neural.", "hmm.", "variation.augmentation.padding_ms")),
        (PhonemeSettings.of("network"), ("pbmec.", "augmentation.padding_ms")),
        (PhonemeSettings.of("pbmec"), ("network.", "jitter", "augmentation.padding_ms")),
        (PRESETS["dmd"], ("lvq.", "network.", "polish.")),
        (PRESETS["lvq"], ("dmd.", "network.", "polish.")),
        (PRESETS["mlp"].replace(criterion="polished"), ("dmd.", "lvq.", "mce.", "unit")),
    ],
)
def test_just_the_settings_of_other_models_are_refused(defaults, others):
    for key, change, _ in changes(defaults):
        if not key.startswith("front_end."):
            message = refusal(updated, defaults, change, "test")
            assert (f'"{key}"' in message) == key.startswith(others), key


@pytest.mark.parametrize("model", ["hmm", "dtw", "pbmec"])
def test_train_refuses_the_other_models_settings(model, training_clips):
    keys = {"hmm": "hmm.states", "dtw": "dtw.templates", "pbmec": "pbmec.parts"}
    settings = [f"{key}=2" for key in keys.values()]
    message = refusal(speechmce.train, training_clips, model=model, settings=settings)
    assert [kind for kind, key in keys.items() if f'"{key}"' not in message] == [model]


def test_an_initial_model_keeps_its_shape(training_clips, words_model):
    with pytest.raises(SpeechMCEError, match=r'"hmm\.gaussians" does not apply'):
        speechmce.train(training_clips, init=words_model, settings=["hmm.gaussians=7"])


class Plan(Experiment):
    """Lists what each stage would be given. A report is given every setting, only to show it."""

    def stage(self, name, work, *inputs):
        self.inputs = [*getattr(self, "inputs", []), (name, inputs if name != "report" else ())]
        return super().stage(name, work, *inputs)


@pytest.mark.parametrize(
    ("recipe", "corpus"),
    [
        *((name, "demo") for name in ("eset", "vowel", "tables", "connected", "commands")),
        *((name, "demo") for name in ("spot_words", "spot_phones")),
        ("tables", "isolet"),
    ],
)
def test_each_setting_of_a_recipe_reaches_a_stage_or_is_refused(recipe, corpus, tmp_path):
    folder = recipes._find(recipe)
    module = recipes._load(folder)
    conf = merged(module.Config(), recipes._read_toml(folder / "conf.toml"), "test")

    def planned(conf):
        module.run(plan := Plan(recipe, tmp_path, corpus, dry=True), conf)
        return plan

    usual, ignored = planned(conf), []
    for key, change, changed in changes(conf):
        if not refusal(refuse_unused, change, usual.unused | conf.unused(), "test"):
            with suppress(SpeechMCEError):
                ignored += [key] * (planned(changed).inputs == usual.inputs)
    assert ignored == []


@pytest.mark.parametrize(
    ("recipe", "setting", "named"),
    [
        ("vowel", "lvq.lvq.templates=4", "lvq.lvq.templates"),
        ("tables", "linear.criterion=squared", "linear.criterion"),
        ("spot_phones", 'paper=["rounds=3"]', "rounds"),
        ("spot_words", 'enroll=["dtw.templates=2"]', "dtw.templates"),
    ],
)
def test_a_recipe_refuses_before_any_stage(recipe, setting, named, tmp_path):
    with pytest.raises(SpeechMCEError, match=f'"{named}" does not apply'):
        speechmce.run_recipe(recipe, exp=tmp_path, settings=[setting])
    assert not list(tmp_path.iterdir())
