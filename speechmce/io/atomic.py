"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from speechmce.errors import SpeechMCEError


def check_writable(path: Path, *inputs: Path | None) -> None:
    """Fail before the work, not after it. `path` must not be one of the `inputs`."""
    if path.is_file() and any(one and one.is_file() and one.samefile(path) for one in inputs):
        raise SpeechMCEError(f"{path} is also an input, and would be lost. Choose another -o.")
    if path.is_dir():
        raise SpeechMCEError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        return
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise SpeechMCEError(f"{path} cannot be written in {folder}. Choose another place.")


@contextmanager
def replacing_path(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Where to write a file that takes the place of `path` once it is complete.

    `durable` also guards against a power cut, at the cost of waiting for the disk.
    """
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path  # Such as /dev/stdout or a pipe, which must stay what it is.
        return
    target = path.resolve() if path.is_symlink() else path
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if durable:
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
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


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))
