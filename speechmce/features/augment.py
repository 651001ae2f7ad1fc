"""More training audio from the same clips: other speeds, rooms, noises and channels."""

from typing import Annotated

import msgspec
import numpy as np

from speechmce.arrays import Floats
from speechmce.config import NonNegative, Settings, Share
from speechmce.features.extractor import Extractor
from speechmce.features.resampling import resample
from speechmce.features.signal import loudest_rms

_TRANSITION_HZ = 300
# From a telephone line's band to that of any file sampled at 8 kHz.
_LOW_EDGES_HZ, _HIGH_EDGES_HZ = (0, 300), (3600, 4100)
_Decibels = Annotated[float, msgspec.Meta(ge=0, le=60)]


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


def clip_peaks(samples: Floats, decibels: float) -> Floats:
    """Flatten the waveform `decibels` below its peak, as a recorder with too much gain does."""
    centred = samples - samples.mean()
    limit = float(np.abs(centred).max() * 10 ** (-decibels / 20))
    return centred.clip(-limit, limit)


def band_pass(samples: Floats, rate: int, low_hz: float, high_hz: float) -> Floats:
    """Keep what a telephone line would: a gentle fall below `low_hz`, nothing above `high_hz`."""
    size = 1 << (len(samples) + rate // 20).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / rate).astype(np.float32)
    gains = hertz**2 / np.sqrt(hertz**4 + max(low_hz, 1) ** 4)  # Butterworth, second order.
    gains *= np.sin(np.pi / 2 * ((high_hz - hertz) / _TRANSITION_HZ).clip(0, 1)) ** 2
    return np.fft.irfft(np.fft.rfft(samples - samples.mean(), size) * gains)[: len(samples)]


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
    clipping: the share of copies whose peaks are cut off.
    clipping_db: the range of how far below its peak a copy is cut.
    telephone: the share of copies that keep only a telephone's band.
    """

    copies: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0
    speed: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.1
    reverberation: Share = 0.0
    noise: Share = 0.0
    snr_db: tuple[NonNegative, NonNegative] = (15.0, 50.0)
    padding_ms: Annotated[float, msgspec.Meta(ge=0, le=10_000)] = 0.0
    clipping: Share = 0.0
    clipping_db: tuple[_Decibels, _Decibels] = (3.0, 20.0)
    telephone: Share = 0.0

    @classmethod
    def unused_by(cls, front_end: Extractor, group: str) -> dict[str, str]:
        """For `Settings.unused`: the keys of the augmentation called `group` that need audio."""
        keys = [] if front_end.takes_audio else set(cls.__struct_fields__) - {"copies", "speed"}
        return {f"{group}.{key}": "precomputed features hold no audio" for key in keys}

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
        # A share of 0 draws no number, so that it leaves a seeded experiment's copies as they are.
        if self.clipping and random.random() < self.clipping:
            low, high = sorted(self.clipping_db)
            samples = clip_peaks(samples, random.uniform(low, high))
        if self.telephone and random.random() < self.telephone:
            edges = random.uniform(*_LOW_EDGES_HZ), random.uniform(*_HIGH_EDGES_HZ)
            samples = band_pass(samples, rate, *edges)
        return samples
