"""Running jobs on a Dask cluster."""

import io
import os
import pickle
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from speechmce import __version__
from speechmce.errors import SpeechMCEError
from speechmce.frame_file import is_mapped, map_file

_CONNECT_SECONDS = 10
_MOST_SENT = 1 << 22  # Bytes of frames that are on disk. More are left for the workers to map.


class _Packer:
    """Pickles jobs. Frames on disk are copied to a folder that workers see, and sent by name."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._folder, self._cleanup = folder, cleanup
        self._scratch: Path | None = None
        self._copies: dict[int, tuple[np.ndarray, Path]] = {}  # Holding an array keeps its id.

    def _copy(self, frames: np.ndarray) -> Path:
        try:
            if self._scratch is None:
                made = tempfile.TemporaryDirectory("", ".speechmce-", self._folder, True)
                self._scratch = Path(self._cleanup.enter_context(made))
            frames.tofile(path := self._scratch / str(len(self._copies)))
        except OSError as error:
            raise SpeechMCEError(
                f"{self._folder} cannot hold the features for the workers: "
                f"{error.strerror or error}. Run from a shared folder that has room for them."
            ) from None
        return path

    def _reduce(self, value: object) -> Any:
        if not (isinstance(value, np.ndarray) and is_mapped(value)) or value.nbytes <= _MOST_SENT:
            return None
        if id(value) not in self._copies:
            self._copies[id(value)] = value, self._copy(value)
        return map_file, (self._copies[id(value)][1], value.dtype, value.shape)

    def pack(self, contents: object) -> bytes:
        import cloudpickle

        reduce, parcel = self._reduce, io.BytesIO()

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, value: object) -> Any:
                return reduce(value) or super().reducer_override(value)

        Pickler(parcel).dump(contents)
        return parcel.getvalue()


def _received(parcel: bytes, folder: Path, version: str) -> Callable[[Any], Any]:
    """Runs on a worker."""
    if version != __version__:
        raise SpeechMCEError(
            f"A worker has speechmce {__version__}, and this is {version}. Install the same one."
        )
    if not folder.is_dir():
        raise SpeechMCEError(f"A worker cannot see {folder}. Run from a shared file system.")
    return pickle.loads(parcel)


def _run(work: Callable[[Any], Any], item: bytes, folder: Path) -> Any:
    os.chdir(folder)  # So that relative paths mean the same there.
    return work(pickle.loads(item))


@dataclass(frozen=True)
class Workers:
    client: Any

    @contextmanager
    def running(
        self, work: Callable[[Any], Any]
    ) -> Iterator[tuple[Callable[[Any], Any], Callable[[], int]]]:
        """A function that submits an item, and one that says how many can now run at once."""
        from distributed import KilledWorker

        client, folder, cleanup = self.client, Path.cwd(), ExitStack()
        pack = _Packer(folder, cleanup).pack

        def submit(item: Any) -> Any:
            key = f"speechmce-{uuid.uuid4().hex}"
            return client.submit(_run, shared, pack(item), folder, key=key)

        try:
            with cleanup:
                # A task, unlike scattered data, is made again if the worker that holds it dies.
                shared = client.submit(_received, pack(work), folder, __version__, pure=False)
                yield submit, lambda: max(2, sum(client.nthreads().values()))
        except KilledWorker:
            raise SpeechMCEError(
                "One job killed several workers. Give them more memory, and read their logs."
            ) from None


@contextmanager
def connect(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise SpeechMCEError(
            "A scheduler needs the `cluster` extra. Run `pip install 'dask[distributed]'`."
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SpeechMCEError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    with client:
        yield Workers(client)
