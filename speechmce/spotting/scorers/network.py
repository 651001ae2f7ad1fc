"""States that are the outputs of a small network, as in a hybrid HMM."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.kernels.frame_scores import best_products, plain_panels, rectified_products
from speechmce.mce.measures import soft_maximum
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require
from speechmce.models.network import Network
from speechmce.spotting.scorers.base import NO_OUTPUT, Standardised, with_spare_tile


@dataclass(frozen=True, eq=False)
class NetworkScorer(Standardised):
    """Each output is the log-likelihood ratio of a state to all other sound.

    sizes, weights: see `Network`.
    states: how many of the outputs are states.
    """

    sizes: Ints
    weights: Floats
    states: int

    @staticmethod
    def migrated(arrays: Arrays) -> Arrays:
        """Release 0.1 kept the last layer apart, as `heads`."""
        if (heads := arrays.get("model/heads")) is None:
            return arrays
        return arrays | {
            "model/sizes": np.append(arrays["model/sizes"], len(heads)),
            "model/weights": np.append(arrays["model/weights"], heads.T),
            "model/states": np.array(len(heads)),
        }

    def validated(self) -> Self:
        outputs = self._network.validated().classes
        require("keyword network", {"each state needs an output": 0 < self.states <= outputs})
        return super().validated()

    @cached_property
    def _network(self) -> Network:
        return Network(self.sizes, self.weights)

    @property
    def dimensions(self) -> int:
        return self._network.dimensions

    @cached_property
    def _packed(self) -> list[Floats]:
        return [with_spare_tile(layer.T) for layer in self._network.layers(self.weights)]

    def scores(self, frames: Floats) -> Floats:
        # Unlike a matrix product's, a kernel's rounding does not depend on the count of frames.
        panels = plain_panels(self.standardised(frames))
        for rows, width in zip(self._packed, self.sizes[1:-1].tolist(), strict=False):
            panels = rectified_products(panels, rows, width)
        return best_products(panels, self._packed[-1][None], 0, self.states, NO_OUTPUT)

    def _outputs(self, frames: Floats) -> tuple[Floats, Gradient]:
        return self._network.differentiate(self.standardised(frames))

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        outputs, backward = self._outputs(frames)

        def gradient(weights: Floats) -> Arrays:
            by_output = np.zeros_like(outputs)
            by_output[:, states] = weights.T
            return backward(by_output)

        return outputs.T[states], gradient

    def parameters(self) -> Arrays:
        return {"weights": self.weights}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(self, weights=parameters["weights"].astype(np.float32, copy=False))

    def learning_matrix(self) -> dict[str, Floats | float]:
        return self._network.learning_matrix()


class PosteriorScorer(NetworkScorer):
    """A state scores its log posterior, among further outputs that stand for all other sound."""

    def _outputs(self, frames: Floats) -> tuple[Floats, Gradient]:
        potentials, backward = super()._outputs(frames)
        log_totals, shares = soft_maximum(potentials, 1, 1.0)

        def gradient(weights: Floats) -> Arrays:
            return backward(weights - shares * weights.sum(axis=1, keepdims=True))

        return potentials - log_totals[:, None], gradient

    def scores(self, frames: Floats) -> Floats:
        return self._outputs(frames)[0].T[: self.states]
