import functools
import http.server
import shutil
import threading
from collections import Counter

import numpy as np
import pytest
import soundfile

from speechmce import SpeechMCEError
from speechmce.corpora import librispeech, wakewords
from speechmce.corpora.locate import locate


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address at which a loopback server offers `tmp_path`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), files) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def record(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros(1600), 16000)


def test_wakewords_are_downloaded_without_their_corrupt_clips(server, tmp_path, monkeypatch):
    clips = tmp_path / "source" / "benchmark" / "audio" / "alexa"
    for name in "2", "10":
        record(clips / f"{name}.flac")
    (clips / "1.flac").write_text("corrupt")
    shutil.make_archive(tmp_path / "words", "zip", tmp_path / "source")
    monkeypatch.setattr(wakewords, "URL", f"{server}/words.zip")
    monkeypatch.setattr(wakewords, "CLIPS", {"alexa": 2})
    halves = wakewords.split(locate("wakewords", tmp_path / "corpora"))
    assert [[clip.path.stem for clip in half] for half in halves] == [["10"], ["2"]]


def test_librispeech_is_downloaded_and_checked(server, tmp_path, monkeypatch):
    for speaker in 118, 19:
        chapter = tmp_path / "source" / "LibriSpeech" / "train-clean-5" / str(speaker) / "1"
        record(chapter / f"{speaker}-1-0.flac")
        (chapter / f"{speaker}-1.trans.txt").write_text(f"{speaker}-1-0 SOME WORDS\n")
    shutil.make_archive(tmp_path / "speech", "gztar", tmp_path / "source")
    monkeypatch.setattr(librispeech, "URL", f"{server}/speech.tar.gz")
    with pytest.raises(SpeechMCEError, match="it has 2 speakers"):
        locate("librispeech", tmp_path / "corpora")
    monkeypatch.setattr(librispeech, "SPEAKERS", 2)
    clips = librispeech.utterances(locate("librispeech", tmp_path / "corpora"))
    assert [clip[1:3] for clip in clips] == [("SOME WORDS", "19"), ("SOME WORDS", "118")]


def test_the_benchmark_has_its_split(corpora):
    training, test = wakewords.split(corpora("wakewords") / "wakewords")
    assert Counter(clip.label for clip in training + test) == wakewords.CLIPS
    assert (len(training), len(test)) == (738, 741)
    halves = librispeech.split(corpora("librispeech") / "librispeech")
    assert [len({clip.speaker for clip in half}) for half in halves] == [10, 18]
