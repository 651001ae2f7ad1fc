"""A small formant synthesiser: a buzz and a hiss, each through a moving filter."""

from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats

RATE = 16_000
HOP = 128  # Samples. The filters are drawn afresh this often, and phones last whole hops.
_HERTZ = np.fft.rfftfreq(2 * HOP, 1 / RATE).astype(np.float32)
_WINDOW = np.sin(np.pi * (np.arange(2 * HOP, dtype=np.float32) + 0.5) / (2 * HOP))


class Sound(NamedTuple):
    """One steady part of a phone: its length, formants, and the strength of each source."""

    milliseconds: float
    f1: float
    f2: float
    f3: float
    voice: float = 1.0
    breath: float = 0.0
    hiss: float = 0.0
    hiss_hz: float = 4000.0


def _stop(f2: float, f3: float, burst_hz: float, voiced: bool) -> list[Sound]:
    closure = Sound(50, 200, f2, f3, voice=0.12 * voiced)
    burst = Sound(12, 300, f2, f3, voice=0.2 * voiced, hiss=0.2, hiss_hz=burst_hz)
    return [closure, burst] + [Sound(36, 400, f2, f3, voice=0, breath=0.2)] * (not voiced)


def _fricative(f2: float, hiss: float, hiss_hz: float, voice: float) -> list[Sound]:
    return [Sound(100 - 60 * voice, 280, f2, 2500, voice, hiss=hiss, hiss_hz=hiss_hz)]


PHONES = {
    "IY": [Sound(170, 290, 2250, 2950)],
    "IH": [Sound(90, 410, 1950, 2550)],
    "EH": [Sound(110, 550, 1800, 2500)],
    "AH": [Sound(90, 630, 1220, 2500)],
    "AA": [Sound(150, 730, 1120, 2450)],
    "AO": [Sound(140, 570, 860, 2400)],
    "UW": [Sound(160, 320, 920, 2250)],
    "ER": [Sound(130, 480, 1350, 1700)],
    "OW": [Sound(100, 510, 950, 2400), Sound(80, 410, 820, 2350)],
    "EY": [Sound(100, 480, 1950, 2600), Sound(80, 350, 2200, 2800)],
    "AY": [Sound(120, 710, 1200, 2500), Sound(80, 430, 1900, 2550)],
    "W": [Sound(60, 300, 650, 2200, 0.5)],
    "Y": [Sound(60, 260, 2150, 3000, 0.5)],
    "R": [Sound(60, 330, 1080, 1450, 0.6)],
    "L": [Sound(70, 340, 1050, 2850, 0.5)],
    "M": [Sound(70, 250, 950, 2200, 0.3)],
    "N": [Sound(70, 250, 1550, 2650, 0.3)],
    "B": _stop(1100, 2200, 1200, True),
    "P": _stop(1100, 2200, 1200, False),
    "D": _stop(1700, 2650, 3900, True),
    "T": _stop(1700, 2650, 3900, False),
    "G": _stop(2000, 2400, 2200, True),
    "K": _stop(2000, 2400, 2200, False),
    "F": _fricative(1100, 0.05, 3500, 0),
    "V": _fricative(1100, 0.04, 3500, 0.2),
    "TH": _fricative(1500, 0.05, 6000, 0),
    "S": _fricative(1600, 0.3, 5600, 0),
    "Z": _fricative(1600, 0.2, 5600, 0.2),
    "SH": _fricative(1900, 0.35, 2900, 0),
    "JH": _stop(1900, 2700, 2900, True)[:1] + _fricative(1900, 0.2, 2900, 0.2),
    "CH": _stop(1900, 2700, 2900, False)[:1] + _fricative(1900, 0.3, 2900, 0),
    "HH": [Sound(70, 500, 1600, 2500, voice=0, breath=0.2)],
    "SIL": [Sound(140, 500, 1500, 2500, voice=0)],
}


class Voice(NamedTuple):
    """`formants` scales each formant, as a vocal tract's size and an accent do."""

    pitch: float
    formants: Floats
    tempo: float
    tilt: float
    noise: float

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Voice":
        smallness = random.uniform(0, 1)
        return cls(
            pitch=95 * 2.4**smallness,
            formants=(0.92 + 0.28 * smallness) * random.lognormal(0, 0.04, 3),
            tempo=random.lognormal(0, 0.12),
            tilt=random.uniform(-0.3, 0.3),
            noise=10 ** (-random.uniform(14, 30) / 20),
        )


def _resonance(centre: Floats, width: Floats | float) -> Floats:
    """The gain of a pole pair at each frequency, which is 1 at zero."""
    return centre**2 / np.sqrt((centre**2 - _HERTZ**2) ** 2 + (width * _HERTZ) ** 2)


def _unit_power(gains: Floats) -> Floats:
    return gains / np.sqrt(np.mean(gains**2, axis=1, keepdims=True))


def _spectra(signal: Floats) -> np.ndarray:
    hops = signal.astype(np.float32).reshape(-1, HOP)
    return np.fft.rfft(np.hstack([hops[:-1], hops[1:]]) * _WINDOW)


def speak(phones: list[str], voice: Voice, random: np.random.Generator) -> tuple[Floats, list[int]]:
    """Samples, and the sample at which each phone ends. No two renderings are alike."""
    rows, ends = [], []
    for phone in phones:
        for sound in PHONES[phone]:
            varied = np.array(sound) * random.lognormal(
                0, [0.25, 0.06, 0.06, 0.04, 0.3, 0.5, 0.5, 0.2]
            )
            rows += [varied[1:]] * max(1, round(varied[0] * voice.tempo * RATE / HOP / 1000))
        ends.append(len(rows) * HOP)
    tracks = np.array(rows, np.float32)
    # The tongue and lips take about 50 ms to move, which is what joins a consonant to its vowel.
    glide = np.arange(len(tracks))[:, None] + np.arange(-3, 4)
    formants = tracks[:, :3].take(glide, axis=0, mode="clip").mean(axis=1) * voice.formants
    f1, f2, f3 = formants.astype(np.float32).T[..., None]
    buzz, breath, hiss, hiss_hz = tracks[:, 3:].T[..., None]
    tract = _resonance(f1, 90) * _resonance(f2, 120) * _resonance(f3, 170)
    tract *= _resonance(1.35 * f3, 300) * (1 + (_HERTZ / 2000) ** 2) ** 1.2
    friction = _resonance(hiss_hz, 0.5 * hiss_hz) * _HERTZ

    length = (len(tracks) + 1) * HOP
    pitch = voice.pitch * random.lognormal(0, 0.08) * np.linspace(1.1, 0.85, length)
    pulses = np.diff(np.floor(np.cumsum(pitch) / RATE), prepend=0) * np.sqrt(RATE / pitch)
    shaped = _spectra(pulses - pulses.mean()) * buzz * _unit_power(tract / (1 + _HERTZ / 900))
    hisses = hiss * _unit_power(friction) + breath * _unit_power(tract * _HERTZ) + voice.noise
    shaped += _spectra(random.standard_normal(length)) * hisses
    frames = np.fft.irfft(shaped * (1 + _HERTZ / 1000) ** voice.tilt) * _WINDOW
    samples = np.zeros((len(frames) + 1, HOP))
    samples[:-1] += frames[:, :HOP]
    samples[1:] += frames[:, HOP:]
    # Frame i is centred half a hop after the middle of the hop that it describes.
    samples = samples.ravel()[HOP // 2 : -HOP // 2]
    return 0.5 * samples / np.abs(samples).max(), ends
