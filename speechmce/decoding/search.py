"""The best paths through a graph. Alignment and recognition differ only in the graph."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.decoding.graphs import Graph, transcript_graph
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import SpeechMCEError
from speechmce.io.clips import Clip
from speechmce.jobs import stop_if_abandoned
from speechmce.kernels.search import (
    LAST,
    PLACES,
    SILENCE,
    STATES,
    advance,
    compact_trail,
    start_search,
    trace_back,
)
from speechmce.models import HMM

BEAM = 240.0
_WIDEST_BEAM = 10_000.0
_FILLER_COST = 8.0  # A frame, below its best state: between a right phone and a wrong one.
_WIDENINGS = 1, 4, 16
_LAST_STAY = math.log(0.65)  # About what the other states learn.
_BLOCK = 2048  # Frames whose densities are held at once.
_FEW_UNITS = 64  # Scoring so many is quicker than picking from them.
_FIRST_TRAIL = 1 << 14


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


def searchable(model: HMM) -> HMM:
    """`model`, scoring a unit as the search does: by its best path to its last state.

    In a word's HMM the last state can only stay, which is free. Here it must cost as others do,
    or last states would soak up frames.
    """
    transitions = model.log_transitions.copy()
    transitions[STATES - 1 :: STATES, 0] = _LAST_STAY
    exits = np.where(model.log_exits < 0, -np.inf, 0)
    return replace(model, log_transitions=transitions, log_exits=exits, xi=np.inf)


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


def best_paths(
    graph: Graph, transitions: Floats, blocks: Iterable[Floats], count: int = 1, width: float = BEAM
) -> list[UnitPath]:
    """`search`, with the beam widened until a path reaches the end. Empty if none does."""
    for widening in _WIDENINGS:
        if paths := search(graph, transitions, blocks, count, widening * width):
            return paths
    return []


@dataclass(frozen=True)
class Scored:
    """One utterance's densities, a block at a time so that memory does not grow with its length.

    If `lenient`, the middle of a silence may be any sound, such as speech that a transcript omits.
    `states` are the ones to score, if not all.
    """

    model: HMM
    frames: Floats
    lenient: bool = False
    states: Ints | None = None

    def __iter__(self) -> Iterator[Floats]:
        for start in range(0, len(self.frames), _BLOCK):
            densities = self.model.log_densities(self.frames[start : start + _BLOCK], self.states)
            if self.lenient:
                middle = densities[:, STATES * SILENCE + 1]
                np.maximum(middle, densities.max(axis=1) - _FILLER_COST, out=middle)
            yield densities

    def best_paths(self, graph: Graph, count: int = 1, width: float = BEAM) -> list[UnitPath]:
        own = slice(None) if self.states is None else self.states
        return best_paths(graph, self.model.log_transitions[own], self, count, width)


def states_of(units: Ints) -> Ints:
    return (STATES * units[:, None] + np.arange(STATES)).ravel()


def only_units(model: HMM, units: Ints) -> HMM:
    """The models of `units`, numbered from 0."""
    states = states_of(units)
    by_state = (
        "means",
        "log_deviations",
        "log_weights",
        "log_transitions",
        "log_entries",
        "log_exits",
    )
    return replace(
        model,
        ties=np.arange(len(states)),
        bounds=model.bounds[: len(units) + 1],
        **{name: getattr(model, name)[states] for name in by_state},
    )


def _transcript_path(model: HMM, graph: Graph, frames: Floats, lenient: bool) -> UnitPath | None:
    """Of a large model, only the graph's units are scored."""
    used, states = np.arange(model.classes), None
    if model.classes > _FEW_UNITS:
        # NONE and SILENCE sort first, so they keep their numbers.
        used = np.array(sorted(set(graph.network.units.tolist())))
        units = used.searchsorted(graph.network.units) - 1
        used, graph = used[1:], graph._replace(network=graph.network._replace(units=units))
        states = states_of(used)
    # A longer recording has room for longer detours, and more to lose by one wrong turn.
    width = min(max(BEAM, len(frames) / 4), _WIDEST_BEAM)
    paths = Scored(model, frames, lenient, states).best_paths(graph, 1, width)
    return paths[0]._replace(units=used[paths[0].units]) if paths else None


def force_align(
    model: HMM, vocabulary: Vocabulary, clip: Clip, frames: Floats, *, lenient: bool = False
) -> UnitPath:
    """The best path through the clip's transcript, or an error that says why there is none."""
    words = vocabulary.words_in(clip.label)
    needed = STATES * sum(min(map(len, vocabulary.spellings(word))) for word in words)
    if len(frames) < needed:
        raise SpeechMCEError(
            f"{clip} cannot be aligned: it has {len(frames)} frames, and its {len(words)} words "
            f"need at least {needed}. Check that the transcript belongs to it."
        )
    path = _transcript_path(model, transcript_graph(words, vocabulary), frames, lenient)
    if path is None:
        raise SpeechMCEError(
            f"{clip} cannot be aligned: the speech strays too far from the transcript. "
            "Check that the transcript is complete and belongs to it."
        )
    return path
