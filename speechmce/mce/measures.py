"""Misclassification measures: d > 0 when the rivals beat the true class (eq. 11 to 15)."""

import math
from typing import Literal, TypeAlias

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError

Measure: TypeAlias = Literal["exponential", "power"]


def soft_maximum(values: Floats, counts: Ints | int, sharpness: float) -> tuple[Floats, Floats]:
    """(1/η) ln mean exp(η v) over the last axis, and its derivatives.

    Entries of -inf are left out, and `counts` says how many remain.
    """
    best = values.max(axis=-1, keepdims=True)
    if sharpness == math.inf:
        winners = values.argmax(axis=-1, keepdims=True)
        return best[..., 0], (np.arange(values.shape[-1]) == winners).astype(float)
    terms = np.exp(sharpness * (values - best))
    totals = terms.sum(axis=-1, keepdims=True)
    return best[..., 0] + np.log(totals[..., 0] / counts) / sharpness, terms / totals


def power_mean(
    values: Floats, absent: np.ndarray, counts: Ints | int, exponent: float
) -> tuple[Floats, Floats]:
    """[mean v^p]^(1/p) of non-negative values over the last axis, and its derivatives.

    It is computed in the log domain, where no power overflows.
    """
    sign = math.copysign(1, exponent)
    values = np.maximum(values, 1e-30)
    logs = np.where(absent, -np.inf, sign * np.log(values))
    log_mean, shares = soft_maximum(logs, counts, abs(exponent))
    mean = np.exp(sign * log_mean)
    return mean, shares * mean[..., None] / values


def count_errors(scores: Floats, targets: Ints) -> int:
    return int(np.count_nonzero(scores.argmax(axis=1) != targets))


def misclassification(
    scores: Floats, targets: Ints, eta: float, form: Measure = "exponential"
) -> tuple[Floats, Floats]:
    """d for each row of `scores`, and its derivatives by the scores.

    "exponential" suits scores of any sign. "power" is eq. 11 for positive scores, and eq. 15,
    with its sign mended, for negated distances.
    """
    rival_count = scores.shape[1] - 1
    true_class = np.arange(scores.shape[1]) == targets[:, None]
    if form == "exponential" or eta == math.inf:
        rivals, slopes = soft_maximum(np.where(true_class, -np.inf, scores), rival_count, eta)
    elif (scores >= 0).all():
        rivals, slopes = power_mean(scores, true_class, rival_count, eta)
    elif (scores <= 0).all():
        distances, slopes = power_mean(-scores, true_class, rival_count, -eta)
        rivals = -distances
    else:
        raise SpeechMCEError(
            'The "power" measure needs scores of one sign, and this model gives both. '
            'Use the "exponential" measure.'
        )
    return rivals - scores[true_class], slopes - true_class
