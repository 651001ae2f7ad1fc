"""String-level segmental GPD: the transcript against its competitors from an N-best search."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, NamedTuple, Self

import msgspec
import numpy as np

from speechmce.arrays import Arrays, Bools, Floats, Ints
from speechmce.config import Count, Settings
from speechmce.decoding.flat_start import Aligned
from speechmce.decoding.graphs import Graph, transcript_graph
from speechmce.decoding.search import BEAM, Scored, UnitPath
from speechmce.decoding.transcriber import Transcriber
from speechmce.jobs import each
from speechmce.mce import MCE, Descent, Examples
from speechmce.mce.protocols import Gradient
from speechmce.models import HMM
from speechmce.sequences import Sequences
from speechmce.text.words import WordIndex, folded

_UTTERANCES_A_JOB, _UTTERANCES_AT_ONCE = 8, 2048
_KEPT_GRAPHS = 4096
_COMPETING_WORDS = 200


class StringMCE(Settings, frozen=True):
    """words: utterances are cut into strings of this many, so that each error has its own loss.
    rivals: how many competing strings each is set against.
    """

    words: Count = 2
    rivals: Annotated[int, msgspec.Meta(ge=1, le=20)] = 2
    criterion: MCE = MCE()
    descent: Descent = Descent(epochs=2, batch=64, step=0.3, prune=0.02)


class Reference(NamedTuple):
    """A transcript's graph, and the score that the language model gives it."""

    graph: Graph
    language_score: float


@dataclass(frozen=True)
class Utterances:
    """`words` has a tuple for each, which `reference` takes."""

    frames: Sequences
    words: np.ndarray
    reference: Callable[[tuple[str, ...]], Reference]

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, chosen: Ints | Bools | slice) -> "Utterances":
        return Utterances(self.frames[chosen], self.words[chosen], self.reference)


def competitor_graph(transcriber: Transcriber, aligned: Aligned) -> Graph:
    """The transcriber's graph, with a large vocabulary cut down to the commonest words."""
    words_in = transcriber.vocabulary.words_in
    counts = Counter(folded(word) for clip in aligned.clips for word in words_in(clip.label))
    language = transcriber.language
    rare = set(sorted(language.words, key=lambda word: -counts[folded(word)])[_COMPETING_WORDS:])
    unigrams = {word: log for word, log in language.unigrams.items() if word not in rare}
    return replace(transcriber, language=language._replace(unigrams=unigrams)).graph


def _pieces(path: UnitPath, size: int, shift: int) -> Iterator[tuple[int, int, list[str]]]:
    """The frames and words of runs of `size` words. A pause goes half to each side."""
    firsts = [n for n in range(1, len(path.spans)) if (n + shift) % size == 0]
    gaps = ((path.spans[n - 1].last + 1, path.spans[n].first) for n in firsts)
    cuts = [0, *((path.bounds[a] + path.bounds[b]) // 2 for a, b in gaps), path.bounds[-1]]
    edges = [0, *firsts, len(path.spans)]
    for n in range(len(cuts) - 1):
        yield cuts[n], cuts[n + 1], path.words[edges[n] : edges[n + 1]]


def string_examples(transcriber: Transcriber, aligned: Aligned, size: int) -> Examples:
    """The utterances cut into strings of up to `size` words, less any with a word not in the graph.

    The cuts are staggered by each utterance's number. Class 0 is always the transcript.
    """
    searched = WordIndex(transcriber.graph.words)
    strings, spans = [], []

    @lru_cache(_KEPT_GRAPHS)
    def reference(words: tuple[str, ...]) -> Reference:
        score = transcriber.language_weight * transcriber.language.log_probability(words)
        score -= transcriber.word_penalty * len(words)
        return Reference(transcript_graph(words, transcriber.vocabulary), score)

    for number, path in aligned.paths.items():
        for start, stop, said in _pieces(path, size, number):
            words = [searched.as_written(word) or "" for word in said]
            if all(words):
                strings.append(tuple(words))
                spans.append((aligned.utterances.starts[number] + start, stop - start))
    frames = Sequences(aligned.utterances.frames, *np.array(spans, np.int64).reshape(-1, 2).T)
    utterances = Utterances(frames, np.fromiter(strings, object), reference)
    return Examples(utterances, np.zeros(len(spans), np.int64))


@dataclass(frozen=True, eq=False)
class Strings:
    """A discriminant whose classes are strings: the transcript, then the best `competitors`."""

    model: HMM
    graph: Graph
    competitors: int
    jobs: int | None = 1

    def _compete(self, frames: Floats, reference: Reference) -> list[UnitPath]:
        scored = Scored(self.model, frames)
        if not (paths := scored.best_paths(reference.graph, 1, BEAM)):
            return []
        others = scored.best_paths(self.graph, self.competitors + 1, BEAM)
        others = [path for path in others if path.words != paths[0].words]
        truth = paths[0]._replace(score=paths[0].score + reference.language_score)
        # The last competitor stands in for any that are missing. With none, the margin is the beam.
        others = others or [truth._replace(score=truth.score - BEAM)]
        return [truth, *others, *others[-1:] * self.competitors][: 1 + self.competitors]

    def _compete_all(self, utterances: Utterances) -> list[list[UnitPath]]:
        references = map(utterances.reference, utterances.words)
        return list(map(self._compete, utterances.frames, references))

    def scores(self, utterances: Utterances) -> Floats:
        parts = utterances.frames.parts(_UTTERANCES_AT_ONCE)
        return np.concatenate([self.differentiate(utterances[part])[0] for part in parts])

    def differentiate(self, utterances: Utterances) -> tuple[Floats, Gradient]:
        parts = [utterances[part] for part in utterances.frames.parts(_UTTERANCES_A_JOB)]
        batches = each(self._compete_all, parts, self.jobs, local=True)
        n_best = [paths for batch in batches for paths in batch]
        scores = np.zeros((len(n_best), 1 + self.competitors))
        for row, paths in zip(scores, n_best, strict=True):
            row[: len(paths)] = [path.score for path in paths]

        def gradient(weights: Floats) -> Arrays:
            return self._along_paths(utterances.frames, n_best, weights)

        return scores, gradient

    def _along_paths(
        self, frames: Sequences, n_best: list[list[UnitPath]], weights: Floats
    ) -> Arrays:
        """The gradient of the paths' scores, summed with `weights`: (strings, 1 + competitors).

        A string's score is the sum of its units' scores, and so is its gradient.
        """
        # Where competitors agree with the transcript, their weights cancel and no work is left.
        totals: defaultdict[tuple[int, int, int], float] = defaultdict(float)
        for start, paths, row in zip(frames.starts.tolist(), n_best, weights.tolist(), strict=True):
            for path, weight in zip(paths, row, strict=False):
                bounds = (start + path.bounds).tolist()
                for segment in zip(bounds, bounds[1:], path.units.tolist(), strict=False):
                    totals[segment] += weight
        kept = {
            key: total for key, total in totals.items() if not math.isclose(total, 0, abs_tol=1e-12)
        }
        if not kept:
            return {name: np.zeros(values.shape) for name, values in self.parameters().items()}
        starts, ends, units = np.array(list(kept)).T
        by_unit = np.zeros((len(kept), self.model.classes))
        by_unit[np.arange(len(kept)), units] = list(kept.values())
        found = self.model.statistics(Sequences(frames.frames, starts, ends - starts), by_unit)
        return {
            "means": found.offsets / self.model.variances,
            "log_deviations": found.squares / self.model.variances - found.counts[..., None],
        }

    def parameters(self) -> Arrays:
        return {"means": self.model.means, "log_deviations": self.model.log_deviations}

    def with_parameters(self, parameters: Arrays) -> Self:
        """The transitions stay as the search needs them."""
        model = self.model.with_parameters(self.model.parameters() | parameters)
        return replace(self, model=replace(model, log_transitions=self.model.log_transitions))

    def learning_matrix(self) -> dict[str, Floats | float]:
        return self.model.learning_matrix()
