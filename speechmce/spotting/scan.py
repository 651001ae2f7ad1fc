"""Running a spotter over files or a pipe, in constant memory."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import BufferedIOBase
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features.blocks import input_blocks
from speechmce.features.reading import checking_band
from speechmce.io.audio import audio_size
from speechmce.io.audio.pipe import PIPE_RATE, pcm_blocks
from speechmce.io.clips import Clip
from speechmce.io.index_signature import is_index
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.io.paths import PathLike, find_audio
from speechmce.jobs import chunks, cores, each
from speechmce.progress import progress, watched
from speechmce.spotting.chunks import search_in_chunks
from speechmce.spotting.found import EXCERPT_MARGIN, BestNearMisses, Found
from speechmce.spotting.listener import BLOCK_SECONDS, Detection, Detector

if TYPE_CHECKING:
    from speechmce.spotting.index_scan import IndexScan

STANDARD_INPUT = Path("-")
_RECENT_SECONDS, _LONGEST_WITH_EXCERPTS = 40, 120
_FILES_A_JOB = 8


class _RecentAudio:
    def __init__(self, rate: int) -> None:
        self._rate, self._first, self._held = rate, 0, 0
        self._blocks: deque[Floats] = deque()

    def add(self, blocks: list[Floats]) -> None:
        while self._blocks and self._held - len(self._blocks[0]) > _RECENT_SECONDS * self._rate:
            dropped = len(self._blocks.popleft())
            self._first, self._held = self._first + dropped, self._held - dropped
        self._blocks += blocks
        self._held += sum(map(len, blocks))

    def around(self, heard: Hypothesis) -> Found:
        start = max(self._first, round((heard.start - EXCERPT_MARGIN) * self._rate))
        stop, first, parts = round((heard.end + EXCERPT_MARGIN) * self._rate), self._first, []
        for block in self._blocks:
            parts.append(block[max(0, start - first) : max(0, stop - first)])
            first += len(block)
        return Found(heard, np.concatenate(parts), self._rate, start / self._rate)


def _seconds(path: Path) -> float:
    """0 for a pipe, and for a file whose fault will be reported when it is read."""
    with suppress(SpeechMCEError):
        return 0 if path == STANDARD_INPUT else Clip(path).seconds(audio_size(path))
    return 0


class Scan:
    """Iterate over it for the detections in order, and then the near misses, best first.

    Faulty files are reported together at the end. `seconds` has the length of each recording
    that has been read to its end.
    """

    def __init__(
        self,
        spotter: Detector,
        paths: list[Path],
        top: int,
        excerpts: bool,
        pipe_rate: int,
        jobs: int | None,
    ) -> None:
        self.paths = paths
        self.seconds: dict[Path, float] = {}
        self._spotter, self._top, self._excerpts = spotter, top, excerpts
        self._pipe_rate, self._jobs = pipe_rate, jobs

    def _recording(
        self, path: Path, floors: Floats, advance: Callable[[float], object]
    ) -> Iterator[Found]:
        front_end, piped = self._spotter.front_end, path == STANDARD_INPUT
        read: Iterator[tuple[Floats, Any]] = input_blocks(Clip(path), front_end, BLOCK_SECONDS)
        if piped and front_end.takes_audio:
            read = pcm_blocks(cast(BufferedIOBase, sys.stdin.buffer), self._pipe_rate)
        if (first := next(read, None)) is None:
            self.seconds[path] = 0.0
            return
        blocks: Iterable[Floats] = chain(first[:1], (block for block, _ in read))
        rate, length = first[1], 0
        if front_end.takes_audio:
            blocks = checking_band(blocks, None if piped else path, rate, front_end)
        listener, recent = self._spotter.listen(rate), _RecentAudio(int(rate))
        listener.floors = floors
        # On one core, an encoder's chunks would only repeat the work on their overlaps.
        if piped or (cores(self._jobs) == 1 and front_end.period > front_end.shift):
            steps = (([block], listener.push(block)) for block in blocks)
        else:
            searched = search_in_chunks(self._spotter, blocks, rate, self._jobs)
            steps = ((heard, listener.detect(rows)) for heard, rows in searched)

        def found(detections: list[Detection]) -> Iterator[Found]:
            hypotheses = (Hypothesis(path, *detection) for detection in detections)
            return map(recent.around if self._excerpts else Found, hypotheses)

        for heard, detections in steps:
            if self._excerpts:
                recent.add(heard)
            yield from found(detections)
            length += (count := sum(map(len, heard)))
            advance(count / rate)
        yield from found(listener.finish())
        self.seconds[path] = length / rate

    def _read(
        self, paths: Iterable[Path], best: BestNearMisses, advance: Callable[[float], object]
    ) -> Iterator[Found | SpeechMCEError]:
        """Detections and faults. Near misses go into `best`."""
        for path in paths:
            try:
                for found in self._recording(path, best.floors, advance):
                    if found.hypothesis.near_miss:
                        best.add(found)
                    else:
                        yield found
            except SpeechMCEError as fault:
                yield fault

    def _job(
        self, paths: Sequence[Path]
    ) -> tuple[list[Found | SpeechMCEError], list[Found], dict[Path, float]]:
        own = Scan(self._spotter, list(paths), self._top, self._excerpts, self._pipe_rate, 1)
        best = BestNearMisses(self._spotter.labels, self._top)
        return list(own._read(paths, best, float)), best.ranked(), own.seconds

    def _in_turn(self, path: Path) -> bool:
        """Whether its detections must be given as they are found, and not kept by a job."""
        if len(self.paths) == 1 or self._jobs == 1:
            return True
        return self._excerpts and _seconds(path) > _LONGEST_WITH_EXCERPTS

    def _results(self, best: BestNearMisses) -> Iterator[Found | SpeechMCEError]:
        for in_turn, group in groupby(self.paths, self._in_turn):
            paths = list(group)
            if in_turn:
                total = sum(map(_seconds, paths)) if watched() else 0
                with progress("spot", total, " s") as advance:
                    yield from self._read(paths, best, advance)
                continue
            batches = chunks(paths, min(_FILES_A_JOB, 1 + len(paths) // 64))
            for results, near_misses, seconds in each(self._job, batches, self._jobs, "spot"):
                self.seconds |= seconds
                yield from results
                for found in near_misses:
                    best.add(found)

    def __iter__(self) -> Iterator[Found]:
        best, faults = BestNearMisses(self._spotter.labels, self._top), []
        for result in self._results(best):
            if isinstance(result, SpeechMCEError):
                faults.append(result)
            else:
                yield result
        yield from best.ranked()
        raise_together(faults)


def scan(
    spotter: Detector,
    audio: PathLike | Iterable[PathLike],
    *,
    top: int = 0,
    excerpts: bool = False,
    pipe_rate: int = PIPE_RATE,
    jobs: int | None = None,
) -> "Scan | IndexScan":
    """Search files, folders and indexes, or with "-" standard input's PCM at `pipe_rate` Hz.

    top: how many near misses of each keyword to give.
    excerpts: whether to keep the audio of each.
    """
    paths = list(dict.fromkeys(find_audio(audio)))
    if STANDARD_INPUT in paths and len(paths) > 1:
        raise SpeechMCEError('"-" reads standard input until it ends. Give it alone.')
    if STANDARD_INPUT in paths and sys.stdin is None:
        raise SpeechMCEError("Standard input is closed. Pipe audio into it, or name files.")
    if excerpts and not spotter.front_end.takes_audio:
        raise SpeechMCEError("Features hold no audio to play. Leave out --clips and --report.")
    if top < 0:
        raise SpeechMCEError(f"top is {top}. Use 0 or more.")
    scan_audio = partial(Scan, top=top, excerpts=excerpts, pipe_rate=pipe_rate, jobs=jobs)
    if not (indexes := list(filter(is_index, paths))):
        return scan_audio(spotter, paths)
    from speechmce.spotting.index_scan import IndexScan

    audio = [path for path in paths if path not in indexes]
    return IndexScan(spotter, indexes, audio, top, excerpts, jobs, scan_audio)
