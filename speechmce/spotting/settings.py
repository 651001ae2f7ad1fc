"""All that `enroll` chooses."""

from collections.abc import Collection
from typing import Annotated

from msgspec import Meta

from speechmce.config import (
    Count,
    Exponent,
    NonNegative,
    Settings,
    Share,
    Whole,
    nearest,
    other_kinds,
)
from speechmce.errors import SpeechMCEError
from speechmce.features import Augmentation
from speechmce.features.live import LiveFrontEnd
from speechmce.features.unused import unused_in_spotter
from speechmce.mce import Descent
from speechmce.spotting.hmm import KeywordHMMSettings
from speechmce.spotting.kinds import KINDS, PHONEME_KINDS, WORD_KINDS
from speechmce.spotting.mspe import MSPE, Sigmoid
from speechmce.spotting.neural import NeuralSettings
from speechmce.spotting.posteriors import PosteriorSettings
from speechmce.spotting.prototypes import PrototypeSettings
from speechmce.spotting.templates import KeywordDTWSettings

_Wait = Annotated[float, Meta(ge=0, le=10_000)]


def _check_model(model: str, kinds: Collection[str]) -> None:
    if model not in kinds:
        cure = "Choose it with --model." if model in KINDS else nearest(model, KINDS)
        raise SpeechMCEError(f'There is no model "{model}" for these settings. {cure}')


class Variation(Settings, frozen=True):
    """How clips and negative audio are varied.

    tokens: each keyword's clips are copied until there are about this many.
    augmentation: speed, echo and noise. Its `copies` is the least for a clip.
    in_speech: the share of copies that are set into running speech.
    decoys: the share of copies that also give a negative in the same voice, so that the voice
        and the room do not pass for the word.
    colour_db: the typical tilt of a copy's spectrum, as from another microphone.
    wobble: how far MSPE's blocks drift, for a keyword with up to ten clips. More need less.
    """

    tokens: Annotated[int, Meta(ge=0, le=100_000)] = 600
    augmentation: Augmentation = Augmentation(
        copies=6, speed=0.3, reverberation=0.3, noise=0.5, snr_db=(8.0, 35.0), clipping=0.4,
        telephone=0.05,
    )  # fmt: skip
    in_speech: Share = 0.7
    decoys: Share = 0.5
    colour_db: NonNegative = 4.0
    wobble: NonNegative = 0.6


class SpotterSettings(Settings, frozen=True):
    """Of `neural`, `hmm` and `dtw`, the one that `model` names applies.

    xi: ξ, how sharply a block's best frame outweighs the rest.
    rounds: of mining false alarms and descending on them. 0 leaves the model as first fitted.
    mined: false alarms for each keyword in each round.
    folds: the parts into which clips and negative audio are cut, each held out in turn.
    wait_ms: how long a match must stay the best before it is reported.
    """

    model: str = "neural"
    front_end: LiveFrontEnd = LiveFrontEnd(
        LiveFrontEnd().bands.replace(delta_reach=3), cepstra=12, range_db=60, centred=True
    )
    variation: Variation = Variation()
    neural: NeuralSettings = NeuralSettings()
    hmm: KeywordHMMSettings = KeywordHMMSettings()
    dtw: KeywordDTWSettings = KeywordDTWSettings()
    mspe: MSPE = MSPE(miss=Sigmoid(weight=1.5, slope=8.0), false_alarm=Sigmoid(slope=8.0))
    xi: Exponent = 50.0
    descent: Descent = Descent(epochs=1, batch=256, step=0.002, schedule="constant", adaptive=True)
    rounds: Whole = 2
    mined: Count = 400
    folds: Annotated[int, Meta(ge=2, le=20)] = 3
    wait_ms: _Wait = 200.0

    @classmethod
    def of(cls, model: str) -> "SpotterSettings":
        """The defaults for a model. Only a network has seen the negatives before MSPE begins."""
        own = cls(model)
        if model == "neural":
            return own
        return own.replace(
            mspe=MSPE(miss=Sigmoid(weight=1.5, slope=3.0)),
            descent=own.descent.replace(epochs=3, step=0.1, adaptive=False),
            rounds=5,
        )

    def check(self) -> None:
        _check_model(self.model, WORD_KINDS)

    def unused(self) -> dict[str, str]:
        unused = super().unused() | other_kinds(self.model, WORD_KINDS)
        if self.front_end.given:
            keys = "variation.colour_db", "variation.in_speech"
            unused |= dict.fromkeys(keys, "precomputed features hold no audio")
        return unused | unused_in_spotter(self.front_end, "variation.augmentation")


class PhonemeSettings(Settings, frozen=True):
    """Of `network` and `pbmec`, the one that `model` names applies. See also `SpotterSettings`.

    parts: the states of a phoneme. Each lasts up to `longest_stay` frames.
    stiffness: how much a stay of unusual length costs at first.
    mined: false alarms for each mark in each round.
    held_out: the share of the audio that is kept back to test and correct the thresholds.
    collar_ms: a detection whose middle is this near to a mark is a hit.
    gap_ms: matches of a phoneme that are closer than this are one detection.
    """

    model: str = "network"
    front_end: LiveFrontEnd = LiveFrontEnd(range_db=60, centred=True, context=2, stride=3)
    augmentation: Augmentation = Augmentation(copies=2, speed=0.1, noise=0.3, snr_db=(20.0, 50.0))
    network: PosteriorSettings = PosteriorSettings()
    pbmec: PrototypeSettings = PrototypeSettings()
    parts: Annotated[int, Meta(ge=1, le=20)] = 3
    longest_stay: Annotated[int, Meta(ge=1, le=200)] = 12
    stiffness: NonNegative = 0.1
    mspe: MSPE = MSPE(Sigmoid(slope=8.0), Sigmoid(slope=8.0))
    descent: Descent = Descent(epochs=1, batch=512, step=0.02, schedule="constant")
    rounds: Whole = 2
    mined: Count = 1
    held_out: Annotated[float, Meta(ge=0, le=0.5)] = 0.1
    collar_ms: Annotated[float, Meta(ge=0, le=1000)] = 20.0
    gap_ms: _Wait = 50.0
    wait_ms: _Wait = 150.0

    @classmethod
    def of(cls, model: str) -> "PhonemeSettings":
        """The defaults for a model. Prototypes start far worse than a network, and need longer."""
        own = cls(model)
        if model != "pbmec":
            return own
        bands = own.front_end.bands.replace(deltas=0)
        return own.replace(
            front_end=own.front_end.replace(bands=bands, centred=False, stride=2),
            augmentation=own.augmentation.replace(copies=0),
            descent=own.descent.replace(epochs=2, step=0.05),
            rounds=24,
            mined=2,
        )

    def check(self) -> None:
        _check_model(self.model, PHONEME_KINDS)

    def unused(self) -> dict[str, str]:
        unused = super().unused() | other_kinds(self.model, PHONEME_KINDS)
        return unused | unused_in_spotter(self.front_end, "augmentation")
