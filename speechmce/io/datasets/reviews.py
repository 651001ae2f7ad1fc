"""The file of verdicts that the page of detections saves, as audio to train against."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip
from speechmce.io.csv_table import CSVTable
from speechmce.io.datasets import is_sheet
from speechmce.io.datasets.manifest import read_manifest
from speechmce.io.marks import sheets
from speechmce.io.marks.spans import ACCEPTED, REJECTED
from speechmce.io.paths import PathLike, find_audio, path_list

logger = logging.getLogger(__name__)

_MARGIN = 0.25  # Seconds on each side of a detection: what the page played.


def rejected_clips(path: Path) -> list[Clip]:
    """The audio of each rejected detection, except where it overlaps an accepted one."""
    sheet = CSVTable.read(path)
    if not sheet.find(*sheets.VERDICT):
        raise SpeechMCEError(
            f'{path} has no column "verdict", so it does not say which detections are false. '
            "Save it from the page that `spot --report` writes."
        )
    if "-" in sheet.texts(sheet.require(sheet.find(*sheets.FILE) or "file")):
        raise SpeechMCEError(
            f"{path} is about a live stream, which was not recorded. Save the detections with "
            "`spot --clips`, remove the true ones, and give that folder."
        )
    rejected, accepted = (read_manifest(sheet, verdict=kind) for kind in (REJECTED, ACCEPTED))
    raise_together(rejected.faults + accepted.faults)
    sizes, clips = audio_sizes(clip.path for clip in rejected.clips), []
    true: dict[Path, list[tuple[int, int]]] = {}
    for clip in accepted.clips:
        true.setdefault(clip.path.resolve(), []).append((clip.start, clip.stop or sys.maxsize))
    for file, _, _, start, stop in rejected.clips:
        (total, rate), keywords = sizes[file], true.get(file.resolve(), [])
        stop, margin = stop or total, round(_MARGIN * rate)
        if not any(first < stop and start < last for first, last in keywords):
            start = max(start - margin, 0, *(last for _, last in keywords if last <= start))
            stop = min(stop + margin, total, *(first for first, _ in keywords if first >= stop))
            clips.append(Clip(file, "", None, start, stop))
    if not clips:
        logger.warning("%s rejects no detection, so it adds no false alarms.", path)
    return clips


def false_alarm_clips(paths: PathLike | Iterable[PathLike]) -> list[Clip]:
    """What `enroll --false-alarms` names: audio files, folders of them, and files of verdicts."""
    named = path_list(paths)
    whole = [Clip(file) for file in find_audio([path for path in named if not is_sheet(path)])]
    return whole + [clip for path in filter(is_sheet, named) for clip in rejected_clips(path)]
