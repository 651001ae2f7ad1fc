"""Mel spectra and cepstra, from samples to coefficients without leaving the cache."""

from typing import NamedTuple

from speechmce.arrays import Floats, Ints
from speechmce.kernels.fft import FFTPlan, power_spectrum
from speechmce.kernels.framing import Framing, window_frames, write_frames
from speechmce.kernels.jit import kernel
from speechmce.kernels.lane_math import aligned_zeros, log
from speechmce.kernels.lanes import LANES, broadcast, load, maximum, store
from speechmce.kernels.tile import TILE, tile_product


class MelPlan(NamedTuple):
    """Band b weighs bins `edges[b, 0] : edges[b, 1]` by `filters[b]`.

    `projection` turns log bands into coefficients, and is padded to a multiple of `TILE` rows.
    """

    fft: FFTPlan
    filters: Floats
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
    """Fill a span of `columns` in `features`, and the column `energies` with log energy."""
    fft, filters, edges, projection = plan
    bands, bins = filters.shape
    frames = aligned_zeros((2 * (bins - 1), LANES))
    power = aligned_zeros((bins, LANES))
    log_bands = aligned_zeros((bands, LANES))
    values = aligned_zeros((len(projection), LANES))
    for first in range(0, len(features), LANES):
        energy = window_frames(samples, first, framing, frames)
        store(log(maximum(energy, floor)), values, 0)
        write_frames(values, energies, first, (0, 1))
        power_spectrum(frames, fft, power)
        for band in range(bands):
            total = broadcast(0)
            for k in range(max(edges[band, 0], 0), edges[band, 1]):
                total += load(power, k) * filters[band, k]
            store(log(maximum(total, floor)), log_bands, band)
        for row in range(0, len(projection), TILE):
            products = tile_product(projection, row, log_bands, 0, bands)
            for i in range(TILE):
                store(products[i], values, row + i)
        write_frames(values, features, first, columns)
