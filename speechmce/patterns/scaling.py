"""From a table's raw values to patterns that descent can work on."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from speechmce.arrays import Floats
from speechmce.config import Settings, Share, Whole
from speechmce.errors import SpeechMCEError
from speechmce.io.csv_table import LARGEST

_FLAT = 1e-12  # A spread below this share of a column's size, or of the widest axis, is rounding.
_FARTHEST = 1e6  # In standard deviations. A value beyond it would only overflow float32.


class ScalingSettings(Settings, frozen=True):
    """How columns are scaled. Each is first centred, and a missing value becomes its mean.

    scale: "each" gives every column unit variance. "together" keeps their relative sizes, which
        suits columns of one unit, such as cepstra. "auto" is "each" unless validation disagrees.
    components: a wider table keeps only this many principal components. 0 keeps all.
    whitening: 1 gives the principal components equal variance, and 0 leaves them as they are.
    """

    scale: Literal["auto", "each", "together"] = "auto"
    components: Whole = 0
    whitening: Share = 0.0


def _principal_axes(patterns: Floats) -> tuple[Floats, Floats]:
    """Sums of squares along the axes in which the patterns vary, largest first, and the axes."""
    wide = patterns.shape[1] > len(patterns)
    squares, axes = np.linalg.eigh(patterns @ patterns.T if wide else patterns.T @ patterns)
    kept = np.flatnonzero(squares > _FLAT * squares[-1])[::-1]
    squares, axes = squares[kept], axes[:, kept]
    return squares, patterns.T @ axes / np.sqrt(squares) if wide else axes


@dataclass(frozen=True, eq=False)
class Scaling:
    """(x - centre) · gains, and then times `projection` unless that is empty.

    A column that never varied has a gain of zero, so it can never sway a decision.
    """

    centre: Floats
    gains: Floats
    projection: Floats

    @classmethod
    def fit(cls, values: Floats, settings: ScalingSettings) -> Self:
        if (np.abs(values) > LARGEST).any():
            raise SpeechMCEError(f"A value is infinite or beyond {LARGEST:g}. Rescale or drop it.")
        known = ~np.isnan(values)
        centre = np.where(known, values, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        spreads = np.sqrt(np.mean(np.where(known, values - centre, 0) ** 2, axis=0))
        varies = spreads > _FLAT * np.abs(centre)
        if settings.scale == "together" and varies.any():
            spreads[:] = np.sqrt(np.mean(spreads[varies] ** 2))
        scaling = cls(centre, varies / np.where(varies, spreads, 1), np.empty((0, 0), np.float32))
        if not varies.any() or not (settings.whitening or 0 < settings.components < len(centre)):
            return scaling
        squares, axes = _principal_axes(scaling(values).astype(np.float64))
        squares = squares[: settings.components or None]
        scales = squares ** (-settings.whitening / 2)
        scales *= np.sqrt(len(values) / np.mean(squares * scales**2))
        return cls(centre, scaling.gains, (axes[:, : len(squares)] * scales).astype(np.float32))

    @property
    def dimensions(self) -> int:
        return self.projection.shape[1] or len(self.centre)

    def __call__(self, values: Floats) -> Floats:
        """float32 patterns."""
        scaled = values - self.centre
        with np.errstate(over="ignore", invalid="ignore"):
            scaled *= self.gains
        patterns = np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled).astype(np.float32)
        patterns[np.isnan(patterns)] = 0
        return patterns @ self.projection if self.projection.size else patterns
