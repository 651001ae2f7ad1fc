"""The shape checks that stand between a user's arrays and the kernels, which check nothing."""

from collections.abc import Callable, Mapping

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.sequences import Sequences, Tokens

_CACHED_VALUES = 1 << 16
_LEAST_BLOCK = 256  # Fewer rows would leave a matrix product waiting for memory.


def require(owner: str, rules: Mapping[str, object]) -> None:
    """Raise for the first rule that does not hold."""
    for rule, holds in rules.items():
        if not holds:
            raise SpeechMCEError(f"The {owner} is not valid: {rule}.")


def are_indices(*arrays: np.ndarray) -> bool:
    return all(own.dtype == np.int64 and own.ndim == 1 and own.size > 0 for own in arrays)


def divides(bounds: Ints, count: int) -> bool:
    """Whether `bounds` cut so many things into runs, none of them empty."""
    return bool(bounds[0] == 0 and bounds[-1] == count and (np.diff(bounds) > 0).all())


def counts_up(owners: Ints) -> bool:
    """Whether `owners` number their groups in order from 0."""
    return bool(owners[0] == 0 and np.isin(np.diff(owners), (0, 1)).all())


def tokens_of(tokens: Tokens, dimensions: int) -> Sequences:
    sequences = Sequences.of(tokens)
    if sequences.dimensions != dimensions:
        raise SpeechMCEError(
            f"The features have {sequences.dimensions} dimensions and the model has {dimensions}. "
            "Use the front end that the model was trained with."
        )
    if len(sequences) == 0:
        raise SpeechMCEError("There are no tokens. Pass at least one.")
    return sequences


def patterns_of(patterns: Floats, dimensions: int) -> Floats:
    patterns = np.asarray(patterns)
    if patterns.ndim != 2 or patterns.shape[1] != dimensions or len(patterns) == 0:
        raise SpeechMCEError(
            f"The patterns have shape {patterns.shape}. Pass rows of {dimensions} values each."
        )
    return patterns


def in_blocks(score: Callable[[Floats], Floats], patterns: Floats, width: int) -> Floats:
    """`score` a few rows at a time, so that its `width` working values a row stay in the cache."""
    size = max(_LEAST_BLOCK, _CACHED_VALUES // width)
    return np.concatenate([score(patterns[n : n + size]) for n in range(0, len(patterns), size)])


def weights_of(weights: Floats, tokens: int, classes: int) -> Floats:
    if weights.shape != (tokens, classes):
        raise SpeechMCEError(f"The weights have shape {weights.shape}, not {(tokens, classes)}.")
    return np.ascontiguousarray(weights, np.float64)


def class_count(targets: Ints, tokens: int) -> int:
    """How many classes `targets` number, none of which may be empty."""
    if len(targets) != tokens or targets.min() < 0 or not np.bincount(targets).all():
        raise SpeechMCEError(
            "Give each token a class number, counting from 0, and each class at least one token."
        )
    return int(targets.max()) + 1
