"""Praat's TextGrid, in its long, short and chronological text forms.

Praat reads only the numbers, quoted texts and <flags> that stand alone, and takes all else for
comments. So the long and the short form are the same series of values.
"""

import codecs
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from speechmce.config import nearest
from speechmce.errors import SpeechMCEError
from speechmce.io.marks.lines import recording_of
from speechmce.io.marks.spans import Entry, checked_span
from speechmce.io.text import read_text

Interval: TypeAlias = tuple[float, float, str]

_TOKEN = re.compile(r'(?P<value>"[^"]*+(?:""[^"]*+)*+"|[-+.\d<"]\S*)|!.*|[^\s=]+')
_CHRONOLOGICAL = "Praat chronological TextGrid text file"


class Tier(NamedTuple):
    """A tier of `points` has intervals that start where they end.

    Only ELAN names a tier's `speaker`, and the `parent` tier that it depends on.
    """

    name: str
    points: bool
    intervals: list[Interval]
    speaker: str | None = None
    parent: str | None = None


class _Values:
    """The values of a file, in order. Each method raises ValueError if the next is not its kind."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = (token for token in _TOKEN.finditer(text) if token["value"])
        self.ahead = next(self._tokens, None)

    def take(self, kind: str, pattern: str) -> str:
        if (token := self.ahead) is None:
            raise ValueError("it is empty or truncated")
        if not re.fullmatch(pattern, token[0], re.S):
            line = self._text.count("\n", 0, token.start()) + 1
            raise ValueError(f"line {line} has {token[0][:40]} in place of {kind}")
        self.ahead = next(self._tokens, None)
        return token[0]

    def text(self, kind: str = "a text in quotes", pattern: str = ".*") -> str:
        return self.take(kind, f'"{pattern}"')[1:-1].replace('""', '"')

    def time(self) -> float:
        return float(self.take("a time", r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?"))

    def count(self) -> int:
        return int(self.take("a count", r"\d{1,9}"))

    def empty_tier(self) -> Tier:
        kind, name = self.text("a tier", "(Interval|Text)Tier"), self.text()
        self.time(), self.time()
        return Tier(name, kind == "TextTier", [])

    def add_interval(self, tier: Tier) -> None:
        start = self.time()
        tier.intervals.append((start, start if tier.points else self.time(), self.text()))


def _parsed(values: _Values) -> list[Tier]:
    if values.text('"ooTextFile"', f"(ooTextFile.*|{_CHRONOLOGICAL})") == _CHRONOLOGICAL:
        values.time(), values.time()
        tiers = [values.empty_tier() for _ in range(values.count())]
        while values.ahead:
            if not 1 <= (number := values.count()) <= len(tiers):
                raise ValueError(f"it has no tier {number}")
            values.add_interval(tiers[number - 1])
        return tiers
    values.text('"TextGrid"', "TextGrid"), values.time(), values.time()
    tiers = []
    if values.take("<exists>", "<exists>|<absent>") == "<exists>":
        for _ in range(values.count()):
            tiers.append(values.empty_tier())
            for _ in range(values.count()):
                values.add_interval(tiers[-1])
    if values.ahead:
        values.take("the end, where the counts of tiers and intervals put it", "")
    return tiers


def read_tiers(path: Path) -> list[Tier]:
    """Every tier in order, with its empty intervals. Two tiers may have one name."""
    try:
        with path.open("rb") as file:
            head = file.read(12)
        if head == b"ooBinaryFile":
            raise ValueError("it is in Praat's binary form")
        # Praat saves any text beyond ASCII as UTF-16.
        wide = head.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
        return _parsed(_Values(read_text(path, encoding="utf-16" if wide else "utf-8-sig")))
    except OSError as error:
        raise SpeechMCEError(f"{path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise SpeechMCEError(
            f"{path} cannot be read as a TextGrid: {error}. Save it again from Praat, as text."
        ) from None


def tier_kind(name: str) -> str:
    """One name for "word", "Words", "anna - words" and "words 2", and likewise for phones."""
    found = re.fullmatch(r"(?:.*[\W_])?(word|phon)(?:e|eme)?s?(?: \d+)?\W*", name.casefold())
    return {"word": "words", "phon": "phones"}[found[1]] if found else name.casefold().strip()


def chosen_tiers(path: Path, tiers: list[Tier], wanted: str | None) -> list[Tier]:
    """The interval tiers that `wanted` names: by default words, or the only one with labels."""
    filled = [tier for tier in tiers if any(text.strip() for *_, text in tier.intervals)]
    exact = [tier for tier in tiers if tier.name == wanted and tier_kind(tier.name) != wanted]
    alike = [tier for tier in tiers if tier_kind(tier.name) == tier_kind(wanted or "words")]
    spanning = [tier for tier in filled if not tier.points] or filled
    if exact or alike or (wanted is None and len({tier.name for tier in spanning}) < 2):
        chosen = exact or alike or spanning
        if chosen and all(tier.points for tier in chosen):
            raise SpeechMCEError(
                f'{path}: the tier "{chosen[0].name}" holds points, and a mark needs a start and '
                "an end. Put the labels on an interval tier."
            )
        return [tier for tier in chosen if not tier.points]
    names = [tier.name for tier in tiers]
    if wanted is not None:
        raise SpeechMCEError(f'{path} has no interval tier "{wanted}". {nearest(wanted, names)}')
    raise SpeechMCEError(f"{path} has the tiers {', '.join(names)}. Choose one with --tier.")


def speaker_of(tier: Tier) -> str | None:
    """ELAN's participant, or "Ann" for a tier that is named "Ann - words" or "Ann - phones"."""
    found = re.fullmatch(r"(.+) - (?:words|phones)(?: \d+)?", tier.name)
    return tier.speaker or (found[1] if found else None)


def tier_entries(path: Path, tiers: list[Tier]) -> list[Entry]:
    """The labelled intervals of some `tiers` of a TextGrid or an ELAN file."""
    recording, entries = recording_of(path), []
    for track, tier in enumerate(tiers):
        name, intervals, speaker = tier.name, tier.intervals, speaker_of(tier)
        for number, (start, end, label) in enumerate(intervals, 1):
            if not label.strip():
                continue
            place = f'{path}, "{name}" interval {number}'
            try:
                # A grid may begin before its recording does.
                span = checked_span(recording, max(0.0, start), end, label)
            except ValueError:
                raise SpeechMCEError(
                    f"{place} runs from {start:g} to {end:g} s, which is no part of a recording. "
                    "Mend its times."
                ) from None
            entries.append(Entry(span, place, speaker=speaker, tier=track))
    return entries


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _time(seconds: float) -> str:
    """In full, since some other readers of TextGrids cannot take an exponent."""
    return f"{seconds:.9f}".rstrip("0").rstrip(".")


def _filled(intervals: Iterable[Interval], seconds: float) -> list[Interval]:
    """Praat needs intervals that cover the tier, and keeps only one of those that start alike."""
    filled, reached = list[Interval](), 0.0
    for start, end, label in sorted(intervals):
        start = max(reached, round(start, 9))
        if start > reached:
            filled.append((reached, start, ""))
        reached = max(round(end, 9), round(start + 1e-6, 9))
        filled.append((start, reached, label))
    return filled + [(reached, seconds, "")] * (reached < seconds or not filled)


def textgrid_text(tiers: Sequence[tuple[str, Sequence[Interval]]], seconds: float) -> str:
    """A TextGrid in the long form.

    tiers: each tier's name, and its (start, end, label) in seconds, which must not overlap.
    seconds: the length of the recording. The grid is longer if an interval passes that.

    >>> textgrid_text([("words", [(0.5, 1.0, "go")])], 2.0).count("text =")
    3
    """
    seconds = max([round(seconds, 9), *(_filled(spans, 0)[-1][1] for _, spans in tiers)])
    domain = "xmin = 0", f"xmax = {_time(seconds)}"
    lines = [*domain, "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, spans) in enumerate(tiers, 1):
        intervals = _filled(spans, seconds)
        fields = ['class = "IntervalTier"', f"name = {_quoted(name)}", *domain]
        fields.append(f"intervals: size = {len(intervals)}")
        for count, (start, end, label) in enumerate(intervals, 1):
            fields += f"intervals [{count}]:", f"    xmin = {_time(start)}"
            fields += f"    xmax = {_time(end)}", f"    text = {_quoted(label)}"
        lines += f"    item [{number}]:", *(f"        {field}" for field in fields)
    # Praat ends each value below the header with a space, and some other readers rely on it.
    header = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
    return header + "".join(line + ("\n" if line[-1] == ":" else " \n") for line in lines)
