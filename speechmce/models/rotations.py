"""Orthonormal matrices that descent can move freely: each is a product of Jacobi rotations."""

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.jacobi import rotate, sweep_back
from speechmce.kernels.lane_math import aligned_zeros
from speechmce.kernels.lanes import LANES

_LEAST_INFORMATION = 0.3  # Axes of equal weight could turn for free, and would spin.


def angle_count(dimensions: int) -> int:
    return dimensions * (dimensions - 1) // 2


def angle_rates(axis_weights: Floats) -> Floats:
    """The inverse of each angle's Fisher information, for each row of weights φ."""
    p, q = np.triu_indices(axis_weights.shape[1], 1)
    ratios = axis_weights[:, p] / axis_weights[:, q]
    return 1 / ((ratios - 1 / ratios) ** 2 + _LEAST_INFORMATION)


class Rotations:
    """W(θ) of DMD eq. 19, for each row of `angles`. Vectors are columns of (rows, d, n) arrays."""

    def __init__(self, angles: Floats) -> None:
        # From the tangent of the half angle, which costs one function call in place of two.
        tangents = np.tan(0.5 * np.ascontiguousarray(angles, np.float64))
        doubled = 2 / (1 + tangents * tangents)
        self._turns = doubled - 1, doubled * tangents

    def _padded(self, columns: Floats) -> Floats:
        dimensions, count = columns.shape[-2:]
        shape = len(self._turns[0]), dimensions, count + -count % LANES
        padded = aligned_zeros(shape, np.dtype(np.float64))
        padded[..., :count] = columns
        return padded

    def apply(self, columns: Floats) -> Floats:
        """Wᵀz for each column z."""
        padded = self._padded(columns)
        rotate(padded, *self._turns)
        return padded[..., : columns.shape[-1]]

    def gradient(self, rotated: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The gradients by the angles and by each z, from y = Wᵀz and the gradient by y."""
        by_column = self._padded(slopes)
        by_angle = sweep_back(self._padded(rotated), by_column, *self._turns)
        return by_angle, by_column[..., : slopes.shape[-1]]
