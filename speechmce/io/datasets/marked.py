"""Recordings with time marks. Each mark is a clip."""

from pathlib import Path

from speechmce.errors import noting
from speechmce.io.clips import Clip
from speechmce.io.datasets.folders import folder_speakers
from speechmce.io.datasets.listing import DataSet
from speechmce.io.recordings import Recordings
from speechmce.io.spans import Entry
from speechmce.io.timelines import mark_entries

MARKED = "recordings with time marks"
_SILENCES = frozenset({"sil", "sp", "pau", "h#", "epi", "<sil>", "<eps>", "<s>", "</s>", "!sil"})
_SHORTEST = 0.06  # Seconds. A briefer mark, as of a stop, takes in what is around it.


def _channels(data: DataSet, path: Path, entries: list[Entry]) -> dict[str, Path | None]:
    """Marks that are all on the first channel say nothing: CTM always has to name one."""
    places = {entry.channel: entry.place for entry in reversed(entries)}
    if len(places) == 1 and places.keys() <= {"", "0", "1", "A", "a", "<NA>", "NA"}:
        return dict.fromkeys(places, path)
    first = int("0" not in places)
    return {name: data.channel(place, path, name, first) for name, place in places.items()}


def read_marked(root: Path, audio: list[Path], sources: list[Path], tier: str | None) -> DataSet:
    data, paths = DataSet(root, MARKED), {str(path): path for path in audio}
    by_name: dict[str, list[Entry]] = {}
    for entry in mark_entries(sources, tier, data.faults):
        by_name.setdefault(entry.span.recording, []).append(entry)
    recordings, speakers = Recordings(paths), folder_speakers(root, audio)
    marked: dict[Path, list[Entry]] = {}
    for name, entries in by_name.items():
        with noting(data.faults, entries[0].place):
            if (found := recordings.find(name)) is None:
                cure = "Name each recording as its audio file is named."
                data.fault(f'{entries[0].place}: there is no recording "{name}" in {root}. {cure}')
            else:
                marked.setdefault(paths[found], []).extend(entries)
    for path, entries in marked.items():
        channels, seen = _channels(data, path, entries), set()
        for span, place, channel, speaker, _ in entries:
            source, key = channels[channel], (round(span.start, 2), span.label, channel)
            if not source or span.near_miss or span.label.lower() in _SILENCES or key in seen:
                continue
            seen.add(key)
            spare = max(0, _SHORTEST - (span.end - span.start)) if span.end > span.start else 0
            # A recording stands for its unknown speaker, so that no split divides it.
            clip = Clip(source, span.label, speaker or speakers[path] or str(source.absolute()))
            start = max(0, span.start - spare / 2)
            if cut := data.span(place, clip, start, start + spare + span.end - span.start):
                data.clips.append(cut)
    data.unused = [path for path in audio if path not in marked]
    return data
