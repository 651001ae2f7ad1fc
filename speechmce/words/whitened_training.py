"""Training a `WhitenedHMM`: the shared covariance, then maximum likelihood, then MCE."""

from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.config import NonNegative, Positive, Settings
from speechmce.mce import MCE, Descent, Examples, train
from speechmce.models import HMMSettings
from speechmce.sequences import Sequences
from speechmce.training.lda import class_covariances
from speechmce.words.whitened import TOKENS_AT_ONCE, WhitenedHMM, Whitening


class WhitenedSettings(Settings, frozen=True):
    """The HMMs of the encoder's frames.

    states: in each class's HMM.
    background: adds a shared state at both ends, for the silence around a word.
    ridge: is added to the covariance's diagonal, as a share of the diagonal's mean.
    clip_weight: how much more it counts when a whole clip differs from its class's mean than
        when one frame does. Speakers and microphones shift whole clips, and that does not
        average out over the frames.
    """

    states: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 8
    background: bool = True
    ridge: Positive = 0.15
    clip_weight: NonNegative = 10.0
    mce: MCE = MCE()
    descent: Descent = Descent(epochs=3, prune=0.05)


def fit_whitening(
    tokens: Sequences, targets: Ints, words: int, settings: WhitenedSettings
) -> Whitening:
    """Classes from number `words` on are background, whose clips are not meant to be alike."""
    parts, classes = tokens.parts(TOKENS_AT_ONCE), int(targets.max()) + 1
    means: Floats = np.array([token.mean(axis=0) for token in tokens])
    mean = np.average(means, axis=0, weights=tokens.lengths).astype(np.float32)
    centred = (tokens[part].stacked() - mean for part in parts)
    of_frames = sum((rows.T @ rows).astype(float) for rows in centred) / tokens.lengths.sum()
    _, of_clips = class_covariances([(means[targets < words], targets[targets < words])], classes)
    covariance = of_frames + settings.clip_weight * of_clips
    covariance += (settings.ridge * covariance.diagonal().mean() + 1e-9) * np.eye(len(mean))
    matrix = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return Whitening(mean, np.ascontiguousarray(matrix, np.float32))


def train_whitened(
    tokens: Sequences,
    targets: Ints,
    words: int,
    settings: WhitenedSettings,
    *,
    start: WhitenedHMM | None = None,
    seed: int = 0,
) -> WhitenedHMM:
    """With a `start`, only MCE runs. See `fit_whitening` for `words`."""
    whitening = start.whitening if start else fit_whitening(tokens, targets, words, settings)
    examples = Examples(whitening(tokens), targets)
    if start:
        hmm = start.hmm
    else:
        # So much smoothing gives every state the pooled variance.
        shape = HMMSettings(
            settings.states, 1, iterations=2, background=settings.background, smoothing=1e9
        )
        hmm = shape.fit(examples.patterns, targets, seed=seed)
        # The whitening has set each direction's weight, which their own variances would undo.
        level = hmm.log_deviations.mean()
        hmm = replace(
            hmm,
            log_deviations=np.full_like(hmm.log_deviations, level),
            least_deviation=np.full_like(hmm.least_deviation, 0.1 * np.exp(level)),
        )
    hmm, _ = train(hmm, examples, settings.mce, settings.descent, seed=seed)
    return WhitenedHMM(whitening, hmm)
