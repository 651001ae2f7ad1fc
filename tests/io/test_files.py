import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from speechmce import Recognizer, SpeechMCEError
from speechmce.io.atomic import replacing
from speechmce.io.audio import find_audio, read_audio
from speechmce.io.clips import read_clips
from speechmce.io.marks import Mark, read_ctm
from speechmce.io.model_file import reading_model, write_model
from speechmce.io.naming import mirrored


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_channels_are_mixed(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile([0.5, 0.0], (100, 1)), 8000)
    samples, rate = read_audio(tmp_path / "a.wav", 10, 30)
    assert (samples.tolist(), rate) == ([0.25] * 20, 8000)


def test_nan_samples_are_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.full(100, np.nan), 8000, "FLOAT")
    with pytest.raises(SpeechMCEError, match=r"a\.wav.*NaN"):
        read_audio(tmp_path / "a.wav")


def test_search_skips_stray_files_and_link_loops(tmp_path):
    touch(tmp_path, "b/c.WAV", "a.flac", "._a.wav", ".DS_Store", "notes.txt", "__MACOSX/d.wav")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert find_audio(tmp_path) == [tmp_path / "a.flac", tmp_path / "b/c.WAV"]


def test_folders_give_labels_and_speakers(tmp_path):
    touch(tmp_path, "cafe\u0301/1.wav", "no/ann/1.wav", "README.txt")
    assert [clip[1:3] for clip in read_clips(tmp_path)] == [("caf\u00e9", None), ("no", "ann")]


def test_equal_stems_do_not_collide():
    sources = [Path("in", name) for name in ("x/a.wav", "y/a.wav", "y/a.flac", "y/b.1.wav")]
    names = [path.as_posix() for path in mirrored(sources, Path("out"), ".npy")]
    assert names == ["out/x/a.npy", "out/y/a.wav.npy", "out/y/a.flac.npy", "out/y/b.1.npy"]


def test_ctm_as_people_save_it(tmp_path):
    (tmp_path / "a.ctm").write_bytes("\ufeff;; note\r\n\r\nu\t1  0.5 0.25 é 0.9\r\n".encode())
    assert read_ctm(tmp_path / "a.ctm") == [Mark("u", 0.5, 0.75, "é")]


def test_every_bad_ctm_line_is_named(tmp_path):
    (tmp_path / "a.ctm").write_text("u 1 0,5 1 A\nu 1 0 1 B\nu 1 2 nan C\nu 1\n")
    with pytest.raises(SpeechMCEError, match=r"(?s)3 faults.*line 1.*line 3.*line 4"):
        read_ctm(tmp_path / "a.ctm")


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file(tmp_path, fault):
    def write():
        with replacing(tmp_path / "model") as file:
            file.write(b"new")
            raise fault

    (tmp_path / "model").write_text("old")
    with pytest.raises((KeyboardInterrupt, SpeechMCEError)):
        write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_model_is_plain_numpy_and_json(words_model):
    with np.load(words_model, allow_pickle=False) as archive:
        assert json.loads(archive["metadata"].tobytes())["labels"] == ["GO", "SEVEN", "STOP"]


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    write_model(tmp_path / "m", {"format": 2}, {})
    with pytest.raises(SpeechMCEError, match="Upgrade"):
        Recognizer.load(tmp_path / "m")


def test_damaged_models_are_refused(words_model, tmp_path):
    whole, path = words_model.read_bytes(), tmp_path / "damaged.model"
    for content in b"", b"text", whole[:-100], whole[:5000] + b"oops" + whole[5004:]:
        path.write_bytes(content)
        with pytest.raises(SpeechMCEError, match=r"damaged\.model.*damaged"):
            Recognizer.load(path)


def test_inconsistent_and_pickled_models_are_refused(words_model, tmp_path):
    with reading_model(words_model) as (metadata, arrays):
        write_model(tmp_path / "m", metadata | {"labels": ["one"]}, arrays)
    with pytest.raises(SpeechMCEError, match="labels"):
        Recognizer.load(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m", "a") as archive, archive.open("code.npy", "w") as file:
        np.save(file, np.array([print], object))
    with pytest.raises(SpeechMCEError, match="OBJECT"):
        Recognizer.load(tmp_path / "m")
