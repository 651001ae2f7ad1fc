"""A training or test set: frames on disk, and the clip, copy, class and fold of each token."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from speechmce.arrays import Bools, Floats, Ints
from speechmce.features.augment import Augmentation
from speechmce.features.cmvn import Moments, normalise
from speechmce.features.extractor import Extractor, extract, spliced
from speechmce.features.reading import LONGEST_CLIP, read_clip
from speechmce.io.clips import Clip, load_clips, save_clips
from speechmce.io.codec import decode_front_end, encode_front_end
from speechmce.io.model_file import reading_model, write_model
from speechmce.jobs import each_reporting_faults
from speechmce.sequences import Sequences

NO_CLASS = -1
NO_FOLD = -1  # Such a token is never held out.
_TOKENS_A_JOB = 128


class Token(NamedTuple):
    """The frames of one copy of a clip. Copy 0 is the clip itself, and others are augmented.

    target: its class, if all of it is one.
    marks: otherwise, a row of start, stop and class for each marked run of its frames.
    """

    frames: Floats
    clip: Clip
    copy: int = 0
    target: int = NO_CLASS
    fold: int = NO_FOLD
    marks: Ints | None = None


def clip_tokens(
    clips: Sequence[Clip],
    front_end: Extractor,
    augment: Augmentation,
    seed: int,
    jobs: int | None,
    longest: float = LONGEST_CLIP,
) -> Iterator[Token]:
    """The tokens of `FeatureSet.extract`, as they are made: each clip, and then its copies."""
    versions, rate = range(1 + augment.copies), front_end.rate

    def work(number: int) -> list[Token]:
        samples, tokens = read_clip(clips[number], front_end, longest), []
        random = np.random.default_rng([seed, number])
        for copy in versions:
            changed = augment.apply(samples, rate, copy, random)
            usable = changed if len(changed) >= front_end.window_length else samples
            tokens.append(Token(extract(usable, rate, front_end), clips[number], copy))
        return tokens

    batch = max(1, _TOKENS_A_JOB // len(versions))
    found = each_reporting_faults(work, range(len(clips)), jobs, "features", batch)
    return chain.from_iterable(found)


@dataclass(frozen=True)
class SplicedSequences(Sequences):
    """Tokens whose frames are spliced with those at `offsets` only when they are stacked."""

    offsets: Ints

    def stacked(self) -> Floats:
        return spliced(self.frames, self.rows(), self.offsets)


@dataclass(frozen=True)
class FeatureSet:
    """Tokens before CMVN. Token n is copy `copies[n]` of `clips[sources[n]]`.

    targets, folds: the class and the fold of each token, where those are needed.
    marks: a row of start, stop and class for each run of `tokens.frames` whose class is known.
    """

    front_end: Extractor
    clips: Sequence[Clip]
    tokens: Sequences
    sources: Ints
    copies: Ints
    targets: Ints
    folds: Ints
    marks: Ints

    @classmethod
    def of(cls, front_end: Extractor, tokens: Iterable[Token], offsets: Ints | None = None) -> Self:
        """With `offsets`, the frames are kept narrow, and are spliced as they are used."""
        numbers: dict[Clip, int] = {}
        rows, marks = [], [np.empty((0, 3), int)]

        def frames() -> Iterator[Floats]:
            first = 0
            for token in tokens:
                rows.append((numbers.setdefault(token.clip, len(numbers)), *token[2:5]))
                whole = [[0, len(token.frames), token.target]] if token.target != NO_CLASS else []
                if len(runs := whole if token.marks is None else token.marks):
                    marks.append(np.add(runs, [first, first, 0]))
                first += len(token.frames)
                yield token.frames

        stored, table = Sequences.of(frames()), np.concatenate(marks)
        if offsets is not None:
            stored = SplicedSequences(stored.frames, stored.starts, stored.lengths, offsets)
        table = table[table[:, 0].argsort(kind="stable")]
        return cls(front_end, list(numbers), stored, *np.array(rows).T, table)  # type: ignore[call-arg]

    @classmethod
    def extract(
        cls,
        clips: Sequence[Clip],
        front_end: Extractor,
        augmentation: Augmentation | None = None,
        *,
        seed: int = 0,
        jobs: int | None = None,
        longest: float = LONGEST_CLIP,
    ) -> Self:
        """Read every clip. If any are faulty, all of those are named in one error."""
        augment = augmentation or Augmentation()
        features = cls.of(front_end, clip_tokens(clips, front_end, augment, seed, jobs, longest))
        # A clip that is listed twice keeps both of its places.
        sources = np.arange(len(clips)).repeat(1 + augment.copies)
        return replace(features, clips=clips, sources=sources)

    def __getitem__(self, kept: Bools) -> Self:
        """Some of the tokens, with their marks. No frames are copied."""
        marked_tokens = np.searchsorted(self.tokens.starts, self.marks[:, 0], side="right") - 1
        names = "tokens", "sources", "copies", "targets", "folds"
        columns = {name: getattr(self, name)[kept] for name in names}
        return replace(self, marks=self.marks[kept[marked_tokens]], **columns)

    def of_clips(self, chosen: Bools) -> Self:
        """The tokens of some clips, given a flag for each clip."""
        return self[chosen[self.sources]]

    def originals(self) -> Self:
        """Without the augmented copies."""
        return self[self.copies == 0]

    def segments(self, starts: Ints, stops: Ints) -> Sequences:
        """Any runs of the frames, as tokens."""
        starts, stops = np.maximum(starts, 0), np.minimum(stops, len(self.tokens.frames))
        return replace(self.tokens, starts=starts, lengths=stops - starts)

    def frames_at(self, rows: Ints) -> Floats:
        return self.segments(rows, rows + 1).stacked()

    def hours(self) -> float:
        return float(self.tokens.lengths.sum() * self.front_end.frame_seconds / 3600)

    def token_clips(self) -> list[Clip]:
        return [self.clips[source] for source in self.sources.tolist()]

    def speakers(self) -> list[Hashable]:
        """Each token's speaker, or None. A copy counts as another speaker, and sounds like one."""
        return [
            None if clip.speaker is None else (clip.speaker, copy)
            for clip, copy in zip(self.token_clips(), self.copies.tolist(), strict=True)
        ]

    def normalised(self, prior: Moments) -> Sequences:
        return normalise(self.tokens, self.front_end, self.speakers(), prior)

    def save(self, folder: Path) -> None:
        settings, arrays = encode_front_end(self.front_end)
        index = self.tokens.starts, self.tokens.lengths, self.sources, self.copies
        arrays |= {"index": np.stack([*index, self.targets, self.folds]), "marks": self.marks}
        write_model(folder / "index.npz", {"task": "features", "front_end": settings}, arrays)
        save_clips(self.clips, folder)
        np.save(folder / "frames.npy", self.tokens.frames)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading_model(folder / "index.npz") as (metadata, arrays):
            front_end = decode_front_end(metadata["front_end"], arrays)
        starts, lengths, *columns = arrays["index"]
        tokens = Sequences(
            np.asarray(np.load(folder / "frames.npy", mmap_mode="c")), starts, lengths
        )
        return cls(front_end, load_clips(folder), tokens, *columns, arrays["marks"])  # type: ignore[call-arg]
