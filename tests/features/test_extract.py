import kaldi_native_fbank as kaldi
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from speechmce import SpeechMCEError
from speechmce.features import PRESETS, FrontEnd, extract, normalise, tables
from speechmce.kernels.endpoints import block_powers
from tests.support import say

SPEECH = say("SEVEN", 0)


def plain_frames(samples, front_end):
    frames = sliding_window_view(32768.0 * samples.astype(float), front_end.window_length)
    frames = frames[:: front_end.shift] - frames[:: front_end.shift].mean(axis=1, keepdims=True)
    before = np.column_stack([frames[:, 0], frames[:, :-1]])
    return (frames - front_end.preemphasis * before) * np.hamming(front_end.window_length)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_kaldi_preset_matches_kaldi(rate):
    speech = say("SEVEN", 0, rate)
    # An empty band would hold nothing but each side's rounding errors.
    samples = np.pad(speech + np.random.default_rng(0).normal(0, 1e-3, len(speech)), (0, 2000))
    options = kaldi.MfccOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq = 0, rate
    peer = kaldi.OnlineMfcc(options)
    peer.accept_waveform(rate, (32768 * samples).tolist())
    peer.input_finished()
    expected = np.array([peer.get_frame(i) for i in range(peer.num_frames_ready)])
    ours = extract(samples, rate, PRESETS["kaldi"].replace(rate=rate))
    np.testing.assert_allclose(ours, expected, atol=5e-3)


@given(st.floats(1, 70), st.floats(1, 30), st.integers(1, 40), st.integers(1200, 4000))
def test_log_mel_matches_numpy(window_ms, shift_ms, bands, length):
    front_end = PRESETS["logmel"].replace(window_ms=window_ms, shift_ms=shift_ms, bands=bands)
    samples = np.random.default_rng(length).normal(0, 0.1, length).astype(np.float32)
    filters = tables.mel_filters(front_end.window_length, 16000, bands, 20, 8000)
    spectra = np.fft.rfft(plain_frames(samples, front_end), 2 * (filters.shape[1] - 1))
    expected = np.log(np.maximum(np.abs(spectra) ** 2 @ filters.T, 1))
    np.testing.assert_allclose(extract(samples, 16000, front_end), expected, atol=5e-3)


@pytest.mark.parametrize(("order", "cepstra"), [(1, 1), (8, 12), (16, 32), (32, 10), (47, 47)])
def test_lpc_cepstra_match_the_all_pole_spectrum(order, cepstra):
    front_end = FrontEnd(kind="lpcc", lpc_order=order, cepstra=cepstra, lifter=0, deltas=0)
    expected = []
    for frame in plain_frames(SPEECH, front_end):
        lags = np.correlate(frame, frame, "full")[len(frame) - 1 :][: order + 1]
        predictor = scipy.linalg.solve_toeplitz(lags[:-1], lags[1:])
        log_power = -2 * np.log(np.abs(np.fft.rfft(np.r_[1, -predictor], 1 << 14)))
        expected.append(np.fft.irfft(log_power)[1 : cepstra + 1])
    np.testing.assert_allclose(extract(SPEECH, 16000, front_end), expected, atol=2e-3)


@pytest.mark.parametrize("kind", ["logmel", "lpcc"])
def test_energy_comes_first(kind):
    front_end = FrontEnd(kind=kind, deltas=0)
    with_energy = extract(SPEECH, 16000, front_end.replace(energy=True))
    frames = sliding_window_view(32768.0 * SPEECH, 400)[::160]
    np.testing.assert_allclose(with_energy[:, 0], np.log(400 * frames.var(axis=1)), rtol=1e-5)
    np.testing.assert_array_equal(with_energy[:, 1:], extract(SPEECH, 16000, front_end))


@pytest.mark.parametrize("reach", [1, 2, 3])
def test_deltas_are_regression_slopes(reach):
    statics, *orders = np.hsplit(extract(SPEECH, 16000, FrontEnd(delta_reach=reach)), 3)
    lags = np.arange(-reach, reach + 1)
    for source, slopes in zip([statics, orders[0]], orders, strict=True):
        windows = sliding_window_view(
            np.pad(source, [(reach, reach), (0, 0)], "edge"), len(lags), 0
        )
        np.testing.assert_allclose(slopes, windows @ lags / (lags @ lags), atol=1e-4)


def test_splicing_sets_neighbours_side_by_side():
    plain = extract(SPEECH, 16000)
    before, middle, after = np.hsplit(extract(SPEECH, 16000, FrontEnd(splice=1)), 3)
    np.testing.assert_array_equal(middle, plain)
    np.testing.assert_array_equal(before, np.vstack([plain[:1], plain[:-1]]))
    np.testing.assert_array_equal(after, np.vstack([plain[1:], plain[-1:]]))


def test_telephone_preset_has_the_papers_shape():
    assert extract(np.tile(SPEECH, 5)[:16000], 16000, PRESETS["telephone"]).shape == (64, 24)


TIMES = np.arange(8000) / 16000
AWKWARD = {
    "silence": 0 * TIMES,
    "offset": 0 * TIMES + 0.5,
    "tone": np.sin(2 * np.pi * 1000 * TIMES),
    "clipped": np.clip(100 * np.sin(2 * np.pi * 220 * TIMES), -1, 1),
    "click": 1.0 * (TIMES[4000] == TIMES),
    "faint": 1e-30 * np.sin(2 * np.pi * 440 * TIMES),
    "one frame": SPEECH[:730],
}


@pytest.mark.parametrize("signal", AWKWARD)
@pytest.mark.parametrize("preset", PRESETS)
def test_awkward_signals_give_finite_features(preset, signal):
    for mode in "none", "global", "utterance", "speaker", "causal":
        for changes in {}, {"trim": True, "level": True, "lpc_order": 40}:
            front_end = PRESETS[preset].replace(normalise=mode, **changes)
            (features,) = normalise([extract(AWKWARD[signal], 16000, front_end)], front_end)
            assert features.shape[1] == front_end.dimensions
            assert np.abs(features).max() < 1e4


@pytest.mark.parametrize("size", [10, 66, 160])
def test_block_powers_match_numpy(size):
    samples = np.random.default_rng(0).normal(0.5, 0.01, 1000).astype(np.float32)
    blocks = samples[: len(samples) // size * size].reshape(-1, size).astype(float)
    np.testing.assert_allclose(block_powers(samples, size), blocks.var(axis=1), rtol=1e-6)


def test_levelling_and_trimming_undo_gain_and_silence():
    front_end = FrontEnd(trim=True, level=True)
    changed = np.pad(0.01 * SPEECH, (5000, 9000))
    np.testing.assert_allclose(
        extract(changed, 16000, front_end), extract(SPEECH, 16000, front_end), atol=0.01
    )


def test_trimming_drops_noise_and_a_distant_click():
    noisy = np.pad(SPEECH, 16000) + np.random.default_rng(0).normal(0, 0.002, len(SPEECH) + 32000)
    noisy[2000:2040] += 0.9
    extra = len(extract(noisy, 16000, FrontEnd(trim=True))) - len(extract(SPEECH, 16000))
    assert 15 <= extra <= 22  # The margin is 10 frames on each side.


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (SPEECH[:100], "less than one frame"),
        (np.zeros((800, 2)), "one channel"),
        (np.zeros(800, np.int16), "floating-point"),
    ],
)
def test_unusable_samples_are_refused(samples, message):
    with pytest.raises(SpeechMCEError, match=message):
        extract(samples, 16000)


@pytest.mark.parametrize(
    "settings",
    [
        {"cepstra": 30},
        {"high_hz": 9000},
        {"shift_ms": 0},
        {"kind": "plp"},
        {"rate": 1000, "window_ms": 2},
    ],
)
def test_impossible_front_ends_are_refused(settings):
    with pytest.raises(SpeechMCEError):
        FrontEnd(**settings)
