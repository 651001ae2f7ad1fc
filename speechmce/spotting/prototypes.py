"""Phonemes as PBMEC's prototypes: a frame scores its nearness to them, with no rival."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from speechmce.arrays import Arrays, Floats
from speechmce.config import Settings
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require
from speechmce.models.pbmec import PBMEC
from speechmce.models.pbmec_training import PBMECSettings, fit_prototypes
from speechmce.sequences import Sequences
from speechmce.spotting.marked import MarkedSpeech
from speechmce.spotting.standardising import standardised, standardiser_rule

_MOST_WINDOWS = 100_000


class PrototypeSettings(Settings, frozen=True):
    """prototypes: for each part of a phoneme, by k-means. zeta: see `PBMEC`."""

    prototypes: Annotated[int, Meta(ge=1, le=1000)] = 8
    zeta: Annotated[float, Meta(ge=1, le=1000)] = 30.0


@dataclass(frozen=True, eq=False)
class PrototypeDistances:
    """A state scores PBMEC's distance, negated, in units of one value's deviation.

    standardiser: the mean of each of a frame's values, and its scale.
    prototypes: (states, prototypes, values).
    """

    standardiser: Floats
    prototypes: Floats
    zeta: float

    def validated(self) -> Self:
        self._model(slice(None)).validated()
        require("prototype model", standardiser_rule(self.standardiser, self.dimensions))
        return self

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
        token = Sequences.from_stack(
            standardised(frames, self.standardiser), np.array([len(frames)])
        )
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


def fit_prototype_distances(
    speech: MarkedSpeech, parts: int, settings: PrototypeSettings, seed: int
) -> PrototypeDistances:
    """By k-means on the windows within each part of each phoneme."""
    states, count, random = (
        speech.states(parts),
        speech.keywords * parts,
        np.random.default_rng(seed),
    )
    own = (random.permutation(np.flatnonzero(states == state)) for state in range(count))
    rows = np.concatenate([rows[: _MOST_WINDOWS // count] for rows in own])
    standardiser = speech.standardiser()
    windows = Sequences.of([standardised(speech.windows(rows), standardiser)])
    shape = PBMECSettings(prototypes=settings.prototypes, window=1, lvq_steps=0)
    prototypes = fit_prototypes(windows, states[rows], count, shape, seed)
    return PrototypeDistances(standardiser, prototypes, settings.zeta)
