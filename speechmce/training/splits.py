"""Splitting data so that no speaker is on both sides."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from speechmce.arrays import Bools, Ints
from speechmce.errors import SpeechMCEError

_VALIDATION_SHARE = 0.2
_LEAST_KEPT_SHARE = 0.6  # Of each label's tokens.


def speaker_folds(speakers: Sequence[str | None], folds: int) -> Ints:
    """Each token's fold: with the speakers sorted, speaker i is in fold i mod `folds`."""
    names, numbers = np.unique(list(map(str, speakers)), return_inverse=True)
    if len(names) < folds:
        raise SpeechMCEError(f"{len(names)} speakers cannot fill {folds} folds. Use fewer folds.")
    return numbers % folds


def contiguous_folds(sizes: ArrayLike, folds: int) -> Ints:
    """Each item's fold, in runs of about equal size. Neighbouring files tend to share a speaker."""
    middles = np.cumsum(sizes) - np.divide(sizes, 2)
    return (middles * folds // max(np.sum(sizes), 1e-9)).astype(int).clip(0, folds - 1)


def hold_out(
    speakers: Sequence[str | None],
    labels: Sequence[Hashable] | None = None,
    *,
    usable: Bools | None = None,
    least: int = 30,
    seed: int = 0,
) -> Bools:
    """Flag about a fifth of the `usable` tokens for validation, or none if that is below `least`.

    Speakers go whole, and a token of no known speaker counts as a speaker of its own. Each of
    the `labels` keeps most of its tokens for training.
    """
    labels, groups = labels or [None] * len(speakers), dict[object, list[int]]()
    for number in range(len(speakers)) if usable is None else np.flatnonzero(usable).tolist():
        groups.setdefault(speakers[number] or number, []).append(number)
    members = list(groups.values())
    totals = Counter(labels[number] for group in members for number in group)
    held, taken = np.zeros(len(labels), bool), Counter[Hashable]()
    for index in np.random.default_rng(seed).permutation(len(members)):
        counts = Counter(labels[number] for number in members[index])
        if all(
            totals[label] - taken[label] - count >= _LEAST_KEPT_SHARE * totals[label]
            for label, count in counts.items()
        ):
            held[members[index]] = True
            taken.update(counts)
            if taken.total() >= _VALIDATION_SHARE * totals.total():
                break
    return held & (taken.total() >= least)
