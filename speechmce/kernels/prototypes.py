"""Distances from a sliding window to phonemes' prototypes, with one phoneme in each lane."""

import math

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import borrowing, kernel
from speechmce.kernels.lane_math import aligned_zeros, exp, log, round_up
from speechmce.kernels.lanes import LANES, at, broadcast, load, maximum, minimum, store
from speechmce.kernels.tile import TILE, add_transposed_product, tile_product

_LEAST_SQUARE = 1e-6  # A window that equals a prototype would have an infinite slope.


@borrowing
def _windows(token: Floats, offsets: Ints, powers: Floats) -> None:
    """Row t becomes (x, |x|², 1), where x is the frames at `offsets` from t. Edge frames repeat."""
    length, dimensions = token.shape
    width = len(offsets) * dimensions
    for t in range(length):
        powers[t, width], powers[t, width + 1] = 0, 1
    for source in range(length):
        norm = np.float32(0)
        for value in token[source]:
            norm += value * value
        for i, offset in enumerate(offsets):
            first = 0 if source == 0 else max(source - offset, 0)
            last = length if source == length - 1 else min(source - offset + 1, length)
            for t in range(first, last):
                row = powers[t, i * dimensions : (i + 1) * dimensions]
                for d in range(dimensions):
                    row[d] = at(token, source, d)
                powers[t, width] += norm


@borrowing
def _nearness(
    powers: Floats, length: int, panels: Floats, zeta: float, slopes: Floats, distances: Floats
) -> None:
    """Fill `distances` with [Σ_b |x - r_b|^-ζ]^(-1/ζ), and `slopes` with its ∂/∂|x - r_b|²."""
    for b in range(len(panels)):
        for first in range(0, length, TILE):
            products = tile_product(powers, first, panels[b], 0, panels.shape[1])
            for i in range(TILE):
                store(maximum(products[i], _LEAST_SQUARE), slopes, b, first + i)
    for t in range(length):
        least = load(slopes, 0, t)
        for b in range(1, len(panels)):
            least = minimum(least, load(slopes, b, t))
        total = broadcast(0)
        for b in range(len(panels)):
            square = load(slopes, b, t)
            term = exp(log(least / square) * (zeta / 2))
            store(term / square, slopes, b, t)
            total += term
        distance = exp(log(least) * 0.5 - log(total) * (1 / zeta))
        store(distance, distances, t)
        for b in range(len(panels)):
            store(load(slopes, b, t) * (distance * 0.5 / total), slopes, b, t)


@kernel
def phoneme_distances(
    frames: Floats, starts: Ints, lengths: Ints, offsets: Ints, panels: Floats, zeta: float
) -> Floats:
    """For the tokens' frames end to end, the distance to each phoneme, padded to whole blocks.

    `panels[block, b]` holds the coefficients of (x, |x|², 1) in |x - r_b|².
    """
    blocks, count, depth, _ = panels.shape
    longest = round_up(lengths.max(), TILE)
    powers, slopes = aligned_zeros((longest, depth)), aligned_zeros((count, longest, LANES))
    own, result = aligned_zeros((longest, LANES)), aligned_zeros((lengths.sum(), blocks * LANES))
    row = 0
    for n in range(len(starts)):
        _windows(frames[starts[n] : starts[n] + lengths[n]], offsets, powers)
        for block in range(blocks):
            _nearness(powers, lengths[n], panels[block], zeta, slopes, own)
            for t in range(lengths[n]):
                store(load(own, t), result, row + t, block * LANES)
        row += lengths[n]
    return result


@kernel
def prototype_moments(
    frames: Floats,
    starts: Ints,
    lengths: Ints,
    offsets: Ints,
    panels: Floats,
    zeta: float,
    weights: Floats,
) -> Floats:
    """Sums of (x, |x|², 1), laid out as `panels`, under the slopes of Σ weights · distances."""
    blocks, count, depth, _ = panels.shape
    longest = round_up(lengths.max(), TILE)
    powers = aligned_zeros((longest, round_up(depth, TILE)))
    slopes, own = aligned_zeros((count, longest, LANES)), aligned_zeros((longest, LANES))
    moments, row = aligned_zeros((blocks, count, powers.shape[1], LANES)), 0
    for n in range(len(starts)):
        length, token_weights = lengths[n], weights[row : row + lengths[n]]
        row += length
        if not token_weights.any():
            continue
        _windows(frames[starts[n] : starts[n] + length], offsets, powers)
        for block in range(blocks):
            _nearness(powers, length, panels[block], zeta, slopes, own)
            for b in range(count):
                for t in range(length):
                    store(load(slopes, b, t) * load(token_weights, t, block * LANES), slopes, b, t)
                add_transposed_product(powers, slopes[b], length, moments[block, b])
    return moments


@kernel
def warp_strings(
    distances: Floats, lengths: Ints, strings: Ints, bounds: Ints, weights: Floats, visits: Floats
) -> Floats:
    """DTW of each token against each word's string of phonemes, over the frames' `distances`.

    Returns the best paths' totals. Pairs of zero weight are skipped. Unless it is empty, `visits`
    gains each pair's weight in the cells of its path.
    """
    totals = np.zeros(weights.shape)
    lattice = np.full((lengths.max() + 1, np.diff(bounds).max() + 1), math.inf)
    lattice[0, 0], row = 0, 0
    for n in range(len(lengths)):
        for word in range(weights.shape[1]):
            if weights[n, word] == 0:
                continue
            first, size = bounds[word], bounds[word + 1] - bounds[word]
            for t in range(lengths[n]):
                for p in range(size):
                    before = min(at(lattice, t, p), at(lattice, t, p + 1), at(lattice, t + 1, p))
                    cost = at(distances, row + t, at(strings, first + p))
                    lattice[np.uintp(t + 1), np.uintp(p + 1)] = before + cost
            t, p = lengths[n], size
            totals[n, word] = lattice[t, p]
            while len(visits) and t > 0:
                visits[row + t - 1, strings[first + p - 1]] += weights[n, word]
                diagonal, above, left = lattice[t - 1, p - 1], lattice[t - 1, p], lattice[t, p - 1]
                if diagonal <= min(above, left):
                    t, p = t - 1, p - 1
                else:
                    t, p = (t - 1, p) if above <= left else (t, p - 1)
        row += lengths[n]
    return totals


@kernel
def lvq3(
    prototypes: Floats, windows: Floats, phonemes: Ints, rate: float, width: float, share: float
) -> Floats:
    """Kohonen's LVQ3: one pass over `windows`, at a rate that falls to zero.

    If one of the two nearest prototypes is right and the window lies within `width` of their
    midplane, it is drawn in and the other pushed out. If both are right, both are drawn in by
    `share` of the rate.
    """
    _, count, dimensions = prototypes.shape
    columns = np.ascontiguousarray(prototypes.reshape(-1, dimensions).T).astype(np.float32)
    squares = np.empty(columns.shape[1], np.float32)
    least_ratio = ((1 - width) / (1 + width)) ** 2
    for n, window in enumerate(windows):
        squares[:] = 0
        for d in range(dimensions):
            for i in range(len(squares)):
                squares[i] += (columns[d, i] - window[d]) ** 2
        first = squares.argmin()
        nearest, squares[first] = squares[first], math.inf
        second = squares.argmin()
        right = first // count == phonemes[n], second // count == phonemes[n]
        step = rate * (1 - n / len(windows))
        if right[0] and right[1]:
            step *= share
        elif right[0] == right[1] or nearest <= least_ratio * squares[second]:
            continue
        for moved, sign in ((first, 2 * right[0] - 1), (second, 2 * right[1] - 1)):
            for d in range(dimensions):
                columns[d, moved] += sign * step * (window[d] - columns[d, moved])
    return np.ascontiguousarray(columns.T).astype(np.float64).reshape(prototypes.shape)
