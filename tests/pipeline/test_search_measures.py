import numpy as np
import pytest
import soundfile

from speechmce.io.clips import Clip
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.pipeline.stages.search import measures


def test_an_utterance_counts_once_and_a_longer_word_not_at_all(tmp_path):
    texts = {"a": "NATION NATION", "b": "A NATION", "c": "NATIONS", "d": "STATION"}
    clips = [Clip(tmp_path / f"{name}.wav", text) for name, text in texts.items()]
    for clip in clips:
        soundfile.write(clip.path, np.zeros(8000), 8000)
    scores = [("c", 9), ("a", 8), ("a", 7), ("d", 6), ("d", 5), ("b", 1)]
    found = [Hypothesis(tmp_path / f"{n}.wav", "NATION", s, 0, 1, s < 2) for n, s in scores]
    counted = measures(found, ["NATION"], clips)
    assert [counted[key] for key in ("occurrences", "misses", "false_alarms")] == [2, 1, 1]
    assert counted["r_precision_percent"] == 50
    assert counted["fa_per_hour"] == pytest.approx(900)
