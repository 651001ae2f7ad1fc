"""Looking labels up in a lexicon."""

import itertools
import re
from collections.abc import Iterable

from speechmce.io.lexicon import Lexicon
from speechmce.io.transcripts import spelling

_BETWEEN_WORDS = re.compile(r"[\s_-]+")
_MOST_VARIANTS = 8  # Those of a phrase multiply.


def pronunciations_of(labels: Iterable[str], lexicon: Lexicon) -> dict[str, tuple[str, ...]]:
    """Each label's strings of phonemes, or none, with the labels in the order of a model's classes.

    Case is ignored unless the lexicon has the very spelling. A label may be a phrase.
    """
    entries = {word.casefold(): known for word, known in reversed(lexicon.items())} | lexicon

    def variants(word: str) -> list[str]:
        return list(map(" ".join, entries.get(word) or entries.get(word.casefold(), [])))

    def spell(label: str) -> tuple[str, ...]:
        words = [label] if variants(label) else _BETWEEN_WORDS.split(label)
        phrases = itertools.product(*map(variants, words))
        return tuple(map(" ".join, itertools.islice(phrases, _MOST_VARIANTS)))

    return {label: spell(spelling(label)) for label in sorted(set(labels))}
