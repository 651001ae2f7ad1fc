"""The user's cache: what is fetched or worked out once, and can always be made again."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path


def cache_folder() -> Path:
    """`$SPEECHMCE_CACHE`, or the system's usual place, such as `~/.cache/speechmce`."""
    import platformdirs

    return Path(os.environ.get("SPEECHMCE_CACHE") or platformdirs.user_cache_path("speechmce"))


def cached_file(name: str, key: object, write: Callable[[Path], object]) -> Path:
    """The cache's file for `name` and `key`. If it is absent, `write` must make it, atomically.

    The `repr` of `key` has to change whenever the contents would.
    """
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    path = cache_folder() / f"{digest}-{name}"
    if not path.is_file():
        write(path)
    return path
