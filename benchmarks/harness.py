"""Timing two ways of doing one job."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.sequences import Sequences

Work = Callable[[], Any]


class Row(NamedTuple):
    """`ratio` is the peer's time over ours, and should reach `target`. Times are in seconds."""

    name: str
    peer: str
    ratio: float
    target: float
    seconds: float
    peer_seconds: float


def cpu_seconds(work: Work, patience: float) -> float:
    """The least CPU time of as many runs as fit in `patience` seconds."""
    times: list[float] = []
    while sum(times) < patience:
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def compare(
    name: str, peer: str, target: float, ours: Work, theirs: Work, tolerance: float | None
) -> Row:
    """Check that both answers agree to `tolerance`, which also warms both up, then time them.

    A `tolerance` of None is for a yardstick that does a different job.
    """
    answers = ours(), theirs()
    if tolerance is not None:
        np.testing.assert_allclose(*answers, rtol=tolerance, atol=tolerance, err_msg=name)
    # Taking turns spreads a noisy neighbour's load over both.
    rounds = [(cpu_seconds(ours, 0.1), cpu_seconds(theirs, 0.1)) for _ in range(3)]
    seconds, peer_seconds = np.min(rounds, axis=0).tolist()
    return Row(name, peer, peer_seconds / seconds, target, seconds, peer_seconds)


def word_like_tokens(count: int, classes: int, dimensions: int) -> tuple[Sequences, np.ndarray]:
    """Noisy walks of 20 to 50 frames along one track for each class, close enough to confuse."""
    random = np.random.default_rng(0)
    tracks = random.normal(size=(10, dimensions)) + 0.1 * random.normal(
        size=(classes, 10, dimensions)
    )
    targets = np.arange(count) % classes
    tokens: list[Floats] = []
    for target in targets:
        steps = np.sort(np.r_[np.arange(10), random.integers(10, size=random.integers(10, 41))])
        tokens.append(tracks[target, steps] + random.normal(size=(len(steps), dimensions)))
    return Sequences.of(tokens), targets
