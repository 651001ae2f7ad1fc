"""The training set of a word spotter: copies of each keyword's clips, and audio without any."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from speechmce.arrays import Bools, Floats, Ints
from speechmce.features.blocks import input_blocks
from speechmce.features.feature_set import NO_CLASS, FeatureSet, Token
from speechmce.features.resampling import resample
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip
from speechmce.jobs import each, each_reporting_faults
from speechmce.spotting.calibration import check_negative_seconds
from speechmce.spotting.endpoints import CONTEXT_SECONDS, read_word
from speechmce.spotting.training.augmentation import (
    augmented_frames,
    for_clip_count,
    non_speech,
    word_copies,
)
from speechmce.spotting.training.settings import SpotterSettings
from speechmce.training.splits import contiguous_folds

logger = logging.getLogger(__name__)

_SEGMENT_SECONDS, _JOB_SECONDS = 10, 600
_MOST_AUGMENTED_HOURS = 3  # Negative audio past this is varied enough as it is.
_SNIPPETS, _SPEEDS = 400, 8


def _segments(
    clip: Clip, settings: SpotterSettings, seconds: float
) -> Iterator[tuple[Clip, Floats]]:
    """The clip in parts, at the front end's rate. Digital silence is left out."""
    front_end, start = settings.front_end, clip.start
    ticks = audio_sizes([clip.path])[clip.path][1]
    for block, rate in input_blocks(clip, front_end, seconds):
        part = Clip(clip.path, "", None, start, start := start + round(len(block) * ticks / rate))
        samples = resample(block, rate, front_end.input_rate)
        if len(samples) >= 4 * front_end.window_length and np.ptp(block) > 0:
            yield part, samples


def _negatives(
    clips: Sequence[Clip],
    snippets: list[Floats],
    settings: SpotterSettings,
    seed: int,
    jobs: int | None,
) -> Iterator[Token]:
    """Segments of the negative audio, and copies of them. Short parts are added to `snippets`."""
    front_end, sizes = settings.front_end, audio_sizes(clip.path for clip in clips)
    total = sum(clip.seconds(sizes[clip.path]) for clip in clips)
    check_negative_seconds(total)
    parts = []
    for clip in clips:
        length, rate = sizes[clip.path]
        step, stop = _JOB_SECONDS * rate // (1 + front_end.dimensions // 100), clip.stop or length
        parts += [
            clip._replace(start=n, stop=min(n + step, stop)) for n in range(clip.start, stop, step)
        ]
    seconds = min(_SEGMENT_SECONDS, total / (4 * settings.folds))
    augmentation = settings.variation.augmentation.replace(copies=_SPEEDS)
    variation = settings.variation.replace(augmentation=augmentation)
    snippet = round(CONTEXT_SECONDS * front_end.rate)

    def work(number: int) -> tuple[list[Token], list[Floats]]:
        random, tokens, cut = np.random.default_rng([seed, 0, number]), [], []
        for part, samples in _segments(parts[number], settings, seconds):
            tokens.append(Token(front_end.extract(samples), part))
            if not front_end.takes_audio:
                continue
            if random.random() < 3600 * _MOST_AUGMENTED_HOURS / total:
                copy = int(random.integers(1, 1 + _SPEEDS))
                frames, _ = augmented_frames(samples, copy, front_end, variation, random)
                tokens.append(Token(frames, part, copy))
            if len(samples) > snippet and random.random() < _SNIPPETS * seconds / total:
                cut.append(samples[random.integers(len(samples) - snippet) :][:snippet].copy())
        # The originals stay end to end, so that a false alarm across two of them is found.
        return sorted(tokens, key=lambda token: token.copy > 0), cut

    frames = 0
    for tokens, cut in each(work, range(len(parts)), jobs, "negatives"):
        snippets += cut
        frames += sum(len(token.frames) for token in tokens if not token.copy)
        yield from tokens
    check_negative_seconds(frames * front_end.frame_seconds)


def _for_training_only(
    false_alarms: Sequence[Clip], settings: SpotterSettings, random: np.random.Generator
) -> Iterator[Token]:
    """Negatives that are no fair sample of what a spotter hears, and so set no threshold."""
    front_end, variation = settings.front_end, settings.variation
    yield from (Token(frames, Clip(Path()), 1) for frames in non_speech(front_end, random))
    for clip in false_alarms:
        part = None
        for part, samples in _segments(clip, settings, _SEGMENT_SECONDS):
            for copy in range(1 + variation.augmentation.copies):
                frames, _ = augmented_frames(samples, copy, front_end, variation, random)
                yield Token(frames, part, 1 + copy)
        if part is None:
            logger.warning("%s is too short to hold a false alarm, and is left out.", clip)


def clip_folds(clips: Sequence[Clip], folds: int) -> Ints:
    """Each keyword's speakers in runs, or its clips if too few speakers are known."""
    membership = np.zeros(len(clips), int)
    for label in {clip.label for clip in clips}:
        numbers = [number for number, clip in enumerate(clips) if clip.label == label]
        speakers = [clips[number].speaker for number in numbers]
        known = None not in speakers and len(set(speakers)) >= folds
        groups = np.unique(list(map(str, speakers)) if known else numbers, return_inverse=True)[1]
        membership[numbers] = contiguous_folds(np.ones(groups.max() + 1), folds)[groups]
    return membership


def word_features(
    clips: Sequence[Clip],
    labels: Sequence[str],
    negatives: Sequence[Clip],
    false_alarms: Sequence[Clip],
    settings: SpotterSettings,
    *,
    seed: int = 0,
    jobs: int | None = None,
) -> FeatureSet:
    """Read and augment all audio. If any clips are faulty, all of those are named in one error.

    A token's class is its keyword. Those of negative audio come from clips with no label.
    """
    front_end, snippets = settings.front_end, list[Floats]()
    counts, folds = Counter(clip.label for clip in clips), clip_folds(clips, settings.folds)
    list(
        each_reporting_faults(lambda clip: read_word(clip, front_end).stop, clips, jobs, "checking")
    )

    def work(number: int) -> list[Token]:
        clip, random = clips[number], np.random.default_rng([seed, 1, number])
        variation = for_clip_count(settings.variation, counts[clip.label])
        copies = word_copies(read_word(clip, front_end), snippets, front_end, variation, random)
        return [
            Token(
                frames, clip, copy, labels.index(clip.label) if whole else NO_CLASS, folds[number]
            )
            for frames, copy, whole in copies
        ]

    features = FeatureSet.of(front_end, chain(
        _negatives(negatives, snippets, settings, seed, jobs),
        chain.from_iterable(each(work, range(len(clips)), jobs, "clips")),
        _for_training_only(false_alarms, settings, np.random.default_rng([seed, 2])),
    ))  # fmt: skip
    # The negative segments are the first clips. Their folds are runs of equal length.
    plain = is_background(features) & (features.copies == 0)
    by_segment = contiguous_folds(features.tokens.lengths[plain], settings.folds)
    segments = features.sources < len(by_segment)
    features.folds[segments] = by_segment[features.sources[segments]]
    return features


def is_background(features: FeatureSet) -> Bools:
    """For each token, whether it comes from other audio than the keywords' clips."""
    return np.array([not clip.label for clip in features.clips])[features.sources]
