"""A recording's paths, a stretch at a time. A file's stretches overlap, so cores can share them."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, raise_together, until_fault
from speechmce.features.live import LiveFrontEnd
from speechmce.jobs import cores, each_as_made
from speechmce.spotting.keywords import Keywords, Paths
from speechmce.spotting.listener import PathStream

# A stretch has so many values of features, which is about a minute, and at least so many overlaps.
_STRETCH_VALUES, _OVERLAPS = 200_000, 10
_MOST_CORES = 8  # One core reads the file, and cannot feed more.


class Stretch(NamedTuple):
    """The blocks that were read since the stretch before, and the paths that they complete."""

    blocks: list[Floats]
    paths: list[Paths]
    last: bool


class _Cut(NamedTuple):
    """Samples at the front end's rate. Their first `overlap` frames are only context."""

    blocks: list[Floats]
    samples: list[Floats]
    overlap: int
    last: bool


def live_stretches(
    blocks: Iterable[Floats], rate: int, front_end: LiveFrontEnd, keywords: Keywords
) -> Iterator[Stretch]:
    """One for each block, as soon as it comes."""
    stream = PathStream(front_end, keywords, rate)
    for block in blocks:
        yield Stretch([block], stream.push(block), False)
    yield Stretch([], stream.finish(), True)


def _cuts(
    blocks: Iterable[Floats], rate: int, front_end: LiveFrontEnd, context: int
) -> Iterator[_Cut]:
    wanted = max(_STRETCH_VALUES // front_end.dimensions, _OVERLAPS * context)
    resample, cut, held = front_end.resampler(rate), _Cut([], [], 0, False), 0
    for block in blocks:
        cut.blocks.append(block)
        cut.samples.append(resample(block, False))
        held += len(cut.samples[-1])
        if (complete := front_end.frame_count(held) - front_end.ahead) >= wanted:
            yield cut
            held -= (complete - context) * front_end.step
            cut = _Cut([], [_tail(cut.samples, held)], context, False)
    if cut.samples:
        cut.samples.append(resample(cut.samples[-1][:0], True))
    yield cut._replace(last=True)


def _tail(parts: list[Floats], length: int) -> Floats:
    needed = 1 + np.searchsorted(np.cumsum([len(part) for part in parts[::-1]]), length)
    return np.concatenate(parts[-needed:])[-length:]


def _searched(front_end: LiveFrontEnd, keywords: Keywords, cut: _Cut) -> Stretch:
    stream = PathStream(front_end, keywords, front_end.rate)
    paths = [own for samples in cut.samples for own in stream.push(samples)]
    paths += stream.finish() if cut.last else []
    if not paths:
        return Stretch(cut.blocks, [], cut.last)
    totals, spans = (np.concatenate(rows, axis=1) for rows in zip(*paths, strict=True))
    own = Paths(totals[:, cut.overlap :], spans[:, cut.overlap :])
    return Stretch(cut.blocks, [own], cut.last)


def shared_stretches(
    blocks: Iterable[Floats],
    rate: int,
    front_end: LiveFrontEnd,
    keywords: Keywords,
    jobs: int | None,
) -> Iterator[Stretch]:
    """The same paths as a live stream's, since each depends only on the overlap before it."""
    faults: list[SpeechMCEError] = []
    context = front_end.behind + keywords.longest_path
    cuts = _cuts(until_fault(blocks, faults), rate, front_end, context)
    work = partial(_searched, front_end, keywords)
    yield from each_as_made(work, cuts, min(cores(jobs), _MOST_CORES))
    raise_together(faults)
