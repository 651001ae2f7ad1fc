"""Work on the samples before analysis: loudness, and the silence around a word."""

import math
from collections.abc import Iterable

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels import endpoints

_BLOCKS_A_SECOND = 100


def _powers(samples: Floats, rate: int) -> Floats:
    size = min(rate // _BLOCKS_A_SECOND, len(samples))
    return endpoints.block_powers(np.ascontiguousarray(samples, np.float32), size)


def loudest_rms(samples: Floats, rate: int) -> float:
    """The greatest amplitude that is held for as long as a short syllable."""
    return math.sqrt(endpoints.held_powers(_powers(samples, rate)).max()) if len(samples) else 0.0


def loudest_rms_of_blocks(blocks: Iterable[Floats], rate: int) -> float:
    """`loudest_rms` of long blocks, as if they were joined."""
    size, loudest, rest = rate // _BLOCKS_A_SECOND, 0.0, np.empty(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        loudest = max(loudest, loudest_rms(rest, rate))
        rest = rest[max(0, len(rest) // size - endpoints.SYLLABLE) * size :]
    return loudest


def trim(samples: Floats, rate: int, margin: float) -> Floats:
    """Cut the silence around a word or phrase, but for `margin` seconds on each side."""
    first, last = endpoints.moving_span(samples)
    if last - first >= max(1, margin * rate):
        # An editor's digital silence would hide the room's own noise floor.
        samples = samples[first:last]
    first, last = endpoints.word_blocks(_powers(samples, rate))
    block, spare = rate // _BLOCKS_A_SECOND, round(margin * rate)
    return samples[max(0, first * block - spare) : (last + 1) * block + spare]
