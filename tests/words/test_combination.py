"""The default recogniser, which combines the encoder with cepstra. Most use a random encoder."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce import Clip, Recognizer, SpeechMCEError
from speechmce.corpora import commands
from speechmce.features.encoder import session_of
from speechmce.features.encoder_graph import build_graph
from speechmce.features.encoder_weights import read_weights
from speechmce.mce import Examples
from speechmce.words.background import KINDS
from speechmce.words.clip_encoder_graph import load_clip_encoder
from speechmce.words.combination_training import clip_folds
from speechmce.words.weighting import WeightedSum, fit_weights
from tests.support import WORDS, say, write_words

QUICK = ["augmentation.copies=6", "rejection.sounds=48"]


@pytest.fixture(scope="module")
def combined(tmp_path_factory, training_clips):
    path = tmp_path_factory.mktemp("combined") / "words.model"
    speechmce.train(training_clips, settings=[*QUICK, "hmm.states=9"], jobs=2).save(path)
    return path


def test_the_file_carries_the_encoder(combined, unseen_clips, monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHMCE_ENCODER", str(tmp_path))
    recognizer = Recognizer.load(combined)
    assert recognizer.history["baseline"]["states"] == 9
    assert recognizer.history["cross_validation"]["clips"] == 9
    assert recognizer.evaluate(unseen_clips).errors <= 1
    (heard,) = recognizer.recognize(unseen_clips / "STOP/100.wav")
    label, score = recognizer.recognize_samples(say("STOP", 100), 16_000)
    assert (heard.label, label, heard.score) == ("STOP", "STOP", pytest.approx(score, abs=0.02))


def test_jobs_do_not_change_the_model(combined, training_clips, tmp_path):
    speechmce.train(training_clips, settings=[*QUICK, "hmm.states=9"], jobs=1).save(tmp_path / "m")
    assert (tmp_path / "m").read_bytes() == combined.read_bytes()


def test_reject_labels_noise_and_keeps_words(cli, combined, unseen_clips, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.1, 9000), 16_000)

    def lines(*arguments):
        out = cli("recognize", combined, *arguments, "--format", "jsonl")[1]
        return [json.loads(line) for line in out.splitlines()]

    (plain,), (rejected,) = lines(tmp_path), lines(tmp_path, "--reject")
    assert plain["label"] in WORDS
    assert rejected == plain | {"label": "<none>"}
    words = lines(unseen_clips, "--reject")
    assert all(0 <= line["score"] <= 1 for line in words)
    assert sum(line["label"] == "<none>" for line in words) <= 4
    assert {line["label"] for line in lines(unseen_clips, "--min-confidence", 1)} == {"<none>"}


def test_init_trains_both_systems_and_keeps_the_decision(combined, unseen_clips):
    start = Recognizer.load(combined)
    refined = speechmce.train(unseen_clips, init=combined, settings=QUICK)
    assert not np.allclose(refined.model.means, start.model.means)
    assert not np.allclose(refined.combination.model.hmm.means, start.combination.model.hmm.means)
    assert refined.info()["min_confidence"] == start.info()["min_confidence"]
    with pytest.raises(SpeechMCEError, match="keeps its front end"):
        speechmce.train(unseen_clips, init=combined, front_end="mfcc")


def test_one_telephone_clip_a_label_trains_but_sets_no_threshold(tmp_path):
    clips = write_words(tmp_path, [0], rate=8000)
    recognizer = speechmce.train(clips, model="dtw", front_end="encoder", settings=QUICK)
    assert recognizer.combination.front_end.rate == 8000
    assert recognizer.evaluate(clips).errors == 0
    with pytest.raises(SpeechMCEError, match="no threshold"):
        recognizer.recognize(clips, reject=True)


def test_without_an_encoder_the_error_names_the_cure(cli, training_clips, tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setenv("SPEECHMCE_ENCODER", "absent/whisper")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    command = "train", training_clips, "-o", tmp_path / "m", "--set", "augmentation.copies=0"
    status, _, message = cli(*command)
    assert (status, "--front-end mfcc" in message, (tmp_path / "m").exists()) == (1, True, False)
    assert cli(*command, "--front-end", "mfcc")[0] == cli(*command, "--model", "dtw")[0] == 0
    assert "--front-end encoder" in cli("recognize", tmp_path / "m", training_clips, "--reject")[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"front_end": "mfc"}, 'Did you mean "mfcc"'),
        ({"front_end": "mfcc", "encoder": "whisper-base"}, "takes --encoder"),
        ({"model": "dtw", "settings": ["rejection.lost=0.1"]}, "has no encoder"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message, training_clips):
    with pytest.raises(SpeechMCEError, match=message):
        speechmce.train(training_clips, **options)


def test_folds_keep_speakers_whole_and_every_label_in_training():
    clips = [Clip(Path(), label, f"s{n}") for n in range(6) for label in "ab"]
    assert clip_folds([*clips, Clip(Path(), "rare", "s0")]).tolist() == [
        0, 0, 1, 1, 2, 2, 3, 3, 0, 0, 1, 1, -1,
    ]  # fmt: skip
    one_speaker = [Clip(Path(), label, "me") for label in "aaabbb"]
    assert clip_folds(one_speaker).tolist() == [0, 2, 3, 0, 2, 3]


@pytest.mark.parametrize("good", [0, 1])
def test_the_sum_is_as_good_as_the_better_system_whatever_their_units(good):
    random, targets = np.random.default_rng(0), np.arange(1200) % 4
    scores = random.normal(size=(1200, 2, 4))
    scores[:, good] += 3 * np.eye(4)[targets]
    scores[:, 1 - good] *= 100
    guesses = (fit_weights(scores[:600], targets[:600]) @ scores).argmax(axis=1)
    alone = scores[:, good].argmax(axis=1)
    assert np.sum(guesses[600:] != targets[600:]) <= 1.2 * np.sum(alone[600:] != targets[600:])
    speechmce.check_gradient(WeightedSum(np.log([0.3, 0.7])), Examples(scores[:9], targets[:9]))


@pytest.mark.parametrize("kind", KINDS)
def test_background_can_be_made_from_the_shortest_clips(kind):
    random = np.random.default_rng(0)
    for _ in range(10):
        sound = kind(random.normal(size=(3, 400)).astype(np.float32), 8000, random)
        assert np.isfinite(sound).all()
        assert sound.std() > 0


def test_the_clip_encoder_is_the_streaming_one_but_looks_ahead():
    """Within one block, the two graphs are the same function."""
    weights, heads = read_weights()
    samples = np.random.default_rng(0).normal(0, [[0.1], [1e-4]], (2, 3200))
    samples = samples.ravel().astype(np.float32)

    def frames(graph, samples):
        session = session_of(graph)
        state = {one.name: np.zeros(one.shape, np.float32) for one in session.get_inputs()[1:]}
        return session.run(["frames"], state | {"samples": samples})[0]

    whole = load_clip_encoder().graph
    streaming = frames(build_graph(weights, heads=heads, layers=2, shift_ms=20), samples)[:10]
    np.testing.assert_allclose(frames(whole, samples[:3200]), streaming, atol=0.03)
    assert np.abs(frames(whole, samples)[:10] - streaming).max() > 0.06  # It looks ahead.


def test_real_commands_from_three_clips_a_word(corpora, real_encoder):
    """On the benchmark's training speakers only."""
    clips = commands.clips(corpora("commands") / "commands")
    speakers = sorted({clip.speaker for clip in clips})[: commands.TRAINING_SPEAKERS]
    training, test = [], []
    for word in "no", "on", "right", "yes":
        own = {clip.speaker: clip for clip in clips if clip.label == word}
        training += [own[name] for name in speakers[:10] if name in own][:3]
        test += [own[name] for name in speakers[10:] if name in own]
    options = {"encoder": "whisper-tiny", "settings": QUICK}
    assert speechmce.train(training, **options).evaluate(test).error_percent < 10


def test_the_commands_recipe_runs_offline(tmp_path):
    settings = ['tasks=["all"]', 'train=["augmentation.copies=2"]']
    systems = speechmce.run_recipe("commands", exp=tmp_path, settings=settings)["systems"]
    assert (list(systems), systems["mfcc"]["total"]) == (["mfcc"], 216)
    assert systems["mfcc"]["error_percent"] < 20
    assert systems["mfcc"]["clipped"]["total"] == 216
