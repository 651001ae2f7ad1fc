"""Finding a real corpus on disk, or downloading it."""

import importlib
import os
from pathlib import Path


def locate(name: str, corpora: Path | None = None) -> Path:
    """The folder of corpus `name` under `corpora`, `$SPEECHMCE_CORPORA` or `corpora/`.

    If it is not there, `download(folder)` in the corpus's module fetches it.
    """
    folder = (corpora or Path(os.environ.get("SPEECHMCE_CORPORA") or "corpora")) / name
    if not folder.is_dir():
        importlib.import_module(f"speechmce.corpora.{name.replace('-', '_')}").download(folder)
    return folder
