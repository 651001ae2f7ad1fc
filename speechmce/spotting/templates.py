"""Keyword templates, for subsequence DTW. A state is a template's frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.config import Settings
from speechmce.kernels.frame_scores import best_products, frame_panels, weighted_powers
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require
from speechmce.models.dtw_training import DTWSettings, fit_dtw
from speechmce.sequences import Sequences
from speechmce.spotting.keywords import UNWANTED, Keywords, even_stays
from speechmce.spotting.projection import fit_projection, project, state_count, with_spare_tile

# A template has half a word's frames, and each takes one to four: half to twice the speed.
FRAMES_A_STATE, _LONGEST_STAY = 2, 4
_STIFFNESS = 0.05


class KeywordDTWSettings(Settings, frozen=True):
    """templates: for each keyword, by clustering. dimensions: that the projection keeps."""

    templates: Annotated[int, Meta(ge=1, le=100)] = 3
    dimensions: Annotated[int, Meta(ge=1, le=1000)] = 32


@dataclass(frozen=True, eq=False)
class TemplateFrames:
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
            by_frames[states] = weighted_powers(panels, weights, UNWANTED, 1)[0, :, :-1]
            return {"frames": by_frames}

        return best_products(panels, rows, states.start, states.stop, UNWANTED), gradient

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
    stays = even_stays(len(frames), FRAMES_A_STATE, _LONGEST_STAY, _STIFFNESS)
    bounds = np.cumsum([0, *map(len, templates)])
    return Keywords(TemplateFrames(projection, frames), bounds, owners, stays)


def fit_keyword_templates(
    words: Sequence[Sequences], speech: Floats, settings: KeywordDTWSettings, seed: int
) -> Keywords:
    """By clustering the tokens of each keyword. `speech` holds frames of other sound."""
    projection = fit_projection(words, speech, settings.dimensions)
    templates, owners = [], []
    for keyword, tokens in enumerate(words):
        shape = DTWSettings(settings.templates, frames=state_count(tokens, FRAMES_A_STATE))
        model = fit_dtw(project(tokens, projection), np.zeros(len(tokens), int), shape, seed=seed)
        templates += np.split(model.frames, len(model.lengths))
        owners += [keyword] * len(model.lengths)
    return as_keywords(projection, templates, np.array(owners))
