"""Mean and variance normalisation: over the training set, a token, a speaker or the past."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.features.front_end import FrontEnd
from speechmce.kernels.frames import group_moments, standardise, standardise_causally
from speechmce.sequences import Sequences, Tokens

_LEAST_VARIANCE = 1e-6
_PRIOR_SECONDS = 0.5  # How much speech the training set's moments count for.
_CAUSAL_MEMORY_SECONDS = 3.0


class Moments(NamedTuple):
    """The mean and variance of each dimension."""

    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, tokens: Sequences) -> "Moments":
        means, variances = _group_moments(tokens, np.zeros(len(tokens), np.int64), None, 0)
        return cls(means[0], variances[0])


def _group_moments(
    tokens: Sequences, groups: Ints, prior: Moments | None, prior_frames: float
) -> tuple[Floats, Floats]:
    counts, sums, squares = group_moments(tokens.frames, tokens.starts, tokens.lengths, groups)
    if prior is not None:
        counts += prior_frames
        sums += prior_frames * prior.mean
        squares += prior_frames * (prior.variance + prior.mean**2)
    means = sums / counts
    return means, np.maximum(squares / counts - means**2, _LEAST_VARIANCE)


def _causal(token: Floats, front_end: FrontEnd, prior: Moments | None) -> Floats:
    frame_rate = 1000 / front_end.shift_ms
    mean, variance = prior or (np.zeros(token.shape[1]), np.zeros(token.shape[1]))
    centred, deviations = standardise_causally(
        token,
        mean.copy(),
        variance.copy(),
        _PRIOR_SECONDS * frame_rate if prior else 0.0,
        _CAUSAL_MEMORY_SECONDS * frame_rate,
        _LEAST_VARIANCE,
    )
    if front_end.normalise_variance:
        return centred / deviations
    return centred / np.sqrt(prior.variance, dtype=np.float32) if prior else centred


def normalise(
    tokens: Tokens,
    front_end: FrontEnd,
    speakers: Sequence[Hashable] | None = None,
    prior: Moments | None = None,
) -> Sequences:
    """Normalise as `front_end` says.

    `prior` holds the training set's moments. "global" uses them as they are, and "speaker" and
    "causal" start from them, so that a little speech gives a sound estimate. A token whose
    speaker is None is taken to be all that there is of its speaker.
    """
    tokens, mode = Sequences.of(tokens), front_end.normalise
    if mode == "none":
        return tokens
    if mode == "causal":
        return Sequences.of(_causal(token, front_end, prior) for token in tokens)
    if mode == "global":
        groups = np.zeros(len(tokens), np.int64)
        means, variances = (moment[None] for moment in prior or Moments.of(tokens))
    else:
        groups = np.arange(len(tokens))
        if mode == "speaker" and speakers is not None:
            numbers: dict[Hashable, int] = {}
            for n, speaker in zip(range(len(tokens)), speakers, strict=True):
                groups[n] = numbers.setdefault(
                    object() if speaker is None else speaker, len(numbers)
                )
        prior_frames = _PRIOR_SECONDS * 1000 / front_end.shift_ms if mode == "speaker" else 0
        means, variances = _group_moments(tokens, groups, prior, prior_frames)
    if not front_end.normalise_variance:
        variances = np.broadcast_to(prior.variance if prior else 1.0, means.shape)
    frames = standardise(
        tokens.frames, tokens.starts, tokens.lengths, groups, means, 1 / np.sqrt(variances)
    )
    return Sequences.from_stack(frames, tokens.lengths)
