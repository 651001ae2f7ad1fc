"""Between a model's (mixtures, gaussians, dimensions) arrays and the lanes of `kernels.hmm`."""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import brief_kernel, kernel
from speechmce.kernels.lane_math import IMPOSSIBLE, aligned_zeros, round_up
from speechmce.kernels.lanes import LANES, at


@kernel
def pack_gaussians(
    means: Floats, variances: Floats, log_heights: Floats, ties: Ints, centre: Floats
) -> Floats:
    """`PackedHMM.panels`. `log_heights` is each weighted Gaussian's log density at its mean."""
    _, gaussians, dimensions = means.shape
    blocks = round_up(len(ties), LANES) // LANES
    panels = aligned_zeros((blocks, gaussians, 2 * dimensions + 1, LANES))
    for state, mixture in enumerate(ties):
        block, lane = divmod(state, LANES)
        for m in range(gaussians):
            panel, constant = panels[block, m, :, lane], log_heights[mixture, m]
            for d in range(dimensions):
                mean, precision = means[mixture, m, d] - centre[d], 1 / variances[mixture, m, d]
                panel[d] = mean * precision
                panel[dimensions + d] = -0.5 * precision
                constant -= 0.5 * mean * mean * precision
            panel[2 * dimensions] = max(constant, IMPOSSIBLE)
    return panels


@brief_kernel
def chosen_panels(panels: Floats, states: Ints) -> Floats:
    """The panels of some states, numbered from 0."""
    _, gaussians, depth, _ = panels.shape
    chosen = aligned_zeros((round_up(len(states), LANES) // LANES, gaussians, depth, LANES))
    for place, state in enumerate(states):
        source, target = panels[state // LANES].ravel(), chosen[place // LANES].ravel()
        for row in range(0, len(source), LANES):
            target[np.uintp(row + place % LANES)] = at(source, row + state % LANES)
    return chosen


@kernel
def unpack_moments(
    moments: Floats, means: Floats, ties: Ints, centre: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each Gaussian's count, and its sums of x - μ and (x - μ)², pooled over tied states."""
    _, gaussians, dimensions = means.shape
    counts, offsets, squares = np.zeros(means.shape[:2]), np.zeros_like(means), np.zeros_like(means)
    for state, mixture in enumerate(ties):
        block, lane = divmod(state, LANES)
        for m in range(gaussians):
            sums = moments[block, m, :, lane]
            count = np.float64(sums[2 * dimensions])
            counts[mixture, m] += count
            for d in range(dimensions):
                mean = means[mixture, m, d] - centre[d]
                offset = sums[d] - count * mean
                offsets[mixture, m, d] += offset
                squares[mixture, m, d] += sums[dimensions + d] - mean * (sums[d] + offset)
    return counts, offsets, squares
