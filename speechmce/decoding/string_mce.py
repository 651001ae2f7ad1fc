"""String-level segmental GPD: the transcript against the best other strings of the moment."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import msgspec
import numpy as np

from speechmce.arrays import Arrays, Bools, Floats, Ints
from speechmce.config import NonNegative, Settings
from speechmce.decoding.flat_start import Aligned
from speechmce.decoding.graphs import Graph, transcript_graph
from speechmce.decoding.search import BEAM, UnitPath, best_paths
from speechmce.decoding.transcriber import Transcriber
from speechmce.jobs import chunks, each
from speechmce.kernels.search import STATES
from speechmce.mce import MCE, Descent, Examples
from speechmce.mce.protocols import Gradient
from speechmce.models import HMM
from speechmce.sequences import Sequences

_UTTERANCES_A_JOB = 8


class StringMCE(Settings, frozen=True):
    """rivals: how many other strings each transcript is set against.
    handicap: see `Utterances`.
    """

    rivals: Annotated[int, msgspec.Meta(ge=1, le=20)] = 1
    handicap: NonNegative = 2.0
    criterion: MCE = MCE(slope=1.0, margin=0.0)
    descent: Descent = Descent(epochs=2, batch=32, step=0.2)


class Reference(NamedTuple):
    """A transcript's graph and language score, and the phone that it puts at each frame."""

    graph: Graph
    language_score: float
    phones: Ints


@dataclass(frozen=True)
class Utterances:
    """`handicap` is what a string loses for each frame at which it has the reference's phone.

    So the transcript must win by more against a rival that is more wrong, and training still
    finds work to do when it has stopped making errors.
    """

    frames: Sequences
    references: Sequence[Reference]
    handicap: float

    def __len__(self) -> int:
        return len(self.references)

    def __getitem__(self, chosen: Ints | Bools | slice) -> "Utterances":
        picks = np.arange(len(self))[chosen].tolist()
        return Utterances(self.frames[chosen], [self.references[n] for n in picks], self.handicap)


def string_examples(transcriber: Transcriber, aligned: Aligned, handicap: float) -> Examples:
    """The utterances that the transcriber could get right. Class 0 is always the transcript."""
    spelled = {word.casefold(): word for word in transcriber.graph.words}
    references, vocabulary = {}, transcriber.vocabulary
    for number, path in aligned.paths.items():
        words = [spelled.get(word.casefold(), "") for word in aligned.clips[number].label.split()]
        if all(words):
            score = transcriber.language_weight * transcriber.language.log_probability(words)
            score -= transcriber.word_penalty * len(words)
            phones = np.repeat(vocabulary.shared[path.units], np.diff(path.bounds))
            references[number] = Reference(transcript_graph(words, vocabulary), score, phones)
    frames = aligned.utterances[np.array(list(references), np.int64)]
    utterances = Utterances(frames, list(references.values()), handicap)
    return Examples(utterances, np.zeros(len(utterances), np.int64))


@dataclass(frozen=True, eq=False)
class Strings:
    """A discriminant whose classes are strings: the transcript, then its `rivals` best rivals.

    `phones` has the shared phone of each of the model's units.
    """

    model: HMM
    graph: Graph
    phones: Ints
    rivals: int
    jobs: int | None = 1

    def _contest(self, frames: Floats, reference: Reference, handicap: float) -> list[UnitPath]:
        agreeing = reference.phones[:, None] == self.phones.repeat(STATES)
        densities = [self.model.log_densities(frames) - np.float32(handicap) * agreeing]
        transitions = self.model.log_transitions
        paths = best_paths(reference.graph, transitions, densities)
        if not paths:
            return []
        others = best_paths(self.graph, transitions, densities, self.rivals + (self.rivals > 1))
        if self.rivals == 1 and others and others[0].words == reference.graph.words:
            others = best_paths(self.graph, transitions, densities, 2)
        others = [path for path in others if path.words != reference.graph.words]
        truth = paths[0]._replace(score=paths[0].score + reference.language_score)
        return [truth, *others[: self.rivals]]

    def _contests(self, utterances: Utterances) -> list[list[UnitPath]]:
        pairs = zip(utterances.frames, utterances.references, strict=True)
        return [self._contest(*pair, utterances.handicap) for pair in pairs]

    def scores(self, utterances: Utterances) -> Floats:
        return self.differentiate(utterances)[0]

    def differentiate(self, utterances: Utterances) -> tuple[Floats, Gradient]:
        numbers = chunks(range(len(utterances)), _UTTERANCES_A_JOB)
        batches = each(self._contests, [utterances[np.array(own)] for own in numbers], self.jobs)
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
