"""Training from recordings and their transcripts with nothing to set."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from speechmce.config import Settings, overridden, refuse_changed, with_recorded
from speechmce.decoding.acoustics import UnitSettings
from speechmce.decoding.string_mce import StringMCE
from speechmce.decoding.training import fit_and_validate, refine_strings, validation_clips
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import raise_together
from speechmce.features import Augmentation, Extractor, FrontEnd
from speechmce.features.feature_set import FeatureSet
from speechmce.features.precomputed import precomputed_front_end
from speechmce.features.quality import training_rate
from speechmce.io.arpa import read_arpa
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip, Data
from speechmce.io.datasets import read_utterances
from speechmce.io.lexicon import LexiconPaths, read_lexicon
from speechmce.io.paths import PathLike

logger = logging.getLogger(__name__)

# A flat start cannot find its way through a longer recording.
LONGEST_UTTERANCE = 120.0  # Seconds.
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


def train_strings(
    data: Data,
    *,
    front_end: Extractor | None = None,
    lexicon: LexiconPaths | None = None,
    lm: PathLike | None = None,
    init: Transcriber | PathLike | None = None,
    settings: Iterable[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Transcriber:
    """Train on a data set with transcripts, or on `Clip`s that are labelled with their words.

    front_end: your own, in place of mel cepstra.
    lexicon: a file of pronunciations, or several. Without one, words are the units.
    lm: a unigram or bigram ARPA model. Without one, any word may follow any other.
    init: a transcriber to go on training by MCE, in place of a flat start.
    settings: changes to the chosen `StringSettings`, such as "units.gaussians=8".
    """
    clips = read_utterances(data)
    start = init if isinstance(init, Transcriber | None) else Transcriber.load(init)
    usual = choose_settings(clips)
    if start is not None:
        usual = usual.replace(front_end=start.front_end)
        usual = with_recorded(usual, "units", start.history.get("baseline"))
    chosen = overridden(usual.replace(front_end=front_end or usual.front_end), settings)
    words = None if lexicon is None else read_lexicon(lexicon)
    language = None if lm is None else read_arpa(Path(lm))
    if start is not None:
        reason = "only a new model can have another front end or other units"
        refuse_changed(usual, chosen, ["front_end", "units"], reason)
        start = start.using(lexicon, lm)
        raise_together(start.vocabulary.missing_words(clips))
    else:
        vocabulary = Vocabulary.for_transcripts(words, clips)
        raise_together(vocabulary.missing_words(clips))
        vocabulary.check_language(language or vocabulary.word_loop(clips), lm or "The data")

    logger.info("Training on %d recordings.", len(clips))
    features = FeatureSet.extract(
        clips,
        chosen.front_end,
        chosen.augmentation,
        seed=seed,
        jobs=jobs,
        longest=LONGEST_UTTERANCE,
    )
    held_out = validation_clips(features, seed)
    if start is None:
        start, validation = fit_and_validate(
            features, held_out, words, language, chosen.units, jobs
        )
    else:
        validation = start if held_out.any() else None
    return refine_strings(start, validation, features, held_out, chosen.mce, seed, jobs)
