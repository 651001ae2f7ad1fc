"""LPC cepstra by the autocorrelation method, in float64: float32 loses Levinson's recursion."""

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.framing import Framing, window_frames, write_frames
from speechmce.kernels.jit import inlined, kernel
from speechmce.kernels.lane_math import aligned_zeros, round_up
from speechmce.kernels.lanes import LANES, broadcast, load, store, widen

_LAGS_A_PASS = 4
# White noise 90 dB down keeps the normal equations solvable on a pure tone.
NOISE_SHARE = 1e-9


@inlined
def _autocorrelate(frames: Floats, length: int, lags: Floats) -> None:
    """`frames` ends in enough zeros for the longest lag."""
    for lag in range(0, len(lags), _LAGS_A_PASS):
        sum0 = sum1 = sum2 = sum3 = widen(broadcast(0))
        ahead0 = widen(load(frames, lag))
        ahead1 = widen(load(frames, lag + 1))
        ahead2 = widen(load(frames, lag + 2))
        for n in range(length - lag):
            here, ahead3 = widen(load(frames, n)), widen(load(frames, n + lag + 3))
            sum0 += here * ahead0
            sum1 += here * ahead1
            sum2 += here * ahead2
            sum3 += here * ahead3
            ahead0, ahead1, ahead2 = ahead1, ahead2, ahead3
        store(sum0, lags, lag)
        store(sum1, lags, lag + 1)
        store(sum2, lags, lag + 2)
        store(sum3, lags, lag + 3)


@inlined
def _levinson(lags: Floats, order: int, floor: float, predictor: Floats) -> None:
    """Solve for `predictor[1:]`, which predicts x[n] as the sum of predictor[k] x[n - k]."""
    error = load(lags, 0) * (1 + NOISE_SHARE) + floor
    for i in range(1, order + 1):
        unexplained = load(lags, i)
        for k in range(1, i):
            unexplained -= load(predictor, k) * load(lags, i - k)
        reflection = unexplained / error
        for k in range(1, i // 2 + 1):
            low, high = load(predictor, k), load(predictor, i - k)
            store(low - reflection * high, predictor, k)
            store(high - reflection * low, predictor, i - k)
        store(reflection, predictor, i)
        error *= 1 - reflection * reflection


@inlined
def _cepstral_recursion(predictor: Floats, order: int, ramped: Floats) -> None:
    """Fill `ramped[n - 1]` with n times cepstrum n, which may go beyond the order."""
    for n in range(1, len(ramped) + 1):
        total = load(predictor, n) * n if n <= order else widen(broadcast(0))
        for k in range(max(1, n - order), n):
            total += load(ramped, k - 1) * load(predictor, n - k)
        store(total, ramped, n - 1)


@kernel
def lpc_features(
    samples: Floats,
    framing: Framing,
    floor: float,
    order: int,
    lifter: Floats,
    features: Floats,
    columns: tuple[int, int],
    energies: Floats,
) -> None:
    """Fill a span of `columns` with c1 onwards; `energies` as in `window_frames`."""
    frames = aligned_zeros((round_up(len(framing.window) + _LAGS_A_PASS, LANES), LANES))
    lags = aligned_zeros((round_up(order + 1, _LAGS_A_PASS), LANES), np.float64)
    predictor = aligned_zeros((order + 1, LANES), np.float64)
    cepstra = aligned_zeros((len(lifter), LANES), np.float64)
    for first in range(0, len(features), LANES):
        window_frames(samples, first, framing, floor, frames, energies)
        _autocorrelate(frames, len(framing.window), lags)
        _levinson(lags, order, floor, predictor)
        _cepstral_recursion(predictor, order, cepstra)
        for n in range(len(lifter)):
            store(load(cepstra, n) * (lifter[n] / (n + 1)), cepstra, n)
        write_frames(cepstra, features, first, columns)
