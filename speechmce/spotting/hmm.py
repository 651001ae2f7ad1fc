"""Keyword HMMs, whose states score a frame by their lead over a model of all other sound."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from speechmce.arrays import Arrays, Floats
from speechmce.config import NonNegative, Positive, Settings
from speechmce.kernels.frame_scores import (
    best_products,
    frame_panels,
    soften_leads,
    weighted_powers,
)
from speechmce.kernels.tile import TILE
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require
from speechmce.models.hmm import HMM
from speechmce.models.hmm_training import HMMSettings, fit_hmm
from speechmce.sequences import Sequences
from speechmce.spotting.keywords import UNWANTED, Keywords, even_stays
from speechmce.spotting.projection import fit_projection, project, state_count, with_spare_tile

_DEVIATION_RATE = 0.1
_LEAST_LOG_DEVIATION = -1.5
_FRAMES_A_BACKGROUND_GAUSSIAN = 300
_MOST_TOKENS = 1200


class KeywordHMMSettings(Settings, frozen=True):
    """The shape of each keyword's HMM.

    frames_a_state, longest_stay: the usual and the greatest count of frames in a state.
    stiffness: how much a stay of another length costs at first.
    gaussians, smoothing: see `HMMSettings`.
    background: Gaussians in the model of all other sound.
    dimensions: that the projection keeps.
    limit: a frame's lead over the background levels off at this many nats, so that no one sound
        can make or break a match.
    """

    frames_a_state: Annotated[float, Meta(ge=1, le=100)] = 2.5
    longest_stay: Annotated[int, Meta(ge=1, le=200)] = 6
    stiffness: NonNegative = 1.5
    gaussians: Annotated[int, Meta(ge=1, le=64)] = 3
    smoothing: NonNegative = 300.0
    background: Annotated[int, Meta(ge=1, le=1000)] = 32
    dimensions: Annotated[int, Meta(ge=1, le=1000)] = 32
    limit: Positive = 5.0


def _coefficients(means: Floats, log_deviations: Floats, log_weights: Floats) -> Floats:
    """Of (z, z², 1) in each weighted log density, less a constant that cancels in a lead."""
    precisions = np.exp(-2 * log_deviations)
    constants = log_weights - (log_deviations + 0.5 * means**2 * precisions).sum(axis=-1)
    return np.concatenate([means * precisions, -0.5 * precisions, constants[..., None]], axis=-1)


@dataclass(frozen=True, eq=False)
class GaussianStates:
    """A mixture counts as its best Gaussian.

    projection: from (x, 1) to the space of the Gaussians.
    means, log_deviations: (gaussians, states, dimensions). log_weights: (gaussians, states).
    background: the coefficients of (z, z², 1) for each of its Gaussians.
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
        rows = _coefficients(self.means, self.log_deviations, self.log_weights)
        # As a tile of states. Gaussians that fill the last tile are repeats, which change no best.
        shape = -(-len(self.background) // TILE), TILE, rows.shape[-1]
        background = np.resize(self.background, shape).astype(np.float32)
        return with_spare_tile(self.projection), with_spare_tile(rows), background

    def _panels(self, frames: Floats) -> Floats:
        return frame_panels(frames, self._packed[0], len(self.projection), True)

    def _leads(self, panels: Floats, states: slice, winners: Floats) -> Floats:
        _, rows, background = self._packed
        scores = best_products(panels, rows, states.start, states.stop, winners)
        rivals = best_products(panels, background, 0, TILE, UNWANTED).max(axis=0)
        soften_leads(scores, rivals, self.limit)
        return scores

    def scores(self, frames: Floats) -> Floats:
        return self._leads(self._panels(frames), slice(0, self.states), UNWANTED)

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        panels = self._panels(frames)
        winners = np.zeros((states.stop - states.start, panels[:, 0].size), np.float32)
        scores = self._leads(panels, states, winners)

        def gradient(weights: Floats) -> Arrays:
            by_lead = weights * (1 - np.abs(scores) / np.float32(self.limit)) ** 2
            moments = weighted_powers(panels, by_lead, winners, len(self.means))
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


def _fit_one(tokens: Sequences, projection: Floats, settings: HMMSettings, seed: int) -> HMM:
    tokens = project(tokens[:: -(-len(tokens) // _MOST_TOKENS)], projection)
    return fit_hmm(tokens, np.zeros(len(tokens), int), settings, seed=seed)


def fit_keyword_hmms(
    words: Sequence[Sequences], speech: Floats, settings: KeywordHMMSettings, seed: int
) -> Keywords:
    """By maximum likelihood, from the tokens of each keyword and from frames of other sound."""
    projection = fit_projection(words, speech, settings.dimensions)
    size = int(np.clip(len(speech) // _FRAMES_A_BACKGROUND_GAUSSIAN, 1, settings.background))
    runs = Sequences.of(np.array_split(speech, -(-len(speech) // 256)))
    other = _fit_one(runs, projection, HMMSettings(states=1, gaussians=size, smoothing=20), seed)
    shape = HMMSettings(gaussians=settings.gaussians, smoothing=settings.smoothing)
    counts = [state_count(tokens, settings.frames_a_state) for tokens in words]
    models = [
        _fit_one(tokens, projection, shape.replace(states=count), seed)
        for tokens, count in zip(words, counts, strict=True)
    ]
    means, log_deviations, log_weights = (
        np.concatenate([getattr(model, name) for model in models]).swapaxes(0, 1).copy()
        for name in ("means", "log_deviations", "log_weights")
    )
    background = _coefficients(other.means[0], other.log_deviations[0], other.log_weights[0])
    scorer = GaussianStates(
        projection, means, log_deviations, log_weights, background, settings.limit
    )
    stays = even_stays(
        sum(counts), settings.frames_a_state, settings.longest_stay, settings.stiffness
    )
    return Keywords(scorer, np.cumsum([0, *counts]), np.arange(len(words)), stays)
