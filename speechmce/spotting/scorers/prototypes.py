"""States that are PBMEC's prototypes: a frame scores its nearness to them, with no competitor."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from speechmce.arrays import Arrays, Floats
from speechmce.mce.protocols import Gradient
from speechmce.models.pbmec import PBMEC
from speechmce.sequences import Sequences
from speechmce.spotting.scorers.base import Standardised


@dataclass(frozen=True, eq=False)
class PrototypeScorer(Standardised):
    """A state scores PBMEC's distance, negated, in units of one value's deviation.

    prototypes: (states, prototypes, values).
    """

    prototypes: Floats
    zeta: float

    def validated(self) -> Self:
        self._model(slice(None)).validated()
        return super().validated()

    @property
    def states(self) -> int:
        return len(self.prototypes)

    @property
    def dimensions(self) -> int:
        return self.prototypes.shape[2]

    def _model(self, states: slice) -> PBMEC:
        """The front end has already joined frames into windows."""
        own = self.prototypes[states]
        bounds = np.arange(len(own) + 1)
        return PBMEC(own, np.arange(1), bounds[:-1], bounds, bounds[:-1], self.zeta)

    @cached_property
    def _whole(self) -> PBMEC:
        return self._model(slice(None))

    def _distances(self, model: PBMEC, frames: Floats) -> tuple[Sequences, Floats]:
        token = Sequences.from_stack(self.standardised(frames), np.array([len(frames)]))
        return token, model.frame_distances(token)[: len(frames)] * -(self.dimensions**-0.5)

    def scores(self, frames: Floats) -> Floats:
        return self._distances(self._whole, frames)[1].T[: self.states]

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        model = self._model(states)
        token, scores = self._distances(model, frames)

        def gradient(weights: Floats) -> Arrays:
            by_distance, slopes = np.zeros(scores.shape), np.zeros(self.prototypes.shape)
            by_distance[:, : model.classes] = weights.T * -(self.dimensions**-0.5)
            slopes[states] = model.distance_gradient(token, by_distance)
            return {"prototypes": slopes}

        return scores.T[: model.classes], gradient

    def parameters(self) -> Arrays:
        return {"prototypes": self.prototypes}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(self, prototypes=parameters["prototypes"])

    def learning_matrix(self) -> dict[str, Floats | float]:
        return {"prototypes": float(self.dimensions)}
