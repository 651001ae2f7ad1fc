"""How closely two sets of time marks for the same words agree."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from speechmce.io.marks.spans import Span

TOLERANCES_MS = 20, 50, 100


def _by_recording(marks: Iterable[Span]) -> dict[str, list[Span]]:
    grouped: dict[str, list[Span]] = {}
    for mark in sorted(marks):
        grouped.setdefault(mark.recording, []).append(mark)
    return grouped


def boundary_agreement(reference: Iterable[Span], found: Iterable[Span]) -> dict[str, Any]:
    """Of the starts and ends in `reference`, how many have their match within each tolerance.

    In a recording whose labels differ, none has.
    """
    ours, gaps = _by_recording(found), list[float]()
    for recording, marks in _by_recording(reference).items():
        matches = ours.get(recording, [])
        if [mark.label for mark in matches] != [mark.label for mark in marks]:
            gaps += [np.inf] * (2 * len(marks))
            continue
        for mark, match in zip(marks, matches, strict=True):
            gaps += match.start - mark.start, match.end - mark.end
    milliseconds = np.abs(np.round(1000 * np.array(gaps), 3))
    within = {str(most): int((milliseconds <= most).sum()) for most in TOLERANCES_MS}
    return {"boundaries": len(gaps), "within_ms": within}
