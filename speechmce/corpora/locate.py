"""Finding a real corpus on disk, or downloading it."""

import importlib
import os
from pathlib import Path

from speechmce.io.user_cache import cache_folder


def locate(name: str, corpora: Path | None = None) -> Path:
    """The folder of corpus `name` under `corpora`, `$SPEECHMCE_CORPORA` or `corpora/`.

    Outside a checkout, the user's cache takes the place of `corpora/` unless that has the corpus.
    If it is not there, it is fetched from the `URL` of the corpus's module. That module's `verify`
    then finishes the unpacking, and raises if the contents are not the corpus.
    """
    home = corpora or os.environ.get("SPEECHMCE_CORPORA")
    if not home:
        here = Path("corpora", name).is_dir() or Path("speechmce/corpora").is_dir()
        home = "corpora" if here else cache_folder() / "corpora"
    folder = Path(home, name)
    if not folder.is_dir():
        from speechmce.corpora.download import download_archive  # tarfile is slow to import.

        corpus = importlib.import_module(f"speechmce.corpora.{name.replace('-', '_')}")
        download_archive(corpus.URL, folder, corpus.verify)
    return folder
