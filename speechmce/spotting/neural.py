"""Keyword HMMs whose states are scored by a small network, against all other sound."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from speechmce import mce
from speechmce.arrays import Arrays, Floats, Ints
from speechmce.config import Count, NonNegative
from speechmce.kernels.frame_scores import best_products, plain_panels, rectified_products
from speechmce.mce.protocols import Gradient
from speechmce.models.checks import require
from speechmce.models.network import Network
from speechmce.sequences import Sequences
from speechmce.spotting.hmm import KeywordHMMSettings, fit_keyword_hmms
from speechmce.spotting.keywords import UNWANTED, Keywords
from speechmce.spotting.posteriors import Layers, PosteriorSettings, fit_frame_classifier
from speechmce.spotting.projection import with_spare_tile
from speechmce.spotting.standardising import standardised, standardiser_rule

_ALIGNER_SPEECH = 20_000  # Frames.


class NeuralSettings(PosteriorSettings, frozen=True):
    """The network, which first learns each frame's state by cross-entropy.

    chain: the Gaussian HMMs that give those states, and their stays.
    jitter: noise on the network's inputs in that training, as a share of their deviations.
    """

    hidden: Layers = (128, 96)
    epochs: Count = 3
    chain: KeywordHMMSettings = KeywordHMMSettings(gaussians=1, background=8)
    jitter: NonNegative = 0.3


@dataclass(frozen=True, eq=False)
class NeuralStates:
    """A state scores the log of a frame's likelihood ratio, as in a hybrid HMM.

    standardiser: the mean of each of a frame's values, and its scale.
    sizes, weights: the hidden layers, as a `Network`.
    heads: for each state, its weights on the last hidden layer, and a bias.
    """

    standardiser: Floats
    sizes: Ints
    weights: Floats
    heads: Floats

    def validated(self) -> Self:
        require("keyword network", {
            "each state needs finite weights": np.isfinite(self.heads).all()
            and self.heads.shape[1:] == (self._hidden.validated().classes + 1,),
            **standardiser_rule(self.standardiser, self.dimensions),
        })  # fmt: skip
        return self

    @cached_property
    def _hidden(self) -> Network:
        return Network(self.sizes, self.weights)

    @property
    def states(self) -> int:
        return len(self.heads)

    @property
    def dimensions(self) -> int:
        return self._hidden.dimensions

    @cached_property
    def _packed(self) -> list[Floats]:
        layers = [layer.T for layer in self._hidden.layers(self.weights)]
        return [with_spare_tile(rows) for rows in (*layers, self.heads[None])]

    def scores(self, frames: Floats) -> Floats:
        # Unlike a matrix product's, a kernel's rounding does not depend on the count of frames.
        panels = plain_panels(standardised(frames, self.standardiser))
        for rows, width in zip(self._packed, self.sizes[1:].tolist(), strict=False):
            panels = rectified_products(panels, rows, width)
        return best_products(panels, self._packed[-1], 0, self.states, UNWANTED)

    def differentiate(self, frames: Floats, states: slice) -> tuple[Floats, Gradient]:
        potentials, backward = self._hidden.differentiate(standardised(frames, self.standardiser))
        units, heads = np.maximum(potentials, 0), self.heads[states]

        def gradient(weights: Floats) -> Arrays:
            by_head = np.zeros_like(self.heads)
            by_head[states] = np.column_stack([weights @ units, weights.sum(axis=1)])
            return backward((weights.T @ heads[:, :-1]) * (units > 0)) | {"heads": by_head}

        return heads[:, :-1] @ units.T + heads[:, -1:], gradient

    def parameters(self) -> Arrays:
        return {"weights": self.weights, "heads": self.heads}

    def with_parameters(self, parameters: Arrays) -> Self:
        weights, heads = (parameters[name].astype(self.heads.dtype) for name in self.parameters())
        return replace(self, weights=weights, heads=heads)

    def learning_matrix(self) -> dict[str, Floats | float]:
        return self._hidden.learning_matrix() | {"heads": 1 / self.heads.shape[1]}


def fit_neural_keywords(
    words: Sequence[Sequences], speech: Floats, settings: NeuralSettings, seed: int
) -> Keywords:
    """From the tokens of each keyword and from frames of other sound, in a random order."""
    chains = fit_keyword_hmms(words, speech[:_ALIGNER_SPEECH], settings.chain, seed)
    other, aligned = chains.scorer.states, [chains.align(own, k) for k, own in enumerate(words)]
    frames = np.concatenate([*(own for own, _ in aligned), speech])
    states = np.concatenate([*(own for _, own in aligned), np.full(len(speech), other)])
    standardiser = np.stack([speech.mean(axis=0), 1 / (speech.std(axis=0) + 1e-3)])
    frames -= standardiser[0]
    frames *= standardiser[1]
    random = np.random.default_rng(seed)

    def examples(rows: Ints) -> mce.Examples:
        jitter = random.standard_normal((len(rows), frames.shape[1]), np.float32)
        return mce.Examples(frames[rows] + settings.jitter * jitter, states[rows])

    network = fit_frame_classifier(examples, frames.shape, other + 1, settings, seed)
    last = network.layers(network.weights)[-1]
    # By Bayes' rule, the log odds against other sound, less the prior's, are the wanted ratio.
    heads = (last[:, :other] - last[:, other:]).T.copy()
    heads[:, -1] -= np.log((np.bincount(states)[:other] + 1) / len(speech))
    scorer = NeuralStates(standardiser, network.sizes[:-1], network.weights[: -last.size], heads)
    return replace(chains, scorer=scorer)
