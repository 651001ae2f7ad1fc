"""Frame-by-frame arithmetic on feature matrices: deltas, moments and normalisation."""

import math

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import kernel


@kernel
def fill_deltas(features: Floats, width: int, reach: int) -> None:
    """Fill each later group of `width` columns with the regression slope of the group before.

    The slope is fitted over ±`reach` frames, and the edge frames repeat.
    """
    length = len(features)
    scale = np.float32(3 / (reach * (reach + 1) * (2 * reach + 1)))
    for source in range(0, features.shape[1] - width, width):
        for t in range(length):
            slope = features[t, source + width : source + 2 * width]
            for lag in range(1, reach + 1):
                ahead = features[min(t + lag, length - 1), source:]
                behind = features[max(t - lag, 0), source:]
                weight = np.float32(lag) * scale
                for d in range(width):
                    term = weight * (ahead[d] - behind[d])
                    slope[d] = term if lag == 1 else slope[d] + term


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
