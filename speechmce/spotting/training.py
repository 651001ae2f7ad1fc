"""Training keyword models: the conventional start, then MSPE on mined false alarms."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from speechmce import mce
from speechmce.arrays import Bools, Floats
from speechmce.sequences import Sequences
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.kinds import KINDS
from speechmce.spotting.material import FEW_CLIPS, MARGIN, NO_KEYWORD, Material, wobble
from speechmce.spotting.mspe import Blocks, BlockSpotter, descend
from speechmce.spotting.search import find_peaks
from speechmce.spotting.settings import SpotterSettings

_MOST_SPEECH_VALUES, _DECOY_SHARE = 30_000_000, 0.2
_MANY_CLIPS = 60

# Peaks, best first: the score of each, and a block of frames around it.
_Highest: TypeAlias = list[tuple[float, Floats]]


def false_alarms(
    keywords: Keywords, material: Material, chosen: Bools, settings: SpotterSettings, most: int
) -> list[_Highest]:
    """Each keyword's `most` highest peaks in the chosen tokens.

    Peaks that touch the keyword itself are not false alarms.
    """
    wait = settings.front_end.frames_in(settings.wait_ms)
    kept: list[_Highest] = [[] for _ in range(keywords.count)]
    for members in material.blocks(chosen):
        tokens = material.read(members)
        peaks = find_peaks(keywords, [tokens.frames], wait)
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


def best_scores(keywords: Keywords, blocks: Blocks, xi: float = np.inf) -> Floats:
    return BlockSpotter(keywords, np.zeros(keywords.count), xi).scores(blocks)[:, 1]


def _halfway(keywords: Keywords, data: mce.Examples, xi: float) -> Floats:
    """Thresholds to start from: between each keyword's median token and median false alarm."""
    scores = best_scores(keywords, data.patterns, xi)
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
        fresh = false_alarms(keywords, material, seen, settings, settings.mined)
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
