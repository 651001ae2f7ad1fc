"""What is done for all of one speaker's utterances together: normalising, and adapting."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from speechmce.arrays import Floats
from speechmce.decoding.search import UnitPath
from speechmce.decoding.transforms import aligned_gaussians, speaker_map
from speechmce.jobs import Item, Result, each
from speechmce.models import HMM

LEAST_ADAPTED = 800  # Frames. Fewer cannot fix a map of over a thousand numbers.
_PRIOR_FRAMES = 200


def by_speaker(speakers: Iterable[Hashable]) -> list[list[int]]:
    """The numbers of each speaker's utterances. One whose speaker is None stands alone."""
    groups: dict[Hashable, list[int]] = {}
    for number, speaker in enumerate(speakers):
        groups.setdefault(object() if speaker is None else speaker, []).append(number)
    return list(groups.values())


def each_speaker(
    work: Callable[[list[Item]], list[Result]],
    items: Sequence[Item],
    speakers: Iterable[Hashable],
    jobs: int | None,
) -> list[Result]:
    """`work` on each speaker's items together, with the results in the order of the items."""
    groups, results = by_speaker(speakers), dict[int, Result]()
    found = each(work, [[items[number] for number in group] for group in groups], jobs)
    for group, own in zip(groups, found, strict=True):
        results.update(zip(group, own, strict=True))
    return [results[number] for number in range(len(items))]


def adapted(model: HMM, utterances: Sequence[tuple[Floats, UnitPath | None]]) -> list[Floats]:
    """One speaker's frames, mapped so that they fit the model better along their paths."""
    known = [(frames, path) for frames, path in utterances if path]
    if sum(len(frames) for frames, _ in known) < LEAST_ADAPTED:
        return [frames for frames, _ in utterances]
    gaussians = np.concatenate([aligned_gaussians(model, *pair) for pair in known])
    stacked = np.concatenate([frames for frames, _ in known])
    matrix = speaker_map(model, stacked, gaussians, _PRIOR_FRAMES).astype(np.float32)
    return [frames @ matrix[:-1] + matrix[-1] for frames, _ in utterances]
