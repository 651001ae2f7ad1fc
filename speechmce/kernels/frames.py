"""Frame-by-frame arithmetic on feature matrices: deltas, moments, levels and normalisation."""

import math

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import kernel
from speechmce.kernels.lane_math import round_up
from speechmce.kernels.lanes import LANES, at, broadcast, load, maximum, store

_FRAMES_AT_ONCE = 128


@kernel
def fill_deltas(features: Floats, width: int, reach: int) -> None:
    """Fill each later group of `width` columns with the regression slope of the group before.

    The slope is fitted over ±`reach` frames, and the edge frames repeat.
    """
    length, size = len(features), _FRAMES_AT_ONCE * width
    scale = np.float32(3 / (reach * (reach + 1) * (2 * reach + 1)))
    # With the columns copied end to end, each lag is one long loop.
    values, slopes = np.empty(size + 2 * reach * width, np.float32), np.empty(size, np.float32)
    for source in range(0, features.shape[1] - width, width):
        for first in range(0, length, _FRAMES_AT_ONCE):
            count = min(_FRAMES_AT_ONCE, length - first)
            for t in range(count + 2 * reach):
                row = min(max(first + t - reach, 0), length - 1)
                for d in range(width):
                    values[np.uintp(t * width + d)] = at(features, row, source + d)
            for lag in range(1, reach + 1):
                ahead, behind = values[(reach + lag) * width :], values[(reach - lag) * width :]
                weight = np.float32(lag) * scale
                for i in range(count * width):
                    term = weight * (ahead[i] - behind[i])
                    slopes[i] = term if lag == 1 else slopes[i] + term
            for t in range(count):
                for d in range(width):
                    place = np.uintp(first + t), np.uintp(source + width + d)
                    features[place] = at(slopes, t * width + d)


@kernel
def group_moments(frames: Floats, starts: Ints, lengths: Ints, groups: Ints) -> Floats:
    """Sums of 1, x and x² over each group's tokens, as (3, groups, dimensions)."""
    moments = np.zeros((3, max(groups) + 1, frames.shape[1]))
    for n in range(len(starts)):
        counts, sums, squares = moments[0, groups[n]], moments[1, groups[n]], moments[2, groups[n]]
        for frame in frames[starts[n] : starts[n] + lengths[n]]:
            for d in range(len(frame)):
                value = np.float64(frame[d])
                counts[d] += 1
                sums[d] += value
                squares[d] += value * value
    return moments


@kernel
def standardise(
    frames: Floats, starts: Ints, lengths: Ints, groups: Ints, means: Floats, scales: Floats
) -> Floats:
    """The tokens end to end, each less its group's mean and times its group's scale."""
    result = np.empty((sum(lengths), frames.shape[1]), np.float32)
    row = 0
    for n in range(len(starts)):
        mean, scale = means[groups[n]], scales[groups[n]]
        for frame in frames[starts[n] : starts[n] + lengths[n]]:
            for d in range(len(frame)):
                result[row, d] = (frame[d] - mean[d]) * scale[d]
            row += 1
    return result


@kernel
def standardise_causally(
    token: Floats, mean: Floats, variance: Floats, count: float, memory: float, floor: float
) -> tuple[Floats, Floats]:
    """Each frame less the running mean, and the running deviation at that frame.

    `mean` and `variance` start as worth `count` frames, and are updated in place. Once `memory`
    frames have passed, older ones fade exponentially.
    """
    centred, deviations = np.empty_like(token), np.empty_like(token)
    for t in range(len(token)):
        rate = 1 / min(count + t + 1, memory)
        for d in range(token.shape[1]):
            surprise = token[t, d] - mean[d]
            mean[d] += rate * surprise
            variance[d] = (1 - rate) * (variance[d] + rate * surprise * surprise)
            centred[t, d] = token[t, d] - mean[d]
            deviations[t, d] = math.sqrt(max(variance[d], floor))
    return centred, deviations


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
