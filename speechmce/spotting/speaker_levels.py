"""A transcriber's features for a stream, in which the nearby speech stands for the speaker."""

from typing import Self

import numpy as np

from speechmce.arrays import Floats
from speechmce.features import FrontEnd, Moments, extract
from speechmce.features.extract import spliced
from speechmce.features.live import LiveFrontEnd

_PAST_MS, _AHEAD_MS = 6000, 1500
_PRIOR_FRAMES = 50
_QUIET_SHARE = 0.3  # Of the nearby range of energy.
_LEAST_RANGE = 1.5  # Deviations of energy. Steady noise spans less.
_RANGE_FRAMES, _MARGIN = 75, 20


class SpeakerFrontEnd(LiveFrontEnd, frozen=True):
    """The statics of `bands`, normalised over the speech from `past_ms` before to `ahead_ms` after.

    mean, variance: those of the training speech, which stand in where there is little.
    """

    mean: tuple[float, ...] = ()
    variance: tuple[float, ...] = ()

    @classmethod
    def like(cls, front_end: FrontEnd, prior: Moments, context: int) -> Self:
        mean, variance = (tuple(moment[: front_end.statics].tolist()) for moment in prior)
        bands = front_end.replace(deltas=0, splice=0, trim=False, level=False)
        timing = {"past_ms": _PAST_MS, "ahead_ms": _AHEAD_MS}
        return cls(bands, context=context, mean=mean, variance=variance).replace(**timing)

    @property
    def statics(self) -> int:
        return self.bands.statics

    @property
    def reach(self) -> int:
        return self.context + _RANGE_FRAMES + _MARGIN

    def log_bands(self, samples: Floats) -> Floats:
        if self.given or len(samples) >= self.bands.window_length:
            return samples if self.given else extract(samples, self.rate, self.bands)
        return np.empty((0, self.statics), np.float32)

    def _is_speech(self, energy: Floats) -> Floats:
        from scipy.ndimage import maximum_filter1d, minimum_filter1d

        if self.bands.kind != "mfcc" and not self.bands.energy:
            return np.ones(len(energy))
        low, high = (f(energy, 2 * _RANGE_FRAMES + 1) for f in (minimum_filter1d, maximum_filter1d))
        loud = energy >= low + _QUIET_SHARE * (high - low)
        loud &= high - low > _LEAST_RANGE * self.variance[0] ** 0.5
        return maximum_filter1d(loud.astype(float), 2 * _MARGIN + 1)

    def features(self, log_bands: Floats) -> Floats:
        frames, rows = log_bands.astype(float), np.arange(len(log_bands))
        if self.bands.normalise != "none":
            frames = (frames - self.mean) / np.sqrt(self.variance)
        if self.bands.normalise not in ("none", "global"):
            powers = np.stack([np.ones_like(frames), frames, frames**2], axis=1)
            sums = np.cumulative_sum(
                powers * self._is_speech(log_bands[:, 0])[:, None, None],
                axis=0,
                include_initial=True,
            )
            firsts = np.maximum(rows - self.frames_in(self.past_ms), 0)
            lasts = np.minimum(rows + self.frames_in(self.ahead_ms) + 1, len(rows))
            counts, totals, squares = (sums[lasts] - sums[firsts]).swapaxes(0, 1)
            mean = totals / (counts + _PRIOR_FRAMES)
            frames -= mean
            if self.bands.normalise_variance:
                frames /= np.sqrt((squares + _PRIOR_FRAMES) / (counts + _PRIOR_FRAMES) - mean**2)
        return spliced(frames.astype(np.float32), rows, self.offsets)
