"""All that `enroll` chooses for phonemes."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from speechmce.config import Count, Exponent, NonNegative, Settings, Whole, other_kinds
from speechmce.errors import SpeechMCEError
from speechmce.features import Augmentation
from speechmce.features.encoder_weights import load_encoder
from speechmce.features.extractor import WIDE_BAND, Extractor
from speechmce.features.joined import Joined
from speechmce.features.sliding_cepstra import SlidingCepstra
from speechmce.io.paths import PathLike
from speechmce.mce import Descent
from speechmce.spotting.mspe import MSPE, Sigmoid
from speechmce.spotting.training.settings import (
    PHONEME_KINDS,
    PosteriorSettings,
    check_model,
    unused_augmentation,
)

_Milliseconds = Annotated[float, Meta(ge=0, le=10_000)]
_CEPSTRA = SlidingCepstra(range_db=60, centred=True, context=2, stride=3)


def with_encoder(cepstra: Extractor, source: PathLike | None = None) -> Joined:
    """The cepstra, which have sharp edges, beside an encoder's frames, which know the context."""
    if not cepstra.takes_audio or cepstra.rate != WIDE_BAND:
        raise SpeechMCEError(
            "For phonemes, the encoder needs audio of the full 16 kHz band. Use --front-end mfcc."
        )
    encoder = load_encoder(source, layers=3, shift_ms=20)
    return Joined(cepstra.unspliced()[0], encoder, context=1, stride=4)


class PrototypeSettings(Settings, frozen=True):
    """prototypes: for each part of a phoneme, by k-means. zeta: see `PBMEC`."""

    prototypes: Annotated[int, Meta(ge=1, le=1000)] = 8
    zeta: Annotated[float, Meta(ge=1, le=1000)] = 30.0


class PhonemeSettings(Settings, frozen=True):
    """Of `network` and `pbmec`, the one that `model` names applies. See also `SpotterSettings`.

    parts: the states of a phoneme. Each lasts up to `longest_stay` frames.
    stiffness: the weight of the penalty for an unusual duration, before training.
    jitter: noise on the network's inputs in its start, as a share of their deviations. "auto" is
        0.6 for features as wide as an encoder's, which overfit sooner, and otherwise 0.
    xi: ξ of eq. 40. With infinity, a block scores its best frame, as the detector does.
    thresholds: "descended" keeps those that MSPE trained, as the paper does. "counted" replaces
        them, in each round and at the end, by those that make the fewest errors.
    mined: false alarms for each mark in each round.
    held_out: the share of the audio that is kept back to test and correct the thresholds.
    collar_ms: a detection whose middle is this near to a mark is a hit.
    gap_ms: matches of a phoneme that are closer than this are one detection.
    """

    model: str = "network"
    front_end: Extractor = _CEPSTRA
    augmentation: Augmentation = Augmentation(copies=2, speed=0.1, noise=0.3, snr_db=(20.0, 50.0))
    network: PosteriorSettings = PosteriorSettings()
    pbmec: PrototypeSettings = PrototypeSettings()
    parts: Annotated[int, Meta(ge=1, le=20)] = 3
    longest_stay: Annotated[int, Meta(ge=1, le=200)] = 12
    stiffness: NonNegative = 0.1
    mspe: MSPE = MSPE(Sigmoid(slope=8.0), Sigmoid(slope=8.0))
    descent: Descent = Descent(1, 512, 0.02, "constant", momentum=0.9, prune=0.02)
    jitter: NonNegative | Literal["auto"] = "auto"
    xi: Exponent = math.inf
    thresholds: Literal["counted", "descended"] = "counted"
    rounds: Whole = 2
    mined: Count = 1
    held_out: Annotated[float, Meta(ge=0, le=0.5)] = 0.1
    collar_ms: Annotated[float, Meta(ge=0, le=1000)] = 20.0
    gap_ms: _Milliseconds = 50.0
    wait_ms: _Milliseconds = 150.0

    @classmethod
    def of(cls, model: str) -> "PhonemeSettings":
        """The defaults for a model. Prototypes start far worse than a network, and need longer."""
        own = cls(model)
        if model != "pbmec":
            return own
        bands = _CEPSTRA.bands.replace(deltas=0)
        return own.replace(
            front_end=_CEPSTRA.replace(bands=bands, centred=False, stride=2),
            augmentation=own.augmentation.replace(copies=0),
            descent=own.descent.replace(epochs=2, step=0.05),
            rounds=24,
            mined=2,
        )

    def check(self) -> None:
        check_model(self.model, PHONEME_KINDS)

    def unused(self) -> dict[str, str]:
        unused = super().unused() | other_kinds(self.model, PHONEME_KINDS)
        if self.model != "network":
            unused["jitter"] = f'the model is "{self.model}"'
        return unused | unused_augmentation(self.front_end, "augmentation")
