"""The classical front ends: mel cepstra, log mel bands and LPC cepstra, with their deltas."""

import functools
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from speechmce.arrays import Floats
from speechmce.config import NonNegative, Share, nearest
from speechmce.errors import SpeechMCEError
from speechmce.features import tables
from speechmce.features.extractor import Extractor, OverlapStream, Stream, spliced
from speechmce.features.signal import loudest_rms, loudest_rms_of_blocks, trim
from speechmce.kernels.frames import fill_deltas
from speechmce.kernels.framing import Framing
from speechmce.kernels.lanes import LANES
from speechmce.kernels.lpc import lpc_features
from speechmce.kernels.mel import mel_features

# Kaldi's and HTK's features are of 16-bit samples, and `FrontEnd.floor` is on that scale.
FULL_SCALE = 32768.0
_UNUSED = {
    "mfcc": ("lpc_order",),
    "logmel": ("lpc_order", "cepstra", "lifter"),
    "lpcc": ("bands", "low_hz", "high_hz"),
    "given": (
        "rate", "trim", "trim_margin_ms", "level", "window_ms", "window", "remove_dc",
        "preemphasis", "floor", "bands", "low_hz", "high_hz", "lpc_order", "cepstra", "lifter",
        "energy",
    ),
}  # fmt: skip
_LEVELLED_RMS = 0.1
_Size = Annotated[int, msgspec.Meta(ge=1, le=1024)]
_Reach = Annotated[int, msgspec.Meta(ge=0, le=50)]
_Milliseconds = Annotated[float, msgspec.Meta(ge=1, le=1000)]


class FrontEnd(Extractor, frozen=True):
    """Cepstra or bands. `docs/features.md` explains each setting.

    With the kind "given", precomputed features take the place of the analysis, and only gain
    deltas and neighbours.

    Example:
        >>> FrontEnd(kind="lpcc", cepstra=12, deltas=1).dimensions
        24
    """

    kind: Literal["mfcc", "logmel", "lpcc", "given"] = "mfcc"
    columns: Annotated[int, msgspec.Meta(ge=0, le=8000)] = 0
    rate: Annotated[int, msgspec.Meta(ge=1000, le=384_000)] = 16_000
    trim: bool = False
    trim_margin_ms: NonNegative = 100.0
    level: bool = False
    window_ms: _Milliseconds = 25.0
    shift_ms: _Milliseconds = 10.0
    window: Literal["hamming", "hann", "povey"] = "hamming"
    remove_dc: bool = True
    preemphasis: Share = 0.97
    floor: Annotated[float, msgspec.Meta(ge=1e-20, le=1e20)] = 1.0
    bands: _Size = 26
    low_hz: NonNegative = 20.0
    high_hz: NonNegative = 0.0
    lpc_order: _Size = 12
    cepstra: _Size = 13
    lifter: NonNegative = 22.0
    energy: bool = False
    deltas: Annotated[int, msgspec.Meta(ge=0, le=3)] = 2
    delta_reach: Annotated[int, msgspec.Meta(ge=1, le=50)] = 2
    splice: _Reach = 0
    normalise: Literal["none", "global", "utterance", "speaker", "causal"] = "none"
    normalise_variance: bool = True

    @classmethod
    def preset(cls, name: str) -> "FrontEnd":
        if name not in PRESETS:
            raise SpeechMCEError(f'There is no preset "{name}". {nearest(name, PRESETS)}')
        return PRESETS[name]

    def check(self) -> None:
        if (self.kind == "given") != (self.columns > 0):
            raise SpeechMCEError('Set columns for the kind "given", and for no other.')
        if self.kind == "given":
            return
        mel = self.kind != "lpcc"
        if mel and not self.low_hz < self.top_hz <= self.rate / 2:
            raise SpeechMCEError(
                f"The mel bands run from {self.low_hz:g} to {self.top_hz:g} Hz. Keep low_hz below "
                f"high_hz, and high_hz at most half the rate of {self.rate} Hz."
            )
        if self.kind == "mfcc" and self.cepstra > self.bands:
            raise SpeechMCEError(
                f"{self.bands} bands cannot give {self.cepstra} cepstra. "
                "Raise bands or lower cepstra."
            )
        needed = 16 if mel else max(16, self.lpc_order + 1)
        if self.window_length < needed:
            raise SpeechMCEError(
                f"The window has {self.window_length} samples and needs {needed}. Raise window_ms."
            )

    def unused(self) -> dict[str, str]:
        unused = {} if self.trim else {"trim_margin_ms": "trim is false"}
        if not self.deltas:
            unused["delta_reach"] = "deltas is 0"
        if self.normalise == "none":
            unused["normalise_variance"] = 'normalise is "none"'
        return unused | dict.fromkeys(_UNUSED[self.kind], f'the kind is "{self.kind}"')

    @property
    def takes_audio(self) -> bool:
        return self.kind != "given"

    @property
    def context_frames(self) -> tuple[int, int]:
        reach = self.deltas * self.delta_reach + self.splice
        return reach, reach

    @property
    def energy_column(self) -> int | None:
        return 0 if (self.kind == "mfcc" or self.energy) and not self.splice else None

    @property
    def top_hz(self) -> float:
        return self.high_hz or self.rate / 2

    @property
    def statics(self) -> int:
        """Columns before deltas. Energy replaces c0 of mel cepstra, and precedes other kinds."""
        if self.kind in ("mfcc", "given"):
            return self.columns or self.cepstra
        return self.energy + (self.bands if self.kind == "logmel" else self.cepstra)

    @property
    def dimensions(self) -> int:
        return self.statics * (1 + self.deltas) * (1 + 2 * self.splice)

    def extract(self, samples: Floats) -> Floats:
        if not self.takes_audio:
            return self.add_context(samples)
        if self.trim:
            samples = trim(samples, self.rate, max(self.trim_margin_ms, self.window_ms) / 1000)
        gain = _levelling_gain(loudest_rms(samples, self.rate)) if self.level else 1.0
        return self._fill_context(self._analyse(samples, gain, 1 + self.deltas))

    def static_features(self, samples: Floats) -> Floats:
        """The features of each window alone, with no trimming, gain, deltas or neighbours."""
        return self._analyse(samples, 1.0, 1) if self.takes_audio else samples

    def add_context(self, statics: Floats) -> Floats:
        """Add the deltas and the spliced neighbours."""
        width = self.statics
        if statics.ndim != 2 or statics.shape[1] != width or len(statics) == 0:
            raise SpeechMCEError(
                f"The features have shape {statics.shape}. Pass (frames, {width})."
            )
        features = np.empty((len(statics), width * (1 + self.deltas)), np.float32)
        features[:, :width] = statics
        return self._fill_context(features)

    def static_stream(self) -> Stream:
        framing = self.shift, self.window_length
        return OverlapStream(self.static_features, self.statics, (0, 0), framing)

    def stream(self) -> Stream:
        if self.trim or self.level:
            raise SpeechMCEError("A stream cannot be trimmed or levelled. Set both to false.")
        source = self.static_stream()
        return OverlapStream(self.add_context, self.dimensions, self.context_frames, source=source)

    def extract_blocks(self, read: Callable[[], Iterator[Floats]]) -> Iterator[Floats]:
        if self.trim:  # Only this needs the whole recording in memory.
            return iter([self.extract(np.concatenate(list(read())))])
        gain = _levelling_gain(loudest_rms_of_blocks(read(), self.rate)) if self.level else 1
        plain = self.replace(level=False)
        return Extractor.extract_blocks(plain, lambda: (block * gain for block in read()))

    def _analyse(self, samples: Floats, gain: float, orders: int) -> Floats:
        """The statics, with room beside them for `orders` - 1 groups of deltas."""
        count = max(0, 1 + (len(samples) - self.window_length) // self.shift)
        features = np.empty((count, self.statics * orders), np.float32)
        if count == 0:
            return features
        energies = np.empty(count + LANES if self.energy else 0, np.float32)
        window, plan = _tables(self)
        framing = Framing(window, self.shift, gain * FULL_SCALE, self.preemphasis, self.remove_dc)
        outputs = features, (int(self.energy and self.kind != "mfcc"), self.statics), energies
        if self.kind == "lpcc":
            lpc_features(samples, framing, self.floor, self.lpc_order, plan, *outputs)
        else:
            mel_features(samples, framing, self.floor, plan, *outputs)
        if self.energy:
            features[:, 0] = energies[:count]
        return features

    def _fill_context(self, features: Floats) -> Floats:
        fill_deltas(features, self.statics, self.delta_reach)
        if not self.splice:
            return features
        return spliced(features, np.arange(len(features)), np.arange(-self.splice, self.splice + 1))


def _levelling_gain(rms: float) -> float:
    return _LEVELLED_RMS / max(rms, 1e-9)


@functools.lru_cache
def _tables(front_end: FrontEnd) -> tuple[Floats, Any]:
    """The window, and the lifter of LPC cepstra or the plan of a mel analysis."""
    window = tables.window(front_end.window, front_end.window_length)
    if front_end.kind == "lpcc":
        return window, tables.lifter(np.arange(1, front_end.cepstra + 1), front_end.lifter)
    edges = front_end.low_hz, front_end.top_hz
    filters = tables.mel_filters(len(window), front_end.rate, front_end.bands, *edges)
    projection = np.eye(front_end.bands)
    if front_end.kind == "mfcc":
        weights = tables.lifter(np.arange(front_end.cepstra), front_end.lifter)
        projection = tables.dct(front_end.cepstra, front_end.bands) * weights[:, None]
    return window, tables.mel_plan(filters, projection)


PRESETS = {
    "mfcc": FrontEnd(),
    "logmel": FrontEnd(kind="logmel", bands=40, deltas=0),
    "lpcc": FrontEnd(kind="lpcc", lpc_order=16, cepstra=12, energy=True),
    # compute-mfcc-feats with no dither. Its floor is float32's epsilon.
    "kaldi": FrontEnd(window="povey", bands=23, floor=2.0**-23, energy=True, deltas=0),
    # The review's E-set: 6.67 kHz, 12 LPC cepstra and their deltas.
    "telephone": FrontEnd(
        kind="lpcc", rate=6667, window_ms=45, shift_ms=15, lpc_order=8, cepstra=12, lifter=12,
        deltas=1,
    ),
}  # fmt: skip
