"""Endpointing: reading a clip of a keyword, and finding the word in it."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechmce.arrays import Floats
from speechmce.features.cepstra import FrontEnd
from speechmce.features.extractor import Extractor
from speechmce.features.precomputed import frame_span
from speechmce.features.reading import check_clip_length, check_not_silent
from speechmce.features.resampling import resample
from speechmce.features.sliding_cepstra import NATS_A_DECIBEL
from speechmce.io.audio import audio_size, read_audio
from speechmce.io.clips import Clip
from speechmce.io.feature_files import read_features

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


@functools.cache
def _bands(rate: int) -> FrontEnd:
    return FrontEnd("logmel", rate=rate, low_hz=100, high_hz=min(6800, 0.45 * rate), floor=10.0)


def word_span(samples: Floats, rate: int) -> tuple[int, int]:
    """The samples over which speech most outweighs its absence.

    Unlike trimming by loudness, this leaves out the clicks and breaths around a word.
    """
    sound = np.flatnonzero(samples)  # An editor's digital silence would hide the room's noise.
    front_end, samples = _bands(rate), np.ascontiguousarray(samples, np.float32)
    bands = front_end.static_features(samples[sound[0] : sound[-1]]) if len(sound) else sound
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
    first, shift = int(sums[:last].argmin()), front_end.shift
    return sound[0] + first * shift, sound[0] + (last - 1) * shift + front_end.window_length


def read_word(clip: Clip, front_end: Extractor) -> Word:
    """A word with some of the audio around it, at the front end's rate.

    Precomputed features have no loudness by which to find the word, so they are taken whole.
    """
    spare = round(CONTEXT_SECONDS * front_end.input_rate)
    if not front_end.takes_audio:
        span = frame_span(clip, front_end)
        check_clip_length(clip, len(span) * front_end.frame_seconds, front_end)
        first = max(0, span.start - spare)
        frames = read_features(clip.path, first, span.stop + spare)
        return Word(frames, span.start - first, span.stop - first)
    total, rate = audio_size(clip.path)
    marked = clip.start > 0 or clip.stop is not None
    start, stop = clip.start, total if clip.stop is None else min(clip.stop, total)
    # A mark may be as short as a phoneme, since the audio around it is read too.
    check_clip_length(clip, max((stop - start) / rate, 0.1 * marked), front_end)
    first = max(0, start - round(CONTEXT_SECONDS * rate))
    samples, _ = read_audio(clip.path, first, stop + round(CONTEXT_SECONDS * rate))
    check_not_silent(clip, samples)
    samples = resample(samples, rate, front_end.rate)
    start, stop = (round((place - first) * front_end.rate / rate) for place in (start, stop))
    if not marked:
        start, stop = word_span(samples, front_end.rate)
    first = max(0, start - spare)
    return Word(samples[first : stop + spare // 2], start - first, stop - first)
