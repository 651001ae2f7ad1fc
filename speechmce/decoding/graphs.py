"""The networks that are searched: one transcript, or every string that a language model allows."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from speechmce.decoding.vocabulary import Vocabulary
from speechmce.io.arpa import END, START, LanguageModel
from speechmce.kernels.search import FIRST, LAST, NONE, SILENCE, Network


class Graph(NamedTuple):
    """`words` names the network's word numbers."""

    network: Network
    words: Sequence[str]


class Filler(NamedTuple):
    """A unit that matches any sound, and the score for entering it."""

    unit: int
    weight: float


class GraphBuilder:
    """Starts with the junctions at which paths begin and end."""

    def __init__(self) -> None:
        # Flat lists of (unit, word) and of (source, target, weight), which numpy reads quickly.
        self._nodes: list[int] = [NONE, NONE] * 2
        self._arcs: list[float] = []

    def node(self, unit: int = NONE, word: int = NONE) -> int:
        self._nodes += unit, word
        return len(self._nodes) // 2 - 1

    def arc(self, source: int, target: int, weight: float = 0.0) -> None:
        self._arcs += source, target, weight

    def _free_arcs(self, *pairs: tuple[int, int]) -> None:
        for source, target in pairs:
            self._arcs += source, target, 0.0

    def word(
        self, number: int, pronunciations: list[list[int]], end: int, weight: float = 0.0
    ) -> list[int]:
        """A chain of units for each pronunciation, leading to `end`. Returns their first nodes."""
        firsts = []
        for first, *rest in pronunciations:
            chain = [self.node(first, number), *map(self.node, rest)]
            self._free_arcs(*pairwise(chain))
            self.arc(chain[-1], end, weight)
            firsts.append(chain[0])
        return firsts

    def pause(self, source: int, filler: Filler | None = None, word: int = NONE) -> int:
        """The junction after an optional silence. Silence may repeat, to follow changing noise.

        A `filler` may come anywhere within the pause, and counts as `word`.
        """
        silence, after = self.node(SILENCE), self.node()
        self._free_arcs((source, after), (source, silence), (silence, silence), (silence, after))
        if filler:
            omitted, within = self.node(filler.unit, word), self.node(SILENCE)
            self.arc(source, omitted, filler.weight)
            self.arc(silence, omitted, filler.weight)
            # A passage is paid for once, whatever its pauses, so words do not stray into them.
            self._free_arcs((omitted, within), (within, within), (within, omitted))
            self._free_arcs((omitted, after), (within, after))
        return after

    def network(self) -> Network:
        units, words = np.array(self._nodes, np.int64).reshape(-1, 2).T.copy()
        arcs = np.array(self._arcs, float).reshape(-1, 3).T
        sources, targets, weights = arcs.take(np.lexsort(arcs[::-1]), axis=1)
        first_arcs = sources.searchsorted(np.arange(len(units) + 1))
        return Network(units, words, first_arcs, targets.astype(np.int64), weights)


def transcript_graph(
    words: Sequence[str], vocabulary: Vocabulary, filler: Filler | None = None
) -> Graph:
    """The words in order, in any of their pronunciations, with optional silences.

    With a `filler`, a pause may hold other speech, which the path shows as the word "".
    """
    builder = GraphBuilder()
    junction = builder.pause(FIRST, filler, len(words))
    for number, word in enumerate(words):
        end = builder.node()
        for first in builder.word(number, vocabulary.pronunciations(word), end):
            builder.arc(junction, first)
        junction = builder.pause(end, filler, len(words))
    builder.arc(junction, LAST)
    return Graph(builder.network(), [*words, ""] if filler else words)


class _WordTree:
    """A binary tree of junctions with a leaf for each word.

    A path reaches all the words but a few through a few of its branches, so leaving words out of
    a history's back-off costs arcs in proportion to those words, and not to the vocabulary.
    """

    def __init__(self, builder: GraphBuilder, words: Sequence[str]) -> None:
        self._builder, self._places = builder, {word: n for n, word in enumerate(words)}
        self._branches: dict[tuple[int, int], int] = {}
        if words:
            self._grow(0, len(words))
        self.leaves = {word: self._branches[n, n + 1] for word, n in self._places.items()}

    def _grow(self, start: int, stop: int) -> int:
        branch = self._branches[start, stop] = self._builder.node()
        if stop - start > 1:
            middle = (start + stop) // 2
            self._builder.arc(branch, self._grow(start, middle))
            self._builder.arc(branch, self._grow(middle, stop))
        return branch

    def all_but(self, words: Sequence[str]) -> Iterator[int]:
        """The fewest branches that lead to every leaf except those of `words`."""
        barred = sorted(self._places[word] for word in words)
        spans = [(0, len(self._places))] if self._places else []
        while spans:
            start, stop = spans.pop()
            if bisect_left(barred, start) == bisect_left(barred, stop):
                yield self._branches[start, stop]
            elif stop - start > 1:
                middle = (start + stop) // 2
                spans += (start, middle), (middle, stop)


def language_graph(
    language: LanguageModel, vocabulary: Vocabulary, weight: float, penalty: float
) -> Graph:
    """Every string of words, scored by `weight` times its log probability less `penalty` a word.

    A history with bigrams has a junction of its own. The rest share the one for backing off.
    A search takes the best path, so a history must have no way to back off to a word whose listed
    bigram scores less. Such words are reached through a `_WordTree`.
    """
    builder = GraphBuilder()
    words = [word for word in language.words if vocabulary.pronunciations(word)]
    histories = {word: builder.node() for word in (START, *words) if word in language.bigrams}
    shared = builder.node()
    backoff = builder.pause(shared)

    def way_out(word: str) -> tuple[int, float]:
        if word in histories:
            return histories[word], 0.0
        return shared, weight * language.backoffs.get(word, 0)

    builder.arc(FIRST, *way_out(START))
    entries = {END: [LAST]} | {
        word: builder.word(number, vocabulary.pronunciations(word), *way_out(word))
        for number, word in enumerate(words)
    }
    barred = {word: language.below_backoff(word) for word in histories}
    tree = _WordTree(builder, sorted({word for listed in barred.values() for word in listed}))
    # `unbarred` leads to the words that every history may back off to.
    unbarred = builder.node() if tree.leaves else backoff
    for branch in [unbarred, *tree.all_but([])] if tree.leaves else []:
        builder.arc(backoff, branch)
    unigrams = language.unigrams
    junctions = [(unbarred, {word: unigrams[word] for word in unigrams if word not in tree.leaves})]
    junctions += [(leaf, {word: unigrams[word]}) for word, leaf in tree.leaves.items()]
    for word, history in histories.items():
        after = builder.pause(history)
        for branch in [unbarred, *tree.all_but(barred[word])] if barred[word] else [backoff]:
            builder.arc(after, branch, weight * language.backoffs.get(word, 0))
        junctions.append((after, language.bigrams[word]))
    for junction, successors in junctions:
        for word, log_probability in successors.items():
            for entry in entries.get(word, []):
                builder.arc(junction, entry, weight * log_probability - penalty * (word != END))
    return Graph(builder.network(), words)
