"""Mining: searching a training set for each keyword's hits and for its hard negatives."""

from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.features.feature_set import FeatureSet
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.search import Peaks, find_peaks

_BLOCK_FRAMES = 30_000  # Read from disk at a time.
_NO_MARK = -1


class Mined(NamedTuple):
    """One keyword's peaks.

    hits: the score of the best peak in each of the keyword's marks, or -inf if it has none.
    duplicates: the scores of further peaks in those marks.
    false_alarms: the scores of the peaks that lie in none of them, best first.
    spans: the start and the stop of each false alarm, as rows of the training set's frames.
    """

    hits: Floats
    duplicates: Floats
    false_alarms: Floats
    spans: Ints


def _peaks(keywords: Keywords, features: FeatureSet, members: Ints, wait: int) -> Peaks:
    """In some tokens end to end. A peak across tokens that are not neighbours is left out."""
    tokens = features.tokens[members]
    found, rows = find_peaks(keywords, [tokens.stacked()], wait), tokens.rows()
    starts, stops = rows[found.starts], rows[found.stops - 1] + 1
    whole = stops - starts == found.stops - found.starts
    return Peaks(found.keywords[whole], found.scores[whole], starts[whole], stops[whole])


def _with_peaks(mined: Mined, scores: Floats, spans: Ints, marks: Ints, most: int | None) -> Mined:
    """A peak is in a mark if its middle is. `marks` has a row of start and stop for each."""
    middles = spans.mean(axis=1)
    places = np.searchsorted(marks[:, 0], middles, side="right") - 1
    places[middles > np.append(marks[:, 1], 0)[places]] = _NO_MARK
    hits, inside = mined.hits, places != _NO_MARK
    np.maximum.at(hits, places[inside], scores[inside])
    duplicates = np.append(mined.duplicates, scores[inside][scores[inside] < hits[places[inside]]])
    scores = np.append(mined.false_alarms, scores[~inside])
    best = np.argsort(-scores, kind="stable")[:most]
    return Mined(hits, duplicates, scores[best], np.r_[mined.spans, spans[~inside]][best])


def mine(
    keywords: Keywords, features: FeatureSet, wait: int, *, collar: int = 0, most: int | None = None
) -> list[Mined]:
    """Search all of `features`, and keep each keyword's `most` highest false alarms.

    `wait` is the detector's, and each mark is widened by `collar`. Both are in frames.
    """
    edges, classes = features.marks[:, :2] + [-collar, collar], features.marks[:, 2]
    marks = [edges[classes == keyword] for keyword in range(keywords.count)]
    nothing = np.empty(0), np.empty(0), np.empty((0, 2), int)
    mined = [Mined(np.full(len(own), -np.inf), *nothing) for own in marks]
    blocks = features.tokens.lengths.cumsum() // _BLOCK_FRAMES
    for block in np.unique(blocks):
        peaks = _peaks(keywords, features, np.flatnonzero(blocks == block), wait)
        spans = np.c_[peaks.starts, peaks.stops]
        for keyword, found in enumerate(mined):
            its = peaks.keywords == keyword
            mined[keyword] = _with_peaks(found, peaks.scores[its], spans[its], marks[keyword], most)
    return mined
