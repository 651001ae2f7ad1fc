"""Spotters on the encoder. All but the last test use the tiny random one."""

import itertools
import logging
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce.corpora import librispeech, voices, wakewords
from speechmce.errors import SpeechMCEError
from speechmce.spotting.mspe import MSPE
from speechmce.spotting.search_graph import build_search, part_weights
from speechmce.spotting.training import background
from speechmce.spotting.training.chain_data import NegativeFrames, best_paths
from speechmce.spotting.training.chains import AlignedChain
from speechmce.spotting.vector_chains import GraphSearch, Whitening
from tests.support import FILLERS, WORDS, say, write_speech, write_words

RATE, QUICK = 16_000, ["variation.tokens=30"]


@pytest.fixture(scope="module")
def sayings(tmp_path_factory):
    """Over a minute of the enrolled voices, and each word's label, start and end."""
    parts, marks = [], []
    for voice, word in itertools.product([0, 1, 2] * 4, [*WORDS, "NINE"]):
        start, samples = sum(map(len, parts)) / RATE + 0.6, say(word, voice)
        marks += [(word, start, start + len(samples) / RATE)] * (word in WORDS)
        parts.append(np.pad(samples, 9600))
    path = tmp_path_factory.mktemp("sayings") / "a.wav"
    soundfile.write(path, np.concatenate(parts), RATE)
    return path, soundfile.read(path, dtype="float32")[0], marks


def test_the_best_path_is_that_of_an_exhaustive_search():
    scores = np.random.default_rng(0).normal(size=(5, 30)).astype(np.float32)
    totals, paths = best_paths(scores, 0.4)
    for end in range(12, 30):
        every = [
            end - np.cumsum([0, *steps])[::-1] for steps in itertools.product([1, 2, 3], repeat=4)
        ]
        best = max(every, key=lambda path: scores[range(5), path].sum())
        own = scores[range(5), best]
        weakest = np.repeat(own, 3).reshape(3, 5).mean(axis=1).min()
        assert paths[end].tolist() == best.tolist()
        assert totals[end] == pytest.approx(0.6 * own.mean() + 0.4 * weakest, abs=1e-5)


def test_the_search_gives_each_word_once_and_no_half_of_one():
    units = np.eye(16, dtype=np.float32)
    chains = [units[:6], units[6:10], units[[6, 7, 8, 11]]]
    graph = build_search(Whitening(np.zeros(16), units), chains, 0.4, 2, 0)
    heard = [15] * 9 + [0, 1, 15, 2, 3, 4, 5, 15, 15, 15, 5] + [15] * 20 + [0, 1, 2] + [15] * 20
    frames, limits = units[[*heard, 6, 7, 8, 9]], np.full(3, 0.45)
    found = list(GraphSearch(graph).detect(frames, limits, limits, last=True))
    assert [(k, round(s, 3), start, stop) for k, s, start, stop in found] == [
        (0, 1.0, 9, 16),
        (1, 1.0, 63, 67),
    ]


def test_the_gradient_of_mspe():
    random = np.random.default_rng(0)
    model = AlignedChain(random.normal(size=(5, 7)), np.zeros(1), part_weights(5, 0.4))
    patterns, targets = random.normal(size=(12, 5, 7)), np.arange(12) % 2
    scores, gradient = model.differentiate(patterns)
    loss = MSPE().scaled_to(scores, targets)
    for name, slope in gradient(loss(scores, targets)[1]).items():
        step = 1e-6 * random.normal(size=slope.shape)
        moved = AlignedChain(**vars(model) | {name: getattr(model, name) + step})
        change = loss(moved.scores(patterns), targets)[0].sum() - loss(scores, targets)[0].sum()
        assert change == pytest.approx((slope * step).sum(), rel=1e-3)


def test_it_finds_its_words_with_no_negatives_given(encoder_spotter, sayings):
    _, samples, marks = sayings
    found = encoder_spotter.spot_samples(samples, RATE)
    hits = [
        one
        for one, (label, *times) in itertools.product(found, marks)
        if one.label == label and np.allclose([one.start, one.end], times, atol=0.2)
    ]
    assert len(hits) >= 0.8 * len(marks)
    assert len(found) - len(hits) <= 6  # Its weights are random, and there are 12 other words.


def test_chunks_files_and_frames_all_give_the_same_detections(encoder_spotter, sayings, tmp_path):
    samples = np.tile(sayings[1], 3)
    whole, listener, live = (
        encoder_spotter.spot_samples(samples, RATE),
        encoder_spotter.listen(),
        [],
    )
    for start in range(0, len(samples), 777):
        found = listener.push(samples[start : start + 777])
        assert all((start + 777) / RATE - one.end < 0.5 for one in found)
        live += found
    assert live + listener.finish() == whole != []
    assert encoder_spotter.spot_frames(encoder_spotter.front_end.extract(samples)) == whole
    soundfile.write(tmp_path / "a.wav", samples, RATE)
    assert [found[1:6] for found in encoder_spotter.spot(tmp_path / "a.wav", jobs=2)] == whole


def test_a_saved_spotter_needs_no_weights_and_loads_nothing_heavy(
    encoder_spotter, sayings, tmp_path
):
    encoder_spotter.save(tmp_path / "model")
    code = (
        "import sys, speechmce; found = speechmce.Spotter.load(sys.argv[1]).spot(sys.argv[2]);"
        "print(len(found), *{'numba', 'scipy', 'sklearn', 'onnx'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, tmp_path / "model", sayings[0]]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == [str(len(encoder_spotter.spot(sayings[0])))]


def test_one_clip_is_enough_and_the_rates_say_what_they_lack(cli, tmp_path):
    clips = write_words(tmp_path / "clips", [0], ["SEVEN"])
    status, _, _ = cli("enroll", clips, "-o", tmp_path / "model", "--set", QUICK[0])
    assert status == 0
    spotter = speechmce.Spotter.load(tmp_path / "model")
    assert "cannot be held out" in spotter.caveats()[0]
    assert [one.label for one in spotter.spot_samples(np.pad(say("SEVEN", 0), 8000), RATE)] == [
        "SEVEN"
    ]


def test_a_typed_keyword_takes_real_clips_beside_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(voices, "say", lambda text, seed: [say("SEVEN", n) for n in range(3)])
    clips = write_words(tmp_path, [5], ["SEVEN"])
    spotter = speechmce.enroll(clips, words=["Seven"], fa_per_hour=20, settings=QUICK)
    assert (spotter.labels, spotter.expectations()["Seven"]["clips"]) == (["Seven"], 4)
    assert "partly from synthetic voices" in spotter.caveats()[0]
    with pytest.raises(SpeechMCEError, match="--word needs the encoder"):
        speechmce.enroll(words=["seven"], front_end="mfcc")
    with pytest.raises(SpeechMCEError, match="nothing to enroll"):
        speechmce.enroll()


def test_a_keyword_in_the_negatives_is_named_and_left_out(training_clips, tmp_path, caplog):
    others = write_speech(tmp_path / "others", range(600, 604), FILLERS)
    soundfile.write(others / "said.wav", np.pad(say("SEVEN", 1), RATE), RATE)
    with caplog.at_level(logging.WARNING):
        spotter = speechmce.enroll(training_clips, others, keywords=["SEVEN"], settings=QUICK)
    (place,) = spotter.history["keywords_in_negatives"]
    assert 'said.wav seems to hold "SEVEN" at ' in place
    assert float(place.split()[-2]) == pytest.approx(1, abs=0.2)
    assert place in caplog.text


def test_transcripts_keep_an_ordinary_word_out_of_the_background():
    encoder = speechmce.load_encoder()
    frames = NegativeFrames(background.default_background(encoder, None, 1), 3, 0.04)
    spoken = ["NINE" in segment.text for segment in frames.segments]
    assert frames.say("nine").tolist() == spoken
    assert any(spoken)
    assert not frames.say("nin").any()


def test_enough_negatives_of_ones_own_need_no_background(training_clips, tmp_path, monkeypatch):
    others = write_speech(tmp_path / "others", range(600, 612), FILLERS)
    monkeypatch.delattr(background, "default_background")
    monkeypatch.setattr("speechmce.spotting.training.enroll_chains.OWN_HOURS", 0.001)
    shutil.copy(others / "600.wav", tmp_path / "wrong.wav")
    options = {"keywords": ["GO"], "false_alarms": tmp_path / "wrong.wav", "settings": QUICK}
    one, two = (speechmce.enroll(training_clips, others, jobs=n, **options) for n in (1, 2))
    assert not one.history["background"]
    assert np.array_equal(one.keywords.vectors, two.keywords.vectors)
    assert one.at(0.1).thresholds > one.thresholds


def test_three_real_clips_find_other_speakers_and_little_else(corpora, real_encoder):
    clips = [
        c for c in wakewords.split(corpora("wakewords") / "wakewords")[0] if c.label == "computer"
    ]
    paths = [clip.path for clip in librispeech.split(corpora("librispeech") / "librispeech")[0]]
    settings = ["background=never", "variation.tokens=45"]
    spotter = speechmce.enroll(
        clips[:3], paths[:400:25], front_end=real_encoder, fa_per_hour=10, settings=settings
    )
    assert len({found.file for found in spotter.spot([clip.path for clip in clips[10:30]])}) >= 16
    assert len(spotter.spot(paths[-8:])) <= 1
