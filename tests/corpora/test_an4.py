import functools
import http.server
import io
import threading
import zipfile

import numpy as np
import pytest
import soundfile

from speechmce import SpeechMCEError
from speechmce.corpora import an4, demo
from speechmce.corpora.locate import locate


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """The path of the archive that a loopback server offers as a two-utterance AN4."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(an4, "URL", f"http://127.0.0.1:{server.server_port}/an4.zip")
        monkeypatch.setattr(an4, "UTTERANCES", 2)
        monkeypatch.setattr(an4, "SPEAKERS", 2)
        yield tmp_path / "an4.zip"
        server.shutdown()


def publish(path, speakers):
    audio = io.BytesIO()
    soundfile.write(audio, np.zeros(1600), 16000, format="WAV")
    with zipfile.ZipFile(path, "w") as archive:
        for speaker in speakers:
            archive.writestr(
                f"an4-main/wav/an4_clstk/{speaker}/an1-{speaker}-b.wav", audio.getvalue()
            )


def test_a_missing_corpus_is_downloaded_once(upstream, tmp_path):
    publish(upstream, ["fash", "mblb"])
    folder = locate("an4", tmp_path / "corpora")
    assert list(an4.recordings(folder)) == ["an1-fash-b", "an1-mblb-b"]
    upstream.unlink()
    assert locate("an4", tmp_path / "corpora") == folder


@pytest.mark.parametrize(
    "serve",
    [lambda path: None, lambda path: path.write_text("<html>"), lambda path: publish(path, "a")],
)
def test_a_failed_download_says_where_to_get_it_and_leaves_nothing(upstream, tmp_path, serve):
    serve(upstream)
    with pytest.raises(SpeechMCEError, match=r"Unpack http://127\.0\.0\.1"):
        locate("an4", tmp_path / "corpora")
    assert not list((tmp_path / "corpora").iterdir())


def test_demo_is_repeatable_and_its_marks_cut_out_words(tmp_path):
    for name, jobs in ("one", 1), ("two", 2):
        demo.synthesise(tmp_path / name, speakers=2, jobs=jobs)
    one, two = (an4.word_clips(tmp_path / name, ["C", "GO"], 0.02) for name in ("one", "two"))
    assert len(one) == 6
    assert [clip[1:] for clip in one] == [clip[1:] for clip in two]
    assert one[0].path.read_bytes() == two[0].path.read_bytes()


def test_the_benchmark_has_its_tokens(corpora):
    folder = corpora("an4") / "an4"
    an4.verify(folder)
    assert len(an4.word_clips(folder, list("BCDEGPTVZ"), 0.02)) == 1227
