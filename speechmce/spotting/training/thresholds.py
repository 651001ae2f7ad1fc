"""Thresholds from unseen audio, by cross-validation: training without each fold in turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.feature_set import NO_CLASS, NO_FOLD, FeatureSet
from speechmce.io.clips import Clip
from speechmce.jobs import each
from speechmce.spotting.calibration import KEPT_PEAKS, Calibration, enough_peaks
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.mspe import Blocks
from speechmce.spotting.training import words
from speechmce.spotting.training.mining import mine
from speechmce.spotting.training.screening import Occurrence, screen_negatives
from speechmce.spotting.training.settings import SpotterSettings
from speechmce.spotting.training.word_data import is_background

# A score that other audio reaches this often is ordinary. Enough peaks do so to measure it well.
_ORDINARY_AN_HOUR, _STEADY_COUNT = 100, 20
# Where plain audio gives this many false alarms, its copies may give so many times more.
_GUARDED_COUNT, _COPIES_ALLOWANCE = 4, 2


class Trained(NamedTuple):
    """outliers: the clips that a model of the others took for ordinary speech.

    occurrences: where the negative audio seems to hold a keyword, and so was not used.
    """

    keywords: Keywords
    calibrations: list[Calibration]
    outliers: list[Clip]
    occurrences: list[Occurrence]


def _peaks(model: Keywords, features: FeatureSet, settings: SpotterSettings) -> list[Calibration]:
    """Each keyword's highest false alarms, and the hours of audio without it."""
    found = mine(model, features, features.front_end.frames_in(settings.wait_ms), most=KEPT_PEAKS)
    hours = (features[features.targets != keyword].hours() for keyword in range(model.count))
    return list(map(Calibration.of, (mined.false_alarms for mined in found), hours))


def _on_final_scale(
    final: Calibration, seen: Sequence[Calibration], unseen: Sequence[Calibration]
) -> tuple[Calibration, Floats]:
    """The folds' peaks in unseen audio, pooled, and how far each fold's were moved.

    Each model has its own offset, which shows in its peaks on its own training audio: `final` for
    the final model, and `seen` for each fold's. `unseen` has each fold's on its held-out audio.
    """
    for calibration in final, *seen:
        enough_peaks(calibration.false_alarms)
    hours = final.hours
    rate = float(np.clip(_ORDINARY_AN_HOUR * hours, _STEADY_COUNT, KEPT_PEAKS / 2)) / hours
    shifts = final.threshold(rate) - np.array([fold.threshold(rate) for fold in seen])
    peaks = np.concatenate([fold.false_alarms + s for fold, s in zip(unseen, shifts, strict=True)])
    return Calibration.of(enough_peaks(peaks), sum(fold.hours for fold in unseen)), shifts


def _calibrate(
    models: Sequence[Keywords], audio: FeatureSet, settings: SpotterSettings, jobs: int | None
) -> list[tuple[Calibration, Floats]]:
    """`_on_final_scale` for each keyword. `models` has the final one, and then each fold's."""
    pairs = list(zip(models, [None, *range(settings.folds)], strict=True))
    seen = [(model, audio[audio.folds != fold]) for model, fold in pairs]
    unseen = [(model, audio[audio.folds == fold]) for model, fold in pairs[1:]]
    found = each(lambda trial: _peaks(*trial, settings), seen + unseen, jobs, local=True)
    return [
        _on_final_scale(final, rest[: settings.folds], rest[settings.folds :])
        for final, *rest in zip(*found, strict=True)
    ]


def _noise_guard(plain: Calibration, augmented: Calibration) -> float:
    """How far to raise a threshold, if noisy and echoing copies of the negatives fire far more.

    A model of few clips can reject clean speech firmly, and still take any blur for its word.
    """
    rate = _GUARDED_COUNT / plain.hours
    return augmented.threshold(_COPIES_ALLOWANCE * rate) - plain.threshold(rate)


def train_keywords(
    features: FeatureSet,
    settings: SpotterSettings,
    *,
    start: Keywords | None = None,
    least_rises: Floats | float = 0.0,
    seed: int = 0,
    jobs: int | None = None,
) -> Trained:
    """Train on everything, and again without each fold to see how that does on unseen audio.

    `least_rises` is how far the thresholds must lie above what the plain negatives call for.
    """
    left_out = [None, *range(settings.folds)]  # The final model is the first.

    def fit_starts(data: FeatureSet) -> list[Keywords]:
        def fit(fold: int | None) -> Keywords:
            return start or words.fit_start(data[data.folds != fold], settings, seed)

        return list(each(fit, left_out, jobs, "starting"))

    features, starts, occurrences = screen_negatives(features, fit_starts, settings, jobs)
    clips = features[(features.targets != NO_CLASS) & (features.copies == 0)]

    def train(number: int) -> Keywords:
        seen = features[features.folds != left_out[number]]
        return words.train_mspe(starts[number], seen, np.bincount(clips.targets), settings, seed)

    models = list(each(train, range(len(left_out)), jobs, "training"))
    scores, calibrations, outliers = np.zeros(len(clips.folds)), [], []
    for fold, model in enumerate(models[1:]):
        blocks = Blocks(clips.tokens, clips.targets)[clips.folds == fold]
        scores[clips.folds == fold] = words.best_scores(model, blocks)
    for keyword, (pooled, shifts) in enumerate(
        _calibrate(models, features.originals(), settings, jobs)
    ):
        its = clips.targets == keyword
        held_out = scores[its] + shifts[clips.folds[its]]
        if np.median(held_out) > (ordinary := pooled.threshold(_ORDINARY_AN_HOUR)):
            outliers += clips[its][held_out < ordinary].token_clips()
        calibrations.append(replace(pooled, clips=held_out))
    rises = np.maximum(np.zeros(len(calibrations)), least_rises)
    if (
        copies := is_background(features) & (features.copies > 0) & (features.folds != NO_FOLD)
    ).any():
        pairs = zip(calibrations, _calibrate(models, features[copies], settings, jobs), strict=True)
        rises = np.maximum(rises, [_noise_guard(plain, noisy) for plain, (noisy, _) in pairs])
    raised = list(map(Calibration.raised, calibrations, rises))
    return Trained(models[0], raised, outliers, occurrences)


def optimism_bias(
    start: Keywords,
    earlier: Sequence[Calibration],
    features: FeatureSet,
    settings: SpotterSettings,
    budget: float,
    jobs: int | None,
) -> Floats:
    """How far below its `earlier` thresholds this audio would set those of `start`.

    `start` may have been trained on these negatives, and then so has the model of every fold.
    """
    now = _calibrate([start] * (1 + settings.folds), features.originals(), settings, jobs)
    pairs = zip(earlier, now, strict=True)
    return np.array([then.threshold(budget) - own.threshold(budget) for then, (own, _) in pairs])
