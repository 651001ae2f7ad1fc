"""Searching a stream of frames: the best path that ends at each, and then the peaks of those."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.chains import pick_peaks
from speechmce.kernels.lane_math import IMPOSSIBLE
from speechmce.spotting.keywords import Chains, Keywords, Paths, in_lanes
from speechmce.spotting.scorers.base import NO_OUTPUT

_FRAMES_A_PASS = 2048  # More would outgrow the cache, and fewer would keep threads waiting.


class Peaks(NamedTuple):
    """Matches of frames `starts : stops`, in the order in which they were settled."""

    keywords: Ints
    scores: Floats
    starts: Ints
    stops: Ints


class PathFinder:
    """Scores a stream of frames, and advances every chain through them."""

    def __init__(self, keywords: Keywords) -> None:
        self._scorer, self._chains = (
            keywords.scorer,
            Chains(keywords.bounds, keywords.duration_scores),
        )

    def push(self, frames: Floats) -> list[Paths]:
        parts = (frames[n : n + _FRAMES_A_PASS] for n in range(0, len(frames), _FRAMES_A_PASS))
        return [
            self._chains.advance(in_lanes(self._scorer.scores(part)), len(part), NO_OUTPUT)
            for part in parts
        ]


class PeakPicker:
    """Finds the peaks of each keyword's score in a stream of paths, whatever the thresholds.

    A peak is given `wait` frames after its end, if nothing better has overlapped it by then.
    """

    def __init__(self, keywords: Keywords, wait: int) -> None:
        self._keywords, self._wait, self._seen = keywords, wait, 0
        # For each keyword, the score, start and stop of its open peak and of its last settled one.
        self._held = np.full((keywords.count, 6), IMPOSSIBLE)

    def push(self, paths: Iterable[Paths], *, last: bool = False) -> Peaks:
        """The peaks that `paths` settle. `last` also gives those that are still open."""
        found: list[Floats] = [np.empty((0, 5))]
        for totals, spans in paths:
            timing = self._seen, self._wait, self._keywords.gap
            found.append(pick_peaks(totals, spans, self._keywords.owners, *timing, self._held))
            self._seen += totals.shape[1]
        if last:
            scores, starts, stops, *_ = self._held.T
            settled = np.full(len(scores), self._seen + 1)
            found.append(
                np.c_[range(len(scores)), scores, starts, stops, settled][scores > IMPOSSIBLE]
            )
        keywords, scores, starts, stops, settled = np.concatenate(found).T
        order = np.lexsort((keywords, settled))
        keywords, starts, stops = np.array([keywords, starts, stops], int)[:, order]
        return Peaks(keywords, scores[order], starts, stops)


def find_peaks(keywords: Keywords, blocks: Iterable[Floats], wait: int) -> Peaks:
    """In successive blocks of frames."""
    finder, picker = PathFinder(keywords), PeakPicker(keywords, wait)
    runs = [*(picker.push(finder.push(frames)) for frames in blocks), picker.push([], last=True)]
    return Peaks(*map(np.concatenate, zip(*runs, strict=True)))


class KernelSearch:
    """A listener's `Search` for `Keywords`. A row holds each chain's total, and then each span."""

    def __init__(self, keywords: Keywords, wait: int) -> None:
        self._finder, self._picker = PathFinder(keywords), PeakPicker(keywords, wait)
        self._last_stops = [0] * keywords.count
        self._nothing = np.empty((2 * len(keywords.owners), 0), np.float32)

    def prepare(self, frames: Floats) -> Floats:
        return np.hstack([self._nothing, *map(np.vstack, self._finder.push(frames))]).T

    def detect(
        self, rows: Floats, thresholds: Floats, floors: Floats, *, last: bool
    ) -> Iterator[tuple[int, float, int, int]]:
        paths = (
            [Paths(*np.ascontiguousarray(rows.T).reshape(2, -1, len(rows)))] if len(rows) else []
        )
        peaks = self._picker.push(paths, last=last)
        wanted = peaks.scores >= np.minimum(floors, thresholds)[peaks.keywords]
        for keyword, score, start, stop in zip(*(c[wanted].tolist() for c in peaks), strict=True):
            earlier = self._last_stops[keyword]
            if earlier - start > (stop - start) / 4:
                continue  # It is the word that was already reported.
            if score >= thresholds[keyword]:
                self._last_stops[keyword] = stop
            yield keyword, score, max(start, earlier), stop
