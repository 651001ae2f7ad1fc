"""HTK's `.lab` and master label files, and Festival's `.lab`."""

import re
from itertools import pairwise, takewhile
from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.feature_files import TICKS_A_SECOND
from speechmce.io.marks.lines import parsed, recording_of
from speechmce.io.marks.spans import SILENCES, Entry, checked_span
from speechmce.io.marks.textgrid import tier_kind
from speechmce.io.text import htk_unescaped, numbered_lines

_Lines = list[tuple[int, str]]
_Levels = list[tuple[str, float]]

_LEAST_TICKS = 100_000  # One frame. Marks that all end before it are in some other unit.
_TRIPHONE = re.compile(r"[^-]+-([^-+]+)\+.+")
_RIGHT_BIPHONE = re.compile(r"([^-+]+)\+[^-+]+")
_LEFT_BIPHONE = re.compile(r"([^-+]+)-([^-+]+)")
_STATE = re.compile(r"s\d+|.+\[\d+\]")
# An atomic group, since Python 3.11.2 misreads this repeat if it is written as possessive.
_FIELD = re.compile(r"""(["'])((?>(?:\\.|(?!\1)[^\\])*))\1(?!\S)|\S+""")
_SCORE = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?")


def _levels(text: str) -> _Levels:
    """What follows the times: a name for each level that starts here, each with any score."""
    levels, scored = _Levels(), True
    for field in _FIELD.finditer(text):
        if levels and field[0].startswith(";"):  # A comment.
            break
        if scored := not scored and bool(_SCORE.fullmatch(field[0])):
            levels[-1] = levels[-1][0], float(field[0])
        else:
            levels.append((htk_unescaped(field[2] if field[1] else field[0]), 0.0))
    return levels


def _without_context(names: list[str]) -> list[str]:
    """The phone itself of `sil-hh+iy`, `g+ow` and `g-ow`.

    The last could be a word with a hyphen, so the other names must show that these are phones.
    """
    found = [_TRIPHONE.fullmatch(name) or _RIGHT_BIPHONE.fullmatch(name) for name in names]
    lefts = [_LEFT_BIPHONE.fullmatch(name) for name in names]
    bare = [
        match[1] if match else left[2] if left else name
        for name, match, left in zip(names, found, lefts, strict=True)
    ]
    spoken = [(name, left) for name, left in zip(bare, lefts, strict=True) if name not in SILENCES]
    chained = sum(
        bool(left and (left[1] == before or left[1] in SILENCES))
        for (before, _), (_, left) in pairwise([("", None), *spoken])
    )
    return bare if any(found) or 2 * chained >= len(spoken) else names


def _level(
    entries: list[Entry], levels: list[_Levels], level: int, phone_level: int
) -> list[Entry]:
    """The marks of one level, from lines that each list a label for some levels, lowest first.

    A label of a higher level lasts until the next, less any silence at its end.
    """
    found, silent = list[Entry](), False
    for entry, labels in zip(entries, levels, strict=True):
        if level > phone_level and len(labels) > phone_level:
            silent = labels[phone_level][0].lower() in SILENCES
        if len(labels) > level:
            label, score = labels[level]
            span = checked_span(*entry.span[:3], label, score)
            found.append(entry._replace(span=span))
        elif found and not silent:
            found[-1] = found[-1].with_span(end=entry.span.end)
    return found


def _htk(
    path: Path, lines: _Lines, recording: str, tier: str | None, faults: list[SpeechMCEError]
) -> list[Entry]:
    lines = list(takewhile(lambda line: line[1] != "///", lines))  # Other readings follow.
    levels: list[_Levels] = []

    def parse(line: str, place: str) -> Entry:
        start, end, rest = line.split(maxsplit=2)
        times, labels = (float(start) / TICKS_A_SECOND, float(end) / TICKS_A_SECOND), _levels(rest)
        spans = [checked_span(recording, *times, *level) for level in labels]
        levels.append(labels)
        return Entry(spans[0], place)

    cure = "the start and end in units of 100 ns, and the label"
    if not (entries := parsed(path, lines, parse, cure, faults)):
        return []
    depth = max(map(len, levels))
    if max(span.end for span, *_ in entries) * TICKS_A_SECOND < _LEAST_TICKS:
        if not any("." in "".join(line.split()[:2]) for _, line in lines):
            raise SpeechMCEError(
                f"{entries[-1].place}: in HTK's unit of 100 ns, these marks end within 10 ms. If "
                "they count samples, end the file's name in .phn or .wrd. If seconds, write them "
                "like 2.0."
            )
        # WaveSurfer and Julius write seconds, and one level whose labels may hold spaces.
        for row, (entry, labels) in enumerate(zip(entries, levels, strict=True)):
            start, end = (time * TICKS_A_SECOND for time in entry.span[1:3])
            entries[row] = entry.with_span(start=start, end=end)
            levels[row] = [(" ".join(name for name, _ in labels), labels[0][1])]
        depth = 1
    # The levels are any states, then phones, then words.
    phones = int(depth > 1 and all(_STATE.fullmatch(labels[0][0]) for labels in levels))
    level = phones if tier_kind(tier or "words") == "phones" else depth - 1
    entries = _level(entries, levels, level, phones)
    if level > phones:
        return entries
    names = _without_context([entry.span.label for entry in entries])
    return [entry.with_span(label=name) for entry, name in zip(entries, names, strict=True)]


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


def read_lab(path: Path, tier: str | None, faults: list[SpeechMCEError]) -> list[Entry]:
    lines = list(numbered_lines(path))
    texts = [line for _, line in lines]
    if "#" in texts:
        return _festival(path, lines[texts.index("#") + 1 :], faults)
    return _htk(path, lines, recording_of(path), tier, faults)


def read_mlf(path: Path, tier: str | None, faults: list[SpeechMCEError]) -> list[Entry]:
    entries, pattern, lines = list[Entry](), None, _Lines()
    for number, line in numbered_lines(path):
        if pattern is None and line != "#!MLF!#":
            if not (pattern := re.fullmatch(r'"(?:\*/?)?([^"*]+)"', line)):
                raise SpeechMCEError(
                    f'{path}, line {number}: "{line[:80]}" does not name a recording. '
                    'Begin each one\'s marks with a line such as "*/a.lab", in quotes.'
                )
        elif pattern and line == ".":
            entries += _htk(path, lines, recording_of(Path(pattern[1])), tier, faults)
            pattern, lines = None, []
        elif pattern:
            lines.append((number, line))
    if pattern:
        raise SpeechMCEError(f'{path} is truncated: the marks of {pattern[0]} do not end with ".".')
    return entries
