"""MSPE on mined false alarms, cross-fitted so that thresholds come from unseen negative audio."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from speechmce import mce
from speechmce.arrays import Bools, Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.jobs import each
from speechmce.sequences import Sequences
from speechmce.spotting.calibration import Calibration
from speechmce.spotting.keywords import Keywords, Peaks, Search
from speechmce.spotting.kinds import KINDS
from speechmce.spotting.material import MARGIN, NO_KEYWORD, Material
from speechmce.spotting.mspe import Blocks, BlockSpotter
from speechmce.spotting.settings import SpotterSettings

_SPEECH_FRAMES = 30_000
_LEAST_PEAKS = 4
_ODD_PEAK = 100  # A clip is odd if it scores what other audio does this many times an hour.


class Trained(NamedTuple):
    """`odd_clips` numbers the clips that a model of the others took for ordinary speech."""

    keywords: Keywords
    calibrations: list[Calibration]
    odd_clips: list[int]


def _false_alarms(
    keywords: Keywords, material: Material, chosen: Bools, settings: SpotterSettings
) -> Peaks:
    """Each keyword's peaks in the chosen tokens, but for those that touch the keyword itself."""
    tokens, wait = material.tokens, settings.front_end.frames_in(settings.wait_ms)
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    runs = []
    for first, last in edges:
        begin, end = tokens.starts[first], tokens.starts[last - 1] + tokens.lengths[last - 1]
        run = Search(keywords, wait).push(tokens.frames[begin:end], last=True)
        runs.append(run._replace(starts=run.starts + begin, stops=run.stops + begin))
    peaks = Peaks(*map(np.concatenate, zip(*runs, strict=True)))
    touched = np.searchsorted(tokens.starts, [peaks.starts, peaks.stops - 1], side="right") - 1
    false = (material.keywords[touched] != peaks.keywords).all(axis=0)
    return Peaks(*(column[false] for column in peaks))


def _highest(peaks: Peaks, keyword: int, count: int) -> Ints:
    own = np.flatnonzero(peaks.keywords == keyword)
    return own[np.argsort(-peaks.scores[own], kind="stable")[:count]]


def _examples(material: Material, positives: Bools, peaks: Peaks, mined: int) -> mce.Examples:
    """The keywords' tokens, and a block around each of the highest false alarms."""
    tokens, count = material.tokens, material.keywords.max() + 1
    worst = np.concatenate([_highest(peaks, keyword, mined) for keyword in range(count)])
    starts = np.maximum(peaks.starts[worst] - MARGIN // 2, 0)
    stops = np.minimum(peaks.stops[worst] + MARGIN // 2, len(tokens.frames))
    frames = Sequences(
        tokens.frames,
        np.concatenate([tokens.starts[positives], starts]),
        np.concatenate([tokens.lengths[positives], stops - starts]),
    )
    blocks = Blocks(frames, np.concatenate([material.keywords[positives], peaks.keywords[worst]]))
    return mce.Examples(blocks, np.repeat([1, 0], [positives.sum(), len(worst)]))


def _halfway(keywords: Keywords, data: mce.Examples, xi: float) -> Floats:
    """Thresholds to start from: between each keyword's median token and median false alarm."""
    scores = BlockSpotter(keywords, np.zeros(keywords.count), xi).scores(data.patterns)[:, 1]
    thresholds = []
    for keyword in range(keywords.count):
        sides = (scores[(data.patterns.keywords == keyword) & (data.targets == t)] for t in (0, 1))
        thresholds.append(np.mean([np.median(side) for side in sides if len(side)] or [0]))
    return np.array(thresholds)


def fit_start(material: Material, clips: Bools, settings: SpotterSettings, seed: int) -> Keywords:
    """The conventional model of the chosen tokens, before MSPE."""
    speech = material.sample(
        material.keywords == NO_KEYWORD, _SPEECH_FRAMES, np.random.default_rng(seed)
    )
    shape = getattr(settings, settings.model)
    return KINDS[settings.model].fit(material.words(clips), speech, shape)


def descend(
    keywords: Keywords,
    material: Material,
    positives: Bools,
    negatives: Bools,
    settings: SpotterSettings,
    seed: int,
) -> Keywords:
    """Rounds of MSPE, each on the false alarms that the model then makes in `negatives`."""
    model = None
    for done in range(settings.rounds):
        peaks = _false_alarms(keywords, material, negatives, settings)
        data = _examples(material, positives, peaks, settings.mined)
        xi = settings.mspe.xi
        model = model or BlockSpotter(keywords, _halfway(keywords, data, xi), xi)
        step = settings.descent.step * (1 - done / settings.rounds)
        descent = settings.descent.replace(step=step)
        model, _ = mce.train(model, data, settings.mspe, descent, seed=seed + done)
        keywords = model.keywords
    return keywords


def _calibrate(
    models: Sequence[Keywords],
    folds: Sequence[int],
    material: Material,
    settings: SpotterSettings,
    budget: float,
) -> list[Calibration]:
    """From the peaks of each model in the unchanged audio of the fold that it did not see."""
    unseen = [(material.folds == fold) & ~material.varied for fold in folds]
    found = [
        _false_alarms(m, material, own, settings) for m, own in zip(models, unseen, strict=True)
    ]
    calibrations = []
    for keyword in range(models[0].count):
        scores = np.concatenate([peaks.scores[peaks.keywords == keyword] for peaks in found])
        if len(scores) < _LEAST_PEAKS:
            raise SpeechMCEError(
                "The negative audio is too short to set a threshold for keywords of this length. "
                "Pass more speech without the keywords as --negatives."
            )
        frames = material.tokens.lengths[np.any(unseen, axis=0) & (material.keywords != keyword)]
        hours = float(frames.sum()) * settings.front_end.frame_seconds / 3600
        calibrations.append(Calibration.of(scores, hours, budget))
    return calibrations


def _average(models: Sequence[Keywords]) -> Keywords:
    values = [model.parameters() for model in models]
    return models[0].with_parameters({
        name: np.mean([own[name] for own in values], axis=0) for name in values[0]
    })  # fmt: skip


def train_keywords(
    material: Material,
    settings: SpotterSettings,
    budget: float,
    *,
    start: Keywords | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Trained:
    """Train from one start once for each fold of the negatives, held out, and average the models.

    Their peaks in the held-out folds set the thresholds. Rehearsals, which also leave out a fold
    of the clips, show how many would be missed.
    """
    words, folds = material.keywords != NO_KEYWORD, range(settings.folds)
    shared = start or fit_start(material, words, settings, seed)

    def train(task: tuple[int, bool]) -> Keywords:
        fold, rehearsing = task
        seen = material.folds != fold
        positives = words & seen if rehearsing else words
        first = start or (fit_start(material, positives, settings, seed) if rehearsing else shared)
        return descend(first, material, positives, seen, settings, seed + 1000 * fold)

    tasks = [(fold, rehearsing) for rehearsing in (False, True) for fold in folds]
    models = list(
        each(train, tasks if settings.rehearse else tasks[: len(folds)], jobs, "training")
    )
    members, rehearsals = models[: len(folds)], models[len(folds) :]
    calibrations = _calibrate(members, folds, material, settings, budget)
    if not rehearsals:
        return Trained(_average(members), calibrations, [])

    originals = words & ~material.varied
    owners, scores = material.keywords[originals], np.zeros(len(originals))
    for fold, model in enumerate(rehearsals):
        own = originals & (material.folds == fold)
        blocks = Blocks(material.tokens[own], material.keywords[own])
        scores[own] = BlockSpotter(model, np.zeros(model.count), np.inf).scores(blocks)[:, 1]
    odd_clips = []
    for keyword, tried in enumerate(_calibrate(rehearsals, folds, material, settings, budget)):
        held_out = scores[originals][owners == keyword]
        calibrations[keyword] = replace(
            calibrations[keyword], clips=held_out - tried.threshold(budget)
        )
        ordinary = tried.threshold(_ODD_PEAK)
        if np.median(held_out) > ordinary:
            odd_clips += material.sources[originals][owners == keyword][
                held_out < ordinary
            ].tolist()
    return Trained(_average(members), calibrations, odd_clips)


def carry_over(
    calibrations: Sequence[Calibration],
    start: Keywords,
    earlier: Sequence[Calibration],
    material: Material,
    settings: SpotterSettings,
) -> list[Calibration]:
    """Correct for negatives that `start` may have been trained on, which would flatter it.

    Thresholds rise by as much as this audio would set `start`'s own below its `earlier` ones.
    """
    folds, budget = range(settings.folds), calibrations[0].budget
    again = _calibrate([start] * len(folds), folds, material, settings, budget)
    return [
        own.raised(max(0, then.threshold(budget) - now.threshold(budget)))
        for own, then, now in zip(calibrations, earlier, again, strict=True)
    ]
