"""Cepstral mean and variance normalisation (CMVN), over any scope."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.features import vad
from speechmce.features.extractor import Extractor
from speechmce.frame_file import stack_blocks
from speechmce.kernels.frames import group_moments, standardise, standardise_causally
from speechmce.sequences import Sequences, Tokens

PRIOR_MS = 500  # The training set's moments count for this much of a speaker's speech.
_LEAST_VARIANCE = 1e-6
_CAUSAL_MEMORY_MS = 3000
_TOKENS_AT_ONCE = 256


def moment_sums(tokens: Tokens, groups: Ints | None = None) -> Floats:
    """The sums of 1, x and x², as (3, dimensions), or by group as (3, groups, dimensions)."""
    tokens = Sequences.of(tokens)
    numbers = np.zeros(len(tokens), np.int64) if groups is None else groups
    sums = group_moments(tokens.frames, tokens.starts, tokens.lengths, numbers)
    return sums[:, 0] if groups is None else sums


class Moments(NamedTuple):
    """The mean and variance of each dimension."""

    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, tokens: Tokens) -> "Moments":
        return cls.of_sums(moment_sums(tokens))

    @classmethod
    def of_sums(cls, sums: Floats) -> "Moments":
        """From what `moment_sums` gives, added up."""
        mean = sums[1] / sums[0]
        return cls(mean, np.maximum(sums[2] / sums[0] - mean**2, _LEAST_VARIANCE))

    def as_sums(self, frames: float) -> Floats:
        """What `moment_sums` would give for so many frames."""
        return frames * np.stack([np.ones_like(self.mean), self.mean, self.variance + self.mean**2])

    def scale(self, front_end: Extractor, prior: "Moments | None" = None) -> Floats:
        """What centred frames are multiplied by. Without variance normalisation, the prior's."""
        if front_end.normalise_variance:
            return 1 / np.sqrt(self.variance)
        return np.ones(self.mean.shape) / np.sqrt(prior.variance if prior else 1.0)


def speech_of(tokens: Tokens, front_end: Extractor) -> Sequences:
    """Only the frames that are speech, so that the length of the pauses changes no moment."""
    mended = (vad.without_digital_silence(token, front_end) for token in tokens)
    return Sequences.of(token[vad.is_speech(token, front_end)] for token in mended)


def causal_blocks(
    blocks: Iterable[Floats], front_end: Extractor, prior: Moments | None = None
) -> Iterator[Floats]:
    """Normalise the successive blocks of one recording by their past."""
    mean, variance = np.array(prior) if prior else np.zeros((2, front_end.dimensions))
    memory, seen = np.array([_CAUSAL_MEMORY_MS, PRIOR_MS if prior else 0]) / front_end.shift_ms
    for block in blocks:
        centred, deviations = standardise_causally(
            block, mean, variance, seen, memory, _LEAST_VARIANCE
        )
        seen += len(block)
        if not front_end.normalise_variance:
            deviations = np.sqrt(prior.variance if prior else 1, dtype=np.float32)
        yield centred / deviations


def _speaker_numbers(speakers: Sequence[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    keys = (object() if speaker is None else speaker for speaker in speakers)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _by_moments(
    tokens: Sequences, groups: Ints, moments: Moments, front_end: Extractor, prior: Moments | None
) -> Sequences:
    means, scales = np.atleast_2d(moments.mean, moments.scale(front_end, prior))
    blocks = (
        standardise(tokens.frames, tokens.starts[at], tokens.lengths[at], groups[at], means, scales)
        for at in tokens.parts(_TOKENS_AT_ONCE)
    )
    frames = stack_blocks(blocks) if len(tokens) > _TOKENS_AT_ONCE else next(blocks)
    return Sequences.from_stack(frames, tokens.lengths)


def normalise(
    tokens: Tokens,
    front_end: Extractor,
    speakers: Sequence[Hashable] | None = None,
    prior: Moments | None = None,
    *,
    speech_only: bool = False,
) -> Sequences:
    """Apply CMVN over the scope that `front_end.normalise` names.

    Args:
        tokens: A (frames, dimensions) array for each clip or utterance.
        front_end: The one that made them.
        speakers: One for each token. A token whose speaker is None is all that there is of them.
        prior: The training set's moments. "global" uses them as they are. "speaker" and "causal"
            start from them, so that a little speech gives a sound estimate.
        speech_only: Whether a speaker's moments leave out the pauses.

    Example:
        >>> from speechmce.features import FrontEnd
        >>> normalise([np.array([[1.0], [5.0]])], FrontEnd(normalise="utterance")).frames.tolist()
        [[-1.0], [1.0]]
    """
    tokens, scope = Sequences.of(tokens), front_end.normalise
    if prior is not None and {len(moment) for moment in prior} != {tokens.dimensions}:
        raise SpeechMCEError(
            f"The features have {tokens.dimensions} dimensions and the moments have "
            f"{len(prior.mean)}. Use the front end that they were measured with."
        )
    if speakers is not None and len(speakers) != len(tokens):
        raise SpeechMCEError(f"There are {len(tokens)} tokens. Give a speaker for each.")
    if scope == "causal":
        tokens = Sequences.of(next(causal_blocks([token], front_end, prior)) for token in tokens)
    elif scope == "global":
        groups: Ints = np.zeros(len(tokens), np.int64)
        tokens = _by_moments(tokens, groups, prior or Moments.of(tokens), front_end, prior)
    elif scope != "none":
        by_speaker, measured = scope == "speaker", tokens
        groups = _speaker_numbers(speakers) if by_speaker and speakers else np.arange(len(tokens))
        if by_speaker and speech_only:
            tokens = Sequences.of(vad.without_digital_silence(own, front_end) for own in tokens)
            measured = Sequences.of(token[vad.is_speech(token, front_end)] for token in tokens)
        sums = moment_sums(measured, groups)
        if by_speaker and prior is not None:
            sums += prior.as_sums(PRIOR_MS / front_end.shift_ms)[:, None]
        tokens = _by_moments(tokens, groups, Moments.of_sums(sums), front_end, prior)
    return replace(tokens, energy_column=front_end.energy_column)
