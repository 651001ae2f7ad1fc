"""Feed-forward networks (section 4.1). With no hidden layer, one is a linear classifier."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Literal, Self, TypeAlias

import msgspec
import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.mce.protocols import Discriminant, Gradient
from speechmce.models.checks import class_count, in_blocks, patterns_of, require
from speechmce.models.protocols import ModelSettings

Activation: TypeAlias = Literal["relu", "tanh"]


class NetworkSettings(ModelSettings, frozen=True):
    """hidden: the units in each hidden layer. activation: their squashing function."""

    hidden: tuple[Annotated[int, msgspec.Meta(ge=1, le=10_000)], ...] = (128,)
    activation: Activation = "relu"

    def fit(self, patterns: Floats, targets: Ints, *, seed: int = 0) -> "Network":
        return fit_network(patterns, targets, self, seed=seed)


def _weight_count(sizes: Ints) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes.tolist()))


@lru_cache(maxsize=8)
def _rates(*sizes: int) -> Floats:
    """A unit of many inputs feels a step in each, so those steps are shorter."""
    inputs = np.array(sizes[:-1]) + 1
    return np.repeat(1 / inputs, inputs * sizes[1:]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Network(Discriminant):
    """Its scores are the output potentials y of eq. 29, before any squashing.

    sizes: the units in each layer, from input to output.
    weights: each layer's (inputs + 1, outputs) matrix, end to end. The last row is the bias.
    """

    sizes: Ints
    weights: Floats
    activation: Activation = "relu"

    def validated(self) -> Self:
        """Check a model that was not built here."""
        require("network", {
            "its weights must fill its layers": self.sizes.ndim == 1 and len(self.sizes) > 1
            and self.sizes.min() > 0 and self.weights.shape == (_weight_count(self.sizes),),
            "its values must be finite": np.isfinite(self.weights).all(),
            "its activation must be relu or tanh": self.activation in ("relu", "tanh"),
        })  # fmt: skip
        return self

    @property
    def classes(self) -> int:
        return int(self.sizes[-1])

    @property
    def dimensions(self) -> int:
        return int(self.sizes[0])

    def layers(self, values: Floats) -> list[Floats]:
        """Views of an array that is laid out as `weights` is."""
        views, start = [], 0
        for inputs, outputs in pairwise(self.sizes.tolist()):
            views.append(values[start : start + (inputs + 1) * outputs].reshape(-1, outputs))
            start += views[-1].size
        return views

    def _forward(self, patterns: Floats) -> list[Floats]:
        """The input of each layer, and then the output potentials."""
        signals = [patterns.astype(self.weights.dtype, copy=False)]
        for depth, layer in enumerate(self.layers(self.weights)):
            if depth and self.activation == "relu":
                np.maximum(signals[-1], 0, out=signals[-1])
            elif depth:
                np.tanh(signals[-1], out=signals[-1])
            signals.append(signals[-1] @ layer[:-1])
            signals[-1] += layer[-1]
        return signals

    def scores(self, patterns: Floats) -> Floats:
        patterns, width = patterns_of(patterns, self.dimensions), int(self.sizes.max())
        return in_blocks(lambda block: self._forward(block)[-1], patterns, width)

    def _backward(self, signals: list[Floats], weights: Floats) -> list[Floats]:
        """The gradient by each layer's potentials (eq. 32)."""
        deltas = [weights.astype(self.weights.dtype)]
        for layer, inputs in zip(self.layers(self.weights)[:0:-1], signals[-2:0:-1], strict=True):
            deltas.append(deltas[-1] @ layer[:-1].T)
            deltas[-1] *= inputs > 0 if self.activation == "relu" else 1 - inputs**2
        return deltas[::-1]

    def differentiate(self, patterns: Floats) -> tuple[Floats, Gradient]:
        signals = self._forward(patterns_of(patterns, self.dimensions))

        def gradient(weights: Floats) -> Arrays:
            slopes, deltas = np.empty_like(self.weights), self._backward(signals, weights)
            for by_layer, inputs, delta in zip(self.layers(slopes), signals, deltas, strict=False):
                np.matmul(inputs.T, delta, out=by_layer[:-1])
                delta.sum(axis=0, out=by_layer[-1])
            return {"weights": slopes}

        return signals[-1], gradient

    def differentiate_inputs(self, patterns: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Like `differentiate`, but the gradient is by the patterns."""
        signals = self._forward(patterns_of(patterns, self.dimensions))
        first = self.layers(self.weights)[0][:-1]
        return signals[-1], lambda weights: self._backward(signals, weights)[0] @ first.T

    def learning_matrix(self) -> dict[str, Floats | float]:
        return {"weights": _rates(*self.sizes.tolist())}


def fit_network(
    patterns: Floats, targets: Ints, settings: NetworkSettings | None = None, *, seed: int = 0
) -> Network:
    """Build an untrained network, whose random weights suit patterns of about unit variance.

    Args:
        patterns: The training set, as (patterns, dimensions).
        targets: Each pattern's class, numbered from 0, as (patterns,).
        settings: The hidden layers.
        seed: For the weights.

    Example:
        >>> fit_network(np.zeros((2, 5)), [0, 1], NetworkSettings(hidden=(8,))).sizes.tolist()
        [5, 8, 2]
    """
    settings, random = settings or NetworkSettings(), np.random.default_rng(seed)
    classes = class_count(np.asarray(targets), len(patterns))
    sizes = np.array([np.shape(patterns)[1], *settings.hidden, classes])
    network = Network(sizes, random.standard_normal(_weight_count(sizes), np.float32))
    for layer in network.layers(network.weights):
        layer *= len(layer) ** -0.5
    layer[-1] = 0  # No class is favoured before any data is seen.
    return replace(network, activation=settings.activation)
