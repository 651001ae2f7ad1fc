"""The training set of a phoneme spotter: whole recordings, and the marks in them."""

from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.blocks import input_blocks
from speechmce.features.extractor import Extractor
from speechmce.features.feature_set import NO_CLASS, FeatureSet, Token
from speechmce.features.resampling import resample
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip
from speechmce.jobs import each_reporting_faults
from speechmce.spotting.training.augmentation import non_speech
from speechmce.spotting.training.phoneme_settings import PhonemeSettings

HELD_OUT = 1  # The fold.
_SEGMENT_SECONDS, _LEAST_SEGMENTS = 30, 40
_HELD_OUT_RUNS = 4  # Runs keep a speaker's files together, and several sample all of the data.
_SEGMENTS_A_JOB = 8


def _segments(paths: Sequence[Path]) -> tuple[list[Clip], Floats]:
    """The recordings in parts, and where the middle of each lies as a share of all the audio."""
    sizes, segments = audio_sizes(paths), []
    longest = min(_SEGMENT_SECONDS, sum(n / rate for n, rate in sizes.values()) / _LEAST_SEGMENTS)
    for path, (total, rate) in sizes.items():
        edges = np.linspace(0, total, 2 + int(total / rate / max(longest, 2)), dtype=int)
        segments += [Clip(path, "", None, *span) for span in pairwise(edges.tolist())]
    seconds = np.array([segment.seconds(sizes[segment.path]) for segment in segments])
    return segments, (seconds.cumsum() - seconds / 2) / max(seconds.sum(), 1e-9)


def _copy_frames(front_end: Extractor, samples: Floats, random: np.random.Generator) -> Floats:
    """An encoder's frames depend on their place in a stream, so a copy is heard at any place."""
    if front_end.period == front_end.shift:
        return front_end.extract(samples)
    periods = int(random.integers(_SEGMENT_SECONDS * front_end.rate // front_end.period))
    return front_end.stream_from(periods * front_end.period).push(samples, last=True)


def phoneme_features(
    marks: Sequence[Clip],
    labels: Sequence[str],
    negatives: Sequence[Path],
    false_alarms: Sequence[Path],
    settings: PhonemeSettings,
    *,
    seed: int = 0,
    jobs: int | None = None,
) -> FeatureSet:
    """The recordings that `marks` lie in: most with augmented copies, and some `HELD_OUT`.

    The first classes are `labels`, and the marks of other phones follow.
    """
    front_end, offsets = settings.front_end.unspliced()
    names = dict.fromkeys([*labels, *sorted({mark.label for mark in marks})])
    classes, rows = {name: n for n, name in enumerate(names)}, dict[Path, list[list[float]]]()
    for path, label, _, start, stop in marks:
        rows.setdefault(path, []).append([start, np.inf if stop is None else stop, classes[label]])
    tables = {path: np.array(table, float) for path, table in rows.items()}
    segments, places = _segments([*tables, *negatives])
    held_out = set(np.flatnonzero(places * _HELD_OUT_RUNS % 1 > 1 - settings.held_out).tolist())
    segments += _segments(false_alarms)[0]

    def work(number: int) -> list[Token]:
        segment, random = segments[number], np.random.default_rng([seed, 0, number])
        table, tokens = tables.get(segment.path, np.empty((0, 3))), []
        shares = (table[:, :2] - segment.start) / max((segment.stop or 0) - segment.start, 1)
        inside = (shares[:, 0] < 1) & (shares[:, 1] > 0)
        blocks = list(input_blocks(segment, front_end, _SEGMENT_SECONDS))
        if not blocks:
            return []
        whole = np.concatenate([block for block, _ in blocks])
        samples, fold = resample(whole, blocks[0][1], front_end.input_rate), int(number in held_out)
        copies = settings.augmentation.copies * (fold != HELD_OUT and front_end.takes_audio)
        for copy in range(1 + copies) if len(samples) >= 2 * front_end.window_length else ():
            augmentation = settings.augmentation.replace(padding_ms=0)
            changed = augmentation.apply(samples, front_end.rate, copy, random).astype(np.float32)
            frames = (
                _copy_frames(front_end, changed, random) if copy else front_end.extract(changed)
            )
            seconds = len(changed) / front_end.input_rate
            times = shares[inside].clip(0, 1) * seconds - front_end.seconds_at(0)
            edges = np.rint(times / front_end.frame_seconds)
            starts = edges[:, 0].clip(0, len(frames) - 1)
            runs = np.c_[starts, edges[:, 1].clip(starts + 1, len(frames)), table[inside, 2]]
            tokens.append(Token(frames, segment, copy, NO_CLASS, fold, runs.astype(int)))
        return tokens

    read = each_reporting_faults(work, range(len(segments)), jobs, "features", _SEGMENTS_A_JOB)
    sounds = non_speech(front_end, np.random.default_rng([seed, 1]))
    tokens = chain(chain.from_iterable(read), (Token(frames, Clip(Path())) for frames in sounds))
    return FeatureSet.of(front_end, tokens, offsets)
