"""The settings that define features. A model carries its own."""

from typing import Annotated, Literal

import msgspec

from speechmce.config import NonNegative, Settings, Share, nearest
from speechmce.errors import SpeechMCEError

WIDE = 100  # Features. So many, as a neural encoder gives, already span time.
WIDE_BAND = 16_000  # Hz. A higher rate adds nothing that tells words apart.

_Size = Annotated[int, msgspec.Meta(ge=1, le=1024)]
_Reach = Annotated[int, msgspec.Meta(ge=0, le=50)]
_Milliseconds = Annotated[float, msgspec.Meta(ge=1, le=1000)]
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


class FrontEnd(Settings, frozen=True):
    """How audio becomes features. `docs/features.md` explains each setting."""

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
    def window_length(self) -> int:
        return int(self.rate * self.window_ms / 1000)

    @property
    def shift(self) -> int:
        return int(self.rate * self.shift_ms / 1000)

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
