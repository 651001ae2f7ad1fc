"""What the encoder adds to a recogniser: a second set of scores, and a confidence in the answer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.features.extractor import Extractor
from speechmce.io.codec import decode_front_end, encode_front_end, from_arrays, to_arrays
from speechmce.models.checks import require
from speechmce.models.hmm import HMM
from speechmce.words.whitened import WhitenedHMM, Whitening


def top_margins(scores: Floats) -> Floats:
    """By how much the best class beats the next, with the classes along the last axis."""
    return np.ptp(np.sort(scores)[..., -2:], axis=-1)


def best_and_margins(weights: Floats, cepstral: Floats, encoded: Floats) -> tuple[Ints, Floats]:
    """Each token's best label, and its margins over the background and over the next label.

    cepstral: scores, as (tokens, labels).
    encoded: scores, with further columns for the background's classes.
    """
    words, background = np.split(encoded, [cepstral.shape[1]], axis=1)
    combined = weights[0] * cepstral + weights[1] * words
    best = combined.argmax(axis=1)
    over_background = words[np.arange(len(best)), best] - background.max(axis=1)
    return best, np.column_stack([over_background, top_margins(combined)])


@dataclass(frozen=True, eq=False)
class Decision:
    """From the two systems' scores to a label and the probability that it is right.

    weights: of the cepstra's scores and of the encoder's.
    slopes, offset: of the logistic function of the two margins that `best_and_margins` gives.
    threshold: the confidence below which a clip is rejected. It is 0 if none could be set.
    """

    weights: Floats
    slopes: Floats
    offset: float
    threshold: float

    def validated(self) -> Self:
        require("combination", {
            "it needs two weights and two slopes": self.weights.shape == self.slopes.shape == (2,),
            "it must be finite": np.isfinite(self.weights + self.slopes + self.offset).all(),
            "its threshold must be a probability": 0 <= self.threshold <= 1,
        })  # fmt: skip
        return self

    def __call__(self, cepstral: Floats, encoded: Floats) -> tuple[Ints, Floats]:
        best, margins = best_and_margins(self.weights, cepstral, encoded)
        return best, 0.5 + 0.5 * np.tanh(0.5 * (margins @ self.slopes + self.offset))


@dataclass(frozen=True, eq=False)
class Combination:
    """The encoder, its HMMs of the labels and then of the background, and the decision."""

    front_end: Extractor
    model: WhitenedHMM
    decision: Decision

    def __post_init__(self) -> None:
        sizes = {self.model.hmm.dimensions, len(self.model.whitening.mean)}
        require("combination", {"it must fit its encoder": sizes == {self.front_end.dimensions}})

    def encode(self) -> tuple[dict[str, Any], Arrays]:
        settings, arrays = encode_front_end(self.front_end, "encoder/")
        arrays |= to_arrays(self.model.whitening, "whitening/")
        arrays |= to_arrays(self.model.hmm, "encoder_hmm/") | to_arrays(self.decision, "decision/")
        return settings, arrays

    @classmethod
    def decode(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        whitening = from_arrays(Whitening, arrays, "whitening/")
        return cls(
            decode_front_end(settings, arrays, "encoder/"),
            WhitenedHMM(whitening, from_arrays(HMM, arrays, "encoder_hmm/")),
            from_arrays(Decision, arrays, "decision/"),
        )
