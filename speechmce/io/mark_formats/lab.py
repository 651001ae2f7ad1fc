"""HTK's `.lab` and master label files, and Festival's `.lab`."""

import re
from itertools import takewhile
from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.feature_files import TICKS_A_SECOND
from speechmce.io.mark_formats.lines import parsed, recording_of
from speechmce.io.spans import Entry, checked_span
from speechmce.io.text import numbered_lines

_Lines = list[tuple[int, str]]

_LEAST_TICKS = 100_000  # One frame. Marks that all end before it are in some other unit.
_IN_CONTEXT = re.compile(r"[^-]+-([^-+]+)\+.+")
_OCTAL_BYTES = re.compile(r"(?:\\[23][0-7]{2})+")
_NAME = re.compile(r'"([^"]*)"|(\S+)')


def _name(text: str) -> str:
    """Without quotes, HTK's escapes, or the context of a triphone such as `sil-hh+iy`."""
    quoted, bare = _NAME.findall(text)[0]
    name = _OCTAL_BYTES.sub(
        lambda run: bytes(int(byte, 8) for byte in run[0].split("\\")[1:]).decode(), quoted or bare
    )
    return found[1] if (found := _IN_CONTEXT.fullmatch(name)) else name


def _htk(path: Path, lines: _Lines, recording: str, faults: list[SpeechMCEError]) -> list[Entry]:
    lines = list(takewhile(lambda line: line[1] != "///", lines))  # Rival readings follow.

    def parse(line: str, place: str) -> Entry:
        start, end, rest = line.split(maxsplit=2)
        seconds = float(start) / TICKS_A_SECOND, float(end) / TICKS_A_SECOND
        return Entry(checked_span(recording, *seconds, _name(rest)), place)

    cure = "the start and end in units of 100 ns, and the label"
    entries = parsed(path, lines, parse, cure, faults)
    if not entries or max(span.end for span, *_ in entries) * TICKS_A_SECOND >= _LEAST_TICKS:
        return entries
    if not any("." in "".join(line.split()[:2]) for _, line in lines):
        raise SpeechMCEError(
            f"{entries[-1].place}: in HTK's unit of 100 ns, these marks end within 10 ms. If they "
            "count samples, end the file's name in .phn or .wrd. If seconds, write them like 2.0."
        )
    # WaveSurfer and Julius write seconds.
    spans = (entry.span for entry in entries)
    scaled = (s._replace(start=s.start * TICKS_A_SECOND, end=s.end * TICKS_A_SECOND) for s in spans)
    return [entry._replace(span=span) for entry, span in zip(entries, scaled, strict=True)]


def _festival(path: Path, lines: _Lines, faults: list[SpeechMCEError]) -> list[Entry]:
    recording, start = recording_of(path), 0.0

    def parse(line: str, place: str) -> Entry:
        nonlocal start
        end, _, label = line.split(maxsplit=2)
        span = checked_span(recording, start, end, label.partition(" ;")[0])
        start = span.end
        return Entry(span, place)

    cure = "the end in seconds, a colour number and the label, in order of time"
    return parsed(path, lines, parse, cure, faults)


def read_lab(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    lines = list(numbered_lines(path))
    texts = [line for _, line in lines]
    if "#" in texts:
        return _festival(path, lines[texts.index("#") + 1 :], faults)
    return _htk(path, lines, recording_of(path), faults)


def read_mlf(path: Path, faults: list[SpeechMCEError]) -> list[Entry]:
    entries, pattern, own = list[Entry](), None, _Lines()
    for number, line in numbered_lines(path):
        if pattern is None and line != "#!MLF!#":
            if not (pattern := re.fullmatch(r'"(?:\*/)?([^"*]+)"', line)):
                raise SpeechMCEError(
                    f'{path}, line {number}: "{line[:80]}" does not name a recording. '
                    'Begin each one\'s marks with a line such as "*/a.lab", in quotes.'
                )
        elif pattern and line == ".":
            entries += _htk(path, own, recording_of(Path(pattern[1])), faults)
            pattern, own = None, []
        elif pattern:
            own.append((number, line))
    if pattern:
        raise SpeechMCEError(f'{path} is truncated: the marks of {pattern[0]} do not end with ".".')
    return entries
