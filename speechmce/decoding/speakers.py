"""What is done for all of one speaker's utterances together: grouping them, and fMLLR."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.decoding.search import UnitPath
from speechmce.decoding.transforms import aligned_gaussians, speaker_map
from speechmce.jobs import each
from speechmce.models import HMM
from speechmce.sequences import Sequences
from speechmce.training.splits import contiguous_folds

LEAST_ADAPTED = 800  # Frames. Fewer cannot fix a map of over a thousand numbers.
_PRIOR_FRAMES = 200
_MOST_FRAMES = 30_000  # Ample to know a speaker by, and few enough to hold.


def by_speaker(speakers: Iterable[Hashable], lengths: Ints) -> list[Ints]:
    """The numbers of each speaker's utterances, which have `lengths` frames.

    One whose speaker is None stands alone. Much speech of one speaker counts as several's.
    """
    members: dict[Hashable, list[int]] = {}
    for number, speaker in enumerate(speakers):
        members.setdefault(object() if speaker is None else speaker, []).append(number)
    groups = []
    for numbers in map(np.array, members.values()):
        runs = contiguous_folds(
            lengths[numbers], max(1, -(-lengths[numbers].sum() // _MOST_FRAMES))
        )
        groups += np.split(numbers, np.flatnonzero(np.diff(runs)) + 1)
    return groups


def each_speaker(
    work: Callable[[Ints], list[Floats]],
    speakers: Iterable[Hashable],
    lengths: Ints,
    jobs: int | None,
) -> Sequences:
    """`work` gives new frames for the numbers of one speaker's utterances. All come in order."""
    groups = by_speaker(speakers, lengths)
    found = Sequences.of(chain.from_iterable(each(work, groups, jobs, local=True)))
    return found[np.concatenate(groups).argsort()]


def adapted(model: HMM, utterances: Sequence[tuple[Floats, UnitPath | None]]) -> list[Floats]:
    """One speaker's frames, mapped so that they fit the model better along their paths."""
    known = [(frames, path) for frames, path in utterances if path]
    if sum(len(frames) for frames, _ in known) < LEAST_ADAPTED:
        return [frames for frames, _ in utterances]
    gaussians = np.concatenate([aligned_gaussians(model, *pair) for pair in known])
    stacked = np.concatenate([frames for frames, _ in known])
    matrix = speaker_map(model, stacked, gaussians, _PRIOR_FRAMES).astype(np.float32)
    return [frames @ matrix[:-1] + matrix[-1] for frames, _ in utterances]
