"""The criteria that the review sets against MCE. Each takes scores in their own units."""

import math
from dataclasses import dataclass

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.mce.measures import misclassification, soft_maximum
from speechmce.mce.protocols import Loss

_REACH = 1.25


def _one_hot(scores: Floats, targets: Ints) -> Floats:
    return (np.arange(scores.shape[1]) == targets[:, None]).astype(scores.dtype)


@dataclass(frozen=True)
class SquaredError(Loss):
    """Eq. 30, with desired outputs of ±1.

    `squashed` first passes the scores through a tanh that reaches a little beyond ±1. Otherwise
    the many negative examples drive each output so far down that its slope vanishes.
    """

    squashed: bool = True

    def __call__(self, scores: Floats, targets: Ints) -> tuple[Floats, Floats]:
        outputs = _REACH * np.tanh(scores) if self.squashed else scores
        slopes = _REACH - outputs**2 / _REACH if self.squashed else 1
        misses = outputs + 1 - 2 * _one_hot(scores, targets)
        return np.vecdot(misses, misses), 2 * misses * slopes


class CrossEntropy(Loss):
    """The negated log of the true class's share in a softmax of the scores."""

    def __call__(self, scores: Floats, targets: Ints) -> tuple[Floats, Floats]:
        log_totals, shares = soft_maximum(scores, 1, 1.0)
        own = scores[np.arange(len(scores)), targets]
        return log_totals - own, shares - _one_hot(scores, targets)


class Perceptron(Loss):
    """max(d, 0), whose descent is the perceptron rule: only an error moves the weights."""

    def __call__(self, scores: Floats, targets: Ints) -> tuple[Floats, Floats]:
        measures, slopes = misclassification(scores, targets, math.inf)
        return np.maximum(measures, 0), slopes * (measures >= 0)[:, None]
