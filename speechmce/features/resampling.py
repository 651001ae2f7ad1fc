"""Changing the sample rate, of a whole signal or of a stream."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import soxr

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.io.limits import HIGHEST_RATE, LOWEST_RATE


def resample(samples: Floats, rate: float, wanted: float, quality: str = "HQ") -> Floats:
    if rate == wanted or len(samples) == 0:
        return samples
    # The filter would take a DC offset for a step at each end, and make clicks of them.
    offset = samples.mean()
    return soxr.resample(samples - offset, rate, wanted, quality) + offset


def resampled_blocks(blocks: Iterable[tuple[Floats, float]], wanted: float) -> Iterator[Floats]:
    """`resample`, for the long blocks of a file, each with its rate."""
    stream, offset = None, 0.0
    for block, rate in blocks:
        if stream is None and rate != wanted:
            stream, offset = soxr.ResampleStream(rate, wanted, 1), float(block.mean())
        yield stream.resample_chunk(block - offset) + offset if stream else block
    if stream:
        yield stream.resample_chunk(np.empty(0, np.float32), last=True) + offset


def live_resampler(rate: float, wanted: float) -> Callable[[Floats, bool], Floats]:
    """Takes a stream's next chunk, and whether it is the last. The chunks' sizes change nothing."""
    if rate == wanted:
        return lambda chunk, last: chunk
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise SpeechMCEError(
            f"The rate is {rate} Hz. Give one between {LOWEST_RATE} and {HIGHEST_RATE} Hz."
        )
    return soxr.ResampleStream(rate, wanted, 1, quality="MQ").resample_chunk
