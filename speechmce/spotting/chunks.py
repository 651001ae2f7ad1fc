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
from speechmce.spotting.keywords import Paths
from speechmce.spotting.listener import Detector
from speechmce.spotting.search import PathFinder

# A chunk has so many values of features, which is about a minute, and at least so many overlaps.
_CHUNK_VALUES, _OVERLAPS = 200_000, 10
_MOST_CORES = 8  # One core reads the file, and cannot feed more.


class _Chunk(NamedTuple):
    """The `blocks` as they were read, and `samples` at the front end's rate.

    The first `overlap` frames of the samples belong to the chunk before, and are only context.
    """

    blocks: list[Floats]
    samples: list[Floats]
    overlap: int


def _tail(parts: list[Floats], length: int) -> Floats:
    needed = 1 + np.searchsorted(np.cumsum([len(part) for part in parts[::-1]]), length)
    return np.concatenate(parts[-needed:])[-length:]


def _chunks(
    blocks: Iterable[Floats], rate: float, front_end: Extractor, overlap: int
) -> Iterator[tuple[_Chunk, bool]]:
    wanted = max(_CHUNK_VALUES // front_end.dimensions, _OVERLAPS * overlap)
    resample, chunk, held = live_resampler(rate, front_end.input_rate), _Chunk([], [], 0), 0
    for block in blocks:
        chunk.blocks.append(block)
        chunk.samples.append(resample(block, False))
        held += len(chunk.samples[-1])
        frames = 1 + (held - front_end.window_length) // front_end.shift
        if (complete := frames - front_end.context_frames[1]) >= wanted:
            yield chunk, False
            held -= (complete - overlap) * front_end.shift
            chunk = _Chunk([], [_tail(chunk.samples, held)], overlap)
    if chunk.samples:
        chunk.samples.append(resample(chunk.samples[-1][:0], True))
    yield chunk, True


def _search(detector: Detector, job: tuple[_Chunk, bool]) -> tuple[list[Floats], list[Paths]]:
    (chunk, last), paths = job, []
    stream, finder = detector.front_end.stream(), PathFinder(detector.keywords)
    for samples in chunk.samples:
        paths += finder.push(stream.push(samples, last=last and samples is chunk.samples[-1]))
    if not paths:
        return chunk.blocks, []
    totals, spans = (np.concatenate(rows, axis=1) for rows in zip(*paths, strict=True))
    return chunk.blocks, [Paths(totals[:, chunk.overlap :], spans[:, chunk.overlap :])]


def search_in_chunks(
    detector: Detector, blocks: Iterable[Floats], rate: float, jobs: int | None
) -> Iterator[tuple[list[Floats], list[Paths]]]:
    """For each chunk, the blocks that were read for it and the paths that end in it.

    These are the paths of a live stream, since each depends only on the overlap before it.
    """
    faults: list[SpeechMCEError] = []
    overlap = detector.front_end.context_frames[0] + detector.keywords.longest_path
    chunks = _chunks(until_fault(blocks, faults), rate, detector.front_end, overlap)
    yield from each_as_made(partial(_search, detector), chunks, min(cores(jobs), _MOST_CORES))
    raise_together(faults)
