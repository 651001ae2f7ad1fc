"""Finding a real corpus on disk, or downloading it."""

import os
from collections.abc import Callable
from pathlib import Path

from speechmce.corpora import an4

DOWNLOADS: dict[str, Callable[[Path], None]] = {"an4": an4.download}


def locate(name: str, corpora: Path | None = None) -> Path:
    """The folder of corpus `name` under `corpora`, `$SPEECHMCE_CORPORA` or `corpora/`."""
    folder = (corpora or Path(os.environ.get("SPEECHMCE_CORPORA") or "corpora")) / name
    if not folder.is_dir():
        DOWNLOADS[name](folder)
    return folder
