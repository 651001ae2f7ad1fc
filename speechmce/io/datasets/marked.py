"""Recordings with time marks. Each mark is a clip."""

from collections.abc import Sequence
from pathlib import Path

from speechmce.errors import noting
from speechmce.io.clips import Clip
from speechmce.io.datasets.folders import folder_speakers
from speechmce.io.datasets.listing import DataSet
from speechmce.io.marks.recordings import Recordings, first_channel
from speechmce.io.marks.spans import SILENCES, Entry, Span
from speechmce.io.marks.timelines import agreed_entries, spoken_occurrences

MARKED = "recordings with time marks"
_SHORTEST = 0.06  # Seconds. A briefer mark, as of a stop, takes in what is around it.


def _by_recording(data: DataSet, audio: list[Path], marks: list[Entry]) -> dict[Path, list[Entry]]:
    by_name: dict[str, list[Entry]] = {}
    for entry in marks:
        by_name.setdefault(entry.span.recording, []).append(entry)
    recordings, marked = Recordings(map(str, audio)), dict[Path, list[Entry]]()
    for name, entries in by_name.items():
        place, (name, channel) = entries[0].place, recordings.split_channel(name)
        with noting(data.faults, place):
            if (found := recordings.find(name)) is None:
                cure = "Name each recording as its audio file is named."
                data.fault(f'{place}: there is no recording "{name}" in {data.source}. {cure}')
            else:
                placed = (entry._replace(channel=channel or entry.channel) for entry in entries)
                marked.setdefault(Path(found), []).extend(placed)
    return marked


def _cut(data: DataSet, place: str, clip: Clip, span: Span) -> Clip | None:
    spare = max(0, _SHORTEST - (span.end - span.start)) if span.end > span.start else 0
    start = max(0, span.start - spare / 2)
    return data.span(place, clip, start, start + spare + span.end - span.start)


def marked_keywords(data: DataSet, keywords: Sequence[str]) -> list[Clip]:
    """Where each keyword is marked, as one label or as a run of one speaker's words."""
    cuts = (
        _cut(data, "", Clip(Path(span.recording), span.label, speaker), span)
        for span, _, _, speaker, *_ in spoken_occurrences(data.marks, keywords)
    )
    return [clip for clip in cuts if clip]


def read_marked(data: DataSet, audio: list[Path], by_file: dict[Path, list[Entry]]) -> DataSet:
    """Add a clip to `data` for each mark in `by_file`."""
    marked: dict[Path, list[Entry]] = {}
    with noting(data.faults):
        marked = _by_recording(data, audio, agreed_entries(by_file, audio))
    speakers = folder_speakers(data.source, audio)
    named = {entry.channel for entries in marked.values() for entry in entries}
    # Marks that are all on channel 1, or all on 0, say nothing: CTM always has to name one.
    mixed, first = named - {""} in ({"0"}, {"1"}), first_channel(named)
    for path, entries in marked.items():
        places, seen = {entry.channel: entry.place for entry in reversed(entries)}, set()
        channels = {
            name: path if mixed else data.channel(place, path, name, first)
            for name, place in places.items()
        }
        for span, place, channel, speaker, tier, subtype, _ in (e for e in entries if e.is_true):
            source, key = channels[channel], (round(span.start, 2), span.label, channel, speaker)
            if not source or span.label.lower() in SILENCES or key in seen:
                continue
            seen.add(key)
            # A recording stands for its unknown speaker, so that no split divides it.
            clip = Clip(source, span.label, speaker or speakers[path] or str(source.absolute()))
            mark = span._replace(recording=str(source))
            data.marks.append(Entry(mark, place, "", clip.speaker, tier, subtype))
            if subtype == "frag":
                continue
            if cut := _cut(data, place, clip, span):
                data.clips.append(cut)
    data.unused = [path for path in audio if path not in marked]
    return data
