"""Other projects' files, read where `$SPEECHMCE_SAMPLES` holds them."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from speechmce import SpeechMCEError, check, read_data
from speechmce.io.audio import read_audio
from speechmce.io.feature_files import feature_shape, read_features
from speechmce.io.marks.timelines import read_marks
from speechmce.io.paths import find_audio

ROOT = Path(os.environ.get("SPEECHMCE_SAMPLES", "absent"))
pytestmark = pytest.mark.skipif(not ROOT.is_dir(), reason="$SPEECHMCE_SAMPLES is not set")


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_wav_matches_scipy():
    from scipy.io import wavfile

    paths = [path for path in ROOT.glob("*/*.wav") if "ulaw" not in path.name]
    assert len(paths) > 8
    for path in paths:
        rate, stored = wavfile.read(path)
        scale = 1 if stored.dtype.kind == "f" else 2.0 ** (8 * stored.itemsize - 1)
        expected = (stored / scale - (stored.dtype.kind == "u")).reshape(len(stored), -1)
        samples, own_rate = read_audio(path)
        assert own_rate == rate
        np.testing.assert_allclose(samples, expected.mean(axis=1), atol=1e-6)


def test_sphere_matches_wav(tmp_path):
    shutil.copy(ROOT / "audio/123_1pcle_shn.sph", shorten := tmp_path / "SA1.WAV")
    pairs = (shorten, "123_1pcle.wav"), (ROOT / "audio/stereo.sph#2", "stereo.wav#2")
    for sphere, wav in pairs:
        np.testing.assert_array_equal(read_audio(sphere)[0], read_audio(ROOT / "audio" / wav)[0])
    shorten.write_bytes(shorten.read_bytes()[:20_000])
    with pytest.raises(SpeechMCEError, match="truncated"):
        read_audio(shorten)


def test_mu_law():
    wide, narrow = (read_audio(ROOT / f"audio/arctic_a0001{s}.sph")[0] for s in ("", "_ulaw"))
    assert np.corrcoef(wide[::2], narrow)[0, 1] > 0.95
    assert len(read_audio(ROOT / "audio/test-8000Hz-le-1ch-1byte-ulaw.wav")[0]) == 9


@pytest.mark.parametrize(
    ("name", "count", "second"),
    [
        ("labels/arctic_a0001.phn", 38, (0.062, 0.1807, "pau")),
        ("labels/arctic_a0001.wrd", 8, (0.6182, 0.7682, "of")),
        ("labels/arctic_a0009_phone.lab", 40, (0.13, 0.205, "hh")),
        ("labels/basic.ctm", 22, (2.0, 2.2, "WILL")),
        ("labels/generic-1.rttm", 9, (101.0, 101.4, "U")),
        ("labels/spinetail.txt", 18, (0.5069, 3.0415, "CRER")),
        ("labels/supervision.ctm", 5, (0.18, 0.2, "of")),
        ("labels/supervision_with_scores.ctm", 5, (0.18, 0.2, "of")),
        ("nist-kws/test5.rttm", 60, (1.0, 2.0, "sure")),
        ("textgrid/bobby_phones.TextGrid", 13, (0.0844, 0.2329, "AA1")),
        ("textgrid/bobby_phones_elan.TextGrid", 13, (0.0844, 0.2329, "AA1")),
        ("textgrid/bobby_words_with_newlines.TextGrid", 4, (0.4116, 0.6577, "RIPPED\nVerb")),
        ("textgrid/mary.TextGrid", 4, (0.6755, 0.9839, "rolled")),
        ("textgrid/mary_longfile.TextGrid", 4, (0.6755, 0.9839, "rolled")),
    ],
)
def test_time_marks(name, count, second):
    spans = read_marks(ROOT / name)
    assert len(spans) == count
    assert spans[1][1:4] == pytest.approx(second, abs=1e-4)


def test_features():
    assert feature_shape(ROOT / "features/file.htk") == (623, 39, 100_000)
    assert read_features(ROOT / "features/file.htk")[0, 0] == pytest.approx(-11.1758, abs=1e-4)
    folder = ROOT / "kaldi-data"
    counts = [int(line.split()[1]) for line in (folder / "utt2num_frames").read_text().splitlines()]
    for table in folder / "feats.scp", *folder.glob("data/*"):
        assert [read_features(path).shape for path in find_audio(table)] == [
            (n, 13) for n in counts
        ]


def test_a_kaldi_directory():
    found = check(ROOT / "kaldi-data/feats.scp")
    assert (found["clips"], found["speakers"], found["faults"]) == (3, 3, [])
    with pytest.raises(SpeechMCEError, match="--run-commands"):
        read_data(ROOT / "kaldi-data")
