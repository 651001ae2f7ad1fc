"""Mean and variance normalisation: over the training set, a token, a speaker or the past."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.features.front_end import FrontEnd
from speechmce.frame_file import stack_blocks
from speechmce.io.model_fields import checked
from speechmce.kernels.frames import group_moments, standardise, standardise_causally
from speechmce.sequences import Sequences, Tokens

_LEAST_VARIANCE = 1e-6
_PRIOR_SECONDS = 0.5  # How much speech the training set's moments count for.
_CAUSAL_MEMORY_SECONDS = 3.0
_TOKENS_AT_ONCE = 256


class Moments(NamedTuple):
    """The mean and variance of each dimension."""

    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, tokens: Sequences) -> "Moments":
        means, variances = _group_moments(tokens, np.zeros(len(tokens), np.int64), None, 0)
        return cls(means[0], variances[0])

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Moments":
        """From a model file."""
        rows = checked(arrays, "moments", Floats)
        if not (rows.ndim == 2 and np.isfinite(rows).all() and (rows[1] > 0).all()):
            raise ValueError("its moments are not means and variances")
        return cls(*rows)

    @classmethod
    def of_sums(cls, sums: Floats) -> "Moments":
        """From what `moment_sums` gives, added up."""
        mean = sums[1] / sums[0]
        return cls(mean, np.maximum(sums[2] / sums[0] - mean**2, _LEAST_VARIANCE))

    def as_sums(self, frames: float) -> Floats:
        """What `moment_sums` would give for so many frames."""
        return frames * np.stack([np.ones_like(self.mean), self.mean, self.variance + self.mean**2])


def moment_sums(frames: Floats) -> Floats:
    """The sums of 1, x and x², as (3, dimensions)."""
    zero = np.zeros(1, np.int64)
    return group_moments(frames, zero, zero + len(frames), zero)[:, 0]


def _group_moments(
    tokens: Sequences, groups: Ints, prior: Moments | None, prior_frames: float
) -> tuple[Floats, Floats]:
    sums = group_moments(tokens.frames, tokens.starts, tokens.lengths, groups)
    if prior is not None:
        sums += prior.as_sums(prior_frames)[:, None]
    return Moments.of_sums(sums)


def causal_blocks(
    blocks: Iterable[Floats], front_end: FrontEnd, prior: Moments | None = None
) -> Iterator[Floats]:
    """Normalise the successive blocks of one recording by their past."""
    frame_rate = 1000 / front_end.shift_ms
    memory, seen = (
        _CAUSAL_MEMORY_SECONDS * frame_rate,
        _PRIOR_SECONDS * frame_rate if prior else 0.0,
    )
    running = None
    for block in blocks:
        if running is None:
            running = np.array(prior) if prior else np.zeros((2, block.shape[1]))
        centred, deviations = standardise_causally(
            block, running[0], running[1], seen, memory, _LEAST_VARIANCE
        )
        seen += len(block)
        if front_end.normalise_variance:
            yield centred / deviations
        else:
            yield centred / np.sqrt(prior.variance, dtype=np.float32) if prior else centred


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
    if prior is not None and {len(moment) for moment in prior} != {tokens.dimensions}:
        raise SpeechMCEError(
            f"The features have {tokens.dimensions} dimensions and the moments have "
            f"{len(prior.mean)}. Use the front end that they were measured with."
        )
    if mode == "none":
        return tokens
    if mode == "causal":
        return Sequences.of(next(causal_blocks([token], front_end, prior)) for token in tokens)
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
    scales = 1 / np.sqrt(variances)
    blocks = (
        standardise(tokens.frames, tokens.starts[at], tokens.lengths[at], groups[at], means, scales)
        for at in tokens.parts(_TOKENS_AT_ONCE)
    )
    frames = stack_blocks(blocks) if len(tokens) > _TOKENS_AT_ONCE else next(blocks)
    return Sequences.from_stack(frames, tokens.lengths)
