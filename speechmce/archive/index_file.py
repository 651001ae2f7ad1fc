"""The index: one SQLite file that holds, for each recording, its frames in a few bits.

A frame has the phone network's margins at 4 bits each, for typed search and search by example. It
also has the encoder's most variable directions at 2 bits each, for enrolled spotters.
"""

import hashlib
import io
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from speechmce.archive.phone_network import LEAST_MARGIN, PhoneMargins, PhoneNetwork
from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.io.index_signature import SIGNATURE, is_index
from speechmce.io.outputs.guard import OutputKind
from speechmce.io.paths import split_channel

FORMAT = 1
SCHEMA = f"""
PRAGMA page_size = 2048;
PRAGMA auto_vacuum = FULL;
PRAGMA application_id = {int.from_bytes(SIGNATURE)};
PRAGMA user_version = {FORMAT};
CREATE TABLE codec (network TEXT, frame_seconds REAL, columns INTEGER, probe BLOB, basis BLOB);
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, relative BLOB, absolute BLOB,
    bytes INTEGER, modified INTEGER, seconds REAL, chunks INTEGER
);
CREATE TABLE chunks (
    recording INTEGER, number INTEGER, margins BLOB, directions BLOB, UNIQUE (recording, number)
);
"""
_DIRECTIONS = 256
# The levels are closest near 0, where a match is decided.
_MARGIN_LEVELS = LEAST_MARGIN * np.linspace(1, 0, 16, dtype=np.float32) ** 1.5
_GAUSSIAN_LEVELS = np.array([-1.510, -0.4528, 0.4528, 1.510], np.float32)  # Max (1960).


INDEX = OutputKind("a speechmce index", is_index)


class _Quantiser:
    """Packs each value as the number of the nearest of 4 or 16 rising levels."""

    def __init__(self, levels: Floats) -> None:
        self._edges = (levels[1:] + levels[:-1]) / 2
        self._shifts = np.arange(0, 8, len(levels).bit_length() - 1, dtype=np.uint8)
        self._table = levels[(np.arange(256)[:, None] >> self._shifts) % len(levels)]

    def pack(self, rows: Floats) -> bytes:
        numbers = np.searchsorted(self._edges, rows).astype(np.uint8)
        numbers = np.pad(numbers, [(0, 0), (0, -rows.shape[1] % len(self._shifts))])
        parts = numbers.reshape(-1, len(self._shifts)) << self._shifts
        return np.bitwise_or.reduce(parts, axis=1).tobytes()

    def unpack(self, packed: bytes, columns: int) -> Floats:
        values = self._table.take(np.frombuffer(packed, np.uint8), axis=0)
        return values.reshape(-1, columns + -columns % len(self._shifts))[:, :columns]


_MARGINS, _GAUSSIAN = _Quantiser(_MARGIN_LEVELS), _Quantiser(_GAUSSIAN_LEVELS)


def network_digest(network: PhoneNetwork) -> str:
    weights = b"".join(values.tobytes() for values in network.to_arrays().values())
    return hashlib.sha256(weights).hexdigest()


def pack_frames(network: PhoneNetwork, frames: Floats, kept: slice) -> tuple[bytes, bytes]:
    """The margins and the directions of the `kept` rows of an encoder's frames."""
    directions = network.whitened(frames[kept])[:, :_DIRECTIONS]
    return _MARGINS.pack(network.margins(frames)[kept]), _GAUSSIAN.pack(directions)


def _as_bytes(values: Floats) -> bytes:
    np.save(file := io.BytesIO(), values.astype("<f2"))
    return file.getvalue()


@dataclass(frozen=True, eq=False)
class Codec:
    """What made an index's frames, and how to unpack them.

    network: `network_digest`. columns: of its margins.
    probe: `probe_of` the encoder.
    basis: (directions + 1, values), from whitened directions to frames. The last row is the mean.
    """

    network: str
    frame_seconds: float
    columns: int
    probe: Floats
    basis: Floats

    @classmethod
    def of(cls, front_end: PhoneMargins) -> Self:
        network = front_end.network
        inverse = np.linalg.inv(network.whitening[:-1].astype(float))
        basis = np.vstack([inverse[:_DIRECTIONS], -network.whitening[-1] @ inverse])
        described = network_digest(network), front_end.frame_seconds, front_end.dimensions
        return cls(*described, network.probe, basis)

    @classmethod
    def read(cls, database: sqlite3.Connection) -> Self:
        ((network, seconds, columns, *blobs),) = database.execute("SELECT * FROM codec")
        probe, basis = (np.load(io.BytesIO(blob)).astype(np.float32) for blob in blobs)
        return cls(network, seconds, columns, probe, basis)

    def write(self, database: sqlite3.Connection) -> None:
        blobs = map(_as_bytes, (self.probe, self.basis))
        row = self.network, self.frame_seconds, self.columns, *blobs
        database.execute("INSERT INTO codec VALUES (?, ?, ?, ?, ?)", row)

    def margins(self, packed: bytes) -> Floats:
        return _MARGINS.unpack(packed, self.columns)

    def frames(self, packed: bytes) -> Floats:
        return _GAUSSIAN.unpack(packed, len(self.basis) - 1) @ self.basis[:-1] + self.basis[-1]


class Entry(NamedTuple):
    """A recording in an index. `missing` counts its chunks that are not yet encoded."""

    number: int
    path: Path
    stamp: tuple[int, int]
    seconds: float
    missing: int


def stamp_of(path: Path) -> tuple[int, int] | None:
    """The size and the time of the last change, or None if the file is not there."""
    try:
        status = split_channel(path)[0].stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def entries(database: sqlite3.Connection, index: Path) -> list[Entry]:
    """A recording is looked for where it lay from the index, so that both can move together."""
    found = []
    for number, relative, absolute, size, modified, seconds, missing in database.execute(
        "SELECT id, relative, absolute, bytes, modified, seconds, "
        "chunks - (SELECT count(*) FROM chunks WHERE recording = id) FROM recordings"
    ):
        path = Path(os.path.normpath(index.parent / os.fsdecode(relative)))
        if stamp_of(path) is None and stamp_of(elsewhere := Path(os.fsdecode(absolute))):
            path = elsewhere
        found.append(Entry(number, path, (size, modified), seconds, missing))
    return sorted(found, key=lambda entry: entry.path.parts)


def margins_between(
    database: sqlite3.Connection, codec: Codec, entry: Entry, start: float, end: float
) -> Floats:
    """The frames of a recording from `start` to `end` seconds."""
    query = (
        "SELECT margins FROM chunks WHERE recording = ? AND number BETWEEN ? AND ? ORDER BY number"
    )

    def read(first: int, last: int) -> Floats:
        rows = database.execute(query, [entry.number, first, last])
        return codec.margins(b"".join(packed for (packed,) in rows))

    size, (first, stop) = len(read(0, 0)), (round(t / codec.frame_seconds) for t in (start, end))
    return read(first // size, stop // size)[first % size :][: stop - first]


@contextmanager
def opened(index: Path) -> Iterator[sqlite3.Connection]:
    """A connection to an existing index. What is not committed when the block ends is undone."""
    try:
        with closing(sqlite3.connect(f"{index.absolute().as_uri()}?mode=rw", uri=True)) as database:
            ((version,),) = database.execute("PRAGMA user_version")
            if version > FORMAT:
                raise SpeechMCEError(
                    f"{index} has index format {version}, and this release reads {FORMAT}. "
                    "Upgrade speechmce."
                )
            yield database
    except sqlite3.OperationalError as error:
        raise SpeechMCEError(
            f"{index} cannot be used: {error}. Check its rights and the disk's free space, and "
            "that no other `speechmce index` is writing it."
        ) from None
    except (sqlite3.DatabaseError, ValueError, TypeError, EOFError) as error:
        raise SpeechMCEError(
            f"{index} is damaged ({error}). Delete it, and run `speechmce index` again."
        ) from None
