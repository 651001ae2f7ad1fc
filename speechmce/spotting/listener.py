"""The detector, which takes a stream of samples in chunks of any size."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.live import FeatureStream, LiveFrontEnd
from speechmce.io.audio import HIGHEST_RATE, LOWEST_RATE
from speechmce.io.feature_files import LARGEST
from speechmce.spotting.keywords import Keywords, Paths
from speechmce.spotting.search import PathFinder, PeakPicker

if TYPE_CHECKING:
    from speechmce.spotting.spotter import Spotter

BLOCK_SECONDS = 30  # Longer chunks are taken this much at a time, which bounds the memory.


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


class PathStream:
    """From chunks of samples at `rate` Hz, or of given features, to the paths that they end."""

    def __init__(self, front_end: LiveFrontEnd, keywords: Keywords, rate: int) -> None:
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise SpeechMCEError(
                f"The rate is {rate} Hz. Give one between {LOWEST_RATE} and {HIGHEST_RATE} Hz."
            )
        self._features, self._finder = FeatureStream(front_end, rate), PathFinder(keywords)

    def push(self, samples: Floats) -> list[Paths]:
        return self._finder.push(self._features.push(samples))

    def finish(self) -> list[Paths]:
        return self._finder.push(self._features.finish())


class Detector:
    """From a stream's paths to its detections.

    floors: for each keyword, the score from which near misses are given too. It may be changed.
    """

    def __init__(self, spotter: "Spotter") -> None:
        self.floors = np.array(spotter.thresholds, float)
        self._spotter, self._picker = spotter, PeakPicker(spotter.keywords, spotter.wait)
        self._last_stops = [0] * len(spotter.labels)

    def detect(self, paths: list[Paths], *, last: bool = False) -> list[Detection]:
        if not paths and not last:
            return []
        spotter, peaks, found = self._spotter, self._picker.push(paths, last=last), []
        wanted = peaks.scores >= np.minimum(self.floors, spotter.thresholds)[peaks.keywords]
        for keyword, score, start, stop in zip(*(c[wanted].tolist() for c in peaks), strict=True):
            earlier = self._last_stops[keyword]
            if earlier - start > (stop - start) / 4:
                continue  # It is the word that was already reported.
            near_miss = bool(score < spotter.thresholds[keyword])
            if not near_miss:
                self._last_stops[keyword] = stop
            begins, ends = map(spotter.front_end.seconds_at, (max(start, earlier), stop))
            found.append(Detection(spotter.labels[keyword], score, begins, ends, near_miss))
        return found


class Listener(Detector):
    """Get one from `Spotter.listen`. How the audio is cut into chunks changes no detection."""

    def __init__(self, spotter: "Spotter", rate: int) -> None:
        super().__init__(spotter)
        front_end = spotter.front_end
        self._stream, self._finished = PathStream(front_end, spotter.keywords, rate), False
        self._block = int(
            BLOCK_SECONDS * (1 / front_end.frame_seconds if front_end.given else rate)
        )

    def push(self, chunk: Floats) -> list[Detection]:
        """The detections that one more chunk of samples, or of given features, settles."""
        self._check_open()
        own = self._spotter.front_end
        samples = _as_frames(chunk, own.statics) if own.given else _as_samples(chunk)
        blocks = (samples[n : n + self._block] for n in range(0, len(samples), self._block))
        return [found for block in blocks for found in self.detect(self._stream.push(block))]

    def finish(self) -> list[Detection]:
        """The detections that were waiting for more audio. The stream ends here."""
        self._check_open()
        self._finished = True
        return self.detect(self._stream.finish(), last=True)

    def _check_open(self) -> None:
        if self._finished:
            raise SpeechMCEError("This stream has finished. Call `listen` for a new one.")
