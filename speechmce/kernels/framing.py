"""Cutting audio into windowed frames, one frame in each lane."""

from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.jit import inlined
from speechmce.kernels.lane_math import log, round_up
from speechmce.kernels.lanes import LANES, Lanes, broadcast, load, maximum, store, transpose


class Framing(NamedTuple):
    window: Floats
    shift: int
    gain: float
    preemphasis: float
    remove_dc: bool


@inlined
def _cut_frames(samples: Floats, start: int, shift: int, length: int, frames: Floats) -> None:
    """Fill `frames[n, lane]` with sample n of frame `lane`, and with zeros from `length` on."""
    padded_length = round_up(length, LANES)
    needed = (LANES - 1) * shift + padded_length
    span = samples[start : start + needed]
    if len(span) < needed:
        span = np.concatenate((span, np.zeros(needed - len(span), np.float32)))
    for n in range(0, padded_length, LANES):
        transpose(span, n, shift, frames, n)
    for n in range(length, len(frames)):
        store(0, frames, n)


@inlined
def _total(frames: Floats, length: int) -> Lanes:
    # Four sums at once, because each addition has to wait for the last.
    a = b = c = d = broadcast(0)
    for n in range(0, length, 4):
        a += load(frames, n)
        b += load(frames, n + 1)
        c += load(frames, n + 2)
        d += load(frames, n + 3)
    return (a + b) + (c + d)


@inlined
def window_frames(
    samples: Floats, first: int, framing: Framing, floor: float, frames: Floats, energies: Floats
) -> None:
    """Fill `frames[:, lane]` with frame `first + lane`. The steps are Kaldi's, within each frame.

    Unless it is empty, `energies` gets the log energy before pre-emphasis, from `first` on.
    """
    window, shift, gain, preemphasis, remove_dc = framing
    length = len(window)
    _cut_frames(samples, first * shift, shift, length, frames)
    mean = _total(frames, length) / length if remove_dc else broadcast(0)
    if len(energies):
        energy = broadcast(0)
        for n in range(length):
            centred = (load(frames, n) - mean) * gain
            energy += centred * centred
        store(log(maximum(energy, floor)), energies, first)
    previous = (load(frames, 0) - mean) * gain
    for n in range(length):
        current = (load(frames, n) - mean) * gain
        store((current - previous * preemphasis) * window[n], frames, n)
        previous = current


@inlined
def write_frames(values: Floats, features: Floats, first: int, columns: tuple[int, int]) -> None:
    """Copy `values[:, lane]` to a span of columns in row `first + lane`, if there is such a row."""
    for lane in range(min(LANES, len(features) - first)):
        row = features[first + lane, columns[0] : columns[1]]
        for column in range(len(row)):
            row[column] = values[column, lane]
