import pytest

from speechmce import Recognizer, SpeechMCEError
from speechmce.words import recognizer


def test_a_front_ends_fault_on_one_clip_spares_the_others(words_model, unseen_clips, monkeypatch):
    extract, calls = recognizer.extract, []

    def failing_once(*arguments):
        calls.append(None)
        if len(calls) == 1:
            raise SpeechMCEError("This clip does not suit the front end.")
        return extract(*arguments)

    monkeypatch.setattr(recognizer, "extract", failing_once)
    heard = []
    with pytest.raises(SpeechMCEError, match="does not suit"):
        heard.extend(Recognizer.load(words_model).recognize_each([unseen_clips] * 2, jobs=1))
    assert len(heard) == 2 * 24 - 1
