"""HMMs whose states have full metrics, trained as in DMD (that paper's sections 4 and 5)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.config import Positive
from speechmce.kernels.best_path import best_paths
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require, tokens_of
from speechmce.models.hmm import HMM, through_softmax
from speechmce.models.hmm_training import HMMSettings, fit_hmm
from speechmce.models.protocols import ModelSettings
from speechmce.models.rotations import Rotations, angle_count, angle_rates
from speechmce.sequences import Sequences, Tokens

Sharing: TypeAlias = Literal["shared", "state"]
_TOKENS_A_BLOCK = 64


class MetricHMMSettings(ModelSettings, frozen=True):
    """metric: "shared" turns the axes of all states together, and "state" turns each one's.

    rate: how fast the angles step.
    """

    hmm: HMMSettings = HMMSettings()
    metric: Sharing = "shared"
    rate: Positive = 0.05

    def fit(self, patterns: Tokens, targets: Ints, *, seed: int = 0) -> "MetricHMM":
        return fit_metric_hmm(patterns, targets, self, seed=seed)


@dataclass(frozen=True, eq=False)
class MetricHMM(HMM):
    """A Gaussian's metric is W Φ² Wᵀ, with its inverse deviations in Φ. Only the best path counts.

    angles: θ of W, as (1 or mixtures, pairs of dimensions). At zero this is the diagonal HMM.
    """

    angles: Floats = field(default_factory=lambda: np.empty((1, 0)))
    angle_rates: Floats | float = 1.0

    @classmethod
    def from_hmm(cls, hmm: HMM, metric: Sharing, rate: float) -> Self:
        rates = rate * angle_rates(np.exp(-hmm.log_deviations.mean(axis=1)))
        if metric == "shared":  # Its gradient is a sum over all the mixtures.
            rates = rates.mean(axis=0, keepdims=True) / math.sqrt(len(rates))
        values = {one.name: getattr(hmm, one.name) for one in fields(HMM) if one.name != "xi"}
        return cls(**values, xi=math.inf, angles=np.zeros(rates.shape), angle_rates=rates)

    def validated(self) -> Self:
        super().validated()
        shapes = [(count, angle_count(self.dimensions)) for count in (1, len(self.means))]
        require("HMM", {
            "it needs finite angles for one metric, or for each mixture's": self.angles.shape
            in shapes and np.isfinite(self.angles).all(),
        })  # fmt: skip
        return self

    @cached_property
    def _rotations(self) -> Rotations:
        return Rotations(self.angles)

    @cached_property
    def _projections(self) -> Floats:
        """Take (x, 1) to y = Wᵀ(x - μ), as (mixtures, gaussians, dimensions, dimensions + 1)."""
        turned = self._rotations.apply(np.eye(self.dimensions))[:, None]
        turned = np.broadcast_to(turned, (*self.means.shape, self.dimensions))
        return np.concatenate([turned, -turned @ self.means[..., None]], axis=3)

    @cached_property
    def _coefficients(self) -> Floats:
        """Of each Gaussian's log density, which is linear in the products of pairs from (x, 1)."""
        whitening = self._projections * np.exp(-self.log_deviations)[..., None]
        forms = whitening.mT @ whitening
        forms[..., -1, -1] -= 2 * self.log_heights
        p, q = np.triu_indices(self.dimensions + 1)
        return (
            (forms[..., p, q] * np.where(p == q, -0.5, -1)).reshape(-1, len(p)).astype(np.float32)
        )

    def _densities(self, frames: Floats) -> tuple[Floats, Floats, Floats]:
        """The products of pairs, each Gaussian's share of its mixture, and each state's ln b(x)."""
        extended = np.ones((self.dimensions + 1, len(frames)), np.float32)
        extended[:-1] = frames.T
        products, first = np.empty((self._coefficients.shape[1], len(frames)), np.float32), 0
        for p, row in enumerate(extended):
            np.multiply(row, extended[p:], out=products[first : first + len(extended) - p])
            first += len(extended) - p
        logs = (self._coefficients @ products).reshape(*self.log_weights.shape, -1)
        best = logs.max(axis=1, keepdims=True)
        shares = np.exp(np.maximum(logs - best, -20))
        totals = shares.sum(axis=1, keepdims=True)
        by_state = (best + np.log(totals))[self.ties, 0]
        return products, shares / totals, np.ascontiguousarray(by_state.T)

    def log_densities(self, token: Floats, states: Ints | None = None) -> Floats:
        densities = self._densities(tokens_of([token], self.dimensions).frames)[2]
        return densities if states is None else densities[:, states]

    def _search(self, batch: Sequences) -> tuple[Floats, Callable[[Floats], tuple[Floats, Floats]]]:
        """Log-likelihoods, and a function from their weights to sums along the best paths."""
        products, shares, densities = self._densities(batch.stacked())
        topology = self.bounds, self.jumps, self.log_transitions, self.log_entries, self.log_exits
        totals, states, taken = best_paths(densities, batch.lengths, *topology)

        def sums(weights: Floats) -> tuple[Floats, Floats]:
            by_frame = weights.repeat(batch.lengths, axis=0)
            frame, k = np.nonzero(by_frame)
            state, jump, weight = states[frame, k], taken[frame, k], by_frame[frame, k]
            occupancy = np.zeros((len(shares), len(by_frame)), np.float32)
            np.add.at(occupancy, (self.ties[state], frame), weight.astype(np.float32))
            moves = np.zeros(self.log_transitions.shape)
            np.add.at(moves, (state, jump), weight * (jump >= 0))
            used = np.unique(frame)  # Most tokens are far from a boundary, and weigh nothing.
            counts = shares[..., used] * occupancy[:, None, used]
            return counts.reshape(self.log_weights.size, -1) @ products.take(used, 1).T, moves

        return totals, sums

    def log_likelihoods(self, tokens: Tokens) -> Floats:
        batch = tokens_of(tokens, self.dimensions)
        return np.concatenate([self._search(batch[at])[0] for at in batch.parts(_TOKENS_A_BLOCK)])

    def _gradient(self, pair_sums: Floats, moves: Floats) -> Arrays:
        size, projections = self.dimensions + 1, self._projections
        places = np.zeros((size, size), int)
        places[np.triu_indices(size)] = np.arange(pair_sums.shape[1])
        moments = pair_sums[:, np.maximum(places, places.T)].reshape(
            *projections.shape[:2], -1, size
        )
        counts, crossed = moments[..., -1, -1].astype(float), projections @ moments
        by_y = -(crossed @ projections.mT) / self.variances[..., None]  # Σ b yᵀ, with b = -Φ²y.
        by_metric = by_y.sum(axis=1) if len(self.angles) > 1 else by_y.sum(axis=(0, 1))[None]
        return {
            "means": np.vecmat(crossed[..., -1] / self.variances, projections[..., :-1]),
            "log_deviations": -by_y.diagonal(axis1=2, axis2=3) - counts[..., None],
            "log_weights": through_softmax(counts, self.log_weights),
            "log_transitions": through_softmax(moves, self.log_transitions),
            "angles": self._rotations.gradient(np.eye(self.dimensions), by_metric)[0],
        }

    def differentiate(self, tokens: Tokens) -> tuple[Floats, Gradient]:
        batch = tokens_of(tokens, self.dimensions)
        (totals, sums), lengths = self._search(batch), batch.lengths[:, None]
        return totals / lengths, lambda weights: self._gradient(*sums(weights / lengths))

    def parameters(self) -> Arrays:
        return super().parameters() | {"angles": self.angles}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(super().with_parameters(parameters), angles=parameters["angles"])

    def learning_matrix(self) -> dict[str, Floats | float]:
        return super().learning_matrix() | {"angles": self.angle_rates}


def fit_metric_hmm(
    tokens: Tokens, targets: Ints, settings: MetricHMMSettings | None = None, *, seed: int = 0
) -> MetricHMM:
    """The maximum-likelihood diagonal HMM, ready for its axes to be turned."""
    settings = settings or MetricHMMSettings()
    hmm = fit_hmm(tokens, targets, settings.hmm, seed=seed)
    return MetricHMM.from_hmm(hmm, settings.metric, settings.rate)
