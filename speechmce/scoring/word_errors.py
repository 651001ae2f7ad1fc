"""Word error rate: the least insertions, deletions and substitutions that mend each string."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

_RESAMPLES = 2000


@dataclass(frozen=True)
class WordErrors:
    """What was said and what was recognised in each utterance. Case is ignored."""

    references: Sequence[str]
    hypotheses: Sequence[str]

    @cached_property
    def _edits(self) -> list[Counter[str]]:
        pairs = zip(self.references, self.hypotheses, strict=True)
        return [
            Counter(edit.tag for edit in Levenshtein.editops(*(t.casefold().split() for t in pair)))
            for pair in pairs
        ]

    @property
    def errors_by_utterance(self) -> list[int]:
        return [edits.total() for edits in self._edits]

    @property
    def errors(self) -> int:
        return sum(self.errors_by_utterance)

    @property
    def total(self) -> int:
        return sum(len(text.split()) for text in self.references)

    @property
    def error_percent(self) -> float:
        return 100 * self.errors / self.total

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
        low, high = np.percentile(100 * sums[:, 0] / sums[:, 1], [2.5, 97.5])
        return float(low), float(high)

    def to_dict(self) -> dict[str, Any]:
        edits = sum(self._edits, Counter())
        return {
            "errors": self.errors,
            "total": self.total,
            "error_percent": round(self.error_percent, 3),
            "interval_percent": [round(bound, 3) for bound in self.interval_percent],
            "insertions": edits["insert"],
            "deletions": edits["delete"],
            "substitutions": edits["replace"],
            "strings": len(self.references),
            "string_errors": sum(map(bool, self._edits)),
        }
