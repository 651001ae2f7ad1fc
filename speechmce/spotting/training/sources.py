"""The clips of each keyword in a data set, and the rest of it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from speechmce.config import nearest
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip, Data
from speechmce.io.datasets import read_clips, read_data
from speechmce.io.datasets.listing import DataSet
from speechmce.io.datasets.marked import MARKED, marked_keywords
from speechmce.io.marks.spans import label_key
from speechmce.io.paths import PathLike

_CLEARANCE = 0.1  # Seconds. Audio this near to a keyword's mark is not taken to be free of it.


class Sources(NamedTuple):
    """clips: of the keywords. others: of any other label. rest: the audio without the keywords."""

    clips: list[Clip]
    others: list[Clip]
    rest: list[Clip]


def _gaps(clips: Iterable[Clip], sizes: dict[Path, tuple[int, int]]) -> list[Clip]:
    free, gaps = dict.fromkeys(sizes, 0), []
    for clip in sorted(clips, key=lambda clip: clip.start):
        total, rate = sizes[clip.path]
        clearance = round(_CLEARANCE * rate)
        gaps.append(Clip(clip.path, "", None, free[clip.path], clip.start - clearance))
        free[clip.path] = max(free[clip.path], (clip.stop or total) + clearance)
    gaps += [Clip(path, "", None, free[path], total) for path, (total, _) in sizes.items()]
    return sorted((gap for gap in gaps if gap.start < (gap.stop or 0)), key=lambda gap: gap.path)


def keyword_clips(
    data: Data | DataSet,
    marks: PathLike | None = None,
    keywords: Sequence[str] = (),
    tier: str | None = None,
) -> Sources:
    """Split `data` into the clips of `keywords`, by default every label, and all else."""
    if not isinstance(data, DataSet) and (isinstance(data, str) or not isinstance(data, Iterable)):
        data = read_data(data, marks=marks, tier=tier)
    every = data.part() if isinstance(data, DataSet) else read_clips(data)
    labels = list(dict.fromkeys(clip.label for clip in every))
    names = {label_key(label): label for label in reversed(keywords or labels)}
    rest = others = [clip for clip in every if label_key(clip.label) not in names]
    if isinstance(data, DataSet) and data.layout == MARKED:
        clips = marked_keywords(data, keywords or labels)
        rest = _gaps(clips, audio_sizes(clip.path for clip in every))
    else:
        keyed = ((clip, label_key(clip.label)) for clip in every)
        clips = [clip._replace(label=names[key]) for clip, key in keyed if key in names]
    found = {clip.label for clip in clips}
    raise_together([
        SpeechMCEError(f'The data has no "{label}". {nearest(label, labels[:50])}')
        for label in names.values()
        if label not in found
    ])  # fmt: skip
    return Sources(clips, others, rest)
