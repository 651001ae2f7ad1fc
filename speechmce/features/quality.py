"""What a recording has lost: its peaks to clipping, or its upper band to a telephone line."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.extractor import WIDE_BAND
from speechmce.io.audio import audio_blocks, audio_sizes, read_audio
from speechmce.io.clips import Clip
from speechmce.io.paths import holds_features

TELEPHONE_RATE = 8000  # Hz.
MEASURED_SECONDS = 10  # Enough to show a recording's band.
_FRAME_SECONDS, _BRIGHTEST_FRAMES = 0.016, 8
# Either side of a telephone's edge, leaving room for the slope of a resampler's filter.
_BELOW_EDGE_HZ, _ABOVE_EDGE_HZ = (2800, 3800), 4700
_CLIFF_DB = 40
_NOTABLE_CLIPPING = 0.001  # As a share of the samples.
_SAMPLED_CLIPS = 9


@lru_cache(8)
def _band_bases(rate: int) -> list[Floats]:
    """The windowed DFT's rows below the edge and above it, scaled to give a band's mean power."""
    size = round(_FRAME_SECONDS * rate)
    low, high, above = (round(hz * size / rate) for hz in (*_BELOW_EDGE_HZ, _ABOVE_EDGE_HZ))
    top, bases = size * min(rate, WIDE_BAND) // (2 * rate), []
    for bins in np.arange(low, high), np.arange(above, top):
        angles = 2 * np.pi * np.outer(bins, np.arange(size)) / size
        waves = np.r_[np.cos(angles), np.sin(angles)] * np.hanning(size) / len(bins) ** 0.5
        bases.append(waves.astype(np.float32))
    return bases


def _falls_at_edge(samples: Floats, rate: int) -> bool:
    """Measured in the frames with the most treble, where a fricative would show."""
    bases, samples = _band_bases(rate), samples[: MEASURED_SECONDS * rate]
    slopes = samples[1:] - samples[:-1]
    curves = slopes[1:] - slopes[:-1]
    count, size = len(curves) // bases[0].shape[1], bases[0].shape[1]
    slopes, curves = (own[: count * size].reshape(count, size) for own in (slopes, curves))
    brightest = slopes[np.vecdot(curves, curves).argsort()[-_BRIGHTEST_FRAMES:]].T
    below, above = (basis @ brightest for basis in bases)
    return bool(np.vdot(below, below) > 10 ** (_CLIFF_DB / 10) * np.vdot(above, above))


def effective_rate(samples: Floats, rate: int) -> int:
    """8000 for telephone audio that was upsampled, and otherwise `rate`.

    samples: one channel, of shape (samples,). The first ten seconds are measured.
    rate: their rate in Hz.

    >>> from speechmce.features.resampling import resample
    >>> noise = np.random.default_rng(0).standard_normal(8000, np.float32)
    >>> effective_rate(noise, 16_000), effective_rate(resample(noise, 8000, 16_000), 16_000)
    (16000, 8000)
    """
    upsampled = rate > 2.2 * _ABOVE_EDGE_HZ and _falls_at_edge(samples, rate)
    return TELEPHONE_RATE if upsampled else rate


def clipped_share(samples: Floats) -> float:
    """The share of samples that pile up at the extremes, which need not be at full scale.

    samples: one channel, of shape (samples,).

    >>> wave = np.sin(np.arange(16_000) / 10)
    >>> clipped_share(wave), round(clipped_share(wave.clip(-0.5, 0.5)), 1)
    (0.0, 0.7)
    """
    clipped = 0
    for side in samples, -samples:
        peak = side.max(initial=0)
        at_peak, near_peak = (np.count_nonzero(side > share * peak) for share in (0.98, 0.88))
        # Unclipped sound thins out towards its peak. Faint sound has too few levels to tell.
        if peak > 0.02 and at_peak >= 8 and at_peak > near_peak - at_peak:
            clipped += int(at_peak)
    return clipped / max(1, len(samples))


def quality_notes(path: Path, blocks: Iterable[tuple[Floats, int]] = ()) -> list[str]:
    """A sentence that names the recording if it is clipped, and one if it was upsampled.

    path: an audio file, which is read to its end. A file of features gets no notes.
    blocks: what `audio_blocks` gives for it, if that has already been read.
    """
    if holds_features(path):
        return []
    clipped, loudest, rate, band = 0.0, -1.0, 0, 0
    for block, rate in blocks or audio_blocks(path, MEASURED_SECONDS):
        clipped = max(clipped, clipped_share(block))
        if (energy := float(block.var()) * len(block)) > loudest:
            loudest, band = energy, effective_rate(block, rate)
    notes = []
    if clipped >= _NOTABLE_CLIPPING:
        notes.append(
            f"{path} is clipped: up to {clipped:.1%} of its samples are cut off. "
            "Record with less gain if you can."
        )
    if band < rate:
        notes.append(
            f"{path} is band-limited: it is sampled at {rate} Hz, but has no sound above "
            f"{band // 2} Hz, like telephone audio that was upsampled."
        )
    return notes


def _mostly_upsampled(clips: Sequence[Clip], sizes: dict[Path, tuple[int, int]]) -> bool:
    votes = []
    for clip in clips[:: max(1, len(clips) // _SAMPLED_CLIPS)]:
        # Past a mark's end too, since a lone nasal or vowel may have no treble.
        stop = clip.start + MEASURED_SECONDS * sizes[clip.path][1]
        with suppress(SpeechMCEError):  # Features, or a fault that training will name.
            samples, rate = read_audio(clip.path, clip.start, stop)
            votes.append(effective_rate(samples, rate) < rate)
    return 2 * sum(votes) > len(votes)


def training_rate(clips: Iterable[Clip], *, by_label: bool = True) -> int:
    """The highest rate, up to 16 kHz, whose band all the audio has.

    A band that only some labels have would give them away. So one file at a lower rate lowers
    it, and so does a group in which most clips are upsampled telephone audio.

    clips: all the training audio. Negative audio has the empty label.
    by_label: whether each label is a group. If not, as for transcripts, all clips are one.
    """
    groups: dict[str, list[Clip]] = {}
    for clip in clips:
        groups.setdefault(clip.label if by_label else "", []).append(clip)
    sizes = audio_sizes(clip.path for own in groups.values() for clip in own)
    rate = min(WIDE_BAND, *(rate for _, rate in sizes.values()))
    if rate > TELEPHONE_RATE and any(_mostly_upsampled(own, sizes) for own in groups.values()):
        return TELEPHONE_RATE
    return rate
