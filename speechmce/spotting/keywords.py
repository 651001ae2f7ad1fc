"""Keyword models of any kind: chains of states, and something that scores frames against them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.kernels.chains import advance_chains, trace_chains
from speechmce.kernels.lane_math import IMPOSSIBLE, LEAST_POSSIBLE
from speechmce.kernels.lanes import LANES
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import are_indices, counts_up, divides, require
from speechmce.sequences import Sequences
from speechmce.spotting.scorers.base import FrameScorer

_DURATION_RATE = 0.1


def in_lanes(scores: Floats) -> Floats:
    spare = -scores.shape[1] % LANES
    return np.ascontiguousarray(np.pad(scores, [(0, 0), (0, spare)]) if spare else scores, "f4")


def duration_penalties(states: int, usual: float, longest: int, weight: float) -> Floats:
    """Scores that fall with the squared log of a state's duration over the `usual` frames."""
    return np.tile(-weight * np.log(np.arange(1, longest + 1) / usual) ** 2, (states, 1))


class Paths(NamedTuple):
    """The score and the length of each chain's best path to each frame, as (chains, frames)."""

    totals: Floats
    spans: Floats


class Chains:
    """`advance_chains`, with what it carries from one call to the next."""

    def __init__(self, bounds: Ints, duration_scores: Floats) -> None:
        states, longest = duration_scores.shape
        shares = tuple(1 / duration for duration in range(1, longest + 1))
        carry = np.full((states, 3, longest), IMPOSSIBLE, np.float32)
        self._state = bounds, duration_scores.astype(np.float32), shares, carry

    def advance(self, scores: Floats, length: int, durations: Floats) -> Paths:
        return Paths(*advance_chains(scores, length, *self._state, durations))


class _Traced(NamedTuple):
    """One keyword's best path to each frame. `trace` is `trace_chains` for weights on those."""

    states: slice
    totals: Floats
    trace: Callable[[Floats], tuple[Floats, Floats]]
    through_scorer: Gradient


@dataclass(frozen=True, eq=False)
class Keywords:
    """A model for each keyword. A keyword scores what the best of its chains does.

    bounds: chain c passes through states `bounds[c] : bounds[c + 1]` of `scorer`.
    owners: the keyword of each chain, in rising order.
    duration_scores: `duration_scores[s, d - 1]` is the score for spending d frames in state s.
    gap: matches of a keyword that are fewer frames apart than this merge into the better one.
    """

    scorer: FrameScorer
    bounds: Ints
    owners: Ints
    duration_scores: Floats
    gap: int = 0

    def validated(self) -> Self:
        """Check a model that was not built here."""
        bounds, owners, durations = self.bounds, self.owners, self.duration_scores
        require("keyword model", {
            "each chain needs an owner": are_indices(bounds, owners)
            and len(bounds) == len(owners) + 1,
            "each state needs its durations": durations.ndim == 2 and durations.size > 0
            and len(durations) == self.scorer.states and np.isfinite(durations).all(),
        })  # fmt: skip
        require("keyword model", {
            "the chains must divide the states": divides(bounds, len(durations)),
            "keywords must be numbered in order from 0": counts_up(owners),
        })  # fmt: skip
        return self

    @property
    def count(self) -> int:
        return int(self.owners[-1]) + 1

    @property
    def dimensions(self) -> int:
        return self.scorer.dimensions

    @property
    def longest_path(self) -> int:
        """In frames."""
        return int(np.diff(self.bounds).max()) * self.duration_scores.shape[1]

    def _paths(self, frames: Floats, keyword: int, barriers: Ints) -> _Traced:
        first, last = np.searchsorted(self.owners, [keyword, keyword + 1])
        states = slice(int(self.bounds[first]), int(self.bounds[last]))
        bounds, longest = (
            self.bounds[first : last + 1] - states.start,
            self.duration_scores.shape[1],
        )
        raw, through_scorer = self.scorer.differentiate(frames, states)
        scores = in_lanes(raw).copy()
        scores[:, barriers] = IMPOSSIBLE
        durations = np.empty_like(scores)
        totals, _ = Chains(bounds, self.duration_scores[states]).advance(
            scores, len(frames), durations
        )

        def trace(weights: Floats) -> tuple[Floats, Floats]:
            by_chain = (np.arange(len(totals))[:, None] == totals.argmax(axis=0)) * weights
            by_score, by_duration = trace_chains(durations, bounds, by_chain, longest)
            return by_score[:, : raw.shape[1]], by_duration

        return _Traced(states, totals.max(axis=0), trace, through_scorer)

    def differentiate(
        self, frames: Floats, keyword: int, barriers: Ints
    ) -> tuple[Floats, Gradient]:
        """One keyword's score for ending at each frame, and their weighted gradient.

        No path crosses the frames in `barriers`, of which frame 0 must be one.
        """
        paths = self._paths(frames, keyword, barriers)

        def gradient(weights: Floats) -> Arrays:
            by_durations = np.zeros(self.duration_scores.shape)
            by_score, by_durations[paths.states] = paths.trace(weights)
            return paths.through_scorer(by_score) | {"duration_scores": by_durations}

        return paths.totals, gradient

    def align(self, tokens: Sequences, keyword: int) -> tuple[Floats, Ints]:
        """The frames on the keyword's best path in each token, and the state of each."""
        frames, firsts = tokens.stacked(), tokens.lengths.cumsum() - tokens.lengths
        paths, weights = self._paths(frames, keyword, firsts), np.zeros(len(frames))
        ends = firsts + [own.argmax() for own in np.split(paths.totals, firsts[1:])]
        weights[ends] = paths.totals[ends] > LEAST_POSSIBLE
        states, rows = np.nonzero(paths.trace(weights)[0])
        return frames[rows], paths.states.start + states

    def parameters(self) -> Arrays:
        return self.scorer.parameters() | {"duration_scores": self.duration_scores}

    def with_parameters(self, parameters: Arrays) -> Self:
        scorer = self.scorer.with_parameters(parameters)
        return replace(self, scorer=scorer, duration_scores=parameters["duration_scores"])

    def learning_matrix(self) -> dict[str, Floats | float]:
        return self.scorer.learning_matrix() | {"duration_scores": _DURATION_RATE}
