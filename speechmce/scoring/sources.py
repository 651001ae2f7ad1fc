"""Reading what `score` compares, and naming recordings and channels alike on both sides."""

import logging
from collections.abc import Sequence
from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.audio import audio_sizes
from speechmce.io.datasets import folders, read_data, rivals
from speechmce.io.marks.lines import recording_of
from speechmce.io.marks.recordings import Recordings, channel_number, first_channel
from speechmce.io.marks.spans import Entry, Span
from speechmce.io.marks.timelines import (
    agreed_entries,
    entries_by_file,
    find_marks,
    marks_among,
    without_guesses,
)
from speechmce.io.paths import RECORDING_SUFFIXES, files_under, recordings_among

logger = logging.getLogger(__name__)

_CURE = "Move any results out of the folder, or give the marks in a folder of their own."


def detection_files(source: Path, reference: Path) -> list[Path]:
    """A folder of detections may hold the reference too."""
    paths, truth = find_marks(source), reference.resolve()
    if source.is_dir() and source.resolve() in truth.parents:
        paths = [path for path in paths if not path.resolve().is_relative_to(truth)]
    if not paths:
        raise SpeechMCEError(f"{source} holds only the reference. Give the file of detections.")
    return paths


def _clip_entries(source: Path, tier: str | None, detections: list[Path]) -> list[Entry]:
    data = read_data(source, marks="none", tier=tier, ignore=detections)
    if data.holds_strings:
        raise SpeechMCEError(
            f"{source} has transcripts, which do not say when each word is spoken. Give time "
            "marks, such as those that `speechmce align` writes."
        )
    clips = data.clips + data.tested
    sizes, entries = audio_sizes(clip.path for clip in clips), []
    for path, label, _, start, stop in clips:
        total, rate = sizes[path]
        span = Span(str(path), start / rate, (stop or total) / rate, label)
        entries.append(Entry(span, str(source)))
    return entries


def read_reference(source: Path, tier: str | None, detections: list[Path]) -> list[Entry]:
    """Time marks, or labelled clips, each of which is one occurrence.

    The files of `detections` are no part of a folder's reference.
    """
    if not source.is_dir():
        return agreed_entries(entries_by_file(find_marks(source, tier), tier), [])
    guesses, files = {path.resolve() for path in detections}, files_under(source)
    guessed = [p for p in files if p.suffix not in RECORDING_SUFFIXES and p.resolve() in guesses]
    files = without_guesses(sorted(set(files) - set(guessed)))
    audio, paths = recordings_among(files), marks_among(files, tier)
    transcripts = folders.transcripts_among(files, audio)
    if guessed and not paths and not (transcripts or rivals.top_folders(source, audio)):
        sheets = [path for path in files if path.suffix.lower() in (".csv", ".tsv")]
        if not sheets:
            raise SpeechMCEError(
                f"{source} holds no time marks but the detections, such as {guessed[0]}. Give the "
                "reference and the detections as different files or folders."
            )
    if not paths:
        return _clip_entries(source, tier, guessed)
    by_file = entries_by_file(paths, tier)
    if tier is None:
        rivals.check_marks(source, audio, by_file, transcripts, _CURE)
    return agreed_entries(by_file, audio)


def _split(entries: list[Entry], recordings: Recordings) -> list[Entry]:
    parts = {name: recordings.split_channel(name) for name in {e.span.recording for e in entries}}
    return [
        entry.with_span(recording=name)._replace(channel=channel or entry.channel)
        for entry in entries
        for name, channel in [parts[entry.span.recording]]
    ]


def with_numbered_channels(sides: Sequence[list[Entry]]) -> list[list[Entry]]:
    """Each entry's channel as a number from 1, whether it was A, 0 or `call.wav#1`, or else ""."""
    names = {entry.span.recording for side in sides for entry in side}
    files = Recordings(name for name in names if Path(name).suffix.lower() in RECORDING_SUFFIXES)
    sides = [_split(side, files) for side in sides]
    used = [{entry.channel for entry in side} for side in sides]
    # A side that has only channel 1 counts as another side does that has both 0 and 1.
    from_zero = any(channels >= {"0", "1"} for channels in used)
    numbered = []
    for side, channels in zip(sides, used, strict=True):
        first = first_channel(channels)
        if from_zero and channels == {"1"}:
            logger.warning("%s: channel 1 is taken to follow 0. If not, write A.", side[0].place)
            first = 0
        numbers = {name: str(channel_number(name, first) or name.casefold()) for name in channels}
        numbers |= dict.fromkeys(["NA", "<NA>"], "")
        numbered.append([entry._replace(channel=numbers[entry.channel]) for entry in side])
    return numbered


def renamed(entries: Sequence[Entry], recordings: Recordings) -> list[Entry]:
    """With recordings named as in `recordings`, if they are there."""
    names: dict[str, str] = {}
    sources: dict[str, str] = {}
    for name in dict.fromkeys(entry.span.recording for entry in entries):
        names[name] = recordings.find(name) or name
        if sources.setdefault(names[name], name) != name:
            raise SpeechMCEError(
                f'Both {sources[names[name]]} and {name} could be "{names[name]}". Give recordings '
                "different names, or name them by their paths in CSV or JSON Lines."
            )
    return [entry.with_span(recording=names[entry.span.recording]) for entry in entries]


def named_as(marks: list[Entry], reference: Path, others: list[Entry]) -> list[Entry]:
    """A file such as truth.txt, which is named for no recording, is of the only one there is."""
    stem, names = recording_of(reference), {entry.span.recording for entry in others}
    if len(names) != 1 or {mark.span.recording for mark in marks} != {stem}:
        return marks
    audio = recordings_among(list(reference.parent.iterdir()))
    if Recordings(names).find(stem) or Recordings(map(str, audio)).find(stem):
        return marks
    (name,) = names
    logger.warning('%s is taken to mark "%s", the only recording that is named.', reference, name)
    return [mark.with_span(recording=name) for mark in marks]


def spans_by_channel(sides: Sequence[list[Entry]]) -> list[list[Span]]:
    """Each channel becomes a recording of its own, unless some entry is of the whole recording."""
    mixed = {entry.span.recording for side in sides for entry in side if not entry.channel}
    return [
        [
            span if span.recording in mixed else span._replace(recording=f"{span.recording}#{part}")
            for span, _, part, *_ in side
        ]
        for side in sides
    ]
