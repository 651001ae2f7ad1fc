"""CSV that lists time marks or clips, under the headers that people give it."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechmce.errors import SpeechMCEError
from speechmce.io.csv_table import CSVTable
from speechmce.io.marks import time_columns
from speechmce.io.marks.lines import recording_of, warn_of_unscored
from speechmce.io.marks.spans import Entry, checked_flag, checked_span, checked_verdict
from speechmce.io.marks.textgrid import Tier, chosen_tiers

logger = logging.getLogger(__name__)

FILE = "file", "path", "file name", "file path", "audio", "wav", "recording"
LABEL = "label", "word", "keyword", "class", "phone"
TEXT = "text", "transcript", "transcription", "sentence", "words"
SPEAKER = "speaker", "speaker id", "talker", "spk", "client id"
SCORE = "score", "confidence"
_CHANNEL = "channel", "chan"
_SPLIT = "split", "set", "subset", "partition"
_NEAR_MISS = ("near miss",)
VERDICT = ("verdict",)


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
    tier: str
    verdict: str


def label_column(sheet: CSVTable, label: str | None) -> str:
    """`label` names the column of labels, if it has none of the usual names."""
    if found := sheet.require(label) if label else sheet.find(*LABEL, *TEXT):
        return found
    raise SpeechMCEError(
        f'{sheet.path} has no column "label" or "text" in its header, which is: '
        f"{', '.join(sheet.names[:20])}. Rename the column of labels."
    )


def unused_columns(sheet: CSVTable, label: str | None, *also_used: str) -> list[str]:
    """The columns that hold something and are not read. One that may hold times is refused."""
    times = time_columns.time_columns(sheet)
    groups = FILE, SPEAKER, SCORE, _CHANNEL, _SPLIT, _NEAR_MISS, VERDICT, also_used
    used = {label_column(sheet, label), *(sheet.find(*names) for names in groups)}
    used |= {column.name for column in times}
    unused = [name for name in sheet.filled_names() if name not in used]
    if len({column.role for column in times}) < 2:
        # In whatever language, a file that has several rows is being cut by their numbers.
        files = sheet.texts(name) if (name := sheet.find(*FILE)) else []
        parts = sheet.texts(name) if (name := sheet.find(*_CHANNEL)) else files
        repeated = not times and len(set(zip(files, parts, strict=False))) < len(files)
        numeric = [name for name in unused if name and time_columns.holds_numbers(sheet, name)]
        suspects = [name for name in numeric if time_columns.looks_like_time(sheet, name)]
        if suspects := suspects or (numeric if repeated and len(numeric) > 1 else []):
            listed = " and ".join(f'"{name}"' for name in suspects[:4])
            raise SpeechMCEError(
                f"{sheet.path}: {listed} may hold times, and cannot be understood. "
                f"{time_columns.CURE} If these are no times within the recordings, remove them."
            )
    return unused


def name_unused(path: Path, columns: list[str]) -> None:
    if columns:
        listed = ", ".join(name or "one with no name" for name in columns[:20])
        logger.warning("%s: these columns are not used: %s.", path, listed)


def _without_totals(sheet: CSVTable) -> CSVTable:
    """Where no column names files, a last mark may really be of the word "total"."""
    if not sheet.find(*FILE) and len(sheet.lines) > 1:
        starts, ends = time_columns.read_times(sheet, time_columns.time_columns(sheet))
        summed = len(ends) > 2 and np.isclose(ends[-1], ends[:-1].sum())
        if np.isfinite([starts[-1], ends[-1]]).all() and not summed:
            return sheet
    return sheet.without_totals()


def sheet_rows(sheet: CSVTable, faults: list[SpeechMCEError], label: str | None) -> Iterator[Row]:
    """See `label_column` for `label`."""
    sheet, label = _without_totals(sheet), label_column(sheet, label)
    count, timed = len(sheet.lines), time_columns.time_columns(sheet)

    def texts(*names: str) -> list[str]:
        return sheet.texts(name) if (name := sheet.find(*names)) else [""] * count

    roles = {column.role for column in timed}
    starts, ends = (times.tolist() for times in time_columns.read_times(sheet, timed))
    scores = sheet.column(name).tolist() if (name := sheet.find(*SCORE)) else [math.nan] * count
    columns = texts(*FILE), sheet.texts(label), starts, ends, scores, texts(*_NEAR_MISS)
    extras = texts(*SPEAKER), texts(*_CHANNEL), texts(*_SPLIT), texts("tier")
    verdicts = sheet.texts(judged) if (judged := sheet.find(*VERDICT)) else []
    for row, (file, text, start, end, score, flag, speaker, channel, split, tier) in enumerate(
        zip(*columns, *extras, strict=True)
    ):
        place, text = f"{sheet.path}, line {sheet.lines[row]}", " ".join(text.split())
        half = roles >= {"start", "end"} and math.isnan(start) != math.isnan(end)
        start = 0.0 if math.isnan(start) else start
        try:
            if not text:
                raise ValueError(f'"{label}" is empty. Fill it or remove the row.')
            if half or not 0 <= start < 1e9 or end < start or end >= 1e9 or math.isinf(score):
                names = [column.name for column in timed] + ([name] if name else [])
                cells = ", ".join(f'{name} "{sheet.cell(name, row)[:20]}"' for name in names)
                raise ValueError(
                    f"a time or score cannot be read: {cells}. Write numbers such as 1.25, with "
                    "no mark between thousands, and with the end after the start."
                )
            near_miss = checked_flag(flag)
            verdict = checked_verdict(verdicts[row]) if verdicts else ""
        except ValueError as error:
            faults.append(SpeechMCEError(f"{place}: {error}"))
            continue
        end, score = (None if math.isnan(value) else value for value in (end, score))
        yield Row(
            place, file, text, start, end, speaker, channel, split, score, near_miss, tier, verdict
        )


def _in_tier(path: Path, rows: list[Row], wanted: str | None) -> list[Row]:
    """Praat's table of a TextGrid has the rows of all its tiers."""
    tiers = {row.tier: Tier(row.tier, False, [(0, 0, row.label)]) for row in rows}
    names = {tier.name for tier in chosen_tiers(path, list(tiers.values()), wanted)}
    return [row for row in rows if row.tier in names]


def read_csv(
    path: Path, tier: str | None, faults: list[SpeechMCEError], unused: dict[str, Path]
) -> list[Entry]:
    """Without a column of files, the marks are of the recording with the same stem.

    `unused` gains the columns that are not read, each with the first file to have it.
    """
    sheet, entries = CSVTable.read(path, least_rows=0), []
    if len({column.role for column in time_columns.time_columns(sheet)}) < 2:
        raise SpeechMCEError(
            f"{path} needs a header row with the columns file, label, start and end, but has "
            f"{', '.join(sheet.names[:20])}. {time_columns.CURE}"
        )
    for name in unused_columns(sheet, None, "tier"):
        if name not in ("confidence", "flagged"):  # As `align` writes them.
            unused.setdefault(name, path)
    namesake = "" if sheet.find(*FILE) else recording_of(path)
    rows = list(sheet_rows(sheet, faults, None))
    warn_of_unscored([row.place for row in rows if row.score is None], len(rows))
    tiers: dict[str, int] = {}
    for row in _in_tier(path, rows, tier) if sheet.find("tier") and rows else rows:
        if row.end is None or not (namesake or row.file):
            faults.append(SpeechMCEError(f"{row.place} lacks its file or its end. Fill that in."))
            continue
        span = checked_span(
            namesake or row.file, row.start, row.end, row.label, row.score, row.near_miss
        )
        number = tiers.setdefault(row.tier, len(tiers))
        entries.append(
            Entry(span, row.place, row.channel, row.speaker or None, number, "", row.verdict)
        )
    return entries
