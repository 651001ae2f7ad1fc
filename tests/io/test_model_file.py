import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from speechmce import Recognizer, SpeechMCEError
from speechmce.io.model_file import reading_model, write_model
from speechmce.io.outputs.atomic import replacing
from speechmce.io.outputs.naming import mirrored


def test_equal_stems_do_not_collide():
    sources = [Path("in", name) for name in ("x/a.wav", "y/a.wav", "y/a.flac", "y/b.1.wav")]
    names = [path.as_posix() for path in mirrored(sources, Path("out"), ".npy")]
    assert names == ["out/x/a.npy", "out/y/a.wav.npy", "out/y/a.flac.npy", "out/y/b.1.npy"]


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
