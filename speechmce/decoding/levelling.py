"""Normalising speech so that the silence around it, however long or however dead, has no say."""

import numpy as np

from speechmce.arrays import Bools, Floats
from speechmce.features import FrontEnd, Moments, normalise
from speechmce.features.normalise import moment_sums
from speechmce.sequences import Sequences, Tokens

_QUIET_SHARE = 0.3  # Of an utterance's range of energy.
_MARGIN = 20  # Frames on each side of the loud ones that count as well.
_WINDOWS = 3  # How many frames on each side may overlap a dead one.
_PRIOR_FRAMES = 50


def _widened(flags: Bools, reach: int) -> Bools:
    return np.convolve(flags, np.ones(2 * reach + 1))[reach : reach + len(flags)] > 0


def _revived(token: Floats, statics: int) -> Floats:
    """With digital silence, which no microphone gives, replaced by the quietest real frames."""
    energy = token[:, 0]
    dead = np.append(False, energy[1:] == energy[:-1]) & (energy == energy.min())
    if not dead.any() or (near := _widened(dead, _WINDOWS)).all():
        return token
    real = token[~near]
    quietest = real[np.argsort(real[:, 0])[: 3 + len(real) // 50]]
    revived, below = token.copy(), near & (energy < quietest[0, 0])
    revived[below] = np.resize(quietest, (below.sum(), token.shape[1]))
    revived[_widened(below, _WINDOWS + 1), statics:] = 0
    return revived


def _speech(token: Floats) -> Floats:
    energy = token[:, 0]
    return token[_widened(energy >= energy.min() + _QUIET_SHARE * np.ptp(energy), _MARGIN)]


def _has_energy(front_end: FrontEnd) -> bool:
    """Whether the first feature is one."""
    return not front_end.splice and (front_end.kind == "mfcc" or front_end.energy)


def prior_moments(tokens: Sequences, front_end: FrontEnd) -> Moments:
    """What `levelled` expects of a speaker."""
    if front_end.normalise == "speaker" and _has_energy(front_end):
        tokens = Sequences.of(_speech(_revived(token, front_end.statics)) for token in tokens)
    return Moments.of(tokens)


def levelled(tokens: Tokens, front_end: FrontEnd, prior: Moments) -> list[Floats]:
    """As `normalise` for one speaker, except that the moments are those of the speech."""
    tokens = list(tokens)
    if front_end.normalise != "speaker" or not _has_energy(front_end):
        return list(normalise(tokens, front_end, [0] * len(tokens), prior))
    tokens = [_revived(token, front_end.statics) for token in tokens]
    sums = moment_sums(np.concatenate([_speech(token) for token in tokens]))
    mean, variance = Moments.of_sums(sums + prior.as_sums(_PRIOR_FRAMES))
    variance = variance if front_end.normalise_variance else prior.variance
    shift, scale = np.array([mean, variance**-0.5], np.float32)
    return [(token - shift) * scale for token in tokens]
