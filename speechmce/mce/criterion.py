"""The MCE criterion: a sigmoid of the misclassification measure, which counts errors smoothly."""

import math
from dataclasses import dataclass

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.config import Exponent, NonNegative, Positive, Settings
from speechmce.mce.measures import Measure, misclassification
from speechmce.mce.protocols import Loss


def sigmoid_loss(
    measures: Floats, slope: Floats | float, margin: Floats | float
) -> tuple[Floats, Floats]:
    """Eq. 17 and 18, shifted so that a narrow win still costs, and the derivative."""
    losses = 0.5 + 0.5 * np.tanh(0.5 * slope * (measures + margin))  # tanh cannot overflow.
    return losses, slope * losses * (1 - losses)


class MCE(Settings, frozen=True):
    """The criterion's shape. One unit is the median |d| before training, so it suits any model.

    measure: "exponential" or "power"; see `misclassification`.
    eta: η, how sharply the best competitor outweighs the rest.
    slope: the sigmoid's β.
    margin: a pattern that is right by this much still costs one half.
    """

    measure: Measure = "exponential"
    eta: Exponent = 4.0
    slope: Positive = 3.0
    margin: NonNegative = 0.25

    def scaled_to(self, scores: Floats, targets: Ints) -> "MCELoss":
        sizes = np.abs(misclassification(scores, targets, math.inf)[0])
        return MCELoss(self, float(np.median(sizes) or sizes.mean() or 1))


@dataclass(frozen=True)
class MCELoss(Loss):
    """`MCE` for scores whose typical margin is `unit`."""

    shape: MCE
    unit: float

    def _measure(self, scores: Floats, targets: Ints) -> tuple[Floats, Floats]:
        return misclassification(scores / self.unit, targets, self.shape.eta, self.shape.measure)

    def measure(self, scores: Floats, targets: Ints) -> Floats:
        return self._measure(scores, targets)[0]

    def __call__(self, scores: Floats, targets: Ints) -> tuple[Floats, Floats]:
        measures, by_score = self._measure(scores, targets)
        losses, by_measure = sigmoid_loss(measures, self.shape.slope, self.shape.margin)
        return losses, by_score * (by_measure / self.unit)[:, None]
