"""How loud a word is and where it lies, from the power in blocks of 10 ms."""

import math

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.jit import inlined, kernel
from speechmce.kernels.lanes import LANES, broadcast, load, store, widen

SYLLABLE = 5  # In blocks. A click is over sooner.
_QUIET_STRETCH = 12  # In blocks. Background lasts this long, and a stop's closure does not.
_LONGEST_PAUSE = 25  # In blocks: weak sounds further than this from the word are not part of it.


@kernel
def block_powers(samples: Floats, size: int) -> Floats:
    """The variance of each whole block of `size` samples."""
    powers, sums = np.empty(len(samples) // size), np.empty((2, LANES))
    whole = size - size % LANES
    for block in range(len(powers)):
        firsts = seconds = widen(broadcast(0))
        for n in range(block * size, block * size + whole, LANES):
            values = widen(load(samples, n))
            firsts, seconds = firsts + values, seconds + values * values
        store(firsts, sums, 0)
        store(seconds, sums, 1)
        total = squares = 0.0
        for lane in range(LANES):
            total, squares = total + sums[0, lane], squares + sums[1, lane]
        for n in range(block * size + whole, (block + 1) * size):
            total, squares = total + samples[n], squares + np.float64(samples[n]) ** 2
        powers[block] = max(squares / size - (total / size) ** 2, 0)
    return powers


@kernel
def held_powers(powers: Floats) -> Floats:
    """The power that is kept up for a syllable, from each block on."""
    length = min(SYLLABLE, len(powers))
    held = np.full(len(powers) - length + 1, math.inf)
    for start in range(len(held)):
        for n in range(start, start + length):
            held[start] = min(held[start], powers[n])
    return held


@inlined
def _background(powers: Floats) -> float:
    length, least = min(_QUIET_STRETCH, len(powers)), math.inf
    for start in range(len(powers) - length + 1):
        least = min(least, sum(powers[start : start + length]) / length)
    return least


@inlined
def _reach(powers: Floats, threshold: float, block: int, step: int) -> int:
    """The last audible block from `block` on, in the direction `step`, before a long pause."""
    n = block + step
    while 0 <= n < len(powers) and abs(n - block) <= _LONGEST_PAUSE:
        if powers[n] >= threshold:
            block = n
        n += step
    return block


@kernel
def word_blocks(powers: Floats) -> tuple[int, int]:
    """The first and last block of a word or phrase."""
    held = held_powers(powers)
    peak = max(held)
    # Speech stands 6 dB above the background, but from 12 to 40 dB below the peak.
    threshold = min(max(4 * _background(powers), peak / 1e4), peak / 16)
    loud, first, last = max(threshold, peak / 100), 0, len(held) - 1
    while first < last and held[first] < loud:
        first += 1
    while first < last and held[last] < loud:
        last -= 1
    return _reach(powers, threshold, first, -1), _reach(powers, threshold, last, 1)


@kernel
def moving_span(samples: Floats) -> tuple[int, int]:
    """Without any run of equal samples at either end."""
    first, last = 0, len(samples) - 1
    while first < last and samples[first + 1] == samples[0]:
        first += 1
    while first < last and samples[last - 1] == samples[-1]:
        last -= 1
    return first + (first > 0), last + (last == len(samples) - 1)
