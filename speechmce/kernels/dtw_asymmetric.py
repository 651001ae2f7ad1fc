"""The review's dynamic time warping, which matches one token frame to each template frame.

A path runs from both first frames to both last frames. From one template frame to the next it
moves on by 0, 1 or 2 token frames, as Itakura's does, or by more if the token is too long for that.
"""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import inlined, kernel


@inlined
def _best_path(token: Floats, template: Floats, weights: Floats) -> tuple[float, Ints]:
    """The least Σ_f w_f |x_θf - r_f|², and its θ."""
    length, width = len(token), len(template)
    longest_step = max(2, -(-(length - 1) // max(width - 1, 1)))
    totals, sources = np.full((width + 1, length), np.inf), np.zeros((width, length), np.int64)
    totals[0, 0] = 0
    for f in range(width):
        # A template of one frame cannot hold both ends, and takes the last.
        for t in range(length if f > 0 or width == 1 else 1):
            source = t
            for earlier in range(max(0, t - longest_step), t):
                if totals[f, earlier] < totals[f, source]:
                    source = earlier
            distance = 0.0
            for d in range(token.shape[1]):
                distance += (token[t, d] - template[f, d]) ** 2
            totals[f + 1, t], sources[f, t] = totals[f, source] + weights[f] * distance, source
    path = np.full(width, length - 1)
    for f in range(width - 1, 0, -1):
        path[f - 1] = sources[f, path[f]]
    return totals[width, length - 1], path


@kernel
def asymmetric_distortions(
    frames: Floats,
    starts: Ints,
    lengths: Ints,
    counts: Floats,
    templates: Floats,
    weights: Floats,
    bounds: Ints,
) -> tuple[Floats, Floats]:
    """The distortions, and moments as `best_path_moments` has, where `counts` is not zero.

    Token n counts `counts[n, i]` times for template i, which is rows `bounds[i] : bounds[i + 1]`.
    """
    dimensions = frames.shape[1]
    distortions, moments = np.zeros(counts.shape), np.zeros((len(templates), dimensions + 2))
    for n in range(len(starts)):
        token = frames[starts[n] : starts[n] + lengths[n]]
        for i in range(len(bounds) - 1):
            if counts[n, i] == 0:
                continue
            first, last = bounds[i], bounds[i + 1]
            distortions[n, i], path = _best_path(token, templates[first:last], weights[first:last])
            for f, t in enumerate(path):
                for d in range(dimensions):
                    moments[first + f, d] += counts[n, i] * token[t, d]
                    moments[first + f, dimensions] += counts[n, i] * token[t, d] ** 2
                moments[first + f, dimensions + 1] += counts[n, i]
    return distortions, moments
