"""The prototype-based minimum error classifier (section 4.2): words as strings of phonemes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.kernels.lane_math import aligned_zeros
from speechmce.kernels.lanes import LANES
from speechmce.kernels.prototypes import phoneme_distances, prototype_moments, warp_strings
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import are_indices, counts_up, divides, require, tokens_of, weights_of
from speechmce.sequences import Sequences, Tokens

_NO_VISITS = np.empty((0, 0), np.float32)
_TOKENS_A_BLOCK = 64  # A whole corpus's frame-by-phoneme distances would outgrow its features.


@dataclass(frozen=True, eq=False)
class PBMEC:
    """A class is a string of phonemes, and classes share their phonemes' prototypes.

    A class of one phoneme is the paper's shift-tolerant detector: the sum over all positions of
    the window. Longer strings are matched by DTW over the frame-by-phoneme distances.

    prototypes: (phonemes, prototypes, window), where a window is several frames side by side.
    offsets: the frames that make the window, relative to its centre.
    strings, bounds: string n is the phonemes `strings[bounds[n] : bounds[n + 1]]`.
    owners: the class of each string, in rising order. A class scores as its best string does.
    zeta: ζ in a phoneme's distance, [Σ_b |x - r_b|^-ζ]^(-1/ζ).
    """

    prototypes: Floats
    offsets: Ints
    strings: Ints
    bounds: Ints
    owners: Ints
    zeta: float

    def validated(self) -> Self:
        """Check a model that was not built here."""
        require("PBMEC model", {
            "its prototypes must be finite, on three axes": self.prototypes.ndim == 3
            and self.prototypes.size > 0 and np.isfinite(self.prototypes).all(),
            "indices must be lists of integers":
            are_indices(self.offsets, self.strings, self.bounds, self.owners),
        })  # fmt: skip
        require("PBMEC model", {
            "a window must be whole frames": self.prototypes.shape[2] % len(self.offsets) == 0
            and ((self.offsets > -1000) & (self.offsets < 1000)).all(),
            "the bounds must divide the strings": divides(self.bounds, len(self.strings)),
            "each class must own some strings": len(self.owners) == len(self.bounds) - 1
            and counts_up(self.owners),
            "strings must name its phonemes": self.strings.min() >= 0
            and self.strings.max() < len(self.prototypes),
            "zeta must be from 1 to 1000": 1 <= self.zeta <= 1000,
        })  # fmt: skip
        return self

    @property
    def classes(self) -> int:
        return int(self.owners[-1]) + 1

    @property
    def dimensions(self) -> int:
        return self.prototypes.shape[2] // len(self.offsets)

    @cached_property
    def _panels(self) -> Floats:
        phonemes, count, width = self.prototypes.shape
        rows = np.ones((-(-phonemes // LANES) * LANES, count, width + 2), np.float32)
        rows[:phonemes, :, :width] = -2 * self.prototypes
        rows[:phonemes, :, -1] = np.vecdot(self.prototypes, self.prototypes)
        by_lane = rows.reshape(-1, LANES, count, width + 2).transpose(0, 2, 3, 1)
        panels = aligned_zeros(by_lane.shape)
        panels[:] = by_lane
        return panels

    def _arguments(self, batch: Sequences) -> tuple[Floats, Ints, Ints, Ints, Floats, float]:
        spans = batch.frames, batch.starts, batch.lengths
        return *spans, self.offsets, self._panels, float(self.zeta)

    def frame_distances(self, tokens: Tokens) -> Floats:
        """From each frame of the tokens, end to end, to each phoneme. Spare columns may follow."""
        return phoneme_distances(*self._arguments(tokens_of(tokens, self.dimensions)))

    def distance_gradient(self, tokens: Tokens, weights: Floats) -> Floats:
        """The gradient of Σ weights · `frame_distances` by the prototypes."""
        batch = tokens_of(tokens, self.dimensions)
        shape = int(batch.lengths.sum()), len(self._panels) * LANES
        moments = prototype_moments(
            *self._arguments(batch), weights_of(weights, *shape).astype("f4")
        )
        phonemes, count, width = self.prototypes.shape
        sums = moments.transpose(0, 3, 1, 2).reshape(shape[1], count, -1)[:phonemes]
        return 2 * (sums[..., width + 1, None] * self.prototypes - sums[..., :width])

    def _match(self, batch: Sequences) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Each class's least total distance, and a function from weights on those to the weights
        of the frames and phonemes on their paths."""
        distances, every = self.frame_distances(batch), np.ones((len(batch), len(self.owners)))
        search = distances, batch.lengths, self.strings, self.bounds
        totals = warp_strings(*search, every, _NO_VISITS)
        firsts = np.searchsorted(self.owners, np.arange(self.classes))
        best = np.lexsort((totals, np.broadcast_to(self.owners, totals.shape)))[:, firsts]

        def visits(weights: Floats) -> Floats:
            by_string, cells = np.zeros_like(totals), np.zeros_like(distances)
            np.put_along_axis(by_string, best, weights_of(weights, *best.shape), axis=1)
            warp_strings(*search, by_string, cells)
            return cells

        return np.take_along_axis(totals, best, axis=1), visits

    def align(self, tokens: Tokens, targets: Ints) -> Ints:
        """The phoneme of each frame, end to end, on its token's best path through its class."""
        batch, own = tokens_of(tokens, self.dimensions), np.eye(self.classes)
        phonemes = [
            self._match(batch[block])[1](own[targets[block]]).argmax(axis=1)
            for block in batch.parts(_TOKENS_A_BLOCK)
        ]
        return np.concatenate(phonemes)

    def scores(self, tokens: Tokens) -> Floats:
        """The distance a frame along each class's best path, negated."""
        batch = tokens_of(tokens, self.dimensions)
        totals = np.concatenate(
            [self._match(batch[block])[0] for block in batch.parts(_TOKENS_A_BLOCK)]
        )
        return -totals / batch.lengths[:, None]

    def differentiate(self, tokens: Tokens) -> tuple[Floats, Gradient]:
        batch = tokens_of(tokens, self.dimensions)
        (totals, visits), lengths = self._match(batch), batch.lengths[:, None]

        def gradient(weights: Floats) -> Arrays:
            return {"prototypes": self.distance_gradient(batch, visits(-weights / lengths))}

        return -totals / lengths, gradient

    def parameters(self) -> Arrays:
        return {"prototypes": self.prototypes}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(self, prototypes=parameters["prototypes"])

    def learning_matrix(self) -> dict[str, Floats | float]:
        return {"prototypes": 1.0}
