"""String-level segmental GPD: the transcript against the best other strings of the moment."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from speechmce.arrays import Arrays, Bools, Floats, Ints
from speechmce.decoding.graphs import Graph, transcript_graph
from speechmce.decoding.search import BEAM, Scored, UnitPath, searchable
from speechmce.decoding.transcriber import Transcriber
from speechmce.jobs import chunks, each
from speechmce.mce import Examples
from speechmce.mce.protocols import Gradient
from speechmce.models import HMM
from speechmce.sequences import Sequences

_UTTERANCES_A_JOB = 8


@dataclass(frozen=True)
class Utterances:
    """Features, and for each utterance its transcript's graph and language score."""

    frames: Sequences
    references: Sequence[tuple[Graph, float]]

    def __len__(self) -> int:
        return len(self.references)

    def __getitem__(self, chosen: Ints | Bools | slice) -> "Utterances":
        picks = np.arange(len(self))[chosen].tolist()
        return Utterances(self.frames[chosen], [self.references[n] for n in picks])


def string_examples(
    transcriber: Transcriber, frames: Sequences, transcripts: list[str]
) -> Examples:
    """The utterances that the transcriber could get right. Class 0 is always the transcript."""
    spelled = {word.casefold(): word for word in transcriber.graph.words}
    references = {}
    for text in set(transcripts):
        words = [spelled.get(word.casefold(), "") for word in text.split()]
        if all(words):
            score = transcriber.language_weight * transcriber.language.log_probability(words)
            score -= transcriber.word_penalty * len(words)
            references[text] = transcript_graph(words, transcriber.vocabulary), score
    usable = np.array([text in references for text in transcripts])
    utterances = Utterances(frames[usable], [references[t] for t in transcripts if t in references])
    return Examples(utterances, np.zeros(len(utterances), np.int64))


@dataclass(frozen=True, eq=False)
class Strings:
    """A discriminant whose classes are strings: the transcript, then its `rivals` best rivals."""

    model: HMM
    graph: Graph
    rivals: int = 3
    jobs: int | None = 1

    def _contest(self, frames: Floats, reference: Graph, language_score: float) -> list[UnitPath]:
        scored = Scored(self.model, frames)
        paths = [p._replace(score=p.score + language_score) for p in scored.best_paths(reference)]
        if paths:
            others = scored.best_paths(self.graph, self.rivals + 1)
            paths += [path for path in others if path.words != reference.words][: self.rivals]
        return paths

    def scores(self, utterances: Utterances) -> Floats:
        return self.differentiate(utterances)[0]

    def differentiate(self, utterances: Utterances) -> tuple[Floats, Gradient]:
        entries = list(zip(utterances.frames, utterances.references, strict=True))
        batches = each(
            lambda batch: [self._contest(frames, *reference) for frames, reference in batch],
            chunks(entries, _UTTERANCES_A_JOB),
            self.jobs,
        )
        contests = [paths for batch in batches for paths in batch]
        scores = np.zeros((len(contests), 1 + self.rivals))
        for row, paths in zip(scores, contests, strict=True):
            found = [path.score for path in paths] or [0.0]
            # A rival that fell out of the beam is at least that far behind.
            row[:] = found + [min(*found, max(found) - BEAM)] * (len(row) - len(found))

        def gradient(weights: Floats) -> Arrays:
            return self._along_paths(utterances.frames, contests, weights)

        return scores, gradient

    def _along_paths(
        self, frames: Sequences, contests: list[list[UnitPath]], weights: Floats
    ) -> Arrays:
        """A string's score is the sum of its units' scores, and so is its gradient."""
        # Where rivals agree with the transcript, their weights cancel and no work is left.
        totals: defaultdict[tuple[int, int, int], float] = defaultdict(float)
        for start, paths, row in zip(
            frames.starts.tolist(), contests, weights.tolist(), strict=True
        ):
            for path, weight in zip(paths, row, strict=False):
                bounds = (start + path.bounds).tolist()
                for segment in zip(bounds, bounds[1:], path.units.tolist(), strict=False):
                    totals[segment] += weight
        kept = {
            key: total for key, total in totals.items() if not math.isclose(total, 0, abs_tol=1e-12)
        }
        if not kept:
            return {name: np.zeros(values.shape) for name, values in self.parameters().items()}
        starts, ends, units = np.array(list(kept)).T.copy()
        by_unit = np.zeros((len(kept), self.model.classes))
        by_unit[np.arange(len(kept)), units] = list(kept.values())
        segments = Sequences(frames.frames, starts, ends - starts)
        slopes = self.model.differentiate(segments)[1](by_unit * segments.lengths[:, None])
        return {name: slopes[name] for name in self.parameters()}

    def parameters(self) -> Arrays:
        """The transitions stay as the search needs them."""
        values = self.model.parameters()
        return {name: values[name] for name in values if name != "log_transitions"}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(
            self, model=searchable(self.model.with_parameters(self.model.parameters() | parameters))
        )

    def learning_matrix(self) -> dict[str, Floats | float]:
        return self.model.learning_matrix()
