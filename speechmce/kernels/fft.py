"""Power spectra of `LANES` real frames at once."""

from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import inlined
from speechmce.kernels.lanes import Lanes, at, load, store

Complex = tuple[Lanes, Lanes]


class FFTPlan(NamedTuple):
    """Tables for one size: exp(-2πik / size), and the row in which each bin is left."""

    cosines: Floats
    sines: Floats
    rows: Ints


def plan_fft(size: int) -> FFTPlan:
    """`size` is a power of two, at least 16."""
    angles = -2 * np.pi * np.arange(size) / size
    places = np.zeros(1, np.int64)
    while len(places) < size // 2:
        places = np.concatenate([2 * places, 2 * places + 1])
    # The last bin is made from the same complex number as the first, and takes its second row.
    rows = np.append(2 * places, 1)
    return FFTPlan(np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32), rows)


@inlined
def _get(frames: Floats, n: int) -> Complex:
    return load(frames, 2 * n), load(frames, 2 * n + 1)


@inlined
def _put(z: Complex, frames: Floats, n: int) -> None:
    store(z[0], frames, 2 * n)
    store(z[1], frames, 2 * n + 1)


@inlined
def _butterfly(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _turn(z: Complex, plan: FFTPlan, k: int) -> Complex:
    cosine, sine = at(plan.cosines, k), at(plan.sines, k)
    return z[0] * cosine - z[1] * sine, z[0] * sine + z[1] * cosine


@inlined
def _complex_fft(frames: Floats, plan: FFTPlan) -> None:
    """Radix-4 decimation in frequency, in place. The result is in bit-reversed order."""
    points = len(frames) // 2
    span = points
    while span >= 4:
        quarter, step = span // 4, len(frames) // span
        for start in range(0, points, span):
            for j in range(quarter):
                n = start + j
                even, odd = _butterfly(_get(frames, n), _get(frames, n + 2 * quarter))
                other, across = _butterfly(_get(frames, n + quarter), _get(frames, n + 3 * quarter))
                bin0, bin2 = _butterfly(even, other)
                bin1 = odd[0] + across[1], odd[1] - across[0]
                bin3 = odd[0] - across[1], odd[1] + across[0]
                if span > 4:
                    bin1 = _turn(bin1, plan, j * step)
                    bin2 = _turn(bin2, plan, 2 * j * step)
                    bin3 = _turn(bin3, plan, 3 * j * step)
                _put(bin0, frames, n)
                _put(bin2, frames, n + quarter)
                _put(bin1, frames, n + 2 * quarter)
                _put(bin3, frames, n + 3 * quarter)
        span = quarter
    if span == 2:
        for n in range(0, points, 2):
            total, difference = _butterfly(_get(frames, n), _get(frames, n + 1))
            _put(total, frames, n)
            _put(difference, frames, n + 1)


@inlined
def power_spectrum(frames: Floats, plan: FFTPlan) -> None:
    """Leave the power of bin k in row `plan.rows[k]` of `frames`.

    Even and odd samples ride through one half-size transform as real and imaginary parts.
    """
    _complex_fft(frames, plan)
    half = len(frames) // 2
    for k in range(half // 2 + 1):
        low_row, high_row = at(plan.rows, k), at(plan.rows, half - k)
        total, difference = _butterfly(_get(frames, low_row >> 1), _get(frames, high_row >> 1))
        even = total[0], difference[1]
        odd = _turn((total[1], 0 - difference[0]), plan, k)
        low, high = _butterfly(even, odd)
        store((low[0] * low[0] + low[1] * low[1]) * 0.25, frames, low_row)
        store((high[0] * high[0] + high[1] * high[1]) * 0.25, frames, high_row)
