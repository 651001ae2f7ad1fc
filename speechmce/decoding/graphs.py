"""The networks that are searched: one transcript, or every string that a language model allows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speechmce.decoding.vocabulary import Vocabulary
from speechmce.io.arpa import END, START, LanguageModel
from speechmce.kernels.search import FIRST, LAST, NONE, SILENCE, Network


class Graph(NamedTuple):
    """`words` names the network's word numbers."""

    network: Network
    words: Sequence[str]


class GraphBuilder:
    """Starts with the junctions at which paths begin and end."""

    def __init__(self) -> None:
        self._nodes: list[tuple[int, int]] = [(NONE, NONE)] * 2
        self._arcs: list[tuple[int, int, float]] = []

    def node(self, unit: int = NONE, word: int = NONE) -> int:
        self._nodes.append((unit, word))
        return len(self._nodes) - 1

    def arc(self, source: int, target: int, weight: float = 0.0) -> None:
        self._arcs.append((source, target, weight))

    def word(
        self, number: int, spellings: list[list[int]], end: int, weight: float = 0.0
    ) -> list[int]:
        """A chain of units for each pronunciation, leading to `end`. Returns their first nodes."""
        firsts = []
        for first, *rest in spellings:
            chain = [self.node(first, number), *map(self.node, rest)]
            self._arcs += [(source, source + 1, 0.0) for source in chain[:-1]]
            self.arc(chain[-1], end, weight)
            firsts.append(chain[0])
        return firsts

    def pause(self, source: int) -> int:
        """The junction after an optional silence. Silence may repeat, to follow changing noise."""
        silence, after = self.node(SILENCE), self.node()
        pairs = (source, after), (source, silence), (silence, silence), (silence, after)
        self._arcs += [(*pair, 0.0) for pair in pairs]
        return after

    def network(self) -> Network:
        units, words = np.array(self._nodes).T.copy()
        sources, targets, weights = np.array(sorted(self._arcs)).T.copy()
        first_arcs = np.searchsorted(sources, np.arange(len(units) + 1))
        return Network(units, words, first_arcs, targets.astype(np.int64), weights)


def transcript_graph(words: Sequence[str], vocabulary: Vocabulary) -> Graph:
    """The words in order, in any of their pronunciations, with optional silences."""
    builder = GraphBuilder()
    junction = builder.pause(FIRST)
    for number, word in enumerate(words):
        end = builder.node()
        for first in builder.word(number, vocabulary.spellings(word), end):
            builder.arc(junction, first)
        junction = builder.pause(end)
    builder.arc(junction, LAST)
    return Graph(builder.network(), words)


def language_graph(
    language: LanguageModel, vocabulary: Vocabulary, weight: float, penalty: float
) -> Graph:
    """Every string of words, scored by `weight` times its log probability less `penalty` a word.

    A history with bigrams has a junction of its own. The rest share the one for backing off.
    """
    builder = GraphBuilder()
    words = [word for word in language.words if vocabulary.spellings(word)]
    histories = {word: builder.node() for word in (START, *words) if word in language.bigrams}
    shared = builder.node()
    backoff = builder.pause(shared)

    def way_out(word: str) -> tuple[int, float]:
        if word in histories:
            return histories[word], 0.0
        return shared, weight * language.backoffs.get(word, 0)

    builder.arc(FIRST, *way_out(START))
    doors = {END: [LAST]} | {
        word: builder.word(number, vocabulary.spellings(word), *way_out(word))
        for number, word in enumerate(words)
    }
    junctions = [(backoff, language.unigrams)]
    for word, history in histories.items():
        after = builder.pause(history)
        builder.arc(after, backoff, weight * language.backoffs.get(word, 0))
        junctions.append((after, language.bigrams[word]))
    for junction, successors in junctions:
        for word, log_probability in successors.items():
            for door in doors.get(word, []):
                builder.arc(junction, door, weight * log_probability - penalty * (word != END))
    return Graph(builder.network(), words)
