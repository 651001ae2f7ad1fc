"""Keyword templates, for subsequence DTW. A state is a template's frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.kernels.frame_scores import best_products, frame_panels, weighted_powers
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require
from speechmce.spotting.keywords import Keywords, duration_penalties
from speechmce.spotting.scorers.base import NO_OUTPUT, with_spare_tile

# A template has half a word's frames, and each takes one to four: half to twice the speed.
FRAMES_A_STATE, _LONGEST_DURATION = 2, 4
_DURATION_PENALTY = 0.05


@dataclass(frozen=True, eq=False)
class TemplateScorer:
    """A frame is projected and scaled to length 1, and scores its dot product with a template's.

    That is 1 less half their squared distance, until training changes the template's length,
    which then acts as its weight.
    """

    projection: Floats
    frames: Floats

    def validated(self) -> Self:
        require("template model", {
            "its arrays must agree in shape": self.projection.ndim == self.frames.ndim == 2
            and self.frames.size > 0 and self.frames.shape[1] == len(self.projection),
            "its values must be finite": np.isfinite(self.projection).all()
            and np.isfinite(self.frames).all(),
        })  # fmt: skip
        return self

    @property
    def states(self) -> int:
        return len(self.frames)

    @property
    def dimensions(self) -> int:
        return self.projection.shape[1] - 1

    @cached_property
    def _packed(self) -> tuple[Floats, Floats]:
        rows = np.column_stack([self.frames, np.zeros(self.states)])
        return with_spare_tile(self.projection), with_spare_tile(rows[None])

    def scores(self, frames: Floats) -> Floats:
        return self.differentiate(frames, slice(0, self.states))[0]

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        projection, rows = self._packed
        panels = frame_panels(frames, projection, len(self.projection), False)

        def gradient(weights: Floats) -> Arrays:
            by_frames = np.zeros(self.frames.shape)
            by_frames[states] = weighted_powers(panels, weights, NO_OUTPUT, 1)[0, :, :-1]
            return {"frames": by_frames}

        return best_products(panels, rows, states.start, states.stop, NO_OUTPUT), gradient

    def parameters(self) -> Arrays:
        return {"frames": self.frames}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(self, frames=parameters["frames"])

    def learning_matrix(self) -> dict[str, Floats | float]:
        return {"frames": 1.0}


def as_keywords(projection: Floats, templates: Sequence[Floats], owners: Ints) -> Keywords:
    """From templates that are already projected."""
    frames = np.concatenate(templates, dtype=float)
    frames /= np.linalg.norm(frames, axis=1, keepdims=True) + 1e-9
    durations = duration_penalties(
        len(frames), FRAMES_A_STATE, _LONGEST_DURATION, _DURATION_PENALTY
    )
    bounds = np.cumsum([0, *map(len, templates)])
    return Keywords(TemplateScorer(projection, frames), bounds, owners, durations)
