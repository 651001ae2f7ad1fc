"""The one check, before any work, that writing a file loses nothing.

A new kind of output needs only an `OutputKind`. A command then guards it like this:

    with OutputGuard(model, *recordings, force=force) as guard:
        guard.check(out, INDEX)
        ...  # Read the data, do the work, and write `out` through `io.atomic`.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, Self

from speechmce.errors import SpeechMCEError
from speechmce.io.outputs.atomic import is_stream

_ACTIVE: ContextVar["OutputGuard | None"] = ContextVar("guard", default=None)


class OutputKind(NamedTuple):
    """A kind of file that we write.

    name: as it reads in "X is not ...", such as "a speechmce model".
    is_ours: whether an existing file is our own earlier output of this kind. Where the contents
        cannot show that, use `atomic.is_untouched`. None is for files that people edit, which are
        replaced only by force.
    """

    name: str
    is_ours: Callable[[Path], bool] | None = None


def _identity(file: Path | int) -> tuple[int, int] | None:
    """What all spellings of a path, and all links to its file, have in common."""
    with suppress(OSError, ValueError):
        status = os.stat(file)  # noqa: PTH116
        return status.st_dev, status.st_ino
    return None


def _input_identity(path: Path) -> tuple[int, int] | None:
    if path == Path("-"):
        return _identity(0)
    # `call.wav#2` is a channel of call.wav, and `feats.ark/utt1` an entry of feats.ark.
    return _identity(path) or _identity(Path(str(path).rpartition("#")[0] or path.parent))


def _is_input(path: Path) -> SpeechMCEError:
    return SpeechMCEError(f"{path} is also an input, and would be lost. Choose another output.")


def _named_twice(path: Path) -> SpeechMCEError:
    return SpeechMCEError(f"{path} is named for two outputs. Give each a name of its own.")


class OutputGuard:
    """Refuses outputs that would replace an input, each other, or a file that is not ours.

    Used in a `with` block, it also counts as an input each text file that is read there.

    inputs: the files that the work reads. None is passed over.
    force: replace existing files whoever made them, except inputs and read-only files.

    >>> OutputGuard(Path(__file__), force=True).check(Path(__file__), OutputKind("notes"))
    Traceback (most recent call last):
    speechmce.errors.SpeechMCEError: ... is also an input, and would be lost. ...
    """

    def __init__(self, *inputs: Path | None, force: bool = False) -> None:
        self.force = force
        self._inputs = [path for path in inputs if path]
        self._input_identities: set[object] = set()
        self._replaced: dict[object, Path] = {}
        self._files: set[Path] = set()
        self._folders: set[Path] = set()

    def __enter__(self) -> Self:
        self._token = _ACTIVE.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _ACTIVE.reset(self._token)

    def add_inputs(self, *paths: Path | None) -> None:
        """Name more inputs, such as a data set's recordings once they are known."""
        self._inputs += filter(None, paths)
        self._compare_with_inputs()

    def _compare_with_inputs(self) -> None:
        if not self._replaced:  # New files lose nothing, so most runs need not look at inputs.
            return
        while self._inputs:
            identity = _input_identity(self._inputs.pop())
            self._input_identities.add(identity)
            if identity in self._replaced:
                raise _is_input(self._replaced[identity])

    def check_folder(self, folder: Path) -> None:
        """Raise unless new files can be made in `folder`, which need not exist yet."""
        if folder in self._folders or (place := Path(os.path.realpath(folder))) in self._folders:
            return
        lineage = [place, *place.parents]
        if not self._files.isdisjoint(lineage):
            raise _named_twice(folder)
        nearest = next(one for one in lineage if one.exists())
        if not nearest.is_dir():
            raise SpeechMCEError(f"{nearest} is a file, and a folder is needed. Name a folder.")
        if not os.access(nearest, os.W_OK):
            raise SpeechMCEError(f"Nothing can be written in {nearest}. Choose another place.")
        self._folders.update(lineage)

    def check(self, path: Path, kind: OutputKind) -> None:
        """Raise unless a file of this `kind` may be written at `path`."""
        if is_stream(path):
            return
        # Not `path`: "absent/../a.wav" does not exist, and yet writing it would replace a.wav.
        place = Path(os.path.realpath(path))
        identity = _identity(place)
        if identity and place.is_dir():
            raise SpeechMCEError(f"{path} is a folder. Name a file to write.")
        if place in self._files or place in self._folders:
            raise _named_twice(path)
        self._files.add(place)
        if identity:
            self._replaced[identity] = path
            self._compare_with_inputs()
            if identity in self._input_identities:
                raise _is_input(path)
            self._check_replaceable(path, place, kind)
        self.check_folder(place.parent)

    def _check_replaceable(self, path: Path, place: Path, kind: OutputKind) -> None:
        status = place.stat()
        # The mode counts by itself, since the superuser may write anything.
        if not status.st_mode & 0o222 or not os.access(place, os.W_OK):
            raise SpeechMCEError(
                f"{path} is read-only. Choose another output, or let it be written."
            )
        if self.force or status.st_size == 0 or (kind.is_ours and kind.is_ours(place)):
            return
        cause = f"is not {kind.name}" if kind.is_ours else f"{kind.name} may have been edited"
        raise SpeechMCEError(
            f"{path} already exists, and {cause}. "
            "Choose another output, or replace it with --force (in Python, force=True)."
        )


def note_input(path: Path) -> None:
    """For readers: tell the guard of the running command, if any, that `path` is an input."""
    if guard := _ACTIVE.get():
        guard.add_inputs(path)
