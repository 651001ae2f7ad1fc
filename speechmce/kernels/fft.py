"""Power spectra of `LANES` real frames at once."""

from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import inlined
from speechmce.kernels.lanes import Lanes, load, store

Complex = tuple[Lanes, Lanes]


class FFTPlan(NamedTuple):
    """Tables for one size: exp(-2πik / size), and where the transform leaves each bin."""

    cosines: Floats
    sines: Floats
    places: Ints


def plan_fft(size: int) -> FFTPlan:
    """`size` is a power of two, at least 16."""
    angles = -2 * np.pi * np.arange(size) / size
    places = np.zeros(1, np.int64)
    while len(places) < size // 2:
        places = np.concatenate([2 * places, 2 * places + 1])
    # Bin size / 2 of the half-size transform wraps round to bin 0.
    places = np.append(places, 0)
    return FFTPlan(np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32), places)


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
def _turn(z: Complex, cosine: float, sine: float) -> Complex:
    return z[0] * cosine - z[1] * sine, z[0] * sine + z[1] * cosine


@inlined
def _complex_fft(frames: Floats, cosines: Floats, sines: Floats) -> None:
    """Radix-4 decimation in frequency, in place. The result is in bit-reversed order."""
    points = len(frames) // 2
    span = points
    while span >= 4:
        quarter, step = span // 4, len(frames) // span
        for j in range(quarter):
            k = j * step
            cos1, cos2, cos3 = cosines[k], cosines[2 * k], cosines[3 * k]
            sin1, sin2, sin3 = sines[k], sines[2 * k], sines[3 * k]
            n = j
            while n < points:
                even, odd = _butterfly(_get(frames, n), _get(frames, n + 2 * quarter))
                other, across = _butterfly(_get(frames, n + quarter), _get(frames, n + 3 * quarter))
                bin0, bin2 = _butterfly(even, other)
                bin1 = odd[0] + across[1], odd[1] - across[0]
                bin3 = odd[0] - across[1], odd[1] + across[0]
                _put(bin0, frames, n)
                _put(_turn(bin2, cos2, sin2), frames, n + quarter)
                _put(_turn(bin1, cos1, sin1), frames, n + 2 * quarter)
                _put(_turn(bin3, cos3, sin3), frames, n + 3 * quarter)
                n += span
        span = quarter
    if span == 2:
        for n in range(0, points, 2):
            total, difference = _butterfly(_get(frames, n), _get(frames, n + 1))
            _put(total, frames, n)
            _put(difference, frames, n + 1)


@inlined
def power_spectrum(frames: Floats, plan: FFTPlan, power: Floats) -> None:
    """Fill `power[: size / 2 + 1]` from `frames[:size]`, which is overwritten.

    Even and odd samples ride through one half-size transform as real and imaginary parts.
    """
    cosines, sines, places = plan
    _complex_fft(frames, cosines, sines)
    half = len(frames) // 2
    for k in range(half // 2 + 1):
        total, difference = _butterfly(_get(frames, places[k]), _get(frames, places[half - k]))
        even = total[0], difference[1]
        odd = _turn((total[1], 0 - difference[0]), cosines[k], sines[k])
        low, high = _butterfly(even, odd)
        store((low[0] * low[0] + low[1] * low[1]) * 0.25, power, k)
        store((high[0] * high[0] + high[1] * high[1]) * 0.25, power, half - k)
