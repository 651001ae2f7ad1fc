"""Finding and reading time marks in any format, and finding keywords among them."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.marks import lab, lines, sheets
from speechmce.io.marks.elan import read_elan_tiers
from speechmce.io.marks.recordings import Recordings, channel_number
from speechmce.io.marks.spans import SILENCES, Entry, Span, label_key
from speechmce.io.marks.textgrid import chosen_tiers, read_tiers, tier_entries, tier_kind
from speechmce.io.marks.time_columns import time_heading
from speechmce.io.outputs.results import holds_guesses
from speechmce.io.paths import files_under, recordings_among
from speechmce.text.words import is_noise

logger = logging.getLogger(__name__)

NOT_WORDS = "frag", "fp"  # NIST's fragments and filled pauses.
_LONGEST_PAUSE = 0.5 + 1e-9  # Seconds between the words of a phrase, as NIST has it.
_SAME_TIME = 0.011  # Seconds by which two copies of a mark may differ through rounding.
_SUFFIXES = (
    ".textgrid", ".wrd", ".phn", ".lab", ".txt", ".csv", ".tsv", ".ctm", ".rttm", ".mlf", ".jsonl",
    ".rec", ".eaf",
)  # fmt: skip
_RESULTS = ".jsonl", ".rec"  # Recognisers write these, so a folder is not searched for them.
TIER_READERS = {".textgrid": read_tiers, ".eaf": read_elan_tiers}
_LINE_READERS = {
    ".ctm": lines.read_ctm,
    ".jsonl": lines.read_jsonl,
    ".phn": lines.read_timit,
    ".rttm": lines.read_rttm,
    ".txt": lines.read_audacity,
    ".wrd": lines.read_timit,
}
# A transcript may have the same suffix, and may even begin "1 2 3".
_TIME = r'"?\d[\d.,:]*+(?:[eE][-+]\d+)?"?'
_TIMED_LINE = {
    ".txt": re.compile(rf"{_TIME}[\t;] ?{_TIME}[\t;]|\d+[.,]\d+(,| +)\d+[.,]\d+[\s,]"),
    ".lab": re.compile(r"[\d.]+\s+(\d{4}|\d+\.)\d*[ \t]+\S|#\s*$"),
}


def _first_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        text = file.read(2048).decode("utf-8-sig", "replace")
    return [line.lstrip() for line in text.splitlines()[:20] if line.strip()]


def _is_header(line: str) -> bool:
    cells = re.split("[\t,;|]", line)
    return len({found.role for found in map(time_heading, cells) if found}) > 1


def is_timed(path: Path) -> bool:
    """Whether a `.txt`, `.lab` or CSV file holds time marks, and not a transcript or the like."""
    first, pattern = _first_lines(path), _TIMED_LINE.get(path.suffix.lower())
    if path.suffix.lower() != ".lab" and any(map(_is_header, first[:5])):
        return True
    return pattern is not None and any(map(pattern.match, first))


def tier_of(path: Path) -> str:
    """The tier that a file's name or suffix shows it to hold, if any."""
    by_name = re.search(r"(?<![a-z])(word|phone|phoneme)s?$", path.stem.lower())
    named = tier_kind(by_name[0]) if by_name and path.suffix.lower() not in TIER_READERS else ""
    return {".phn": "phones", ".wrd": "words"}.get(path.suffix.lower(), named)


def marks_among(files: list[Path], tier: str | None = None) -> list[Path]:
    """The files of time marks for a `tier`: by default words, or else whatever there is."""
    suffixes = {*_SUFFIXES}.difference(_RESULTS)
    if not (candidates := [path for path in files if path.suffix.lower() in suffixes]):
        return []
    audio = recordings_among(files)
    names = {str(path) for path in audio} | {str(path.with_suffix("")) for path in audio}
    found: dict[Path, str] = {}
    for path in candidates:
        suffix = path.suffix.lower()
        beside = lines.recording_of(path) in names
        if suffix in _TIMED_LINE:
            holds_marks = path.name.endswith(".labels.txt") or (
                (beside or not names or suffix == ".lab") and is_timed(path)
            )
        else:
            holds_marks = beside or suffix not in (".csv", ".tsv") or (not names and is_timed(path))
        if holds_marks:
            found[path] = tier_of(path) if suffix in (".phn", ".wrd") or not beside else ""
    wanted = tier_kind(tier or "words")
    chosen = [path for path, held in found.items() if held in ("", wanted)]
    if found and not chosen and tier is not None:
        raise SpeechMCEError(f'{next(iter(found))} holds no tier "{tier}". Leave out --tier.')
    return sorted(chosen or found)


def without_guesses(files: list[Path]) -> list[Path]:
    """A model's results, saved among the recordings, are never taken for the truth about them."""
    guessed = {path for path in files if path.suffix.lower() in _SUFFIXES and holds_guesses(path)}
    if guessed:
        logger.warning(
            "%s holds a model's results, so it is not read as labels%s. If you have checked them, "
            "name them as the marks.",
            min(guessed), f", nor are {len(guessed) - 1} more such files" * (len(guessed) > 1),
        )  # fmt: skip
    return [path for path in files if path not in guessed]


def _read(
    path: Path, tier: str | None, faults: list[SpeechMCEError], unused: dict[str, Path]
) -> list[Entry]:
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise SpeechMCEError(
            f"{path} holds no time marks in a known format. Use a file that ends in one "
            f"of {', '.join(_SUFFIXES)}."
        )
    if suffix in TIER_READERS:
        return tier_entries(path, chosen_tiers(path, TIER_READERS[suffix](path), tier))
    headed = suffix == ".txt" and any(map(_is_header, _first_lines(path)[:5]))
    if headed or suffix in (".csv", ".tsv"):
        return sheets.read_csv(path, tier, faults, unused)
    if tier and tier_kind(tier) not in ("words", "phones"):
        raise SpeechMCEError(f'{path} holds no tier "{tier}". Leave out --tier.')
    if suffix in _LINE_READERS:
        return _LINE_READERS[suffix](path, faults)
    return (lab.read_mlf if suffix == ".mlf" else lab.read_lab)(path, tier, faults)


def entries_by_file(
    paths: list[Path], tier: str | None = None, faults: list[SpeechMCEError] | None = None
) -> dict[Path, list[Entry]]:
    """Read files whose suffixes name their formats. Faults are raised, or added to `faults`."""
    by_file, unused, noted = {}, dict[str, Path](), [] if faults is None else faults
    for path in paths:
        with noting(noted):
            by_file[path] = _read(path, tier, noted, unused)
    for path in dict.fromkeys(unused.values()):
        sheets.name_unused(path, [name for name, first in unused.items() if first == path])
    if faults is None:
        raise_together(noted)
    return by_file


def _same_marks(one: list[Entry], other: list[Entry]) -> bool:
    first, second = (
        sorted((e.span for e in side if e.span.label.lower() not in SILENCES), key=lambda s: s[1:4])
        for side in (one, other)
    )
    return len(first) == len(second) and all(
        label_key(a.label) == label_key(b.label)
        and max(abs(a.start - b.start), abs(a.end - b.end)) <= _SAME_TIME
        for a, b in zip(first, second, strict=True)
    )


def agreed_entries(by_file: dict[Path, list[Entry]], audio: list[Path]) -> list[Entry]:
    """The truth about each recording. Where two files mark the same one, they must agree."""
    if len(by_file) < 2:
        return [entry for entries in by_file.values() for entry in entries]
    names = {entry.span.recording for entries in by_file.values() for entry in entries}
    recordings = Recordings(map(str, audio) if audio else (n for n in names if Path(n).name != n))
    known = {name: name for name in names}
    for name in names:
        with suppress(SpeechMCEError):  # Whoever needs the audio names an ambiguous one.
            known[name] = recordings.find(name) or name
    sides: dict[tuple[str, int], dict[Path, list[Entry]]] = {}
    for path, entries in by_file.items():
        for entry in entries:
            side = known[entry.span.recording], channel_number(entry.channel) or 1
            sides.setdefault(side, {}).setdefault(path, []).append(entry)
    kept, faults = [], {}
    for (recording, _), files in sides.items():
        (first, entries), *others = files.items()
        kept += entries
        for path in (path for path, marks in others if not _same_marks(entries, marks)):
            faults[first, path] = SpeechMCEError(
                f"{first} and {path} both mark {Path(recording).name}, and they differ. Move the "
                "one that is not the truth out of the folder, or join them in one file."
            )
    raise_together(list(faults.values()))
    return kept


def find_marks(source: Path, tier: str | None = None) -> list[Path]:
    if not source.exists():
        raise SpeechMCEError(f"{source}: there is no such file. Check the path.")
    if not (paths := marks_among(files_under(source), tier) if source.is_dir() else [source]):
        raise SpeechMCEError(f"{source} holds no time marks. Add CTM, TextGrid or Audacity files.")
    return paths


def read_marks(source: Path, tier: str | None = None) -> list[Span]:
    """The spans in a file, or in the mark files of a folder.

    `tier` is the name of a TextGrid's tier, or "words" or "phones" for any format.
    """
    by_file = entries_by_file(find_marks(Path(source), tier), tier)
    return [entry.span for entry in agreed_entries(by_file, [])]


def _phrases(words: list[Span], keys: list[str], phrase: str) -> Iterator[Span]:
    for first in (n for n, key in enumerate(keys) if key and phrase.startswith(f"{key} ")):
        said, last = keys[first], first
        while phrase.startswith(f"{said} ") and last + 1 < len(words):
            last += 1
            if words[last].start - words[last - 1].end > _LONGEST_PAUSE:
                break
            said = f"{said} {keys[last]}".rstrip()
        if said == phrase:
            yield words[first]._replace(end=words[last].end)


def occurrences(
    marks: Iterable[Span], keywords: Sequence[str], *, key: Callable[[str], str] = label_key
) -> list[Span]:
    """Where each keyword is marked, as one label or as a run of its words.

    Marks of silence or noise do not break a run, nor does a mark with an empty label.
    `key` gives what must be equal for two labels to be the same.
    """
    names = {key(keyword): keyword for keyword in reversed(keywords)}
    by_recording: dict[str, list[Span]] = {}
    for mark in sorted(marks, key=lambda mark: mark.start):
        if key(mark.label) in names or not (mark.label.lower() in SILENCES or is_noise(mark.label)):
            by_recording.setdefault(mark.recording, []).append(mark)
    found, phrases = [], [name for name in reversed(names) if " " in name]
    for words in by_recording.values():
        keys = [key(word.label) for word in words]
        found += [
            w._replace(label=names[k]) for w, k in zip(words, keys, strict=True) if k in names
        ]
        for phrase in phrases:
            found += [run._replace(label=names[phrase]) for run in _phrases(words, keys, phrase)]
    return found


def spoken_occurrences(
    marks: Iterable[Entry], keywords: Sequence[str], *, key: Callable[[str], str] = label_key
) -> list[Entry]:
    """`occurrences`, where a phrase must be said by one speaker, on one channel and one tier."""
    voices: dict[tuple[str, str | None, int], list[Span]] = {}
    for span, _, channel, speaker, tier, subtype, _ in marks:
        word = span._replace(label="") if subtype in NOT_WORDS else span
        voices.setdefault((channel, speaker, tier), []).append(word)
    return [
        Entry(span, "", *voice)
        for voice, words in voices.items()
        for span in occurrences(words, keywords, key=key)
    ]
