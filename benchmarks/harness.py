"""Timing two ways of doing one job."""

import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.sequences import Sequences

Work = Callable[[], Any]

_SLOW = 1.5  # Seconds. Work that takes longer is timed once.
# A child's peak memory starts at its parent's, so a small process goes between.
_WATCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / (1e6 if sys.platform == "darwin" else 1e3))"""


class Row(NamedTuple):
    """`ratio` is the peer's time over ours, and should reach `target`. Times are in seconds.

    `megabytes` is our peak memory: a command's whole process, or what a call allocates.
    """

    name: str
    peer: str
    ratio: float
    target: float
    seconds: float
    peer_seconds: float
    megabytes: float


class Process:
    """Work that is `python -m MODULE ARGUMENTS` in a new process. It gives what that prints."""

    def __init__(self, module: str, *arguments: object) -> None:
        self.command = [sys.executable, "-m", module, *map(str, arguments)]

    def __call__(self) -> str:
        return subprocess.run(self.command, check=True, capture_output=True, text=True).stdout


def peak_megabytes(work: Work) -> float:
    if isinstance(work, Process):
        return float(subprocess.check_output([sys.executable, "-c", _WATCHER, *work.command]))
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def least_seconds(work: Work, patience: float, clock: Callable[[], float] = cpu_time) -> float:
    """The least time of as many runs as fit in `patience` seconds."""
    times: list[float] = []
    while sum(times) < patience:
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def timed(
    name: str, peer: str, target: float, ours: Work, theirs: Work | float,
    clock: Callable[[], float] = cpu_time, slow: float = _SLOW,
) -> Row:  # fmt: skip
    """Time work that is warm. `theirs` may be a yardstick in seconds, such as audio's length."""
    best = [np.inf, np.inf if callable(theirs) else theirs]
    # Taking turns spreads a noisy neighbour's load over both.
    for turn in range(3):
        for side, work in enumerate([ours, theirs]):
            if callable(work) and (turn == 0 or best[side] < slow):
                best[side] = min(best[side], least_seconds(work, 0.1, clock))
    return Row(name, peer, best[1] / best[0], target, best[0], best[1], peak_megabytes(ours))


def compare(
    name: str, peer: str, target: float, ours: Work, theirs: Work, tolerance: float | None
) -> Row:
    """Check that both answers agree to `tolerance`, which also warms both up, then time them.

    A `tolerance` of None is for a yardstick that does a different job.
    """
    answers = ours(), theirs()
    if tolerance is not None:
        np.testing.assert_allclose(*answers, rtol=tolerance, atol=tolerance, err_msg=name)
    return timed(name, peer, target, ours, theirs)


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
