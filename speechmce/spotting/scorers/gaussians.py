"""States that are Gaussian mixtures, scored by their log-likelihood ratio to all other sound."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from speechmce.arrays import Arrays, Floats
from speechmce.kernels.frame_scores import best_products, frame_panels, soft_ratios, weighted_powers
from speechmce.kernels.tile import TILE
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require
from speechmce.spotting.scorers.base import NO_OUTPUT, with_spare_tile

_DEVIATION_RATE = 0.1
_LEAST_LOG_DEVIATION = -1.5


def gaussian_coefficients(means: Floats, log_deviations: Floats, log_weights: Floats) -> Floats:
    """Of (z, z², 1) in each weighted log density, less a constant that cancels in a ratio."""
    precisions = np.exp(-2 * log_deviations)
    constants = log_weights - (log_deviations + 0.5 * means**2 * precisions).sum(axis=-1)
    return np.concatenate([means * precisions, -0.5 * precisions, constants[..., None]], axis=-1)


@dataclass(frozen=True, eq=False)
class GaussianScorer:
    """A mixture counts as its best Gaussian.

    projection: from (x, 1) to the space of the Gaussians.
    means, log_deviations: (gaussians, states, dimensions). log_weights: (gaussians, states).
    background: the coefficients of (z, z², 1) for each Gaussian of the model of all other sound.
    limit: the log-likelihood ratio levels off at this many nats.
    """

    projection: Floats
    means: Floats
    log_deviations: Floats
    log_weights: Floats
    background: Floats
    limit: float

    def validated(self) -> Self:
        arrays = self.projection, self.means, self.log_deviations, self.log_weights, self.background
        require("keyword HMM", {
            "its arrays must agree in shape": [array.ndim for array in arrays] == [2, 3, 3, 2, 2]
            and all(array.size for array in arrays)
            and self.means.shape == self.log_deviations.shape
            == (*self.log_weights.shape, len(self.projection))
            and self.background.shape[1] == 2 * len(self.projection) + 1,
            "its values must be finite": all(np.isfinite(array).all() for array in arrays),
            "its limit must be positive": self.limit > 0,
        })  # fmt: skip
        return self

    @property
    def states(self) -> int:
        return self.means.shape[1]

    @property
    def dimensions(self) -> int:
        return self.projection.shape[1] - 1

    @cached_property
    def _packed(self) -> tuple[Floats, Floats, Floats]:
        rows = gaussian_coefficients(self.means, self.log_deviations, self.log_weights)
        # As a tile of states. Gaussians that fill the last tile are repeats, which change no best.
        shape = -(-len(self.background) // TILE), TILE, rows.shape[-1]
        background = np.resize(self.background, shape).astype(np.float32)
        return with_spare_tile(self.projection), with_spare_tile(rows), background

    def _panels(self, frames: Floats) -> Floats:
        return frame_panels(frames, self._packed[0], len(self.projection), True)

    def _ratios(self, panels: Floats, states: slice, winners: Floats) -> Floats:
        _, rows, background = self._packed
        scores = best_products(panels, rows, states.start, states.stop, winners)
        others = best_products(panels, background, 0, TILE, NO_OUTPUT).max(axis=0)
        soft_ratios(scores, others, self.limit)
        return scores

    def scores(self, frames: Floats) -> Floats:
        return self._ratios(self._panels(frames), slice(0, self.states), NO_OUTPUT)

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        panels = self._panels(frames)
        winners = np.zeros((states.stop - states.start, panels[:, 0].size), np.float32)
        scores = self._ratios(panels, states, winners)

        def gradient(weights: Floats) -> Arrays:
            by_ratio = weights * (1 - np.abs(scores) / np.float32(self.limit)) ** 2
            moments = weighted_powers(panels, by_ratio, winners, len(self.means))
            sums, squares, counts = np.split(moments, [len(self.projection), -1], axis=-1)
            means, precisions = self.means[:, states], np.exp(-2 * self.log_deviations[:, states])
            offsets = sums - counts * means
            found = {name: np.zeros(value.shape) for name, value in self.parameters().items()}
            found["means"][:, states] = offsets * precisions
            scatter = squares - means * (sums + offsets)
            found["log_deviations"][:, states] = scatter * precisions - counts
            found["log_weights"][:, states] = counts[..., 0]
            return found

        return scores, gradient

    def parameters(self) -> Arrays:
        return {name: getattr(self, name) for name in ("means", "log_deviations", "log_weights")}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(
            self,
            means=parameters["means"],
            log_deviations=np.maximum(parameters["log_deviations"], _LEAST_LOG_DEVIATION),
            log_weights=parameters["log_weights"],
        )

    def learning_matrix(self) -> dict[str, Floats | float]:
        variances = np.exp(2 * self.log_deviations)
        return {"means": variances, "log_deviations": _DEVIATION_RATE, "log_weights": 1.0}
