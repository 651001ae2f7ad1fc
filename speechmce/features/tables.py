"""The windows, filter banks and transforms that a front end's kernels read."""

import functools

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.front_end import FrontEnd
from speechmce.kernels.fft import plan_fft
from speechmce.kernels.mel import MelPlan
from speechmce.kernels.tile import TILE

# Kaldi's and HTK's features are of 16-bit samples, and `FrontEnd.floor` is on that scale.
FULL_SCALE = 32768.0


@functools.lru_cache
def window(front_end: FrontEnd) -> Floats:
    length = front_end.window_length
    if front_end.window == "hamming":
        return np.hamming(length).astype(np.float32)
    return (np.hanning(length) ** (0.85 if front_end.window == "povey" else 1)).astype(np.float32)


def fft_size(front_end: FrontEnd) -> int:
    return 1 << (front_end.window_length - 1).bit_length()


def mel_filters(front_end: FrontEnd) -> Floats:
    """Triangles of height 1 on the mel scale, as (bands, bins). These are Kaldi's and HTK's."""
    hertz = np.fft.rfftfreq(fft_size(front_end), 1 / front_end.rate)
    bins, low, high = (np.log1p(f / 700) for f in (hertz, front_end.low_hz, front_end.top_hz))
    corners, spacing = np.linspace(low, high, front_end.bands + 2, retstep=True)
    return np.maximum(0, 1 - np.abs(bins - corners[1:-1, None]) / spacing)


def _lifter(indices: np.ndarray, length: float) -> Floats:
    """Juang's raised sine, which evens out the sizes of the cepstra."""
    return 1 + length / 2 * np.sin(np.pi * indices / length) if length else np.ones(len(indices))


@functools.lru_cache
def lpc_lifter(front_end: FrontEnd) -> Floats:
    return _lifter(np.arange(1, front_end.cepstra + 1), front_end.lifter)


def _liftered_dct(front_end: FrontEnd) -> Floats:
    orders, bands = np.arange(front_end.cepstra), front_end.bands
    basis = np.cos(np.pi / bands * np.outer(orders, np.arange(bands) + 0.5))
    norms = np.sqrt(np.where(orders == 0, 1, 2) / bands)
    return basis * (norms * _lifter(orders, front_end.lifter))[:, None]


@functools.lru_cache
def mel_plan(front_end: FrontEnd) -> MelPlan:
    filters, fft = mel_filters(front_end), plan_fft(fft_size(front_end))
    used = filters > 0
    # No filter reaches bin 0, so it serves as a tap of no weight to make a count even.
    used[:, 0] = used[:, 1:].sum(axis=1) % 2
    projection = _liftered_dct(front_end) if front_end.kind == "mfcc" else np.eye(front_end.bands)
    return MelPlan(
        fft,
        filters[used].astype(np.float32),
        fft.rows[used.nonzero()[1]],
        np.append(0, used.sum(axis=1).cumsum()),
        np.pad(projection, [(0, -len(projection) % TILE), (0, 0)]).astype(np.float32),
    )
