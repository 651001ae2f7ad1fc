"""What a typed keyword will score on speech that lacks it, from statistics in the model's file.

Nobody has recordings of every word, so false alarms are measured once for a sample of keywords,
and pooled over those of one length. Each phoneme has a pool of its own. A keyword's `Calibration`
is its pool's, moved up or down by how much the keyword resembles everyday speech.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from speechmce.archive.phone_network import EDGE, HEADS
from speechmce.arrays import Floats, Ints
from speechmce.models.checks import require
from speechmce.search.phone_models import PhoneModel, Query, phone_strings
from speechmce.spotting.calibration import Calibration
from speechmce.spotting.keywords import Chains, Keywords, in_lanes
from speechmce.spotting.scorers.base import NO_OUTPUT

LONGEST_POOL = 10  # Phones. Longer keywords share its pool.
PHONEME, PHONES, WORDS = range(3)  # The kinds of pool.
_PHONES_A_SENTENCE = 100
_NEAREST = slice(5, 30)  # The sentences that count. The very nearest are a matter of luck.


def as_text(classes: list[int]) -> str:
    """A character for each phone, so that strings of phones can be searched as text."""
    return "".join(map(chr, classes))


def occurrences(text: str, strings: list[list[int]]) -> list[tuple[int, int]]:
    """Where any of the strings starts and stops in the text, even inside a longer word."""
    found = set()
    for string in map(as_text, strings):
        start = -1
        while (start := text.find(string, start + 1)) >= 0:
            found.add((start, start + len(string)))
    return sorted(found)


def pool_of(query: Query, model: PhoneModel) -> tuple[int, int]:
    """The kind of pool, and the phoneme's class or else the phones in the shortest way."""
    strings = phone_strings(query, model.vocabulary)
    length = min(len(string) - string.count(EDGE) for string in strings)
    if length == 1 and not query.bounded:
        return PHONEME, strings[0][0]
    return WORDS if query.bounded else PHONES, min(length, LONGEST_POOL)


@dataclass(frozen=True, eq=False)
class Confusability:
    """How well a keyword matches other sentences, if each phone is heard as it is on average.

    text: the classes of the phones in some hours of transcripts, with `EDGE` between words.
    confusions: `confusions[head, said, heard]` is the phone network's mean margin.
    """

    text: Ints
    confusions: Floats

    def validated(self) -> Self:
        text, shape = self.text, self.confusions.shape
        require("table of confusions", {
            "it needs a margin for each pair of phones": shape == (HEADS, shape[-1], shape[-1])
            and text.ndim == 1 and text.any() and 0 <= text.min() <= text.max() < shape[-1],
        })  # fmt: skip
        return self

    @cached_property
    def _frames(self) -> tuple[Floats, Ints, Ints, str]:
        """A frame for each distinct phone in context, and where each is in the text."""
        places, padded = np.flatnonzero(self.text != EDGE), np.pad(self.text, 1)
        shape = (self.confusions.shape[-1],) * HEADS
        codes = np.ravel_multi_index([padded[places + head] for head in range(HEADS)], shape)
        distinct, rows = np.unique(codes, return_inverse=True)
        said = zip(self.confusions, np.unravel_index(distinct, shape), strict=True)
        frames = np.hstack([means[own] for means, own in said], dtype=np.float32)
        return frames, rows, places, as_text(self.text.tolist())

    def of(self, keywords: Keywords, strings: list[list[int]]) -> float:
        """For one keyword, whose `strings` of phones are left out of the text."""
        frames, rows, places, text = self._frames
        scores = keywords.scorer.scores(frames)
        columns = np.pad(rows, (0, -len(rows) % _PHONES_A_SENTENCE))
        chains = Chains(keywords.bounds, keywords.duration_scores)
        paths = chains.advance(in_lanes(scores.take(columns, axis=1)), len(columns), NO_OUTPUT)
        totals = paths.totals.max(axis=0)
        for start, stop in np.searchsorted(places, occurrences(text, strings)).reshape(-1, 2):
            totals[start : 2 * stop - start] = totals.min()
        bests = -np.sort(-totals.reshape(-1, _PHONES_A_SENTENCE).max(axis=1))
        return float(bests[_NEAREST].mean() if len(bests) > _NEAREST.start else bests[0])


@dataclass(frozen=True, eq=False)
class Pools:
    """Scores on held-out speech.

    names: a row of `pool_of` for each pool.
    false_alarms: for each, the highest peaks, less `slope` times their keyword's confusability.
        They are in falling order, and -inf pads the row.
    hours: the hours of speech, times the keywords in the pool.
    hits: for each, the scores of true occurrences, padded likewise.
    """

    names: Ints
    false_alarms: Floats
    hours: Floats
    hits: Floats
    slope: float

    def validated(self) -> Self:
        count = len(self.names)
        require("table of false alarms", {
            "it needs a row for each pool": count > 0 and self.names.shape == (count, 2)
            and self.hours.shape == (count,) and self.false_alarms.shape[:-1] == (count,)
            and self.hits.shape[:-1] == (count,),
        })  # fmt: skip
        return self

    def calibration(self, pool: tuple[int, int], confusability: float) -> Calibration | None:
        """From the pool, or else from that of the nearest length. A phoneme needs its own."""
        kinds, sizes = self.names.T
        distances = 2.0 * np.abs(sizes - pool[1]) + (kinds != pool[0])
        distances[((kinds == PHONEME) | (pool[0] == PHONEME)) & (distances > 0)] = np.inf
        if not np.isfinite(distances[row := distances.argmin()]):
            return None
        peaks, hits = (own[np.isfinite(own)] for own in (self.false_alarms[row], self.hits[row]))
        raised = peaks.astype(float) + self.slope * confusability
        return Calibration(raised, float(self.hours[row]), hits.astype(float)).validated()


def confusability_of(query: Query, model: PhoneModel, table: Confusability | None) -> float:
    """0 for a phoneme, and for a model that has no table."""
    if table is None or pool_of(query, model)[0] == PHONEME:
        return 0.0
    return table.of(model.keywords([query]), phone_strings(query, model.vocabulary))
