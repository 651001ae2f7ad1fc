"""A batch of feature sequences of unequal length."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from speechmce.arrays import Bools, Floats, Ints
from speechmce.errors import SpeechMCEError

_MOST_IN_MEMORY = 1 << 26  # Bytes. More frames lie in a file, which the system pages in and out.


def stack_blocks(blocks: Iterable[Floats]) -> Floats:
    """float32 rows end to end, however many there are."""
    with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY) as file:
        width = 1
        for block in blocks:
            file.write(np.ascontiguousarray(block, np.float32).data)
            width = block.shape[1]
        if (size := file.tell()) > _MOST_IN_MEMORY:
            file.flush()
            return np.asarray(np.memmap(file, np.float32, "r+")).reshape(-1, width)
        frames = np.empty((size // (4 * width), width), np.float32)
        file.seek(0)
        file.readinto(frames.data)
        return frames


@dataclass(frozen=True)
class Sequences:
    """Tokens as spans of one float32 matrix, so that picking a mini-batch copies no frames.

    Build one with `Sequences.of`. Iterating gives a (frames, dimensions) array for each token.
    """

    frames: Floats
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, tokens: "Tokens") -> "Sequences":
        """Stack (frames, dimensions) arrays. A `Sequences` is returned as it is."""
        if isinstance(tokens, Sequences):
            return tokens
        arrays = [np.asarray(token) for token in tokens]
        if not arrays:
            raise SpeechMCEError("There are no tokens. Pass at least one.")
        for index, array in enumerate(arrays):
            if array.ndim != 2 or array.size == 0 or array.shape[1] != arrays[0].shape[1]:
                raise SpeechMCEError(
                    f"Token {index} has shape {array.shape}. Pass a list of (frames, dimensions) "
                    "arrays, each with at least one frame and with the same dimensions."
                )
        stacked = cls.from_stack(
            np.concatenate(arrays, dtype=np.float32), np.array([len(array) for array in arrays])
        )
        if not np.isfinite(stacked.frames).all():
            index = next(i for i, token in enumerate(stacked) if not np.isfinite(token).all())
            raise SpeechMCEError(f"Token {index} holds NaN or infinity. Remove it or mend it.")
        return stacked

    @classmethod
    def from_stack(cls, frames: Floats, lengths: Ints) -> "Sequences":
        """Wrap frames that already lie end to end."""
        lengths = lengths.astype(np.int64)
        return cls(np.ascontiguousarray(frames, np.float32), np.cumsum(lengths) - lengths, lengths)

    @property
    def dimensions(self) -> int:
        return self.frames.shape[1]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Ints | Bools | slice) -> "Sequences":
        return Sequences(self.frames, self.starts[chosen], self.lengths[chosen])

    def __iter__(self) -> Iterator[Floats]:
        for start, length in zip(self.starts.tolist(), self.lengths.tolist(), strict=True):
            yield self.frames[start : start + length]

    def positions(self) -> Ints:
        """Each frame's index within its token, for the tokens end to end."""
        before = np.cumsum(self.lengths) - self.lengths
        return np.arange(self.lengths.sum()) - np.repeat(before, self.lengths)

    def stacked(self) -> Floats:
        """A copy of the tokens' frames, end to end."""
        return self.frames[np.repeat(self.starts, self.lengths) + self.positions()]


Tokens: TypeAlias = Sequences | Iterable[Floats]
