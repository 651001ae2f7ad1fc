"""What a decoder offers, and the faults that any of them may find."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.io.limits import HIGHEST_RATE, LOWEST_RATE, MOST_CHANNELS


class Decoder(Protocol):
    rate: int
    channels: int

    def length(self) -> int:
        """In samples. It may be off by a lossy codec's padding."""

    def blocks(self, start: int, stop: int | None, size: int) -> Iterator[Floats]:
        """(samples, channels) arrays of about `size` samples."""

    def close(self) -> None: ...


def unreadable(name: object, cause: str) -> SpeechMCEError:
    return SpeechMCEError(
        f"{name} cannot be read as audio: {cause.rstrip('.') or 'it is damaged'}. "
        "Copy it again, or save it again as WAV or FLAC."
    )


def cut_short(name: object, share: float) -> SpeechMCEError:
    there = min(share, 0.99)
    return unreadable(name, f"it is truncated or damaged, and only {there:.0%} of it is there")


def finite(name: object, block: Floats) -> Floats:
    if not np.abs(block).max(initial=0) < 1e10:
        raise unreadable(name, "it holds NaN or infinite samples")
    return block


def check_limits(name: object, rate: int, channels: int) -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise SpeechMCEError(
            f"{name} has a rate of {rate} Hz. "
            f"Resample it to between {LOWEST_RATE} and {HIGHEST_RATE} Hz."
        )
    if not 1 <= channels <= MOST_CHANNELS:
        raise SpeechMCEError(
            f"{name} has {channels} channels, and the limit is {MOST_CHANNELS}. "
            "Save the one that you need."
        )
