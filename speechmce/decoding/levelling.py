"""Normalising speech so that the silence around it, however long or however dead, has no say."""

from collections.abc import Hashable

import numpy as np

from speechmce.arrays import Bools, Floats
from speechmce.decoding.speakers import by_speaker
from speechmce.features import FrontEnd, Moments, normalise
from speechmce.sequences import Sequences, Tokens

_QUIET_SHARE = 0.3  # Of an utterance's range of energy.
_MARGIN = 20  # Frames on each side of the loud ones that count as well.
_WINDOWS = 3  # How many frames on each side may overlap a dead one.
_PRIOR_FRAMES = 50
_LEAST_VARIANCE = 1e-6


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


def levelled(
    tokens: Tokens, front_end: FrontEnd, speakers: list[Hashable], prior: Moments
) -> list[Floats]:
    """As `normalise`, except that a speaker's moments are those of the speech."""
    if front_end.normalise != "speaker" or not _has_energy(front_end):
        return list(normalise(tokens, front_end, speakers, prior))
    results = [_revived(token, front_end.statics) for token in tokens]
    for group in by_speaker(speakers):
        speech = np.concatenate([_speech(results[number]) for number in group], dtype=np.float64)
        count = len(speech) + _PRIOR_FRAMES
        mean = (speech.sum(axis=0) + _PRIOR_FRAMES * prior.mean) / count
        scatter = np.einsum("ij,ij->j", speech, speech)
        variance = (scatter + _PRIOR_FRAMES * (prior.variance + prior.mean**2)) / count - mean**2
        variance = variance if front_end.normalise_variance else prior.variance
        shift, scale = np.array([mean, np.maximum(variance, _LEAST_VARIANCE) ** -0.5], np.float32)
        for number in group:
            results[number] = (results[number] - shift) * scale
    return results
