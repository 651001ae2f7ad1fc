"""Two front ends side by side, such as cepstra with their sharp edges and an encoder's frames."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.features.extractor import Derived, Extractor, OverlapStream, Stream, spliced


class Joined(Derived, frozen=True):
    """Each frame of one front end, followed by the frame of another that is nearest in time.

    Args:
        fine: Gives the frames their times.
        coarse: Its frames repeat, if its shift is longer.
        context: Each joined frame is then spliced with so many on each side.
        stride: The frames from one of those to the next.

    Example:
        >>> from speechmce.features import FrontEnd
        >>> both = Joined(FrontEnd(deltas=0), FrontEnd(deltas=0, shift_ms=20))
        >>> both.extract(np.ones(16_000, np.float32)).shape
        (98, 26)
    """

    fine: Extractor
    coarse: Extractor
    context: Annotated[int, Meta(ge=0, le=20)] = 0
    stride: Annotated[int, Meta(ge=1, le=20)] = 1

    base = property(lambda self: self.fine)
    energy_column = property(lambda self: self.fine.energy_column)
    statics = property(lambda self: self.fine.dimensions + self.coarse.dimensions)
    dimensions = property(lambda self: self.statics * (1 + 2 * self.context))

    def check(self) -> None:
        fine, coarse = self.fine, self.coarse
        if not (fine.takes_audio and coarse.takes_audio) or fine.rate != coarse.rate:
            raise SpeechMCEError(
                f"Joined front ends must both take audio at one rate, and these have {fine.rate} "
                f"and {coarse.rate} Hz. Change the rate of one, or use one alone."
            )

    @property
    def context_frames(self) -> tuple[int, int]:
        coarse, (past, future) = self.coarse, self.fine.context_frames
        earlier, later = (
            -(-(frames * coarse.shift + coarse.window_length) // self.shift)
            for frames in coarse.context_frames
        )
        reach = self.context * self.stride
        return max(past, earlier) + reach, max(future, later) + reach

    def unspliced(self) -> tuple[Extractor, Ints]:
        return self.replace(context=0), np.arange(-self.context, self.context + 1) * self.stride

    def nearest(self, frames: Ints) -> Ints:
        """For each of these frames, the number of the coarse one whose middle is nearest."""
        twice_offset = 2 * frames * self.shift + self.window_length - self.coarse.window_length
        return np.maximum((twice_offset + self.coarse.shift) // (2 * self.coarse.shift), 0)

    @property
    def period(self) -> int:
        return math.lcm(self.fine.period, self.coarse.period)

    def stream(self) -> Stream:
        return self.stream_from(0)

    def stream_from(self, first_sample: int) -> Stream:
        streams = (own.stream_from(first_sample) for own in (self.fine, self.coarse))
        source, offsets = JoinedStream(self, *streams), self.unspliced()[1]

        def splice(frames: Floats) -> Floats:
            return spliced(frames, np.arange(len(frames)), offsets)

        return OverlapStream(splice, self.dimensions, (offsets[-1], offsets[-1]), source=source)

    def extract(self, samples: Floats) -> Floats:
        return self.stream().push(samples, last=True)


class JoinedStream:
    """Holds back each fine frame until its coarse one has come."""

    def __init__(self, front_end: Joined, fine: Stream, coarse: Stream) -> None:
        self._front_end, self._fine_stream, self._coarse_stream = front_end, fine, coarse
        self._fine = np.empty((0, front_end.fine.dimensions), np.float32)
        self._coarse = np.empty((0, front_end.coarse.dimensions), np.float32)
        self._fine_done = self._coarse_done = 0

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        fine = np.concatenate([self._fine, self._fine_stream.push(samples, last=last)])
        coarse = np.concatenate([self._coarse, self._coarse_stream.push(samples, last=last)])
        rows = self._front_end.nearest(self._fine_done + np.arange(len(fine))) - self._coarse_done
        rows = rows.clip(max=len(coarse) - 1) if last and len(coarse) else rows[rows < len(coarse)]
        used = int(rows.max(initial=0))  # That one may serve the next frame too.
        self._fine, self._coarse = fine[len(rows) :], coarse[used:]
        self._fine_done += len(rows)
        self._coarse_done += used
        return np.concatenate([fine[: len(rows)], coarse[rows]], axis=1, dtype=np.float32)
