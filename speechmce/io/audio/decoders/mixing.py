"""Mixing channels into one, so that a channel wired the wrong way round does not cancel another.

Each window of a fixed grid is judged by itself. So a span, a block and a live stream give the
same samples as the whole file.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from speechmce.arrays import Floats

_OPPOSED = -0.7  # The correlation below which two channels are one sound, inverted.
_JUDGED_SAMPLES = 128  # Of a window, which is enough to show that.


def mixing_window(rate: int) -> int:
    """In samples."""
    return rate // 10


def _mix(windows: Floats) -> Floats:
    """The mean of (windows, samples, channels), with each channel that opposes it inverted."""
    _, length, channels = windows.shape
    judged = windows[:, :: max(1, length // _JUDGED_SAMPLES)].transpose(2, 0, 1).copy()
    judged -= judged.mean(axis=2, keepdims=True)
    total, weights = judged[0], np.full((len(windows), channels, 1), 1 / channels, np.float32)
    for channel, other in enumerate(judged[1:], 1):
        pairs = (total, other), (total, total), (other, other)
        shared, *powers = (np.einsum("ij,ij->i", *pair) for pair in pairs)
        opposed = shared < _OPPOSED * np.sqrt(powers[0]) * np.sqrt(powers[1])
        weights[opposed, channel] *= -1
        other[opposed] *= -1
        total += other
    return (windows @ weights).ravel()


def mixed(blocks: Iterable[Floats], rate: int) -> Iterator[Floats]:
    """One channel from (samples, channels) blocks, the first of which starts on the grid."""
    window, rest = mixing_window(rate), None
    for block in blocks:
        if block.shape[1] == 1:
            yield block[:, 0]
            continue
        held = block if rest is None or not len(rest) else np.concatenate([rest, block])
        whole, rest = np.split(held, [len(held) // window * window])
        if len(whole):
            yield _mix(whole.reshape(-1, window, block.shape[1]))
    if rest is not None and len(rest):
        yield _mix(rest[None])
