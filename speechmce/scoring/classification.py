"""Error rates of classifiers, with intervals, confusions and a paired test."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_Z_95 = 1.959964


def wilson_interval(errors: int, total: int) -> tuple[float, float]:
    """The 95% interval of an error rate. It is sound even when there are no errors."""
    centre = errors + _Z_95**2 / 2
    reach = _Z_95 * math.sqrt(errors * (total - errors) / total + _Z_95**2 / 4)
    return max(0, (centre - reach) / (total + _Z_95**2)), min(
        1, (centre + reach) / (total + _Z_95**2)
    )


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
        low, high = wilson_interval(self.errors, self.total)
        return 100 * low, 100 * high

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


def paired_test(before: Evaluation, after: Evaluation) -> dict[str, Any]:
    """McNemar's exact two-sided test, on the tokens that just one of two systems gets wrong."""
    from scipy.special import bdtr

    changes = Counter(zip(before.wrong, after.wrong, strict=True))
    fixed, broken = changes[True, False], changes[False, True]
    p_value = min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)))
    return {"fixed": fixed, "broken": broken, "p_value": p_value}
