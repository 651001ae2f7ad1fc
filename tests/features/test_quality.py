import numpy as np
import pytest
import soundfile
import soxr

from speechmce.features import Augmentation, FrontEnd
from speechmce.features.augment import band_pass, clip_peaks
from speechmce.features.quality import clipped_share, effective_rate, quality_notes, training_rate
from speechmce.features.reading import checking_band, read_clip
from speechmce.io.clips import Clip

NOISE = np.random.default_rng(0).laplace(0, 0.03, 16_000).astype(np.float32)


def upsampled(rate=16_000):
    return soxr.resample(soxr.resample(NOISE, 16_000, 8000), 8000, rate)


def saved(path, samples, rate=16_000):
    soundfile.write(path, samples, rate)
    return path


def test_clipping_cuts_at_the_stated_level():
    assert np.abs(clip_peaks(NOISE, 12)).max() == pytest.approx(np.abs(NOISE).max() / 4, rel=0.01)


def test_a_telephone_keeps_only_its_band():
    pair = np.stack([NOISE, band_pass(NOISE, 16_000, 300, 3700)])
    before, after = np.abs(np.fft.rfft(pair * np.hanning(16_000)))
    bands = slice(5, 35), slice(900, 3300), slice(3800, None)
    kept = [after[band].sum() / before[band].sum() for band in bands]
    assert kept == pytest.approx([0, 1, 0], abs=0.03)


def test_the_stated_shares_of_copies_are_clipped_or_narrowed():
    def copies(**shares):
        augmentation = Augmentation(copies=1, speed=0, clipping_db=(9, 12), **shares)
        random = np.random.default_rng(0)
        return [augmentation.apply(NOISE[:4000], 16_000, 1, random) for _ in range(200)]

    assert 45 < sum(clipped_share(one) > 0 for one in copies(clipping=0.3)) < 75
    assert 45 < sum(effective_rate(one, 16_000) == 8000 for one in copies(telephone=0.3)) < 75


@pytest.mark.parametrize("rate", [11_025, 16_000, 44_100])
def test_notes_name_what_was_lost(rate, tmp_path):
    wide = soxr.resample(NOISE, 16_000, rate)
    assert quality_notes(saved(tmp_path / "a.wav", wide, rate)) == []
    (note,) = quality_notes(saved(tmp_path / "b.wav", wide.clip(-0.08, 0.08), rate))
    assert "b.wav is clipped" in note
    (note,) = quality_notes(saved(tmp_path / "c.wav", upsampled(rate), rate))
    assert "c.wav is band-limited" in note


@pytest.mark.parametrize("samples", [np.zeros(9000), np.zeros(1), np.zeros(0)])
def test_silence_has_lost_nothing(samples):
    assert (effective_rate(samples, 16_000), clipped_share(samples)) == (16_000, 0)


def test_upsampled_audio_gets_the_warning_of_an_8_khz_file(tmp_path, caplog):
    read_clip(Clip(saved(tmp_path / "wide.wav", NOISE)), FrontEnd())
    read_clip(Clip(path := saved(tmp_path / "a.wav", upsampled())), FrontEnd(rate=8000))
    assert not caplog.text
    read_clip(Clip(path), FrontEnd())
    assert caplog.text.count("reaches only 4000 Hz") == 1
    blocks = np.split(np.tile(upsampled(), 12), 120)
    passed = list(checking_band(blocks, tmp_path / "live" / "a", 16_000, FrontEnd()))
    np.testing.assert_array_equal(passed, blocks)
    assert caplog.text.count("reaches only 4000 Hz") == 2


def test_a_label_of_upsampled_clips_lowers_the_training_rate(tmp_path):
    wide, narrow = saved(tmp_path / "a.wav", NOISE), saved(tmp_path / "b.wav", upsampled())
    clips = [Clip(wide, "yes")] * 3
    assert training_rate([*clips, Clip(narrow, "no")]) == 8000
    assert training_rate([*clips, Clip(narrow, "yes")]) == 16_000
    assert training_rate([*clips, Clip(narrow, "no")], by_label=False) == 16_000
