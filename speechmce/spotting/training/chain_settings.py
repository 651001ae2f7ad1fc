"""All that `enroll` chooses for chains of vectors on an encoder."""

from typing import Annotated, Literal

from msgspec import Meta

from speechmce.config import Count, NonNegative, Positive, Settings, Share, Whole
from speechmce.features import Augmentation
from speechmce.mce import Descent


class ChainVariation(Settings, frozen=True):
    """How clips and negative audio are varied.

    tokens: each keyword's clips are copied until there are about this many.
    augmentation: speed, echo, hiss and channels. Its `copies` is the least for a clip. Its
        `speed` is for up to three clips, and falls to half as more clips bring voices of their own.
    sounds, sounds_db: the share of copies with one of the background's everyday sounds, and the
        range of its level below the speech.
    in_speech: the share of copies that are set into running speech.
    decoys: the share of copies that also give half of the word as a hard negative.
    """

    tokens: Annotated[int, Meta(ge=0, le=100_000)] = 320
    augmentation: Augmentation = Augmentation(
        copies=4, speed=0.3, reverberation=0.4, noise=0.25, snr_db=(5.0, 30.0), clipping=0.3,
        telephone=0.1,
    )  # fmt: skip
    sounds: Share = 0.55
    sounds_db: tuple[NonNegative, NonNegative] = (0.0, 25.0)
    in_speech: Share = 0.35
    decoys: Share = 0.4


class ChainSettings(Settings, frozen=True):
    """A keyword as a chain of vectors.

    background: whether the default background is used. With "auto" it is, unless there are
        `OWN_HOURS` of negative audio.
    margin_ms: a chain also covers so much on each side of its word.
    weakest: the share of a match's score that comes from its weakest third.
    slope: |α| in eq. 41, over the gap between the median keyword and false alarm.
    budget_cost: the share of misses that costs as much as false alarms at the rate of the budget.
        It sets γ in eq. 41.
    rounds: of mining false alarms and descending on them. 0 leaves the model as first fitted.
    mined: false alarms for each keyword in each round.
    folds: the parts into which clips and negative audio are cut, each held out in turn.
    wait_ms: how long a match must stay the best before it is reported.
    """

    variation: ChainVariation = ChainVariation()
    background: Literal["auto", "always", "never"] = "auto"
    margin_ms: Annotated[float, Meta(ge=0, le=200)] = 80.0
    weakest: Share = 0.5
    slope: Positive = 8.0
    budget_cost: Positive = 0.02
    descent: Descent = Descent(epochs=3, batch=128, step=0.06, momentum=0.5)
    rounds: Whole = 2
    mined: Count = 300
    folds: Annotated[int, Meta(ge=2, le=20)] = 3
    wait_ms: Annotated[float, Meta(ge=40, le=2000)] = 120.0

    def unused(self) -> dict[str, str]:
        padding = {"variation.augmentation.padding_ms": "a spotter's examples are never padded"}
        return super().unused() | padding


OWN_HOURS = 1.5
