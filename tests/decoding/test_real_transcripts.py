"""Transcripts as people write them, from the file to the marks."""

import shutil

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce import SpeechMCEError
from speechmce.corpora import sphinx
from speechmce.decoding.defaults import choose_settings
from speechmce.features.resampling import resample
from speechmce.io.clips import Clip


@pytest.fixture
def clip(corpus):
    return next(clip for clip in sphinx.utterances(corpus, "test") if clip.label.count(" ") > 1)


def marks(transcriber, clip, text, folder):
    shutil.copy(clip.path, folder / "a.wav")
    (folder / "a.txt").write_text(text)
    (found,) = transcriber.align(folder / "a.wav", jobs=1)
    return [(word.label, word.start, word.end) for word in found.words]


def test_punctuation_and_noises_move_no_mark(transcriber, clip, tmp_path):
    first, second, *rest = clip.label.split()
    text = f"[laughter] {first}-{second},{'...'.join(rest)}!"
    plain = marks(transcriber, clip, clip.label, tmp_path)
    assert marks(transcriber, clip, text, tmp_path) == plain
    errors = [transcriber.evaluate([clip._replace(label=t)]).to_dict() for t in (text, clip.label)]
    assert errors[0] == errors[1]


@pytest.mark.parametrize("entry", ["ka:", "[laughter]", "two words"])
def test_an_entry_is_used_as_it_is_written(transcriber, clip, tmp_path, entry):
    first, *rest = clip.label.split()
    ways = transcriber.vocabulary.lexicon[first]
    (tmp_path / "a.dic").write_text("".join(f"{entry}\t{' '.join(way)}\n" for way in ways))
    (tmp_path / "b.dic").write_text("ka IY\nlaughter IY\n")
    extended = transcriber.using([tmp_path / "a.dic", tmp_path / "b.dic"])
    (_, *times), *others = marks(transcriber, clip, clip.label, tmp_path)
    assert marks(extended, clip, " ".join([entry, *rest]), tmp_path) == [(entry, *times), *others]


def test_an_utterance_with_no_words_is_trained_on_and_aligned(corpus, tmp_path):
    soundfile.write(tmp_path / "hush.wav", np.random.default_rng(0).normal(0, 1e-3, 8000), 16000)
    hush = Clip(tmp_path / "hush.wav", "")
    clips = [*sphinx.utterances(corpus, "train")[:8], hush, hush._replace(label="[noise]")]
    settings = ["augmentation.copies=0", "units.gaussians=1", "units.rounds=2"]
    trained = speechmce.train_strings(clips, settings=settings, jobs=1)
    assert trained.history["left_out"] == []
    assert "[noise]" not in trained.vocabulary.lexicon
    assert trained.align([hush], jobs=1)[0].words == []


@pytest.mark.parametrize(
    ("text", "seconds", "level", "message"),
    [
        ("go yak yak", 1, 0.1, "yak: not in the lexicon"),
        ("go", 40, 0, "is silent"),
        ("[noise]", 1, 0.1, "has no word that the model can pronounce"),
    ],
)
def test_check_finds_what_training_refuses(tmp_path, text, seconds, level, message):
    (tmp_path / "data").mkdir()
    noise = np.random.default_rng(0).normal(0, level, 8000 * seconds)
    soundfile.write(tmp_path / "data/a.wav", noise, 8000)
    (tmp_path / "data/a.txt").write_text(text)
    (tmp_path / "data/a.wrd").write_text("0 4000 stop\n")
    (tmp_path / "words.dic").write_text("go g ow\nstop s t aa p\n")
    given = {"data": tmp_path / "data", "lexicon": [tmp_path / "words.dic"], "jobs": 1}
    with pytest.raises(SpeechMCEError, match=message):
        speechmce.train_strings(**given)
    (fault,) = speechmce.check(**given)["faults"]
    assert message in fault


def test_check_names_clipped_and_band_limited_audio(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)
    sounds = {
        "clean": noise,
        "loud": (20 * noise).clip(-1, 1),
        "phone": resample(noise, 8000, 16000),
    }
    for name, samples in sounds.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 16000)
        (tmp_path / f"{name}.txt").write_text("Go on, go.")
    found = speechmce.check(tmp_path, jobs=1)
    assert [note.split(":")[0] for note in found["notes"]] == [
        f"{tmp_path / 'loud.wav'} is clipped",
        f"{tmp_path / 'phone.wav'} is band-limited",
    ]
    assert (found["faults"], found["labels"]) == ([], {"Go": 6, "on": 3})
    assert choose_settings([Clip(tmp_path / "phone.wav", "go on")]).front_end.rate == 8000
