"""Splitting clips so that no speaker is on both sides."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from speechmce.arrays import Bools, Ints
from speechmce.errors import SpeechMCEError
from speechmce.io.clips import Clip

_VALIDATION_SHARE = 0.2
_LEAST_KEPT_SHARE = 0.6  # Of each label's clips.
_LEAST_VALIDATION = 30  # Fewer clips than this choose an epoch at random.


def folds_by_speaker(speakers: Sequence[str], folds: int) -> Ints:
    """Each token's fold: with the speakers sorted, speaker i is in fold i mod `folds`."""
    names, numbers = np.unique(speakers, return_inverse=True)
    if len(names) < folds:
        raise SpeechMCEError(f"{len(names)} speakers cannot fill {folds} folds. Use fewer folds.")
    return numbers % folds


def speaker_folds(clips: Sequence[Clip], folds: int) -> Ints:
    return folds_by_speaker([str(clip.speaker) for clip in clips], folds)


def hold_out_speakers(
    labels: Sequence[Hashable],
    speakers: Sequence[str | None],
    usable: Bools,
    seed: int,
    least: int = _LEAST_VALIDATION,
) -> Bools:
    """Flag about a fifth of the `usable` tokens for validation, or none if that is below `least`.

    Speakers go whole. A token of no known speaker counts as a speaker of its own.
    """
    groups: dict[object, list[int]] = {}
    for number in np.flatnonzero(usable).tolist():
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


def hold_out(clips: Sequence[Clip], usable: Bools, seed: int) -> Bools:
    labels, speakers = [clip.label for clip in clips], [clip.speaker for clip in clips]
    return hold_out_speakers(labels, speakers, usable, seed)
