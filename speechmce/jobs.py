"""The one seam through which work is spread over cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from speechmce.errors import SpeechMCEError, raise_together

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None, title: str = ""
) -> Iterator[Result]:
    """`work` on each item, in order, on `jobs` threads (default: one for each core).

    Threads suffice because kernels release the interpreter lock. With a `title`, a terminal
    shows progress.
    """
    if jobs is not None and jobs < 1:
        raise SpeechMCEError(f"jobs is {jobs}. Use 1 or more, or leave it out to use every core.")
    if jobs == 1 or len(items) < 2:
        results: Iterator[Result] = map(work, items)
    else:
        import joblib

        threads = min(jobs or joblib.cpu_count(), len(items), 4 * (os.cpu_count() or 1))
        pool = joblib.Parallel(threads, prefer="threads", return_as="generator")
        results = pool(joblib.delayed(work)(item) for item in items)
    if not title or len(items) < 2:
        return results
    from tqdm import tqdm

    return iter(tqdm(results, title, len(items), leave=False, disable=None, delay=0.3))


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    """Runs of `size` items: a job must outweigh the cost of handing it to a thread."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def each_reporting_faults(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None,
    title: str = "",
    known: Sequence[SpeechMCEError] = (),
) -> Iterator[Result]:
    """Like `each`, but a bad item stops nothing: the faults are raised together at the end."""

    def attempts(batch: Sequence[Item]) -> list[Result | SpeechMCEError]:
        outcomes: list[Result | SpeechMCEError] = []
        for item in batch:
            try:
                outcomes.append(work(item))
            except SpeechMCEError as fault:
                outcomes.append(fault)
        return outcomes

    faults = list(known)
    for outcomes in each(attempts, chunks(items, min(64, 1 + len(items) // 16)), jobs, title):
        for outcome in outcomes:
            if isinstance(outcome, SpeechMCEError):
                faults.append(outcome)
            else:
                yield outcome
    raise_together(faults)
