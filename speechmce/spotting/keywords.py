"""Keyword models of any kind: chains of states, and something that scores frames against them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.kernels.chains import advance_chains, pick_peaks, trace_chains
from speechmce.kernels.lane_math import IMPOSSIBLE
from speechmce.kernels.lanes import LANES
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require
from speechmce.sequences import Sequences

UNWANTED = np.empty((0, 0), np.float32)  # For a kernel's optional output.
_FRAMES_A_PASS = 512  # The scores of this many frames stay in the cache.
_STAY_RATE = 0.1


class FrameScorer(Protocol):
    """What a kind of keyword model supplies: an immutable dataclass of arrays and numbers.

    Scores are (states, frames), higher for a better match, and depend on no other frame.
    """

    @property
    def states(self) -> int: ...

    @property
    def dimensions(self) -> int: ...

    def validated(self) -> Self: ...

    def scores(self, frames: Floats) -> Floats:
        """Of every state. There may be spare columns after the last frame."""

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        """The scores of some states, and a function that gives their weighted gradient."""

    def parameters(self) -> Arrays: ...

    def with_parameters(self, parameters: Arrays) -> Self: ...

    def learning_matrix(self) -> dict[str, Floats | float]: ...


def _in_lanes(scores: Floats) -> Floats:
    spare = -scores.shape[1] % LANES
    return np.ascontiguousarray(np.pad(scores, [(0, 0), (0, spare)]) if spare else scores, "f4")


def _shares(longest: int) -> tuple[float, ...]:
    return tuple(1 / stay for stay in range(1, longest + 1))


def even_stays(states: int, usual: float, longest: int, stiffness: float) -> Floats:
    """Stay scores that fall with the squared log of a stay's ratio to the `usual` one."""
    return np.tile(-stiffness * np.log(np.arange(1, longest + 1) / usual) ** 2, (states, 1))


class _Paths(NamedTuple):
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
    stay_scores: `stay_scores[s, d - 1]` is the score for staying d frames in state s.
    gap: matches of a keyword that are fewer frames apart than this merge into the better one.
    """

    scorer: FrameScorer
    bounds: Ints
    owners: Ints
    stay_scores: Floats
    gap: int = 0

    def validated(self) -> Self:
        """Check a model that was not built here."""
        bounds, owners, stays = self.bounds, self.owners, self.stay_scores
        require("keyword model", {
            "each chain needs an owner": bounds.dtype == owners.dtype == np.int64
            and owners.ndim == 1 and owners.size > 0 and bounds.shape == (owners.size + 1,),
            "each state needs its stays": stays.ndim == 2 and stays.size > 0
            and len(stays) == self.scorer.states and np.isfinite(stays).all(),
        })  # fmt: skip
        require("keyword model", {
            "the chains must divide the states": bounds[0] == 0 and bounds[-1] == len(stays)
            and (np.diff(bounds) > 0).all(),
            "keywords must be numbered in order from 0": owners[0] == 0
            and np.isin(np.diff(owners), (0, 1)).all(),
        })  # fmt: skip
        return self

    @property
    def count(self) -> int:
        return int(self.owners[-1]) + 1

    def _paths(self, frames: Floats, keyword: int, barriers: Ints) -> _Paths:
        first, last = np.searchsorted(self.owners, [keyword, keyword + 1])
        states = slice(int(self.bounds[first]), int(self.bounds[last]))
        bounds, longest = self.bounds[first : last + 1] - states.start, self.stay_scores.shape[1]
        raw, through_scorer = self.scorer.differentiate(frames, states)
        scores = _in_lanes(raw).copy()
        scores[:, barriers] = IMPOSSIBLE
        carry = np.full((len(scores), 3, longest), IMPOSSIBLE, np.float32)
        stays, stay_scores = np.empty_like(scores), self.stay_scores[states].astype(np.float32)
        totals, _ = advance_chains(
            scores, len(frames), bounds, stay_scores, _shares(longest), carry, stays
        )

        def trace(weights: Floats) -> tuple[Floats, Floats]:
            by_chain = (np.arange(len(totals))[:, None] == totals.argmax(axis=0)) * weights
            by_score, by_stay = trace_chains(stays, bounds, by_chain, longest)
            return by_score[:, : raw.shape[1]], by_stay

        return _Paths(states, totals.max(axis=0), trace, through_scorer)

    def differentiate(
        self, frames: Floats, keyword: int, barriers: Ints
    ) -> tuple[Floats, Gradient]:
        """One keyword's score for ending at each frame, and their weighted gradient.

        No path crosses the frames in `barriers`, of which frame 0 must be one.
        """
        paths = self._paths(frames, keyword, barriers)

        def gradient(weights: Floats) -> Arrays:
            by_stays = np.zeros(self.stay_scores.shape)
            by_score, by_stays[paths.states] = paths.trace(weights)
            return paths.through_scorer(by_score) | {"stay_scores": by_stays}

        return paths.totals, gradient

    def align(self, tokens: Sequences, keyword: int) -> tuple[Floats, Ints]:
        """The frames on the keyword's best path in each token, and the state of each."""
        frames, firsts = tokens.stacked(), tokens.lengths.cumsum() - tokens.lengths
        paths, weights = self._paths(frames, keyword, firsts), np.zeros(len(frames))
        ends = firsts + [own.argmax() for own in np.split(paths.totals, firsts[1:])]
        weights[ends] = paths.totals[ends] > 1e-10 * IMPOSSIBLE
        states, rows = np.nonzero(paths.trace(weights)[0])
        return frames[rows], paths.states.start + states

    def parameters(self) -> Arrays:
        return self.scorer.parameters() | {"stay_scores": self.stay_scores}

    def with_parameters(self, parameters: Arrays) -> Self:
        scorer = self.scorer.with_parameters(parameters)
        return replace(self, scorer=scorer, stay_scores=parameters["stay_scores"])

    def learning_matrix(self) -> dict[str, Floats | float]:
        return self.scorer.learning_matrix() | {"stay_scores": _STAY_RATE}


class Peaks(NamedTuple):
    """Matches of frames `starts : stops`, in the order in which they were settled."""

    keywords: Ints
    scores: Floats
    starts: Ints
    stops: Ints


class Search:
    """Finds the peaks of each keyword's score in a stream of frames, whatever the thresholds.

    A peak is given `wait` frames after its end, if nothing better has overlapped it by then.
    """

    def __init__(self, keywords: Keywords, wait: int) -> None:
        self._keywords, self._wait, self._seen = keywords, wait, 0
        self._stay_scores = keywords.stay_scores.astype(np.float32)
        states, longest = self._stay_scores.shape
        self._carry = np.full((states, 3, longest), IMPOSSIBLE, np.float32)
        self._shares = _shares(longest)
        self._held = np.full((keywords.count, 6), IMPOSSIBLE)

    def push(self, frames: Floats, *, last: bool = False) -> Peaks:
        """The peaks that `frames` settle. `last` also gives those that are still open."""
        keywords = self._keywords
        found: list[Floats] = [np.empty((0, 5))]
        for first in range(0, len(frames), _FRAMES_A_PASS):
            part = frames[first : first + _FRAMES_A_PASS]
            scores = _in_lanes(keywords.scorer.scores(part))
            paths = advance_chains(
                scores,
                len(part),
                keywords.bounds,
                self._stay_scores,
                self._shares,
                self._carry,
                UNWANTED,
            )
            timing = self._seen, self._wait, keywords.gap
            found.append(pick_peaks(*paths, keywords.owners, *timing, self._held))
            self._seen += len(part)
        if last:
            (waiting,) = np.nonzero(self._held[:, 0] > IMPOSSIBLE)
            ends = np.full(len(waiting), self._seen + 1)
            found.append(np.column_stack([waiting, self._held[waiting, :3], ends]))
        rows = np.concatenate(found)
        numbers, scores, starts, stops, _ = rows[np.lexsort((rows[:, 0], rows[:, 4]))].T
        return Peaks(numbers.astype(int), scores, starts.astype(int), stops.astype(int))
