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
from speechmce.features import Augmentation, Extractor, FrontEnd
from speechmce.features.feature_set import FeatureSet
from speechmce.features.precomputed import precomputed_front_end
from speechmce.features.quality import training_rate
from speechmce.features.reading import read_clip
from speechmce.features.signal import trim
from speechmce.io.clips import Clip, Data
from speechmce.io.datasets import read_clips
from speechmce.io.lexicon import LexiconPaths, lexicon_files, read_lexicon
from speechmce.io.paths import PathLike
from speechmce.jobs import each
from speechmce.mce import MCE, Descent
from speechmce.models import DTWSettings, HMMSettings, PBMECSettings
from speechmce.models.pbmec_training import OWN_PHONEMES
from speechmce.words.pronunciations import pronunciations_of
from speechmce.words.recognizer import Recognizer
from speechmce.words.training import fit_baseline, refine, validation_clips

logger = logging.getLogger(__name__)

_MODELS = "dtw", "hmm", "pbmec"
_TOKENS_A_LABEL = 600  # Augmentation aims for this many.
_FRAMES_A_STATE = 2.2
_FRAMES_A_PART = 3.0
_MEASURED_CLIPS = 60


class WordSettings(Settings, frozen=True):
    """All that `train` chooses. Of `hmm`, `dtw` and `pbmec`, the chosen model's applies."""

    front_end: Extractor
    augmentation: Augmentation
    hmm: HMMSettings
    dtw: DTWSettings
    pbmec: PBMECSettings
    mce: MCE
    descent: Descent

    def unused(self) -> dict[str, str]:
        return super().unused() | Augmentation.unused_by(self.front_end, "augmentation")


def _word_frames(clips: Sequence[Clip], front_end: Extractor) -> float:
    """The typical length of a word in frames, without the silence around it."""
    lengths = []
    for clip in clips[:: max(1, len(clips) // _MEASURED_CLIPS)]:
        try:
            signal = read_clip(clip, front_end)
            if front_end.takes_audio:
                signal = trim(signal, front_end.rate, front_end.window_ms / 1000)
            lengths.append(1 + (len(signal) - front_end.window_length) // front_end.shift)
        except SpeechMCEError:
            continue  # Extraction will name every faulty clip at once.
    return float(np.median(lengths or [0]))


def choose_settings(
    clips: Sequence[Clip], model: str = "hmm", front_end: Extractor | None = None
) -> WordSettings:
    """What worked best on words, letters and vowels, from 3 clips a label to hundreds."""
    per_label = float(np.median(list(Counter(clip.label for clip in clips).values())))
    front_end = (
        front_end
        or precomputed_front_end(clips[0].path)
        or FrontEnd(
            rate=training_rate(clips),
            trim=True,
            # An HMM has states for the background. For the others, clips are cut closer.
            trim_margin_ms=100 if model == "hmm" else 30,
            level=True,
            floor=1e6,  # A quiet room, so that quieter ones and digital silence look alike.
            normalise="global",  # One short word's mean is much of what tells it from the next.
        )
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
    return WordSettings(front_end, augmentation, hmm, dtw, pbmec, MCE(), Descent(prune=0.02))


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
    front_end: Extractor | None = None,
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
    kind = start.info()["kind"] if start else model or "hmm"
    if start and front_end not in (None, start.front_end):
        raise SpeechMCEError("A model that goes on training keeps its front end. Leave it out.")
    chosen = choose_settings(clips, kind, start.front_end if start else front_end)
    if lexicon is not None:
        chosen = chosen.replace(pbmec=_pronounced(chosen.pbmec, labels, lexicon))
    if start:
        clips = start.with_known_labels(clips)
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
    features = FeatureSet.extract(
        clips, chosen.front_end, chosen.augmentation, seed=seed, jobs=jobs
    )
    held_out = validation_clips(features, seed)

    def fit(seen: FeatureSet) -> Recognizer:
        return start or fit_baseline(seen, getattr(chosen, kind), seed)

    parts = [features, features.of_clips(~held_out)] if held_out.any() else [features]
    baseline, *others = each(fit, parts, jobs, local=True)
    validation = others[0] if others else None
    refined = refine(
        baseline, validation, features, chosen.mce, chosen.descent, seed=seed, jobs=jobs
    )
    curves = refined.history["curves"]
    if errors := curves["validation_errors"]:
        logger.info(
            "On %d held-out clips: %.1f%% errors before MCE, %.1f%% after %d epochs.",
            held_out.sum(), 100 * errors[0], 100 * errors[curves["chosen"]], curves["chosen"],
        )  # fmt: skip
    return replace(refined, history=refined.history | {"seed": seed})
