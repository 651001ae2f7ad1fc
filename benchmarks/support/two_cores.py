"""The gain from a second core by the wall clock, against what the machine itself allows."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness import Row
from speechmce.features import extract
from speechmce.jobs import each

_SHARE = 0.9  # Of the bare kernel's gain.
_PATIENCE, _MOST_TURNS = 15.0, 5  # Seconds, after which no more turns are begun.


def _seconds(work: Callable[[int], Any], result: Callable[[Any], object]) -> tuple[float, float]:
    """The least on two cores and on one. Two go first, so a cold start cannot flatter them."""
    times: dict[int, list[float]] = {2: [], 1: []}
    while len(times[1]) < _MOST_TURNS and sum(times[1] + times[2]) < _PATIENCE:
        answers = []
        for jobs, own in times.items():
            started, answer = time.perf_counter(), work(jobs)
            own.append(time.perf_counter() - started)
            answers.append(result(answer))
        assert answers[0] == answers[1], "The count of jobs changed the result."
    return min(times[2]), min(times[1])


def _row(name: str, seconds: tuple[float, float], target: float) -> Row:
    title = f"{name}, two cores, wall clock"
    return Row(title, "one core", seconds[1] / seconds[0], target, *seconds, 0.0)


@functools.cache
def bare_kernel() -> Row:
    """Long calls with no Python between them."""
    samples = np.random.default_rng(0).standard_normal(16_000 * 600, np.float32)

    def work(jobs: int) -> list[float]:
        return list(each(lambda _: float(extract(samples, 16_000)[-1, 0]), range(16), jobs))

    return _row("a bare kernel", _seconds(work, list), 1.0)


def two_cores(name: str, work: Callable[[int], Any], result: Callable[[Any], object]) -> Row:
    """`work` takes the count of jobs. `result` makes its answer comparable."""
    return _row(name, _seconds(work, result), _SHARE * bare_kernel().ratio)
