"""Mixing channels into one, so that a channel wired the wrong way round does not cancel another.

Each window of a fixed grid is judged by itself. So a span, a block and a live stream give the
same samples as the whole file.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from speechmce.arrays import Floats

_OPPOSED = -0.7  # The correlation below which two channels are one sound, inverted.


def mixing_window(rate: int) -> int:
    """In samples."""
    return rate // 10


def _mix(windows: Floats) -> Floats:
    """The mean of (windows, samples, channels), with each channel that opposes it inverted."""
    total, *others = np.moveaxis(windows, 2, 0).copy()
    for other in others:
        a, b = (side - side.mean(axis=1, keepdims=True) for side in (total, other))
        ab, aa, bb = (np.einsum("ij,ij->i", *pair) for pair in ((a, b), (a, a), (b, b)))
        other[ab < _OPPOSED * np.sqrt(aa) * np.sqrt(bb)] *= -1
        total += other
    return total.ravel() / np.float32(windows.shape[2])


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
