"""Voice activity by energy: which frames are speech, so that only those set CMVN's moments."""

import numpy as np

from speechmce.arrays import Bools, Floats
from speechmce.features.extractor import Extractor

_QUIET_SHARE = 0.3  # Of the range of energy.
_HANGOVER_MS = 200  # Frames this near to a loud one count as speech too.
_RANGE_MS = 750  # In a stream, the range of energy is measured this far to each side.
_OVERLAPPING_FRAMES = 3  # So many on each side of a silent frame may share samples with it.
STREAM_CONTEXT_MS = _RANGE_MS + _HANGOVER_MS


def _widened(flags: Bools, reach: int) -> Bools:
    return np.convolve(flags, np.ones(2 * reach + 1))[reach : reach + len(flags)] > 0


def is_speech(frames: Floats, front_end: Extractor, least_range: float | None = None) -> Bools:
    """A flag for each frame. With no energy among the features, all count as speech.

    A frame is compared with the whole utterance. Given `least_range`, it is compared with its
    surroundings, and is not speech unless their energy varies by that much.
    """
    if front_end.energy_column is None:
        return np.ones(len(frames), bool)
    energy = frames[:, front_end.energy_column]
    if least_range is None:
        loud = energy >= energy.min() + _QUIET_SHARE * np.ptp(energy)
    else:
        from scipy.ndimage import maximum_filter1d, minimum_filter1d

        size = 2 * front_end.frames_in(_RANGE_MS) + 1
        low, high = minimum_filter1d(energy, size), maximum_filter1d(energy, size)
        loud = (energy >= low + _QUIET_SHARE * (high - low)) & (high - low > least_range)
    return _widened(loud, front_end.frames_in(_HANGOVER_MS))


def without_digital_silence(frames: Floats, front_end: Extractor) -> Floats:
    """With digital silence, which no microphone gives, replaced by the quietest real frames."""
    if (column := front_end.energy_column) is None:
        return frames
    energy = frames[:, column]
    silent = np.append(False, energy[1:] == energy[:-1]) & (energy == energy.min())
    if not silent.any() or (near := _widened(silent, _OVERLAPPING_FRAMES)).all():
        return frames
    real = frames[~near]
    quietest = real[np.argsort(real[:, column])[: 3 + len(real) // 50]]
    mended, below = frames.copy(), near & (energy < quietest[0, column])
    mended[below] = np.resize(quietest, (below.sum(), frames.shape[1]))
    # The deltas saw the step into silence.
    mended[_widened(below, _OVERLAPPING_FRAMES + 1), front_end.statics :] = 0
    return mended
