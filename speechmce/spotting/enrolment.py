"""`enroll`: from clips, negative audio and a false-alarm budget to a spotter."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from speechmce.config import overridden, plain
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.audio import PathLike, audio_sizes, find_audio
from speechmce.io.clips import Clip, Data
from speechmce.spotting.calibration import check_budget
from speechmce.spotting.kinds import kind_of
from speechmce.spotting.material import gather
from speechmce.spotting.settings import SpotterSettings
from speechmce.spotting.sources import keyword_clips
from speechmce.spotting.spotter import Spotter
from speechmce.spotting.training import carry_over, train_keywords

logger = logging.getLogger(__name__)

Audio: TypeAlias = PathLike | Iterable[PathLike]

LEAST_CLIPS, MOST_KEYWORDS = 3, 100
_MOST_NAMED = 20


def _labels(clips: Sequence[Clip], earlier: Spotter | None) -> list[str]:
    counts = Counter(clip.label for clip in clips)
    if not 0 < len(counts) <= MOST_KEYWORDS:
        raise SpeechMCEError(
            f"The data has {len(counts)} labels, and a spotter takes 1 to {MOST_KEYWORDS}. "
            "Choose them with --keyword."
        )
    raise_together([
        SpeechMCEError(
            f'"{label}" has {count} of the {LEAST_CLIPS} clips that a keyword needs. Record '
            "more, or choose the keywords with --keyword."
        )
        for label, count in counts.items()
        if count < LEAST_CLIPS
    ])  # fmt: skip
    if earlier is not None and set(earlier.labels) != set(counts):
        raise SpeechMCEError(
            f"The model spots {', '.join(earlier.labels)}, and the data has {', '.join(counts)}. "
            "Give clips of the same keywords, or leave out --init."
        )
    return list(earlier.labels) if earlier else sorted(counts)


def _without_clips(paths: list[Path], clips: Sequence[Clip]) -> list[Clip]:
    """The negative files. One that holds a keyword would be learnt as a false alarm."""
    taken = {os.path.realpath(path) for path in {clip.path for clip in clips}}
    distinct = {os.path.realpath(path): path for path in paths}
    if shared := taken & distinct.keys():
        logger.warning("%d negative files hold the keywords' clips, and are left out.", len(shared))
    return [Clip(path) for real, path in distinct.items() if real not in taken]


def _settings(
    clips: Sequence[Clip], model: str | None, earlier: Spotter | None, changes: Iterable[str]
) -> SpotterSettings:
    if earlier is None:
        chosen = SpotterSettings(model=model or "hmm")
        lowest = min(rate for _, rate in audio_sizes(clip.path for clip in clips).values())
        # A band that only some of the audio has would give the keywords away.
        return overridden(chosen.replace(front_end=chosen.front_end.at_most(lowest)), changes)
    kept = SpotterSettings(
        model=kind_of(earlier.keywords),
        front_end=earlier.front_end,
        wait_ms=1000 * earlier.wait * earlier.front_end.frame_seconds,
    )
    chosen = overridden(kept.replace(model=model or kept.model), changes)
    if (chosen.model, chosen.front_end) != (kept.model, kept.front_end):
        raise SpeechMCEError(
            "A model that goes on training keeps its kind and its front end. "
            "Leave out --init to change them."
        )
    return chosen


def enroll(
    data: Data,
    negatives: Audio = (),
    *,
    fa_per_hour: float | None = None,
    keywords: Sequence[str] = (),
    marks: PathLike | None = None,
    model: str | None = None,
    init: PathLike | Spotter | None = None,
    false_alarms: Audio = (),
    settings: Iterable[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Spotter:
    """Train a spotter. Its `expectations()` say how it did on audio that was held out.

    data: a folder of clips for each keyword, or recordings with time marks.
    negatives: audio without the keywords, like that which the spotter will hear.
    fa_per_hour: the budget for each keyword: by default 1, or that of `init`.
    keywords: the labels to spot. The rest of `data` is negative audio.
    marks: a file or folder of time marks, if they do not lie beside the recordings.
    model: "hmm" (the default) or "dtw".
    init: a spotter to go on training.
    false_alarms: audio that fired a spotter wrongly. It is trained on, and sets no threshold.
    settings: changes to `SpotterSettings`, such as "hmm.gaussians=4".
    """
    earlier = init if init is None or isinstance(init, Spotter) else Spotter.load(init)
    budget = (earlier and earlier.fa_per_hour) or 1.0 if fa_per_hour is None else fa_per_hour
    check_budget(budget)
    clips, rest = keyword_clips(data, marks, keywords or (earlier.labels if earlier else ()))
    labels = _labels(clips, earlier)
    others = _without_clips(find_audio(negatives), clips) + rest
    chosen = _settings([*clips, *others], model, earlier, settings)
    mistakes = _without_clips(find_audio(false_alarms), clips)
    material = gather(clips, labels, others, mistakes, chosen, seed, jobs)
    start = earlier.keywords if earlier else None
    trained = train_keywords(material, chosen, budget, start=start, seed=seed, jobs=jobs)
    calibrations = trained.calibrations
    if earlier is not None and earlier.calibrations:
        calibrations = carry_over(
            calibrations, earlier.keywords, earlier.calibrations, material, chosen
        )
    odd = [clips[number] for number in trained.odd_clips]
    for clip in odd[:_MOST_NAMED]:
        logger.warning('%s is unlike the other clips of "%s". Listen to it.', clip, clip.label)
    if len(odd) > _MOST_NAMED:
        logger.warning("So are %d more, which `speechmce info` lists.", len(odd) - _MOST_NAMED)
    history = {
        "clips": dict(Counter(clip.label for clip in clips)),
        "outlying_clips": [str(clip) for clip in odd],
        "negative_files": len({clip.path for clip in others}),
        "false_alarm_files": len(mistakes),
        "continued": earlier is not None,
        "seed": seed,
        "settings": plain(chosen),
    }
    wait, unset = chosen.front_end.frames_in(chosen.wait_ms), np.zeros(len(labels))
    spotter = Spotter(
        chosen.front_end, trained.keywords, labels, unset, wait, calibrations, None, history
    )
    return spotter.at(budget)
