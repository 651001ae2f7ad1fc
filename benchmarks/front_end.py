"""Mel and LPC cepstra, through `extract`."""

from collections.abc import Iterator
from functools import partial

import librosa
import numpy as np
import scipy.fft
import scipy.signal
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.harness import Row, compare
from benchmarks.support.peers import librosa_mfcc
from speechmce.arrays import Floats
from speechmce.features import FrontEnd, extract, tables
from speechmce.features.cepstra import FULL_SCALE

RATE = 16_000
# The peers leave these steps out. Ours does the same arithmetic whatever the coefficients.
PLAIN = FrontEnd(preemphasis=0, remove_dc=False, lifter=0, deltas=1)
FILTERS = tables.mel_filters(
    PLAIN.window_length, PLAIN.rate, PLAIN.bands, PLAIN.low_hz, PLAIN.top_hz
).astype(np.float32)
WINDOW = tables.window(PLAIN.window, PLAIN.window_length)


def _vowel_like(seconds: float) -> Floats:
    noise = np.random.default_rng(0).normal(0, 0.02, int(seconds * RATE))
    return scipy.signal.lfilter([1], [1, -1.3, 0.8], noise).astype(np.float32)


def _frames(samples: Floats) -> Floats:
    return sliding_window_view(samples, len(WINDOW))[:: PLAIN.shift]


def _numpy_mfcc(samples: Floats) -> Floats:
    spectra = scipy.fft.rfft(_frames(samples) * (WINDOW * FULL_SCALE), 512)
    bands = (spectra.real**2 + spectra.imag**2) @ FILTERS.T
    cepstra = scipy.fft.dct(np.log(bands), norm="ortho")[:, :13]
    edged = np.pad(cepstra, [(2, 2), (0, 0)], "edge")
    return np.hstack([cepstra, (edged[3:-1] - edged[1:-3] + 2 * (edged[4:] - edged[:-4])) / 10])


def _librosa_lpcc(samples: Floats, order: int) -> Floats:
    """librosa's LPC is Burg's, which comes near the autocorrelation method on windowed frames."""
    frames = (_frames(samples) * WINDOW).astype(np.float64)
    # Frame by frame is librosa's faster way: its batched call does not stay in the cache.
    predictor = -np.array([librosa.lpc(frame, order=order) for frame in frames])
    cepstra = predictor.copy()
    for n in range(2, order + 1):
        cepstra[:, n] += (cepstra[:, 1:n] * predictor[:, n - 1 : 0 : -1]) @ np.arange(1, n) / n
    return cepstra[:, 1:]


def rows() -> Iterator[Row]:
    # Only the long signal has targets of its own. A short one must not be slower than its peer.
    for seconds, label in (60, "60 s"), (0.5, "0.5 s"):
        samples, long = _vowel_like(seconds), seconds > 1
        ours = partial(extract, samples, RATE, PLAIN)
        name = f"mel cepstra + deltas, {label}"
        yield compare(
            name, "librosa", 10 if long else 1, ours, partial(librosa_mfcc, samples, RATE), 0.05
        )
        yield compare(
            name, "batched numpy", 3 if long else 1, ours, partial(_numpy_mfcc, samples), 2e-3
        )
    samples = _vowel_like(20)
    for rate in 8000, 48_000:
        ours = partial(extract, samples, rate, PLAIN.replace(rate=rate))
        theirs = partial(librosa_mfcc, samples, rate)
        yield compare(f"mel cepstra + deltas, {rate // 1000} kHz", "librosa", 1, ours, theirs, 0.1)
    for order in 12, 32:
        front_end = PLAIN.replace(kind="lpcc", lpc_order=order, cepstra=order, deltas=0)
        ours = partial(extract, samples, RATE, front_end)
        theirs = partial(_librosa_lpcc, samples, order)
        yield compare(f"LPC cepstra, order {order}, 20 s", "librosa", 30, ours, theirs, 0.05)
