"""Looking labels up in a lexicon."""

import itertools
from collections.abc import Iterable

from speechmce.io.lexicon import Lexicon
from speechmce.text.transcripts import TranscriptSplitter
from speechmce.text.words import is_noise

_MOST_VARIANTS = 8  # Those of a phrase multiply.


def pronunciations_of(labels: Iterable[str], lexicon: Lexicon) -> dict[str, tuple[str, ...]]:
    """Each label's strings of phonemes, or none, with the labels in the order of a model's classes.

    A label is looked up as a transcript is, so it may be a phrase.
    """
    splitter = TranscriptSplitter(lexicon)

    def variants(word: str) -> list[str]:
        return list(map(" ".join, lexicon.get(splitter.index.as_written(word) or "", [])))

    def spell(label: str) -> tuple[str, ...]:
        words = [word for word in splitter.split(label) if variants(word) or not is_noise(word)]
        phrases = itertools.product(*map(variants, words or [label]))
        return tuple(map(" ".join, itertools.islice(phrases, _MOST_VARIANTS)))

    return {label: spell(label) for label in sorted(set(labels))}
