"""The windows, filter banks and transforms that a front end's kernels read."""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.fft import plan_fft
from speechmce.kernels.mel import MelPlan
from speechmce.kernels.tile import TILE


def window(name: str, length: int) -> Floats:
    if name == "hamming":
        return np.hamming(length).astype(np.float32)
    return (np.hanning(length) ** (0.85 if name == "povey" else 1)).astype(np.float32)


def mel_filters(window_length: int, rate: int, bands: int, low_hz: float, high_hz: float) -> Floats:
    """Triangles of height 1 on the mel scale, as (bands, bins). These are Kaldi's and HTK's."""
    hertz = np.fft.rfftfreq(1 << (window_length - 1).bit_length(), 1 / rate)
    bins, low, high = (np.log1p(f / 700) for f in (hertz, low_hz, high_hz))
    corners, spacing = np.linspace(low, high, bands + 2, retstep=True)
    return np.maximum(0, 1 - np.abs(bins - corners[1:-1, None]) / spacing)


def lifter(orders: Ints, length: float) -> Floats:
    """Juang's raised sine, which evens out the sizes of the cepstra."""
    return 1 + length / 2 * np.sin(np.pi * orders / length) if length else np.ones(len(orders))


def dct(cepstra: int, bands: int) -> Floats:
    """The orthonormal DCT-II, as (cepstra, bands)."""
    orders = np.arange(cepstra)[:, None]
    basis = np.cos(np.pi / bands * orders * (np.arange(bands) + 0.5))
    return basis * np.sqrt(np.where(orders == 0, 1, 2) / bands)


def mel_plan(filters: Floats, projection: Floats) -> MelPlan:
    """`projection` takes the log bands to the features, as (features, bands)."""
    fft, used = plan_fft(2 * (filters.shape[1] - 1)), filters > 0
    # No filter reaches bin 0, so it serves as a tap of no weight to make a count even.
    used[:, 0] = used[:, 1:].sum(axis=1) % 2
    return MelPlan(
        fft,
        filters[used].astype(np.float32),
        fft.rows[used.nonzero()[1]],
        np.append(0, used.sum(axis=1).cumsum()),
        np.pad(projection, [(0, -len(projection) % TILE), (0, 0)]).astype(np.float32),
    )
