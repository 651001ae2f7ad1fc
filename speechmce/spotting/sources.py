"""The clips of each keyword, from folders of clips or from recordings with time marks."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from speechmce.config import nearest
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.audio import PathLike, audio_size, find_audio
from speechmce.io.clips import Clip, Data, read_clips
from speechmce.io.recordings import Recordings
from speechmce.io.timelines import label_key, mark_files, occurrences, read_marks

_CLEARANCE = 0.1  # Seconds. Audio this near to a keyword's mark is not taken to be free of it.
_OVERSHOOT = 0.5


class Sources(NamedTuple):
    """clips: of the keywords. rest: the audio without them. other_marks: what is marked in that."""

    clips: list[Clip]
    rest: list[Clip]
    other_marks: list[Clip]


def _choose(known: Iterable[str], wanted: Sequence[str], source: object) -> None:
    keys = {label_key(label) for label in known}
    raise_together([
        SpeechMCEError(f'{source} has no "{label}". {nearest(label, list(known)[:50])}')
        for label in wanted
        if label_key(label) not in keys
    ])  # fmt: skip


def _marked(audio: Path, source: Path, keywords: Sequence[str]) -> Sources:
    marks, paths = read_marks(source), {str(path): path for path in find_audio(audio)}
    labels = dict.fromkeys(mark.label for mark in marks)
    found = occurrences(marks, keywords or list(labels))
    _choose([*labels, *(mark.label for mark in found)], keywords, source)
    recordings, faults = Recordings(paths), []
    # A recording that the marks never name may hold any word, so it is not a negative.
    named = {name: recordings.find(name) for name in dict.fromkeys(m.recording for m in marks)}
    spans: dict[str, list[Clip]] = {name: [] for name in named.values() if name}
    sizes = {name: audio_size(paths[name]) for name in spans}
    for mark in found:
        if (name := named[mark.recording]) is None:
            cure = "Name each recording as its audio file is named."
            message = f'{source} names "{mark.recording}", which is not in {audio}. {cure}'
            faults.append(SpeechMCEError(message))
            continue
        total, rate = sizes[name]
        if mark.start >= min(mark.end, total / rate) or mark.end > total / rate + _OVERSHOOT:
            message = (
                f'{source}: "{mark.label}" runs from {mark.start:g} to {mark.end:g} s, and {name} '
                f"lasts {total / rate:.2f} s. Mark the word's start and end, in seconds."
            )
            faults.append(SpeechMCEError(message))
        stop = min(total, round(mark.end * rate))
        spans[name].append(Clip(paths[name], mark.label, name, round(mark.start * rate), stop))
    raise_together(faults)
    gaps = []
    for name, own in spans.items():
        (total, rate), free = sizes[name], 0
        for clip in sorted(own, key=lambda clip: clip.start):
            gaps.append(Clip(clip.path, "", None, free, clip.start - round(_CLEARANCE * rate)))
            free = max(free, (clip.stop or total) + round(_CLEARANCE * rate))
        gaps.append(Clip(paths[name], "", None, free, total))
    clips = [clip for own in spans.values() for clip in own]
    keys, others = {label_key(clip.label) for clip in clips}, []
    for mark in marks:
        if (name := named[mark.recording]) and label_key(mark.label) not in keys:
            start, stop = (round(time * sizes[name][1]) for time in (mark.start, mark.end))
            others.append(Clip(paths[name], mark.label, name, start, stop))
    return Sources(clips, [gap for gap in gaps if gap.start < (gap.stop or 0)], others)


def keyword_clips(
    data: Data, marks: PathLike | None = None, keywords: Sequence[str] = ()
) -> Sources:
    """The clips of `keywords` (default: every label), and the rest of `data` as negatives."""
    if isinstance(data, str) or not isinstance(data, Iterable):
        root = Path(data)
        if marks is not None:
            return _marked(root, Path(marks), keywords)
        if root.is_dir() and mark_files(root):
            return _marked(root, root, keywords)
    clips = read_clips(data)
    _choose(dict.fromkeys(clip.label for clip in clips), keywords, "The data")
    wanted = {label_key(label) for label in keywords or (clip.label for clip in clips)}
    chosen = [clip for clip in clips if label_key(clip.label) in wanted]
    return Sources(chosen, [clip for clip in clips if label_key(clip.label) not in wanted], [])
