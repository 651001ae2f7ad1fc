"""SubRip (`.srt`) and WebVTT (`.vtt`) subtitles, as turns of speech.

pysubs2 is not used: it takes WebVTT's cue names and notes for the text of the cue before, drops a
last line that is a number, and passes over a damaged line of times.
"""

import html
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.marks.spans import Entry, Span
from speechmce.io.text import read_text

_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d\d(?:[.,]\d{1,6})?)"
_TIMES = re.compile(rf"{_TIME}\s*[-–—]+>\s*{_TIME}(?:\s.*)?")
_LIKE_TIMES = re.compile(r".*-->|\d+:\d+:\d+[.,:]\d+\W+\d+:")
_NOT_A_CUE = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]{0,200})>")
_MARKUP = re.compile(
    r"<rt>[^<]*|</?(?:[bcisuv]|em|font|lang|rt|ruby|span|strong)\b[^<>]{0,200}>|<[\d:.]+>"
    r"|\{\\[^{}]{0,200}\}|[♪♫]",
    re.IGNORECASE,
)
_NAME = re.compile(r"\[([^\[\]]{1,40})\]:|([^\W\d][\w.'’-]{0,30}(?: [\w.'’()-]{1,30}){0,3}):(?!\S)")


class _Cue(NamedTuple):
    place: str
    start: float
    end: float
    lines: list[str]


def _seconds(hours: str | None, minutes: str, seconds: str) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))


def _text_lines(lines: list[str], webvtt: bool, next_number: int | None) -> list[str]:
    """Of the `lines` between one cue's times and the next's, those that are the cue's text."""
    blocks = [list(run) for filled, run in itertools.groupby(lines, bool) if filled]
    if blocks and next_number is not None:
        last, apart = blocks[-1], len(blocks) > 1 or not lines[0]
        # WebVTT may name a cue anything, on the line right above its times.
        named = len(last) == 1 and apart and (last[0].isdecimal() or (webvtt and lines[-1]))
        if named or lines[-1] == str(next_number):
            last.pop()
    spoken = (run for run in blocks if run and not (webvtt and _NOT_A_CUE.match(run[0])))
    return [line for block in spoken for line in block if line.strip()]


def _cues(path: Path) -> list[_Cue]:
    # YouTube begins a cue with a line of one space, which does not end the cue.
    raw = read_text(path).split("\n")
    lines = [line.strip() for line in raw]
    timed = [number for number, line in enumerate(lines) if _LIKE_TIMES.match(line)]
    webvtt = path.suffix.lower() == ".vtt"
    cues, faults = list[_Cue](), []
    for first, last in itertools.pairwise([*timed, len(lines)]):
        place, found = f"{path}, line {first + 1}", _TIMES.fullmatch(lines[first])
        if not found:
            cure = "Write a cue's times as in 00:01:02,500 --> 00:01:04,000."
            faults.append(SpeechMCEError(f'{place}: "{lines[first][:80]}" cannot be read. {cure}'))
            continue
        following = len(cues) + 2 if last < len(lines) else None
        below = lines[first + 1 + (raw[first + 1 : first + 2] == [" "]) : last]
        times = _seconds(*found.groups()[:3]), _seconds(*found.groups()[3:])
        cues.append(_Cue(place, *times, _text_lines(below, webvtt, following)))
    raise_together(faults)
    if not cues:
        raise SpeechMCEError(f"{path} has no subtitles. Put plain words in a .txt file instead.")
    return cues


def _plain(text: str) -> str:
    """Subtitles put all that is not spoken in round brackets, so these become noises."""
    text = html.unescape(_MARKUP.sub("", text.replace("<br>", " ").replace("\\N", " ")))
    return " ".join(re.sub(r"\(([^()]{1,80})\)(?!:)", r"[\1]", text).split()).lstrip("->– ")


def _unrolled(cues: list[_Cue]) -> list[_Cue]:
    """Automatic captions roll: each cue begins by showing the last line of the one before."""
    texts = [[_plain(line) for line in cue.lines] for cue in cues]
    repeats = [False] + [bool(a and b and a[-1] == b[0]) for a, b in itertools.pairwise(texts)]
    if 2 * sum(repeats) < len(cues) or max(map(len, texts)) < 2:
        return cues
    return [cue._replace(lines=cue.lines[n:]) for cue, n in zip(cues, repeats, strict=True)]


def _voices(cue: _Cue) -> Iterator[tuple[str | None, str]]:
    """Each line of a cue, with its WebVTT voice if it has one."""
    before, *rest = _VOICE.split("\n".join(cue.lines))
    for voice, text in zip([None, *rest[::2]], [before, *rest[1::2]], strict=True):
        name = " ".join(html.unescape(voice or "").split()) or None
        yield from ((name, plain) for line in text.split("\n") if (plain := _plain(line)))


def _name_in(line: str) -> str:
    found = _NAME.match(line)
    return (found[1] or found[2]) if found else ""


def read_subtitles(path: Path) -> list[Entry]:
    """A turn for each speaker of each cue.

    A speaker is a WebVTT voice, or a name such as "Ann:" that begins a line and holds until the
    next. To be told from words, a name must be in capitals or brackets, or else recur, or most cues
    must have one.
    """
    cues = _unrolled(_cues(path))
    voiced = [list(_voices(cue)) for cue in cues]
    uses = Counter(_name_in(line) for parts in voiced for voice, line in parts if not voice)
    customary = 2 * (uses.total() - uses[""]) > len(cues)
    turns, named = list[Entry](), None
    for cue, lines in zip(cues, voiced, strict=True):
        said: dict[str | None, list[str]] = {}
        for voice, line in lines:
            name = "" if voice else _name_in(line)
            recurs = uses[name] > 1 and name.istitle()
            if name and (customary or recurs or name.isupper() or line[0] == "["):
                named, line = name, line.partition(":")[2]
            said.setdefault(voice or named, []).append(line.strip())
        turns += (
            Entry(Span("", cue.start, cue.end, " ".join(parts)), cue.place, speaker=speaker)
            for speaker, parts in said.items()
        )
    return turns
