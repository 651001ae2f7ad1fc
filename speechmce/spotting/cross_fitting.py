"""Thresholds from unseen audio, by rehearsing the training without each fold in turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Bools, Floats
from speechmce.errors import SpeechMCEError
from speechmce.jobs import each
from speechmce.spotting import training
from speechmce.spotting.calibration import KEPT_PEAKS, LEAST_PEAKS, Calibration
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.material import EVERY_FOLD, NO_KEYWORD, Material
from speechmce.spotting.mspe import Blocks
from speechmce.spotting.settings import SpotterSettings

# A score that other audio reaches this often is ordinary. Enough peaks do so to measure it well.
_ORDINARY_AN_HOUR, _STEADY_COUNT = 100, 20
# Where plain audio gives this many false alarms, its copies may give so many times more.
_GUARDED_COUNT, _VARIED_ALLOWANCE = 4, 2


class Trained(NamedTuple):
    """`odd_clips` numbers the clips that a model of the others took for ordinary speech."""

    keywords: Keywords
    calibrations: list[Calibration]
    odd_clips: list[int]


def _peaks(
    model: Keywords, material: Material, chosen: Bools, settings: SpotterSettings
) -> list[Calibration]:
    """Each keyword's highest false alarms in the chosen tokens."""
    found = training.false_alarms(model, material, chosen, settings, KEPT_PEAKS)
    hours = material.lengths * chosen * settings.front_end.frame_seconds / 3600
    return [
        Calibration.of(np.array([score for score, _ in own]), hours[material.keywords != k].sum())
        for k, own in enumerate(found)
    ]


def _enough(peaks: Calibration) -> Calibration:
    if len(peaks.false_alarms) < LEAST_PEAKS:
        raise SpeechMCEError(
            "The negative audio is too short to set a threshold for keywords of this length. "
            "Pass more speech without the keywords as --negatives."
        )
    return peaks


def _on_final_scale(
    final: Calibration, seen: Sequence[Calibration], unseen: Sequence[Calibration]
) -> tuple[Calibration, Floats]:
    """The rehearsals' peaks in unseen audio, pooled, and how far each rehearsal's were moved.

    Each model has its own offset, which shows in what it scores on its own training audio.
    """
    hours = _enough(final).hours
    rate = float(np.clip(_ORDINARY_AN_HOUR * hours, _STEADY_COUNT, KEPT_PEAKS / 2)) / hours
    shifts = final.threshold(rate) - np.array([_enough(own).threshold(rate) for own in seen])
    peaks = np.concatenate([own.false_alarms + s for own, s in zip(unseen, shifts, strict=True)])
    return _enough(Calibration.of(peaks, sum(own.hours for own in unseen))), shifts


def _guard(plain: Calibration, varied: Calibration) -> float:
    """How far to raise a threshold, if noisy and echoing copies of the negatives fire far more.

    A model of few clips can reject clean speech firmly, and still take any blur for its word.
    """
    rate = _GUARDED_COUNT / plain.hours
    return varied.threshold(_VARIED_ALLOWANCE * rate) - plain.threshold(rate)


def _held_out_scores(rehearsals: Sequence[Keywords], material: Material, clips: Bools) -> Floats:
    scores = np.zeros(len(clips))
    for fold, model in enumerate(rehearsals):
        own = clips & (material.folds == fold)
        blocks = Blocks(material.read(own), material.keywords[own])
        scores[own] = training.best_scores(model, blocks)
    return scores


def train_keywords(
    material: Material,
    settings: SpotterSettings,
    *,
    start: Keywords | None = None,
    least_rises: Floats | float = 0.0,
    seed: int = 0,
    jobs: int | None = None,
) -> Trained:
    """Train on everything, and rehearse that without each fold to see how it does when unseen.

    `least_rises` is how far the thresholds must lie above what the plain negatives call for.
    """
    folds = settings.folds
    parts = [np.ones_like(material.varied), *(material.folds != fold for fold in range(folds))]

    def train(seen: Bools) -> Keywords:
        first = start or training.fit_start(material, seen, settings, seed)
        return training.train_on(first, material, seen, settings, seed)

    models = list(each(train, parts, jobs, "training"))

    def calibrate(audio: Bools) -> list[tuple[Calibration, Floats]]:
        seen = [(model, audio & part) for model, part in zip(models, parts, strict=True)]
        unseen = [(model, audio & ~part) for model, part in zip(models, parts, strict=True)][1:]
        found = each(lambda on: _peaks(on[0], material, on[1], settings), seen + unseen, jobs)
        return [
            _on_final_scale(final, rest[:folds], rest[folds:])
            for final, *rest in zip(*found, strict=True)
        ]

    clips = (material.keywords != NO_KEYWORD) & ~material.varied
    scores, calibrations, odd_clips = _held_out_scores(models[1:], material, clips), [], []
    for keyword, (tried, shifts) in enumerate(calibrate(~material.varied)):
        own = clips & (material.keywords == keyword)
        held_out = scores[own] + shifts[material.folds[own]]
        if np.median(held_out) > (ordinary := tried.threshold(_ORDINARY_AN_HOUR)):
            odd_clips += material.sources[own][held_out < ordinary].tolist()
        calibrations.append(replace(tried, clips=held_out))
    rises = np.maximum(np.zeros(len(calibrations)), least_rises)
    if (copies := material.varied & (material.sources < 0) & (material.folds != EVERY_FOLD)).any():
        pairs = zip(calibrations, calibrate(copies), strict=True)
        rises = np.maximum(rises, [_guard(plain, varied) for plain, (varied, _) in pairs])
    raised = [own.raised(rise) for own, rise in zip(calibrations, rises, strict=True)]
    return Trained(models[0], raised, odd_clips)


def flattery(
    start: Keywords,
    earlier: Sequence[Calibration],
    material: Material,
    settings: SpotterSettings,
    budget: float,
) -> Floats:
    """How far below its `earlier` thresholds this audio would set those of `start`.

    `start` may have been trained on these negatives, and then so has every rehearsal.
    """
    pairs = zip(earlier, _peaks(start, material, ~material.varied, settings), strict=True)
    return np.array(
        [then.threshold(budget) - _enough(now).threshold(budget) for then, now in pairs]
    )
