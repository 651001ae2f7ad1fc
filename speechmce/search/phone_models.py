"""From pronunciations to keywords: by a phone network's margins, or by a transcriber's HMMs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from speechmce.archive.phone_network import EDGE, HEADS
from speechmce.arrays import Arrays, Floats, Ints
from speechmce.decoding.search import states_of
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.features.extractor import Extractor
from speechmce.features.sliding_cmvn import SlidingCMVN
from speechmce.kernels.search import SILENCE, STATES
from speechmce.mce.protocols import Gradient
from speechmce.spotting.keywords import Keywords, duration_penalties

WAIT_MS = 300
_DURATION_PENALTY = 0.3
_DENSITY_LIMIT = 20.0  # Nats, at which a frame's margin levels off.
_PHONEME_LIMIT = 3.0  # Likewise, for a phoneme's margin over all others.
FIRST_GAINS = 0.5, 1.0, 0.5  # Of each head, before MSPE.


class Query(NamedTuple):
    """What to search for.

    ways: for each way of saying it, the vocabulary's units of each of its words.
    bounded: whether it begins and ends at the edges of words.
    """

    ways: Sequence[Sequence[Sequence[int]]]
    bounded: bool = True


def phone_strings(query: Query, vocabulary: Vocabulary) -> list[list[int]]:
    """The classes of each way's phones, with `EDGE` between words."""
    classes = np.unique(vocabulary.shared, return_inverse=True)[1]
    strings = []
    for words in query.ways:
        phones = [[classes[u] for u in units if vocabulary.begins_phone[u]] for units in words]
        strings.append([int(phone) for word in phones for phone in (EDGE, *word)][1:])
    return strings


def _bounds_and_owners(chains: Sequence[Sequence[Any]]) -> tuple[Ints, Ints]:
    bounds = np.cumsum([0, *(len(chain) for own in chains for chain in own)])
    return bounds, np.repeat(np.arange(len(chains)), [len(own) for own in chains])


@dataclass(frozen=True, eq=False)
class DensityScorer:
    """A state scores its log density less that of the best state of any phone."""

    projection: Floats
    model: Any
    rows: Ints

    @property
    def dimensions(self) -> int:
        return len(self.projection)

    @cached_property
    def _used(self) -> tuple[Ints, Ints]:
        """Keywords share states, so each is scored once and then copied to its `rows`."""
        return np.unique(self.rows, return_inverse=True)

    def scores(self, frames: Floats) -> Floats:
        densities = self.model.log_densities(frames @ self.projection)
        used, places = self._used
        margins = np.ascontiguousarray(densities.T[used]) - densities.max(axis=1)
        return (margins / (1 - margins / np.float32(_DENSITY_LIMIT)))[places]


@dataclass(frozen=True, eq=False)
class HMMPhones:
    """A keyword is the chain of its units' HMM states."""

    transcriber: Transcriber
    name = "mfcc"

    @property
    def vocabulary(self) -> Vocabulary:
        return self.transcriber.vocabulary

    @property
    def front_end(self) -> Extractor:
        model = self.transcriber
        return SlidingCMVN.of(model.front_end, model.moments, len(model.projection) // 2)

    def keywords(self, queries: Sequence[Query]) -> Keywords:
        chains = [[np.concatenate(words) for words in query.ways] for query in queries]
        rows = states_of(np.concatenate([chain for own in chains for chain in own]))
        projection = np.vstack(list(self.transcriber.projection), dtype=np.float32)
        scorer: Any = DensityScorer(projection, self.transcriber.model, rows)
        bounds, owners = _bounds_and_owners(chains)
        usual, longest = (max(1, self.front_end.frames_in(ms)) for ms in (30, 120))
        durations = duration_penalties(len(rows), usual, longest, _DURATION_PENALTY)
        return Keywords(scorer, STATES * bounds, owners, durations)


@dataclass(frozen=True, eq=False)
class MarginScorer:
    """A state is a phone between its neighbours, and scores a weighted sum of their margins.

    terms: for each state, 1 in the column of each margin that it counts.
    gains: the weight of each column. All keywords share them, so MSPE on some words trains all.
    phonemes: the states that are a whole keyword. The best class's margin is always 0, so these
        score their margin over the best other class.
    """

    terms: Floats
    gains: Floats
    phonemes: Ints

    @property
    def states(self) -> int:
        return len(self.terms)

    @property
    def dimensions(self) -> int:
        return len(self.gains)

    @cached_property
    def _weights(self) -> Floats:
        return (self.terms * self.gains).astype(np.float32)

    def scores(self, frames: Floats) -> Floats:
        scores = self._weights @ frames.T
        if len(self.phonemes):
            present = np.split(frames, HEADS, axis=1)[1]
            columns = self.terms[self.phonemes].argmax(axis=1)
            margins = frames.T[columns]
            margins = np.where(margins < 0, margins, -np.partition(present, -2, axis=1)[:, -2])
            scores[self.phonemes] = margins / (1 + np.maximum(margins, 0) / _PHONEME_LIMIT)
        return scores

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        def gradient(weights: Floats) -> Arrays:
            return {"gains": ((weights @ frames) * self.terms[states]).sum(axis=0)}

        return self._weights[states] @ frames.T, gradient

    def parameters(self) -> Arrays:
        return {"gains": self.gains}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(self, gains=np.maximum(parameters["gains"], 0))

    def learning_matrix(self) -> dict[str, Floats | float]:
        return {"gains": 1.0}


def _states(string: list[int], bounded: bool, pauses: bool) -> list[tuple[int | None, ...]]:
    """Each phone with its neighbours. None is a neighbour that may be anything."""
    ends = [EDGE if bounded else None]
    padded = [*ends, *string, *ends]
    triples = zip(padded, padded[1:], padded[2:], strict=False)
    pause: list[tuple[int | None, ...]] = [(EDGE, SILENCE, EDGE)] * pauses
    return [state for triple in triples for state in (pause if triple[1] == EDGE else [triple])]


@dataclass(frozen=True, eq=False)
class NetworkPhones:
    """A keyword is a chain with one state for each phone, on `PhoneMargins`."""

    front_end: Extractor
    vocabulary: Vocabulary
    gains: Floats
    name = "encoder"

    def keywords(self, queries: Sequence[Query]) -> Keywords:
        chains = []
        for query in queries:
            ways = (
                tuple(_states(string, query.bounded, pauses))
                for string in phone_strings(query, self.vocabulary)
                for pauses in (False, True)
            )
            chains.append(list(dict.fromkeys(ways)))
        states = [state for own in chains for chain in own for state in chain]
        terms = np.zeros((len(states), HEADS, len(self.gains) // HEADS), np.float32)
        for row, state in zip(terms, states, strict=True):
            for head, phone in enumerate(state):
                row[head, phone or 0] = phone is not None
        phonemes = np.flatnonzero(terms.sum(axis=(1, 2)) == 1)
        usual, longest = self.front_end.frames_in(80), self.front_end.frames_in(240)
        durations = duration_penalties(len(states), usual, longest, _DURATION_PENALTY)
        durations[phonemes] = np.log(np.arange(1, longest + 1))  # So a match spans its phoneme.
        scorer = MarginScorer(terms.reshape(len(states), -1), self.gains, phonemes)
        return Keywords(scorer, *_bounds_and_owners(chains), durations, gap=1)


# Each has the `name` of its front end, under which a model file keeps its false alarms.
PhoneModel: TypeAlias = HMMPhones | NetworkPhones
