import functools
import gzip
import http.server
import io
import threading
import zipfile

import numpy as np
import pytest
import soundfile

from speechmce import SpeechMCEError
from speechmce.corpora import hillenbrand, isolet, tables
from speechmce.corpora.locate import locate


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


@pytest.fixture
def download(tmp_path, monkeypatch):
    """Offer `files` from a loopback server as a corpus's archive, and fetch it."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def fetch(module, files):
        (tmp_path / "served.zip").write_bytes(zipped(files))
        monkeypatch.setattr(module, "URL", f"http://127.0.0.1:{server.server_port}/served.zip")
        return locate(module.__name__.rpartition(".")[2], tmp_path / "corpora")

    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield fetch
        server.shutdown()


def test_hillenbrand_unpacks_its_inner_archives(download, monkeypatch):
    audio = io.BytesIO()
    soundfile.write(audio, np.zeros(8000), 16000, format="WAV")
    files = {
        "men.zip": zipped({"m01ae.wav": audio.getvalue()}),
        "timedata.dat": "File Start End Center1 Center2\r\nm01ae  100.0  490.5  304.0  297.0\r\n",
    }
    with pytest.raises(SpeechMCEError, match="it has 1 vowels"):
        download(hillenbrand, files)
    monkeypatch.setattr(hillenbrand, "TOKENS", 1)
    [clip] = hillenbrand.nuclei(download(hillenbrand, files), margin=0.02)
    assert clip[1:] == ("ae", "m01", 1280, 8000)


def test_isolet_divides_its_joined_parts(download, monkeypatch):
    monkeypatch.setattr(isolet, "ROWS", (8, 1))
    row = b"0.5, " * 617 + b"26.\n"
    # gzip goes by a file's contents, so its own format stands in for that of `compress`.
    files = {"isolet1+2+3+4.data.Z": gzip.compress(8 * row), "isolet5.data.Z": gzip.compress(row)}
    training, test = isolet.split(download(isolet, files))
    assert ("".join(training.speakers), list(test.labels)) == ("11223344", ["Z"])


def test_deterding_keeps_its_split_and_peterson_barney_says_where_it_is(download, monkeypatch):
    monkeypatch.setattr(tables, "DETERDING_ROWS", (1, 1))
    rows = "".join(f"{flag} {7 + flag} 0 {'0.5 ' * 10} {flag}\n" for flag in (0, 1))
    folder = download(tables, {"vowel-context.data": rows, "vowel.names": ""})
    assert [(*t.labels, *t.speakers) for t in tables.deterding(folder)] == [
        ("hid", "7"),
        ("hId", "8"),
    ]
    with pytest.raises(SpeechMCEError, match="phonTools"):
        tables.peterson_barney(folder)
