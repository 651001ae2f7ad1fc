"""More training audio from the same clips: other speeds, rooms and noises."""

from typing import Annotated

import msgspec
import numpy as np

from speechmce.arrays import Floats
from speechmce.config import NonNegative, Settings, Share
from speechmce.features.signal import loudest_rms, resample


def change_speed(samples: Floats, factor: float) -> Floats:
    """Play `factor` times as fast, which also scales pitch and formants, like another speaker."""
    return resample(samples, factor, 1, "MQ")


def add_noise(samples: Floats, rate: int, snr_db: float, random: np.random.Generator) -> Floats:
    """Add noise of a random colour, from white to brown, `snr_db` below the loudest syllable."""
    size = 1 << (len(samples) - 1).bit_length()
    spectrum = random.standard_normal(size + 2, np.float32).view(np.complex64)
    hertz = np.fft.rfftfreq(size, 1 / rate).astype(np.float32)
    spectrum *= np.maximum(hertz, 100) ** -random.uniform(0, 1)
    noise = np.fft.irfft(spectrum)[: len(samples)]
    return samples + noise * float(loudest_rms(samples, rate) * 10 ** (-snr_db / 20) / noise.std())


def reverberate(samples: Floats, rate: int, seconds: float, random: np.random.Generator) -> Floats:
    """Add the echo of a room in which sound takes `seconds` to fall by 60 dB."""
    times = np.arange(max(2, int(seconds * rate)), dtype=np.float32) / (seconds * rate)
    response = random.standard_normal(len(times), np.float32) * 1000**-times
    direct_to_echo_db = random.uniform(3, 15)
    response *= 10 ** (-direct_to_echo_db / 20) / np.sqrt(np.sum(response**2))
    response[0] = 1
    size = 1 << (len(samples) + len(response)).bit_length()
    spectrum = np.fft.rfft(samples, size)
    # With `*`, numpy may swap the factors to reuse one, and so round a complex product otherwise.
    return np.fft.irfft(np.multiply(spectrum, np.fft.rfft(response, size)))[: len(samples)]


def set_into_speech(
    samples: Floats,
    start: int,
    stop: int,
    before: Floats,
    after: Floats,
    rate: int,
    random: np.random.Generator,
) -> tuple[Floats, int]:
    """The word at `start : stop` between other speech about as loud, and where it then starts."""
    lead, tail = (random.uniform(0, 0.1, 2) * rate).astype(int)
    first, level = max(0, start - lead), loudest_rms(samples[start : stop + 1], rate)

    def levelled(speech: Floats) -> Floats:
        gain = level * 10 ** (random.uniform(-6, 6) / 20)
        return speech * float(gain / max(loudest_rms(speech, rate), 1e-5))

    word = samples[first : stop + tail] if len(after) else samples[first:]
    parts = [levelled(before), word, levelled(after) if len(after) else after]
    return np.concatenate(parts), len(before) + start - first


class Augmentation(Settings, frozen=True):
    """Copies of each training clip. The clip itself is kept too.

    copies: how many. Their speeds are spread evenly over 1 ± `speed`.
    reverberation, noise: the share of copies that get each.
    snr_db: the range of the noise's level below the speech.
    padding_ms: a noisy copy gains up to this much background on each side.
    """

    copies: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0
    speed: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.1
    reverberation: Share = 0.0
    noise: Share = 0.0
    snr_db: tuple[NonNegative, NonNegative] = (15.0, 50.0)
    padding_ms: Annotated[float, msgspec.Meta(ge=0, le=10_000)] = 0.0

    def apply(self, samples: Floats, rate: int, copy: int, random: np.random.Generator) -> Floats:
        """Copy number `copy`, from 1 to `copies`. Copy 0 is the clip itself."""
        if copy == 0:
            return samples
        steps = (self.copies + 1) // 2
        factor = 1 + self.speed * (-1) ** copy * ((copy + 1) // 2) / steps
        if samples.ndim == 2:  # Features from elsewhere can only change their pace.
            return samples[np.arange(0, len(samples), factor).astype(int).clip(0, len(samples) - 1)]
        samples = change_speed(samples, factor)
        noisy = random.random() < self.noise
        if noisy and self.padding_ms:
            before, after = (random.uniform(0, self.padding_ms, 2) * rate / 1000).astype(int)
            silences = np.zeros(before, np.float32), np.zeros(after, np.float32)
            samples = np.concatenate([silences[0], samples - samples.mean(), silences[1]])
        if random.random() < self.reverberation:
            samples = reverberate(samples, rate, random.uniform(0.1, 0.6), random)
        if noisy:
            samples = add_noise(
                samples, rate, random.uniform(min(self.snr_db), max(self.snr_db)), random
            )
        return samples
