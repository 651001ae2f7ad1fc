"""The frames that phoneme spotters learn from: whole recordings, and the marks in them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.features import Augmentation
from speechmce.features.extract import spliced
from speechmce.features.live import LiveFrontEnd
from speechmce.features.signal import resample
from speechmce.frame_file import stack_blocks
from speechmce.io.audio import audio_sizes, read_audio
from speechmce.io.clips import Clip
from speechmce.jobs import each_reporting_faults
from speechmce.sequences import Sequences
from speechmce.spotting.given import read_frames
from speechmce.spotting.noises import noises

UNMARKED = -1
_PIECE_SECONDS, _LEAST_PIECES = 30, 40
_HELD_OUT_RUNS = 4  # Runs keep a speaker's files together, and several sample all of the data.
_BLOCK_FRAMES, _MARKS_AT_ONCE, _MEASURED_FRAMES = 10_000, 10_000, 100_000
_STRETCHES_A_JOB = 8


@dataclass(frozen=True)
class Windows(Sequences):
    """Tokens whose frames are joined to their neighbours at `offsets` only when they are used."""

    offsets: Ints

    def stacked(self) -> Floats:
        rows = np.repeat(self.starts, self.lengths) + self.positions()
        return spliced(self.frames, rows, self.offsets)


class _Piece(NamedTuple):
    """`marks` has a row of start, stop and unit for each."""

    frames: Floats
    marks: Ints


@dataclass(frozen=True)
class MarkedSpeech:
    """Recordings end to end. Mark i says that unit `units[i]` fills frames `starts[i] : stops[i]`.

    The first `keywords` units are to be spotted. The others only say what else there is.
    """

    frames: Floats
    offsets: Ints
    starts: Ints
    stops: Ints
    units: Ints
    keywords: int

    @classmethod
    def of(cls, pieces: Iterable[_Piece], offsets: Ints, keywords: int) -> Self:
        marks, first = [np.empty((0, 3), int)], 0

        def noted(piece: _Piece) -> Floats:
            nonlocal first
            marks.append(piece.marks + np.array([first, first, 0]))
            first += len(piece.frames)
            return piece.frames

        frames, table = stack_blocks(map(noted, pieces)), np.concatenate(marks)
        starts, stops, units = table[np.argsort(table[:, 0], kind="stable")].T
        return cls(frames, offsets, starts, stops, units, keywords)

    def windows(self, rows: Ints) -> Floats:
        """What the front end gives at these frames."""
        return spliced(self.frames, rows, self.offsets)

    def stretches(self, starts: Ints, stops: Ints) -> Windows:
        starts, stops = np.maximum(starts, 0), np.minimum(stops, len(self.frames))
        return Windows(self.frames, starts, stops - starts, self.offsets)

    def blocks(self) -> Iterator[Floats]:
        for first in range(0, len(self.frames), _BLOCK_FRAMES):
            yield self.windows(np.arange(first, min(first + _BLOCK_FRAMES, len(self.frames))))

    def states(self, parts: int) -> Ints:
        """For each frame, `unit * parts + part` with each mark cut evenly, or `UNMARKED`."""
        # The longest are written last, since a brief mark may have been widened into them.
        order = np.argsort(self.stops - self.starts, kind="stable")
        marks, units = self.stretches(self.starts, self.stops)[order], self.units[order]
        states = np.full(len(self.frames), UNMARKED, np.int32)
        for at in marks.parts(_MARKS_AT_ONCE):
            own, places = marks[at], marks[at].positions()
            starts, lengths, firsts = (
                np.repeat(column, own.lengths)
                for column in (own.starts, own.lengths, units[at] * parts)
            )
            states[starts + places] = firsts + (2 * places + 1) * parts // (2 * lengths)
        return states

    def standardiser(self) -> Floats:
        """The mean of each value of a window, and the factor that gives it unit variance."""
        sample = self.frames[:: 1 + len(self.frames) // _MEASURED_FRAMES].astype(float)
        moments = [sample.mean(axis=0), 1 / np.sqrt(sample.var(axis=0) + 1e-3)]
        return np.tile(moments, len(self.offsets)).astype(np.float32)


def _stretches(paths: Sequence[Path]) -> tuple[list[Clip], Floats]:
    """The recordings in pieces, and where the middle of each lies as a share of all the audio."""
    sizes, pieces, seconds = audio_sizes(paths), [], []
    longest = min(_PIECE_SECONDS, sum(n / rate for n, rate in sizes.values()) / _LEAST_PIECES)
    for path, (total, rate) in sizes.items():
        count = 1 + int(total / rate / max(longest, 2))
        edges = [total * number // count for number in range(count + 1)]
        pieces += [Clip(path, "", None, edges[i], edges[i + 1]) for i in range(count)]
        seconds += [total / rate / count] * count
    return pieces, (np.cumsum(seconds) - np.divide(seconds, 2)) / sum(seconds)


def _versions(
    stretch: Clip, front_end: LiveFrontEnd, augmentation: Augmentation, random: np.random.Generator
) -> Iterator[tuple[Floats, float]]:
    """The features of a stretch and then of its copies, each with its length in seconds."""
    if front_end.given:
        if len(frames := read_frames(stretch, front_end)):
            yield front_end.features(frames), len(frames) * front_end.frame_seconds
        return
    samples = resample(*read_audio(stretch.path, stretch.start, stretch.stop), front_end.rate)
    if len(samples) >= 2 * front_end.bands.window_length:
        for copy in range(1 + augmentation.copies):
            changed = augmentation.apply(samples, front_end.rate, copy, random).astype(np.float32)
            yield front_end.features(front_end.log_bands(changed)), len(changed) / front_end.rate


def gather_marked(
    clips: Sequence[Clip],
    labels: Sequence[str],
    negatives: Sequence[Path],
    false_alarms: Sequence[Path],
    front_end: LiveFrontEnd,
    augmentation: Augmentation,
    held_out: float,
    seed: int = 0,
    jobs: int | None = None,
) -> tuple[MarkedSpeech, MarkedSpeech | None]:
    """The recordings that `clips` lie in: most with varied copies, and a share that is held out."""
    bare = front_end.replace(context=0)
    names = dict.fromkeys([*labels, *sorted({clip.label for clip in clips})])
    units, rows = {name: unit for unit, name in enumerate(names)}, dict[Path, list[list[float]]]()
    for clip in clips:
        stop = np.inf if clip.stop is None else clip.stop
        rows.setdefault(clip.path, []).append([clip.start, stop, units[clip.label]])
    tables = {path: np.array(own, float) for path, own in rows.items()}
    stretches, places = _stretches([*tables, *negatives])
    unseen = (places * _HELD_OUT_RUNS % 1 > 1 - held_out).tolist()
    if false_alarms:
        stretches += _stretches(false_alarms)[0]
        unseen += [False] * (len(stretches) - len(unseen))

    def work(number: int) -> list[_Piece]:
        stretch, random = stretches[number], np.random.default_rng([seed, 0, number])
        table, pieces = tables.get(stretch.path, np.empty((0, 3))), []
        shares = (table[:, :2] - stretch.start) / max((stretch.stop or 0) - stretch.start, 1)
        inside = (shares[:, 0] < 1) & (shares[:, 1] > 0)
        own = augmentation.replace(padding_ms=0, copies=augmentation.copies * (not unseen[number]))
        for frames, seconds in _versions(stretch, bare, own, random):
            times = shares[inside].clip(0, 1) * seconds - bare.seconds_at(0)
            edges = np.rint(times / bare.frame_seconds)
            starts = edges[:, 0].clip(0, len(frames) - 1)
            marks = np.c_[starts, edges[:, 1].clip(starts + 1, len(frames)), table[inside, 2]]
            pieces.append(_Piece(frames, marks.astype(int)))
        return pieces

    def side(testing: bool, more: Iterable[_Piece]) -> MarkedSpeech:
        numbers = [number for number, own in enumerate(unseen) if own == testing]
        read = each_reporting_faults(work, numbers, jobs, "features", _STRETCHES_A_JOB)
        pieces = chain(chain.from_iterable(read), more)
        return MarkedSpeech.of(pieces, front_end.offsets, len(labels))

    sounds = noises(bare, np.random.default_rng([seed, 1]))
    training = side(False, (_Piece(frames, np.empty((0, 3), int)) for frames in sounds))
    testing = side(True, ())
    return training, testing if len(testing.frames) else None
