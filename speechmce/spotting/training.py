"""MSPE on mined false alarms, cross-fitted so that thresholds come from unseen negative audio."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from speechmce import mce
from speechmce.arrays import Bools, Floats
from speechmce.errors import SpeechMCEError
from speechmce.jobs import each
from speechmce.sequences import Sequences
from speechmce.spotting.calibration import KEPT_PEAKS, LEAST_PEAKS, Calibration
from speechmce.spotting.keywords import Keywords, Search
from speechmce.spotting.kinds import KINDS
from speechmce.spotting.material import EVERY_FOLD, FEW_CLIPS, MARGIN, NO_KEYWORD, Material, wobble
from speechmce.spotting.mspe import Blocks, BlockSpotter, descend
from speechmce.spotting.settings import SpotterSettings

_MOST_SPEECH_VALUES, _DECOY_SHARE = 30_000_000, 0.2
_MANY_CLIPS = 60
# A score that other audio reaches this often is ordinary. Enough peaks do so to measure it well.
_ORDINARY_AN_HOUR, _STEADY_COUNT = 100, 20
# Where plain audio gives this many false alarms, its copies may give so many times more.
_GUARDED_COUNT, _VARIED_ALLOWANCE = 4, 2

# Peaks, best first: the score of each, and a block of frames around it.
_Highest: TypeAlias = list[tuple[float, Floats]]


class Trained(NamedTuple):
    """`odd_clips` numbers the clips that a model of the others took for ordinary speech."""

    keywords: Keywords
    calibrations: list[Calibration]
    odd_clips: list[int]


def _false_alarms(
    keywords: Keywords, material: Material, chosen: Bools, settings: SpotterSettings, most: int
) -> list[_Highest]:
    """Each keyword's `most` highest peaks in the chosen tokens.

    Peaks that touch the keyword itself are not false alarms.
    """
    wait = settings.front_end.frames_in(settings.wait_ms)
    kept: list[_Highest] = [[] for _ in range(keywords.count)]
    for members in material.blocks(chosen):
        tokens = material.read(members)
        peaks = Search(keywords, wait).push(tokens.frames, last=True)
        touched = np.searchsorted(tokens.starts, [peaks.starts, peaks.stops - 1], side="right") - 1
        false = (material.keywords[members][touched] != peaks.keywords).all(axis=0)
        floors = np.array([own[-1][0] if len(own) == most else -np.inf for own in kept])
        wanted = false & (peaks.scores > floors[peaks.keywords])
        for keyword, score, start, stop in zip(*(c[wanted].tolist() for c in peaks), strict=True):
            block = tokens.frames[max(start - MARGIN // 2, 0) : stop + MARGIN // 2]
            kept[keyword].append((score, block.copy()))
        kept = [sorted(own, key=lambda peak: -peak[0])[:most] for own in kept]
    return kept


def _examples(material: Material, positives: Bools, mined: Sequence[_Highest]) -> mce.Examples:
    """The keywords' tokens, and then the blocks of the false alarms."""
    false = [(keyword, block) for keyword, own in enumerate(mined) for _, block in own]
    frames = Sequences.of([*material.read(positives), *(block for _, block in false)])
    owners = np.array([*material.keywords[positives], *(keyword for keyword, _ in false)])
    return mce.Examples(Blocks(frames, owners), np.repeat([1, 0], [positives.sum(), len(false)]))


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
    kind, random = KINDS[settings.model], np.random.default_rng(seed)
    count = min(kind.speech_frames, _MOST_SPEECH_VALUES // material.file.dimensions)
    others, from_clips = seen & (material.keywords == NO_KEYWORD), material.sources >= 0
    speech = material.sample(others & ~from_clips, round(count * (1 - _DECOY_SHARE)), random)
    if (decoys := others & from_clips).any():
        more = material.sample(decoys, round(count * _DECOY_SHARE), random)
        speech = random.permutation(np.concatenate([speech, more]))
    return kind.fit(material.words(seen), speech, getattr(settings, settings.model), seed)


def train_on(
    start: Keywords, material: Material, seen: Bools, settings: SpotterSettings, seed: int
) -> Keywords:
    """MSPE on the chosen tokens: the keywords among them, and the false alarms in them."""
    positives, random = seen & (material.keywords != NO_KEYWORD), np.random.default_rng(seed)
    clips = np.bincount(material.keywords[(material.keywords != NO_KEYWORD) & ~material.varied])
    wobbles = settings.variation.wobble * np.sqrt(np.minimum(FEW_CLIPS / clips, 1))
    mined: list[_Highest] = [[] for _ in range(start.count)]

    def mine(keywords: Keywords, done: int) -> tuple[mce.Examples, Floats]:
        # Earlier false alarms stay, or a model drifts back to making them.
        fresh = _false_alarms(keywords, material, seen, settings, settings.mined)
        mined[:] = [old + new for old, new in zip(mined, fresh, strict=True)]
        data = _examples(material, positives, mined)
        wobble(data.patterns.frames, wobbles[data.patterns.keywords], settings.front_end, random)
        return data, _halfway(keywords, data, settings.xi)

    model = BlockSpotter(start, np.zeros(start.count), settings.xi)
    # Long steps would fit the voices of a few clips too closely.
    descent = settings.descent.replace(
        step=settings.descent.step * min(1, np.sqrt(np.median(clips) / _MANY_CLIPS))
    )
    return descend(model, mine, settings.mspe, descent, settings.rounds, seed).keywords


def _calibrate(
    trials: Sequence[tuple[Keywords, Bools]],
    material: Material,
    settings: SpotterSettings,
) -> list[Calibration]:
    """From the peaks of each model in its chosen tokens, all pooled."""
    found = [
        [
            [score for score, _ in own]
            for own in _false_alarms(model, material, chosen, settings, KEPT_PEAKS)
        ]
        for model, chosen in trials
    ]
    lengths = material.lengths * np.sum([chosen for _, chosen in trials], axis=0)
    calibrations = []
    for keyword in range(trials[0][0].count):
        scores = np.concatenate([own[keyword] for own in found])
        if len(scores) < LEAST_PEAKS:
            raise SpeechMCEError(
                "The negative audio is too short to set a threshold for keywords of this length. "
                "Pass more speech without the keywords as --negatives."
            )
        seconds = lengths[material.keywords != keyword].sum() * settings.front_end.frame_seconds
        calibrations.append(Calibration.of(scores, float(seconds) / 3600))
    return calibrations


def _held_out_scores(rehearsals: Sequence[Keywords], material: Material, clips: Bools) -> Floats:
    scores = np.zeros(len(clips))
    for fold, model in enumerate(rehearsals):
        own = clips & (material.folds == fold)
        scores[own] = _best_scores(model, Blocks(material.read(own), material.keywords[own]))
    return scores[clips]


def _guarded(plain: Calibration, varied: Calibration) -> Calibration:
    """Raise the thresholds if noisy and echoing copies of the negatives fire far more often.

    A model of few clips can reject clean speech firmly, and still take any blur for its word.
    """
    rate = _GUARDED_COUNT / plain.hours
    return plain.raised(max(0, varied.threshold(_VARIED_ALLOWANCE * rate) - plain.threshold(rate)))


def train_keywords(
    material: Material,
    settings: SpotterSettings,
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
        return train_on(first, material, seen, settings, seed)

    final, *rehearsals = each(train, [everything, *parts], jobs, "training")

    def calibrate(audio: Bools) -> list[tuple[Calibration, float]]:
        """For each keyword, the peaks in unseen `audio`, and their shift to the final scale."""
        trials = [
            [(model, audio & ~seen) for model, seen in zip(rehearsals, parts, strict=True)],
            [(model, audio & seen) for model, seen in zip(rehearsals, parts, strict=True)],
            [(final, audio)],
        ]
        found, shifts = (
            each(partial(_calibrate, material=material, settings=settings), trials, jobs),
            [],
        )
        for unseen, seen, own in zip(*found, strict=True):
            rate = max(_ORDINARY_AN_HOUR, _STEADY_COUNT / unseen.hours)
            shifts.append((unseen, own.threshold(rate) - seen.threshold(rate)))
        return shifts

    clips = words & ~material.varied
    scores, calibrations, odd_clips = _held_out_scores(rehearsals, material, clips), [], []
    for keyword, (tried, shift) in enumerate(calibrate(~material.varied)):
        members = material.keywords[clips] == keyword
        held_out, ordinary = scores[members], tried.threshold(_ORDINARY_AN_HOUR)
        if np.median(held_out) > ordinary:
            odd_clips += material.sources[clips][members][held_out < ordinary].tolist()
        calibrations.append(replace(tried.raised(shift), clips=held_out + shift))
    if (copies := material.varied & (material.sources < 0) & (material.folds != EVERY_FOLD)).any():
        calibrations = [
            _guarded(own, tried.raised(shift))
            for own, (tried, shift) in zip(calibrations, calibrate(copies), strict=True)
        ]
    return Trained(final, calibrations, odd_clips)


def carry_over(
    calibrations: Sequence[Calibration],
    start: Keywords,
    earlier: Sequence[Calibration],
    material: Material,
    settings: SpotterSettings,
    budget: float,
) -> list[Calibration]:
    """Correct for negatives that `start` may have been trained on, which would flatter it.

    Thresholds rise by as much as this audio would set `start`'s own below its `earlier` ones.
    """
    again = _calibrate([(start, ~material.varied)], material, settings)
    return [
        own.raised(max(0, then.threshold(budget) - now.threshold(budget)))
        for own, then, now in zip(calibrations, earlier, again, strict=True)
    ]
