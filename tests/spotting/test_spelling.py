import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce import SpeechMCEError, mce
from speechmce.io.audio import read_audio
from speechmce.search.budgets import occurrences
from speechmce.sequences import Sequences
from speechmce.spotting.mspe import Blocks, BlockSpotter
from tests.spotting.search_support import QUICK_STRINGS, clips_in
from tests.spotting.support import RATE, assert_found, assert_gradient, chatter, disturbances
from tests.tiny_encoder import random_phone_network


@pytest.fixture(params=["hmm_model", "network_model"])
def model(request):
    return request.getfixturevalue(request.param)


def test_a_word_that_was_never_heard_fires(cli, hmm_model, talk, tmp_path):
    (tmp_path / "more.dic").write_text("SEVEN S EH1 V AH0 N\n")
    sevens = [("seven", *mark[1:]) for mark in talk[1] if mark[0] == "SEVEN"]
    options = {"lexicon": tmp_path / "more.dic", "fa_per_hour": 300}
    spotter = speechmce.spelled_spotter(hmm_model, ["seven"], **options)
    assert_found(typed := spotter.spot(talk[0]), sevens)
    arguments = (
        "--phones",
        "s eh1 v ah0 n",
        "--fa-per-hour",
        300,
        "--report",
        tmp_path / "page.html",
    )
    _, out, _ = cli("spot", hmm_model, talk[0], *arguments, "--format", "jsonl")
    scores = [json.loads(line)["score"] for line in out.splitlines()]
    assert scores == pytest.approx([one.score for one in typed], abs=1e-3)


def test_a_phrase_fires_and_noise_does_not(model, talk):
    spotter = speechmce.spelled_spotter(model, ["Five, repeat"], fa_per_hour=10)
    ends = [end for label, _, end in talk[1] if label == "REPEAT"]
    assert [one.end for one in spotter.spot(talk[0])] == pytest.approx(ends, abs=0.15)
    assert not any(spotter.spot_samples(sound[: 2 * RATE], RATE) for sound in disturbances())


def test_false_alarms_follow_the_budget(model):
    speech, phrases = chatter(range(300, 312)), ["repeat", "repeat go", "go repeat"]
    hours = len(phrases) * len(speech) / RATE / 3600
    spotters = (speechmce.spelled_spotter(model, phrases, fa_per_hour=n) for n in (1, 500))
    few, many = (len(spotter.spot_samples(speech, RATE)) for spotter in spotters)
    assert few <= 1
    assert 500 / 5 < many / hours < 500 * 5


def test_a_single_phoneme_is_spotted(model, talk):
    found = speechmce.spelled_spotter(model, phones=["IY"]).spot(talk[0])
    repeats = [mark[1:] for mark in talk[1] if mark[0] == "REPEAT"]
    inside = [[start < one.end and one.start < end for one in found] for start, end in repeats]
    assert all(map(any, inside))
    assert len(found) <= 4 * len(repeats)


def test_an_unknown_word_is_guessed_and_named(cli, hmm_model, talk):
    status, _, err = cli("spot", hmm_model, talk[0], "--word", "nive")
    assert (status, '"nive" is not in the lexicon, so it is searched for as N' in err) == (0, True)


def test_chunks_change_nothing(model, talk):
    spotter, samples = speechmce.spelled_spotter(model, ["nine"]), read_audio(talk[0])[0]
    spotter = spotter.at(100)
    listener = spotter.listen(RATE)
    chunked = [one for chunk in np.array_split(samples, 37) for one in listener.push(chunk)]
    chunked, whole = chunked + listener.finish(), spotter.spot_samples(samples, RATE)
    assert whole
    np.testing.assert_allclose([one[1:] for one in chunked], [one[1:] for one in whole], atol=1e-3)


def test_memory_does_not_grow(hmm_model, talk, tmp_path):
    spotter, peaks = speechmce.spelled_spotter(hmm_model, ["nine"]), []
    for repeats in 60, 180:
        soundfile.write(tmp_path / "long.wav", np.tile(read_audio(talk[0])[0], repeats), RATE)
        tracemalloc.start()
        spotter.spot(tmp_path / "long.wav", jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_model_from_before_budgets_still_searches(hmm_model, talk):
    old = replace(speechmce.Transcriber.load(hmm_model), extras={})
    assert speechmce.spelled_spotter(old, ["nine"]).spot(talk[0])
    with pytest.raises(SpeechMCEError, match="Train it again"):
        speechmce.spelled_spotter(old, ["nine"], fa_per_hour=1)


def test_mistakes_get_a_cure(cli, hmm_model, network_model, spotter_file, talk, tmp_path):
    transcriber = speechmce.Transcriber.load(network_model)
    damaged = transcriber.extras | {"search/gains": np.ones(2)}
    replace(transcriber, extras=damaged).save(tmp_path / "damaged")
    for arguments, cure in [
        ([hmm_model], "with --word or --phones"),
        ([hmm_model, "--word", "日本"], "cannot be searched for: not in the lexicon"),
        ([hmm_model, "--word", "go " * 200], "over the limit"),
        ([hmm_model, "--phones", "S XX"], 'no phone "XX"'),
        ([hmm_model, "--word", "go", "--fa-per-hour", 0], "above 0"),
        ([hmm_model, "--word", "go", "--front-end", "encoder"], "has no phone network"),
        ([hmm_model, "--word", "go", "--encoder", tmp_path], "Leave out --encoder"),
        ([tmp_path / "damaged", "--word", "go"], "is damaged"),
        ([spotter_file, "--word", "go"], "is a spotter"),
        ([spotter_file, "--front-end", "mfcc"], "carries its own front end"),
    ]:
        status, _, err = cli("spot", *arguments, talk[0])
        assert (status, cure in err) == (1, True), err
    with pytest.raises(SpeechMCEError, match="cannot be saved"):
        speechmce.spelled_spotter(hmm_model, ["go"]).save(tmp_path / "model")


def test_occurrences_may_overlap_and_lie_inside_words():
    assert occurrences("\0\1\1\1\0\2\0", [[1, 1], [1, 0, 2]]) == [(1, 3), (2, 4), (3, 6)]


def test_the_networks_gradient():
    random, network = np.random.default_rng(0), random_phone_network()
    network = replace(network, layers=tuple(layer.astype(float) for layer in network.layers))
    data = mce.Examples(random.normal(size=(2, 10, 48)), random.integers(8, size=24))
    assert len(speechmce.check_gradient(network, data, mce.CrossEntropy())) == 4


def test_the_gradient_of_the_gains(network_model):
    keywords = speechmce.spelled_spotter(network_model, ["nine", "go help"]).keywords
    frames = -np.random.default_rng(0).exponential(size=(8, 20, keywords.scorer.dimensions))
    blocks = Blocks(Sequences.of(list(frames.astype("f4"))), np.arange(8) // 4)
    model = BlockSpotter(keywords, np.full(2, -1.5), 4.0)
    assert_gradient(model, mce.Examples(blocks, np.arange(8) % 2))


def test_a_model_of_whole_words_keeps_a_budget_too(hmm_model, talk):
    model = speechmce.train_strings(clips_in(hmm_model.parent)[:15], settings=QUICK_STRINGS)
    found = speechmce.spelled_spotter(model, ["repeat"], fa_per_hour=100).spot(talk[0])
    assert_found(found, [("repeat", *mark[1:]) for mark in talk[1] if mark[0] == "REPEAT"])


def test_english_finds_a_word_in_real_speech(real_encoder, corpora):
    """The shipped network and its budgets, on a reader that the network never heard."""
    folder = corpora("librispeech") / "librispeech" / "train-clean-5" / "1737" / "146161"
    phones = ["B IH G IH N IH NG", "JH ER UW S AH L AH M"]
    spotter = speechmce.spelled_spotter("english", phones=phones, encoder="whisper-tiny")
    (found,) = spotter.spot(next(folder.glob("*-0005.*")))
    assert (found.label, found.start) == (phones[0], pytest.approx(12.1, abs=0.1))
