"""Running one long call in a copy of this process, which has an interpreter lock of its own."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, TypeVar

from speechmce.errors import SpeechMCEError
from speechmce.frame_file import PAGING_THREAD

Result = TypeVar("Result")

# These sleep between brief turns, and hold no lock that the copy would need.
_HARMLESS_THREADS = PAGING_THREAD, "tqdm_monitor"


def can_fork() -> bool:
    """A lock that another thread held would stay locked in the copy, and only Linux is sound."""
    busy = [one for one in threading.enumerate() if one.name not in _HARMLESS_THREADS]
    alone = busy == [threading.main_thread()]
    return sys.platform == "linux" and alone and not multiprocessing.current_process().daemon


def _end_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


def _answer(work: Callable[[], Any], sender: Connection) -> None:
    """Runs in the copy. It sends the result, the exception and the log."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and ends us.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    log: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logger = logging.getLogger("speechmce")
    logger.handlers, logger.propagate = [QueueHandler(log)], False
    result = failure = None
    try:
        result = work()
    except Exception as error:
        error.add_note(traceback.format_exc())
        failure = error
    sender.send((result, failure, [log.get() for _ in range(log.qsize())]))


@contextmanager
def forked(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Starts `work`, and gives a function that waits for its result. Leaving the block ends it."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(work, sender), daemon=True)
    with sender, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()  # Python warns of any thread, and `can_fork` has looked at ours.

    def wait() -> Result:
        try:
            result, failure, records = receiver.recv()
        except (EOFError, OSError):
            raise SpeechMCEError(
                "A worker process ended early, most likely for lack of memory. "
                "Free some, or use --jobs 1."
            ) from None
        for record in records:
            logging.getLogger(record.name).handle(record)
        if failure is not None:
            raise failure
        return result

    try:
        yield wait
    finally:
        child.kill()
        child.join()
        receiver.close()
