"""Hidden Markov models with diagonal Gaussian mixtures, one for each class (section 4.3)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.kernels.gaussians import chosen_panels, pack_gaussians, unpack_moments
from speechmce.kernels.hmm import PackedHMM, hmm_scores, hmm_statistics, state_log_densities
from speechmce.kernels.lane_math import IMPOSSIBLE
from speechmce.kernels.lanes import LANES
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import (
    are_indices,
    divides,
    patterns_of,
    require,
    tokens_of,
    weights_of,
)
from speechmce.sequences import Tokens

# Variances overfit sooner than means, so they step more slowly.
_DEVIATION_RATE = 0.1


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


class Statistics(NamedTuple):
    """Weighted occupancy of each Gaussian and transition, with sums of x - μ and (x - μ)²."""

    counts: Floats
    offsets: Floats
    squares: Floats
    moves: Floats
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class HMM:
    """The models of all classes, with their states numbered in one row.

    means, log_deviations: (mixtures, gaussians, dimensions).
    log_weights: (mixtures, gaussians).
    ties: the mixture of each state. States that share one are trained together.
    bounds: class k owns states `bounds[k] : bounds[k + 1]`.
    jumps, log_transitions: `log_transitions[s, j]` leads from state s to `s + jumps[j]`.
    log_entries, log_exits: the score for starting and for ending in each state.
    least_deviation: the floor in each dimension.
    xi: ξ in g = (1/ξ) ln Σ_paths P^ξ. 1 sums all paths, and infinity takes the best.
    """

    means: Floats
    log_deviations: Floats
    log_weights: Floats
    ties: Ints
    bounds: Ints
    jumps: Ints
    log_transitions: Floats
    log_entries: Floats
    log_exits: Floats
    least_deviation: Floats
    xi: float = 1.0

    def validated(self) -> Self:
        """Check a model that was not built here."""
        states, mixtures = self.ties.size, self.means.shape[:1]
        require("HMM", {
            "means and deviations must have one shape, of three axes": self.means.ndim == 3
            and self.means.size > 0 and self.means.shape == self.log_deviations.shape,
            "each Gaussian needs a weight": self.log_weights.shape == self.means.shape[:2],
            "each dimension needs a floor": self.least_deviation.shape == self.means.shape[2:],
            "indices must be lists of integers": are_indices(self.ties, self.bounds, self.jumps),
        })  # fmt: skip
        logs = self.log_weights, self.log_transitions, self.log_entries, self.log_exits
        require("HMM", {
            "each mixture must belong to a state": set(self.ties) == set(range(*mixtures)),
            "the classes must divide the states": divides(self.bounds, states),
            "each state needs its transitions": self.log_transitions.shape
            == (states, len(self.jumps)) and self.log_entries.shape == self.log_exits.shape
            == (states,) and ((-states < self.jumps) & (self.jumps < max(states, 2))).all(),
            "its values must be finite": np.isfinite([self.means, self.log_deviations]).all()
            and all((values < np.inf).all() for values in logs),
            "xi must be positive": self.xi > 0,
        })  # fmt: skip
        return self

    @property
    def classes(self) -> int:
        return len(self.bounds) - 1

    @property
    def dimensions(self) -> int:
        return self.means.shape[2]

    @cached_property
    def variances(self) -> Floats:
        return np.exp(2 * self.log_deviations)

    @cached_property
    def precisions(self) -> Floats:
        return 1 / self.variances

    @cached_property
    def log_heights(self) -> Floats:
        """Each weighted Gaussian's log density at its mean."""
        return self.log_weights - (self.log_deviations + np.log(2 * np.pi) / 2).sum(axis=2)

    @cached_property
    def _packed(self) -> PackedHMM:
        # Centring keeps float32 accurate when the features lie far from zero.
        centre = self.means[:, 0].mean(axis=0).astype(np.float32)
        panels = pack_gaussians(self.means, self.variances, self.log_heights, self.ties, centre)
        states = len(self.ties)
        rows = np.full((len(self.jumps) + 2, len(panels) * LANES), IMPOSSIBLE, np.float32)
        for j, jump in enumerate(self.jumps):
            rows[j, :states] = np.roll(self.log_transitions[:, j], jump)
        rows[-2:, :states] = self.log_entries, self.log_exits
        np.maximum(rows, IMPOSSIBLE, out=rows)
        return PackedHMM(centre, panels, self.jumps, rows[:-2], rows[-2], rows[-1], self.bounds)

    def log_densities(self, token: Floats, states: Ints | None = None) -> Floats:
        """ln b(x) of one token in all `states` or some, as (frames, states). Searches use this."""
        frames = np.ascontiguousarray(patterns_of(token, self.dimensions), np.float32)
        if states is None:
            return state_log_densities(frames, self._packed)[: len(frames), : len(self.ties)]
        chosen = self._packed._replace(panels=chosen_panels(self._packed.panels, states))
        return state_log_densities(frames, chosen)[: len(frames), : len(states)]

    def log_likelihoods(self, tokens: Tokens) -> Floats:
        """g for each token and class."""
        batch = tokens_of(tokens, self.dimensions)
        return hmm_scores(batch.frames, batch.starts, batch.lengths, self._packed, float(self.xi))

    def scores(self, tokens: Tokens) -> Floats:
        """g per frame, so that long tokens do not outweigh short ones in training."""
        batch = tokens_of(tokens, self.dimensions)
        return self.log_likelihoods(batch) / batch.lengths[:, None]

    def statistics(self, tokens: Tokens, weights: Floats) -> Statistics:
        """Align token n with each class k, and count it `weights[n, k]` times."""
        batch, packed = tokens_of(tokens, self.dimensions), self._packed
        weights = weights_of(weights, len(batch), self.classes)
        moments, arrivals, total = hmm_statistics(
            batch.frames, batch.starts, batch.lengths, weights, packed, float(self.xi)
        )
        counts, offsets, squares = unpack_moments(moments, self.means, self.ties, packed.centre)
        arrivals = arrivals[:, : len(self.ties)].astype(np.float64)
        moves = [np.roll(row, -jump) for row, jump in zip(arrivals, self.jumps, strict=True)]
        return Statistics(counts, offsets, squares, np.column_stack(moves), total)

    def differentiate(self, tokens: Tokens) -> tuple[Floats, Gradient]:
        batch = tokens_of(tokens, self.dimensions)

        def gradient(weights: Floats) -> Arrays:
            found = self.statistics(batch, weights / batch.lengths[:, None])
            return {
                "means": found.offsets / self.variances,
                "log_deviations": found.squares / self.variances - found.counts[..., None],
                "log_weights": through_softmax(found.counts, self.log_weights),
                "log_transitions": through_softmax(found.moves, self.log_transitions),
            }

        return self.scores(batch), gradient

    def parameters(self) -> Arrays:
        names = "means", "log_deviations", "log_weights", "log_transitions"
        return {name: getattr(self, name) for name in names}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(
            self,
            means=parameters["means"],
            log_deviations=np.maximum(parameters["log_deviations"], np.log(self.least_deviation)),
            log_weights=log_softmax(parameters["log_weights"]),
            log_transitions=log_softmax(parameters["log_transitions"]),
        )

    def learning_matrix(self) -> dict[str, Floats | float]:
        """Means step in units of their own deviation."""
        return {
            "means": self.variances,
            "log_deviations": _DEVIATION_RATE,
            "log_weights": 1.0,
            "log_transitions": 1.0,
        }


def through_softmax(counts: Floats, log_probabilities: Floats) -> Floats:
    """The gradient of Σ counts · ln p by the logits of p."""
    return counts - np.exp(log_probabilities) * counts.sum(axis=-1, keepdims=True)
