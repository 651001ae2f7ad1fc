"""Mel spectra and cepstra, from samples to coefficients without leaving the cache."""

from typing import NamedTuple

from speechmce.arrays import Floats, Ints
from speechmce.kernels.fft import FFTPlan, power_spectrum
from speechmce.kernels.framing import Framing, window_frames, write_frames
from speechmce.kernels.jit import kernel
from speechmce.kernels.lane_math import aligned_zeros, log
from speechmce.kernels.lanes import LANES, at, broadcast, load, maximum, store
from speechmce.kernels.tile import TILE, tile_product


class MelPlan(NamedTuple):
    """Band b is the sum of `weights` times the spectrum's `rows`, over `edges[b] : edges[b + 1]`.

    Each band has an even count of those taps.
    `projection` turns log bands into coefficients, and is padded to a multiple of `TILE` rows.
    """

    fft: FFTPlan
    weights: Floats
    rows: Ints
    edges: Ints
    projection: Floats


@kernel
def mel_features(
    samples: Floats,
    framing: Framing,
    floor: float,
    plan: MelPlan,
    features: Floats,
    columns: tuple[int, int],
    energies: Floats,
) -> None:
    """Fill a span of `columns` in `features`. See `window_frames` for `energies`."""
    fft, weights, rows, edges, projection = plan
    bands = len(edges) - 1
    frames = aligned_zeros((len(fft.cosines), LANES))
    log_bands = aligned_zeros((bands, LANES))
    values = aligned_zeros((len(projection), LANES))
    for first in range(0, len(features), LANES):
        window_frames(samples, first, framing, floor, frames, energies)
        power_spectrum(frames, fft)
        for band in range(bands):
            # Two sums at once, because each multiply-add has to wait for the last.
            even = odd = broadcast(0)
            for tap in range(at(edges, band), at(edges, band + 1), 2):
                even += load(frames, at(rows, tap)) * at(weights, tap)
                odd += load(frames, at(rows, tap + 1)) * at(weights, tap + 1)
            store(maximum(even + odd, floor), log_bands, band)
        for band in range(bands):
            store(log(load(log_bands, band)), log_bands, band)
        for row in range(0, len(projection), TILE):
            products = tile_product(projection, row, log_bands, 0, bands)
            for i in range(TILE):
                store(products[i], values, row + i)
        write_frames(values, features, first, columns)
