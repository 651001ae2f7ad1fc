"""One client's audio on its way from bytes to detections."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.extractor import Extractor
from speechmce.features.resampling import live_resampler
from speechmce.io.audio.decoders.base import check_limits
from speechmce.io.audio.decoders.mixing import mixed, mixing_window
from speechmce.io.audio.pipe import SUBTYPES, WAV_PCM, Layout
from speechmce.spotting.listener import Detection, Detector

_MOST_STEPS = 10  # In one search, so that a client that sends fast keeps no other waiting.


class Heard(NamedTuple):
    """A keyword, and when it ended by the client's clock, in milliseconds."""

    timestamp: int
    label: str


def pcm_layout(rate: object, width: object, channels: object) -> Layout:
    """From a message's fields, which may hold anything."""
    if not (type(rate) is int and type(width) is int and type(channels) is int):
        raise SpeechMCEError("Audio needs a rate, a width and channels. Give whole numbers.")
    check_limits("The stream", rate, channels)
    if (WAV_PCM, width) not in SUBTYPES:
        raise SpeechMCEError(f"The width is {width} bytes. Send PCM of 1, 2, 3 or 4.")
    return Layout(rate, channels, width * channels, SUBTYPES[WAV_PCM, width])


class _Group:
    """The listeners of the detectors that have one front end, whose frames are computed once."""

    def __init__(self, front_end: Extractor, detectors: Sequence[Detector], rate: int) -> None:
        self._resample, self._features = live_resampler(rate, front_end.rate), front_end.stream()
        self._listeners = [
            own.listen(front_end.rate) for own in detectors if own.front_end is front_end
        ]

    def push(self, samples: Floats, last: bool) -> list[Detection]:
        frames = self._features.push(self._resample(samples, last), last=last)
        return [one for own in self._listeners for one in own.push_frames(frames, last=last)]


class AudioStream:
    """Audio of one layout, which is searched in whole steps of 100 ms.

    Clients send as little as 10 ms at a time, and searching each message would cost more than
    the model does. `add` and `take` are brief. `search` is not, and may run on another thread.

    origin: the time of the first sample by the client's clock, in milliseconds.
    """

    def __init__(self, detectors: Sequence[Detector], layout: Layout, origin: int) -> None:
        self.layout, self._origin = layout, origin
        front_ends = {id(detector.front_end): detector.front_end for detector in detectors}
        self._groups = [_Group(own, detectors, layout.rate) for own in front_ends.values()]
        self._step = mixing_window(layout.rate) * layout.frame
        self._waiting, self._bytes_taken = bytearray(), 0

    @property
    def is_ready(self) -> bool:
        return len(self._waiting) >= self._step

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _MOST_STEPS * self._step

    @property
    def timestamp(self) -> int:
        """Of the end of the audio that has been taken."""
        return self._origin + 1000 * self._bytes_taken // (self.layout.frame * self.layout.rate)

    def add(self, audio: bytes) -> None:
        self._waiting += audio

    def take(self, *, last: bool = False) -> bytearray:
        """The whole steps that wait. A busy server thus takes several, which costs less."""
        unit = self.layout.frame if last else self._step
        size = min(len(self._waiting) // unit * unit, _MOST_STEPS * self._step)
        taken = self._waiting[:size]
        del self._waiting[:size]
        self._bytes_taken += size
        return taken

    def search(self, audio: bytearray, last: bool) -> list[Heard]:
        """The keywords that this audio settles, in order."""
        blocks = mixed([self.layout.decode(bytes(audio))], self.layout.rate)
        samples = np.concatenate([np.empty(0, np.float32), *blocks])
        found = (one for group in self._groups for one in group.push(samples, last))
        return sorted(Heard(self._origin + round(1000 * one.end), one.label) for one in found)
