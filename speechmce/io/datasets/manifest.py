"""A CSV manifest: a row for each clip."""

from pathlib import Path, PureWindowsPath

from speechmce.errors import noting
from speechmce.io.clips import Clip
from speechmce.io.csv_table import CSVTable
from speechmce.io.datasets.listing import DataSet, composed
from speechmce.io.mark_formats import sheets
from speechmce.io.naming import existing
from speechmce.io.paths import RECORDING_SUFFIXES, audio_under
from speechmce.io.recordings import Recordings

MANIFEST = "a manifest"
_TRAINING = frozenset({"", "train", "training", "dev", "val", "valid", "validation"})
_TESTING = frozenset({"test", "testing", "eval", "evaluation"})


def lists_recordings(sheet: CSVTable) -> bool:
    """Whether a table is a manifest. One of patterns may name files too, beside its numbers."""
    if (column := sheet.find(*sheets.FILE)) is None:
        return False
    names = sheet.texts(column)[:20]
    known = sheets.FILE, sheets.LABEL, sheets.TEXT, sheets.SPEAKER, sheets.START, sheets.END
    others = set(sheet.names) - {sheet.find(*names) for names in known} - {""}
    numeric = [name for name in others if (abs(sheet.column(name)) < 1e30).any()]
    if any(PureWindowsPath(name).suffix.lower() in RECORDING_SUFFIXES for name in names):
        return len(numeric) < 2 or any(existing(name, sheet.path.parent) for name in names)
    return len(numeric) < 2


def read_manifest(sheet: CSVTable, label: str | None = None) -> DataSet:
    """Paths start at the manifest's folder. A bare name may lie anywhere below it."""
    home = sheet.path.parent
    column = sheet.require(label) if label else sheet.find(*sheets.LABEL, *sheets.TEXT)
    transcribed = column in map(sheet.find, sheets.TEXT)
    data, below = DataSet(sheet.path, MANIFEST, transcribed), list[Recordings]()
    rows = list(sheets.sheet_rows(sheet, data.faults, label))
    first_channel = int(all(row.channel != "0" for row in rows))

    def located(name: str, place: str) -> Path | None:
        if path := existing(name, home, Path()):
            return path
        if not below:
            below.append(Recordings(map(str, audio_under(home))))
        with noting(data.faults, place):
            found = below[0].find(name) if name else None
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
            paths[row.file] = located(row.file, row.place)
        if row.split.lower() not in _TRAINING | _TESTING:
            data.fault(f'{row.place}: "{row.split}" is not a split. Write train or test.')
        elif (path := paths[row.file]) and (
            path := data.channel(row.place, path, row.channel, first_channel)
        ):
            clip = Clip(path, row.label, row.speaker or None)
            if cut := data.span(row.place, clip, row.start, row.end):
                (data.tested if row.split.lower() in _TESTING else data.clips).append(cut)
    return data
