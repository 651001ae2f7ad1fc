"""Keeping the results of an endless stream on the disk, so that a kill loses none."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from speechmce.io.outputs.atomic import is_stream, write_text

_RESTS_A_WRITE = 4  # Rewriting takes at most a fifth of the time, however long the file grows.


def is_live(source: Path) -> bool:
    """Whether audio comes from standard input or a named pipe, and so cannot be read again."""
    return source == Path("-") or is_stream(source)


def write_as_found(path: Path, header: str, lines: Iterable[str]) -> None:
    """Append each line as it comes. An earlier file stays until there is something to say."""
    lines = iter(lines)
    if not path.exists():
        write_text(path, header)
    first = header + next(lines, "")
    if not is_stream(path):
        write_text(path, first)
    with path.open("a", encoding="utf-8", errors="replace", newline="", buffering=1) as file:
        if is_stream(path):
            file.write(first)
        for line in lines:
            file.write(line)


@contextmanager
def rewriting(write: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """For formats that cannot be appended to. Gives a function to call after each change.

    `write` then runs on another thread, once for all the changes that came while it was busy.
    """
    changed, ended = threading.Event(), threading.Event()
    faults: list[Exception] = []

    def keep_writing() -> None:
        try:
            while changed.wait() and not ended.is_set():
                changed.clear()
                started = time.thread_time()
                write()
                ended.wait(_RESTS_A_WRITE * (time.thread_time() - started))
        except Exception as fault:
            faults.append(fault)

    def note_change() -> None:
        if faults:
            raise faults[0]
        changed.set()

    writer = threading.Thread(target=keep_writing, daemon=True)
    writer.start()
    try:
        yield note_change
    finally:
        unwritten = changed.is_set()
        ended.set()
        changed.set()
        writer.join()
        if unwritten or faults:
            write()
