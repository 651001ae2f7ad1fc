"""The formats with a mark on each line: CTM, RTTM, Audacity, TIMIT and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.audio import audio_size
from speechmce.io.paths import AUDIO_SUFFIXES
from speechmce.io.spans import Entry, checked_span
from speechmce.io.text import numbered_lines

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
    return ((n, line) for n, line in numbered_lines(path) if not line.startswith(";;"))


def _first_alternatives(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """NIST's scorer allows several readings of a stretch. The first is kept."""
    passing = False
    for number, line in lines:
        tag = "".join(line.split()[4:5]) if "<ALT" in line else ""
        if tag in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            passing = tag == "<ALT>"
        elif not passing:
            yield number, line


def read_ctm(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    def parse(line: str, place: str) -> Entry:
        recording, channel, start, duration, label, score, *_ = [*line.split(), ""]
        end = float(start) + float(duration)
        return Entry(checked_span(recording, start, end, label, score), place, channel)

    cure = f"the recording, channel, start, duration, label and any score, {_IN_SECONDS}"
    return parsed(path, _first_alternatives(_uncommented(path)), parse, cure, faults)


def read_rttm(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    def parse(line: str, place: str) -> Entry | None:
        kind, recording, channel, start, duration, label, _, speaker, score, *_ = line.split()
        if not re.fullmatch(r"[\w/-]+", kind):
            raise ValueError
        if kind.upper() != "LEXEME":
            return None
        span = checked_span(recording, start, float(start) + float(duration), label, score)
        return Entry(span, place, channel, None if speaker == "<NA>" else speaker)

    return parsed(path, _uncommented(path), parse, f"RTTM's nine fields, {_IN_SECONDS}", faults)


def read_audacity(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    recording = recording_of(path)

    def parse(line: str, place: str) -> Entry | None:
        if line.startswith("\\"):  # The frequencies of the label before.
            return None
        start, end, *label = line.split(maxsplit=2)
        # Audacity writes the decimal mark of the user's language.
        times = start.replace(",", "."), end.replace(",", ".")
        span = checked_span(recording, *times, label[0] if label else "none")
        return Entry(span, place) if label else None

    cure = f"Audacity's start, end and label, {_IN_SECONDS}"
    return parsed(path, numbered_lines(path), parse, cure, faults)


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


def read_jsonl(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    def parse(line: str, place: str) -> Entry:
        fields = json.loads(line)
        file, label, start, end = (fields[key] for key in ("file", "label", "start", "end"))
        near_miss = fields.get("near_miss") in (True, "true")
        span = checked_span(str(file), start, end, str(label), fields.get("score"), near_miss)
        return Entry(span, place)

    cure = f'an object with "file", "label", "start" and "end", {_IN_SECONDS}'
    return parsed(path, numbered_lines(path), parse, cure, faults)
