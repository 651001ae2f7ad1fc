"""Running a spotter over indexes, and over any audio that they cannot stand for."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from speechmce.archive.index_file import (
    Codec,
    Entry,
    entries,
    margins_between,
    network_digest,
    opened,
    stamp_of,
)
from speechmce.archive.phone_network import PhoneMargins, gives_probe
from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, raise_together, until_fault
from speechmce.features.extractor import Extractor
from speechmce.io.audio import audio_size, read_audio
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.jobs import each
from speechmce.spotting.found import EXCERPT_MARGIN, BestNearMisses, Found
from speechmce.spotting.listener import Detector
from speechmce.spotting.vector_chains import VectorChains

logger = logging.getLogger(__name__)

_SECONDS_A_JOB = 1800
_SHRINKAGE = 0.975  # Of a chain of vectors' scores near its threshold, on frames of 2 bits.


class _Job(NamedTuple):
    file: Path
    codec: Codec
    entries: Sequence[Entry]


def _holds_frames_of(codec: Codec, front_end: Extractor, index: Path) -> bool:
    if not isinstance(front_end, PhoneMargins):
        same_shift = front_end.frame_seconds == codec.frame_seconds
        return same_shift and gives_probe(front_end, codec.probe)
    if front_end.dimensions != codec.columns:
        return False
    if network_digest(front_end.network) != codec.network:
        logger.warning(
            "%s was made with another phone network than this search uses, so its false alarms "
            "may differ from the budget. To keep to it, make a new index.", index,
        )  # fmt: skip
    return True


def _rescaled(matches: list[Found], scale: float) -> list[Found]:
    return [Found(heard._replace(score=heard.score / scale)) for heard, *_ in matches]


def _search(spotter: Detector, top: int, job: _Job) -> tuple[list[Found], list[Found]]:
    """The detections and the best near misses in some recordings of one index."""
    margins = isinstance(spotter.front_end, PhoneMargins)
    column, unpack = ("margins", job.codec.margins) if margins else ("directions", job.codec.frames)
    query = f"SELECT {column} FROM chunks WHERE recording = ? ORDER BY number"
    scale = _SHRINKAGE if isinstance(spotter.keywords, VectorChains) else 1.0
    spotter = replace(spotter, thresholds=scale * spotter.thresholds) if scale != 1 else spotter
    detections, best = list[Found](), BestNearMisses(spotter.labels, top)
    with opened(job.file) as database:
        for entry in job.entries:
            listener, heard = spotter.listen_frames(), []
            listener.floors = best.floors
            for (packed,) in database.execute(query, [entry.number]):
                heard += listener.push(unpack(packed))
            for detection in heard + listener.finish():
                found = Found(Hypothesis(entry.path, *detection))
                (best.add if detection.near_miss else detections.append)(found)
    return _rescaled(detections, scale), _rescaled(best.ranked(), scale)


def _with_excerpt(found: Found) -> Found:
    heard = found.hypothesis
    rate = audio_size(heard.file)[1]
    start = max(0, round((heard.start - EXCERPT_MARGIN) * rate))
    samples, _ = read_audio(heard.file, start, round((heard.end + EXCERPT_MARGIN) * rate))
    return Found(heard, samples, rate, start / rate)


class IndexScan:
    """Like `Scan`, with each index standing for the recordings that it holds.

    spotter: it may be replaced, before iterating, by another with the same front end.
    scan_audio: makes a spotter's `Scan` of the recordings for which no index will do.
    local: whether an index is where a cluster cannot see it.
    warn: whether to say which recordings are `unindexed`.
    """

    def __init__(
        self,
        spotter: Detector,
        indexes: Sequence[Path],
        audio: Sequence[Path],
        top: int,
        excerpts: bool,
        jobs: int | None,
        scan_audio: Callable[[Detector, list[Path]], Any],
        local: bool = False,
        warn: bool = True,
    ) -> None:
        self._scan_audio, self._local = scan_audio, local
        self._warn = logger.warning if warn else logger.debug
        self.spotter, self._top, self._excerpts, self._cores = spotter, top, excerpts, jobs
        self._jobs: list[_Job] = []
        self._seen: set[str] = set()
        unindexed = [path for index in indexes for path in self._plan(index)]
        self.unindexed = unindexed + [path for path in audio if self._is_new(path)]
        self._places = {entry.path: (job, entry) for job in self._jobs for entry in job.entries}
        self.seconds = {path: entry.seconds for path, (_, entry) in self._places.items()}
        self.paths = [*self.seconds, *self.unindexed]

    def _is_new(self, path: Path) -> bool:
        """A recording that is named twice is searched once."""
        known = (name := os.path.abspath(path)) in self._seen  # noqa: PTH100
        self._seen.add(name)
        return not known

    def _plan(self, index: Path) -> list[Path]:
        """Add the index's jobs, and return those of its recordings that need their audio."""
        with opened(index) as database:
            codec, listed = Codec.read(database), entries(database, index)
        if not listed:
            raise SpeechMCEError(f"{index} holds no recordings. Add some with `speechmce index`.")
        listed = [entry for entry in listed if self._is_new(entry.path)]
        if not _holds_frames_of(codec, self.spotter.front_end, index):
            self._warn(
                "%s does not hold the frames of this spotter's front end, so the audio that it "
                "lists is searched instead, which is slower.", index,
            )  # fmt: skip
            return [entry.path for entry in listed]
        current, stale = list[Entry](), list[Path]()
        for entry in listed:
            if (stamp := stamp_of(entry.path)) is None and self._excerpts:
                raise SpeechMCEError(
                    f"{entry.path} is gone, and {index} holds no sound to play. "
                    "Put the recording back, or leave out --clips and --report."
                )
            if entry.missing or stamp not in (None, entry.stamp):
                stale.append(entry.path)
            else:
                current.append(entry)
        if stale:
            self._warn(
                "%d of the recordings in %s, such as %s, have changed or were never finished, so "
                "their audio is searched instead. Run `speechmce index` again to bring it up to "
                "date.", len(stale), index, stale[0],
            )  # fmt: skip
        shares = (np.cumsum([entry.seconds for entry in current]) // _SECONDS_A_JOB).tolist()
        for _, group in groupby(zip(shares, current, strict=True), lambda pair: pair[0]):
            self._jobs.append(_Job(index.absolute(), codec, [entry for _, entry in group]))
        return stale

    def margins_at(self, heard: Hypothesis) -> Floats:
        """The frames of a match from `best_in_indexes`."""
        job, entry = self._places[heard.file]
        with opened(job.file) as database:
            return margins_between(database, job.codec, entry, heard.start, heard.end)

    def _results(self, spotter: Detector, top: int) -> Iterator[tuple[list[Found], list[Found]]]:
        work = partial(_search, spotter, top)
        return each(work, self._jobs, self._cores, "spot", local=self._local)

    def best_in_indexes(self, spotter: Detector, top: int) -> list[Found]:
        """The near misses of another spotter with the same front end."""
        best = BestNearMisses(spotter.labels, top)
        for _, near_misses in self._results(spotter, top):
            for found in near_misses:
                best.add(found)
        return best.ranked()

    def __iter__(self) -> Iterator[Found]:
        best, faults = BestNearMisses(self.spotter.labels, self._top), list[SpeechMCEError]()
        playable = _with_excerpt if self._excerpts else lambda found: found
        for detections, near_misses in self._results(self.spotter, self._top):
            yield from map(playable, detections)
            for found in near_misses:
                best.add(found)
        audio = self._scan_audio(self.spotter, self.unindexed)
        for found in until_fault(audio, faults):
            if found.hypothesis.near_miss:
                best.add(found)
            else:
                yield found
        self.seconds |= audio.seconds
        yield from (playable(found) if found.samples is None else found for found in best.ranked())
        raise_together(faults)
