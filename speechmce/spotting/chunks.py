"""Searching one long recording on several cores, in chunks that overlap."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, raise_together, until_fault
from speechmce.features.extractor import Extractor
from speechmce.features.resampling import live_resampler
from speechmce.jobs import cores, each_as_made
from speechmce.spotting.listener import Detector

# A chunk has so many values of features, which is about a minute, and at least so many overlaps.
_CHUNK_VALUES, _OVERLAPS = 200_000, 20
_MOST_CORES = 8  # One core reads the file, and cannot feed more.


class _Chunk(NamedTuple):
    """The `blocks` as they were read, and `samples` at the front end's rate.

    The samples begin with the recording's frame `first`. Of their frames, those in `kept` are this
    chunk's, and the rest are context. The last chunk keeps all to the end.
    """

    blocks: list[Floats]
    samples: list[Floats]
    first: int
    kept: slice


def _tail(parts: list[Floats], length: int) -> Floats:
    needed = 1 + np.searchsorted(np.cumsum([len(part) for part in parts[::-1]]), length)
    return np.concatenate(parts[-needed:])[-length:]


def _chunks(
    blocks: Iterable[Floats], rate: float, front_end: Extractor, context: int
) -> Iterator[_Chunk]:
    period = front_end.period // front_end.shift
    overlap = context + -context % period
    wanted = max(_CHUNK_VALUES // front_end.dimensions, _OVERLAPS * overlap)
    resample, held = live_resampler(rate, front_end.input_rate), 0
    chunk = _Chunk([], [], 0, slice(0, None))
    for block in blocks:
        chunk.blocks.append(block)
        chunk.samples.append(resample(block, False))
        held += len(chunk.samples[-1])
        frames = 1 + (held - front_end.window_length) // front_end.shift
        if (complete := (frames - front_end.context_frames[1]) // period * period) >= wanted:
            yield chunk._replace(kept=slice(chunk.kept.start, complete))
            held -= (complete - overlap) * front_end.shift
            first = chunk.first + complete - overlap
            chunk = _Chunk([], [_tail(chunk.samples, held)], first, slice(overlap, None))
    if chunk.samples:
        # Joined to the last block, so that a short clip takes one push and not two.
        last = chunk.samples[-1]
        chunk.samples[-1] = np.concatenate([last, resample(last[:0], True)])
        yield chunk


def _prepare(detector: Detector, chunk: _Chunk) -> tuple[list[Floats], Floats]:
    front_end, search = detector.front_end, detector.search()
    stream, last = front_end.stream_from(chunk.first * front_end.shift), chunk.kept.stop is None
    rows = [
        search.prepare(stream.push(samples, last=last and samples is chunk.samples[-1]))
        for samples in chunk.samples
    ]
    return chunk.blocks, np.concatenate(rows)[chunk.kept]


def search_in_chunks(
    detector: Detector, blocks: Iterable[Floats], rate: float, jobs: int | None
) -> Iterator[tuple[list[Floats], Floats]]:
    """For each chunk, the blocks that were read for it and its rows for `Listener.detect`.

    These are the rows of a live stream, since each depends only on the overlap before it.
    """
    faults: list[SpeechMCEError] = []
    context = detector.front_end.context_frames[0] + detector.keywords.longest_path
    chunks = _chunks(until_fault(blocks, faults), rate, detector.front_end, context)
    yield from each_as_made(partial(_prepare, detector), chunks, min(cores(jobs), _MOST_CORES))
    raise_together(faults)
