import json
import tracemalloc

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce import SpeechMCEError
from speechmce.corpora import demo
from speechmce.io.audio import read_audio
from speechmce.io.clips import Clip
from speechmce.io.marks.timelines import read_marks
from tests.spotting.support import RATE, assert_found, disturbances

_QUICK = ["augmentation.copies=0", "units.gaussians=2", "units.rounds=4", "mce.descent.epochs=0"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It never hears SEVEN, and its lexicon lacks it."""
    root, words = tmp_path_factory.mktemp("phones"), {}
    demo.synthesise(root, 10)
    for mark in read_marks(root / "marks" / "words.ctm"):
        words.setdefault(mark.recording, []).append(mark.label)
    paths = {path.stem: path for path in root.rglob("*.wav")}
    clips = [Clip(paths[n], " ".join(own), n[:7]) for n, own in words.items() if "SEVEN" not in own]
    lines = (f"{word} {own}\n" for word, own in demo.LEXICON.items() if word != "SEVEN")
    (root / "words.dic").write_text("".join(lines))
    speechmce.train_strings(clips, lexicon=root / "words.dic", settings=_QUICK).save(root / "model")
    return root / "model"


def best(found, count):
    return sorted(sorted(found, key=lambda one: -one.score)[:count], key=lambda one: one.start)


def test_a_word_that_was_never_heard_is_found(cli, model, talk, tmp_path):
    (tmp_path / "more.dic").write_text("SEVEN S EH1 V AH0 N\n")
    sevens = [("seven", *mark[1:]) for mark in talk[1] if mark[0] == "SEVEN"]
    spotter = speechmce.spelled_spotter(model, ["seven"], lexicon=tmp_path / "more.dic")
    typed = best(spotter.spot(talk[0], top=2), 2)
    assert_found(typed, sevens)
    arguments = "--phones", "s eh1 v ah0 n", "--top", 2, "--report", tmp_path / "page.html"
    _, out, _ = cli("spot", model, talk[0], *arguments, "--format", "jsonl")
    scores = sorted(json.loads(line)["score"] for line in out.splitlines())
    assert scores[-2:] == pytest.approx(sorted(one.score for one in typed), abs=1e-3)


def test_a_phrase_is_found_and_noise_fires_nothing(model, talk):
    spotter = speechmce.spelled_spotter(model, ["Five, repeat"])
    ends = [end for label, _, end in talk[1] if label == "REPEAT"]
    found = best(spotter.spot(talk[0], top=2), 2)
    np.testing.assert_allclose([one.end for one in found], ends, atol=0.15)
    assert not any(spotter.spot_samples(sound[: 5 * RATE], RATE) for sound in disturbances())


def test_chunks_change_nothing_and_memory_does_not_grow(model, talk, tmp_path):
    spotter, samples = speechmce.spelled_spotter(model, ["nine"]), read_audio(talk[0])[0]
    listener, peaks = spotter.listen(RATE), []
    chunked = [one for chunk in np.array_split(samples, 37) for one in listener.push(chunk)]
    chunked, whole = chunked + listener.finish(), spotter.spot_samples(samples, RATE)
    assert whole
    np.testing.assert_allclose([one[1:] for one in chunked], [one[1:] for one in whole], atol=1e-3)
    for repeats in 60, 180:
        soundfile.write(tmp_path / "long.wav", np.tile(samples, repeats), RATE)
        tracemalloc.start()
        spotter.spot(tmp_path / "long.wav", jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_mistakes_get_a_cure(cli, model, spotter_file, talk, tmp_path):
    for arguments, cure in [
        ([model], "with --word or --phones"),
        ([model, "--word", "zebra"], '"zebra" cannot be searched for: not in the lexicon'),
        ([model, "--phones", "S XX"], 'no phone "XX"'),
        ([spotter_file, "--word", "go"], "is a spotter"),
    ]:
        status, _, err = cli("spot", *arguments, talk[0])
        assert (status, cure in err) == (1, True), err
    with pytest.raises(SpeechMCEError, match="cannot be saved"):
        speechmce.spelled_spotter(model, ["go"]).save(tmp_path / "model")
