"""The Mahalanobis classifier: DMD's baseline, and its start."""

from dataclasses import replace
from typing import Literal

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.config import NonNegative, Share
from speechmce.models.checks import class_count
from speechmce.models.dmd import DMD
from speechmce.models.protocols import ModelSettings
from speechmce.models.rotations import angle_count, angle_rates

_LEAST_EIGENVALUE = 1e-8  # As a share of the mean variance. It only keeps distances finite.
_METRIC_RATE = 0.1  # Metrics overfit sooner than references, so they step more slowly.
# What "auto" may become. The first is used where there is no validation to choose.
POOLINGS, RIDGES = (0.4, 0.1, 0.9), (0.03, 0.001, 0.15)


class DMDSettings(ModelSettings, frozen=True):
    """The metrics that DMD starts from, and how they step.

    shared: one metric for all classes, which is discriminative feature extraction.
    pooling: the share of the pooled covariance in each class's.
    ridge: the share of the mean variance that is added to every direction.
        Either may be "auto", which `fit_table` chooses on validation speakers.
    offsets: adds to each distance its Gaussian's log determinant and prior, and trains that too.
    scaled_steps: each parameter steps in its own units. False is the paper's single step size.
    """

    shared: bool = False
    pooling: Share | Literal["auto"] = "auto"
    ridge: NonNegative | Literal["auto"] = "auto"
    offsets: bool = True
    scaled_steps: bool = True

    def fit(self, patterns: Floats, targets: Ints, *, seed: int = 0) -> DMD:
        return fit_dmd(patterns, targets, self, seed=seed)


MAHALANOBIS = DMDSettings(pooling=0, ridge=0, offsets=False, scaled_steps=False)


def _with_scaled_steps(model: DMD) -> DMD:
    """The inverse of each parameter's Fisher information, so that a step is the same to each."""
    weights = model.axis_weights
    return replace(
        model,
        position_rates=1 / weights**2,
        weight_rates=_METRIC_RATE * weights**2 / 2,
        angle_rates=_METRIC_RATE * angle_rates(weights),
    )


def fit_dmd(
    patterns: Floats, targets: Ints, settings: DMDSettings | None = None, *, seed: int = 0
) -> DMD:
    """Build DMD's start, from the mean and the covariance of each class.

    The covariance's eigenvectors become the axes, and its eigenvalues λ give weights of λ^(-1/2).

    Args:
        patterns: The training set, as (patterns, dimensions).
        targets: Each pattern's class, numbered from 0, as (patterns,).
        settings: How the covariances are regularised.
        seed: Has no effect, since nothing here is random.

    Example:
        >>> patterns = np.array([[0.0, 1], [1, 0], [5, 6], [6, 5]])
        >>> fit_dmd(patterns, [0, 0, 1, 1]).references.round(1).tolist()
        [[0.5, 0.5], [5.5, 5.5]]
    """
    settings, targets = settings or DMDSettings(), np.asarray(targets)
    patterns = np.asarray(patterns, np.float64)
    pooling = POOLINGS[0] if settings.pooling == "auto" else settings.pooling
    ridge = RIDGES[0] if settings.ridge == "auto" else settings.ridge
    members = [patterns[targets == k] for k in range(class_count(targets, len(patterns)))]
    means = np.array([own.mean(axis=0) for own in members])
    covariances = np.array([np.atleast_2d(np.cov(own.T, bias=True)) for own in members])
    priors, size = np.bincount(targets) / len(targets), patterns.shape[1]
    pooled = np.tensordot(priors, covariances, 1)[None]
    blended = pooled if settings.shared else covariances + pooling * (pooled - covariances)
    eigenvalues, bases = np.linalg.eigh(blended)
    variance = float(np.trace(pooled[0]) / size) or 1.0
    eigenvalues = np.maximum(eigenvalues + ridge * variance, _LEAST_EIGENVALUE * variance)
    offsets = np.log(eigenvalues).sum(axis=1) - 2 * np.log(priors)
    model = DMD(
        bases,
        np.zeros((len(bases), angle_count(size))),
        eigenvalues**-0.5,
        (bases.mT @ means[..., None])[..., 0],
        (offsets - offsets.mean()) * settings.offsets,
        offset_rate=float(settings.offsets),
    )
    return _with_scaled_steps(model) if settings.scaled_steps else model
