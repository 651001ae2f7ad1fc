"""From scores to probabilities that mean what they say. The order of the classes is kept."""

from typing import NamedTuple, Self

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.mce.measures import soft_maximum

# Gaps between distances have long tails, which a power below one draws in.
_POWERS = 1.0, 0.8, 0.6
_NEWTON_STEPS = 30
_MOST_ROWS = 2048


def _gaps(scores: Floats) -> Floats:
    return scores.max(axis=1, keepdims=True) - scores.astype(np.float64)


def _fit_sharpness(gaps: Floats, targets: Ints) -> tuple[float, float]:
    """The least cross-entropy of softmax(-sharpness · gaps), and that sharpness."""
    # One imagined error, as in Platt's method, keeps a flawless sample from claiming certainty.
    doubt = 1 / (len(gaps) + 2)
    wanted = (1 - doubt) * gaps[np.arange(len(gaps)), targets].mean() + doubt * gaps.mean()
    if wanted == 0:
        return float(np.log(gaps.shape[1])), 1.0
    sharpness = 1 / gaps.mean()
    for _ in range(_NEWTON_STEPS):
        log_totals, shares = soft_maximum(-sharpness * gaps, 1, 1.0)
        cost, means = sharpness * wanted + log_totals.mean(), np.vecdot(shares, gaps)
        curvature = np.mean(np.vecdot(shares, gaps**2) - means**2)
        change = (means.mean() - wanted) / max(curvature, 1e-300)
        sharpness += np.clip(change, -sharpness / 2, 4 * sharpness)
        if abs(change) < 1e-2 * sharpness:
            break
    return float(cost), float(sharpness)


class Calibration(NamedTuple):
    """p ∝ exp(-sharpness · gap^power), where a class's gap is how far it trails the best."""

    sharpness: float
    power: float

    @classmethod
    def fit(cls, scores: Floats, targets: Ints) -> Self:
        """Maximum likelihood. The scores should be of patterns that the model has not seen."""
        every = -(-len(scores) // _MOST_ROWS)
        gaps, targets = _gaps(scores[::every]), targets[::every]
        fits = [(*_fit_sharpness(gaps**power, targets), power) for power in _POWERS]
        return cls(*min(fits)[1:])

    @staticmethod
    def least_cost(scores: Floats, targets: Ints) -> float:
        """The cross-entropy of the scores at their best sharpness, which compares models."""
        return _fit_sharpness(_gaps(scores) ** _POWERS[1], targets)[0]

    @staticmethod
    def nat(scores: Floats, targets: Ints) -> float:
        """The difference in these scores that is worth one nat of calibrated log odds."""
        return 1 / _fit_sharpness(_gaps(scores), targets)[1]

    def __call__(self, scores: Floats) -> Floats:
        return soft_maximum(-self.sharpness * _gaps(scores) ** self.power, 1, 1.0)[1]
