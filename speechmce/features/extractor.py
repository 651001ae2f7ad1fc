"""What every front end is: something that turns samples into frames, whole or as a stream."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.config import Settings
from speechmce.errors import SpeechMCEError
from speechmce.features.resampling import resample
from speechmce.registry import class_named

WIDE = 100  # Features. So many, as a neural encoder gives, already span time.
WIDE_BAND = 16_000  # Hz. A higher rate adds nothing that tells words apart.
_MOST_ENERGY = 1e24


class Stream(Protocol):
    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        """The frames that `samples` complete. `last` also gives those that awaited more audio."""


class Extractor(Settings, frozen=True):
    """A front end. A subclass defines `dimensions` and `extract`, with its settings as fields.

    It may replace any other property here by a field or a constant of the same name.

    Example:
        >>> class Loudness(Extractor, frozen=True):
        ...     dimensions = 1
        ...     def extract(self, samples):
        ...         frames = samples[: len(samples) // 160 * 160].reshape(-1, 160)
        ...         return np.log(frames.var(axis=1, keepdims=True) + 1e-9)
        >>> extract(np.ones(8000), 8000, Loudness()).shape
        (100, 1)
    """

    @property
    def dimensions(self) -> int:
        raise NotImplementedError

    def extract(self, samples: Floats) -> Floats:
        """float32 (frames, dimensions) from one channel at `rate` Hz, with full scale at 1.

        Frame i describes the window that starts i shifts into `samples`.
        """
        raise NotImplementedError

    @property
    def rate(self) -> int:
        return WIDE_BAND

    @property
    def shift_ms(self) -> float:
        return 10.0

    @property
    def window_ms(self) -> float:
        return self.shift_ms

    @property
    def context_frames(self) -> tuple[int, int]:
        """How many earlier and how many later frames' windows a frame also depends on."""
        return 0, 0

    @property
    def normalise(self) -> str:
        """The scope of CMVN: "none", "global", "utterance", "speaker" or "causal"."""
        return "global"

    @property
    def normalise_variance(self) -> bool:
        return True

    @property
    def energy_column(self) -> int | None:
        """The feature that rises with loudness, if one does. It helps to tell speech from pause."""
        return None

    @property
    def statics(self) -> int:
        """The leading features, from which the others are derived as deltas or neighbours."""
        return self.dimensions

    @property
    def top_hz(self) -> float:
        """The highest frequency that it listens to."""
        return self.rate / 2

    @property
    def takes_audio(self) -> bool:
        """False if its input is precomputed features, whose rows then stand in for samples."""
        return True

    @property
    def input_rate(self) -> float:
        return self.rate if self.takes_audio else 1000 / self.shift_ms

    @property
    def shift(self) -> int:
        """Samples from one frame to the next."""
        return int(self.rate * self.shift_ms / 1000) if self.takes_audio else 1

    @property
    def window_length(self) -> int:
        return int(self.rate * self.window_ms / 1000) if self.takes_audio else 1

    @property
    def frame_seconds(self) -> float:
        return self.shift / self.input_rate

    def frames_in(self, milliseconds: float) -> int:
        return round(milliseconds / 1000 / self.frame_seconds)

    def seconds_at(self, frame: int) -> float:
        """The time halfway between the middle of a frame and that of the one before."""
        return round(
            (frame * self.shift + (self.window_length - self.shift) / 2) / self.input_rate, 7
        )

    def unspliced(self) -> tuple["Extractor", Ints]:
        """A narrower front end, and the offsets at which splicing its frames gives this one's."""
        return self, np.zeros(1, int)

    def stream(self) -> Stream:
        """A stream whose frames are those of `extract`, however the samples are cut into chunks."""
        framing = self.shift, self.window_length
        return OverlapStream(self.extract, self.dimensions, self.context_frames, framing)

    @property
    def period(self) -> int:
        """`stream_from` can start at any multiple of so many samples."""
        return self.shift

    def stream_from(self, first_sample: int) -> Stream:
        """A stream that joins a recording part-way. After its context, its frames are the same."""
        return self.stream()

    def extract_blocks(self, read: Callable[[], Iterator[Floats]]) -> Iterator[Floats]:
        """`extract` in constant memory. Each call of `read` gives the samples, block by block."""
        stream = self.stream()
        for block in read():
            yield stream.push(block)
        yield stream.push(block[:0], last=True)


class Derived(Extractor, frozen=True):
    """A front end that is computed from the frames of its `base`, and so shares their timing."""

    @property
    def base(self) -> Extractor:
        raise NotImplementedError

    rate = property(lambda self: self.base.rate)
    shift_ms = property(lambda self: self.base.shift_ms)
    window_ms = property(lambda self: self.base.window_ms)
    top_hz = property(lambda self: self.base.top_hz)
    takes_audio = property(lambda self: self.base.takes_audio)


class OverlapStream:
    """Streams a function of a whole signal, by running it again over each chunk's context.

    Args:
        function: From rows of samples or frames, to frames of `dimensions` values.
        context: The earlier and the later frames on which one depends.
        framing: The rows from one frame to the next, and the rows in one.
        source: An earlier stream, which gives the rows.
    """

    def __init__(
        self,
        function: Callable[[Floats], Floats],
        dimensions: int,
        context: tuple[int, int],
        framing: tuple[int, int] = (1, 1),
        source: Stream | None = None,
    ) -> None:
        self._function, self._context, self._framing = function, context, framing
        self._source, self._nothing = source, np.empty((0, dimensions), np.float32)
        self._rows: Floats | None = None
        self._done = 0  # The frames at the start of `_rows` that are kept only as context.

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        (past, future), (shift, window) = self._context, self._framing
        rows = self._source.push(samples, last=last) if self._source else samples
        rows = self._rows = (
            rows.copy() if self._rows is None else np.concatenate([self._rows, rows])
        )
        ready = 1 + (len(rows) - max(window, shift)) // shift - future
        if len(rows) < window or (ready <= self._done and not last):
            return self._nothing
        frames = self._function(rows)[self._done : None if last else ready]
        self._done = min(ready, past)
        self._rows = rows[(ready - self._done) * shift :]
        return np.asarray(frames, np.float32)


def spliced(frames: Floats, rows: Ints, offsets: Ints) -> Floats:
    """For each row, the frames at `offsets` from it side by side. The edge frames repeat."""
    windows = frames.take(rows[:, None] + offsets, axis=0, mode="clip")
    return windows.reshape(len(rows), len(offsets) * frames.shape[1])


def _checked_samples(samples: Floats, rate: float, front_end: Extractor) -> Floats:
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise SpeechMCEError(
            f"The samples are {samples.dtype} of shape {samples.shape}. "
            "Pass one channel of floating-point samples, with full scale at 1."
        )
    samples = resample(np.ascontiguousarray(samples, np.float32), rate, front_end.rate)
    if len(samples) < front_end.window_length:
        raise SpeechMCEError(
            f"The audio lasts {1000 * len(samples) / front_end.rate:.0f} ms, less than one frame "
            f"of {front_end.window_ms:g} ms. Use a longer clip."
        )
    # The sum of squares is the quickest pass that any NaN or overflow spoils.
    with np.errstate(all="ignore"):
        if not samples @ samples < _MOST_ENERGY:
            raise SpeechMCEError("The audio holds NaN or huge samples. Keep full scale at 1.")
    return samples


def extract(samples: Floats, rate: float, front_end: Extractor | None = None) -> Floats:
    """The features of one signal before `normalise`, as float32 (frames, dimensions).

    Args:
        samples: One channel, with full scale at 1. For precomputed features, the frames.
        rate: Of the samples, in Hz. They are resampled to the front end's.
        front_end: The default is 13 mel cepstra with two orders of deltas.

    Example:
        >>> extract(np.sin(np.arange(16_000.0)), 16_000).shape
        (98, 39)
    """
    if front_end is None:
        front_end = class_named("front end", "cepstra")()
    signal = np.asarray(samples)
    if front_end.takes_audio:
        signal = _checked_samples(signal, rate, front_end)
    frames = np.asarray(front_end.extract(signal), np.float32)
    if frames.shape[1:] != (front_end.dimensions,):
        raise SpeechMCEError(
            f"{type(front_end).__name__}.extract gave shape {frames.shape}, and its dimensions "
            f"are {front_end.dimensions}. Return (frames, dimensions)."
        )
    return frames
