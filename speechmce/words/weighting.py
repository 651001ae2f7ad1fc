"""Weights for adding up several systems' scores, trained by MCE."""

from dataclasses import dataclass

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.mce import MCE, Descent, Examples, train
from speechmce.mce.protocols import Gradient
from speechmce.models.hmm import log_softmax, through_softmax
from speechmce.words.combination import top_margins

# So few parameters can afford a loss that is close to the true count of errors.
_CRITERION = MCE(eta=12, slope=6, margin=0.1)
# The slight pull towards equal weights keeps a system that these few clips happen not to need.
_DESCENT = Descent(epochs=60, batch=0, step=0.15, adaptive=True, pull=0.003)


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """A discriminant of patterns that are scores, as (tokens, systems, classes).

    Its weights add up to 1, or MCE would only make them all large.
    """

    log_weights: Floats

    def scores(self, patterns: Floats) -> Floats:
        return np.exp(self.log_weights) @ patterns

    def differentiate(self, patterns: Floats) -> tuple[Floats, Gradient]:
        def gradient(weights: Floats) -> Arrays:
            slopes = np.einsum("nsk,nk->s", patterns, weights) * np.exp(self.log_weights)
            return {"log_weights": through_softmax(slopes, self.log_weights)}

        return self.scores(patterns), gradient

    def parameters(self) -> Arrays:
        return {"log_weights": self.log_weights}

    def with_parameters(self, parameters: Arrays) -> "WeightedSum":
        return WeightedSum(log_softmax(parameters["log_weights"]))

    def learning_matrix(self) -> dict[str, Floats | float]:
        return {"log_weights": 1.0}


def median_margins(scores: Floats) -> Floats:
    """Each system's median margin of its best class over the next, which is its unit."""
    return np.maximum(np.median(top_margins(scores), axis=0), 1e-6)


def fit_weights(scores: Floats, targets: Ints) -> Floats:
    """A weight for each system, from the scores of tokens that none of them was trained on.

    scores: (tokens, systems, classes).

    >>> random, targets = np.random.default_rng(0), np.arange(300) % 3
    >>> good, bad = 4 * np.eye(3)[targets] + random.normal(size=(300, 3)), random.random((300, 3))
    >>> scores = np.stack([good, bad], axis=1)
    >>> (fit_weights(scores, targets) * median_margins(scores)).round().tolist()
    [1.0, 0.0]
    """
    units = median_margins(scores)
    patterns = (scores - scores.max(axis=2, keepdims=True)) / units[:, None]
    equal = WeightedSum(log_softmax(np.zeros(len(units))))
    trained, _ = train(equal, Examples(patterns, targets), _CRITERION, _DESCENT)
    return np.exp(trained.log_weights) / units
