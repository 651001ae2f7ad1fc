"""Which columns of a CSV hold times, and in which unit."""

import re
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.io.csv_table import CSVTable

_ROLES = {
    "start": "start|begin|beginning|beg|onset|from|xmin|tmin",
    "end": "end|stop|finish|to|until|xmax|tmax",
    "duration": "duration|dur|length|len",
    "offset": "offset",
}
# ELAN writes "ss.msec" and "hh:mm:ss.ms".
_UNITS = {1.0: "s|secs?|seconds?|ssmsec|hhmmss(?:ms)?", 1e-3: "ms|msecs?|millis(?:econds?)?"}
_HEADING = re.compile(
    "(?:t|time|seg|segment|clip|word|phone|utt|utterance|event)?"
    f"(?:{'|'.join(f'(?P<{role}>{names})' for role, names in _ROLES.items())})"
    f"(?:time)?(?:in)?(?P<unit>{'|'.join(_UNITS.values())})?"
)
_TIME_WORDS = re.compile(
    r"\b(start|begin|onset|offset|time)|(start|time)\b|\b(end|stop|from|to|in|out|t ?[012]?)\b"
    r"|\b(first|last) (sample|frame)"
)
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
_AGREEMENT = 0.011  # Seconds by which two columns of the same times may differ through rounding.
CURE = 'Name the columns "start" and "end" for seconds, or "start_ms" and "end_ms".'


class TimeColumn(NamedTuple):
    """`unit` is in seconds, and None if the heading does not give it."""

    name: str
    role: str
    unit: float | None


def time_heading(name: str) -> TimeColumn | None:
    """What a heading such as "xmin", "Start (sec)" or "end_ms" means."""
    if not (found := _HEADING.fullmatch(re.sub(r"[\W_]", "", name.casefold()))):
        return None
    units = (unit for unit, names in _UNITS.items() if re.fullmatch(names, found["unit"] or ""))
    return TimeColumn(name, next(role for role in _ROLES if found[role]), next(units, None))


def _seconds(sheet: CSVTable, column: TimeColumn) -> Floats:
    values = sheet.column(column.name) * (column.unit or 1)
    for row, cell in enumerate(sheet.texts(column.name) if np.isinf(values).any() else ()):
        if clock := _CLOCK.fullmatch(cell):
            hours, minutes, seconds = clock.groups("0")
            values[row] = 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    return values


def holds_numbers(sheet: CSVTable, name: str) -> bool:
    return any(re.fullmatch(r"\d[\d.,:]* ?(m?s|sec)?", cell) for cell in sheet.texts(name))


def looks_like_time(sheet: CSVTable, name: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()
    return bool(_TIME_WORDS.search(words)) and holds_numbers(sheet, name)


def time_columns(sheet: CSVTable) -> list[TimeColumn]:
    """The columns of starts, ends and durations."""
    # "from" and "to" may as well hold names.
    found = [
        column
        for column in filter(None, map(time_heading, sheet.names))
        if column.name.lower() not in ("from", "to") or holds_numbers(sheet, column.name)
    ]
    starts = [column.name.lower() for column in found if column.role == "start"]
    # Beside an onset, an offset is an end. Alone, it is a start.
    offset = "end" if any("onset" in name for name in starts) else "" if starts else "start"
    found = [c._replace(role=offset) if c.role == "offset" else c for c in found]
    # A duration alone only describes the file, and may be rounded.
    roles = {column.role for column in found}
    return [c for c in found if c.role and (c.role != "duration" or "start" in roles)]


def read_times(sheet: CSVTable, columns: list[TimeColumn]) -> tuple[Floats, Floats]:
    """Each row's start and end in seconds: NaN if it has none, infinity if it cannot be read."""
    times = dict.fromkeys(("start", "end", "duration"), np.full(len(sheet.lines), np.nan))
    first: dict[str, TimeColumn] = {}
    for column in columns:
        values, other = _seconds(sheet, column), first.setdefault(column.role, column)
        if other is column:
            times[column.role] = values
        elif not np.allclose(values, times[column.role], 0, _AGREEMENT, equal_nan=True):
            raise SpeechMCEError(
                f'{sheet.path}: the columns "{other.name}" and "{column.name}" give different '
                "times. Remove or rename one."
            )
    by_unit = {column.unit: column.name for column in first.values()}
    if None in by_unit and 1e-3 in by_unit:
        raise SpeechMCEError(
            f'{sheet.path}: "{by_unit[1e-3]}" is in milliseconds, but "{by_unit[None]}" gives no '
            f"unit. {CURE}"
        )
    start, end, duration = times.values()
    with np.errstate(invalid="ignore", over="ignore"):
        return start, np.where(np.isnan(end), start + duration, end)
