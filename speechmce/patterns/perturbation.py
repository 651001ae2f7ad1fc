"""Harder copies of training patterns, made afresh for each batch, so that margins grow wide."""

import numpy as np

from speechmce.arrays import Floats
from speechmce.config import NonNegative, Settings, Share
from speechmce.mce import Examples
from speechmce.mce.measures import misclassification
from speechmce.models.network import Network
from speechmce.models.protocols import Model

_NOISE_ROWS = 8192  # Drawing every batch's noise anew would cost more than training on it.
_PUSH_ETA = 2.0  # A push towards several close competitors beats one towards the closest.


class Hardening(Settings, frozen=True):
    """Data augmentation: how each training pattern is moved.

    noise: white noise, in standard deviations of the scaled patterns.
    jitter: this share of another pattern's offset from its own class's mean.
    push: a network's patterns take an adversarial step, of this share of the median
        distance to a decision boundary, or of their own distance if that is less.
    """

    noise: NonNegative = 0.0
    jitter: NonNegative = 0.0
    push: Share = 0.0


def _push(network: Network, batch: Examples, share: float) -> Floats:
    scores, gradient = network.differentiate_inputs(batch.patterns)
    slopes = gradient(misclassification(scores, batch.targets, _PUSH_ETA)[1])
    # The boundary is the best competitor's. Among scores as close together as squared error
    # makes them, a soft measure would put it far beyond, and push patterns into other classes.
    measures = misclassification(scores, batch.targets, np.inf)[0]
    steepness = np.maximum(np.sqrt(np.vecdot(slopes, slopes)), 1e-12)
    distances = -measures / steepness
    # Where classes overlap, patterns that crossed the boundary would drag it along.
    steps = np.minimum(share * max(0.0, float(np.median(distances))), np.abs(distances))
    return slopes * (steps / steepness)[:, None]


class Perturber:
    """The trainer's `perturb`, for patterns like those of `data`."""

    def __init__(self, hardening: Hardening, data: Examples, seed: int) -> None:
        self._share, self._random = hardening.push, np.random.default_rng(seed)
        self._noise: Floats | None = None
        if hardening.noise or hardening.jitter:
            patterns, targets = data.patterns, data.targets
            means = np.array([patterns[targets == k].mean(0) for k in range(targets.max() + 1)])
            rows = self._random.integers(len(data), size=min(_NOISE_ROWS, 16 * len(data)))
            offsets = patterns[rows] - means[targets[rows]]
            white = self._random.standard_normal(offsets.shape, np.float32)
            self._noise = hardening.noise * white + hardening.jitter * offsets

    def __call__(self, model: Model, batch: Examples) -> Examples:
        if self._noise is not None:
            rows = self._random.integers(len(self._noise), size=len(batch))
            batch = Examples(batch.patterns + self._noise[rows], batch.targets)
        if self._share and isinstance(model, Network):
            batch = Examples(batch.patterns + _push(model, batch, self._share), batch.targets)
        return batch
