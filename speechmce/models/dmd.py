"""Discriminative Metric Design: a quadratic discriminant whose whole metric is trained.

Equation numbers are those of Watanabe, Yamaguchi and Katagiri (1995).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from speechmce.arrays import Arrays, Floats
from speechmce.mce.protocols import Discriminant, Gradient
from speechmce.models.checks import in_blocks, patterns_of, require
from speechmce.models.rotations import Rotations, angle_count


@dataclass(frozen=True, eq=False)
class DMD(Discriminant):
    """g = |Φ Vᵀ(x - r)|² + offset, with V = V⁽⁰⁾ W(θ). There is one metric, or one a class.

    bases: V⁽⁰⁾, as (metrics, dimensions, dimensions).
    angles: θ, as (metrics, pairs of dimensions).
    axis_weights: φ, as (metrics, dimensions).
    positions: p = V⁽⁰⁾ᵀ r (eq. 16), as (classes, dimensions).
    offsets: a constant for each class, which is zero in the paper.
    position_rates, weight_rates, angle_rates, offset_rate: the learning matrix.
    """

    bases: Floats
    angles: Floats
    axis_weights: Floats
    positions: Floats
    offsets: Floats
    position_rates: Floats | float = 1.0
    weight_rates: Floats | float = 1.0
    angle_rates: Floats | float = 1.0
    offset_rate: float = 0.0

    def validated(self) -> Self:
        """Check a model that was not built here."""
        (classes, size), metrics = self.positions.shape, len(self.bases)
        require("DMD model", {
            "it needs one metric, or one for each class": metrics in (1, classes)
            and self.bases.shape == (metrics, size, size)
            and self.angles.shape == (metrics, angle_count(size))
            and self.axis_weights.shape == (metrics, size) and self.offsets.shape == (classes,),
            "its values must be finite": all(
                np.isfinite(values).all() for values in (self.bases, *self.parameters().values())
            ),
        })  # fmt: skip
        return self

    @property
    def classes(self) -> int:
        return len(self.positions)

    @property
    def dimensions(self) -> int:
        return self.positions.shape[1]

    @property
    def references(self) -> Floats:
        """r, as (classes, dimensions)."""
        return (self.bases @ self.positions[..., None])[..., 0]

    @property
    def axes(self) -> Floats:
        """V, with an axis in each column."""
        return Rotations(self.angles).apply(self.bases.mT).mT

    @property
    def metrics(self) -> Floats:
        """V Φ² Vᵀ (eq. 5)."""
        scaled = self.axes * self.axis_weights[:, None]
        return scaled @ scaled.mT

    @cached_property
    def _rotations(self) -> Rotations:
        return Rotations(np.broadcast_to(self.angles, (self.classes, self.angles.shape[1])))

    @cached_property
    def _projection(self) -> Floats:
        """Takes (x, 1) to Wᵀz for all classes, in one product."""
        axes = np.broadcast_to(self.bases.mT, (*self.positions.shape, self.dimensions))
        affine = np.concatenate([axes, -self.positions[..., None]], axis=2)
        return self._rotations.apply(affine).reshape(-1, self.dimensions + 1)

    def _coordinates(self, patterns: Floats) -> Floats:
        """Wᵀz (eq. 17), as (classes, dimensions, patterns)."""
        if len(patterns) <= self.dimensions:
            # Turning a few patterns costs d² each, and turning the axes would cost d³.
            return self._rotations.apply(self.bases.mT @ patterns.T - self.positions[..., None])
        extended = np.column_stack([patterns, np.ones(len(patterns))])
        return (self._projection @ extended.T).reshape(self.classes, self.dimensions, -1)

    def _scores(self, squares: Floats) -> Floats:
        return -((self.axis_weights**2)[:, None] @ squares)[:, 0].T - self.offsets

    def scores(self, patterns: Floats) -> Floats:
        """Each class's distance, negated."""

        def score(block: Floats) -> Floats:
            coordinates = self._coordinates(block)
            return self._scores(np.square(coordinates, out=coordinates))

        return in_blocks(score, patterns_of(patterns, self.dimensions), self.positions.size)

    def differentiate(self, patterns: Floats) -> tuple[Floats, Gradient]:
        coordinates = self._coordinates(patterns_of(patterns, self.dimensions))

        def gradient(weights: Floats) -> Arrays:
            weighted = coordinates * weights.T[:, None]
            by_coordinate = -2 * self.axis_weights[..., None] ** 2
            spreads = np.einsum("kdn,kdn->kd", weighted, coordinates)
            if len(weights) <= self.dimensions:
                by_angle, by_z = self._rotations.gradient(coordinates, by_coordinate * weighted)
                by_position = -by_z.sum(axis=2)
            else:
                # The sweep needs only Σ b yᵀ and Σ b, so d + 1 columns stand for the whole batch.
                sums = [weighted @ coordinates.mT, weighted.sum(axis=2, keepdims=True)]
                units = np.eye(self.dimensions, self.dimensions + 1)
                by_angle, by_z = self._rotations.gradient(
                    units, by_coordinate * np.concatenate(sums, axis=2)
                )
                by_position = -by_z[..., -1]
            if len(self.bases) == 1:
                by_angle, spreads = by_angle.sum(0, keepdims=True), spreads.sum(0, keepdims=True)
            return {
                "positions": by_position,  # Eq. 10.
                "axis_weights": -2 * self.axis_weights * spreads,  # Eq. 12.
                "angles": by_angle,  # Eq. 14 and 15.
                "offsets": -weights.sum(axis=0),
            }

        return self._scores(coordinates**2), gradient

    def parameters(self) -> Arrays:
        names = "positions", "axis_weights", "angles", "offsets"
        return {name: getattr(self, name) for name in names}

    def learning_matrix(self) -> dict[str, Floats | float]:
        return {
            "positions": self.position_rates,
            "axis_weights": self.weight_rates,
            "angles": self.angle_rates,
            "offsets": self.offset_rate,
        }
