"""Praat's TextGrid, long or short."""

import re
from pathlib import Path
from typing import Any

from speechmce.config import nearest
from speechmce.errors import SpeechMCEError
from speechmce.io.mark_formats.lines import recording_of
from speechmce.io.spans import Entry, checked_span


def tier_kind(name: str) -> str:
    """One name for "word", "Words", "anna - words" and "words 2", and likewise for phones."""
    found = re.fullmatch(r"(?:.*[\W_])?(word|phon)(?:e|eme)?s?(?: \d+)?\W*", name.casefold())
    return {"word": "words", "phon": "phones"}[found[1]] if found else name.casefold()


def _chosen(path: Path, tiers: list[Any], wanted: str | None) -> list[Any]:
    filled = [tier for tier in tiers if any(entry.label.strip() for entry in tier.entries)]
    exact = [tier for tier in tiers if tier.name == wanted and tier_kind(tier.name) != wanted]
    alike = [tier for tier in tiers if tier_kind(tier.name) == tier_kind(wanted or "words")]
    if exact or alike or (wanted is None and len(filled) < 2):
        return exact or alike or filled
    names = [tier.name for tier in tiers]
    if wanted is not None:
        raise SpeechMCEError(f'{path} has no interval tier "{wanted}". {nearest(wanted, names)}')
    raise SpeechMCEError(f"{path} has the tiers {', '.join(names)}. Choose one with --tier.")


def _check_whole(path: Path, tiers: list[Any]) -> None:
    """praatio stops where a file does. Praat fills every tier to its end, and counts the tiers."""
    # Praat's UTF-16 is ASCII with a zero byte beside each character that matters here.
    text = path.read_bytes().replace(b"\0", b"")
    counts = re.findall(rb"^\s*(?:intervals|points): size = (\d{1,9})", text, re.M)
    promised = re.search(rb"<exists>\s+(?:size = )?(\d{1,9})", text)
    short_form = rb'^"(?:Interval|Text)Tier"\s*\n.*\n.*\n.*\n\s*(\d{1,9})'
    sizes = list(map(int, counts or re.findall(short_form, text, re.M)))
    if (
        not promised
        or len(tiers) < int(promised[1])
        or (sizes and len(tiers[-1].entries) < sizes[-1])
    ):
        raise ValueError("it is truncated")


def read_textgrid(path: Path, tier: str | None) -> list[Entry]:
    """`tier` defaults to that of words, or to the only one that has labels."""
    from praatio import textgrid

    recording = recording_of(path)
    try:
        grid = textgrid.openTextgrid(str(path), True, "silence", "rename")
        _check_whole(path, list(grid.tiers))
        tiers = [one for one in grid.tiers if isinstance(one, textgrid.IntervalTier)]
        return [
            Entry(checked_span(recording, *interval), f'{path}, "{one.name}" interval {number}')
            for one in _chosen(path, tiers, tier)
            for number, interval in enumerate(one.entries, 1)
            if interval.label.strip()
        ]
    except SpeechMCEError:
        raise
    except Exception as error:  # praatio lets damage surface as almost any exception.
        cause = " ".join(str(error).split())[:120] or "a time is not valid"
        cause = "it is empty or truncated" if isinstance(error, IndexError) else cause
        raise SpeechMCEError(
            f"{path} cannot be read as a TextGrid ({cause}). Save it again from Praat, as text."
        ) from None
