"""CSV that lists time marks or clips, under the headers that people give it."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from speechmce.errors import SpeechMCEError
from speechmce.io.csv_table import CSVTable
from speechmce.io.mark_formats.lines import recording_of
from speechmce.io.spans import Entry, checked_span

FILE = "file", "path", "file name", "filename", "file path", "filepath", "audio", "wav", "recording"
LABEL = "label", "word", "keyword", "class", "phone"
TEXT = "text", "transcript", "transcription", "sentence", "words"
SPEAKER = "speaker", "speaker id", "talker", "spk", "client id"
START = "start", "start time", "start (s)", "begin", "onset", "offset", "tmin"
END = "end", "end time", "end (s)", "stop", "tmax"
DURATION = "duration", "duration (s)", "dur"


class Row(NamedTuple):
    """`end` is None where a row runs to the end of its file."""

    place: str
    file: str
    label: str
    start: float
    end: float | None
    speaker: str
    channel: str
    split: str
    score: float | None
    near_miss: bool


def sheet_rows(sheet: CSVTable, faults: list[SpeechMCEError], label: str | None) -> Iterator[Row]:
    """`label` names the column of labels, if it has none of the usual names."""
    count = len(sheet.lines)
    label = sheet.require(label) if label else sheet.find(*LABEL, *TEXT)
    if label is None:
        raise SpeechMCEError(
            f'{sheet.path} has no column "label" or "text" in its header, which is: '
            f"{', '.join(sheet.names[:20])}. Rename the column of labels."
        )

    def texts(*names: str) -> list[str]:
        return sheet.texts(name) if (name := sheet.find(*names)) else [""] * count

    def numbers(*names: str) -> list[float]:
        return sheet.column(name).tolist() if (name := sheet.find(*names)) else [math.nan] * count

    # Beside an onset, an offset is an end. Alone, it is a start.
    ends = (*END, "offset") if sheet.find("onset") else END
    has_both = sheet.find(*START) and sheet.find(*ends)
    # A duration alone only describes the file, and may be rounded.
    durations = numbers(*DURATION) if sheet.find(*START) else [math.nan] * count
    columns = texts(*FILE), sheet.texts(label), numbers(*START), numbers(*ends), durations
    extras = texts(*SPEAKER), texts("channel"), texts("split", "set", "subset", "partition")
    scored = numbers("score", "confidence"), texts("near miss")
    for line, file, text, start, end, duration, speaker, channel, split, score, flag in zip(
        sheet.lines, *columns, *extras, *scored, strict=True
    ):
        place, text = f"{sheet.path}, line {line}", " ".join(text.split())
        end = start + duration if math.isnan(end) and not math.isnan(duration) else end
        half = has_both and math.isnan(start) != math.isnan(end)
        start = 0.0 if math.isnan(start) else start
        if not text:
            faults.append(
                SpeechMCEError(f'{place}: "{label}" is empty. Fill it or remove the row.')
            )
        elif half or not 0 <= start < 1e9 or end < start or end >= 1e9 or math.isinf(score):
            cure = "Write seconds such as 1.25, with the end after the start."
            faults.append(SpeechMCEError(f"{place}: a time or score cannot be read. {cure}"))
        else:
            end, score = (None if math.isnan(value) else value for value in (end, score))
            near_miss = flag.lower() in ("1", "true")
            yield Row(place, file, text, start, end, speaker, channel, split, score, near_miss)


def read_csv(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    """Without a column of files, the marks are of the recording with the same stem."""
    sheet, entries = CSVTable.read(path, least_rows=0), []
    if not (sheet.find(*START) and sheet.find(*END, *DURATION, "offset")):
        raise SpeechMCEError(f"{path} needs a header row with the columns file, label, start, end.")
    own = "" if sheet.find(*FILE) else recording_of(path)
    for row in sheet_rows(sheet, faults, None):
        if row.end is None or not (own or row.file):
            faults.append(SpeechMCEError(f"{row.place} lacks its file or its end. Fill that in."))
            continue
        span = checked_span(
            own or row.file, row.start, row.end, row.label, row.score, row.near_miss
        )
        entries.append(Entry(span, row.place, row.channel, row.speaker or None))
    return entries
