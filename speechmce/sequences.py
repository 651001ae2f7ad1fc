"""A batch of feature sequences of unequal length."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np

from speechmce.arrays import Bools, Floats, Ints, slices
from speechmce.errors import SpeechMCEError
from speechmce.frame_file import stack_blocks


@dataclass(frozen=True)
class Sequences:
    """Tokens as spans of one float32 matrix, so that picking a mini-batch copies no frames.

    Build one with `Sequences.of`. Iterating gives a (frames, dimensions) array for each token.
    """

    frames: Floats
    starts: Ints
    lengths: Ints
    energy_column: int | None = field(default=None, kw_only=True)  # If the front end gives one.

    def __post_init__(self) -> None:
        # Kernels would be compiled again for arrays with gaps.
        for name in "starts", "lengths":
            vars(self)[name] = np.ascontiguousarray(vars(self)[name])

    @classmethod
    def of(cls, tokens: "Tokens") -> "Sequences":
        """Stack (frames, dimensions) arrays. A `Sequences` is returned as it is."""
        if isinstance(tokens, Sequences):
            return tokens
        shapes: list[tuple[int, ...]] = []

        def checked(token: Floats) -> Floats:
            array, index = np.asarray(token), len(shapes)
            shapes.append(array.shape)
            if array.ndim != 2 or array.size == 0 or array.shape[1] != shapes[0][1]:
                raise SpeechMCEError(
                    f"Token {index} has shape {array.shape}. Pass a list of (frames, dimensions) "
                    "arrays, each with at least one frame and with the same dimensions."
                )
            if not np.isfinite(array := array.astype(np.float32, copy=False)).all():
                raise SpeechMCEError(f"Token {index} holds NaN or infinity. Remove it or mend it.")
            return array

        frames = stack_blocks(map(checked, tokens))
        if not shapes:
            raise SpeechMCEError("There are no tokens. Pass at least one.")
        return cls.from_stack(frames, np.array(shapes)[:, 0])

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

    def __getitem__(self, chosen: Ints | Bools | slice) -> Self:
        return replace(self, starts=self.starts[chosen], lengths=self.lengths[chosen])

    def __iter__(self) -> Iterator[Floats]:
        for start, length in zip(self.starts.tolist(), self.lengths.tolist(), strict=True):
            yield self.frames[start : start + length]

    def parts(self, size: int) -> list[slice]:
        """Runs of `size` tokens, for work whose memory would grow with their count."""
        return slices(len(self), size)

    def positions(self) -> Ints:
        """Each frame's index within its token, for the tokens end to end."""
        before = np.cumsum(self.lengths) - self.lengths
        return np.arange(self.lengths.sum()) - np.repeat(before, self.lengths)

    def rows(self) -> Ints:
        """Each frame's row in `frames`, for the tokens end to end."""
        return np.repeat(self.starts, self.lengths) + self.positions()

    def stacked(self) -> Floats:
        """A copy of the tokens' frames, end to end."""
        return self.frames[self.rows()]


Tokens: TypeAlias = Sequences | Iterable[Floats]
