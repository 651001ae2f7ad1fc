"""What a scan gives: detections with their audio, and the best near misses."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.io.outputs.hypotheses import Hypothesis

EXCERPT_MARGIN = 0.25  # Seconds.


class Found(NamedTuple):
    """A detection. If it was asked for, `samples` is its audio from `begins` seconds on."""

    hypothesis: Hypothesis
    samples: Floats | None = None
    rate: int = 0
    begins: float = 0.0


class BestNearMisses:
    """The highest near misses of each label."""

    def __init__(self, labels: Iterable[str], count: int) -> None:
        self._count = count
        self._kept: dict[str, list[Found]] = {label: [] for label in labels}
        self.floors = np.full(len(self._kept), -np.inf if count else np.inf)

    def add(self, found: Found) -> None:
        self._kept[found.hypothesis.label].append(found)
        if len(self._kept[found.hypothesis.label]) >= 2 * self._count:
            self._prune()

    def _prune(self) -> None:
        for number, own in enumerate(self._kept.values()):
            own.sort(key=lambda found: -found.hypothesis.score)
            del own[self._count :]
            if 0 < len(own) == self._count:
                self.floors[number] = own[-1].hypothesis.score

    def ranked(self) -> list[Found]:
        self._prune()
        return [found for own in self._kept.values() for found in own]
