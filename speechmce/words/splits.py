"""Splitting clips so that no speaker is on both sides."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from speechmce.arrays import Bools, Ints
from speechmce.errors import SpeechMCEError
from speechmce.io.clips import Clip

_VALIDATION_SHARE = 0.2
_LEAST_KEPT_SHARE = 0.6  # Of each label's clips.
_LEAST_VALIDATION = 30  # Fewer clips than this choose an epoch at random.


def speaker_folds(clips: Sequence[Clip], folds: int) -> Ints:
    """Each clip's fold: with the speakers sorted, speaker i is in fold i mod `folds`."""
    speakers, numbers = np.unique([str(clip.speaker) for clip in clips], return_inverse=True)
    if len(speakers) < folds:
        raise SpeechMCEError(
            f"{len(speakers)} speakers cannot fill {folds} folds. Use fewer folds."
        )
    return numbers % folds


def hold_out(clips: Sequence[Clip], usable: Bools, seed: int) -> Bools:
    """Flag about a fifth of the `usable` clips for validation, or none if there are too few.

    Speakers go whole. A clip of no known speaker counts as a speaker of its own.
    """
    groups: dict[object, list[int]] = {}
    for number in np.flatnonzero(usable).tolist():
        groups.setdefault(clips[number].speaker or number, []).append(number)
    members = list(groups.values())
    totals = Counter(clips[number].label for group in members for number in group)
    held, taken = np.zeros(len(clips), bool), Counter[str]()
    for index in np.random.default_rng(seed).permutation(len(members)):
        labels = Counter(clips[number].label for number in members[index])
        if all(
            totals[label] - taken[label] - count >= _LEAST_KEPT_SHARE * totals[label]
            for label, count in labels.items()
        ):
            held[members[index]] = True
            taken.update(labels)
            if taken.total() >= _VALIDATION_SHARE * totals.total():
                break
    return held & (taken.total() >= _LEAST_VALIDATION)
