"""Features of a set of clips and of their augmented copies."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from speechmce.arrays import Bools, Floats, Ints
from speechmce.features.augment import Augmentation
from speechmce.features.extract import extract
from speechmce.features.front_end import FrontEnd
from speechmce.features.normalise import Moments, normalise
from speechmce.features.reading import LONGEST_CLIP, read_clip
from speechmce.io.clips import Clip, load_clips, save_clips
from speechmce.jobs import each_reporting_faults
from speechmce.sequences import Sequences

_TOKENS_A_JOB = 128


@dataclass(frozen=True)
class ClipFeatures:
    """Tokens before normalisation. Token n is copy `copies[n]` of `clips[sources[n]]`."""

    front_end: FrontEnd
    clips: Sequence[Clip]
    tokens: Sequences
    sources: Ints
    copies: Ints

    @classmethod
    def extract(
        cls,
        clips: Sequence[Clip],
        front_end: FrontEnd,
        augmentation: Augmentation | None = None,
        *,
        seed: int = 0,
        jobs: int | None = None,
        longest: float = LONGEST_CLIP,
    ) -> Self:
        """Read every clip. If any are faulty, all of those are named in one error."""
        augment, rate = augmentation or Augmentation(), front_end.rate
        versions = range(1 + augment.copies)

        def work(number: int) -> list[Floats]:
            samples, tokens = read_clip(clips[number], front_end, longest), []
            random = np.random.default_rng([seed, number])
            for copy in versions:
                changed = augment.apply(samples, rate, copy, random)
                usable = changed.ndim == 2 or len(changed) >= front_end.window_length
                tokens.append(extract(changed if usable else samples, rate, front_end))
            return tokens

        batch = max(1, _TOKENS_A_JOB // len(versions))
        found = each_reporting_faults(work, range(len(clips)), jobs, "features", batch)
        tokens = Sequences.of(chain.from_iterable(found))
        return cls(front_end, clips, tokens, *np.divmod(np.arange(len(tokens)), len(versions)))

    def _only(self, kept: Bools) -> Self:
        return replace(
            self, tokens=self.tokens[kept], sources=self.sources[kept], copies=self.copies[kept]
        )

    def of_clips(self, chosen: Bools) -> Self:
        """The tokens of some clips, given a flag for each clip."""
        return self._only(chosen[self.sources])

    def originals(self) -> Self:
        """Without the augmented copies."""
        return self._only(self.copies == 0)

    def token_clips(self) -> list[Clip]:
        return [self.clips[source] for source in self.sources.tolist()]

    def voices(self) -> list[Hashable]:
        """Each token's speaker, or None. A copy counts as another speaker, and sounds like one."""
        return [
            None if clip.speaker is None else (clip.speaker, copy)
            for clip, copy in zip(self.token_clips(), self.copies.tolist(), strict=True)
        ]

    def normalised(self, prior: Moments) -> Sequences:
        return normalise(self.tokens, self.front_end, self.voices(), prior)

    def save(self, folder: Path) -> None:
        (folder / "front_end.json").write_bytes(msgspec.json.encode(self.front_end))
        save_clips(self.clips, folder)
        np.save(folder / "frames.npy", self.tokens.frames)
        index = self.tokens.starts, self.tokens.lengths, self.sources, self.copies
        np.save(folder / "index.npy", np.stack(index))

    @classmethod
    def load(cls, folder: Path) -> Self:
        front_end = msgspec.json.decode((folder / "front_end.json").read_bytes(), type=FrontEnd)
        starts, lengths, sources, copies = np.load(folder / "index.npy")
        frames = np.asarray(np.load(folder / "frames.npy", mmap_mode="c"))
        return cls(
            front_end, load_clips(folder), Sequences(frames, starts, lengths), sources, copies
        )
