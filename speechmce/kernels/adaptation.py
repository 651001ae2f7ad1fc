"""The loops under the linear maps of `decoding.transforms`."""

import math

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import kernel


@kernel
def likeliest_gaussians(
    frames: Floats, units: Ints, bounds: Ints, means: Floats, precisions: Floats, heights: Floats
) -> Ints:
    """For frames `bounds[i] : bounds[i + 1]`, the best of the Gaussians in `means[units[i]]`."""
    winners, size = np.zeros(len(frames), np.int64), means.shape[1]
    for i, unit in enumerate(units):
        for t in range(bounds[i], bounds[i + 1]):
            best = -math.inf
            for m in range(size):
                mean, precision, distance = means[unit, m], precisions[unit, m], 0.0
                for d in range(len(mean)):
                    distance += (frames[t, d] - mean[d]) ** 2 * precision[d]
                score = heights[unit, m] - distance / 2
                if score > best:
                    best, winners[t] = score, unit * size + m
    return winners


@kernel
def maximise_rows(frames: int, pulls: Floats, inverses: Floats, sweeps: int) -> Floats:
    """Gales's updates of W, one row at a time. `inverses` is G_i⁻¹, and `pulls` G_i⁻¹ k_i."""
    size, width = pulls.shape
    rows, cofactors = np.eye(size, width), np.eye(size, width)
    for i in list(range(size)) * sweeps:
        own = cofactors[i].copy()
        push = (inverses[i] * own).sum(axis=1)
        a, b = (own * push).sum(), (own * pulls[i]).sum()
        row = pulls[i] + push * (math.sqrt(b * b + 4 * a * frames) - b) / (2 * a)
        # Sherman and Morrison's formula keeps the inverse up to date.
        shares = (cofactors * (row - rows[i])).sum(axis=1) / (row * own).sum()
        cofactors -= np.outer(shares, own)
        rows[i] = row
    return rows
