"""Reading a clip of a keyword, and finding the word in it."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechmce.arrays import Floats
from speechmce.features.live import NATS_A_DECIBEL, LiveFrontEnd
from speechmce.features.reading import check_clip_length, check_not_silent
from speechmce.features.signal import resample
from speechmce.io.audio import audio_size, read_audio
from speechmce.io.clips import Clip

CONTEXT_SECONDS = 0.7
_ABOVE_NOISE_DB, _BELOW_PEAK_DB = 6, 38
_CLICK_MS = 30
# As shares of the most salient frame: where a frame starts to count as speech, and counts fully.
_FAINT, _CLEAR = 0.1, 0.25


class Word(NamedTuple):
    """The word is `samples[start:stop]`."""

    samples: Floats
    start: int
    stop: int


def word_span(samples: Floats, front_end: LiveFrontEnd) -> tuple[int, int]:
    """The stretch in which speech most outweighs its absence.

    Unlike trimming by loudness, this leaves out the clicks and breaths around a word.
    """
    sound = np.flatnonzero(samples)  # An editor's digital silence would hide the room's noise.
    bands = front_end.log_bands(samples[sound[0] : sound[-1]]) if len(sound) else sound
    if len(bands) == 0:
        return 0, len(samples)
    reach = front_end.frames_in(_CLICK_MS)

    def without_clicks(values: Floats) -> Floats:
        return np.median(sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1), axis=1)

    floors = np.maximum(
        np.percentile(bands, 10, axis=0) + _ABOVE_NOISE_DB * NATS_A_DECIBEL,
        without_clicks(bands.max(axis=1)).max() - _BELOW_PEAK_DB * NATS_A_DECIBEL,
    )
    salience = without_clicks(np.maximum(bands - floors, 0).mean(axis=1)) + 1e-9
    sums = np.cumsum([0, *np.minimum(salience / salience.max(), _CLEAR) - _FAINT])
    last = int((sums - np.minimum.accumulate(sums)).argmax())
    first, shift = int(sums[:last].argmin()), front_end.bands.shift
    return sound[0] + first * shift, sound[0] + (last - 1) * shift + front_end.bands.window_length


def read_word(clip: Clip, front_end: LiveFrontEnd) -> Word:
    """A word with some of the audio around it, at the front end's rate."""
    total, rate = audio_size(clip.path)
    marked = clip.start > 0 or clip.stop is not None
    start, stop = clip.start, total if clip.stop is None else min(clip.stop, total)
    # A mark may be as short as a phoneme, since the audio around it is read too.
    check_clip_length(clip, max((stop - start) / rate, 0.1 * marked), front_end.bands)
    first = max(0, start - round(CONTEXT_SECONDS * rate))
    samples, _ = read_audio(clip.path, first, stop + round(CONTEXT_SECONDS * rate))
    check_not_silent(clip, samples)
    samples = resample(samples, rate, front_end.rate)
    start, stop = (round((place - first) * front_end.rate / rate) for place in (start, stop))
    if not marked:
        start, stop = word_span(samples, front_end)
    spare = round(CONTEXT_SECONDS * front_end.rate)
    first = max(0, start - spare)
    return Word(samples[first : stop + spare // 2], start - first, stop - first)
