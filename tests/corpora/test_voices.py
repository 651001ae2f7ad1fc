import sys

import numpy as np
import pytest

from speechmce import SpeechMCEError
from speechmce.corpora import voices


def test_sayings_differ_and_the_same_seed_repeats_them(monkeypatch):
    pytest.importorskip("piper")
    monkeypatch.setattr(voices, "VOICES", voices.VOICES[:1])
    try:
        short, long = voices.say("hey computer", 2)
    except SpeechMCEError as error:
        pytest.skip(str(error))
    assert 0.4 * voices.RATE < len(short) < len(long) < 3 * voices.RATE
    assert 0.2 < np.abs(short).max() < 1
    (again,) = voices._synthesise("hey computer", voices.VOICES[0], 1, 0)
    np.testing.assert_array_equal(again, short)


def test_the_missing_extra_and_empty_text_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "piper", None)
    with pytest.raises(SpeechMCEError, match=r"\[voices\].*GPL"):
        voices.say("never said before")
    with pytest.raises(SpeechMCEError, match="cannot be a keyword"):
        voices.say("?!")
