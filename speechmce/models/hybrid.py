"""The review's hybrid (section 4.1): a perceptron that weighs DTW's distortion sequences."""

import numpy as np

from speechmce.arrays import Floats
from speechmce.models.dtw import DTW
from speechmce.models.network import Network
from speechmce.sequences import Tokens

_STEPS = 12  # Of each class's sequence, whatever its templates' lengths.
_GAIN = 4  # Makes DTW's typical margin about one, as squared error expects.


def hybrid_inputs(templates: DTW, tokens: Tokens) -> Floats:
    """Each token's distortion sequences, end to end, relative to its mean distortion."""
    sequences = templates.distortion_sequences(tokens, _STEPS).reshape(
        -1, templates.classes * _STEPS
    )
    return sequences / np.maximum(sequences.mean(axis=1, keepdims=True), 1e-12) - 1


def summing_perceptron(classes: int) -> Network:
    """It adds up each class's own sequence, and so decides as DTW does."""
    weights = -_GAIN / _STEPS * np.eye(classes, dtype=np.float32).repeat(_STEPS, axis=0)
    return Network(np.array([classes * _STEPS, classes]), np.pad(weights, ((0, 1), (0, 0))).ravel())
