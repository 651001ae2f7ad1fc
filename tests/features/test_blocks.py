import tracemalloc

import numpy as np
import pytest
import soundfile

from speechmce import FrontEnd, extract_files, train
from speechmce.features import extract, normalise
from speechmce.io.audio import read_audio
from tests.support import WORDS, say


@pytest.mark.parametrize("rate", [16_000, 22_050])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"kind": "lpcc", "splice": 3, "normalise": "causal"},
        {"level": True, "deltas": 0},
        {"normalise": "utterance"},
    ],
)
def test_blocks_give_the_features_of_the_whole(changes, rate, tmp_path, monkeypatch):
    monkeypatch.setattr("speechmce.features.blocks._BLOCK_SECONDS", 1.13)
    speech = np.concatenate([say(word, voice, rate) for voice in range(3) for word in WORDS])
    soundfile.write(tmp_path / "a.wav", speech, rate)
    front_end = FrontEnd(**changes)
    whole = normalise([extract(*read_audio(tmp_path / "a.wav"), front_end)], front_end).frames
    (written,) = extract_files(tmp_path / "a.wav", tmp_path / "a.npy", front_end)
    np.testing.assert_allclose(np.load(written), whole, atol=0.02)


def test_memory_does_not_grow_with_the_recording(tmp_path):
    minute, peaks = np.random.default_rng(0).integers(-99, 99, 960_000, np.int16), []
    for minutes in 3, 3, 12:
        soundfile.write(tmp_path / "a.wav", np.tile(minute, minutes), 16_000)
        tracemalloc.start()
        extract_files(tmp_path / "a.wav", tmp_path / "a.npy", FrontEnd(normalise="speaker"))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


def test_features_that_outgrow_memory_give_the_same_model(
    training_clips, words_model, tmp_path, monkeypatch
):
    monkeypatch.setattr("speechmce.frame_file._MOST_IN_MEMORY", 1000)
    train(training_clips, front_end="mfcc").save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == words_model.read_bytes()
