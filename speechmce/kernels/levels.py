"""Cepstra that do not depend on the level or the microphone, from a short window of log bands."""

import math

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.jit import kernel
from speechmce.kernels.lane_math import round_up
from speechmce.kernels.lanes import LANES, broadcast, load, maximum, store


@kernel
def nearby_peaks(bands: Floats, past: int, ahead: int, fading: float) -> tuple[Floats, Floats]:
    """The strongest band of each frame, and of those from `past` before it to `ahead` after.

    A band counts `fading` less for each frame that it lies in the past.
    """
    length = len(bands)
    loudest = np.full(past + round_up(length, LANES) + ahead, -math.inf, np.float32)
    for t in range(length):
        best = bands[t, 0]
        for band in range(1, bands.shape[1]):
            best = max(best, bands[t, band])
        loudest[past + t] = best
    peaks = np.empty(round_up(length, LANES), np.float32)
    for t in range(0, length, LANES):
        peak = broadcast(-math.inf)
        for lag in range(past + ahead + 1):
            peak = maximum(peak, load(loudest, t + lag) - fading * max(past - lag, 0))
        store(peak, peaks, t)
    return loudest[past : past + length], peaks[:length]


@kernel
def floored_cepstra(bands: Floats, floors: Floats, basis: Floats, width: int, out: Floats) -> None:
    """Fill `width` columns of `out` with `max(bands, floors) @ basis`, which is padded to lanes."""
    row = np.empty(basis.shape[1], np.float32)
    for t in range(len(bands)):
        for first in range(0, width, LANES):
            total = broadcast(0)
            for band in range(bands.shape[1]):
                total += load(basis, band, first) * max(bands[t, band], floors[t])
            store(total, row, first)
        for column in range(width):
            out[t, column] = row[column]


@kernel
def centre_cepstra(features: Floats, width: int, weights: Floats, past: int, prior: float) -> None:
    """From columns 1 to `width`, take their weighted mean over each frame and `past` before it.

    The mean is drawn to zero as if by `prior` more frames. Each sum is made afresh, so that it
    does not depend on where `features` begins.
    """
    terms = np.zeros((past + len(features), round_up(width, LANES)), np.float32)
    for t in range(len(features)):
        terms[past + t, 0] = weights[t]
        for column in range(1, width):
            terms[past + t, column] = weights[t] * features[t, column]
    sums = np.empty(terms.shape[1], np.float32)
    for t in range(len(features)):
        for first in range(0, width, LANES):
            total = broadcast(0)
            for lag in range(past + 1):
                total += load(terms, t + lag, first)
            store(total, sums, first)
        scale = np.float32(1 / (sums[0] + prior))
        for column in range(1, width):
            features[t, column] -= scale * sums[column]
