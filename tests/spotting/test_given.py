"""Files of features from elsewhere, in place of audio."""

import numpy as np
import pytest

import speechmce
from speechmce import SpeechMCEError, Spotter
from speechmce.features import FrontEnd, extract
from speechmce.io.audio import read_audio
from tests.spotting.support import QUICK, assert_found


def as_features(source, target):
    """At 20 ms, which a file named frame_shift states."""
    for path in source.rglob("*.wav"):
        copy = target / path.relative_to(source).with_suffix(".npy")
        copy.parent.mkdir(parents=True, exist_ok=True)
        np.save(copy, extract(*read_audio(path), FrontEnd(shift_ms=20, deltas=0, level=True)))
    (target / "frame_shift").write_text("0.02")
    return target


def test_features_are_enrolled_and_spotted(cli, keyword_clips, negatives, talk, tmp_path):
    clips, others, heard = (
        as_features(source, tmp_path / name)
        for name, source in [("clips", keyword_clips), ("no", negatives), ("talk", talk[0].parent)]
    )
    speechmce.enroll(clips, others, fa_per_hour=30, settings=QUICK).save(tmp_path / "model")
    spotter = Spotter.load(tmp_path / "model")
    found, listener = spotter.spot(heard), spotter.listen()
    assert_found(found, talk[1])
    chunks = np.array_split(np.load(heard / "talk.npy"), 50)
    streamed = [one for chunk in chunks for one in listener.push(chunk)] + listener.finish()
    assert [one.score for one in streamed] == [one.score for one in found]

    np.save(heard / "talk.npy", np.ones((99, 5)))
    for arguments, cure in [
        ([talk[0]], "is not a file of features"),
        ([heard], "has 5 values every 20 ms"),
        ([heard, "--clips", tmp_path / "saved"], "no audio to play"),
    ]:
        status, _, err = cli("spot", tmp_path / "model", *arguments)
        assert (status, cure in err) == (1, True), err
    with pytest.raises(SpeechMCEError, match="is not a file of features"):
        speechmce.enroll(clips, negatives)
    with pytest.raises(SpeechMCEError, match="rows of 13"):
        spotter.listen().push(np.zeros(1600))


def test_phonemes_are_learnt_from_features_with_marks(tmp_path):
    frames = np.random.default_rng(0).normal(size=(3000, 6))
    starts = np.arange(20, 2950, 50)
    for start in starts:
        frames[start : start + 9] += np.linspace([3, 0, 3, 0, 3, 0], [0, 3, 0, 3, 0, 3], 9)
    np.save(tmp_path / "long.npy", frames)
    (tmp_path / "long.txt").write_text("".join(f"{t / 100}\t{t / 100 + 0.09}\tx\n" for t in starts))
    found = speechmce.enroll(tmp_path, settings=["network.hidden=[32]"]).spot(tmp_path)
    np.testing.assert_allclose([one.start for one in found], starts / 100, atol=0.04)
