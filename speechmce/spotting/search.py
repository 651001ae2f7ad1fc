"""Searching a stream of frames: the best path that ends at each, and then the peaks of those."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.chains import pick_peaks
from speechmce.kernels.lane_math import IMPOSSIBLE
from speechmce.spotting.keywords import UNWANTED, Chains, Keywords, Paths, in_lanes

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
        self._scorer, self._chains = keywords.scorer, Chains(keywords.bounds, keywords.stay_scores)

    def push(self, frames: Floats) -> list[Paths]:
        parts = (frames[n : n + _FRAMES_A_PASS] for n in range(0, len(frames), _FRAMES_A_PASS))
        return [
            self._chains.advance(in_lanes(self._scorer.scores(part)), len(part), UNWANTED)
            for part in parts
        ]


class PeakPicker:
    """Finds the peaks of each keyword's score in a stream of paths, whatever the thresholds.

    A peak is given `wait` frames after its end, if nothing better has overlapped it by then.
    """

    def __init__(self, keywords: Keywords, wait: int) -> None:
        self._keywords, self._wait, self._seen = keywords, wait, 0
        self._held = np.full((keywords.count, 6), IMPOSSIBLE)

    def push(self, paths: Iterable[Paths], *, last: bool = False) -> Peaks:
        """The peaks that `paths` settle. `last` also gives those that are still open."""
        found: list[Floats] = [np.empty((0, 5))]
        for totals, spans in paths:
            timing = self._seen, self._wait, self._keywords.gap
            found.append(pick_peaks(totals, spans, self._keywords.owners, *timing, self._held))
            self._seen += totals.shape[1]
        if last:
            (waiting,) = np.nonzero(self._held[:, 0] > IMPOSSIBLE)
            ends = np.full(len(waiting), self._seen + 1)
            found.append(np.column_stack([waiting, self._held[waiting, :3], ends]))
        rows = np.concatenate(found)
        numbers, scores, starts, stops, _ = rows[np.lexsort((rows[:, 0], rows[:, 4]))].T
        return Peaks(numbers.astype(int), scores.copy(), starts.astype(int), stops.astype(int))


def find_peaks(keywords: Keywords, blocks: Iterable[Floats], wait: int) -> Peaks:
    """In successive blocks of frames."""
    finder, picker = PathFinder(keywords), PeakPicker(keywords, wait)
    runs = [*(picker.push(finder.push(frames)) for frames in blocks), picker.push([], last=True)]
    return Peaks(*map(np.concatenate, zip(*runs, strict=True)))
