import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import speechmce
from speechmce import SpeechMCEError
from speechmce.io import kaldi_archives
from speechmce.io.feature_files import feature_shape, read_features, write_features
from speechmce.io.paths import find_audio
from tests.support import write_words

MATRICES = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e6, 1e6, width=32)
)


@pytest.mark.parametrize("suffix", [".npy", ".htk"])
@given(frames=MATRICES)
def test_a_file_reads_back(suffix, frames, tmp_path_factory):
    path = tmp_path_factory.mktemp("features") / f"a{suffix}"
    write_features(path, [frames], 100_000)
    assert feature_shape(path) == (*frames.shape, 100_000)
    np.testing.assert_array_equal(read_features(path), frames)
    np.testing.assert_array_equal(read_features(path, 1, 3), frames[1:3])


@given(table=st.dictionaries(st.text("abZ_é-", min_size=1), MATRICES, min_size=1, max_size=4))
def test_an_archive_reads_back(table, tmp_path_factory):
    archive = tmp_path_factory.mktemp("a b") / "feats.ark"
    kaldi_archives.write_matrices(archive, table.items())
    for source, order in (archive, list), (archive.with_suffix(".scp"), sorted):
        assert [path.name for path in find_audio(source)] == order(table)
        for path in find_audio(source):
            np.testing.assert_array_equal(read_features(path), table[path.name])


@pytest.mark.parametrize(
    "kind", ["text", "double", "kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"]
)
def test_every_kind_of_kaldi_matrix(kind, tmp_path):
    import kaldi_native_io as kaldi

    frames = np.random.default_rng(0).random((20, 3), np.float32)
    writers = {"text": kaldi.FloatMatrixWriter, "double": kaldi.DoubleMatrixWriter}
    where = f"ark{',t' * (kind == 'text')}:{tmp_path / 'a.ark'}"
    with writers.get(kind, kaldi.CompressedMatrixWriter)(where) as writer:
        method = [] if kind in writers else [getattr(kaldi.CompressionMethod, kind)]
        for key in "uv":
            writer.write(key, frames.astype(float) if kind == "double" else frames, *method)
    assert feature_shape(tmp_path / "a.ark/v")[:2] == (20, 3)
    np.testing.assert_allclose(read_features(tmp_path / "a.ark/v"), frames, atol=0.01)


def test_compressed_htk(tmp_path):
    scaling, rows = np.array([[2, 4], [1, 0]], ">f4"), np.array([[3, 8], [5, -4]], ">i2")
    header = struct.pack(">iihH", 6, 200_000, 4, 0o12006)
    (tmp_path / "a.mfc").write_bytes(header + scaling.tobytes() + rows.tobytes() + b"ck")
    assert feature_shape(tmp_path / "a.mfc") == (2, 2, 200_000)
    assert read_features(tmp_path / "a.mfc").tolist() == [[2, 2], [3, -1]]


@pytest.mark.parametrize("name", ["a.npy", "a.htk", "a.ark"])
def test_truncated_and_nan_files_are_named(name, tmp_path):
    def save(frames):
        if name == "a.ark":
            kaldi_archives.write_matrices(tmp_path / name, [("u", frames)])
        else:
            write_features(tmp_path / name, [frames], 100_000)

    save(np.full((9, 4), np.nan, np.float32))
    with pytest.raises(SpeechMCEError, match=f"{name}.*NaN"):
        read_features(*find_audio(tmp_path / name))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-16])
    with pytest.raises(SpeechMCEError, match=name):
        read_features(*find_audio(tmp_path / name))


def test_tables_and_arrays_run_no_code(tmp_path):
    (tmp_path / "feats.scp").write_text(f"u touch {tmp_path / 'ran'} |\n")
    with pytest.raises(SpeechMCEError, match="line 1"):
        find_audio(tmp_path / "feats.scp")
    assert not (tmp_path / "ran").exists()
    (tmp_path / "feats.scp").write_text(f"u {'x' * 300}:5\n")
    with pytest.raises(SpeechMCEError, match="no file"):
        find_audio(tmp_path / "feats.scp")
    np.save(tmp_path / "a.npy", np.array([[print]], object))
    with pytest.raises(SpeechMCEError, match="not a NumPy array of numbers"):
        read_features(tmp_path / "a.npy")


def test_conversion_keeps_values_and_spacing(cli, training_clips, tmp_path):
    assert cli("features", training_clips, "-o", tmp_path / "a", "--set", "shift_ms=20")[0] == 0
    assert cli("features", tmp_path / "a", "-o", tmp_path / "b", "--format", "htk")[0] == 0
    assert cli("features", tmp_path / "b", "-o", tmp_path / "c/feats.ark")[0] == 0
    entry = tmp_path / "c/feats.scp/GO-1"
    np.testing.assert_array_equal(read_features(entry), np.load(tmp_path / "a/GO/1.npy"))
    assert feature_shape(entry).shift == 200_000
    assert "would be lost" in cli("features", tmp_path / "a", "-o", tmp_path / "a")[2]
    assert "another spacing" in cli("features", training_clips, "-o", tmp_path / "a")[2]


def test_features_train_and_are_recognised_like_audio(tmp_path):
    for part, voices in ("train", range(6)), ("test", range(6, 8)):
        audio = write_words(tmp_path / f"{part}-audio", voices)
        speechmce.extract_files(audio, tmp_path / part)
    speechmce.train(tmp_path / "train").save(tmp_path / "model")
    recognizer = speechmce.Recognizer.load(tmp_path / "model")
    assert not recognizer.front_end.takes_audio
    assert recognizer.evaluate(tmp_path / "test").error_percent < 20
    with pytest.raises(SpeechMCEError, match="features"):
        recognizer.recognize(tmp_path / "test-audio")
