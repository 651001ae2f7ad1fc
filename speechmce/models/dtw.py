"""Template matching by dynamic time warping, with trainable templates and weights (section 4.2)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.kernels.dtw import (
    PackedTemplates,
    best_distortions,
    best_path_moments,
    pack_templates,
)
from speechmce.kernels.dtw_all_paths import all_path_distortions
from speechmce.kernels.dtw_asymmetric import asymmetric_distortions
from speechmce.mce.measures import power_mean
from speechmce.mce.protocols import Discriminant, Gradient
from speechmce.models.checks import are_indices, counts_up, require, tokens_of, weights_of
from speechmce.sequences import Sequences, Tokens

Trained: TypeAlias = Literal["both", "templates", "weights"]
Steps: TypeAlias = Literal["symmetric", "asymmetric"]

# Weights that step as fast as frames collapse onto a few frames of each template.
_WEIGHT_RATE = 0.01


@dataclass(frozen=True, eq=False)
class DTW(Discriminant):
    """Templates for every class.

    frames: the templates end to end, as (frames, dimensions).
    log_weights: the importance of each frame. A template's weights average one.
    lengths, owners: each template's count of frames and its class, in order of class.
    spread: the variance of a feature, which is the unit in which frames step.
    xi: ξ, the exponent over paths. Infinity takes the best.
    zeta: ζ, the exponent over a class's templates. Infinity takes the nearest.
    trained: what GPD moves.
    steps: a "symmetric" path covers every frame of the token and the template. An "asymmetric"
        one is the review's, which has one token frame for each template frame.
    """

    frames: Floats
    log_weights: Floats
    lengths: Ints
    owners: Ints
    spread: float = 1.0
    xi: float = math.inf
    zeta: float = math.inf
    trained: Trained = "both"
    steps: Steps = "symmetric"

    @classmethod
    def from_templates(cls, templates: Tokens, owners: Ints) -> Self:
        """Evenly weighted templates. `owners` numbers their classes from 0, in rising order."""
        batch = Sequences.of(templates)
        frames = batch.stacked().astype(np.float64)
        owners = np.asarray(owners, np.int64)
        spread = float(frames.var(axis=0).mean()) or 1.0
        return cls(frames, np.zeros(len(frames)), batch.lengths, owners, spread).validated()

    @staticmethod
    def migrated(arrays: Arrays) -> Arrays:
        """Release 0.1 had only symmetric steps."""
        return {"model/steps": np.array("symmetric")} | arrays

    def validated(self) -> Self:
        """Check a model that was not built here."""
        require("DTW model", {
            "each frame needs a weight": self.frames.ndim == 2 and self.frames.size > 0
            and self.log_weights.shape == self.frames.shape[:1],
            "each template needs a length and a class": are_indices(self.lengths, self.owners)
            and self.lengths.shape == self.owners.shape,
        })  # fmt: skip
        require("DTW model", {
            "the templates must divide the frames": (self.lengths > 0).all()
            and sum(self.lengths.tolist()) == len(self.frames),
            "classes must be numbered in order from 0": counts_up(self.owners),
            "its values must be finite": np.isfinite(self.frames).all()
            and np.isfinite(self.log_weights).all() and 0 < self.spread < math.inf,
            "xi must be 0.5 to 1000 or infinite, and zeta positive": self.zeta > 0
            and (0.5 <= self.xi <= 1000 or self.xi == math.inf),
            "its steps must be symmetric, or asymmetric with xi infinite": self.steps == "symmetric"
            or (self.steps == "asymmetric" and self.xi == math.inf),
        })  # fmt: skip
        return self

    @property
    def classes(self) -> int:
        return int(self.owners[-1]) + 1

    @property
    def dimensions(self) -> int:
        return self.frames.shape[1]

    @cached_property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @cached_property
    def _starts(self) -> Ints:
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def _packed(self) -> PackedTemplates:
        longest_first = (-self.lengths).argsort(kind="stable")
        return pack_templates(self.frames, self.weights, self._starts, self.lengths, longest_first)

    def _template_means(self, values: Floats) -> Floats:
        """For each frame, the mean of `values` over its template."""
        return (np.add.reduceat(values, self._starts) / self.lengths).repeat(self.lengths)

    def _unpacked_warp(
        self, batch: Sequences, counts: Floats, moments: bool
    ) -> tuple[Floats, Floats]:
        """The distortions and the moments, by the kernels that take one template at a time."""
        arguments = batch.frames, batch.starts, batch.lengths, counts
        if self.steps == "symmetric":
            return all_path_distortions(*arguments, self._packed, float(self.xi), moments)
        bounds = np.append(self._starts, len(self.frames))
        return asymmetric_distortions(*arguments, self.frames, self.weights, bounds)

    def distortions(self, tokens: Tokens) -> Floats:
        """Σ w |x - r|² along the path, for each token and template."""
        batch = tokens_of(tokens, self.dimensions)
        if self.xi == math.inf and self.steps == "symmetric":
            return best_distortions(batch.frames, batch.starts, batch.lengths, self._packed)
        return self._unpacked_warp(batch, np.ones((len(batch), len(self.lengths))), False)[0]

    def path_lengths(self, tokens: Sequences) -> Ints:
        """The cells of the shortest path, by token and template. For the review's steps it is F."""
        return np.maximum(tokens.lengths[:, None] * (self.steps == "symmetric"), self.lengths)

    def matched_moments(self, tokens: Tokens, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """For each template frame, the sums of 1, x and |x|² over the frames matched with it.

        Token n counts `weights[n, i]` times for template i.
        """
        batch, width = tokens_of(tokens, self.dimensions), self.dimensions
        weights = weights_of(weights, len(batch), len(self.lengths))
        if self.xi == math.inf and self.steps == "symmetric":
            spans = batch.frames, batch.starts, batch.lengths
            moments = best_path_moments(*spans, weights, self._packed)
        else:
            moments = self._unpacked_warp(batch, weights, True)[1]
        return moments[:, width + 1], moments[:, :width], moments[:, width]

    def distortion_sequences(self, tokens: Tokens, steps: int) -> Floats:
        """Each class's distance, parted along its templates, as (tokens, classes, steps)."""
        batch = tokens_of(tokens, self.dimensions)
        shares, own_norms = self._distances(batch)[1], np.vecdot(self.frames, self.frames)
        places = np.arange(len(self.frames)) - self._starts.repeat(self.lengths)
        own_steps = places * steps // self.lengths.repeat(self.lengths)
        cells = self.owners.repeat(self.lengths) * steps + own_steps
        sequences = np.empty((len(batch), self.classes * steps))
        for n in range(len(batch)):
            counts, sums, norms = self.matched_moments(batch[n : n + 1], shares[n : n + 1])
            costs = norms - 2 * np.vecdot(self.frames, sums) + counts * own_norms
            sequences[n] = np.bincount(cells, self.weights * costs, sequences.shape[1])
        return sequences.reshape(len(batch), self.classes, steps)

    def _class_distances(self, distances: Floats) -> tuple[Floats, Floats | float]:
        """The power mean over each class's templates, and its derivative by each template's."""
        if len(self.owners) == self.classes:
            return distances, 1.0
        counts = np.bincount(self.owners)
        present = np.arange(counts.max()) < counts[:, None]
        by_class = np.ones((len(distances), *present.shape))
        by_class[:, present] = distances
        merged, slopes = power_mean(by_class, ~present, counts, -self.zeta)
        return merged, slopes[:, present]

    def _distances(self, batch: Sequences) -> tuple[Floats, Floats]:
        """Each class's distance, and its derivative by each template's distortion."""
        per_frame = 1 / self.path_lengths(batch)  # Or short templates would win unfairly.
        distances, slopes = self._class_distances(self.distortions(batch) * per_frame)
        return distances, slopes * per_frame

    def differentiate(self, tokens: Tokens) -> tuple[Floats, Gradient]:
        """A score is the class's distance, negated."""
        batch = tokens_of(tokens, self.dimensions)
        distances, slopes = self._distances(batch)

        def gradient(weights: Floats) -> Arrays:
            by_template = -weights[:, self.owners] * slopes
            counts, sums, norms = self.matched_moments(batch, by_template)
            pulls = counts[:, None] * self.frames - sums
            costs = self.weights * (norms + np.einsum("fd,fd->f", self.frames, pulls - sums))
            return {
                "frames": (2 * self.weights)[:, None] * pulls,
                "log_weights": costs - self.weights * self._template_means(costs),
            }

        return -distances, gradient

    def parameters(self) -> Arrays:
        return {"frames": self.frames, "log_weights": self.log_weights}

    def with_parameters(self, parameters: Arrays) -> Self:
        logits = np.clip(parameters["log_weights"], -50, 50)
        log_weights = logits - np.log(self._template_means(np.exp(logits)))
        return replace(self, frames=parameters["frames"], log_weights=log_weights)

    def learning_matrix(self) -> dict[str, Floats | float]:
        return {
            "frames": self.spread * (self.trained != "weights"),
            "log_weights": _WEIGHT_RATE * (self.trained != "templates"),
        }
