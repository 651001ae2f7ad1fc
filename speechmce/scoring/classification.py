"""Error rates of classifiers, with intervals, confusions and a paired test."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from speechmce.scoring.intervals import wilson_percent


@dataclass(frozen=True)
class Evaluation:
    """The true and the recognised label of each token."""

    references: Sequence[str]
    hypotheses: Sequence[str]

    @property
    def wrong(self) -> list[bool]:
        return [
            truth != guess for truth, guess in zip(self.references, self.hypotheses, strict=True)
        ]

    @property
    def token_errors(self) -> list[int]:
        return list(map(int, self.wrong))

    @property
    def errors(self) -> int:
        return sum(self.wrong)

    @property
    def total(self) -> int:
        return len(self.references)

    @property
    def error_percent(self) -> float:
        return 100 * self.errors / self.total

    @property
    def interval_percent(self) -> tuple[float, float]:
        low, high = wilson_percent(self.errors, self.total)
        return low, high

    @property
    def confusions(self) -> dict[str, dict[str, int]]:
        """Counts by true label, then by recognised label. Zeros are left out."""
        table: dict[str, dict[str, int]] = {}
        pairs = Counter(zip(self.references, self.hypotheses, strict=True))
        for (truth, guess), count in sorted(pairs.items()):
            table.setdefault(truth, {})[guess] = count
        return table

    def to_dict(self) -> dict[str, Any]:
        return {
            "errors": self.errors,
            "total": self.total,
            "error_percent": round(self.error_percent, 3),
            "interval_percent": [round(bound, 3) for bound in self.interval_percent],
            "confusions": self.confusions,
        }


def paired_test(before: Sequence[int], after: Sequence[int]) -> dict[str, Any]:
    """The exact two-sided sign test on two systems' `token_errors`. For 0 and 1 it is McNemar's."""
    from scipy.special import bdtr

    changes = [new - old for old, new in zip(before, after, strict=True)]
    fixed, broken = sum(change < 0 for change in changes), sum(change > 0 for change in changes)
    p_value = min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)))
    return {"fixed": fixed, "broken": broken, "p_value": p_value}
