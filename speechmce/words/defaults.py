"""Training from a folder of clips with nothing to set: the settings follow from the data."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from speechmce.config import (
    Settings,
    nearest,
    other_kinds,
    overridden,
    refuse_changed,
    with_recorded,
)
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features import Augmentation, FrontEnd, extract
from speechmce.features.clip_features import ClipFeatures
from speechmce.features.given import given_front_end
from speechmce.features.quality import training_rate
from speechmce.features.reading import read_clip
from speechmce.features.unused import unused_augmentation
from speechmce.io.clips import Clip, Data
from speechmce.io.datasets import read_clips
from speechmce.io.lexicon import LexiconPaths, lexicon_files, read_lexicon
from speechmce.io.paths import PathLike
from speechmce.mce import MCE, Descent
from speechmce.models import DTWSettings, HMMSettings, PBMECSettings
from speechmce.models.kinds import kind_of
from speechmce.models.pbmec_training import OWN_PHONEMES
from speechmce.words.pronunciations import pronunciations_of
from speechmce.words.recognizer import Recognizer
from speechmce.words.splits import hold_out
from speechmce.words.training import fit_baseline, refine, rehearse_and_refine

logger = logging.getLogger(__name__)

_MODELS = "dtw", "hmm", "pbmec"
_TOKENS_A_LABEL = 600  # Augmentation aims for this many.
_FRAMES_A_STATE = 2.2
_FRAMES_A_PART = 3.0
_MEASURED_CLIPS = 60


class WordSettings(Settings, frozen=True):
    """All that `train` chooses. Of `hmm`, `dtw` and `pbmec`, the chosen model's applies."""

    front_end: FrontEnd
    augmentation: Augmentation
    hmm: HMMSettings
    dtw: DTWSettings
    pbmec: PBMECSettings
    mce: MCE
    descent: Descent

    def unused(self) -> dict[str, str]:
        return super().unused() | unused_augmentation(self.front_end, "augmentation")


def _word_frames(clips: Sequence[Clip], front_end: FrontEnd) -> float:
    """The typical length of a word, without the silence around it."""
    tight, lengths = front_end.replace(trim_margin_ms=0), []
    for clip in clips[:: max(1, len(clips) // _MEASURED_CLIPS)]:
        try:
            lengths.append(len(extract(read_clip(clip, tight), tight.rate, tight)))
        except SpeechMCEError:
            continue  # Extraction will name every faulty clip at once.
    return float(np.median(lengths or [0]))


def choose_settings(clips: Sequence[Clip], model: str = "hmm") -> WordSettings:
    """What worked best on words, letters and vowels, from 3 clips a label to hundreds."""
    per_label = float(np.median(list(Counter(clip.label for clip in clips).values())))
    # A band that only some clips have would give their labels away.
    rate = training_rate(clips)
    front_end = given_front_end(clips[0].path) or FrontEnd(
        rate=rate,
        trim=True,
        # An HMM has states for the background. For the others, clips are cut closer.
        trim_margin_ms=100 if model == "hmm" else 30,
        level=True,
        floor=1e6,  # About a quiet room, so that quieter ones and digital silence look alike.
        normalise="global",  # The mean of one short word is much of what tells it from the next.
    )
    augmentation = Augmentation(
        copies=2 * int(np.clip(_TOKENS_A_LABEL / per_label / 2, 2, 20)),
        speed=0.25 if per_label < 30 else 0.15,  # Few clips need to stand in for more voices.
        reverberation=0.1,
        noise=0.5,
        snr_db=(20, 55),
        padding_ms=200,
        clipping=0.25,
        telephone=0.15,
    )
    size = int(np.searchsorted([20, 150, 600], per_label, side="right"))
    frames = _word_frames(clips, front_end)
    hmm = HMMSettings(
        states=int(np.clip(frames / _FRAMES_A_STATE, 4, 32)),
        gaussians=2**size,
        background=True,
        smoothing=300,
    )
    dtw = DTWSettings(templates=1 + size, zeta=8)
    parts = int(np.clip(frames / _FRAMES_A_PART / OWN_PHONEMES, 2, 8))
    pbmec = PBMECSettings(parts=parts, prototypes=3 + size)
    return WordSettings(front_end, augmentation, hmm, dtw, pbmec, MCE(), Descent())


def _pronounced(
    settings: PBMECSettings, labels: Sequence[str], paths: LexiconPaths
) -> PBMECSettings:
    spelled = pronunciations_of(labels, read_lexicon(paths))
    lexicon = " with ".join(map(str, lexicon_files(paths)))
    raise_together([
        SpeechMCEError(f'{lexicon} has no word "{label}". Add a line with it and its phones.')
        for label, known in spelled.items()
        if not known
    ])  # fmt: skip
    first_labels: dict[frozenset[str], str] = {}
    for label, known in spelled.items():
        if (twin := first_labels.setdefault(frozenset(known), label)) != label:
            raise SpeechMCEError(
                f'{lexicon}: "{twin}" and "{label}" have the same phones, so they could never be '
                "told apart. Merge the labels, or give one of them a phone of its own."
            )
    return PBMECSettings(tuple(spelled.values()), prototypes=settings.prototypes)


def train(
    data: Data,
    *,
    model: str | None = None,
    lexicon: LexiconPaths | None = None,
    init: Recognizer | PathLike | None = None,
    settings: Iterable[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Recognizer:
    """Train a recogniser on a folder with one sub-folder of clips for each label, or on `Clip`s.

    model: "hmm" (the default), "dtw" or "pbmec".
    lexicon: for "pbmec", a file of the labels' pronunciations, whose phones they then share.
    init: a recogniser to go on training by MCE, in place of a new baseline.
    settings: changes to the chosen `WordSettings`, such as "hmm.states=8".
    """
    if model is not None and model not in _MODELS:
        raise SpeechMCEError(f'There is no model "{model}" for clips. {nearest(model, _MODELS)}')
    if lexicon is not None and (model != "pbmec" or init is not None):
        raise SpeechMCEError(
            "On labelled clips, only a new PBMEC model uses a lexicon. "
            "Train with --model pbmec and no --init, or leave the lexicon out."
        )
    clips = read_clips(data)
    labels = sorted({clip.label for clip in clips})
    if len(labels) < 2:
        raise SpeechMCEError(
            f'{clips[0].path.parent}: "{labels[0]}" is the only label, and a recogniser chooses '
            "between at least two. Add a sub-folder of clips for another."
        )
    start = init if isinstance(init, Recognizer | None) else Recognizer.load(init)
    kind = kind_of(start.model) if start else model or "hmm"
    chosen = choose_settings(clips, kind)
    if lexicon is not None:
        chosen = chosen.replace(pbmec=_pronounced(chosen.pbmec, labels, lexicon))
    if start:
        start.check_labels(clips)
        chosen = chosen.replace(front_end=start.front_end)
        if kind in _MODELS:
            chosen = with_recorded(chosen, kind, start.history.get("baseline"))
    usual, chosen = chosen, overridden(chosen, settings, unused=other_kinds(kind, _MODELS))
    if start:
        reason = "only a new model can have another front end or shape"
        refuse_changed(usual, chosen, ["front_end", kind], reason)
    if start and model not in (None, kind):
        raise SpeechMCEError(
            f"Training goes on with the initial model's kind ({kind}). "
            "To change it, train a new model."
        )

    logger.info("Training on %d clips of %d labels.", len(clips), len(labels))
    features = ClipFeatures.extract(
        clips, chosen.front_end, chosen.augmentation, seed=seed, jobs=jobs
    )
    held_out, rules = hold_out(clips, np.ones(len(clips), bool), seed), (chosen.mce, chosen.descent)

    def baseline(seen: ClipFeatures) -> Recognizer:
        return start or fit_baseline(seen, getattr(chosen, kind), seed)

    if held_out.any():
        refined, rehearsal = rehearse_and_refine(baseline, features, held_out, *rules, seed, jobs)
        logger.info(
            "On %d held-out clips: %.1f%% errors before MCE, %.1f%% after %d epochs.",
            held_out.sum(),
            100 * rehearsal.validation_errors[0],
            100 * rehearsal.validation_errors[rehearsal.chosen],
            rehearsal.chosen,
        )
    else:
        refined = refine(baseline(features), features, *rules, seed=seed)
    return replace(refined, history=refined.history | {"seed": seed})
