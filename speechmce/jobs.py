"""The one seam through which work is spread over cores, or over a cluster.

A job returns its results and changes nothing that it shares, since it may run on another machine.
"""

import functools
import mmap
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from itertools import chain, islice
from typing import Any, TypeVar

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")

_AHEAD = 3  # Jobs under way or finished for each core, which bounds the results held in memory.
_RECOUNT_SECONDS = 1.0
_BATCH, _LEAST_JOBS = 64, 32  # Small items go in batches, but few are not left to one core.
_CLUSTER: ContextVar[Any] = ContextVar("cluster", default=None)
_ABANDONED: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
_SHARE: ContextVar[Callable[[], int] | None] = ContextVar("share of the cores", default=None)
_POOLS: set[threading.Event] = set()

# Until glibc has seen a block this large freed, it gives each job's arrays back to the system, and
# faulting them in again takes as long as computing features. The block itself is never touched.
bytes(30 << 20)


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within the block, jobs run on the Dask scheduler at `address`, such as "tcp://head:8786".

    Workers need this release of speechmce, and must see the same files under the same paths.

    Args:
        address: As `dask scheduler` prints it.
    """
    from speechmce.cluster_jobs import connect

    with connect(address) as workers:
        token = _CLUSTER.set(workers)
        try:
            yield
        finally:
            _CLUSTER.reset(token)


def on_cluster() -> bool:
    """Whether this is within a `cluster` block."""
    return _CLUSTER.get() is not None


def cores(jobs: int | None) -> int:
    """How many jobs run at once."""
    if jobs is not None and jobs < 1:
        raise SpeechMCEError(f"jobs is {jobs}. Use 1 or more, or leave it out to use every core.")
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = _SHARE.get()
    return min(jobs or usable or 1, share() if share else 4 * (usable or 1))


def _in_order(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], width: Callable[[], int]
) -> Iterator[Result]:
    """`width` is asked again and again, since a cluster's workers may start long after we do."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            while len(pending) >= _AHEAD * width():
                with suppress(TimeoutError):
                    pending[0].exception(_RECOUNT_SECONDS)
                if pending[0].done():
                    yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@functools.cache
def _libraries(kind: str) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=kind)


def one_thread(kind: str) -> AbstractContextManager[Any]:
    """Limits the libraries of a `kind`, "blas" or "openmp", that were loaded at its first use."""
    return _libraries(kind).limit(limits=1)


def _on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Iterator[Result]:
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(count, initializer=_ABANDONED.set, initargs=(abandoned,))
    _POOLS.add(abandoned)
    # With threads of its own as well, BLAS would keep cores spinning while others wait for them.
    with one_thread("blas"), pool:
        try:
            yield from _in_order(lambda item: pool.submit(work, item), items, lambda: count)
        finally:
            abandoned.set()
            _POOLS.remove(abandoned)


def stop_if_abandoned() -> None:
    """For a long job's loops: a thread gets no Ctrl-C, and its pool waits for it."""
    if (abandoned := _ABANDONED.get()) is not None and abandoned.is_set():
        raise CancelledError


def abandon_all() -> None:
    """Before an exit, for results that were left half read."""
    for abandoned in list(_POOLS):
        abandoned.set()


def _on_cluster(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    with _CLUSTER.get().running(work) as (submit, width):
        yield from _in_order(submit, items, width)


def each_as_made(
    work: Callable[[Item], Result], items: Iterator[Item], jobs: int | None
) -> Iterator[Result]:
    """`work` on each item, in order, on this machine. Items are made only a few ahead."""
    firsts = deque(islice(items, cores(jobs)))
    count = len(firsts)
    every = chain((firsts.popleft() for _ in range(count)), items)
    # Not `map`, which would take a job's stray StopIteration for the end of the items.
    in_turn = (work(item) for item in every)
    for result in _on_threads(work, every, count) if count > 1 else in_turn:
        yield result
        stop_if_abandoned()


def each(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None,
    title: str = "",
    *,
    local: bool = False,
) -> Iterator[Result]:
    """`work` on each item, in order, on `jobs` cores (default: all).

    With a `title`, a terminal shows progress. `local` keeps the jobs in this process, for those
    that are too brief to send to a cluster or that change something they share.
    """
    if not local and len(items) > 1 and on_cluster():
        results = _on_cluster(work, items)
    else:
        results = each_as_made(work, iter(items), jobs)
    with progress(title, len(items) if len(items) > 1 else 0) as advance:
        for result in results:
            advance(1)
            yield result


def both(
    first: Callable[[], Result], second: Callable[[], Other], jobs: int | None
) -> tuple[Result, Other]:
    """Two long calls at once, in two processes that have half of the cores each until one ends.

    It is for work with so much Python between its kernels that threads would wait for each other.
    Only the result of `second` comes back. Where forking is unsafe, they run in turn.
    """
    from speechmce.forking import can_fork, forked

    count = cores(jobs)
    if count == 1 or on_cluster() or not can_fork():
        return first(), second()
    ended = mmap.mmap(-1, 1)  # A flag that both processes see.

    def with_cores(own: int, work: Callable[[], Any]) -> Any:
        token = _SHARE.set(lambda: count if ended[0] else own)
        try:
            with one_thread("blas"):
                return work()
        finally:
            ended[0] = 1
            _SHARE.reset(token)

    with ended, forked(functools.partial(with_cores, count // 2, second)) as wait:
        return with_cores(count - count // 2, first), wait()


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    """Runs of `size` items: a job must outweigh the cost of handing it to a thread."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def batches(items: Sequence[Item], most: int = _BATCH) -> list[Sequence[Item]]:
    """`chunks` of up to `most` small items. They do not depend on the count of cores."""
    return chunks(items, min(most, 1 + len(items) // _LEAST_JOBS))


def each_outcome(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None,
    title: str = "",
    batch: int = _BATCH,
) -> Iterator[Result | SpeechMCEError]:
    """Like `each`, but a bad item gives its fault and stops nothing. A job is up to `batch`."""

    def attempts(own: Sequence[Item]) -> list[Result | SpeechMCEError]:
        outcomes: list[Result | SpeechMCEError] = []
        for item in own:
            stop_if_abandoned()
            try:
                outcomes.append(work(item))
            except SpeechMCEError as fault:
                outcomes.append(fault)
        return outcomes

    return chain.from_iterable(each(attempts, batches(items, batch), jobs, title))


def each_reporting_faults(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None,
    title: str = "",
    batch: int = _BATCH,
) -> Iterator[Result]:
    """The results of `each_outcome`. Its faults are raised together at the end."""
    faults = []
    for outcome in each_outcome(work, items, jobs, title, batch):
        if isinstance(outcome, SpeechMCEError):
            faults.append(outcome)
        else:
            yield outcome
    raise_together(faults)
