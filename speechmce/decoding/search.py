"""The best paths through a graph. Alignment and recognition differ only in the graph."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from speechmce.arrays import Floats, Ints, slices
from speechmce.decoding.graphs import Graph, transcript_graph
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import SpeechMCEError
from speechmce.io.clips import Clip
from speechmce.jobs import stop_if_abandoned
from speechmce.kernels.lanes import LANES
from speechmce.kernels.search import (
    LAST,
    PLACES,
    STATES,
    advance,
    advance_loop,
    compact_trail,
    start_search,
    trace_back,
)

BEAM = 240.0
_WIDEST_BEAM = 10_000.0
_WIDENINGS = 1, 4, 16
_BLOCK = 2048  # Frames whose densities are held at once.
_MOST_HELD = 1 << 22  # Scores. Those of a longer recording are computed again for each search.
_FEW_UNITS = 64  # Scoring so many is quicker than picking from them.
_FIRST_TRAIL = 1 << 14


class AcousticModel(Protocol):
    """All that the decoder asks of a model: frames in, state scores out.

    Unit u is a left-to-right HMM of the three states from 3u on, and unit 0 is silence.
    """

    @property
    def log_transitions(self) -> Floats:
        """(states, 2): the score of each state's self-loop, and of moving on from it."""

    def log_densities(self, token: Floats, states: Ints | None = None) -> Floats:
        """float32 (frames, states): each frame's log score in the `states` given, or in all."""


class WordSpan(NamedTuple):
    """A word, over units `first` to `last` of a path."""

    word: str
    first: int
    last: int


class UnitPath(NamedTuple):
    """Unit i is `units[i]`, over frames `bounds[i] : bounds[i + 1]`.

    `totals` is the score so far at each of the bounds.
    """

    score: float
    units: Ints
    bounds: Ints
    totals: Floats
    spans: list[WordSpan]

    @property
    def words(self) -> list[str]:
        return [span.word for span in self.spans]

    def in_phones(self, vocabulary: Vocabulary) -> "UnitPath":
        """The same path in shared phones, with the parts of each phone in context joined."""
        begins = vocabulary.begins_phone[self.units]
        kept, places = np.append(begins, True), (begins.cumsum() - 1).tolist()
        spans = [WordSpan(word, places[first], places[last]) for word, first, last in self.spans]
        phones = vocabulary.shared[self.units[begins]]
        return UnitPath(self.score, phones, self.bounds[kept], self.totals[kept], spans)


def _path(graph: Graph, score: float, trail: Floats, row: int) -> UnitPath:
    units, bounds, totals, spans = trace_back(graph.network, trail, row)
    words = [WordSpan(graph.words[word], first, last) for word, first, last in spans.tolist()]
    return UnitPath(score, units, bounds, totals, words)


def search(
    graph: Graph, transitions: Floats, blocks: Iterable[Floats], count: int, width: float
) -> list[UnitPath]:
    """Up to `count` paths with different words, best first, given densities block by block."""
    beam = start_search(graph.network, count)
    trail, frame = np.empty((_FIRST_TRAIL, 4)), 0
    for densities in blocks:
        stop_if_abandoned()
        while len(densities):
            used = advance(graph.network, beam, transitions, densities, frame, width, trail)
            densities, frame = densities[used:], frame + used
            if len(densities):
                compact_trail(beam, trail)
                room = 2 * (beam.counts[2] + count * len(beam.active))
                trail = np.resize(trail, (2 * room, 4)) if room > len(trail) else trail
    last = slice(LAST * PLACES * count, (LAST * PLACES + 1) * count)
    ends = sorted(zip(beam.scores[last].tolist(), beam.rows[last].tolist(), strict=True))[::-1]
    return [_path(graph, score, trail, row) for score, row in ends if score > -math.inf]


@dataclass(frozen=True)
class Scored:
    """One utterance's densities, a block at a time so that memory does not grow with its length."""

    model: AcousticModel
    frames: Floats
    _held: list[Floats] = field(default_factory=list)

    def _blocks(self) -> Iterator[Floats]:
        for part in slices(len(self.frames), _BLOCK):
            densities = self.model.log_densities(self.frames[part])
            if densities.shape[1:] != self.model.log_transitions.shape[:1]:
                raise SpeechMCEError("An acoustic model must give one score for each state.")
            yield densities

    def __iter__(self) -> Iterator[Floats]:
        if len(self.frames) * len(self.model.log_transitions) > _MOST_HELD:
            return self._blocks()
        if not self._held:
            self._held.extend(list(self._blocks()))
        return iter(self._held)

    def best_paths(self, graph: Graph, count: int = 1, width: float = BEAM) -> list[UnitPath]:
        """`search`, with the beam widened until a path reaches the end. Empty if none does."""
        for widening in _WIDENINGS:
            if paths := search(graph, self.model.log_transitions, self, count, widening * width):
                return paths
        return []

    def best_loop(self, units: int, width: float) -> tuple[list[int], Floats]:
        """The `bounds` and `totals` of the best path through any of the first `units` units.

        There must be frames enough for one.
        """
        ends, transitions = np.zeros((len(self.frames) + 1, 2)), self.model.log_transitions
        for widening in *_WIDENINGS[:-1], math.inf:
            tokens = np.full((2, 1 + STATES * units + LANES), -math.inf)
            for number, densities in enumerate(self):
                stop_if_abandoned()
                advance_loop(
                    tokens, transitions, densities, number * _BLOCK, widening * width, ends
                )
            if ends[-1, 0] > -math.inf:
                break
        bounds = [len(self.frames)]
        while bounds[-1] > 0:
            bounds.append(int(ends[bounds[-1], 1]))
        return bounds[::-1], ends[bounds[::-1], 0]


def states_of(units: Ints) -> Ints:
    return (STATES * units[:, None] + np.arange(STATES)).ravel()


@dataclass(frozen=True)
class SomeStates:
    """The acoustic model of some of `model`'s states, numbered from 0."""

    model: AcousticModel
    states: Ints

    @property
    def log_transitions(self) -> Floats:
        return self.model.log_transitions[self.states]

    def log_densities(self, token: Floats, states: Ints | None = None) -> Floats:
        chosen = self.states if states is None else self.states[states]
        return self.model.log_densities(token, chosen)


def check_length(clip: Clip, frames: int, words: Sequence[str], vocabulary: Vocabulary) -> None:
    for word in (word for word in words if not vocabulary.pronunciations(word)):
        raise SpeechMCEError(f'{clip} has "{word}": {vocabulary.why_not(word)}.')
    needed = STATES * sum(min(map(len, vocabulary.pronunciations(word))) for word in words)
    if frames < needed:
        raise SpeechMCEError(
            f"{clip} cannot be aligned: it has {frames} frames, and its {len(words)} words "
            f"need at least {needed}. Check that the transcript belongs to it."
        )


def transcript_path(scored: Scored, graph: Graph, clip: Clip) -> UnitPath:
    """The best path through the graph of the clip's transcript."""
    # A longer recording has room for longer detours, and more to lose by one wrong turn.
    width = min(max(BEAM, len(scored.frames) / 4), _WIDEST_BEAM)
    if not (paths := scored.best_paths(graph, 1, width)):
        raise SpeechMCEError(
            f"{clip} cannot be aligned: the speech strays too far from the transcript. "
            "Check that the transcript is complete and belongs to it."
        )
    return paths[0]


def force_align(
    model: AcousticModel, vocabulary: Vocabulary, clip: Clip, frames: Floats
) -> UnitPath:
    """The best path through just the clip's words. Of a large model, only theirs are scored."""
    words = vocabulary.words_in(clip.label)
    check_length(clip, len(frames), words, vocabulary)
    graph = transcript_graph(words, vocabulary)
    if len(vocabulary.units) <= _FEW_UNITS:
        return transcript_path(Scored(model, frames), graph, clip)
    # NONE and SILENCE sort first, so they keep their numbers.
    used, units = np.unique(graph.network.units, return_inverse=True)
    used, graph = used[1:], graph._replace(network=graph.network._replace(units=units - 1))
    path = transcript_path(Scored(SomeStates(model, states_of(used)), frames), graph, clip)
    return path._replace(units=used[path.units])
