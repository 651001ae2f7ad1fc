"""Finding and reading time marks in any format, and finding keywords among them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.mark_formats import lab, lines, sheets
from speechmce.io.mark_formats.textgrid import read_textgrid, tier_kind
from speechmce.io.paths import files_under, recordings_among
from speechmce.io.spans import Entry, Span, label_key

_LONGEST_PAUSE = 0.5  # Seconds between the words of a phrase, as NIST has it.
# Where a recording has several files of marks, the first of these is read.
_SUFFIXES = (
    ".textgrid", ".wrd", ".phn", ".lab", ".txt", ".csv", ".tsv", ".ctm", ".rttm", ".mlf", ".jsonl",
)  # fmt: skip
_READERS = {
    ".csv": sheets.read_csv,
    ".ctm": lines.read_ctm,
    ".jsonl": lines.read_jsonl,
    ".lab": lab.read_lab,
    ".mlf": lab.read_mlf,
    ".phn": lines.read_timit,
    ".rttm": lines.read_rttm,
    ".tsv": sheets.read_csv,
    ".txt": lines.read_audacity,
    ".wrd": lines.read_timit,
}
# A transcript may have the same suffix, and may even begin "1 2 3".
_TIMED = {
    ".txt": re.compile(rb"(\xef\xbb\xbf)?\s*([\d.,]+\t[\d.,]+\t|\d+[.,]\d+ +\d+[.,]\d+\s)"),
    ".lab": re.compile(
        rb"(\xef\xbb\xbf)?\s*([\d.]+\s+(\d{4}|\d+\.)\d*[ \t]+\S|(.*\n){0,20}#\s*\n)"
    ),
}


def is_timed(path: Path) -> bool:
    """Whether a `.txt` or `.lab` file holds time marks, and not a transcript."""
    with path.open("rb") as file:
        return bool(_TIMED[path.suffix.lower()].match(file.read(2048)))


def _tier_of(path: Path) -> str:
    by_name = re.search(r"(?<![a-z])(word|phone|phoneme)s?$", path.stem.lower())
    named = tier_kind(by_name[0]) if by_name and path.suffix.lower() != ".textgrid" else ""
    return {".phn": "phones", ".wrd": "words"}.get(path.suffix.lower(), named)


def marks_among(files: list[Path], tier: str | None = None) -> list[Path]:
    """The files of time marks for a `tier`: by default words, or else whatever there is."""
    audio = recordings_among(files)
    names = {str(path) for path in audio} | {str(path.with_suffix("")) for path in audio}
    found: dict[Path, str] = {}
    for path in files:
        suffix = path.suffix.lower()
        if suffix not in _SUFFIXES or suffix == ".jsonl":
            continue
        beside = lines.recording_of(path) in names
        if suffix in _TIMED:
            holds_marks = path.name.endswith(".labels.txt") or (
                (beside or not names or suffix == ".lab") and is_timed(path)
            )
        else:
            holds_marks = beside or suffix not in (".csv", ".tsv")
        if holds_marks:
            found[path] = _tier_of(path) if suffix in (".phn", ".wrd") or not beside else ""
    wanted = tier_kind(tier or "words")
    chosen = [path for path, own in found.items() if own in ("", wanted)]
    if found and not chosen and tier is not None:
        raise SpeechMCEError(f'{next(iter(found))} holds no tier "{tier}". Leave out --tier.')
    chosen = sorted(chosen or found, key=lambda path: _SUFFIXES.index(path.suffix.lower()))
    first = {lines.recording_of(path): path for path in reversed(chosen)}
    return sorted(first.values())


def mark_files(folder: Path, tier: str | None = None) -> list[Path]:
    """The files of time marks under a folder. Other text and tables are passed over."""
    return marks_among(files_under(folder), tier)


def mark_entries(paths: list[Path], tier: str | None, faults: list[SpeechMCEError]) -> list[Entry]:
    """What can be read of files whose suffixes name their formats."""
    entries = []
    for path in paths:
        with noting(faults):
            if (suffix := path.suffix.lower()) not in _SUFFIXES:
                raise SpeechMCEError(
                    f"{path} holds no time marks in a known format. Use a file that ends in one "
                    f"of {', '.join(_SUFFIXES)}."
                )
            is_grid = suffix == ".textgrid"
            entries += read_textgrid(path, tier) if is_grid else _READERS[suffix](path, faults)
    return entries


def find_marks(source: Path, tier: str | None = None) -> list[Path]:
    if not source.exists():
        raise SpeechMCEError(f"{source}: there is no such file. Check the path.")
    if not (paths := mark_files(source, tier) if source.is_dir() else [source]):
        raise SpeechMCEError(f"{source} holds no time marks. Add CTM, TextGrid or Audacity files.")
    return paths


def read_marks(source: Path, tier: str | None = None) -> list[Span]:
    """The spans in a file, or in the mark files of a folder.

    `tier` is the name of a TextGrid's tier, or "words" or "phones" for any format.
    """
    faults: list[SpeechMCEError] = []
    entries = mark_entries(find_marks(Path(source), tier), tier, faults)
    raise_together(faults)
    return [entry.span for entry in entries]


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
