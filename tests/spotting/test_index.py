import json
import os
import shutil
import sqlite3

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce import SpeechMCEError
from speechmce.archive import indexing
from speechmce.archive.index_file import Codec, opened
from speechmce.archive.phone_network import PhoneMargins, PhoneNetwork
from speechmce.io.audio import read_audio
from tests.spotting.support import RATE
from tests.support import say

pytestmark = pytest.mark.usefixtures("as_english")


@pytest.fixture
def archive(talk, tmp_path, monkeypatch):
    """Two recordings of two chunks each, in the current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(indexing, "CHUNK_SECONDS", 4)
    samples = read_audio(talk[0])[0]
    assert 4 * RATE < len(samples) <= 8 * RATE
    (tmp_path / "talks").mkdir()
    soundfile.write("talks/a.wav", samples, RATE)
    soundfile.write("talks/b.flac", np.roll(samples, len(samples) // 2), RATE)
    return tmp_path / "talks"


@pytest.fixture
def typed(network_model):
    return speechmce.spelled_spotter(network_model, ["five repeat"], fa_per_hour=10)


def assert_alike(found, expected):
    assert expected
    assert [one[:2] for one in found] == [one[:2] for one in expected]
    np.testing.assert_allclose([one[2:] for one in found], [one[2:] for one in expected], atol=0.2)


def test_an_index_stands_for_its_audio_even_when_that_is_gone(archive, typed):
    expected = typed.spot("talks")
    assert speechmce.index("talks", "all.index")[::2] == (2, 2)
    assert_alike(typed.spot(["all.index", "talks/a.wav"]), expected)
    shutil.rmtree(archive)
    assert_alike(typed.spot("all.index"), expected)


def test_the_frames_of_chunks_are_those_of_the_whole(archive, typed, tmp_path):
    speechmce.index("talks/a.wav", "a.index")
    with opened(tmp_path / "a.index") as database:
        codec, rows = Codec.read(database), database.execute("SELECT * FROM chunks").fetchall()
    samples, front_end = read_audio(archive / "a.wav")[0], typed.front_end
    margins = np.vstack([codec.margins(row[2]) for row in rows])
    np.testing.assert_allclose(margins, front_end.extract(samples), atol=0.8)
    frames = np.vstack([codec.frames(row[3]) for row in rows])
    pair = [front_end.network.whitened(own) for own in (frames, front_end.encoder.extract(samples))]
    assert np.corrcoef(pair[0].ravel(), pair[1].ravel())[0, 1] > 0.85


def test_an_example_finds_other_voices_in_audio_and_in_an_index(cli, archive, talk):
    soundfile.write("repeat.wav", np.pad(say("REPEAT", 7, 44_100), 20_000), 44_100)
    assert cli("index", "talks/a.wav", "-o", "a.index")[0] == 0
    starts = [start for label, start, _ in talk[1] if label == "REPEAT"]
    for source in "talks/a.wav", "a.index":
        arguments = (
            "--front-end",
            "encoder",
            "--top",
            2,
            "--format",
            "jsonl",
            "--clips",
            source + "s",
        )
        _, out, err = cli("spot", "--example", "repeat.wav", source, *arguments)
        rows = [json.loads(line) for line in out.splitlines()]
        assert sorted(row["start"] for row in rows) == pytest.approx(starts, abs=0.15), err
        assert {row["file"] for row in rows} == {"talks/a.wav"}
        assert len(os.listdir(f"{source}s/repeat")) == 2  # noqa: PTH208


def test_an_enrolled_spotter_searches_an_index(archive, encoder_spotter):
    def best(source):
        return max(encoder_spotter.spot(source, top=1), key=lambda one: one.score)

    speechmce.index("talks/a.wav", "a.index")
    expected = best("talks/a.wav")
    shutil.rmtree(archive)
    assert_alike([best("a.index")], [expected])


def test_changes_are_noticed(archive, typed, caplog):
    speechmce.index("talks", "all.index")
    assert speechmce.index(archive, "all.index").encoded == 0
    soundfile.write("talks/a.wav", np.zeros(RATE), RATE)
    assert {one.file.name for one in typed.spot("all.index")} == {"b.flac"}
    assert "such as talks/a.wav, have changed" in caplog.text
    shutil.move("talks/b.flac", "talks/c.flac")
    assert speechmce.index("talks/c.flac", "all.index")[::2] == (3, 1)
    summary = speechmce.index("talks", "all.index")
    assert (summary.recordings, summary.encoded, summary.removed) == (2, 1, 1)
    assert_alike(typed.spot("all.index"), typed.spot("talks"))


def test_an_index_moves_with_its_audio(archive, tmp_path):
    speechmce.index("talks", "all.index")
    (tmp_path / "elsewhere").mkdir()
    shutil.move("all.index", "elsewhere")
    assert speechmce.index("talks", "elsewhere/all.index").encoded == 0
    shutil.move("talks", "elsewhere")
    assert speechmce.index("elsewhere/talks", "elsewhere/all.index")[::2] == (2, 0)


def test_an_interrupted_run_resumes(archive, typed, monkeypatch):
    encode, calls = indexing._encode, []

    def failing_once(front_end, chunk):
        calls.append((chunk.entry.path.name, chunk.number))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return encode(front_end, chunk)

    monkeypatch.setattr(indexing, "_encode", failing_once)
    with pytest.raises(KeyboardInterrupt):
        speechmce.index("talks", "all.index", jobs=1)
    assert_alike(typed.spot("all.index"), expected := typed.spot("talks"))
    speechmce.index("talks", "all.index", jobs=1)
    assert calls[2:] == [("a.wav", 1), ("b.flac", 0), ("b.flac", 1)]
    assert_alike(typed.spot("all.index"), expected)


def test_a_cepstral_search_reads_the_audio_that_the_index_lists(archive, hmm_model, caplog):
    speechmce.index("talks", "all.index")
    spotter = speechmce.spelled_spotter(hmm_model, ["five repeat"])
    assert_alike(spotter.spot("all.index"), spotter.spot("talks"))
    assert "the audio that it lists is searched instead" in caplog.text


def test_mistakes_get_a_cure_and_lose_nothing(cli, archive, network_model, tmp_path):
    (archive / "broken.wav").write_text("not audio")
    soundfile.write("talks/tiny.wav", np.ones(3) / 2, RATE)
    (tmp_path / "notes").write_text("mine")
    status, _, err = cli("index", "talks", "-o", "all.index")
    assert (status, "broken.wav" in err, "holds 3 recordings" in err) == (1, True, True), err
    (tmp_path / "cut.index").write_bytes((tmp_path / "all.index").read_bytes()[:5000])
    shutil.copy("all.index", "new.index")
    with sqlite3.connect("new.index") as database:
        database.execute("PRAGMA user_version = 2")
    database.close()
    (archive / "a.wav").unlink()
    search = "spot", network_model, "--word", "go"
    for arguments, cure in [
        (["index", "talks", "-o", "notes"], "is not a speechmce index"),
        (["index", "talks", "-o", "talks/b.flac"], "cannot be an index"),
        (["index", "-", "-o", "all.index"], "not a file of audio"),
        ([*search, "cut.index"], "is damaged"),
        ([*search, "new.index"], "Upgrade speechmce"),
        ([*search, "all.index", "--channel", 1], "--channel does not apply"),
        ([*search, "all.index", "--clips", "clips"], "holds no sound to play"),
        ([*search, "all.index", "-o", "all.index", "--force"], "is also an input"),
    ]:
        status, _, err = cli(*arguments)
        assert (status, cure in err) == (1, True), err
    assert (tmp_path / "notes").read_text() == "mine"


def test_another_encoder_is_refused(network_model):
    arrays = speechmce.Transcriber.load(network_model).extras
    arrays["search/network/probe"] = arrays["search/network/probe"][::-1]
    with pytest.raises(SpeechMCEError, match=r"not trained on the encoder.*--front-end mfcc"):
        PhoneMargins.of(PhoneNetwork.from_arrays(arrays))
