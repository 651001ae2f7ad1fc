import json

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce import SpeechMCEError, Spotter
from speechmce.corpora import demo
from speechmce.features import Augmentation
from speechmce.features.feature_set import FeatureSet, Token
from speechmce.features.joined import Joined
from speechmce.io.clips import Clip
from speechmce.mce import Examples
from speechmce.spotting.mspe import MSPE, Blocks, BlockSpotter, Sigmoid
from speechmce.spotting.training import phonemes
from speechmce.spotting.training.phoneme_data import HELD_OUT, phoneme_features
from speechmce.spotting.training.phoneme_settings import PhonemeSettings
from speechmce.spotting.training.phoneme_start import fit_phonemes
from speechmce.spotting.training.settings import PHONEME_KINDS
from tests.spotting.support import RATE, assert_gradient, disturbances

WANTED = ["S", "N", "T"]
QUICK = ["augmentation.copies=0", "network.hidden=[64]", "rounds=1"]


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    """Six voices to train on, and in `new` a seventh. Each folder has its own marks."""
    root = tmp_path_factory.mktemp("voices")
    demo.synthesise(root, 7)
    known, new = root / "wav" / "demo", (root / "wav" / "demo" / "voice06").rename(root / "new")
    for tier in "words", "phones":
        lines = (root / "marks" / f"{tier}.ctm").read_text().splitlines(keepends=True)
        for folder in known, new:
            own = (line for line in lines if line.startswith("voice06") == (folder == new))
            (folder / f"{tier}.ctm").write_text("".join(own))
    return known, new


@pytest.fixture(scope="module")
def network(voices):
    return speechmce.enroll(
        voices[0], tier="phones", keywords=WANTED, front_end="mfcc", settings=QUICK
    )


def error_share(spotter, folder):
    found = spotter.spot(folder)
    result = speechmce.score(
        folder, found, audio=folder, keywords=WANTED, tier="phones", collar=0.02
    )
    return (result["misses"] + result["false_alarms"]) / result["occurrences"]


def test_the_three_commands_spot_phonemes_of_a_new_voice(cli, voices, tmp_path):
    model, found = tmp_path / "model", tmp_path / "found.csv"
    chosen = ["--tier", "phones", *(part for label in WANTED for part in ("--keyword", label))]
    settings = (part for setting in QUICK for part in ("--set", setting))
    status, out, _ = cli("enroll", voices[0], *chosen, *settings, "-o", model)
    assert (status, out.split(",")[0]) == (0, "Expected at the fewest errors")
    assert Spotter.load(model).info()["kind"] == "network"
    assert isinstance(Spotter.load(model).front_end, Joined)
    cli("spot", model, voices[1], "--format", "csv", "-o", found, "--report", tmp_path / "page")
    arguments = voices[1], found, "--audio", voices[1], "--collar", 0.02, "--json"
    result = json.loads(cli("score", *arguments, *chosen)[1])
    assert result["misses"] + result["false_alarms"] < 0.4 * result["occurrences"]


def test_mspe_cuts_the_errors_of_prototypes_and_the_file_keeps_them(voices, tmp_path):
    before, after = (
        speechmce.enroll(
            voices[0],
            tier="phones",
            keywords=WANTED,
            model="pbmec",
            settings=["augmentation.copies=0", "held_out=0", f"rounds={rounds}"],
        )
        for rounds in (0, 8)
    )
    after.save(tmp_path / "model")
    assert Spotter.load(tmp_path / "model").spot(voices[1]) == after.spot(voices[1])
    assert error_share(after, voices[0]) < 0.7 * error_share(before, voices[0])
    assert after.expectations() == {}
    with pytest.raises(SpeechMCEError, match="no held-out audio"):
        after.at(10)


def test_the_papers_thresholds_are_those_that_descended(voices, monkeypatch):
    models, descend = [], phonemes.descend
    monkeypatch.setattr(phonemes, "descend", lambda *a: models.append(descend(*a)) or models[-1])
    monkeypatch.setattr(phonemes, "_least_errors", None)
    settings = ["thresholds=descended", "xi=200", "rounds=2"]
    spotter = speechmce.enroll(
        voices[0], tier="phones", keywords=WANTED, model="pbmec", settings=settings
    )
    np.testing.assert_array_equal(spotter.thresholds, models[0].thresholds)
    assert models[0].xi == 200


def test_a_budget_moves_the_thresholds_and_training_can_go_on(network, voices):
    assert len(network.at(0.1).spot(voices[1])) < len(network.at(2000).spot(voices[1]))
    again = speechmce.enroll(voices[0], tier="phones", init=network, settings=QUICK)
    assert again.labels == network.labels
    assert error_share(again, voices[1]) < 0.4


def test_chunks_give_the_same_phonemes_and_noise_gives_few(network, voices):
    samples = np.concatenate([soundfile.read(path)[0] for path in sorted(voices[1].glob("*.wav"))])
    listener = network.listen(RATE)
    chunked = [one for chunk in np.array_split(samples, 97) for one in listener.push(chunk)]
    chunked, whole = chunked + listener.finish(), network.spot_samples(samples, RATE)
    assert len(whole) > 1
    assert [one[2:] for one in chunked] == [one[2:] for one in whole]
    np.testing.assert_allclose(
        [one.score for one in chunked], [one.score for one in whole], 0, 1e-4
    )
    # Bursts of hiss are left out, since that is what an S is.
    assert [network.spot_samples(sound, RATE) for sound in disturbances()[:4]] == [[]] * 4


def test_marks_follow_each_copy_and_held_out_audio_has_none(tmp_path):
    samples = np.random.default_rng(0).normal(0, 1e-3, (20, RATE))
    samples[:, 8000:9600] *= 100
    clips = [Clip(tmp_path / f"{n}.wav", "s", None, 8000, 9600) for n in range(20)]
    for clip, own in zip(clips, samples, strict=True):
        soundfile.write(clip.path, own, RATE)
    settings = PhonemeSettings(augmentation=Augmentation(copies=2, speed=0.2), held_out=0.2)
    features = phoneme_features(clips, ["s"], [], [], settings)
    seen, unseen = features[features.folds != HELD_OUT], features[features.folds == HELD_OUT]
    assert (len(seen.marks), len(unseen.marks)) == (16 * 3, 4)
    for start, stop, _ in seen.marks:
        rise = seen.tokens.frames[start - 8 : stop + 8, settings.front_end.statics]
        assert (rise.argmax(), rise.argmin()) == pytest.approx((7, stop - start + 8), abs=1.1)


def test_the_threshold_makes_the_fewest_weighted_errors():
    tokens, false_alarms = np.array([5, 3, 1, -np.inf]), np.array([4.0, 2, 1.5, 0])
    assert phonemes._least_errors(tokens, false_alarms, [1, 1]) == 4.5
    assert phonemes._least_errors(tokens, false_alarms, [3, 1]) == 0.5
    assert phonemes._least_errors(tokens[2:], false_alarms, [1, 1]) > 4


def test_each_keyword_has_its_own_constants_of_eq_41():
    measures, targets = np.array([1.0, -1, 10, -10]), np.array([1, 0, 1, 0])
    scores = np.c_[np.zeros(4), measures, [0, 0, 1, 1]]
    miss, alarm = Sigmoid((2, 3), (4, 6), (0, 0.25)), Sigmoid(1, (1, 2))
    losses = MSPE(miss, alarm, own_units=True).scaled_to(scores, targets)(scores, targets)[0]
    exponents = np.array([4 * 0.5, 1 * 0.5, 6 * (0.5 - 0.25), 2 * 0.5])
    np.testing.assert_allclose(losses, [2, 1, 3, 1] / (1 + np.exp(exponents)))
    with pytest.raises(SpeechMCEError, match="3 values, and there are 2 keywords"):
        MSPE(Sigmoid((1, 2, 3))).scaled_to(scores, targets)


@pytest.mark.parametrize("kind", PHONEME_KINDS)
def test_the_gradient_of_the_loss_matches_finite_differences(kind):
    starts, units = 10 * np.arange(60), np.arange(60) % 3
    frames = np.random.default_rng(0).normal(size=(600, 4)) + 0.5 * units.repeat(10)[:, None]
    token = Token(frames, Clip(None), marks=np.c_[starts, starts + 10, units])
    speech = FeatureSet.of(PhonemeSettings().front_end, [token], np.array([-1, 0, 1]))
    settings = PhonemeSettings(kind, network=PhonemeSettings().network.replace(hidden=(8,)))
    model = BlockSpotter(fit_phonemes(speech, 2, settings, 0), np.full(2, -1.5), 3.0)
    asked = np.arange(60) % 2
    blocks = Blocks(speech.segments(starts, starts + 10), asked)
    assert_gradient(model, Examples(blocks, (asked == units).astype(int)))


def test_the_recipe_prints_the_papers_table(tmp_path, monkeypatch):
    synthesise = demo.synthesise
    monkeypatch.setattr(demo, "synthesise", lambda folder, jobs: synthesise(folder, 12, jobs))
    changes = [f"enroll={QUICK}", "paper_rounds=1", 'phonemes=["s", "n", "ng"]']
    results = speechmce.run_recipe("spot_phones", exp=tmp_path, settings=changes)
    assert list(results["systems"]) == ["paper-kmeans", "paper-mspe", "network", "mspe"]
    assert results["systems"]["mspe"]["error_percent"] < 50
    page = (tmp_path / "report.html").read_text()
    assert all(part in page for part in ("data:image/svg", "data:audio", "Paper, after", "10.1"))
