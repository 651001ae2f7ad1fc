"""Features of a stream. Each frame depends only on the two seconds of audio around it."""

import functools
import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
import soxr
from msgspec import Meta

from speechmce.arrays import Floats, Ints
from speechmce.config import Positive, Settings
from speechmce.features.extract import extract, spliced, with_context
from speechmce.features.front_end import WIDE, FrontEnd
from speechmce.kernels.frames import fill_deltas
from speechmce.kernels.lanes import LANES
from speechmce.kernels.levels import centre_cepstra, floored_cepstra, nearby_peaks

NATS_A_DECIBEL = math.log(10) / 10
_FADING_DB_A_SECOND = 20
_SPEECH_RANGE_DB = 30  # A frame this far below the loudest has no say in the mean.
_UNCENTRED_MS = 350  # The mean of less speech than this tells more of its sounds than of the room.


class LiveFrontEnd(Settings, frozen=True):
    """Mel cepstra whose level is measured from the loudest sound nearby.

    bands: the log mel bands, with the deltas to take of the cepstra. If its kind is "given",
        frames from elsewhere stand in for samples, and only gain deltas and context.
    cepstra: how many. 0 keeps the bands as they are.
    range_db: bands further than this below the loudest sound are raised to that floor, so that
        quiet rooms, noisy ones and digital silence look alike.
    past_ms, ahead_ms: how far to look for the loudest sound. Looking ahead delays detections.
    centred: whether cepstra lose their mean over the speech in `past_ms`, and so most of what
        the microphone and the room add.
    context, stride: a frame is joined to so many on each side, so far apart.
    """

    bands: FrontEnd = FrontEnd(kind="logmel", low_hz=100, high_hz=6800, floor=10.0)
    cepstra: Annotated[int, Meta(ge=0, le=1024)] = 13
    range_db: Positive = 50.0
    past_ms: Annotated[float, Meta(ge=0, le=10_000)] = 700.0
    ahead_ms: Annotated[float, Meta(ge=0, le=10_000)] = 100.0
    centred: bool = False
    context: Annotated[int, Meta(ge=0, le=20)] = 0
    stride: Annotated[int, Meta(ge=1, le=20)] = 1

    @property
    def rate(self) -> int:
        return self.bands.rate

    @property
    def given(self) -> bool:
        return self.bands.kind == "given"

    @property
    def frame_seconds(self) -> float:
        return self.bands.shift_ms / 1000 if self.given else self.bands.shift / self.rate

    @property
    def reach(self) -> int:
        """The frames beyond `past_ms` and `ahead_ms` on which a frame's features depend."""
        return self.bands.deltas * self.bands.delta_reach + self.context * self.stride

    @property
    def behind(self) -> int:
        """The earlier frames on which one depends. Those in a mean have pasts of their own."""
        return self.frames_in(self.past_ms) * (1 + self.centred) + self.reach

    @property
    def ahead(self) -> int:
        return self.frames_in(self.ahead_ms) + self.reach

    @property
    def step(self) -> int:
        """Samples from one frame to the next."""
        return 1 if self.given else self.bands.shift

    @property
    def statics(self) -> int:
        return self.bands.columns or min(self.cepstra or self.bands.bands, self.bands.bands)

    @property
    def dimensions(self) -> int:
        return self.statics * (1 + self.bands.deltas) * len(self.offsets)

    @property
    def offsets(self) -> Ints:
        return np.arange(-self.context, self.context + 1) * self.stride

    def frames_in(self, milliseconds: float) -> int:
        return round(milliseconds / 1000 / self.frame_seconds)

    def frame_count(self, samples: int) -> int:
        return samples if self.given else 1 + (samples - self.bands.window_length) // self.step

    def resampler(self, rate: int) -> Callable[[Floats, bool], Floats]:
        """From a stream's next chunk at `rate` Hz, and whether it is the last, to this rate."""
        if rate == self.rate or self.given:
            return lambda chunk, last: chunk
        return soxr.ResampleStream(rate, self.rate, 1, quality="MQ").resample_chunk

    def seconds_at(self, frame: int) -> float:
        """The time between a frame's middle and that of the one before."""
        overlap = (self.bands.window_length - self.bands.shift) / self.rate
        return round(frame * self.frame_seconds + overlap / 2, 7)

    def taking(self, given: FrontEnd) -> "LiveFrontEnd":
        """The same, for features from elsewhere."""
        if given.columns >= WIDE:
            return self.replace(bands=given, past_ms=0, ahead_ms=0, context=0)
        return self.replace(bands=given.replace(deltas=1), past_ms=0, ahead_ms=0)

    def at_most(self, rate: int) -> "LiveFrontEnd":
        """The same, for audio that may have been sampled at only `rate` Hz."""
        if rate >= self.rate:
            return self
        top = min(self.bands.top_hz, 0.45 * rate)
        return self.replace(bands=self.bands.replace(rate=rate, high_hz=top))

    def log_bands(self, samples: Floats) -> Floats:
        """Of samples at this front end's rate."""
        if self.given:
            return samples
        if len(samples) < self.bands.window_length:
            return np.empty((0, self.bands.bands), np.float32)
        return extract(samples, self.rate, _tables(self)[0])

    def features(self, log_bands: Floats) -> Floats:
        features = with_context(log_bands, self.bands) if self.given else self._cepstra(log_bands)
        return (
            spliced(features, np.arange(len(features)), self.offsets) if self.context else features
        )

    def _cepstra(self, log_bands: Floats) -> Floats:
        fading = _FADING_DB_A_SECOND * NATS_A_DECIBEL * self.frame_seconds
        past, ahead = self.frames_in(self.past_ms), self.frames_in(self.ahead_ms)
        own, peaks = nearby_peaks(log_bands, past, ahead, fading)
        floors = peaks - self.range_db * NATS_A_DECIBEL
        features = np.empty((len(log_bands), self.statics * (1 + self.bands.deltas)), np.float32)
        floored_cepstra(log_bands, floors, _tables(self)[1], self.statics, features)
        fill_deltas(features, self.statics, self.bands.delta_reach)
        # After the deltas, which would otherwise follow the floor's own movement.
        if self.cepstra:
            features[:, 0] -= floors * math.sqrt(self.bands.bands)
        else:
            features[:, : self.statics] -= floors[:, None]
        if self.centred:
            speech = (1 + (own - peaks) / (_SPEECH_RANGE_DB * NATS_A_DECIBEL)).clip(0, 1)
            centre_cepstra(features, self.statics, speech, past, self.frames_in(_UNCENTRED_MS))
        return features


@functools.cache
def _tables(front_end: LiveFrontEnd) -> tuple[FrontEnd, Floats]:
    """The settings that give bare log bands, and the basis that turns those into cepstra."""
    own, count = front_end.bands, front_end.bands.bands
    bare = own.replace(kind="logmel", deltas=0, splice=0, energy=False, trim=False, level=False)
    basis = np.eye(count, count + LANES)
    if front_end.cepstra:
        angles = np.outer(np.arange(count) + 0.5, np.arange(count + LANES)) * np.pi / count
        basis = np.cos(angles) * math.sqrt(2 / count)
        basis[:, 0] = math.sqrt(1 / count)
    return bare, basis.astype(np.float32)


class FeatureStream:
    """Turns chunks of samples at `rate` Hz into the frames that the whole signal would give."""

    def __init__(self, front_end: LiveFrontEnd, rate: int) -> None:
        self._front_end, self._resample = front_end, front_end.resampler(rate)
        self._behind, self._ahead = front_end.behind, front_end.ahead
        shape = (0, front_end.statics) if front_end.given else 0
        self._samples: Floats = np.empty(shape, np.float32)
        self._bands = front_end.log_bands(self._samples)
        self._given = 0  # How many of `_bands` are kept only as context.

    def finish(self) -> Floats:
        """The frames that awaited more audio."""
        return self.push(self._samples[:0], last=True)

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        """The frames that `samples` complete. `last` also gives those that awaited more audio."""
        samples = np.concatenate([self._samples, self._resample(samples, last)])
        fresh = self._front_end.log_bands(samples)
        self._samples = samples[len(fresh) * self._front_end.step :]
        bands = self._bands = np.concatenate([self._bands, fresh])
        ready = len(bands) - (0 if last else self._ahead)
        if ready <= self._given:
            return np.empty((0, self._front_end.dimensions), np.float32)
        frames = self._front_end.features(bands)[self._given : ready]
        self._given = min(ready, self._behind)
        self._bands = bands[ready - self._given :]
        return frames
