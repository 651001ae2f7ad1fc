"""Finding the keywords themselves in negative audio, where they would be learnt as false alarms."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.feature_set import FeatureSet
from speechmce.io.audio import audio_size
from speechmce.jobs import each
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.training.mining import Mined, mine
from speechmce.spotting.training.settings import SpotterSettings
from speechmce.spotting.training.word_data import is_background

_PEAKS, _TAIL, _LEAST_TAIL = 1000, 30, 8
_CHANCE = 0.1  # That ordinary speech alone reaches a score which is taken for the keyword's.
_CHANCE_OF_EACH = 0.3  # The same for each of several peaks that outscore half of the clips.
_CLIP_PERCENTILE = 5
_MOST_PASSES = 3


class Occurrence(NamedTuple):
    """A keyword's number, and the file and the second at which it seems to be said."""

    keyword: int
    path: Path
    seconds: float


def _beyond_tail(peaks: Floats, most: int, chance: float) -> int:
    """How many of the `most` highest peaks a tail below them reaches only by `chance`."""
    for count in range(min(most, len(peaks) - _LEAST_TAIL - 1), 0, -1):
        *tail, foot = peaks[count : count + _TAIL + 1]
        if peaks[count - 1] > foot + (np.mean(tail) - foot) * math.log(len(tail) / chance):
            return count
    return 0


def count_occurrences(
    peaks: Floats, clips: Floats, known: int = 0, *, least: float | None = None
) -> int:
    """How many of the highest `peaks` in negative audio are the keyword itself.

    Such a peak scores as held-out `clips` do, and lies beyond the reach of an exponential tail
    that is fitted to the peaks below it. A true false alarm is part of that tail, and stays.
    Audio that clearly holds the keyword, here or in `known` places, is given less of the doubt.
    `least` is the lowest score that a keyword could have, if it is below that of the clips.
    """
    low, typical = np.percentile(clips, [_CLIP_PERCENTILE, 50])
    candidates = int(np.sum(peaks >= (low if least is None else min(low, least))))
    # Several occurrences lengthen the tail that each is judged by, and so hide each other.
    several = _beyond_tail(peaks, int(np.sum(peaks >= typical)), _CHANCE_OF_EACH)
    clear = max(_beyond_tail(peaks, candidates, _CHANCE), several * (several > 1))
    return clear + _beyond_tail(peaks[clear:], min(candidates - clear, clear + known), 1)


def screen_negatives(
    features: FeatureSet,
    fit: Callable[[FeatureSet], list[Keywords]],
    settings: SpotterSettings,
    jobs: int | None,
) -> tuple[FeatureSet, list[Keywords], list[Occurrence]]:
    """`features` without the segments that hold a keyword, `fit` of that, and where those were.

    `fit` gives a model of all folds and then one without each. Each fold is judged by the model
    that has not seen it.
    """
    wait, occurrences = features.front_end.frames_in(settings.wait_ms), list[Occurrence]()
    models = fit(features)
    for _ in range(_MOST_PASSES):
        plain = features.originals()
        trials = [(model, plain[plain.folds == fold]) for fold, model in enumerate(models[1:])]
        folds = list(each(lambda trial: mine(*trial, wait, most=_PEAKS), trials, jobs, local=True))
        background, spoilt = is_background(plain), []
        for keyword, parts in enumerate(zip(*folds, strict=True)):
            found = Mined(*map(np.concatenate, zip(*parts, strict=True)))
            ends = np.add(found.spans, [0, -1])
            tokens = np.searchsorted(plain.tokens.starts, ends, side="right") - 1
            ranked = np.argsort(-found.false_alarms)
            ranked = ranked[background[tokens[ranked, 0]]]
            clips = np.maximum(found.hits, found.false_alarms.min(initial=0))
            known = sum(place.keyword == keyword for place in occurrences)
            for peak in ranked[: count_occurrences(found.false_alarms[ranked], clips, known)]:
                first = tokens[peak, 0]
                clip, frame = (
                    plain.clips[plain.sources[first]],
                    ends[peak, 0] - plain.tokens.starts[first],
                )
                seconds = clip.start / audio_size(clip.path)[1] + plain.front_end.seconds_at(
                    int(frame)
                )
                occurrences.append(Occurrence(keyword, clip.path, round(seconds, 2)))
                spoilt += plain.sources[tokens[peak]].tolist()
        if not spoilt:
            break
        features = features[~np.isin(features.sources, spoilt)]
        models = fit(features)
    return features, models, sorted(occurrences)
