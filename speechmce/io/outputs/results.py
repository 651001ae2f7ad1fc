"""Files of results: their formats, their names, and how our own are recognised."""

import csv
import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeAlias

from speechmce.errors import SpeechMCEError
from speechmce.io.outputs.atomic import is_guessed, is_stream, is_untouched
from speechmce.io.outputs.guard import OutputGuard, OutputKind
from speechmce.io.outputs.naming import mirrored
from speechmce.io.paths import RECORDING_SUFFIXES

Format: TypeAlias = Literal["text", "jsonl", "csv", "ctm", "textgrid", "elan", "audacity"]

# Formats in which a file describes one recording, and their suffixes.
ONE_RECORDING = {"textgrid": ".TextGrid", "elan": ".eaf", "audacity": ".labels.txt"}
TIERED = "textgrid", "elan"
_SUFFIXES: dict[str, Format] = {
    ".csv": "csv", ".jsonl": "jsonl", ".json": "jsonl", ".ctm": "ctm",
    ".textgrid": "textgrid", ".eaf": "elan", ".labels.txt": "audacity",
}  # fmt: skip
_OTHER_SUFFIXES = RECORDING_SUFFIXES | {
    ".html", ".lab", ".mlf", ".rttm", ".srt", ".vtt", ".xlsx", ".xml",
}  # fmt: skip

_LONGEST_LINE = 1 << 20
_CSV_HEADER = (
    r"file,label,score,start,end(,near_miss|(,speaker)?(,confidence,flagged)?)\n"
    r"|file,line,label,score\n"
)
_TEXT_LINE = r"[^\t]+\t(\d+\.\d\d\t\d+\.\d\d\t)?[^\t]*\t(-?\d+\.\d{3}|-?inf)(\t[^\t]+)?\n"
_JSON_LINE = (
    r'\{"file": ".*", ("line": \d+, )?"label": ".*", "score": [^ ,]+'
    r'(, "start": [^ ,]+, "end": [^ ,]+)?(, "near_miss": true)?'
    r'(, "speaker": ".*")?(, "confidence": [^ ,]+)?(, "flagged": true)?\}\n'
)
_CTM_LINE = r"\S+ \d+ \d+\.\d{3} \d+\.\d{3} \S+"
_SCORED_CTM_LINE = _CTM_LINE + r" -?\d+\.\d{4}\n"


def _is_our_csv(header: str, lines: Iterator[str]) -> bool:
    try:
        return all(len(row) == header.count(",") + 1 for row in csv.reader(lines))
    except csv.Error:
        return False


def _holds_results(path: Path) -> bool:
    """Whether every line is laid out just as we write it, in one format."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        lines = iter(functools.partial(file.readline, _LONGEST_LINE), "")
        first = next(lines, "")
        if re.fullmatch(_CSV_HEADER, first):
            return _is_our_csv(first, lines)
        for layout in map(re.compile, (_TEXT_LINE, _JSON_LINE, _SCORED_CTM_LINE)):
            if layout.fullmatch(first):
                return all(map(layout.fullmatch, lines))
    # CTM without scores looks just like a reference that someone made or corrected.
    return bool(re.fullmatch(_CTM_LINE + r"( NA lex \S+)?\n", first)) and is_untouched(path)


def holds_guesses(path: Path) -> bool:
    """Whether a file is what `spot` or `recognize` wrote, and nobody has changed it since.

    A spotter's CTM shows that by its layout too, even if it was copied or came through a pipe.
    """
    with suppress(OSError):
        if path.suffix.lower() == ".ctm" and not is_guessed(path):
            with path.open(encoding="utf-8", errors="replace") as file:
                lines = file.readlines(_LONGEST_LINE)
            # A reference may give every word the same confidence.
            varied = len({line.rpartition(" ")[2] for line in lines}) > 1
            return varied and all(re.fullmatch(_SCORED_CTM_LINE, line) for line in lines)
        return is_guessed(path)
    return False


RESULTS = OutputKind("a file of results as speechmce wrote it", _holds_results)
_EDITED = {
    "textgrid": OutputKind("a TextGrid"),
    "elan": OutputKind("an ELAN file"),
    "audacity": OutputKind("a file of labels"),
}


def chosen_format(form: Format | None, out: Path | None) -> Format:
    """`form` if it is given, or else the format that the suffix of `out` names, or else "text".

    >>> chosen_format(None, Path("found.CSV"))
    'csv'
    """
    if form or out is None:
        return form or "text"
    if out.suffix.lower() in _OTHER_SUFFIXES:
        raise SpeechMCEError(
            f"{out}: results cannot be written as {out.suffix}. "
            "End the output's name in .txt, .csv, .jsonl, .ctm, .TextGrid, .eaf or .labels.txt."
        )
    name = out.name.lower()
    return next((named for suffix, named in _SUFFIXES.items() if name.endswith(suffix)), "text")


def check_destination(
    guard: OutputGuard, files: Sequence[Path], asked: Format | None, out: Path | None
) -> dict[Path, Path]:
    """Fail before the work, if the results for `files` could not be written safely.

    For a format of `ONE_RECORDING`, it gives the file under `out` for each recording.
    """
    form, files = chosen_format(asked, out), list(dict.fromkeys(files))
    guard.add_inputs(*files)
    if not (suffix := ONE_RECORDING.get(form)):
        if out:
            guard.check(out, RESULTS)
        return {}
    paths = dict.fromkeys(files, out) if out else {}
    names_a_file = out and (not asked or out.suffix == Path("a" + suffix).suffix or is_stream(out))
    if out and (out.is_dir() or not names_a_file):
        paths = dict(zip(files, mirrored(files, out, suffix), strict=True))
    elif len(files) > 1:
        raise SpeechMCEError(
            f"In {form}, a file describes one recording. Give a folder with -o to get one for each."
        )
    for path in paths.values():
        guard.check(path, _EDITED[form])
    return paths
