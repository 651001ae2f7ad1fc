"""Progress bars, which only a terminal shows."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY = 0.3  # Seconds. Briefer work shows no bar.
_FIRST_PROCESS = os.getpid()  # A fork's bars would be drawn over ours.


def watched() -> bool:
    return os.getpid() == _FIRST_PROCESS and sys.stderr.isatty()


@contextmanager
def progress(title: str, total: float, unit: str = "") -> Iterator[Callable[[float], object]]:
    """A function to call with each amount that is done. With no `title` or `total`, no bar."""
    # Even a disabled tqdm takes a lock that forked processes share, and a killed one can keep it.
    if not (title and total and watched()):
        yield lambda _: None
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.0f} of {total:.0f}{unit}, {remaining} left"
    with tqdm(None, title, total, False, unit=unit, delay=_DELAY, bar_format=layout) as bar:
        yield bar.update
