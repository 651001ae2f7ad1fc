import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce import Recognizer, SpeechMCEError
from speechmce.corpora import an4
from speechmce.io.clips import Clip
from speechmce.training.splits import hold_out, speaker_folds
from tests.support import say, write_words

# test_combination.py tests the default, which adds the encoder.
train = partial(speechmce.train, front_end="mfcc")


def in_a_room(samples):
    padded = np.pad(samples, (7000, 12000))
    return 0.2 * (padded + np.random.default_rng(0).normal(0, 0.003, len(padded)))


@pytest.mark.parametrize(("model", "allowed"), [("hmm", 0), ("dtw", 0), ("pbmec", 1)])
def test_three_clips_a_label_are_enough(model, allowed, training_clips, unseen_clips):
    result = train(training_clips, model=model).evaluate(unseen_clips)
    assert result.errors <= allowed
    assert result.total == 24


@pytest.mark.parametrize(
    "recording",
    [{"change": in_a_room}, {"rate": 48000}, {"change": lambda x: np.pad(x, 9000) + 0.1}],
)
def test_silence_rate_and_offset_may_differ_from_training(
    recording, words_model, unseen_clips, tmp_path
):
    changed = write_words(tmp_path, range(3, 9), **recording)
    assert Recognizer.load(words_model).evaluate(changed).errors == 0
    assert train(changed).evaluate(unseen_clips).errors == 0


def test_the_lowest_rate_sets_the_band(unseen_clips, tmp_path):
    write_words(tmp_path, range(2), rate=8000)
    recognizer = train(write_words(tmp_path, range(2, 4), rate=22050))
    assert recognizer.front_end.rate == 8000
    assert recognizer.evaluate(unseen_clips).errors == 0


def test_a_validation_run_beside_the_training_changes_nothing(tmp_path):
    clips, few = write_words(tmp_path, range(80), ["GO", "ONE"]), ["augmentation.copies=0"]
    alone, beside = (train(clips, settings=few, jobs=jobs) for jobs in (1, 2))
    assert alone.history["curves"]["validation_errors"]
    np.testing.assert_equal(alone.model.parameters(), beside.model.parameters())


def test_jobs_do_not_change_the_model(training_clips, words_model, tmp_path):
    train(training_clips, jobs=1).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == words_model.read_bytes()


def test_samples_and_files_agree(words_model, unseen_clips):
    recognizer = Recognizer.load(words_model)
    (heard,) = recognizer.recognize(unseen_clips / "STOP/100.wav")
    label, score = recognizer.recognize_samples(say("STOP", 100), 16000)
    assert (heard.label, label, heard.score) == ("STOP", "STOP", pytest.approx(score, 0.01))


def test_init_goes_on_from_a_model(words_model, unseen_clips):
    start, refined = Recognizer.load(words_model), train(unseen_clips, init=words_model)
    assert refined.model.means.shape == start.model.means.shape
    assert refined.history["curves"]["cost"][-1] < refined.history["curves"]["cost"][0]
    with pytest.raises(SpeechMCEError, match="new model"):
        train(unseen_clips, init=start, settings=["front_end.deltas=0"])


FAULTS = {
    "GO/bad.wav cannot be read": lambda root: (root / "GO/bad.wav").write_text("not audio"),
    "it is empty": lambda root: (root / "GO/bad.wav").touch(),
    "GO/bad.wav is too short": lambda root: soundfile.write(root / "GO/bad.wav", [0.1, 0.2], 16000),
    "is too long": lambda root: soundfile.write(root / "GO/bad.wav", np.ones(31 * 8000), 8000),
    "is silent": lambda root: soundfile.write(root / "GO/bad.wav", np.zeros(8000), 16000),
    "YES holds no audio": lambda root: (root / "YES").mkdir(),
    "loose.wav has no label": lambda root: (root / "loose.wav").touch(),
    '"GO" is the only label': lambda root: [
        shutil.rmtree(root / word) for word in ("SEVEN", "STOP")
    ],
}


@pytest.mark.parametrize("message", FAULTS)
def test_faulty_folders_get_a_clear_message(message, training_clips, tmp_path):
    FAULTS[message](shutil.copytree(training_clips, tmp_path / "clips"))
    with pytest.raises(SpeechMCEError, match=message):
        train(tmp_path / "clips")


def test_validation_takes_whole_speakers_and_spares_rare_labels():
    clips = [Clip(Path(), label, f"s{n % 20}") for n in range(200) for label in "ab"]
    clips.append(Clip(Path(), "rare", "s3"))
    usable = speaker_folds([clip.speaker for clip in clips], 5) != 0
    speakers, labels = [clip.speaker for clip in clips], [clip.label for clip in clips]
    for seed in range(10):
        held = hold_out(speakers, labels, usable=usable, seed=seed)
        inside = {clip.speaker for clip, flag in zip(clips, held, strict=True) if flag}
        assert (len(inside), held.sum()) == (4, 80)
        assert "s3" not in inside
        assert not (held & ~usable).any()
    assert not hold_out(speakers[:20], labels[:20]).any()


@pytest.mark.parametrize(("per_label", "most_percent"), [(3, 12), (1000, 1.5)])
def test_real_digits_from_unseen_speakers(corpora, per_label, most_percent):
    digits = ["ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE", "OH"]
    clips = an4.word_clips(corpora("an4") / "an4", digits, 0.02)
    unseen = speaker_folds([clip.speaker for clip in clips], 3) == 0
    pool = [clips[n] for n in np.random.default_rng(0).permutation(np.flatnonzero(~unseen))]
    chosen = [[clip for clip in pool if clip.label == digit][:per_label] for digit in digits]
    recognizer = train(clip for own in chosen for clip in own)
    assert (
        recognizer.evaluate(clips[n] for n in np.flatnonzero(unseen)).error_percent < most_percent
    )
