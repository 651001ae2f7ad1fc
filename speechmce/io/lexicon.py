"""Pronunciation dictionaries in the style of CMUdict."""

import re
from pathlib import Path
from typing import TypeAlias

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.text import read_text
from speechmce.io.transcripts import spelling

Lexicon: TypeAlias = dict[str, list[tuple[str, ...]]]

MOST_LINES = 2_000_000
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_COMMENT = re.compile(r"^;;;.*|(^|\s)#(\s.*)?$")
# Only ARPAbet's vowels lose their digit. In other phone sets a digit may be a tone.
_STRESS = re.compile(r"(?<=\b(?:AA|AE|AH|AO|AW|AY|EH|ER|EY|IH|IY|OW|OY|UH|UW))[012]\b")
_SCORE = re.compile(r"[01][.,]\d+")


def parse_lexicon(text: str, source: object) -> Lexicon:
    if text.count("\n") > MOST_LINES:
        raise SpeechMCEError(
            f"{source} is over the limit of {MOST_LINES:,} lines. Keep the words that you need."
        )
    lexicon: Lexicon = {}
    faults = []
    for number, line in enumerate(text.split("\n"), 1):
        fields = _COMMENT.sub("", line).split(maxsplit=1)
        if not fields:
            continue
        phones = tuple(_STRESS.sub("", fields[1]).split()) if fields[1:] else ()
        if not phones or _SCORE.fullmatch(phones[0]):
            faults.append(
                SpeechMCEError(
                    f'{source}, line {number}: "{line.strip()[:80]}" is not a pronunciation. '
                    'Write a word and then its phones, with spaces between, as in "GO G OW".'
                )
            )
            continue
        known = lexicon.setdefault(spelling(_VARIANT.sub("", fields[0])), [])
        known += [phones] * (phones not in known)
    raise_together(faults)
    return lexicon


def read_lexicon(path: Path) -> Lexicon:
    """Each word's pronunciations. A word may be repeated, or numbered as in `READ(2)`."""
    lexicon = parse_lexicon(read_text(path), path)
    if not lexicon:
        raise SpeechMCEError(f'{path} has no words. Write lines such as "GO G OW".')
    return lexicon
