"""Viterbi's search over log densities that are already known."""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import kernel


@kernel
def best_paths(
    densities: Floats,
    lengths: Ints,
    bounds: Ints,
    jumps: Ints,
    transitions: Floats,
    entries: Floats,
    exits: Floats,
) -> tuple[Floats, Ints, Ints]:
    """Each token's best score in each class, and the state and outgoing jump of each frame.

    `densities` is (frames, states), with the tokens end to end. The rest are as in `HMM`.
    """
    classes, first = len(bounds) - 1, 0
    scores = np.empty((len(lengths), classes))
    states, taken = np.zeros((2, len(densities), classes), np.int64)
    arrivals = np.zeros((lengths.max(), len(entries)), np.int64)
    for n, length in enumerate(lengths):
        now, before = entries + densities[first], np.empty(len(entries))
        for t in range(1, length):
            now, before = before, now
            for s in range(len(now)):
                best, arrivals[t, s] = -np.inf, 0
                for j, jump in enumerate(jumps):
                    if 0 <= s - jump < len(now):
                        arriving = before[s - jump] + transitions[s - jump, j]
                        if arriving > best:
                            best, arrivals[t, s] = arriving, j
                now[s] = best + densities[first + t, s]
        now += exits
        for k in range(classes):
            s = bounds[k] + now[bounds[k] : bounds[k + 1]].argmax()
            scores[n, k], taken[first + length - 1, k] = now[s], -1
            for t in range(length - 1, 0, -1):
                states[first + t, k], taken[first + t - 1, k] = s, arrivals[t, s]
                s = min(max(s - jumps[arrivals[t, s]], 0), len(now) - 1)
            states[first, k] = s
        first += length
    return scores, states, taken
