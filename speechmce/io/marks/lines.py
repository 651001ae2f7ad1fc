"""The formats with a mark on each line: CTM, RTTM, Audacity, TIMIT and JSON Lines."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.audio import audio_size
from speechmce.io.marks.spans import Entry, checked_flag, checked_span
from speechmce.io.paths import AUDIO_SUFFIXES
from speechmce.io.text import numbered_lines

logger = logging.getLogger(__name__)

_TIMIT_RATE = 16_000
_IN_SECONDS = "with times in seconds such as 1.25"


def recording_of(path: Path) -> str:
    """For a file that describes one recording: `a.wav` has `a.lab`, `a.wav.lab` or the like."""
    return re.sub(r"(\.labels)?\.[^./\\]*$", "", str(path))


def parsed(
    path: Path,
    lines: Iterable[tuple[int, str]],
    parse: Callable[[str, str], Entry | None],
    cure: str,
    faults: list[SpeechMCEError],
) -> list[Entry]:
    """`parse` takes a line and its place, and raises if it is not a mark."""
    entries = []
    for number, line in lines:
        place = f"{path}, line {number}"
        try:
            entries.append(parse(line, place))
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            faults.append(SpeechMCEError(f'{place}: "{line[:80]}" cannot be read. Write {cure}.'))
    return [entry for entry in entries if entry is not None]


def _uncommented(path: Path) -> Iterator[tuple[int, str]]:
    lines = ((n, re.split(r"(?:^|\s);;", line)[0]) for n, line in numbered_lines(path))
    return ((number, line) for number, line in lines if line)


def _first_alternatives(path: Path) -> Iterator[tuple[int, str]]:
    """NIST's scorer allows several readings of a segment. The first is kept."""
    passing = None
    for number, line in _uncommented(path):
        tag = "".join(line.split()[4:5]) if "<ALT" in line else ""
        if tag in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            passing = number if tag == "<ALT>" else None
        elif not passing:
            yield number, line
    if passing:
        raise SpeechMCEError(f"{path}, line {passing}: this <ALT> never ends. Add its <ALT_END>.")


def read_ctm(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    def parse(line: str, place: str) -> Entry:
        recording, channel, start, duration, label, *optional = line.split()
        score, subtype, speaker = [*optional, "", "", ""][:3]
        span = checked_span(recording, start, float(start) + float(duration), label, score)
        return Entry(span, place, channel, _speaker(speaker), subtype=subtype.lower())

    cure = f"the recording, channel, start, duration, label and any score, {_IN_SECONDS}"
    return parsed(path, _first_alternatives(path), parse, cure, faults)


def _speaker(field: str) -> str | None:
    return None if field.lower() in ("", "<na>", "na", "none", "null", "unknown") else field


def read_rttm(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    def parse(line: str, place: str) -> Entry | None:
        kind, recording, channel, start, duration, label, subtype, speaker, score, *_ = line.split()
        if not re.fullmatch(r"[\w/-]+", kind):
            raise ValueError
        if kind.upper() != "LEXEME":
            return None
        # A star marks a time that was estimated.
        first, length = (float(time.removesuffix("*")) for time in (start, duration))
        span = checked_span(recording, first, first + length, label, score)
        return Entry(span, place, channel, _speaker(speaker), subtype=subtype.lower())

    lines = list(_uncommented(path))
    entries = parsed(path, lines, parse, f"RTTM's nine fields, {_IN_SECONDS}", faults)
    if lines and not entries and not faults:
        logger.warning("%s has no LEXEME lines, and so marks no words.", path)
    return entries


def read_audacity(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    recording, unlabelled = recording_of(path), []

    def parse(line: str, place: str) -> Entry | None:
        if line.startswith("\\"):  # The frequencies of the label before.
            return None
        start, end, *label = line.split(maxsplit=2)
        # Audacity writes the decimal mark of the user's language.
        times = start.replace(",", "."), end.replace(",", ".")
        span = checked_span(recording, *times, label[0] if label else "none")
        if "\t" in span.label:  # A further column.
            raise ValueError
        if not label:
            unlabelled.append(place)
        return Entry(span, place) if label else None

    cure = f"Audacity's start, end and label, {_IN_SECONDS}, or name the columns in a first row"
    entries = parsed(path, numbered_lines(path), parse, cure, faults)
    if unlabelled:
        logger.warning("%s: marks with no label are left out (%d).", unlabelled[0], len(unlabelled))
    return entries


def _rate_beside(path: Path) -> int:
    for suffix in sorted(AUDIO_SUFFIXES, reverse=True):
        for audio in path.with_suffix(suffix), path.with_suffix(suffix.upper()):
            with suppress(SpeechMCEError):  # A faulty recording is named when it is read.
                if audio.is_file():
                    return audio_size(audio)[1]
    return _TIMIT_RATE


def read_timit(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    """Times are samples of the recording beside the file, or else of TIMIT's 16 kHz."""
    recording, rate = recording_of(path), _rate_beside(path)

    def parse(line: str, place: str) -> Entry:
        start, end, label = line.split(maxsplit=2)
        return Entry(checked_span(recording, int(start) / rate, int(end) / rate, label), place)

    cure = "the start and end as whole numbers of samples, and the label"
    return parsed(path, numbered_lines(path), parse, cure, faults)


def warn_of_unscored(places: list[str], total: int) -> None:
    """Marks need no scores, but among those that have one, a mark without may be ranked wrongly."""
    if 0 < len(places) < total:
        logger.warning("%s: a missing score counts as 0 (%d in all).", places[0], len(places))


def read_jsonl(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    unscored = []

    def parse(line: str, place: str) -> Entry:
        fields = {key.strip().lower(): value for key, value in json.loads(line).items()}
        file, label, start, end = (fields[key] for key in ("file", "label", "start", "end"))
        if not all(type(value) in (str, int, float) for value in (file, label, start, end)):
            raise ValueError
        near_miss = checked_flag(fields.get("near_miss"))
        span = checked_span(str(file), start, end, str(label), fields.get("score"), near_miss)
        if fields.get("score") in (None, ""):
            unscored.append(place)
        channel, speaker = (fields.get(key) for key in ("channel", "speaker"))
        return Entry(span, place, "" if channel is None else str(channel), _speaker(f"{speaker}"))

    cure = f'an object with "file", "label", "start" and "end", {_IN_SECONDS}'
    entries = parsed(path, numbered_lines(path), parse, cure, faults)
    warn_of_unscored(unscored, len(entries))
    return entries
