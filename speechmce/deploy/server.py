"""A Wyoming wake-word service, as Home Assistant and its satellites expect."""

import asyncio
import logging
import os
import signal
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np

from speechmce.deploy import DEFAULT_URI, MAX_CONNECTIONS
from speechmce.errors import SpeechMCEError
from speechmce.io.paths import PathLike
from speechmce.jobs import cores
from speechmce.spotting.listener import Detector
from speechmce.spotting.spotter import Spotter

try:
    from speechmce.deploy.connection import MOST_HEADER_BYTES, Connection, name_key
except ModuleNotFoundError as error:
    raise SpeechMCEError(
        "Serving needs the `serve` extra. In speechmce's folder, run `pip install '.[serve]'`."
    ) from error

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 2.0  # A connection that has sent no audio for so long may lose its place.


def _detectors(models: Iterable[Spotter | PathLike], fa_per_hour: float | None) -> list[Detector]:
    spotters = []
    for model in models:
        spotter = model if isinstance(model, Spotter) else Spotter.load(model)
        if not spotter.front_end.takes_audio:
            raise SpeechMCEError(
                f"The spotter of {', '.join(spotter.labels)} takes precomputed features, and "
                "clients send audio. Enroll one from audio files."
            )
        if fa_per_hour is not None:
            spotter = spotter.at(fa_per_hour)
            spotter.warn_of_shortfall()
        spotters.append(spotter)
    if not spotters:
        raise SpeechMCEError("There is no model to serve. Give at least one.")
    names = Counter(name_key(label) for spotter in spotters for label in spotter.labels)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise SpeechMCEError(
            f'Two keywords are called "{repeated[0]}", so a client could not choose between them. '
            "Serve only one of them."
        )
    # Equal front ends become one object, so that a stream runs the encoder once for all of them.
    front_ends = [spotter.front_end for spotter in spotters]
    return [replace(one, front_end=front_ends[front_ends.index(one.front_end)]) for one in spotters]


class _Clients:
    """The open connections, of which there are at most `limit`."""

    def __init__(self, detectors: Sequence[Detector], workers: Executor, limit: int) -> None:
        self._detectors, self._workers, self._limit = detectors, workers, limit
        self._admitted: dict[Connection, asyncio.Task[None]] = {}
        self.tasks: set[asyncio.Task[None]] = set()

    def _make_room(self) -> bool:
        """Stalled and vanished clients give way, and those that are streaming never do."""
        if len(self._admitted) >= self._limit:
            idlest = min(self._admitted, key=lambda connection: connection.last_audio)
            if time.monotonic() - idlest.last_audio < _IDLE_SECONDS:
                return False
            self._admitted.pop(idlest).cancel()
        return True

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = Connection(reader, writer, self._detectors, self._workers)
        if self._make_room():
            task = self._admitted[connection] = asyncio.create_task(connection.run())
        else:
            text = f"All {self._limit} connections are in use. Raise --max-connections."
            task = asyncio.create_task(connection.refuse(text, "busy"))

        def close(_: object) -> None:
            self._admitted.pop(connection, None)
            self.tasks.remove(task)
            writer.transport.abort()  # `close` would wait for ever for a client that does not read.

        self.tasks.add(task)
        task.add_done_callback(close)


async def _listen(uri: str, accept: Callable[..., None]) -> tuple[asyncio.Server, str]:
    try:
        parts = urlsplit(uri)
        if parts.scheme == "unix" and (path := uri.removeprefix("unix://")) not in ("", uri):
            return await asyncio.start_unix_server(accept, path, limit=MOST_HEADER_BYTES), uri
        if parts.scheme != "tcp" or not parts.hostname or parts.port is None:
            raise ValueError
        server = await asyncio.start_server(
            accept, parts.hostname, parts.port, limit=MOST_HEADER_BYTES, backlog=MAX_CONNECTIONS
        )
    except ValueError:
        raise SpeechMCEError(
            f'"{uri}" is not an address to listen on. Give one like {DEFAULT_URI} or '
            "unix:///run/speechmce.socket."
        ) from None
    except OSError as error:
        raise SpeechMCEError(
            f"Cannot listen on {uri}: {error.strerror or error}. Give an address of this machine "
            "that nothing else uses."
        ) from None
    host, port = parts.netloc.rpartition(":")[0], server.sockets[0].getsockname()[1]
    return server, f"tcp://{host}:{port}"


@asynccontextmanager
async def serving(
    models: Spotter | PathLike | Iterable[Spotter | PathLike],
    *,
    uri: str = DEFAULT_URI,
    fa_per_hour: float | None = None,
    max_connections: int = MAX_CONNECTIONS,
) -> AsyncIterator[str]:
    """`serve` for a program with its own event loop. It gives the address, with port 0 filled in.

    Example:
        >>> async def main():
        ...     async with serving("wake.model", uri="tcp://127.0.0.1:0") as address:
        ...         print(address)
    """
    if max_connections < 1:
        raise SpeechMCEError(f"max_connections is {max_connections}. Use 1 or more.")
    alone = isinstance(models, Spotter | str | os.PathLike)
    detectors = _detectors([models] if alone else models, fa_per_hour)  # type: ignore[arg-type, list-item]
    for detector in detectors:  # So that the first client does not wait for a model to be set up.
        detector.spot_samples(
            np.zeros(detector.front_end.rate, np.float32), detector.front_end.rate
        )
    with ThreadPoolExecutor(cores(None)) as workers:
        clients = _Clients(detectors, workers, max_connections)
        server, address = await _listen(uri, clients.accept)
        labels = ", ".join(label for detector in detectors for label in detector.labels)
        logger.info(f"Listening on {address} for {labels}")
        try:
            yield address
        finally:
            server.close()
            for task in clients.tasks:
                task.cancel()
            await asyncio.gather(*clients.tasks, return_exceptions=True)


def serve(
    models: Spotter | PathLike | Iterable[Spotter | PathLike],
    *,
    uri: str = DEFAULT_URI,
    fa_per_hour: float | None = None,
    max_connections: int = MAX_CONNECTIONS,
) -> None:
    """Detect wake words for Wyoming clients, until Ctrl-C or SIGTERM.

    Args:
        models: Spotters or their files. Clients choose among their keywords by label.
        uri: Where to listen, as tcp://HOST:PORT or unix://PATH. The default is loopback.
        fa_per_hour: Another budget than the one that the models were enrolled for.
        max_connections: How many clients are served at once.

    Example:
        >>> serve("wake.model", uri="tcp://127.0.0.1:10400")  # doctest: +SKIP
    """

    async def until_stopped() -> None:
        stopped = asyncio.Event()
        for number in signal.SIGINT, signal.SIGTERM:
            with suppress(RuntimeError):  # On Windows, and outside the main thread.
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        async with serving(
            models, uri=uri, fa_per_hour=fa_per_hour, max_connections=max_connections
        ):
            await stopped.wait()

    asyncio.run(until_stopped())
