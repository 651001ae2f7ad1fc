"""CMVN for a stream, in which the nearby speech stands for the speaker."""

from typing import Self

import numpy as np

from speechmce.arrays import Floats
from speechmce.features import vad
from speechmce.features.cepstra import FrontEnd
from speechmce.features.cmvn import PRIOR_MS, Moments
from speechmce.features.extractor import Derived, Extractor, OverlapStream, Stream, spliced

_PAST_MS, _AHEAD_MS = 6000, 1500
_LEAST_RANGE = 1.5  # Standard deviations of energy. Steady noise spans less.


class SlidingCMVN(Derived, frozen=True):
    """The statics of `source`, normalised, and spliced with `splice` frames on each side.

    mean, variance: those of the training speech, which stand in where there is little nearby.
    """

    source: Extractor
    splice: int
    mean: tuple[float, ...]
    variance: tuple[float, ...]

    base = property(lambda self: self.source)
    statics = property(lambda self: self.source.statics)

    @classmethod
    def of(cls, source: Extractor, prior: Moments, splice: int) -> Self:
        mean, variance = (tuple(moment[: source.statics].tolist()) for moment in prior)
        if isinstance(source, FrontEnd):
            source = source.replace(deltas=0, splice=0, trim=False, level=False)
        return cls(source, splice, mean, variance)

    @property
    def dimensions(self) -> int:
        return self.source.statics * (1 + 2 * self.splice)

    @property
    def context_frames(self) -> tuple[int, int]:
        past, future = self.source.context_frames
        reach = self.splice + self.frames_in(vad.STREAM_CONTEXT_MS)
        return past + self.frames_in(_PAST_MS) + reach, future + self.frames_in(_AHEAD_MS) + reach

    def extract(self, samples: Floats) -> Floats:
        return self._normalised(self.source.extract(samples))

    def stream(self) -> Stream:
        source = self.source.stream()
        return OverlapStream(self._normalised, self.dimensions, self.context_frames, source=source)

    def _nearby_moments(self, frames: Floats, prior: Moments) -> Moments:
        least_range = _LEAST_RANGE * prior.variance[self.source.energy_column or 0] ** 0.5
        speech, rows = vad.is_speech(frames, self.source, least_range), np.arange(len(frames))
        powers = np.stack([np.ones_like(frames), frames, frames**2]) * speech[:, None]
        totals = np.cumulative_sum(powers, axis=1, include_initial=True)
        firsts = np.maximum(rows - self.frames_in(_PAST_MS), 0)
        lasts = np.minimum(rows + self.frames_in(_AHEAD_MS) + 1, len(rows))
        sums = totals[:, lasts] - totals[:, firsts]
        return Moments.of_sums(sums + prior.as_sums(PRIOR_MS / self.shift_ms)[:, None])

    def _normalised(self, frames: Floats) -> Floats:
        frames, scope = frames[:, : len(self.mean)].astype(float), self.source.normalise
        if scope != "none":
            prior = Moments(np.array(self.mean), np.array(self.variance))
            moments = prior if scope == "global" else self._nearby_moments(frames, prior)
            frames = (frames - moments.mean) * moments.scale(self.source, prior)
        offsets = np.arange(-self.splice, self.splice + 1)
        return spliced(frames.astype(np.float32), np.arange(len(frames)), offsets)
