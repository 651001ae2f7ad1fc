"""The augmentation that is particular to spotters."""

from collections.abc import Iterator, Sequence

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.augment import set_into_speech
from speechmce.features.extractor import Extractor, spliced
from speechmce.features.sliding_cepstra import NATS_A_DECIBEL, SlidingCepstra
from speechmce.kernels.frames import fill_deltas
from speechmce.sequences import Sequences
from speechmce.spotting.endpoints import Word
from speechmce.spotting.training.settings import Variation
from speechmce.spotting.training.variation import non_speech_samples

MARGIN_MS = 80  # A token keeps this much on each side of its word.
FEW_CLIPS = 10
_DRIFT_MS, _WIDEST_DRIFT = 30, 1.8
_NO_PAUSE = 0.6  # The share of words in speech that follow it at once.
_LEAST_SPEED_SHARE = 0.6
_SPARED_NOISE = 0.7  # The loudest share of the range of noise, which a lone clip would not get.


def for_clip_count(variation: Variation, clips: int) -> Variation:
    """The settings for a keyword with this many clips.

    From a few clips buried in noise, a model would learn that noise is the word. Many clips
    need less change of speed, since they have voices enough.
    """
    usual = variation.augmentation
    low, high = sorted(usual.snr_db)
    augmentation = usual.replace(
        copies=max(usual.copies, min(variation.tokens // clips, 200)),
        snr_db=(low + (high - low) * _SPARED_NOISE / clips**0.5, high),
        speed=usual.speed * min(1, max(_LEAST_SPEED_SHARE, (FEW_CLIPS / clips) ** 0.25)),
    )
    return variation.replace(augmentation=augmentation)


def augmented_frames(
    samples: Floats,
    copy: int,
    front_end: Extractor,
    variation: Variation,
    random: np.random.Generator,
) -> tuple[Floats, float]:
    """The features of a copy, and its length as a share of the original's."""
    changed = variation.augmentation.apply(samples, front_end.rate, copy, random).astype(np.float32)
    if not (copy and isinstance(front_end, SlidingCepstra) and front_end.takes_audio):
        return front_end.extract(changed), len(changed) / len(samples)
    # Another microphone's colour, which is far quicker to add to log bands than to samples.
    bands, ripples = front_end.log_bands(changed), np.arange(1, 5)
    heights = random.normal(0, variation.colour_db * NATS_A_DECIBEL / ripples)
    bands += heights @ np.cos(np.outer(ripples, np.linspace(0, np.pi, bands.shape[1])))
    return front_end.from_bands(bands), len(changed) / len(samples)


def _hard_negative(word: Word, random: np.random.Generator) -> Word:
    """Not the word, but in its voice and room: the word backwards, or only half of it."""
    samples, start, stop = word
    if random.random() < 0.5:
        return Word(samples[::-1], len(samples) - stop, len(samples) - start)
    half = (stop - start) // 2
    cut = start + half * (random.random() < 0.5)
    return Word(np.delete(samples, slice(cut, cut + half), axis=0), start, stop - half)


def word_copies(
    original: Word,
    speech: Sequence[Floats],
    front_end: Extractor,
    variation: Variation,
    random: np.random.Generator,
) -> Iterator[tuple[Floats, int, bool]]:
    """The frames of each copy, its number, and whether it is still the word.

    `speech` holds snippets of other speech, between which most copies are set.
    """
    shift, margin = front_end.shift, front_end.frames_in(MARGIN_MS)

    def framed(word: Word, copy: int) -> Floats:
        samples, start, stop = word
        if copy and speech and random.random() < variation.in_speech:
            before, after = (speech[i] for i in random.integers(len(speech), size=2))
            after = after[: len(after) // 2 * (random.random() < 0.5)]
            first = start * (random.random() < _NO_PAUSE)
            rest = samples[first:], start - first, stop - first
            samples, start = set_into_speech(*rest, before, after, front_end.rate, random)
        if front_end.takes_audio:  # Room for a window or two, however tightly the clip was cut.
            samples = np.pad(samples, (0, 2 * front_end.window_length))
        frames, share = augmented_frames(samples, copy, front_end, variation, random)
        begin = round(start * share / shift - front_end.seconds_at(0) / front_end.frame_seconds)
        length = max(1, round((stop - word.start) * share / shift))
        return frames.take(np.arange(begin - margin, begin + length + margin), axis=0, mode="clip")

    for copy in range(1 + variation.augmentation.copies):
        yield framed(original, copy), copy, True
        if copy and random.random() < variation.decoys:
            yield framed(_hard_negative(original, random), copy), copy, False


def add_drift(
    tokens: Sequences, strengths: Floats, front_end: Extractor, random: np.random.Generator
) -> None:
    """Add a slow random drift to tokens that lie end to end, as if others had said them.

    `strengths` gives each token's typical drift as a share of the features' deviations.
    """
    from scipy.ndimage import gaussian_filter1d

    statics, (narrow, offsets) = front_end.statics, front_end.unspliced()
    drift = np.zeros((len(tokens.frames), narrow.dimensions), np.float32)
    white = random.standard_normal((len(drift), statics), np.float32)
    slow = gaussian_filter1d(white, _DRIFT_MS / front_end.shift_ms, axis=0, truncate=2.5)
    drift[:, :statics] = slow * (tokens.frames[:, :statics].std(axis=0) / slow.std())
    if isinstance(front_end, SlidingCepstra):
        fill_deltas(drift, statics, front_end.bands.delta_reach)
    strengths = strengths * random.uniform(0, _WIDEST_DRIFT, len(strengths))
    drift *= np.repeat(strengths, tokens.lengths)[:, None]
    tokens.frames[:] += spliced(drift, np.arange(len(drift)), offsets)


def non_speech(front_end: Extractor, random: np.random.Generator) -> Iterator[Floats]:
    """The features of silence, hiss, clicks, bursts and tones, which negative speech may lack."""
    if not front_end.takes_audio:
        return iter(())
    return map(front_end.extract, non_speech_samples(front_end.rate, random))
