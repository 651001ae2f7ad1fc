"""Features of one signal."""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.features import tables
from speechmce.features.front_end import FrontEnd
from speechmce.features.signal import loudest_rms, resample, trim
from speechmce.kernels.frames import fill_deltas
from speechmce.kernels.framing import Framing
from speechmce.kernels.lanes import LANES
from speechmce.kernels.lpc import lpc_features
from speechmce.kernels.mel import mel_features

_LEVELLED_RMS = 0.1
_MOST_ENERGY = 1e24


def spliced(frames: Floats, rows: Ints, offsets: Ints) -> Floats:
    """For each row, the frames at `offsets` from it side by side. The edge frames repeat."""
    windows = frames.take(rows[:, None] + offsets, axis=0, mode="clip")
    return windows.reshape(len(rows), len(offsets) * frames.shape[1])


def _fill_context(features: Floats, front_end: FrontEnd) -> Floats:
    fill_deltas(features, front_end.statics, front_end.delta_reach)
    if not (reach := front_end.splice):
        return features
    return spliced(features, np.arange(len(features)), np.arange(-reach, reach + 1))


def _analyse(samples: Floats, gain: float, front_end: FrontEnd) -> Floats:
    count = 1 + (len(samples) - front_end.window_length) // front_end.shift
    features = np.empty((count, front_end.statics * (1 + front_end.deltas)), np.float32)
    energies = np.empty(count + LANES if front_end.energy else 0, np.float32)
    framing = Framing(
        tables.window(front_end), front_end.shift, gain, front_end.preemphasis, front_end.remove_dc
    )
    first = int(front_end.energy and front_end.kind != "mfcc")
    columns = (first, front_end.statics)
    if front_end.kind == "lpcc":
        order, lifter = front_end.lpc_order, tables.lpc_lifter(front_end)
        lpc_features(samples, framing, front_end.floor, order, lifter, features, columns, energies)
    else:
        plan = tables.mel_plan(front_end)
        mel_features(samples, framing, front_end.floor, plan, features, columns, energies)
    if front_end.energy:
        features[:, 0] = energies[:count]
    return _fill_context(features, front_end)


def with_context(statics: Floats, front_end: FrontEnd) -> Floats:
    """Add the deltas and the spliced neighbours."""
    width = front_end.statics
    if statics.ndim != 2 or statics.shape[1] != width or len(statics) == 0:
        raise SpeechMCEError(f"The features have shape {statics.shape}. Pass (frames, {width}).")
    features = np.empty((len(statics), width * (1 + front_end.deltas)), np.float32)
    features[:, :width] = statics
    return _fill_context(features, front_end)


def levelling_gain(rms: float) -> float:
    return _LEVELLED_RMS / max(rms, 1e-9)


def extract(samples: Floats, rate: float, front_end: FrontEnd | None = None) -> Floats:
    """A float32 array of (frames, dimensions), before `normalise`.

    `samples` is one channel at `rate` Hz, with full scale at 1. Frames lie wholly within it.
    For the kind "given", it is the frames themselves.
    """
    front_end = front_end or FrontEnd()
    samples = np.asarray(samples)
    if front_end.kind == "given":
        return with_context(samples, front_end)
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise SpeechMCEError(
            f"The samples are {samples.dtype} of shape {samples.shape}. "
            "Pass one channel of floating-point samples, with full scale at 1."
        )
    samples = resample(np.ascontiguousarray(samples, np.float32), rate, front_end.rate)
    if len(samples) < front_end.window_length:
        raise SpeechMCEError(
            f"The audio lasts {1000 * len(samples) / front_end.rate:.0f} ms, less than one frame "
            f"of {front_end.window_ms:g} ms. Use a longer clip."
        )
    # The sum of squares is the quickest pass that any NaN or overflow spoils.
    with np.errstate(all="ignore"):
        if not samples @ samples < _MOST_ENERGY:
            raise SpeechMCEError("The audio holds NaN or huge samples. Keep full scale at 1.")
    if front_end.trim:
        margin_ms = max(front_end.trim_margin_ms, front_end.window_ms)
        samples = trim(samples, front_end.rate, margin_ms / 1000)
    gain = tables.FULL_SCALE
    if front_end.level:
        gain *= levelling_gain(loudest_rms(samples, front_end.rate))
    return _analyse(samples, gain, front_end)
