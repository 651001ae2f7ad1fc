"""Making an index, and bringing it up to date."""

import logging
import math
import os
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from speechmce.archive import index_file, phone_network
from speechmce.archive.index_file import Codec, Entry, entries, opened, stamp_of
from speechmce.archive.phone_network import PhoneMargins
from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.features.resampling import resample
from speechmce.io.audio import audio_size, read_audio
from speechmce.io.index_signature import is_index
from speechmce.io.outputs.atomic import is_stream, replacing_path
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.paths import RECORDING_SUFFIXES, PathLike, find_audio, holds_features, path_list
from speechmce.jobs import each_outcome

logger = logging.getLogger(__name__)

CHUNK_SECONDS = 120
_CONTEXT_SECONDS = 3  # Encoded on each side of a chunk, and dropped.
_CHUNKS_A_JOB = 4
_COMMIT_SECONDS = 1.0


class IndexSummary(NamedTuple):
    """The `recordings` and `hours` in an index, and how many this run `encoded` and `removed`."""

    recordings: int
    hours: float
    encoded: int
    removed: int


class _Chunk(NamedTuple):
    entry: Entry
    number: int
    rate: int


def _absolute(path: PathLike) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  # Links stay as the user named them.


def _chunk_count(seconds: float) -> int:
    return math.ceil(seconds / CHUNK_SECONDS)


def _encode(front_end: PhoneMargins, chunk: _Chunk) -> tuple[bytes, bytes]:
    start = chunk.number * CHUNK_SECONDS
    first, stop = max(0, start - _CONTEXT_SECONDS), start + CHUNK_SECONDS + _CONTEXT_SECONDS
    samples, rate = read_audio(chunk.entry.path, first * chunk.rate, stop * chunk.rate)
    stream = front_end.encoder.stream_from(first * front_end.rate)
    frames = stream.push(resample(samples, rate, front_end.rate), last=True)
    kept = (front_end.frames_in(1000 * (start - first + own)) for own in (0, CHUNK_SECONDS))
    return index_file.pack_frames(front_end.network, frames, slice(*kept))


def _create(out: Path, codec: Codec) -> None:
    with replacing_path(out) as partial_path, closing(sqlite3.connect(partial_path)) as database:
        database.executescript(index_file.SCHEMA)
        codec.write(database)
        database.commit()


def _remove(database: sqlite3.Connection, stale: Iterable[Entry]) -> None:
    for entry in stale:
        database.execute("DELETE FROM chunks WHERE recording = ?", [entry.number])
        database.execute("DELETE FROM recordings WHERE id = ?", [entry.number])


def _add(database: sqlite3.Connection, out: Path, path: Path) -> Entry:
    if holds_features(path) or path == _absolute("-") or is_stream(path):
        raise SpeechMCEError(f"{path} is not a file of audio, and an index is made from those.")
    stamp, (length, rate) = stamp_of(path) or (0, 0), audio_size(path)
    names = os.fsencode(os.path.relpath(path, _absolute(out).parent)), os.fsencode(path)
    row = *names, *stamp, length / rate, _chunk_count(length / rate)
    added = database.execute("INSERT INTO recordings VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
    return Entry(added.lastrowid or 0, path, stamp, length / rate, row[-1])


def _missing_chunks(database: sqlite3.Connection, entry: Entry) -> list[_Chunk]:
    rows = database.execute("SELECT number FROM chunks WHERE recording = ?", [entry.number])
    numbers = set(range(_chunk_count(entry.seconds))) - {number for (number,) in rows}
    rate = audio_size(entry.path)[1]
    return [_Chunk(entry, number, rate) for number in sorted(numbers)]


def _fill(
    database: sqlite3.Connection, front_end: PhoneMargins, todo: Sequence[_Chunk], jobs: int | None
) -> dict[Entry, SpeechMCEError]:
    """Encode the chunks, and return the recordings that failed. An interruption loses a second."""
    faults, committed = {}, time.monotonic()
    outcomes = each_outcome(partial(_encode, front_end), todo, jobs, "index", _CHUNKS_A_JOB)
    try:
        for chunk, outcome in zip(todo, outcomes, strict=True):
            if isinstance(outcome, SpeechMCEError):
                faults[chunk.entry] = outcome
                continue
            row = chunk.entry.number, chunk.number, *outcome
            database.execute("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)", row)
            if time.monotonic() > committed + _COMMIT_SECONDS:
                database.commit()
                committed = time.monotonic()
    finally:
        database.commit()
    return faults


def update_index(
    audio: Sequence[Path],
    paths: Sequence[Path],
    out: Path,
    front_end: PhoneMargins,
    jobs: int | None,
) -> tuple[IndexSummary, list[SpeechMCEError]]:
    """`index`, for the recordings at `paths` that were found in `audio`, and their faults."""
    codec, faults = Codec.of(front_end), list[SpeechMCEError]()
    if not is_index(out):
        _create(out, codec)
    with opened(out) as database:
        if Codec.read(database).network != codec.network:
            raise SpeechMCEError(
                f"{out} was made with another phone network, so nothing can be added "
                "to it. Name a new index, or delete this one."
            )
        known = {_absolute(entry.path): entry for entry in entries(database, out)}
        # Only a folder that is there shows that a file has gone. Its disk may be unplugged.
        folders = {_absolute(path) for path in audio if path.is_dir()}
        gone = [p for p in known if stamp_of(p) is None and not folders.isdisjoint(p.parents)]
        _remove(database, map(known.pop, gone))
        todo: list[_Chunk] = []
        for path in dict.fromkeys(map(_absolute, paths)):
            with noting(faults):
                entry = known.get(path)
                if entry is None or entry.stamp != stamp_of(path):
                    stale, entry = filter(None, [entry]), _add(database, out, path)
                    _remove(database, stale)
                if entry.missing:
                    todo += _missing_chunks(database, entry._replace(path=path))
        database.commit()
        failed = _fill(database, front_end, todo, jobs)
        _remove(database, failed)
        database.commit()
        ((count, seconds),) = database.execute("SELECT count(*), total(seconds) FROM recordings")
    encoded = len({chunk.entry for chunk in todo}) - len(failed)
    return IndexSummary(count, seconds / 3600, encoded, len(gone)), [*faults, *failed.values()]


def index(
    audio: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    channel: int | None = None,
    encoder: PathLike | None = None,
    force: bool = False,
    jobs: int | None = None,
) -> IndexSummary:
    """Encode recordings once. Any search then takes the index in place of the audio.

    An index that is there is brought up to date: only new, changed and unfinished recordings are
    encoded. Faulty files are reported together, after the others are done.

    Args:
        audio: Files and folders. A recording that has gone from one of the folders is removed.
        out: The index, which is one file.
        channel: The channel to use, counted from 1. By default they are mixed.
        encoder: A folder with whisper-tiny's weights, in place of the copy from the hub.
        force: Whether to replace a file that is not an index.
        jobs: Cores to use. The default is all.

    Example:
        >>> index("query.wav", "query.index").encoded, index("query.wav", "query.index").encoded
        (1, 0)
    """
    named = path_list(audio)
    paths, out = find_audio(named, channel), Path(out)
    if is_stream(out) or out.suffix.lower() in RECORDING_SUFFIXES:
        raise SpeechMCEError(f"{out} cannot be an index. Name a file such as archive.index.")
    OutputGuard(*paths, force=force).check(out, index_file.INDEX)
    front_end = PhoneMargins.of(phone_network.english_network(), encoder)
    summary, faults = update_index(named, paths, out, front_end, jobs)
    logger.info(
        "%s holds %d recordings, %.2f hours in all. This run encoded %d and removed %d.",
        out, *summary,
    )  # fmt: skip
    raise_together(faults)
    return summary
