"""Cutting audio into windowed frames, one frame in each lane."""

from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.jit import inlined
from speechmce.kernels.lane_math import round_up
from speechmce.kernels.lanes import LANES, Lanes, broadcast, load, store, transpose


class Framing(NamedTuple):
    window: Floats
    shift: int
    gain: float
    preemphasis: float
    remove_dc: bool


@inlined
def window_frames(samples: Floats, first: int, framing: Framing, frames: Floats) -> Lanes:
    """Fill `frames[n, lane]` with frame `first + lane`, and zeros after the window.

    The steps are Kaldi's, each within the frame. Returns the energy before pre-emphasis.
    """
    window, shift, gain, preemphasis, remove_dc = framing
    length = len(window)
    padded_length = round_up(length, LANES)
    needed = (LANES - 1) * shift + padded_length
    span = samples[first * shift : first * shift + needed]
    if len(span) < needed:
        span = np.concatenate((span, np.zeros(needed - len(span), np.float32)))
    for n in range(0, padded_length, LANES):
        transpose(span, n, shift, frames, n)

    mean = broadcast(0)
    if remove_dc:
        for n in range(length):
            mean += load(frames, n)
        mean /= length

    energy = broadcast(0)
    previous = (load(frames, 0) - mean) * gain
    for n in range(length):
        current = (load(frames, n) - mean) * gain
        energy += current * current
        store((current - previous * preemphasis) * window[n], frames, n)
        previous = current
    for n in range(length, len(frames)):
        store(0, frames, n)
    return energy


@inlined
def write_frames(values: Floats, features: Floats, first: int, columns: tuple[int, int]) -> None:
    """Copy `values[:, lane]` to a span of columns in row `first + lane`, if there is such a row."""
    for lane in range(min(LANES, len(features) - first)):
        row = features[first + lane, columns[0] : columns[1]]
        for column in range(len(row)):
            row[column] = values[column, lane]
