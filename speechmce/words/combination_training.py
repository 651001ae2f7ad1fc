"""Adding the encoder to a recogniser.

The weights of the two systems, the confidence and its threshold are all fitted to the scores of
clips that neither system has seen, which come from cross-validation.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np

from speechmce.arrays import Bools, Floats, Ints
from speechmce.config import Settings, Share, plain
from speechmce.features import Augmentation, Extractor, extract, normalise
from speechmce.features.feature_set import NO_FOLD, FeatureSet, clip_tokens
from speechmce.features.reading import read_clip
from speechmce.io.clips import Clip
from speechmce.jobs import each, each_reporting_faults
from speechmce.sequences import Sequences
from speechmce.training.splits import contiguous_folds, speaker_folds
from speechmce.words.background import KINDS, SOURCES
from speechmce.words.combination import Combination, Decision, best_and_margins
from speechmce.words.recognizer import Recognizer
from speechmce.words.weighting import fit_weights, median_margins
from speechmce.words.whitened import WhitenedHMM
from speechmce.words.whitened_training import WhitenedSettings, train_whitened

logger = logging.getLogger(__name__)

_FOLDS = 4
_ENOUGH_HELD_OUT = 600  # Clips. Once so many have been held out, further folds are skipped.
# Our background is harder to reject than real speech and noise, so it counts for less than the
# words. The confidence then suits audio of which about half is words.
_BACKGROUND_WEIGHT = 0.2
# Held-out clips may share speakers with the rest, so a stricter threshold could lose new voices.
_HIGHEST_THRESHOLD = 0.5
_UNVALIDATED_SHARES = 0.2, 0.8  # Of the cepstra and the encoder, with one clip a label.


class RejectionSettings(Settings, frozen=True):
    """How a recogniser learns to say "none of these".

    sounds: how many background sounds to make.
    lost: the share of held-out words that the threshold may reject.
    """

    sounds: Annotated[int, msgspec.Meta(ge=4 * len(KINDS), le=100_000)] = 1600
    lost: Share = 0.025


def clip_folds(clips: Sequence[Clip]) -> Ints:
    """Each clip's fold: by speaker if the speakers are known, and else by runs of each label.

    A label that lies in a single fold is never held out, since nothing would be left to learn.
    """
    speakers, labels = [clip.speaker for clip in clips], np.array([clip.label for clip in clips])
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    by_run = np.zeros(len(clips), int)
    for own in members:
        by_run[own] = contiguous_folds(np.ones(len(own)), _FOLDS)
    by_speaker = speaker_folds(speakers, min(_FOLDS, len(set(speakers))))
    for folds in [by_run] if None in speakers else [by_speaker, by_run]:
        for own in members:
            if np.ptp(folds[own]) == 0:
                folds[own] = NO_FOLD
        if np.mean(folds != NO_FOLD) > 0.5:
            break
    return folds


def _background(
    clips: Sequence[Clip],
    folds: Ints,
    front_ends: Sequence[Extractor],
    augmentation: Augmentation,
    count: int,
    seed: int,
    jobs: int | None,
) -> tuple[list[Sequences], Ints, Ints]:
    """Sounds as each front end gives them, with their kinds and folds. Each draws on one fold."""
    labels, rate = np.array([clip.label for clip in clips]), front_ends[0].rate
    firsts = np.random.default_rng(seed).integers(len(clips), size=count)
    # Every kind must be left when any one fold is held out.
    firsts[: 2 * len(KINDS)] = np.repeat([folds.argmin(), folds.argmax()], len(KINDS))
    kinds = np.arange(count) % len(KINDS)
    # Each clip goes into many sounds, so it is read once. A long list is kept on disk.
    read = each_reporting_faults(lambda clip: read_clip(clip, front_ends[0])[:, None], clips, jobs)
    audio = Sequences.of(read)

    def make(number: int) -> list[Floats]:
        random, first = np.random.default_rng([seed, len(clips), number]), firsts[number]
        pool = folds == folds[first]
        others = pool & (labels != labels[first])
        drawn = random.choice(np.flatnonzero(others if others.any() else pool), SOURCES - 1)
        sources = [samples[:, 0] for samples in audio[np.append(first, drawn)]]
        sound = np.ascontiguousarray(KINDS[kinds[number]](sources, rate, random), np.float32)
        copy = int(random.integers(1 + augmentation.copies))
        sound = augmentation.apply(sound, rate, copy, random)
        sound = np.pad(sound, (0, max(0, *(own.window_length - len(sound) for own in front_ends))))
        return [extract(sound, rate, front_end) for front_end in front_ends]

    made = each_reporting_faults(make, range(count), jobs, "background")
    return [Sequences.of(own) for own in zip(*made, strict=True)], kinds, folds[firsts]


def _fit_decision(
    scores: tuple[Floats, Floats], targets: Ints, originals: Bools, lost: float | None
) -> Decision:
    """`lost` is None if the scores are of the training set itself, which cannot set a threshold."""
    from sklearn.linear_model import LogisticRegression

    labels = scores[0].shape[1]
    is_word = targets < labels
    paired = np.stack([own[is_word, :labels] for own in scores], axis=1)
    if lost is None:
        weights = _UNVALIDATED_SHARES / median_margins(paired)
    else:
        weights = fit_weights(paired, targets[is_word])
    best, margins = best_and_margins(weights, *scores)
    balance = _BACKGROUND_WEIGHT * is_word.sum() / max(1, np.sum(~is_word))
    # A pseudo-count of each outcome, in case all the others are right or all are wrong.
    right = np.append(best == targets, [False, True])
    counts = np.append(np.where(is_word, 1, balance), [1, 1])
    units = margins.std(axis=0) + 1e-9
    fitted = LogisticRegression().fit(np.pad(margins / units, [(0, 2), (0, 0)]), right, counts)
    decision = Decision(weights, fitted.coef_[0] / units, float(fitted.intercept_[0]), 0.0)
    if lost is None:
        return decision
    # On average, a share r / (n + 1) of new clips falls below the r-th lowest of n.
    threshold = np.quantile(decision(*scores)[1][originals], lost, method="weibull")
    return replace(decision, threshold=min(float(threshold), _HIGHEST_THRESHOLD))


def _record(
    decision: Decision, scores: tuple[Floats, Floats], targets: Ints, originals: Bools
) -> dict[str, Any]:
    """How each system did on the held-out clips, for the log and the model's history."""
    labels = scores[0].shape[1]
    words = [own[originals, :labels] for own in scores]
    best, confidences = decision(*scores)
    guesses = *(own.argmax(axis=1) for own in words), best[originals]
    errors = [round(100 * float(np.mean(own != targets[originals])), 2) for own in guesses]
    shares = decision.weights * median_margins(np.stack(words, axis=1))
    lost = 100 * float(np.mean(confidences[originals] < decision.threshold))
    logger.info(
        "On %d held-out clips: %.1f%% errors with cepstra, %.1f%% with the encoder and %.1f%% with "
        "both. --reject would lose %.1f%% of them.", originals.sum(), *errors, lost,
    )  # fmt: skip
    return {
        "clips": int(originals.sum()),
        "error_percent": dict(zip(["cepstra", "encoder", "both"], errors, strict=True)),
        "encoder_share": round(float(shares[1] / shares.sum()), 3),
        "lost_percent": round(lost, 2),
    }


def add_encoder(
    recognizer: Recognizer,
    features: FeatureSet,
    train_cepstral: Callable[[FeatureSet], Recognizer],
    encoder: Extractor,
    augmentation: Augmentation,
    settings: WhitenedSettings,
    rejection: RejectionSettings,
    *,
    seed: int = 0,
    jobs: int | None = None,
) -> Recognizer:
    """`recognizer` was trained on `features`, and `train_cepstral` trains its like on a part.

    If it already has a combination, that goes on training by MCE and keeps its decision.
    """
    clips, labels = features.clips, len(recognizer.labels)
    by_clip = clip_folds(clips)
    (cepstra, sounds), kinds, sound_folds = _background(
        clips, by_clip, [features.front_end, encoder], augmentation, rejection.sounds, seed, jobs
    )
    # With the same seed, these are the same copies as in `features`.
    words = (token.frames for token in clip_tokens(clips, encoder, augmentation, seed, jobs))
    encoded = Sequences.of(chain(words, sounds))
    numbers = {label: number for number, label in enumerate(recognizer.labels)}
    targets = np.append([numbers[clip.label] for clip in features.token_clips()], labels + kinds)
    folds = np.append(by_clip[features.sources], sound_folds)
    if old := recognizer.combination:
        model = train_whitened(encoded, targets, labels, settings, start=old.model, seed=seed)
        return replace(recognizer, combination=replace(old, model=model))

    def cepstral_scores(cepstral: Recognizer, tested: Bools) -> Floats:
        of_words, background = np.split(tested, [len(features.tokens)])
        parts = [features[of_words].normalised(cepstral.moments)]
        if background.any():
            parts.append(normalise(cepstra[background], cepstral.front_end, prior=cepstral.moments))
        return np.concatenate([cepstral.model.scores(part) for part in parts])

    def fit_encoder(seen: Bools) -> WhitenedHMM:
        return train_whitened(encoded[seen], targets[seen], labels, settings, seed=seed)

    def encoder_fold(fold: int) -> Floats:
        return fit_encoder(folds != fold).scores(encoded[folds == fold])

    def cepstral_fold(fold: int) -> Floats:
        return cepstral_scores(train_cepstral(features.of_clips(by_clip != fold)), folds == fold)

    names, sizes = np.unique(by_clip[by_clip != NO_FOLD], return_counts=True)
    held_out = names[sizes.cumsum() - sizes < _ENOUGH_HELD_OUT].tolist()
    everything = np.ones(len(folds), bool)
    # The longest jobs go first, so that the cores finish together.
    runs: list[Callable[[], Any]] = [partial(fit_encoder, everything)]
    runs += [partial(run, fold) for run in (encoder_fold, cepstral_fold) for fold in held_out]
    # By number, since a cluster is sent the function once and each item anew.
    model, *found = each(lambda number: runs[number](), range(len(runs)), jobs, "folds")
    if held_out:
        order = np.concatenate([np.flatnonzero(folds == fold) for fold in held_out])
        scores = np.concatenate(found[len(held_out) :]), np.concatenate(found[: len(held_out)])
    else:
        order = np.arange(len(folds))
        scores = cepstral_scores(recognizer, everything), model.scores(encoded)
    originals = np.append(features.copies == 0, np.zeros(len(kinds), bool))[order]
    outcomes = scores, targets[order], originals
    decision = _fit_decision(*outcomes, rejection.lost if held_out else None)
    record = {"encoder": plain(settings), "rejection": plain(rejection)}
    record |= {"cross_validation": _record(decision, *outcomes)} if held_out else {}
    combination = Combination(encoder, model, decision)
    return replace(recognizer, combination=combination, history=recognizer.history | record)
