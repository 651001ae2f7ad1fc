"""Running jobs on a Dask cluster."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speechmce import __version__
from speechmce.errors import SpeechMCEError

_CONNECT_SECONDS = 10


def _received(parcel: bytes, folder: Path, version: str) -> Callable[[Any], Any]:
    """Runs on a worker."""
    import cloudpickle

    if version != __version__:
        raise SpeechMCEError(
            f"A worker has speechmce {__version__}, and this is {version}. Install the same one."
        )
    if not folder.is_dir():
        raise SpeechMCEError(f"A worker cannot see {folder}. Run from a shared file system.")
    return cloudpickle.loads(parcel)


def _run(work: Callable[[Any], Any], item: Any, folder: Path) -> Any:
    os.chdir(folder)  # So that relative paths mean the same there.
    return work(item)


@dataclass(frozen=True)
class Workers:
    client: Any

    @contextmanager
    def running(
        self, work: Callable[[Any], Any]
    ) -> Iterator[tuple[Callable[[Any], Any], Callable[[], int]]]:
        """A function that submits an item, and one that says how many can now run at once."""
        import cloudpickle
        from distributed import KilledWorker

        client, folder = self.client, Path.cwd()
        # A task, unlike scattered data, is made again if the worker that holds it dies.
        shared = client.submit(_received, cloudpickle.dumps(work), folder, __version__, pure=False)

        def submit(item: Any) -> Any:
            return client.submit(_run, shared, item, folder, key=f"speechmce-{uuid.uuid4().hex}")

        try:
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
