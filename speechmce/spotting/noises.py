"""Sounds that no spotter should fire on, and that its negative speech may lack."""

from collections.abc import Iterator

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.augment import add_noise
from speechmce.features.live import LiveFrontEnd


def noises(front_end: LiveFrontEnd, random: np.random.Generator) -> Iterator[Floats]:
    """The features of silence, hiss, clicks, bursts and tones. Given features have none."""
    if front_end.given:
        return iter(())
    rate = front_end.rate
    times, sounds = np.arange(2 * rate) / rate, [np.zeros(rate)]
    for _ in range(6):
        tone = np.sin(2 * np.pi * 50 * 80 ** random.random() * times)
        hiss = add_noise(tone, rate, 0, random) - tone
        gate = np.sin(2 * np.pi * random.uniform(0.5, 5) * times) > 0
        clicks = random.random(len(times)) < random.uniform(1, 20) / rate
        sounds += hiss, hiss * gate, tone * gate, clicks + 1e-3 * hiss
    return (front_end.features(front_end.log_bands(0.1 * sound)) for sound in sounds)
