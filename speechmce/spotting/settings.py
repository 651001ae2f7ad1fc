"""All that `enroll` chooses."""

from typing import Annotated

from msgspec import Meta

from speechmce.config import Count, NonNegative, Settings, Share, Whole, nearest
from speechmce.errors import SpeechMCEError
from speechmce.features import Augmentation
from speechmce.features.live import LiveFrontEnd
from speechmce.mce import Descent
from speechmce.spotting.hmm import KeywordHMMSettings
from speechmce.spotting.kinds import KINDS
from speechmce.spotting.mspe import MSPE
from speechmce.spotting.templates import KeywordDTWSettings


class Variation(Settings, frozen=True):
    """How clips and negative audio are varied.

    tokens: each keyword's clips are copied until there are about this many.
    augmentation: speed, echo and noise. Its `copies` is the least for a clip.
    in_speech: the share of copies that are set into running speech.
    decoys: the share of copies that also give a negative in the same voice, so that the voice
        and the room do not pass for the word.
    colour_db: the typical tilt of a copy's spectrum, as from another microphone.
    """

    tokens: Annotated[int, Meta(ge=0, le=100_000)] = 600
    augmentation: Augmentation = Augmentation(
        copies=6, speed=0.3, reverberation=0.3, noise=0.5, snr_db=(8.0, 35.0)
    )
    in_speech: Share = 0.5
    decoys: Share = 0.5
    colour_db: NonNegative = 4.0


class SpotterSettings(Settings, frozen=True):
    """Of `hmm` and `dtw`, the one that `model` names applies.

    rounds: of mining false alarms and descending on them. 0 leaves the model as first fitted.
    mined: false alarms for each keyword in each round.
    folds: the parts into which clips and negative audio are cut, each held out in turn.
    wait_ms: how long a match must stay the best before it is reported.
    """

    model: str = "hmm"
    front_end: LiveFrontEnd = LiveFrontEnd()
    variation: Variation = Variation()
    hmm: KeywordHMMSettings = KeywordHMMSettings()
    dtw: KeywordDTWSettings = KeywordDTWSettings()
    mspe: MSPE = MSPE()
    descent: Descent = Descent(epochs=2, batch=256, step=0.2, schedule="constant")
    rounds: Whole = 4
    mined: Count = 400
    folds: Annotated[int, Meta(ge=2, le=20)] = 3
    wait_ms: Annotated[float, Meta(ge=0, le=10_000)] = 200.0

    def check(self) -> None:
        if self.model not in KINDS:
            raise SpeechMCEError(f'There is no model "{self.model}". {nearest(self.model, KINDS)}')
