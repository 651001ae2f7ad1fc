"""MSPE on mined false alarms, cross-fitted so that thresholds come from unseen negative audio."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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
# A score that other audio reaches this often is ordinary. Enough peaks do so to measure it well.
_ORDINARY_AN_HOUR, _STEADY_COUNT = 100, 20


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


def _best_scores(keywords: Keywords, blocks: Blocks, xi: float = np.inf) -> Floats:
    return BlockSpotter(keywords, np.zeros(keywords.count), xi).scores(blocks)[:, 1]


def _halfway(keywords: Keywords, data: mce.Examples, xi: float) -> Floats:
    """Thresholds to start from: between each keyword's median token and median false alarm."""
    scores = _best_scores(keywords, data.patterns, xi)
    thresholds = []
    for keyword in range(keywords.count):
        sides = (scores[(data.patterns.keywords == keyword) & (data.targets == t)] for t in (0, 1))
        thresholds.append(np.mean([np.median(side) for side in sides if len(side)] or [0]))
    return np.array(thresholds)


def fit_start(material: Material, seen: Bools, settings: SpotterSettings, seed: int) -> Keywords:
    """The conventional model of the chosen tokens, before MSPE."""
    others = seen & (material.keywords == NO_KEYWORD)
    speech = material.sample(others, _SPEECH_FRAMES, np.random.default_rng(seed))
    shape = getattr(settings, settings.model)
    return KINDS[settings.model].fit(material.words(seen), speech, shape)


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
    trials: Sequence[tuple[Keywords, Bools]],
    material: Material,
    settings: SpotterSettings,
    budget: float,
) -> list[Calibration]:
    """From the peaks of each model in the unchanged audio of its chosen tokens, all pooled."""
    trials = [(model, chosen & ~material.varied) for model, chosen in trials]
    found = [_false_alarms(model, material, chosen, settings) for model, chosen in trials]
    lengths = material.tokens.lengths * np.sum([chosen for _, chosen in trials], axis=0)
    calibrations = []
    for keyword in range(trials[0][0].count):
        scores = np.concatenate([peaks.scores[peaks.keywords == keyword] for peaks in found])
        if len(scores) < _LEAST_PEAKS:
            raise SpeechMCEError(
                "The negative audio is too short to set a threshold for keywords of this length. "
                "Pass more speech without the keywords as --negatives."
            )
        seconds = lengths[material.keywords != keyword].sum() * settings.front_end.frame_seconds
        calibrations.append(Calibration.of(scores, float(seconds) / 3600, budget))
    return calibrations


def _held_out_scores(rehearsals: Sequence[Keywords], material: Material, clips: Bools) -> Floats:
    scores = np.zeros(len(clips))
    for fold, model in enumerate(rehearsals):
        own = clips & (material.folds == fold)
        scores[own] = _best_scores(model, Blocks(material.tokens[own], material.keywords[own]))
    return scores[clips]


def train_keywords(
    material: Material,
    settings: SpotterSettings,
    budget: float,
    *,
    start: Keywords | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Trained:
    """Train on everything, and rehearse that without each fold to see how it goes on unseen audio.

    The rehearsals' scores on their held-out folds set the thresholds. They are carried to the
    final model's scale by comparing what each model scores on its own training audio.
    """
    words, everything = material.keywords != NO_KEYWORD, np.ones_like(material.varied)
    parts = [material.folds != fold for fold in range(settings.folds)]

    def train(seen: Bools) -> Keywords:
        first = start or fit_start(material, seen, settings, seed)
        return descend(first, material, words & seen, seen, settings, seed)

    final, *rehearsals = each(train, [everything, *parts], jobs, "training")
    on_seen = list(zip(rehearsals, parts, strict=True))
    on_unseen = [(model, ~seen) for model, seen in on_seen]
    calibrate = partial(_calibrate, material=material, settings=settings, budget=budget)
    unseen, seen, own = each(calibrate, [on_unseen, on_seen, [(final, everything)]], jobs)

    clips = words & ~material.varied
    scores, calibrations, odd_clips = _held_out_scores(rehearsals, material, clips), [], []
    for keyword, tried in enumerate(unseen):
        members = material.keywords[clips] == keyword
        held_out, ordinary = scores[members], tried.threshold(_ORDINARY_AN_HOUR)
        if np.median(held_out) > ordinary:
            odd_clips += material.sources[clips][members][held_out < ordinary].tolist()
        rate = max(_ORDINARY_AN_HOUR, _STEADY_COUNT / tried.hours)
        shift = own[keyword].threshold(rate) - seen[keyword].threshold(rate)
        if __import__("os").environ.get("D"): print("gains", round(shift,2), round(tried.threshold(rate)-seen[keyword].threshold(rate),2))
        calibrations.append(
            replace(tried.raised(shift), clips=held_out - tried.threshold(budget))
        )
    return Trained(final, calibrations, odd_clips)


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
    budget = calibrations[0].budget
    again = _calibrate([(start, np.ones_like(material.varied))], material, settings, budget)
    return [
        own.raised(max(0, then.threshold(budget) - now.threshold(budget)))
        for own, then, now in zip(calibrations, earlier, again, strict=True)
    ]
