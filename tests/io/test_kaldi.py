"""Kaldi's ranges, archives of audio and empty transcripts."""

import io

import numpy as np
import pytest
import soundfile

from speechmce import SpeechMCEError, read_data
from speechmce.io.audio import read_audio
from speechmce.io.feature_files import feature_shape, read_features

FRAMES = np.arange(20, dtype=np.float32).reshape(5, 4)


@pytest.fixture
def entry(tmp_path):
    pytest.importorskip("kaldi_native_io")
    rows = "\n".join(" ".join(map(str, row)) for row in FRAMES)
    (tmp_path / "feats.ark").write_text(f"u1 [\n{rows} ]\n")
    (tmp_path / "one.mat").write_text(f"[\n{rows} ]\n")

    def listed(location):
        (tmp_path / "feats.scp").write_text(f"u1 {location}\n")
        return tmp_path / "feats.scp/u1"

    return listed


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("feats.ark:3[0:1]", FRAMES[:2]),
        ("feats.ark:3[1:3,2:2]", FRAMES[1:4, 2:3]),
        ("feats.ark:3[:,0:1]", FRAMES[:, :2]),
        ("feats.ark:3[,1:3]", FRAMES[:, 1:]),
        ("feats.ark:3[3:7]", FRAMES[3:]),
        ("one.mat", FRAMES),
    ],
)
def test_a_range_includes_both_of_its_ends(entry, location, expected):
    assert feature_shape(entry(location))[:2] == expected.shape
    np.testing.assert_array_equal(read_features(entry(location)), expected)


@pytest.mark.parametrize("span", ["3:8", "5:5", "2:1", "0:1,0:4", "0-1"])
def test_a_range_outside_its_matrix_is_refused(entry, span):
    with pytest.raises(SpeechMCEError, match=r"counted from 0|some of its rows"):
        read_features(entry(f"feats.ark:3[{span}]"))


def test_audio_in_an_archive_and_a_transcript_with_no_words(tmp_path):
    archive, lines = b"", []
    sounds = {"u1": np.arange(800, dtype=np.int16), "u2": -np.arange(900, dtype=np.int16)}
    for key, samples in sounds.items():
        soundfile.write(wave := io.BytesIO(), samples, 8000, format="WAV")
        lines.append(f"{key} wav.ark:{len(archive) + 3}\n")
        archive += f"{key} ".encode() + wave.getvalue()
    (tmp_path / "wav.ark").write_bytes(archive)
    (tmp_path / "wav.scp").write_text("".join(lines))
    (tmp_path / "text").write_text("u1 go on\nu2\n")
    clips = read_data(tmp_path).clips
    assert [(clip.path.stem, clip.label) for clip in clips] == [("u1", "go on"), ("u2", "")]
    for clip, samples in zip(clips, sounds.values(), strict=True):
        np.testing.assert_array_equal(read_audio(clip.path)[0] * 32768, samples)
    (tmp_path / "wav.ark").write_bytes(archive[:-10])
    with pytest.raises(SpeechMCEError, match=r"line 2: .* has no whole WAV file at byte"):
        read_data(tmp_path)
