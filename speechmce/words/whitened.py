"""HMMs of an encoder's frames, whose Gaussians all share one full covariance."""

from dataclasses import dataclass

import numpy as np

from speechmce.arrays import Floats
from speechmce.frame_file import stack_blocks
from speechmce.models.checks import require
from speechmce.models.hmm import HMM
from speechmce.sequences import Sequences

TOKENS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Whitening:
    """Takes a frame x to (x - mean) @ matrix, where the shared covariance is the identity."""

    mean: Floats
    matrix: Floats

    def validated(self) -> "Whitening":
        require("whitening", {
            "its matrix must be square and as wide as its mean": self.mean.ndim == 1
            and self.matrix.shape == 2 * self.mean.shape,
            "its values must be finite": np.isfinite(self.matrix + self.mean).all(),
        })  # fmt: skip
        return self

    def __call__(self, tokens: Sequences) -> Sequences:
        parts = tokens.parts(TOKENS_AT_ONCE)
        blocks = ((tokens[part].stacked() - self.mean) @ self.matrix for part in parts)
        return Sequences.from_stack(stack_blocks(blocks), tokens.lengths)


@dataclass(frozen=True, eq=False)
class WhitenedHMM:
    """An HMM for each class, of whitened frames."""

    whitening: Whitening
    hmm: HMM

    def scores(self, tokens: Sequences) -> Floats:
        """The log-likelihood a frame, as (tokens, classes)."""
        parts = tokens.parts(TOKENS_AT_ONCE)
        return np.concatenate([self.hmm.scores(self.whitening(tokens[part])) for part in parts])
