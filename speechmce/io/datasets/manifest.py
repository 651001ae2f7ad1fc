"""A CSV manifest: a row for each clip."""

import logging
from functools import cache
from pathlib import Path, PureWindowsPath

from speechmce.errors import noting
from speechmce.io.clips import Clip
from speechmce.io.csv_table import CSVTable
from speechmce.io.datasets.listing import DataSet, composed
from speechmce.io.marks import sheets
from speechmce.io.marks.recordings import Recordings, first_channel
from speechmce.io.marks.spans import ACCEPTED
from speechmce.io.marks.textgrid import tier_kind
from speechmce.io.marks.time_columns import time_columns
from speechmce.io.outputs.naming import existing
from speechmce.io.paths import RECORDING_SUFFIXES, audio_under, on_channel, split_channel

logger = logging.getLogger(__name__)

MANIFEST = "a manifest"
_TRAINING = frozenset({"", "train", "training", "dev", "val", "valid", "validation"})
_TESTING = frozenset({"test", "testing", "eval", "evaluation"})


def lists_recordings(sheet: CSVTable) -> bool:
    """Whether a table is a manifest. One of patterns may name files too, beside its numbers."""
    if (column := sheet.find(*sheets.FILE)) is None:
        return False
    names = sheet.texts(column)[:20]
    known = sheets.FILE, sheets.LABEL, sheets.TEXT, sheets.SPEAKER
    others = set(sheet.names) - {sheet.find(*names) for names in known} - {""}
    others -= {column.name for column in time_columns(sheet)}
    numeric = [name for name in others if (abs(sheet.column(name)) < 1e30).any()]
    if any(PureWindowsPath(name).suffix.lower() in RECORDING_SUFFIXES for name in names):
        return len(numeric) < 2 or any(existing(name, sheet.path.parent) for name in names)
    return len(numeric) < 2


def read_manifest(sheet: CSVTable, label: str | None = None, verdict: str = ACCEPTED) -> DataSet:
    """Paths start at the manifest's folder. A bare name may lie anywhere below it.

    Of a table that has verdicts, only the rows with this `verdict` are read.
    """
    home = sheet.path.parent
    column = sheets.label_column(sheet, label)
    transcribed = column in map(sheet.find, sheets.TEXT)
    data = DataSet(sheet.path, MANIFEST, transcribed)
    data.phonetic = tier_kind(column) == "phones"
    rows = list(sheets.sheet_rows(sheet, data.faults, label))
    sheets.name_unused(sheet.path, sheets.unused_columns(sheet, label))
    if sheet.find(*sheets.VERDICT):
        rows = [row for row in rows if row.verdict == verdict]
    elif near_misses := sum(row.near_miss for row in rows):
        logger.warning("%s: %d near misses are left out.", sheet.path, near_misses)
        rows = [row for row in rows if not row.near_miss]
    first = first_channel(row.channel for row in rows)
    below = cache(lambda: Recordings(map(str, audio_under(home))))

    def located(name: str, place: str) -> Path | None:
        if path := existing(name, home, Path()):
            return path
        with noting(data.faults, place):
            found = below().find(name) if name else None
            # Its folders must agree too, or a missing yes/1.wav would be taken for no/1.wav.
            folders = PureWindowsPath(composed(name)).parent.parts
            if found and Path(composed(found)).parent.parts[::-1][: len(folders)] == folders[::-1]:
                return Path(found)
            data.fault(
                f'{place}: there is no file "{name}". Write its path from {home.absolute()}.'
            )
        return None

    paths: dict[str, Path | None] = {}
    for row in rows:
        if row.file not in paths:
            name, channel = row.file, None
            if not existing(name, home, Path()):
                whole, channel = split_channel(Path(name))
                name = name if channel is None else str(whole)
            path = located(name, row.place)
            paths[row.file] = path and on_channel(path, channel)
        if row.split.lower() not in _TRAINING | _TESTING:
            data.fault(f'{row.place}: "{row.split}" is not a split. Write train or test.')
        elif (path := paths[row.file]) and (
            path := data.channel(row.place, path, row.channel, first)
        ):
            clip = Clip(path, row.label, row.speaker or None)
            if cut := data.span(row.place, clip, row.start, row.end):
                (data.tested if row.split.lower() in _TESTING else data.clips).append(cut)
    return data
