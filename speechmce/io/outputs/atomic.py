"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from speechmce.errors import SpeechMCEError

# A file that we write gets a modification time that ends in these nanoseconds. Any edit changes it.
_SIGNATURE, _MILLISECOND = 462_300, 1_000_000
_GUESSED = 462_700  # The same, for what a model heard, which must never pass for the truth.


def is_stream(path: Path) -> bool:
    """True of a pipe or a device, which is written in place and holds nothing to lose."""
    return path.exists() and not (path.is_file() or path.is_dir())


def is_untouched(path: Path) -> bool:
    """Whether we wrote the file and nobody has changed it since, for formats that cannot say so.

    A plain copy, or a file system with coarse times, gives False, which is the safe answer.
    """
    return path.stat().st_mtime_ns % _MILLISECOND in (_SIGNATURE, _GUESSED)


def is_guessed(path: Path) -> bool:
    """`is_untouched`, of a file that was written as `guessed`."""
    return path.stat().st_mtime_ns % _MILLISECOND == _GUESSED


def _sign(path: Path, guessed: bool) -> None:
    status = path.stat()
    modified = status.st_mtime_ns // _MILLISECOND * _MILLISECOND
    modified += _GUESSED if guessed else _SIGNATURE
    with suppress(OSError):
        os.utime(path, ns=(status.st_atime_ns, modified))


def _create_like(partial: Path, earlier: os.stat_result) -> None:
    """With the earlier file's rights from the start, so that a private file is never exposed."""
    partial.touch(0o600)
    if hasattr(os, "chown"):
        for owner in -1, earlier.st_uid:  # Only the superuser may also keep another's ownership.
            with suppress(OSError):
                os.chown(partial, owner, earlier.st_gid)
    with suppress(OSError):  # Some file systems have no modes.
        partial.chmod(stat.S_IMODE(earlier.st_mode))


@contextmanager
def replacing_path(path: Path, *, durable: bool = True, guessed: bool = False) -> Iterator[Path]:
    """Where to write a file that takes the place of `path` once it is complete.

    An earlier file's mode is kept. Whether it may be replaced is for `outputs.guard` to say.
    `durable` also guards against a power cut, at the cost of waiting for the disk.
    `guessed` is for the labels that a model gave to recordings.
    """
    if is_stream(path):
        yield path
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        try:
            if target.is_file():
                _create_like(partial, target.stat())
            elif not target.parent.is_dir():
                target.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            _sign(partial, guessed)
            if durable:
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            partial.replace(target)
        except BaseException:
            with suppress(OSError):
                partial.unlink()
            raise
    except OSError as error:
        raise SpeechMCEError(
            f"{path} could not be written: {error.strerror or error}. "
            "Free some space or choose another place."
        ) from None


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """`replacing_path`, opened."""
    with replacing_path(path, durable=durable) as partial, partial.open("wb") as file:
        yield file


def write_text(path: Path, text: str, *, guessed: bool = False) -> None:
    with replacing_path(path, guessed=guessed) as partial:
        partial.write_bytes(text.encode(errors="replace"))
