"""Phonemes as a network's outputs: a frame scores the log posterior of each part of each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self, TypeAlias

import numpy as np
from msgspec import Meta

from speechmce import mce
from speechmce.arrays import Arrays, Floats, Ints
from speechmce.config import Count, Positive, Settings
from speechmce.mce.conventional import CrossEntropy
from speechmce.mce.measures import soft_maximum
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import in_blocks, require
from speechmce.models.network import Network, NetworkSettings, fit_network
from speechmce.spotting.marked import UNMARKED, MarkedSpeech
from speechmce.spotting.standardising import standardised, standardiser_rule

_SAMPLE_FRAMES, _LEAST_SAMPLES = 40_000, 8  # Windows are made a sample at a time.
_MOST_UNITS = 100

Layers: TypeAlias = Annotated[tuple[Annotated[int, Meta(ge=1, le=10_000)], ...], Meta(min_length=1)]


class PosteriorSettings(Settings, frozen=True):
    """The network, and its start by cross-entropy on frames, before MSPE.

    hidden: the units in each hidden layer.
    epochs, step: see `Descent`.
    """

    hidden: Layers = (256, 256)
    epochs: Count = 4
    step: Positive = 0.05


class _LogSoftmax(Network):
    """A network whose scores are log posteriors."""

    def scores(self, patterns: Floats) -> Floats:
        return in_blocks(lambda block: self.differentiate(block)[0], patterns, self.classes)

    def differentiate(self, patterns: Floats) -> tuple[Floats, Gradient]:
        potentials, backward = super().differentiate(patterns)
        log_totals, shares = soft_maximum(potentials, 1, 1.0)

        def gradient(weights: Floats) -> Arrays:
            return backward(weights - shares * weights.sum(axis=1, keepdims=True))

        return potentials - log_totals[:, None], gradient


class _LogLoss(CrossEntropy):
    """Of log posteriors. The trainer skips small weights, which a softmax's rivals would be."""

    def __call__(self, scores: Floats, targets: Ints) -> tuple[Floats, Floats]:
        own, weights = (np.arange(len(scores)), targets), np.zeros_like(scores)
        weights[own] = -1
        return -scores[own], weights


@dataclass(frozen=True, eq=False)
class Posteriors:
    """The first `states` outputs are the states. The others stand for all other sound.

    standardiser: the mean of each of a frame's values, and its scale.
    sizes, weights: see `Network`.
    """

    standardiser: Floats
    sizes: Ints
    weights: Floats
    states: int

    def validated(self) -> Self:
        require("phoneme network", {
            "its states must be among its outputs":
            0 < self.states <= self._network.validated().classes,
            **standardiser_rule(self.standardiser, self.dimensions),
        })  # fmt: skip
        return self

    @cached_property
    def _network(self) -> Network:
        return _LogSoftmax(self.sizes, self.weights)

    @property
    def dimensions(self) -> int:
        return self._network.dimensions

    def scores(self, frames: Floats) -> Floats:
        return self.differentiate(frames, slice(0, self.states))[0]

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        scores, backward = self._network.differentiate(standardised(frames, self.standardiser))

        def gradient(weights: Floats) -> Arrays:
            by_output = np.zeros_like(scores)
            by_output[:, states] = weights.T
            return backward(by_output)

        return scores.T[states], gradient

    def parameters(self) -> Arrays:
        return {"weights": self.weights}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(self, weights=parameters["weights"].astype(np.float32, copy=False))

    def learning_matrix(self) -> dict[str, Floats | float]:
        return self._network.learning_matrix()


def fit_frame_classifier(
    examples: Callable[[Ints], mce.Examples],
    shape: tuple[int, ...],
    classes: int,
    settings: PosteriorSettings,
    seed: int,
) -> Network:
    """By cross-entropy. `examples` gives any rows of a matrix of frames that has this `shape`."""
    count, dimensions = shape
    layers, random = NetworkSettings(settings.hidden), np.random.default_rng(seed)
    start = fit_network(np.zeros((classes, dimensions)), np.arange(classes), layers, seed=seed)
    network = _LogSoftmax(start.sizes, start.weights)
    shuffles = -(-count // _SAMPLE_FRAMES)
    epochs = max(settings.epochs, _LEAST_SAMPLES // shuffles)
    orders = (random.permutation(count) for _ in range(epochs))
    for done, rows in enumerate(rows for own in orders for rows in np.array_split(own, shuffles)):
        step = settings.step * (1 - done / (epochs * shuffles))
        descent = mce.Descent(epochs=1, batch=256, step=step, schedule="constant", adaptive=True)
        network, _ = mce.train(network, examples(rows), _LogLoss(), descent, seed=seed + done)
    return network


def fit_posteriors(
    speech: MarkedSpeech, parts: int, settings: PosteriorSettings, seed: int
) -> Posteriors:
    """Phonemes that are not to be spotted get outputs too, which teaches the network more."""
    states, other = speech.states(parts), min(speech.units.max() + 1, _MOST_UNITS) * parts
    states[(states == UNMARKED) | (states > other)] = other
    standardiser = speech.standardiser()

    def examples(rows: Ints) -> mce.Examples:
        return mce.Examples(standardised(speech.windows(rows), standardiser), states[rows])

    shape = len(states), standardiser.shape[1]
    network = fit_frame_classifier(examples, shape, other + 1, settings, seed)
    return Posteriors(standardiser, network.sizes, network.weights, speech.keywords * parts)
