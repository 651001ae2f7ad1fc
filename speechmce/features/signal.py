"""Work on the samples before analysis: rate, loudness and the silence around a word."""

from collections.abc import Iterable

import numpy as np
import soxr

from speechmce.arrays import Floats
from speechmce.kernels.frames import block_powers

_BLOCKS_A_SECOND = 100
_SYLLABLE = 5  # In blocks. A click is over sooner.
_QUIET_STRETCH = 12  # In blocks. Background lasts this long, and a stop's closure does not.
_LONGEST_PAUSE = 25  # In blocks: weak sounds further than this from the word are not part of it.


def resample(samples: Floats, rate: float, wanted: float, quality: str = "HQ") -> Floats:
    if rate == wanted or len(samples) == 0:
        return samples
    # The filter would take a DC offset for a step at each end, and make clicks of them.
    offset = samples.mean()
    return soxr.resample(samples - offset, rate, wanted, quality) + offset


def _powers(samples: Floats, rate: int) -> Floats:
    return block_powers(samples, min(rate // _BLOCKS_A_SECOND, len(samples)))


def _runs(powers: Floats, length: int) -> Floats:
    """Every run of `length` neighbours, as columns."""
    length = min(length, len(powers))
    return powers[np.arange(length)[:, None] + np.arange(len(powers) - length + 1)]


def loudest_rms(samples: Floats, rate: int) -> float:
    """The greatest amplitude that is held for as long as a short syllable."""
    return float(np.sqrt(_runs(_powers(samples, rate), _SYLLABLE).min(axis=0).max()))


def loudest_rms_of_blocks(blocks: Iterable[Floats], rate: int) -> float:
    """`loudest_rms` of long blocks, as if they were joined."""
    size, loudest, rest = rate // _BLOCKS_A_SECOND, 0.0, np.empty(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        loudest = max(loudest, loudest_rms(rest, rate))
        rest = rest[max(0, len(rest) // size - _SYLLABLE) * size :]
    return loudest


def trim(samples: Floats, rate: int, margin: float) -> Floats:
    """Cut the silence around a word or phrase, but for `margin` seconds on each side."""
    moves = samples[1:] != samples[:-1]
    lead, tail = moves.argmax(), moves[::-1].argmax()
    first, last = lead + (lead > 0), len(samples) - tail - (tail > 0)
    if last - first >= margin * rate:
        # An editor's digital silence would hide the room's own noise floor.
        samples = samples[first:last]
    powers = _powers(samples, rate)
    held = _runs(powers, _SYLLABLE).min(axis=0)
    peak, background = held.max(), _runs(powers, _QUIET_STRETCH).mean(axis=0).min()
    # Speech stands 6 dB above the background, but from 12 to 40 dB below the peak.
    threshold = np.clip(4 * background, peak / 1e4, peak / 16)
    audible = np.flatnonzero(powers >= threshold)
    loud = np.flatnonzero(held >= max(threshold, peak / 100))
    stretch = np.cumsum(np.diff(audible, prepend=audible[0]) > _LONGEST_PAUSE)
    begins, ends = stretch[np.searchsorted(audible, loud[[0, -1]])]
    word = audible[(stretch >= begins) & (stretch <= ends)]
    block, spare = rate // _BLOCKS_A_SECOND, round(margin * rate)
    return samples[max(0, word[0] * block - spare) : (word[-1] + 1) * block + spare]
