"""exp and log on lanes, to float32 precision, and the memory that lanes like."""

import math
from typing import Any

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.jit import inlined, kernel
from speechmce.kernels.lanes import Lanes, binary_exponent, maximum, power_of_two

# The log of zero. It is finite so that the difference of two impossibles is not NaN.
IMPOSSIBLE = -1e30
LEAST_POSSIBLE = -1e20  # A lower sum or mean has an impossible term.

_LN2, _ROOT2 = math.log(2), math.sqrt(2)
_ROUNDER = 1.5 * 2**23  # Adding this to a float32 pushes its fraction out.
_CACHE_LINE = 64


@inlined
def exp(x: Lanes) -> Lanes:
    """e ** x for x up to 80. It stops at e ** -40, which keeps slow subnormals out of products."""
    x = maximum(x, -40.0)
    twos = (x * (1 / _LN2) + _ROUNDER) - _ROUNDER
    r = x - twos * _LN2
    taylor = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return taylor * power_of_two(twos)


@inlined
def log(x: Lanes) -> Lanes:
    """ln x for x from 1e-37 to 1e37, by the series of 2 artanh s."""
    twos = binary_exponent(x * _ROOT2)
    near_one = x * power_of_two(0 - twos)
    s = (near_one - 1) / (near_one + 1)
    square = s * s
    return twos * _LN2 + s * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@inlined
def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


@inlined
def aligned_empty(shape: tuple[int, ...], dtype: Any = np.float32) -> Floats:
    """An array that starts on a cache line: a vector that straddles two loads at half speed."""
    size = 1
    for extent in shape:
        size *= extent
    spare = np.empty(size + _CACHE_LINE, dtype)
    skip = (-np.int64(spare.ctypes.data)) % _CACHE_LINE // spare.itemsize
    return spare[skip : skip + size].reshape(shape)


@kernel
def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> Floats:
    zeros = aligned_empty(shape, dtype)
    zeros.reshape(-1)[:] = 0
    return zeros
