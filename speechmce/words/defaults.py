"""Training from a folder of clips with nothing to set: the settings follow from the data."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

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
from speechmce.io.lexicon import LexiconPaths, read_lexicon
from speechmce.io.paths import PathLike, holds_features, path_list
from speechmce.jobs import each
from speechmce.mce import MCE, Descent
from speechmce.models import DTWSettings, HMMSettings, PBMECSettings
from speechmce.models.pbmec_training import OWN_PHONEMES
from speechmce.words.combination_training import RejectionSettings, add_encoder
from speechmce.words.pronunciations import pronunciations_of
from speechmce.words.recognizer import Recognizer
from speechmce.words.training import fit_baseline, refine, validation_clips
from speechmce.words.whitened_training import WhitenedSettings

logger = logging.getLogger(__name__)

_MODELS = "dtw", "hmm", "pbmec"
_FRONT_ENDS = "encoder", "mfcc"
_TOKENS_A_LABEL = 600  # Augmentation aims for this many.
_FRAMES_A_STATE = 2.2
_MS_AN_ENCODER_STATE = 65
_FRAMES_A_PART = 3.0
_MEASURED_CLIPS = 60
_SET_ONCE = (
    "encoder.states",
    "encoder.background",
    "encoder.ridge",
    "encoder.clip_weight",
    "rejection.lost",
)


class WordSettings(Settings, frozen=True):
    """All that `train` chooses. Of `hmm`, `dtw` and `pbmec`, the chosen model's applies.

    `encoder` and `rejection` apply when the encoder is combined with that model.
    """

    front_end: Extractor
    augmentation: Augmentation
    hmm: HMMSettings
    dtw: DTWSettings
    pbmec: PBMECSettings
    mce: MCE
    descent: Descent
    encoder: WhitenedSettings
    rejection: RejectionSettings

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
    states = int(np.clip(frames * front_end.shift_ms / _MS_AN_ENCODER_STATE, 4, 24))
    sounds = int(np.clip(len(clips) * (1 + augmentation.copies) / 2, 480, 4800))
    return WordSettings(
        front_end, augmentation, hmm, dtw, pbmec, MCE(), Descent(prune=0.02),
        WhitenedSettings(states), RejectionSettings(sounds),
    )  # fmt: skip


def _pronounced(
    settings: PBMECSettings, labels: Sequence[str], paths: LexiconPaths
) -> PBMECSettings:
    spelled = pronunciations_of(labels, read_lexicon(paths))
    lexicon = " with ".join(map(str, path_list(paths)))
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


def _uses_encoder(
    front_end: Extractor | str | None, model: str | None, start: Recognizer | None, path: Path
) -> bool:
    """By default the encoder joins the default model of audio, and no model that was asked for."""
    if isinstance(front_end, str) and front_end not in _FRONT_ENDS:
        cure = nearest(front_end, _FRONT_ENDS)
        raise SpeechMCEError(f'There is no front end "{front_end}". {cure}')
    if start:
        name = "encoder" if start.combination else "mfcc"
        if front_end not in (None, name, start.front_end):
            raise SpeechMCEError("A model that goes on training keeps its front end. Leave it out.")
        return name == "encoder"
    if holds_features(path):
        if isinstance(front_end, str):
            raise SpeechMCEError(
                f"{path} holds precomputed features, so --front-end does not apply. Leave it out."
            )
        return False
    return front_end == "encoder" or (front_end is None and model in (None, "hmm"))


def _train_cepstral(
    features: FeatureSet,
    chosen: WordSettings,
    kind: str,
    start: Recognizer | None,
    seed: int,
    jobs: int | None,
) -> Recognizer:
    held_out = validation_clips(features, seed)

    def fit(seen: FeatureSet) -> Recognizer:
        return start or fit_baseline(seen, getattr(chosen, kind), seed)

    parts = [features, features.of_clips(~held_out)] if held_out.any() else [features]
    baseline, *others = each(fit, parts, jobs)
    validation = others[0] if others else None
    refined = refine(
        baseline, validation, features, chosen.mce, chosen.descent, seed=seed, jobs=jobs
    )
    curves = refined.history["curves"]
    if errors := curves["validation_errors"]:
        logger.info(
            "On %d held-out clips, the %s model makes %.1f%% errors before MCE and %.1f%% after "
            "%d epochs.", held_out.sum(), kind, 100 * errors[0], 100 * errors[curves["chosen"]],
            curves["chosen"],
        )  # fmt: skip
    return replace(refined, history=refined.history | {"seed": seed})


def train(
    data: Data,
    *,
    model: str | None = None,
    front_end: Extractor | str | None = None,
    encoder: PathLike | None = None,
    lexicon: LexiconPaths | None = None,
    init: Recognizer | PathLike | None = None,
    settings: Iterable[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Recognizer:
    """Train a recogniser of single words.

    Args:
        data: A folder with one sub-folder of clips for each label, another layout, or `Clip`s.
        model: "hmm" (the default), "dtw" or "pbmec".
        front_end: "encoder" combines a pretrained encoder with cepstra, and gives a confidence.
            It is the default for HMMs of audio. "mfcc" uses cepstra alone, and needs no download.
            An `Extractor` is used alone.
        encoder: A Whisper model's name on the Hugging Face Hub, or its folder.
        lexicon: For "pbmec", a file of the labels' pronunciations, whose phones they then share.
        init: A recogniser to go on training by MCE, in place of a new baseline.
        settings: Changes to the chosen `WordSettings`, such as "hmm.states=8".
        seed: The same seed gives the same model.
        jobs: Cores to use. The default is all.

    Example:
        >>> train("clips", front_end="mfcc").recognize("query.wav")[0].label
        'SEVEN'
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
    combined = _uses_encoder(front_end, model, start, clips[0].path)
    if encoder is not None and (start or not combined):
        raise SpeechMCEError(
            "Only a new model with --front-end encoder takes --encoder. Leave it out."
        )
    own_front_end = None if isinstance(front_end, str) else front_end
    chosen = choose_settings(clips, kind, start.front_end if start else own_front_end)
    if lexicon is not None:
        chosen = chosen.replace(pbmec=_pronounced(chosen.pbmec, labels, lexicon))
    if start:
        clips = start.with_known_labels(clips)
        if kind in _MODELS:
            chosen = with_recorded(chosen, kind, start.history.get("baseline"))
    unused = other_kinds(kind, _MODELS)
    if not combined:
        unused |= dict.fromkeys(["encoder", "rejection"], "the model has no encoder")
    elif start:
        unused |= dict.fromkeys(_SET_ONCE, "only a new model can have another shape or threshold")
    usual, chosen = chosen, overridden(chosen, settings, unused=unused)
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
    if not combined:
        return _train_cepstral(features, chosen, kind, start, seed, jobs)
    if start and start.combination:
        clip_encoder = start.combination.front_end
    else:
        from speechmce.words.clip_encoder_graph import load_clip_encoder  # onnx is slow to import.

        trimmed = getattr(chosen.front_end, "trim", True)
        clip_encoder = load_clip_encoder(encoder).replace(rate=chosen.front_end.rate, trim=trimmed)
    recognizer = _train_cepstral(features, chosen, kind, start, seed, jobs)
    descent = chosen.descent.replace(epochs=recognizer.history["curves"]["chosen"])

    def train_fold(seen: FeatureSet) -> Recognizer:
        baseline = fit_baseline(seen, getattr(chosen, kind), seed)
        return refine(baseline, None, seen, chosen.mce, descent, seed=seed)

    return add_encoder(
        recognizer, features, train_fold, clip_encoder, chosen.augmentation, chosen.encoder,
        chosen.rejection, seed=seed, jobs=jobs,
    )  # fmt: skip
