import numpy as np
import pytest

from speechmce.features import Augmentation
from speechmce.features.augment import add_noise, change_speed, reverberate

TONE = np.sin(2 * np.pi * 1000 * np.arange(16000) / 16000).astype(np.float32)


def test_speed_scales_length_and_frequency():
    faster = change_speed(TONE, 1.25)
    assert len(faster) == 12800
    assert np.abs(np.fft.rfft(faster, 16000)).argmax() == 1250


def test_noise_lies_at_the_stated_level():
    noise = add_noise(TONE, 16000, 20, np.random.default_rng(0)) - TONE
    assert 20 * np.log10(TONE.std() / noise.std()) == pytest.approx(20, abs=0.1)


def test_reverberation_falls_by_60_db_in_the_stated_time():
    click = np.eye(1, 16000, dtype=np.float32)[0]
    echo = reverberate(click, 16000, 0.5, np.random.default_rng(0))
    assert 20 * np.log10(echo[1:801].std() / echo[4001:4801].std()) == pytest.approx(30, abs=2)


def test_copies_spread_over_the_speeds():
    augment, random = Augmentation(copies=4, speed=0.2), np.random.default_rng(0)
    speeds = [len(TONE) / len(augment.apply(TONE, 16000, copy, random)) for copy in range(5)]
    np.testing.assert_allclose(speeds, [1, 0.9, 1.1, 0.8, 1.2], rtol=1e-3)


def test_an_echo_is_the_same_while_a_profiler_holds_a_spectrum(monkeypatch):
    samples, held, rfft = np.random.default_rng(0).random(80_000, np.float32), [], np.fft.rfft
    expected = reverberate(samples, 16_000, 0.3, np.random.default_rng(1))

    def holding(*arguments):
        spectrum = rfft(*arguments)
        held[:] = held or [spectrum]
        return spectrum

    monkeypatch.setattr(np.fft, "rfft", holding)
    found = reverberate(samples, 16_000, 0.3, np.random.default_rng(1))
    np.testing.assert_array_equal(found, expected)
