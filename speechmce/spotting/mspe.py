"""Minimum spotting error (section 5), as a discriminant and a criterion for the shared trainer.

A pattern is a block of frames and a keyword. Its two classes are "absent", which scores 0, and
"present", which scores the spotting measure. A third column beside those scores holds the keyword's
number, by which the loss picks that keyword's constants.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from speechmce import mce
from speechmce.arrays import Arrays, Bools, Floats, Ints
from speechmce.config import Positive, Settings
from speechmce.errors import SpeechMCEError
from speechmce.kernels.lane_math import LEAST_POSSIBLE
from speechmce.mce.criterion import sigmoid_loss
from speechmce.mce.measures import soft_maximum
from speechmce.mce.protocols import Gradient
from speechmce.sequences import Sequences
from speechmce.spotting.keywords import Keywords

_BLOCKS_A_PASS = 64
_THRESHOLD_RATE = 0.02
_UNMATCHED = -50.0  # The score of a block that is too short for any path.


@dataclass(frozen=True)
class Blocks:
    """Segments of frames, each to be searched for one keyword. No path uses the first frame."""

    frames: Sequences
    keywords: Ints

    def __len__(self) -> int:
        return len(self.keywords)

    def __getitem__(self, chosen: Ints | Bools | slice) -> "Blocks":
        return Blocks(self.frames[chosen], self.keywords[chosen])


class _Pass(NamedTuple):
    members: Ints
    scores: Floats
    gradient: Gradient


@dataclass(frozen=True, eq=False)
class BlockSpotter:
    """Eq. 40, mended: d = (1/ξ) ln mean_i exp(ξ g_i) - h, over the frames i that can end a path."""

    keywords: Keywords
    thresholds: Floats
    xi: float

    def _search(self, blocks: Blocks, members: Ints) -> _Pass:
        """Blocks of one keyword, searched end to end."""
        tokens, keyword = blocks.frames[members], int(blocks.keywords[members[0]])
        firsts = tokens.lengths.cumsum() - tokens.lengths
        totals, gradient = self.keywords.differentiate(tokens.stacked(), keyword, firsts)
        inside = np.arange(tokens.lengths.max()) < tokens.lengths[:, None]
        by_block = np.full(inside.shape, -np.inf)
        by_block[inside] = np.where(totals > LEAST_POSSIBLE, totals, -np.inf)
        endings = np.isfinite(by_block).sum(axis=1)
        by_block[endings == 0, 0] = _UNMATCHED
        scores, shares = soft_maximum(by_block, np.maximum(endings, 1), self.xi)
        shares[shares < 1e-4] = 0  # Not worth tracing.
        return _Pass(members, scores, lambda weights: gradient((shares * weights[:, None])[inside]))

    def _groups(self, blocks: Blocks) -> list[Ints]:
        owned = (np.flatnonzero(blocks.keywords == k) for k in np.unique(blocks.keywords))
        return [
            part for own in owned for part in np.array_split(own, -(-len(own) // _BLOCKS_A_PASS))
        ]

    def scores(self, blocks: Blocks) -> Floats:
        scores = np.c_[np.zeros((len(blocks), 2)), blocks.keywords]
        for members in self._groups(blocks):  # One at a time, so that no pass is kept in memory.
            scores[members, 1] = self._search(blocks, members).scores
        scores[:, 1] -= self.thresholds[blocks.keywords]
        return scores

    def differentiate(self, blocks: Blocks) -> tuple[Floats, Gradient]:
        passes = [self._search(blocks, members) for members in self._groups(blocks)]
        scores = np.c_[np.zeros((len(blocks), 2)), blocks.keywords]
        for done in passes:
            scores[done.members, 1] = done.scores
        scores[:, 1] -= self.thresholds[blocks.keywords]

        def gradient(weights: Floats) -> Arrays:
            parts = [done.gradient(weights[done.members, 1]) for done in passes]
            by_threshold = -np.bincount(blocks.keywords, weights[:, 1], len(self.thresholds))
            by_model = {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}
            return by_model | {"thresholds": by_threshold}

        return scores, gradient

    def parameters(self) -> Arrays:
        return self.keywords.parameters() | {"thresholds": self.thresholds}

    def with_parameters(self, parameters: Arrays) -> Self:
        keywords = self.keywords.with_parameters(parameters)
        return replace(self, keywords=keywords, thresholds=parameters["thresholds"])

    def learning_matrix(self) -> dict[str, Floats | float]:
        return self.keywords.learning_matrix() | {"thresholds": _THRESHOLD_RATE}


class Sigmoid(Settings, frozen=True):
    """One side of eq. 41: γ, |α|, and how far on the right side an error still costs γ / 2.

    Each is one number, or a number for each keyword in the order of the spotter's labels.
    """

    weight: Positive | tuple[Positive, ...] = 1.0
    slope: Positive | tuple[Positive, ...] = 5.0
    cutoff: float | tuple[float, ...] = 0.0

    def by_keyword(self, count: int) -> Floats:
        """The weights, the slopes and the cutoffs, as (3, count)."""
        values = self.weight, self.slope, self.cutoff
        if wrong := [own for own in values if isinstance(own, tuple) and len(own) != count]:
            raise SpeechMCEError(
                f"An mspe setting lists {len(wrong[0])} values, and there are {count} keywords. "
                "Give one number, or one for each keyword."
            )
        return np.array([np.broadcast_to(own, count) for own in values])


def _gap(measures: Floats, targets: Ints) -> float:
    present, absent = measures[targets == 1], measures[targets == 0]
    gap = np.median(present) - np.median(absent) if len(absent) else 0
    return float(max(gap, np.ptp(np.percentile(present, [25, 75])), 1e-6))


class MSPE(Settings, frozen=True):
    """The criterion's shape. One unit is the gap between the median keyword and false alarm.

    own_units: each keyword's unit is its own gap, so its α and β suit its own scores.
    """

    miss: Sigmoid = Sigmoid()
    false_alarm: Sigmoid = Sigmoid()
    own_units: bool = False

    def scaled_to(self, scores: Floats, targets: Ints) -> "MSPELoss":
        keywords = np.rint(scores[:, 2]).astype(int)
        units = np.full(keywords.max() + 1, _gap(scores[:, 1], targets))
        for keyword in np.unique(keywords[targets == 1]) if self.own_units else ():
            units[keyword] = _gap(scores[keywords == keyword, 1], targets[keywords == keyword])
        sides = [side.by_keyword(len(units)) for side in (self.false_alarm, self.miss)]
        return MSPELoss(np.stack(sides, axis=1), units)


@dataclass(frozen=True)
class MSPELoss(mce.Loss):
    """Eq. 41. Target 1 says that the keyword is present.

    constants: the weights, slopes and cutoffs of `Sigmoid`, as (3, targets, keywords).
    units: each keyword's typical gap.
    """

    constants: Floats
    units: Floats

    def _sign_over_unit(self, scores: Floats, targets: Ints) -> Floats:
        return (1 - 2 * targets) / self.units[np.rint(scores[:, 2]).astype(int)]

    def measure(self, scores: Floats, targets: Ints) -> Floats:
        return scores[:, 1] * self._sign_over_unit(scores, targets)

    def __call__(self, scores: Floats, targets: Ints) -> tuple[Floats, Floats]:
        weights, slopes, cutoffs = self.constants[:, targets, np.rint(scores[:, 2]).astype(int)]
        costs, by_measure = sigmoid_loss(self.measure(scores, targets), slopes, cutoffs)
        by_score = np.zeros_like(scores)
        by_score[:, 1] = weights * by_measure * self._sign_over_unit(scores, targets)
        return weights * costs, by_score

    def errors(self, scores: Floats, targets: Ints) -> int:
        return int(np.count_nonzero((scores[:, 1] >= 0) != targets))


def descend(
    model: BlockSpotter,
    mine: Callable[[Keywords, int], tuple[mce.Examples, Floats | None]],
    criterion: MSPE,
    descent: mce.Descent,
    rounds: int,
    seed: int,
) -> BlockSpotter:
    """Rounds of MSPE at a falling step.

    `mine(keywords, round)` gives each its blocks and its first thresholds. Those of the round
    before will not do: fresh false alarms can lie so far above them that the sigmoid is flat.
    Where it gives None all the same, the thresholds go on descending, as in the paper.
    """
    for done in range(rounds):
        data, thresholds = mine(model.keywords, done)
        slower = descent.replace(step=descent.step * (1 - done / rounds))
        start = model if thresholds is None else replace(model, thresholds=thresholds)
        model, _ = mce.train(start, data, criterion, slower, seed=seed + done)
    return model
