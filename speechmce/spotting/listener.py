"""The detector, which takes a stream of samples in chunks of any size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.live import FeatureStream, LiveFrontEnd
from speechmce.io.audio import HIGHEST_RATE, LOWEST_RATE
from speechmce.io.feature_files import LARGEST
from speechmce.spotting.keywords import Search

BLOCK_SECONDS = 10  # Longer chunks are taken this much at a time, which bounds the memory.


class Detection(NamedTuple):
    """Times are in seconds from the start of the stream. A near miss is below its threshold."""

    label: str
    score: float
    start: float
    end: float
    near_miss: bool = False


def _as_samples(chunk: Floats) -> Floats:
    samples = np.asarray(chunk)
    if samples.dtype == np.int16:
        samples = samples / np.float32(32768)
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise SpeechMCEError(
            f"The samples are {samples.dtype} of shape {samples.shape}. Pass one channel of "
            "int16 samples, or of floating-point ones with full scale at 1."
        )
    if not -1e10 < samples.min(initial=0) <= samples.max(initial=0) < 1e10:
        raise SpeechMCEError("The samples hold NaN or infinity. Mend them or leave them out.")
    return samples.astype(np.float32, copy=False)


def _as_frames(chunk: Floats, columns: int) -> Floats:
    frames = np.asarray(chunk, np.float32)
    if frames.shape[1:] != (columns,) or not np.abs(frames).max(initial=0) <= LARGEST:
        raise SpeechMCEError(
            f"This spotter takes features, and the chunk has shape {frames.shape}. Pass rows of "
            f"{columns} finite values each."
        )
    return frames


class Listener:
    """Get one from `Spotter.listen`. How the audio is cut into chunks changes no detection.

    floors: for each keyword, the score from which near misses are given too. It may be changed.
    """

    def __init__(
        self,
        front_end: LiveFrontEnd,
        search: Search,
        labels: Sequence[str],
        thresholds: Floats,
        rate: int,
    ) -> None:
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise SpeechMCEError(
                f"The rate is {rate} Hz. Give one between {LOWEST_RATE} and {HIGHEST_RATE} Hz."
            )
        self.floors = np.array(thresholds, float)
        self._features, self._search = FeatureStream(front_end, rate), search
        self._front_end, self._labels, self._thresholds = front_end, labels, thresholds
        self._block, self._finished = (
            int(BLOCK_SECONDS * (1 / front_end.frame_seconds if front_end.given else rate)),
            False,
        )
        self._last_stops = [0] * len(labels)

    def push(self, chunk: Floats) -> list[Detection]:
        """The detections that one more chunk of samples, or of given features, settles."""
        own = self._front_end
        samples = _as_frames(chunk, own.statics) if own.given else _as_samples(chunk)
        starts = range(0, len(samples), self._block)
        return [found for at in starts for found in self._hear(samples[at : at + self._block])]

    def finish(self) -> list[Detection]:
        """The detections that were waiting for more audio. The stream ends here."""
        return self._hear(None)

    def _hear(self, samples: Floats | None) -> list[Detection]:
        if self._finished:
            raise SpeechMCEError("This stream has finished. Call `listen` for a new one.")
        self._finished = last = samples is None
        frames = self._features.finish() if samples is None else self._features.push(samples)
        if len(frames) == 0 and not last:
            return []
        peaks, found = self._search.push(frames, last=last), []
        wanted = peaks.scores >= np.minimum(self.floors, self._thresholds)[peaks.keywords]
        for keyword, score, start, stop in zip(*(c[wanted].tolist() for c in peaks), strict=True):
            earlier = self._last_stops[keyword]
            if earlier - start > (stop - start) / 4:
                continue  # It is the word that was already reported.
            near_miss = bool(score < self._thresholds[keyword])
            if not near_miss:
                self._last_stops[keyword] = stop
            begins, ends = map(self._front_end.seconds_at, (max(start, earlier), stop))
            found.append(Detection(self._labels[keyword], score, begins, ends, near_miss))
        return found
