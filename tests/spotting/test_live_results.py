"""What a live search has found is on the disk, however the search ends."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from speechmce import SpeechMCEError
from speechmce.io.audio import read_audio
from speechmce.io.outputs.hypotheses import Hypothesis, write_hypotheses

LIVE = [Path("-")]


def wait_for(path, text, count=1):
    for _ in range(12_000):
        if path.exists() and path.read_text().count(text) >= count:
            return
        time.sleep(0.01)
    pytest.fail(f"{path} never held {text} {count} times")


@pytest.mark.parametrize(
    "name", ["a.txt", "a.csv", "a.jsonl", "a.ctm", "a.labels.txt", "a.TextGrid"]
)
def test_each_detection_is_written_before_the_next_is_heard(name, tmp_path):
    def detections():
        for number in range(3):
            yield Hypothesis(LIVE[0], "hello", 1, number, number + 0.5)
            wait_for(tmp_path / name, "hello", number + 1)

    write_hypotheses(detections(), None, tmp_path / name, {}, files=LIVE)
    assert (tmp_path / name).read_text().count("hello") == 3


def test_a_stream_that_fails_at_once_leaves_the_earlier_results(tmp_path):
    def failing():
        raise SpeechMCEError("Standard input is a terminal.")
        yield

    heard = Hypothesis(LIVE[0], "hello", 1, 0, 1)
    write_hypotheses([heard], None, tmp_path / "a.csv", {}, files=LIVE)
    with pytest.raises(SpeechMCEError, match="terminal"):
        write_hypotheses(failing(), None, tmp_path / "a.csv", {}, files=LIVE)
    assert "hello" in (tmp_path / "a.csv").read_text()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_detections_outlast_a_signal(name, spotter, talk, tmp_path):
    spotter.save(tmp_path / "model")
    expected, out, page = spotter.spot(talk[0]), tmp_path / "live.csv", tmp_path / "live.html"
    samples = np.pad(read_audio(talk[0])[0], (0, 32_000))
    command = [sys.executable, "-m", "speechmce", "spot", tmp_path / "model", "-", "-o", out]
    reported = name == "SIGKILL"
    with subprocess.Popen(
        command + ["--report", page] * reported,
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # nohup ignores it.
    ) as search:
        try:
            search.stdin.write((samples * 32767).astype("<i2").tobytes())
            search.stdin.flush()
            wait_for(out, "\n", 1 + len(expected))
            if reported:
                wait_for(page, "<audio", len(expected))
            search.send_signal(getattr(signal, name))
            assert search.wait(60) != 0
        finally:
            search.kill()
    rows = out.read_text().splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == [heard.label for heard in expected] != []
