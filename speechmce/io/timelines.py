"""Reading references and detections: CTM, RTTM, TextGrid, Audacity, CSV and JSON Lines."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.audio import audio_under, is_hidden
from speechmce.io.hypotheses import NEAR_MISS, ONE_RECORDING
from speechmce.io.text import read_text

_LONGEST_PAUSE = 0.5  # Seconds between the words of a phrase, as NIST has it.
_COLUMNS = "file", "label", "start", "end"


class Span(NamedTuple):
    """A mark or a detection, in seconds. A near miss is one that its system decided against."""

    recording: str
    start: float
    end: float
    label: str
    score: float = 0.0
    near_miss: bool = False


def label_key(label: str) -> str:
    """Labels are the same if they differ only in case, or in underscores for spaces."""
    return " ".join(unicodedata.normalize("NFC", label).replace("_", " ").casefold().split())


def checked_span(
    recording: str, start: Any, end: Any, label: str, score: Any = None, near_miss: bool = False
) -> Span:
    """From text or numbers. Raises ValueError if they make no span."""
    score = 0.0 if score in (None, "", "<NA>", "NA") else float(score)
    span = Span(recording, float(start), float(end), label.strip(), score, near_miss)
    if not (0 <= span.start <= span.end < math.inf and math.isfinite(score) and span.label):
        raise ValueError
    return span


def _flagged(span: Span) -> Span:
    """Formats with no field for it mark a near miss in its label."""
    label = re.sub(f"[ _]{re.escape(NEAR_MISS)}$", "", span.label)
    return span._replace(label=label, near_miss=label != span.label)


def _ctm(line: str, unused: str) -> Span | None:
    recording, _, start, duration, label, score, *_ = [*line.split(), ""]
    return _flagged(checked_span(recording, start, float(start) + float(duration), label, score))


def _rttm(line: str, unused: str) -> Span | None:
    kind, recording, _, start, duration, label, _, _, score, *_ = line.split()
    if kind != "LEXEME":
        return None
    return checked_span(recording, start, float(start) + float(duration), label, score)


def _audacity(line: str, recording: str) -> Span | None:
    if line.startswith("\\"):  # The frequencies of the label before.
        return None
    start, end, *label = line.split(maxsplit=2)
    span = checked_span(recording, start, end, label[0] if label else "none")
    return _flagged(span) if label else None


def _record(fields: Mapping[str, Any]) -> Span:
    near_miss = str(fields.get("near_miss")).strip().lower() in ("true", "1")
    file, label, start, end = (fields[column] for column in _COLUMNS)
    return checked_span(str(file).strip(), start, end, str(label), fields.get("score"), near_miss)


def _jsonl(line: str, unused: str) -> Span | None:
    return _record(json.loads(line))


def _parsed(
    path: Path, rows: Iterable[tuple[int, Any]], parse: Callable[[Any], Span | None], cure: str
) -> list[Span]:
    spans, faults = [], []
    for number, row in rows:
        try:
            spans.append(parse(row))
        except (ValueError, KeyError, TypeError, AttributeError):
            shown = (row if isinstance(row, str) else ",".join(row)).strip()[:80]
            message = (
                f'{path}, line {number}: "{shown}" cannot be read. Write {cure}, '
                "with times in seconds such as 1.25."
            )
            faults.append(SpeechMCEError(message))
    raise_together(faults)
    return [span for span in spans if span is not None]


def _recording_of(path: Path) -> str:
    name = str(path)
    suffixes = *ONE_RECORDING.values(), path.suffix
    return next(name.removesuffix(suffix) for suffix in suffixes if name.endswith(suffix))


def _by_line(parse: Callable[[str, str], Span | None], cure: str) -> Callable[[Path], list[Span]]:
    def read(path: Path) -> list[Span]:
        lines, recording = enumerate(read_text(path).split("\n"), 1), _recording_of(path)
        rows = ((n, line) for n, line in lines if line.strip() and not line.startswith(";;"))
        return _parsed(path, rows, lambda line: parse(line, recording), cure)

    return read


def _read_csv(path: Path) -> list[Span]:
    lines = read_text(path).splitlines(keepends=True)
    for delimiter in ",;\t":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
        except csv.Error as error:
            raise SpeechMCEError(f"{path} is not CSV: {error}. Check its quotes.") from None
        names = [[cell.strip().lower() for cell in row] for _, row in rows[:20]]
        first = next((i for i, row in enumerate(names) if set(row) >= set(_COLUMNS)), None)
        if first is not None:
            break
    else:
        raise SpeechMCEError(f"{path} needs a header row with the columns {', '.join(_COLUMNS)}.")

    def parse(row: list[str]) -> Span:
        if any(map(str.strip, row[len(names[first]) :])):
            raise ValueError  # As when a decimal comma splits a number in two.
        # `csv_line` guards text against spreadsheets with an apostrophe.
        cells = (re.sub(r"^'(?=[=+\-@\t\r])", "", cell) for cell in row)
        return _record(dict(zip(names[first], cells, strict=False)))

    return _parsed(path, rows[first + 1 :], parse, "a cell for each column of the header")


def _read_textgrid(path: Path) -> list[Span]:
    from praatio import textgrid

    try:
        grid = textgrid.openTextgrid(str(path), False, "silence", "rename")
        tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)]
        # A grid from an aligner also has tiers of phones and sentences.
        tiers = [tier for tier in tiers if tier.name.lower().startswith("word")] or tiers
        entries = [entry for tier in tiers for entry in tier.entries if entry.label.strip()]
        return [_flagged(checked_span(_recording_of(path), *entry)) for entry in entries]
    except Exception as error:  # praatio lets damage surface as almost any exception.
        raise SpeechMCEError(
            f"{path} cannot be read as a TextGrid ({error}). Save it again from Praat, as text."
        ) from None


_READERS = {
    ".csv": _read_csv,
    ".ctm": _by_line(_ctm, "the recording, channel, start, duration, label and any score"),
    ".jsonl": _by_line(_jsonl, 'an object with "file", "label", "start" and "end"'),
    ".rttm": _by_line(_rttm, "RTTM's nine fields"),
    ".textgrid": _read_textgrid,
    ".tsv": _read_csv,
    ".txt": _by_line(_audacity, "Audacity's start, end and label"),
}


def mark_files(folder: Path) -> list[Path]:
    """The files of time marks under a folder. Other text and tables are passed over."""
    stems = {str(path.with_suffix("")) for path in audio_under(folder)}

    def holds_marks(path: Path) -> bool:
        suffix = path.suffix.lower()
        if suffix in (".ctm", ".rttm", ".textgrid") or path.name.endswith(".labels.txt"):
            return True
        beside_audio = not stems or _recording_of(path) in stems
        # A transcript may lie beside a clip too, but does not begin with two times.
        times = rb"(\xef\xbb\xbf)?\s*[\d.,]+\s+[\d.,]+\s"
        return suffix == ".txt" and beside_audio and bool(re.match(times, path.read_bytes()))

    paths = (p for p in folder.rglob("*") if not any(map(is_hidden, p.relative_to(folder).parts)))
    return sorted(path for path in paths if path.is_file() and holds_marks(path))


def read_marks(source: Path) -> list[Span]:
    """The spans in a file, whose suffix names its format, or in the mark files of a folder."""
    if not source.exists():
        raise SpeechMCEError(f"{source}: there is no such file. Check the path.")
    paths = mark_files(source) if source.is_dir() else [source]
    if not paths or paths[0].suffix.lower() not in _READERS:
        raise SpeechMCEError(
            f"{source} holds no time marks in a known format. Use a file that ends in one of "
            f"{', '.join(_READERS)}."
        )
    return [span for path in paths for span in _READERS[path.suffix.lower()](path)]


def _phrases(words: list[Span], keys: list[str], wanted: list[str]) -> Iterator[Span]:
    for first in range(len(words) - len(wanted) + 1):
        if keys[first] == wanted[0] and keys[first : first + len(wanted)] == wanted:
            run = words[first : first + len(wanted)]
            if all(b.start - a.end <= _LONGEST_PAUSE for a, b in pairwise(run)):
                yield run[0]._replace(end=run[-1].end)


def occurrences(marks: Iterable[Span], keywords: Sequence[str]) -> list[Span]:
    """Where each keyword is marked, as one label or as a run of its words."""
    names: dict[str, str] = {}
    for keyword in keywords:
        names.setdefault(label_key(keyword), keyword)
    by_recording: dict[str, list[Span]] = {}
    for mark in sorted(marks, key=lambda mark: mark.start):
        by_recording.setdefault(mark.recording, []).append(mark)
    found, phrases = [], [key for key in names if " " in key]
    for words in by_recording.values():
        keys = [label_key(word.label) for word in words]
        found += [
            w._replace(label=names[k]) for w, k in zip(words, keys, strict=True) if k in names
        ]
        for key in phrases:
            found += [run._replace(label=names[key]) for run in _phrases(words, keys, key.split())]
    return found
