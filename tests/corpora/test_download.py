import contextlib
import functools
import http.server
import io
import tarfile
import threading
import zipfile

import pytest

from speechmce import SpeechMCEError
from speechmce.corpora.download import download_archive


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The address at which a loopback server offers the file `archive`."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield f"http://127.0.0.1:{server.server_port}/archive"
        server.shutdown()


@pytest.mark.parametrize("name", ["../../../escaped", "{home}/escaped", "link/escaped"])
@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_an_archive_cannot_write_outside_its_folder(kind, name, served, tmp_path):
    name = name.format(home=tmp_path)
    if kind == "zip":
        with zipfile.ZipFile(tmp_path / "archive", "w") as archive:
            archive.writestr(name, "x")
    else:
        with tarfile.open(tmp_path / "archive", "w") as archive:
            link = tarfile.TarInfo("link")
            link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
            for member in [link] * name.startswith("link") + [tarfile.TarInfo(name)]:
                archive.addfile(member, io.BytesIO())
    with contextlib.suppress(SpeechMCEError):
        download_archive(served, tmp_path / "corpora/corpus", lambda folder: None)
    assert all(
        path.is_relative_to(tmp_path / "corpora/corpus") for path in tmp_path.rglob("escaped")
    )


@pytest.mark.parametrize("damage", [lambda data: data[:-200], lambda data: data[:150] + data[160:]])
@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_a_damaged_archive_is_refused(kind, damage, served, tmp_path):
    (tmp_path / "data").write_text(repr([n**3 for n in range(3000)]))
    if kind == "zip":
        with zipfile.ZipFile(tmp_path / "archive", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(tmp_path / "data", "corpus/data")
    else:
        with tarfile.open(tmp_path / "archive", "w:gz") as archive:
            archive.add(tmp_path / "data", "corpus/data")
    (tmp_path / "archive").write_bytes(damage((tmp_path / "archive").read_bytes()))
    with pytest.raises(SpeechMCEError, match="download failed"):
        download_archive(served, tmp_path / "corpora/corpus", lambda folder: None)
    assert not list((tmp_path / "corpora").iterdir())


def test_a_tar_file_unpacks_where_python_has_no_filter(served, tmp_path, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a").write_text("one")
    (tmp_path / "data/b").symlink_to("a")
    with tarfile.open(tmp_path / "archive", "w:gz") as archive:
        archive.add(tmp_path / "data", "corpus")
    download_archive(served, tmp_path / "corpus", lambda folder: None)
    assert [(tmp_path / "corpus" / name).read_text() for name in "ab"] == ["one", "one"]
