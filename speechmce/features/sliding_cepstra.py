"""The spotters' cepstra, whose gain and mean are normalised over a short sliding window."""

import functools
import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from speechmce.arrays import Floats, Ints
from speechmce.config import Positive
from speechmce.features import tables
from speechmce.features.cepstra import FrontEnd
from speechmce.features.extractor import WIDE, Derived, Extractor, OverlapStream, Stream, spliced
from speechmce.kernels.frames import centre_cepstra, fill_deltas, floored_cepstra, nearby_peaks
from speechmce.kernels.lanes import LANES

NATS_A_DECIBEL = math.log(10) / 10
_FIXED_BAND_SETTINGS = (
    "kind", "columns", "normalise", "normalise_variance", "splice", "energy", "trim",
    "trim_margin_ms", "level", "cepstra", "lifter", "lpc_order",
)  # fmt: skip
_FADING_DB_A_SECOND = 20
_SPEECH_RANGE_DB = 30  # A frame this far below the loudest has no say in the mean.
_UNCENTRED_MS = 350  # The mean of less speech than this tells more of its sounds than of the room.


class SlidingCepstra(Derived, frozen=True):
    """Mel cepstra whose level is measured from the loudest sound nearby.

    bands: the log mel bands, with the deltas to take of the cepstra. If its kind is "given",
        precomputed features only gain deltas and context.
    cepstra: how many. 0 keeps the bands as they are.
    range_db: bands further than this below the loudest sound are raised to that floor, so that
        quiet rooms, noisy ones and digital silence look alike.
    past_ms, ahead_ms: how far to look for the loudest sound. Looking ahead delays detections.
    centred: whether cepstra lose their mean over the speech in `past_ms`, and so most of what
        the microphone and the room add.
    context, stride: a frame is spliced with so many on each side, so far apart.
    """

    bands: FrontEnd = FrontEnd(kind="logmel", low_hz=100, high_hz=6800, floor=10.0)
    cepstra: Annotated[int, Meta(ge=0, le=1024)] = 13
    range_db: Positive = 50.0
    past_ms: Annotated[float, Meta(ge=0, le=10_000)] = 700.0
    ahead_ms: Annotated[float, Meta(ge=0, le=10_000)] = 100.0
    centred: bool = False
    context: Annotated[int, Meta(ge=0, le=20)] = 0
    stride: Annotated[int, Meta(ge=1, le=20)] = 1

    base = property(lambda self: self.bands)

    def unused(self) -> dict[str, str]:
        reason = "a spotter's features are always log mel bands and their cepstra, made live"
        unused = super().unused() | {f"bands.{key}": reason for key in _FIXED_BAND_SETTINGS}
        keys = () if self.takes_audio else ("cepstra", "range_db", "centred")
        return unused | dict.fromkeys(keys, "precomputed features hold no audio")

    @property
    def context_frames(self) -> tuple[int, int]:
        reach = self.bands.deltas * self.bands.delta_reach + self.context * self.stride
        own = _tables(self)
        # The mean is over a window of frames, each of which was floored by the window before it.
        return own.past * (1 + self.centred) + reach, own.ahead + reach

    @property
    def statics(self) -> int:
        return self.bands.columns or min(self.cepstra or self.bands.bands, self.bands.bands)

    @property
    def dimensions(self) -> int:
        return self.statics * (1 + self.bands.deltas) * (1 + 2 * self.context)

    @property
    def offsets(self) -> Ints:
        return np.arange(-self.context, self.context + 1) * self.stride

    def unspliced(self) -> tuple[Extractor, Ints]:
        return self.replace(context=0), self.offsets

    def for_precomputed(self, precomputed: FrontEnd) -> "SlidingCepstra":
        """The same, with precomputed features in place of the bands."""
        if precomputed.columns >= WIDE:
            return self.replace(bands=precomputed, past_ms=0, ahead_ms=0, context=0)
        return self.replace(bands=precomputed.replace(deltas=1), past_ms=0, ahead_ms=0)

    def at_most(self, rate: int) -> "SlidingCepstra":
        """The same, for audio that may have been sampled at only `rate` Hz."""
        if rate >= self.rate:
            return self
        top = min(self.top_hz, 0.45 * rate)
        return self.replace(bands=self.bands.replace(rate=rate, high_hz=top))

    def extract(self, samples: Floats) -> Floats:
        return self.from_bands(self.log_bands(samples))

    def stream(self) -> Stream:
        source = _tables(self).bare_bands.static_stream()
        return OverlapStream(self.from_bands, self.dimensions, self.context_frames, source=source)

    def log_bands(self, samples: Floats) -> Floats:
        return _tables(self).bare_bands.static_features(np.ascontiguousarray(samples, np.float32))

    def from_bands(self, log_bands: Floats) -> Floats:
        frames = self._cepstra(log_bands) if self.takes_audio else self.bands.add_context(log_bands)
        return spliced(frames, np.arange(len(frames)), self.offsets) if self.context else frames

    def _cepstra(self, log_bands: Floats) -> Floats:
        own = _tables(self)
        levels, peaks = nearby_peaks(log_bands, own.past, own.ahead, own.fading)
        floors, statics = peaks - self.range_db * NATS_A_DECIBEL, self.statics
        features = np.empty((len(log_bands), statics * (1 + self.bands.deltas)), np.float32)
        floored_cepstra(log_bands, floors, own.basis, statics, features)
        fill_deltas(features, statics, self.bands.delta_reach)
        # After the deltas, which would otherwise follow the floor's own movement.
        if self.cepstra:
            features[:, 0] -= floors * math.sqrt(self.bands.bands)
        else:
            features[:, :statics] -= floors[:, None]
        if self.centred:
            speech = (1 + (levels - peaks) / (_SPEECH_RANGE_DB * NATS_A_DECIBEL)).clip(0, 1)
            centre_cepstra(features, statics, speech, own.past, own.uncentred)
        return features


class _Tables(NamedTuple):
    """`basis` turns the log bands into cepstra. The rest count frames, or nats a frame."""

    bare_bands: FrontEnd
    basis: Floats
    past: int
    ahead: int
    uncentred: int
    fading: float


@functools.lru_cache
def _tables(front_end: SlidingCepstra) -> _Tables:
    bands, count = front_end.bands, front_end.bands.bands
    basis = (
        tables.dct(count + LANES, count).T if front_end.cepstra else np.eye(count, count + LANES)
    )
    bare = bands.replace(kind="logmel", energy=False) if bands.takes_audio else bands
    past, ahead, uncentred = map(
        front_end.frames_in, (front_end.past_ms, front_end.ahead_ms, _UNCENTRED_MS)
    )
    fading = _FADING_DB_A_SECOND * NATS_A_DECIBEL * front_end.frame_seconds
    return _Tables(bare, np.ascontiguousarray(basis, np.float32), past, ahead, uncentred, fading)
