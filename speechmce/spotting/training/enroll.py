"""`enroll`: from clips, negative audio and a false-alarm budget to a spotter."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from speechmce.arrays import Floats
from speechmce.config import overridden, plain, refuse_changed, with_recorded
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features.extractor import Extractor
from speechmce.features.precomputed import precomputed_front_end
from speechmce.features.quality import training_rate
from speechmce.features.sliding_cepstra import SlidingCepstra
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip, Data
from speechmce.io.datasets.listing import DataSet
from speechmce.io.paths import PathLike, find_audio
from speechmce.spotting.calibration import Calibration, check_budget
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.spotter import Spotter
from speechmce.spotting.training.phoneme_data import phoneme_features
from speechmce.spotting.training.phoneme_settings import PhonemeSettings
from speechmce.spotting.training.phonemes import train_phonemes
from speechmce.spotting.training.settings import PHONEME_KINDS, SpotterSettings
from speechmce.spotting.training.sources import keyword_clips
from speechmce.spotting.training.thresholds import optimism_bias, train_keywords
from speechmce.spotting.training.word_data import word_features

logger = logging.getLogger(__name__)

Audio: TypeAlias = PathLike | Iterable[PathLike]

LEAST_CLIPS, MOST_KEYWORDS = 3, 100
_MOST_NAMED = 20
_LONGEST_PHONEME = 0.15  # Seconds, for the median of the marks.

_Settings = TypeVar("_Settings", SpotterSettings, PhonemeSettings)


class _Task(NamedTuple):
    """clips: of the keywords. rest: the other clips or segments of the data."""

    clips: list[Clip]
    labels: list[str]
    rest: list[Clip]
    negatives: list[Clip]
    false_alarms: list[Clip]
    earlier: Spotter | None
    seed: int
    jobs: int | None


class _Result(NamedTuple):
    keywords: Keywords
    thresholds: Floats
    calibrations: Sequence[Calibration]
    outlying: Sequence[Clip] = ()
    in_negatives: Sequence[str] = ()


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


def _usual_model(clips: Sequence[Clip]) -> str:
    marks = [clip for clip in clips if clip.stop is not None]
    sizes = audio_sizes(clip.path for clip in marks)
    seconds = [clip.seconds(sizes[clip.path]) for clip in marks]
    return "network" if marks and np.median(seconds) < _LONGEST_PHONEME else "neural"


def _usual_front_end(cepstra: Extractor, task: _Task) -> Extractor:
    assert isinstance(cepstra, SlidingCepstra)
    if precomputed := precomputed_front_end(task.clips[0].path):
        return cepstra.for_precomputed(precomputed)
    others = (clip._replace(label="") for clip in (*task.rest, *task.negatives))
    return cepstra.at_most(training_rate([*task.clips, *others]))


def _settings(
    defaults: _Settings, task: _Task, front_end: Extractor | None, changes: Iterable[str]
) -> _Settings:
    if (earlier := task.earlier) is None:
        front_end = front_end or _usual_front_end(defaults.front_end, task)
        return overridden(defaults.replace(front_end=front_end), changes)
    if front_end not in (None, earlier.front_end):
        raise SpeechMCEError("A model that goes on training keeps its front end. Leave it out.")
    wait_ms = 1000 * earlier.wait_frames * earlier.front_end.frame_seconds
    kind, usual = earlier.info()["kind"], defaults.replace(front_end=earlier.front_end)
    if kind == usual.model:
        usual = with_recorded(usual, kind, earlier.history.get("settings", {}).get(kind))
    chosen = overridden(usual.replace(wait_ms=wait_ms), changes)
    if chosen.model != kind:
        raise SpeechMCEError(
            "A model that goes on training keeps its kind. Leave out --init to change it."
        )
    reason = "a model that goes on training keeps its front end and its shape"
    refuse_changed(usual, chosen, ["front_end", kind], reason)
    return chosen


def _train_words(task: _Task, settings: SpotterSettings, budget: float) -> _Result:
    clips, labels, rest, negatives, false_alarms, earlier, seed, jobs = task
    features = word_features(
        clips, labels, negatives + rest, false_alarms, settings, seed=seed, jobs=jobs
    )
    start = earlier.keywords if earlier else None
    rises: Floats | float = 0.0
    if earlier is not None and earlier.calibrations:
        rises = optimism_bias(earlier.keywords, earlier.calibrations, features, settings, budget)
    keywords, calibrations, outliers, occurrences = train_keywords(
        features, settings, start=start, least_rises=rises, seed=seed, jobs=jobs
    )
    _warn(
        [f'{clip} is unlike the other clips of "{clip.label}". Listen to it.' for clip in outliers]
    )
    places = [
        f'{path} seems to hold "{labels[k]}" at {time:.2f} s' for k, path, time in occurrences
    ]
    cure = "That part is left out. If it is another word, cut it out and give it as --false-alarms."
    _warn([f"{place}. {cure}" for place in places])
    return _Result(keywords, np.zeros(len(labels)), calibrations, outliers, places)


def _warn(messages: Sequence[str]) -> None:
    for message in messages[:_MOST_NAMED]:
        logger.warning("%s", message)
    if more := messages[_MOST_NAMED:]:
        logger.warning("There are %d more, which `speechmce info --json` lists.", len(more))


def _train_phonemes(task: _Task, settings: PhonemeSettings) -> _Result:
    clips, labels, rest, negatives, false_alarms, earlier, seed, jobs = task
    paths = [clip.path for clip in negatives], [clip.path for clip in false_alarms]
    features = phoneme_features(clips + rest, labels, *paths, settings, seed=seed, jobs=jobs)
    start = earlier.keywords if earlier else None
    return _Result(*train_phonemes(features, labels, settings, start=start, seed=seed))


def enroll(
    data: Data | DataSet,
    negatives: Audio = (),
    *,
    fa_per_hour: float | None = None,
    keywords: Sequence[str] = (),
    marks: PathLike | None = None,
    tier: str | None = None,
    model: str | None = None,
    front_end: Extractor | None = None,
    init: PathLike | Spotter | None = None,
    false_alarms: Audio = (),
    settings: Iterable[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Spotter:
    """Train a spotter. Its `expectations()` say how it did on audio that was held out.

    data: a folder of clips for each keyword, recordings with time marks, or what `read_data`
        takes or gives.
    negatives: audio without the keywords, like that which the spotter will hear.
    fa_per_hour: the budget for each keyword: by default that of `init`, or 1 for words.
        Without one, phonemes get the thresholds of the fewest misses plus false alarms.
    keywords: the labels to spot. The rest of `data` is negative audio.
    marks: a file or folder of time marks, if they do not lie beside the recordings.
    tier: a TextGrid's tier, or "words" or "phones".
    model: "neural", "hmm" or "dtw" for words, "network" or "pbmec" for phonemes. The default is
        "neural", or "network" if the marks are as short as phonemes.
    front_end: your own, in place of mel cepstra.
    init: a spotter to go on training.
    false_alarms: audio that fired a spotter wrongly. It is trained on, and sets no threshold.
    settings: changes to `SpotterSettings` or `PhonemeSettings`, such as "rounds=8".
    """
    earlier = init if init is None or isinstance(init, Spotter) else Spotter.load(init)
    budget = earlier.fa_per_hour if earlier and fa_per_hour is None else fa_per_hour
    if budget is not None:
        check_budget(budget)
    wanted = keywords or (earlier.labels if earlier else ())
    clips, other_marks, rest = keyword_clips(data, marks, wanted, tier)
    labels = _labels(clips, earlier)
    others, mistakes = (_without_clips(find_audio(own), clips) for own in (negatives, false_alarms))
    task = _Task(clips, labels, rest, others, mistakes, earlier, seed, jobs)
    model = model or (earlier.info()["kind"] if earlier else _usual_model(clips))
    chosen: SpotterSettings | PhonemeSettings
    if model in PHONEME_KINDS:
        chosen = _settings(PhonemeSettings.of(model), task, front_end, settings)
        result = _train_phonemes(task._replace(rest=other_marks), chosen)
    else:
        chosen, budget = (
            _settings(SpotterSettings.of(model), task, front_end, settings),
            budget or 1.0,
        )
        result = _train_words(task, chosen, budget)
    history = {
        "clips": dict(Counter(clip.label for clip in clips)),
        "outlying_clips": [str(clip) for clip in result.outlying],
        "keywords_in_negatives": list(result.in_negatives),
        "negative_files": len({clip.path for clip in others + rest}),
        "false_alarm_files": len(mistakes),
        "continued": earlier is not None,
        "seed": seed,
        "settings": plain(chosen),
    }
    spotter = Spotter(
        chosen.front_end,
        result.keywords,
        labels,
        result.thresholds,
        chosen.front_end.frames_in(chosen.wait_ms),
        result.calibrations,
        history=history,
    )
    return spotter if budget is None else spotter.at(budget)
