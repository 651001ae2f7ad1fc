"""Misses, false alarms, DET curves, the figure of merit and term-weighted value."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from speechmce.arrays import Bools, Floats
from speechmce.io.marks.spans import Span
from speechmce.scoring.intervals import poisson_interval, wilson_percent

NIST_COLLAR = 0.5
_BETA = 999.9  # NIST's cost of a false alarm against that of a miss.
_ROUNDING = 1e-9  # Seconds. A midpoint on the collar's very edge is within it.


def rule(collar: float) -> str:
    return (
        f"A detection is a hit if its midpoint is within {collar:g} s of an occurrence. "
        "Matching is one-to-one, for the most hits and then the highest scores, as NIST's is."
    )


def match(occurrences: Sequence[Span], ranked: Sequence[Span], collar: float) -> Bools:
    """Which of one keyword's detections, given best first, are hits."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    middles: dict[str, list[tuple[float, int]]] = {}
    for rank, span in enumerate(ranked):
        middles.setdefault(span.recording, []).append(((span.start + span.end) / 2, rank))
    tables = {name: np.array(sorted(found)).T.copy() for name, found in middles.items()}
    candidates = []
    for span in occurrences:
        times, ranks = tables.get(span.recording, np.empty((2, 0)))
        reach = span.start - collar - _ROUNDING, span.end + collar + _ROUNDING
        candidates.append(ranks[slice(*np.searchsorted(times, reach))].astype(int))
    hits = np.zeros(len(ranked), bool)
    if any(map(len, candidates)):
        # A detection costs its rank. Each occurrence can also go unmatched, which costs more.
        rows = [np.append(found, len(ranked) + row) for row, found in enumerate(candidates)]
        columns, starts = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        costs = 1.0 + np.minimum(columns, len(ranked))
        graph = csr_array((costs, columns.astype(np.int32), starts.astype(np.int32)))
        chosen = min_weight_full_bipartite_matching(graph)[1]
        hits[chosen[chosen < len(ranked)]] = True
    return hits


@dataclass(frozen=True)
class Outcome:
    """One keyword's detections, best first: their scores, which are hits and which were decided."""

    scores: Floats
    hits: Bools
    decided: Bools
    occurrences: int
    hours: float

    @classmethod
    def of(
        cls,
        occurrences: Sequence[Span],
        detections: Sequence[Span],
        hours: float,
        collar: float = NIST_COLLAR,
    ) -> Self:
        ranked = sorted(detections, key=lambda span: (-span.score, span.near_miss))
        scores = np.array([span.score for span in ranked])
        decided = np.array([not span.near_miss for span in ranked], bool)
        return cls(scores, match(occurrences, ranked, collar), decided, len(occurrences), hours)

    def values(self) -> Floats:
        """What each detection adds to this keyword's term-weighted value."""
        trials = max(3600 * self.hours - self.occurrences, 1)
        return np.where(self.hits, 1 / self.occurrences, -_BETA / trials)

    def figure_of_merit(self) -> float:
        """HTK's: the mean hit rate from 0 to 10 false alarms an hour, in percent."""
        span = 10 * self.hours
        whole = math.ceil(span - 0.5)
        # A hit that ties with a false alarm cannot be had without it.
        before = np.searchsorted(-self.scores[self.hits], -self.scores[~self.hits][: whole + 1])
        hits, after = self.hits.sum(), max(0, whole - len(before))
        total = before[:whole].sum() + after * hits
        total += (span - whole) * (before[whole] if len(before) > whole else hits)
        return float(100 * total / self.occurrences / span)


def _sweep(outcomes: Sequence[Outcome], gains: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Each distinct score, falling, and the sum of the gains of all that score at least that."""
    scores = np.concatenate([outcome.scores for outcome in outcomes])
    thresholds, places = np.unique(-scores, return_inverse=True)
    return -thresholds, np.bincount(places, np.concatenate(gains), len(thresholds)).cumsum()


def _det(outcomes: Sequence[Outcome], present: int) -> list[dict[str, float]]:
    """The corners of the DET curve, with one threshold for all keywords.

    Misses are a mean over the `present` keywords that occur, and false alarms a mean over all.
    """
    thresholds, found = _sweep(outcomes, [o.hits / max(o.occurrences, 1) for o in outcomes])
    _, alarms = _sweep(outcomes, [~o.hits / o.hours / len(outcomes) for o in outcomes])
    misses = np.maximum(100 - 100 * found / present, 0)
    gained = np.diff(found, prepend=0) > 0
    corners = gained & ((np.diff(alarms, append=np.inf) > 0) | (np.diff(found, append=0) <= 0))
    rows = np.column_stack([thresholds, misses, alarms])[corners].tolist()
    return [dict(zip(("threshold", "miss_percent", "fa_per_hour"), r, strict=True)) for r in rows]


def _measures(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Counts are sums, and rates are means. Keywords that never occur have only false alarms."""
    present = [outcome for outcome in outcomes if outcome.occurrences]
    alarms = [int((o.decided & ~o.hits).sum()) for o in outcomes]
    hits = [int((o.decided & o.hits).sum()) for o in present]
    total, hours = sum(o.occurrences for o in present), [o.hours for o in outcomes]
    counted = {
        "occurrences": total,
        "hits": sum(hits),
        "misses": total - sum(hits),
        "false_alarms": sum(alarms),
        "hours": float(np.mean(hours)),
        "fa_per_hour": float(np.mean(np.divide(alarms, hours))),
        "fa_interval": poisson_interval(sum(alarms), sum(hours)),
    }
    if not present:
        names = "miss_percent", "miss_interval", "fom", "atwv", "mtwv", "mtwv_threshold"
        return counted | dict.fromkeys(names) | {"det": []}
    thresholds, values = _sweep(present, [o.values() / len(present) for o in present])
    best = int(values.argmax()) if values.max(initial=0) > 0 else None
    shares = [1 - found / o.occurrences for found, o in zip(hits, present, strict=True)]
    # A mean of rates is as uncertain as one rate over so many occurrences.
    share, effective = np.mean(shares), len(present) ** 2 / sum(1 / o.occurrences for o in present)
    return counted | {
        "miss_percent": 100 * float(share),
        "miss_interval": wilson_percent(float(share) * effective, effective),
        "fom": float(np.mean([outcome.figure_of_merit() for outcome in present])),
        "atwv": float(np.mean([o.values()[o.decided].sum() for o in present])),
        "mtwv": 0.0 if best is None else float(values[best]),
        "mtwv_threshold": None if best is None else float(thresholds[best]),
        "det": _det(outcomes, len(present)),
    }


def summarise(outcomes: Mapping[str, Outcome]) -> dict[str, Any]:
    """The measures over all keywords, and under "keywords" those of each."""
    each = {label: _measures([outcome]) for label, outcome in outcomes.items()}
    return _measures(list(outcomes.values())) | {"keywords": each}
