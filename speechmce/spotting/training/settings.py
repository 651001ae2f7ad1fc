"""All that `enroll` chooses."""

from collections.abc import Collection
from typing import Annotated

from msgspec import Meta

from speechmce.config import (
    Count,
    Exponent,
    NonNegative,
    Positive,
    Settings,
    Share,
    Whole,
    nearest,
    other_kinds,
)
from speechmce.errors import SpeechMCEError
from speechmce.features import Augmentation
from speechmce.features.extractor import Extractor
from speechmce.features.sliding_cepstra import SlidingCepstra
from speechmce.mce import Descent
from speechmce.spotting.mspe import MSPE, Sigmoid

WORD_KINDS, PHONEME_KINDS = ("dtw", "hmm", "neural"), ("network", "pbmec")
KINDS = ("chain", *WORD_KINDS, *PHONEME_KINDS)
_Wait = Annotated[float, Meta(ge=0, le=10_000)]
_Width = Annotated[int, Meta(ge=1, le=1000)]
_Layers = Annotated[tuple[Annotated[int, Meta(ge=1, le=10_000)], ...], Meta(min_length=1)]
# Raising all scores at once is by far the steepest direction, and would keep plain steps short.
_DESCENT = Descent(epochs=1, schedule="constant", momentum=0.9, prune=0.02)


class KeywordHMMSettings(Settings, frozen=True):
    """The shape of each keyword's HMM.

    frames_a_state, longest_stay: a state's usual and greatest duration, in frames.
    stiffness: the weight of the penalty for any other duration, before training.
    gaussians, smoothing: see `HMMSettings`.
    background: Gaussians in the model of all other sound.
    dimensions: that LDA keeps.
    limit: a frame's log-likelihood ratio levels off at this many nats, so that no one sound can
        make or break a match.
    """

    frames_a_state: Annotated[float, Meta(ge=1, le=100)] = 2.5
    longest_stay: Annotated[int, Meta(ge=1, le=200)] = 6
    stiffness: NonNegative = 1.5
    gaussians: Annotated[int, Meta(ge=1, le=64)] = 3
    smoothing: NonNegative = 300.0
    background: _Width = 32
    dimensions: _Width = 32
    limit: Positive = 5.0


class KeywordDTWSettings(Settings, frozen=True):
    """templates: for each keyword, by clustering. dimensions: that LDA keeps."""

    templates: Annotated[int, Meta(ge=1, le=100)] = 3
    dimensions: _Width = 32


class PosteriorSettings(Settings, frozen=True):
    """A network's `hidden` layers, and the `epochs` and `step` of its start by cross-entropy."""

    hidden: _Layers = (256, 256)
    epochs: Count = 4
    step: Positive = 0.05


class NeuralSettings(PosteriorSettings, frozen=True):
    """chain: the Gaussian HMMs that give each frame's state, and the states' durations.

    jitter: noise on the network's inputs in its start, as a share of their deviations.
    """

    hidden: _Layers = (128, 96)
    epochs: Count = 3
    chain: KeywordHMMSettings = KeywordHMMSettings(gaussians=1, background=8)
    jitter: NonNegative = 0.3


def check_model(model: str, kinds: Collection[str]) -> None:
    if model not in kinds:
        cure = "Choose it with --model." if model in KINDS else nearest(model, KINDS)
        raise SpeechMCEError(f'There is no model "{model}" for these settings. {cure}')


def unused_augmentation(front_end: Extractor, group: str) -> dict[str, str]:
    padding = {f"{group}.padding_ms": "a spotter's examples are never padded"}
    return padding | Augmentation.unused_by(front_end, group)


class Variation(Settings, frozen=True):
    """How clips and negative audio are varied.

    tokens: each keyword's clips are copied until there are about this many.
    augmentation: speed, echo and noise. Its `copies` is the least for a clip.
    in_speech: the share of copies that are set into running speech.
    decoys: the share of copies that also give a hard negative in the same voice, so that the voice
        and the room do not pass for the word.
    colour_db: the typical tilt of a copy's spectrum, as from another microphone.
    wobble: the slow random drift added to MSPE's features, for a keyword with up to ten clips.
        More clips get less.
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
    front_end: Extractor = SlidingCepstra(
        SlidingCepstra().bands.replace(delta_reach=3), cepstra=12, range_db=60, centred=True
    )
    variation: Variation = Variation()
    neural: NeuralSettings = NeuralSettings()
    hmm: KeywordHMMSettings = KeywordHMMSettings()
    dtw: KeywordDTWSettings = KeywordDTWSettings()
    mspe: MSPE = MSPE(miss=Sigmoid(weight=1.5, slope=8.0), false_alarm=Sigmoid(slope=8.0))
    xi: Exponent = 50.0
    descent: Descent = _DESCENT.replace(batch=256, step=0.002, adaptive=True)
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
        check_model(self.model, WORD_KINDS)

    def unused(self) -> dict[str, str]:
        unused = super().unused() | other_kinds(self.model, WORD_KINDS)
        if not self.front_end.takes_audio:
            keys = "variation.colour_db", "variation.in_speech"
            unused |= dict.fromkeys(keys, "precomputed features hold no audio")
        elif not isinstance(self.front_end, SlidingCepstra):
            unused["variation.colour_db"] = "this front end has no log mel bands to tilt"
        return unused | unused_augmentation(self.front_end, "variation.augmentation")
