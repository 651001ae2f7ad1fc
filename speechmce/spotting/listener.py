"""The detector, and a listener that runs it on a stream of samples in chunks of any size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from speechmce.arrays import Floats, slices
from speechmce.errors import SpeechMCEError
from speechmce.features.extractor import Extractor
from speechmce.features.resampling import live_resampler
from speechmce.io.limits import LARGEST_FEATURE
from speechmce.spotting.vector_chains import VectorChains

if TYPE_CHECKING:
    from speechmce.spotting.keywords import Keywords

BLOCK_SECONDS = 30  # Longer chunks are taken this much at a time, which bounds the memory.


class Detection(NamedTuple):
    """Times are in seconds from the start of the stream. A near miss is below its threshold."""

    label: str
    score: float
    start: float
    end: float
    near_miss: bool = False


class Search(Protocol):
    """One stream's search, in two steps, of which several cores can share the first."""

    def prepare(self, frames: Floats) -> Floats:
        """A row for each frame. It may depend on the keywords' `longest_path` before it."""

    def detect(
        self, rows: Floats, thresholds: Floats, floors: Floats, *, last: bool
    ) -> Iterable[tuple[int, float, int, int]]:
        """The keyword, score, start and stop of each match that the next rows settle."""


@dataclass(frozen=True, eq=False)
class Detector:
    """All that is needed to detect keywords.

    thresholds: for each label, the least score of a detection.
    wait_frames: for how long a match must stay the best before it is reported.
    """

    front_end: Extractor
    keywords: "Keywords | VectorChains"
    labels: Sequence[str]
    thresholds: Floats
    wait_frames: int

    def listen(self, rate: int = 16_000) -> "Listener":
        """A listener for one stream of samples at `rate` Hz, or of frames if it takes those."""
        return Listener(self, rate)

    def listen_frames(self) -> "Listener":
        """A listener for a stream of the front end's frames, such as an index holds."""
        return FrameListener(self)

    def spot_samples(self, samples: Floats, rate: int) -> list[Detection]:
        """The detections in one channel of samples at `rate` Hz, with full scale at 1."""
        listener = self.listen(rate)
        return listener.push(samples) + listener.finish()

    def spot_frames(self, frames: Floats, floors: Floats | None = None) -> list[Detection]:
        """The detections in the front end's frames, and the near misses that reach `floors`."""
        listener = self.listen_frames()
        listener.floors = listener.floors if floors is None else floors
        return listener.push_frames(frames, last=True)

    def search(self) -> Search:
        if isinstance(self.keywords, VectorChains):
            return self.keywords.search()
        from speechmce.spotting.search import KernelSearch  # Late, since it loads numba.

        return KernelSearch(self.keywords, self.wait_frames)


def _as_samples(chunk: Floats) -> Floats:
    samples = np.asarray(chunk)
    if samples.ndim == 1 and samples.dtype == np.int16:
        return samples / np.float32(32768)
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
    if frames.shape[1:] != (columns,) or not np.abs(frames).max(initial=0) <= LARGEST_FEATURE:
        raise SpeechMCEError(
            f"This spotter takes features, and the chunk has shape {frames.shape}. Pass rows of "
            f"{columns} finite values each."
        )
    return frames


class Listener:
    """Get one from `Spotter.listen`. How the audio is cut into chunks changes no detection.

    floors: for each keyword, the score from which near misses are given too. It may be changed.
    """

    def __init__(self, detector: Detector, rate: float) -> None:
        front_end = detector.front_end
        rate = rate if front_end.takes_audio else front_end.input_rate
        self._resample = live_resampler(rate, front_end.input_rate)
        self._features, self._block = front_end.stream(), int(BLOCK_SECONDS * rate)
        self._start(detector)

    def _start(self, detector: Detector) -> None:
        self._detector, self.floors = detector, np.array(detector.thresholds, float)
        self._search, self._finished = detector.search(), False

    def push(self, chunk: Floats) -> list[Detection]:
        """The detections that one more chunk of samples, or of precomputed features, settles."""
        front_end = self._detector.front_end
        rows = _as_samples(chunk) if front_end.takes_audio else _as_frames(chunk, front_end.statics)
        blocks = slices(max(len(rows), 1), self._block)
        return [found for block in blocks for found in self._advance(rows[block], False)]

    def finish(self) -> list[Detection]:
        """The detections that were waiting for more audio. The stream ends here."""
        front_end = self._detector.front_end
        shape = 0 if front_end.takes_audio else (0, front_end.statics)
        return self._advance(np.empty(shape, np.float32), True)

    def _advance(self, samples: Floats, last: bool) -> list[Detection]:
        if self._finished:
            raise SpeechMCEError("This stream has finished. Call `listen` for a new one.")
        self._finished = last
        frames = self._features.push(self._resample(samples, last), last=last)
        return self.push_frames(frames, last=last)

    def push_frames(self, frames: Floats, *, last: bool = False) -> list[Detection]:
        """Like `push`, for frames that the front end gave elsewhere. `last` ends the stream."""
        return self.detect(self._search.prepare(frames), last=last) if last or len(frames) else []

    def detect(self, rows: Floats, *, last: bool = False) -> list[Detection]:
        """The detections that the next rows of `Search.prepare` settle, wherever made."""
        labels, thresholds = self._detector.labels, self._detector.thresholds
        seconds, found = self._detector.front_end.seconds_at, []
        for keyword, score, start, stop in self._search.detect(
            rows, thresholds, self.floors, last=last
        ):
            near_miss = bool(np.float32(score) < np.float32(thresholds[keyword]))
            found.append(
                Detection(labels[keyword], score, seconds(start), seconds(stop), near_miss)
            )
        return found


class FrameListener(Listener):
    """Takes frames that the front end has already made."""

    def __init__(self, detector: Detector) -> None:
        self._start(detector)

    def push(self, chunk: Floats) -> list[Detection]:
        return self.push_frames(chunk)

    def finish(self) -> list[Detection]:
        return self.push_frames(np.empty((0, self._detector.front_end.dimensions), "f4"), last=True)
