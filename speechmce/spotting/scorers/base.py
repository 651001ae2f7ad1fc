"""What a frame scorer is, and what several of them share."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from speechmce.arrays import Arrays, Floats
from speechmce.kernels.tile import TILE
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require

NO_OUTPUT = np.empty((0, 0), np.float32)  # For a kernel's optional output.


class FrameScorer(Protocol):
    """What a kind of keyword model supplies: an immutable dataclass of arrays and numbers.

    Scores are (states, frames), higher for a better match, and depend on no other frame.
    """

    @property
    def states(self) -> int: ...

    @property
    def dimensions(self) -> int: ...

    def scores(self, frames: Floats) -> Floats:
        """Of every state. There may be spare columns after the last frame."""

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        """The scores of some states, and a function that gives their weighted gradient."""

    def parameters(self) -> Arrays: ...

    def with_parameters(self, parameters: Arrays) -> Self: ...

    def learning_matrix(self) -> dict[str, Floats | float]: ...


@dataclass(frozen=True, eq=False)
class Standardised:
    """A scorer with its own global CMVN: `standardiser` is a row of means and a row of scales."""

    standardiser: Floats

    @property
    def dimensions(self) -> int:
        return self.standardiser.shape[-1]

    def validated(self) -> Self:
        sound = np.isfinite(self.standardiser).all() and self.standardiser.shape == (
            2,
            self.dimensions,
        )
        require("scorer", {"it needs a finite mean and scale for each value": sound})
        return self

    def standardised(self, frames: Floats) -> Floats:
        return (frames - self.standardiser[0]) * self.standardiser[1]


def with_spare_tile(rows: Floats) -> Floats:
    """Rows as the kernels read them, which is a tile at a time from any row."""
    padded = np.zeros((*rows.shape[:-2], rows.shape[-2] + TILE, rows.shape[-1]), np.float32)
    padded[..., :-TILE, :] = rows
    return padded
