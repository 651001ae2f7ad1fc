"""The settings of training on transcripts, and those that suit some data."""

from collections.abc import Sequence

from speechmce.config import Settings
from speechmce.decoding.acoustics import UnitSettings
from speechmce.decoding.string_mce import StringMCE
from speechmce.features import Augmentation, Extractor, FrontEnd
from speechmce.features.precomputed import precomputed_front_end
from speechmce.features.quality import training_rate
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip

_AMPLE_SECONDS = 3 * 3600


class StringSettings(Settings, frozen=True):
    """All that `train_strings` chooses."""

    front_end: Extractor = FrontEnd(normalise="speaker")
    augmentation: Augmentation = Augmentation(copies=2)
    units: UnitSettings = UnitSettings()
    mce: StringMCE = StringMCE()

    def unused(self) -> dict[str, str]:
        return super().unused() | Augmentation.unused_by(self.front_end, "augmentation")


def choose_settings(clips: Sequence[Clip]) -> StringSettings:
    chosen, sizes = StringSettings(), audio_sizes(clip.path for clip in clips)
    rate = training_rate(clips, by_label=False)
    chosen = chosen.replace(front_end=chosen.front_end.replace(rate=rate))
    if given := precomputed_front_end(clips[0].path):
        chosen = chosen.replace(front_end=given, augmentation=Augmentation())
    if sum(clip.seconds(sizes[clip.path]) for clip in clips) > _AMPLE_SECONDS:
        chosen = chosen.replace(augmentation=Augmentation(), units=UnitSettings(gaussians=8))
    return chosen
