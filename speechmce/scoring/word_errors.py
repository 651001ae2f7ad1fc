"""Word error rate: the least insertions, deletions and substitutions that mend each string."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from speechmce.scoring import classification
from speechmce.scoring.intervals import wilson_percent

_RESAMPLES = 2000


def _edits(reference: str, hypothesis: str) -> list[tuple[str, str]]:
    said, heard = reference.split(), hypothesis.split()
    return [
        (
            "" if edit.tag == "insert" else said[edit.src_pos],
            "" if edit.tag == "delete" else heard[edit.dest_pos],
        )
        for edit in Levenshtein.editops(reference.casefold().split(), hypothesis.casefold().split())
    ]


@dataclass(frozen=True)
class WordErrors:
    """What was said and what was recognised in each utterance. Case is ignored."""

    references: Sequence[str]
    hypotheses: Sequence[str]

    @cached_property
    def _edits(self) -> list[list[tuple[str, str]]]:
        """Each utterance's errors, as the word said and the word recognised. One may be empty."""
        return [_edits(*pair) for pair in zip(self.references, self.hypotheses, strict=True)]

    @property
    def mistakes(self) -> Counter[tuple[str, str]]:
        return Counter(edit for edits in self._edits for edit in edits)

    @property
    def errors_by_utterance(self) -> list[int]:
        return list(map(len, self._edits))

    @property
    def errors(self) -> int:
        return sum(self.errors_by_utterance)

    @property
    def total(self) -> int:
        return sum(len(text.split()) for text in self.references)

    @property
    def error_percent(self) -> float:
        return 100 * self.errors / max(1, self.total)

    @property
    def interval_percent(self) -> tuple[float, float]:
        """The 95% interval, by resampling utterances, since the errors in one go together."""
        counts = np.array(
            [self.errors_by_utterance, [len(text.split()) for text in self.references]]
        )
        random, size = np.random.default_rng(0), counts.shape[1]
        sums = np.array(
            [counts[:, random.integers(size, size=size)].sum(axis=1) for _ in range(_RESAMPLES)]
        )
        low, high = np.percentile(100 * sums[:, 0] / np.maximum(1, sums[:, 1]), [2.5, 97.5])
        # Few utterances resample to a narrow interval, and one to none at all.
        least = wilson_percent(min(self.errors, self.total), max(1, self.total))
        return float(min(low, least[0])), float(max(high, least[1]))

    def only(self, kept: Sequence[bool]) -> "WordErrors":
        return WordErrors(
            *(list(compress(own, kept)) for own in (self.references, self.hypotheses))
        )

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


def paired_test(before: WordErrors, after: WordErrors) -> dict[str, Any]:
    """The sign test on utterances. One is fixed if it has fewer errors, and broken if more."""
    counts = before.errors_by_utterance, after.errors_by_utterance
    least = [str(min(pair)) for pair in zip(*counts, strict=True)]
    return classification.paired_test(
        *(classification.Evaluation(least, list(map(str, own))) for own in counts)
    )
