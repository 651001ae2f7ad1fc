"""Word error rate: the least insertions, deletions and substitutions that mend each string."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from speechmce.scoring.intervals import wilson_percent
from speechmce.text.words import folded, plain_words, tokens_of

_RESAMPLES = 2000


def _edits(said: list[str], heard: list[str]) -> list[tuple[str, str]]:
    return [
        (
            "" if edit.tag == "insert" else said[edit.src_pos],
            "" if edit.tag == "delete" else heard[edit.dest_pos],
        )
        for edit in Levenshtein.editops(list(map(folded, said)), list(map(folded, heard)))
    ]


@dataclass(frozen=True)
class WordErrors:
    """What was said and what was recognised in each utterance.

    Case, punctuation and bracketed noises are ignored, and a hyphen parts two words.
    as_written: words, in lower case, whose punctuation counts.
    """

    references: Sequence[str]
    hypotheses: Sequence[str]
    as_written: frozenset[str] = frozenset()

    def _words(self, text: str) -> list[str]:
        return [
            word
            for token in tokens_of(text)
            for word in ([token] if folded(token) in self.as_written else plain_words(token))
        ]

    @cached_property
    def _said(self) -> list[list[str]]:
        return list(map(self._words, self.references))

    @cached_property
    def _edits(self) -> list[list[tuple[str, str]]]:
        """Each utterance's errors, as the word said and the word recognised. One may be empty."""
        heard = map(self._words, self.hypotheses)
        return [_edits(*pair) for pair in zip(self._said, heard, strict=True)]

    @property
    def mistakes(self) -> Counter[tuple[str, str]]:
        return Counter(edit for edits in self._edits for edit in edits)

    @property
    def token_errors(self) -> list[int]:
        return list(map(len, self._edits))

    @property
    def errors(self) -> int:
        return sum(self.token_errors)

    @property
    def total(self) -> int:
        return sum(map(len, self._said))

    @property
    def error_percent(self) -> float:
        return 100 * self.errors / max(1, self.total)

    @cached_property
    def interval_percent(self) -> tuple[float, float]:
        """The 95% interval, by resampling utterances, since the errors in one go together."""
        counts = np.array([self.token_errors, list(map(len, self._said))])
        random, size = np.random.default_rng(0), counts.shape[1]
        sums = np.array(
            [counts[:, random.integers(size, size=size)].sum(axis=1) for _ in range(_RESAMPLES)]
        )
        low, high = np.percentile(100 * sums[:, 0] / np.maximum(1, sums[:, 1]), [2.5, 97.5])
        # Few utterances resample to a narrow interval, and one to none at all.
        least = wilson_percent(min(self.errors, self.total), max(1, self.total))
        return float(min(low, least[0])), float(max(high, least[1]))

    def only(self, kept: Sequence[bool]) -> "WordErrors":
        said, heard = (list(compress(texts, kept)) for texts in (self.references, self.hypotheses))
        return WordErrors(said, heard, self.as_written)

    def to_dict(self) -> dict[str, Any]:
        kinds = Counter((bool(said), bool(heard)) for said, heard in self.mistakes.elements())
        return {
            "errors": self.errors,
            "total": self.total,
            "error_percent": round(self.error_percent, 3),
            "interval_percent": [round(bound, 3) for bound in self.interval_percent],
            "insertions": kinds[False, True],
            "deletions": kinds[True, False],
            "substitutions": kinds[True, True],
            "strings": len(self.references),
            "string_errors": sum(map(bool, self._edits)),
        }
