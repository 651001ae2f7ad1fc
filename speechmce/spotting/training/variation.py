"""Varied copies of audio for an encoder, which hears level, noise and context as they come."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.features.augment import add_noise, set_into_speech
from speechmce.features.encoder import RATE
from speechmce.features.signal import loudest_rms
from speechmce.spotting.endpoints import Word
from speechmce.spotting.training.chain_settings import ChainVariation

_LOUDEST_DB = -40, -3  # The range of a copy's loudest syllable. Clipped audio is near the top.
_LEAD_SECONDS, _TAIL_SECONDS = (0.4, 0.9), 0.35


class Surroundings(NamedTuple):
    """16-bit audio to set a word in. Sound n is `sounds[bounds[n] : bounds[n + 1]]`."""

    speech: Ints
    sounds: Ints
    bounds: Ints

    def some_speech(self, length: int, random: np.random.Generator) -> Floats:
        start = random.integers(max(1, len(self.speech) - length))
        return self.speech[start : start + length].astype(np.float32)

    def some_sound(self, length: int, random: np.random.Generator) -> Floats:
        """Looped, with an RMS of 1 unless it is nearly silent."""
        number = random.integers(len(self.bounds) - 1)
        sound = self.sounds[self.bounds[number] : self.bounds[number + 1]]
        looped = np.resize(np.roll(sound, random.integers(len(sound))), length).astype(np.float32)
        return looped / max(float(looped.std()), 30.0)


def varied(
    samples: Floats,
    copy: int,
    variation: ChainVariation,
    surroundings: Surroundings,
    random: np.random.Generator,
) -> Floats:
    """Copy number `copy`. Copy 0 is the audio itself."""
    if copy == 0 or variation.augmentation.copies == 0:
        return samples
    samples = variation.augmentation.apply(samples, RATE, copy, random).astype(np.float32)
    loudest = max(float(loudest_rms(samples, RATE)), 1e-6)
    if len(surroundings.sounds) and random.random() < variation.sounds:
        # A word's own RMS is about half that of its loudest syllable.
        low, high = sorted(variation.sounds_db)
        level = loudest / 2 * 10 ** (-random.uniform(low, high) / 20)
        samples = samples + level * surroundings.some_sound(len(samples), random)
    return samples * (10 ** (random.uniform(*_LOUDEST_DB) / 20) / loudest)


def half_of(word: Word, random: np.random.Generator) -> Word:
    """The word with about half of it cut out, at either end."""
    samples, start, stop = word
    middle = round(start + (stop - start) * random.uniform(0.42, 0.58))
    cut = slice(middle, stop) if random.random() < 0.5 else slice(start, middle)
    return Word(np.delete(samples, cut), start, stop - (cut.stop - cut.start))


def word_copy(
    word: Word,
    copy: int,
    variation: ChainVariation,
    surroundings: Surroundings,
    random: np.random.Generator,
) -> Word:
    """A varied copy, with the context that the encoder needs on each side."""
    lead, tail = round(random.uniform(*_LEAD_SECONDS) * RATE), round(_TAIL_SECONDS * RATE)
    samples, start, stop = word
    length = stop - start
    if copy and len(surroundings.speech) and random.random() < variation.in_speech:
        lengths = lead, tail * (random.random() < 0.5)
        before, after = (surroundings.some_speech(count, random) for count in lengths)
        samples, start = set_into_speech(samples, start, stop, before, after, RATE, random)
    samples = np.pad(samples, (lead, tail))[start : start + lead + length + tail]
    changed = varied(samples, copy, variation, surroundings, random)
    share = len(changed) / len(samples)
    return Word(changed, round(lead * share), round((lead + length) * share))


def non_speech_samples(rate: int, random: np.random.Generator) -> Iterator[Floats]:
    """Silence, hiss, clicks, bursts and tones, which negative speech may lack."""
    times, sounds = np.arange(2 * rate) / rate, [np.zeros(rate)]
    for _ in range(6):
        tone = np.sin(2 * np.pi * 50 * 80 ** random.random() * times)
        hiss = add_noise(tone, rate, 0, random) - tone
        gate = np.sin(2 * np.pi * random.uniform(0.5, 5) * times) > 0
        clicks = random.random(len(times)) < random.uniform(1, 20) / rate
        sounds += hiss, hiss * gate, tone * gate, clicks + 1e-3 * hiss
    return ((0.1 * sound).astype(np.float32) for sound in sounds)
