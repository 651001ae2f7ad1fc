"""Sounds that are none of the words, made from the training clips so that nothing is downloaded.

They have the clips' own voices and microphones, so only what is said can tell them from words.
"""

from collections.abc import Callable, Sequence

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.augment import change_speed, reverberate
from speechmce.features.signal import loudest_rms, trim

_FADE_SECONDS = 0.01
_MARGIN_SECONDS = 0.03
SOURCES = 3  # Clips that go into one sound. The first two have different labels if they can.


def _faded(samples: Floats, rate: int) -> Floats:
    places = np.arange(len(samples), dtype=np.float32)
    return samples * np.minimum(np.minimum(places, places[::-1]) / (_FADE_SECONDS * rate), 1)


def _word(samples: Floats, rate: int) -> Floats:
    word = trim(samples, rate, _MARGIN_SECONDS)
    return (word - word.mean()) * (0.1 / max(loudest_rms(word, rate), 1e-9))


def _backwards(clips: Sequence[Floats], rate: int, random: np.random.Generator) -> Floats:
    return clips[0][::-1]


def _halves(clips: Sequence[Floats], rate: int, random: np.random.Generator) -> Floats:
    """The start of one word and the end of another, as a word that rhymes with either."""
    first, second = (_word(clip, rate) for clip in clips[:2])
    halves = first[: len(first) // 2], second[len(second) // 2 :]
    return np.concatenate([_faded(half, rate) for half in halves])


def _babble(clips: Sequence[Floats], rate: int, random: np.random.Generator) -> Floats:
    """Pieces about as long as a phone or two, some of them backwards, as running speech."""
    words, pieces = [_word(clip, rate) for clip in clips], list[Floats]()
    length = random.uniform(0.7, 2) * np.mean([len(word) for word in words])
    while sum(len(piece) for piece in pieces) < length:
        word = words[random.integers(len(words))]
        size = min(len(word), int(random.uniform(0.06, 0.18) * rate))
        piece = word[random.integers(len(word) - size + 1) :][:size]
        pieces.append(_faded(piece[:: random.choice([1, -1])], rate))
    return np.concatenate(pieces)


def _noise(clips: Sequence[Floats], rate: int, random: np.random.Generator) -> Floats:
    """A hiss or a buzz, with a random spectrum and a steady or changing loudness."""
    length = int(random.uniform(0.3, 1.2) * rate)

    def curve(values: Floats, places: Floats) -> Floats:
        return np.exp(np.interp(places, np.linspace(0, 1, len(values)), values))

    times, source = np.linspace(0, 1, length), random.standard_normal(length)
    if random.random() < 0.5:
        hertz = curve(random.uniform(4, 7) + random.normal(0, 0.2, 4), times)
        source = np.cumsum(hertz / rate) % 1 - 0.5 + 0.03 * source
    spectrum = np.fft.rfft(source, 1 << length.bit_length())
    spectrum *= curve(random.normal(0, 1.2, 12).cumsum(), np.linspace(0, 1, len(spectrum)) ** 0.5)
    loudness = curve(random.normal(0, random.uniform(0, 2), random.integers(2, 30)), times)
    noise = np.fft.irfft(spectrum)[:length] * loudness
    return 0.05 * noise / noise.std()


def _vowel(clip: Floats, rate: int, random: np.random.Generator) -> Floats:
    """The part of a word around its peak."""
    word = _word(clip, rate)
    size = min(len(word), int(random.uniform(0.1, 0.4) * rate))
    return word[max(0, min(int(np.abs(word).argmax()) - size // 2, len(word) - size)) :][:size]


def _cry(clips: Sequence[Floats], rate: int, random: np.random.Generator) -> Floats:
    """A vowel that is far too high, held or repeated, as an animal's call or a baby's."""
    call = change_speed(_vowel(clips[0], rate, random), random.uniform(1.8, 3.5))
    if random.random() < 0.5:
        return np.tile(np.concatenate([call, call[::-1]]), random.integers(2, 5))
    pause = int(random.uniform(0.05, 0.3) * rate)
    return np.tile(np.pad(_faded(call, rate), (0, pause)), random.integers(1, 4))


def _barks(clips: Sequence[Floats], rate: int, random: np.random.Generator) -> Floats:
    """A vowel that is too high or too low, and often hoarse, which dies away in an echo."""
    speed = random.uniform(1.3, 2.2) if random.random() < 0.7 else random.uniform(0.5, 0.75)
    bark = change_speed(_vowel(clips[0], rate, random), speed)
    seconds = np.arange(len(bark)) / rate
    if random.random() < 0.6:
        knots = np.arange(0, seconds[-1] + 0.01, 0.003)
        bark = bark * np.interp(
            seconds, knots, random.normal(random.uniform(0, 1.5), 1, len(knots))
        )
    bark = _faded(bark * np.exp(-seconds / random.uniform(0.05, 0.3)), rate)
    pauses = (random.uniform(0.1, 0.4, random.integers(1, 4)) * rate).astype(int)
    sound = np.concatenate([np.pad(bark * random.uniform(0.4, 1), (0, pause)) for pause in pauses])
    return reverberate(sound.astype(np.float32), rate, random.uniform(0.1, 0.9), random)


def _knocks(clips: Sequence[Floats], rate: int, random: np.random.Generator) -> Floats:
    """Bursts of noise that die away, from a click to a sneeze, over a quieter noise."""
    sound, floor = (_noise(clips, rate, random) for _ in range(2))
    loudness = np.zeros(len(sound))
    for start in random.integers(len(sound), size=random.integers(1, 6)):
        decay = rate * np.exp(random.uniform(np.log(0.003), np.log(0.15)))
        loudness[start:] += random.uniform(0.2, 1) * np.exp(-np.arange(len(sound) - start) / decay)
    return sound * loudness + np.resize(floor, len(sound)) * 10 ** random.uniform(-3, -1)


# Each kind is a class with an HMM of its own.
KINDS: tuple[Callable[[Sequence[Floats], int, np.random.Generator], Floats], ...] = (
    _backwards,
    _halves,
    _babble,
    _noise,
    _cry,
    _barks,
    _knocks,
)
