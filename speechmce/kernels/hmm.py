"""Scores and statistics of Gaussian-mixture HMMs.

The states of all classes lie in one row, `LANES` to a block, with impossible transitions between
classes. So one pass scores every class, and the classes may differ in size.
"""

import math
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import borrowing, inlined, kernel
from speechmce.kernels.lane_math import IMPOSSIBLE, aligned_zeros, exp, log, round_up
from speechmce.kernels.lanes import LANES, Lanes, at, broadcast, load, maximum, store, where
from speechmce.kernels.tile import TILE, add_transposed_product, tile_product

_NEGLIGIBLE = 1e-12  # A smaller occupancy is dropped before it turns subnormal.


class PackedHMM(NamedTuple):
    """A model as the kernels read it. Probabilities are logs, and z is a frame less `centre`.

    A diagonal Gaussian's log density is linear in (z, z², 1), so `panels[block, gaussian]` holds
    those coefficients for the states of a block. `arrivals[j, s]` is the transition into state s
    from state `s - jumps[j]`. Class k owns states `bounds[k] : bounds[k + 1]`.
    """

    centre: Floats
    panels: Floats
    jumps: Ints
    arrivals: Floats
    entries: Floats
    exits: Floats
    bounds: Ints


class _Trellis(NamedTuple):
    """Working memory for one token. A margin on both sides of `forward` absorbs the jumps."""

    powers: Floats
    densities: Floats
    sums: Floats
    emissions: Floats
    forward: Floats
    shares: Floats
    endings: Floats


@inlined
def _new_trellis(model: PackedHMM, longest: int, keep_all: bool) -> _Trellis:
    """Scoring alone overwrites what only the backward pass would read."""
    blocks, gaussians, depth, _ = model.panels.shape
    frames, states = round_up(longest, TILE), blocks * LANES
    margin = round_up(max(max(model.jumps), -min(model.jumps)), LANES)
    return _Trellis(
        aligned_zeros((frames, round_up(depth, TILE))),
        aligned_zeros((blocks if keep_all else 1, gaussians, frames, LANES)),
        aligned_zeros((2, frames, LANES)),
        aligned_zeros((frames, states)),
        aligned_zeros((2, states + 2 * margin)),
        aligned_zeros((frames if keep_all else 1, len(model.jumps), states)),
        aligned_zeros((states,)),
    )


@borrowing
def _pair_product(powers: Floats, t: int, rows: Floats, top: int, depth: int) -> tuple[Lanes, ...]:
    """Four frames from t on, times the panel at `rows[top]`, and then times the next panel.

    Each value of a frame serves two Gaussians, so this is twice as fast as `tile_product`.
    """
    a = b = c = d = e = f = g = h = broadcast(0)
    for k in range(depth):
        one, other = load(rows, top + k), load(rows, top + depth + k)
        w, x = at(powers, t, k), at(powers, t + 1, k)
        y, z = at(powers, t + 2, k), at(powers, t + 3, k)
        a, b, c, d = a + one * w, b + one * x, c + one * y, d + one * z
        e, f, g, h = e + other * w, f + other * x, g + other * y, h + other * z
    return a, b, c, d, e, f, g, h


@borrowing
def _mix(densities: Floats, length: int, s: int, emissions: Floats, sums: Floats) -> None:
    """Log-sum-exp over the Gaussians. Frames are the inner loop, as none waits for another.

    `sums` is working memory for each frame's best density, and for its total relative to that.
    """
    mixed = len(densities) > 1
    for t in range(length):
        best = load(densities, 0, t)
        for m in range(1, len(densities)):
            best = maximum(best, load(densities, m, t))
        store(best, sums, 0, t)
        store(0, sums, 1, t)
    for m in range(len(densities) if mixed else 0):
        for t in range(length):
            store(load(sums, 1, t) + exp(load(densities, m, t) - load(sums, 0, t)), sums, 1, t)
    for t in range(length):
        best = load(sums, 0, t)
        store(best + log(load(sums, 1, t)) if mixed else best, emissions, t, s)


@inlined
def _emit(token: Floats, model: PackedHMM, blocks: Ints, trellis: _Trellis) -> None:
    """Fill `emissions` with each state's log density, and `densities` with each Gaussian's."""
    centre, panels = model.centre, model.panels
    powers, emissions = trellis.powers, trellis.emissions
    length, dimensions = token.shape
    for t in range(length):
        for d in range(dimensions):
            powers[t, d] = token[t, d] - centre[d]
        for d in range(dimensions):
            powers[t, dimensions + d] = powers[t, d] * powers[t, d]
        powers[t, 2 * dimensions] = 1

    gaussians, depth = panels.shape[1:3]
    rows = panels.reshape(-1, LANES)
    for block in blocks:
        densities = trellis.densities[block % len(trellis.densities)]
        for m in range(0, gaussians, 2):
            top = (block * gaussians + m) * depth
            if m + 1 < gaussians:
                for first in range(0, length, 4):
                    products = _pair_product(powers, first, rows, top, depth)
                    for i in range(TILE):
                        store(products[i], densities, m + i // 4, first + i % 4)
            else:
                for first in range(0, length, TILE):
                    products = tile_product(powers, first, rows, top, depth)
                    for i in range(TILE):
                        store(products[i], densities, m, first + i)
        _mix(densities, length, block * LANES, emissions, trellis.sums)


@kernel
def state_log_densities(token: Floats, model: PackedHMM) -> Floats:
    """The log density of each frame in each state. Both axes are padded."""
    trellis = _new_trellis(model, len(token), False)
    _emit(token, model, np.arange(len(model.panels)), trellis)
    return trellis.emissions


@inlined
def _forward(length: int, model: PackedHMM, blocks: Ints, xi: float, trellis: _Trellis) -> Floats:
    """Return the last frame's forward scores, and note in `shares` where each state's came from.

    Paths merge as (1/ξ) ln Σ P^ξ: the forward algorithm at ξ = 1, and Viterbi's at ξ = ∞.
    """
    jumps, arrivals, entries = model.jumps, model.arrivals, model.entries
    emissions, forward, shares = trellis.emissions, trellis.forward, trellis.shares
    margin, traced = (forward.shape[1] - len(entries)) // 2, len(shares) > 1
    for block in blocks:
        s = block * LANES
        store(load(entries, s) + load(emissions, 0, s), forward, 0, margin + s)
    for t in range(1, length):
        now, row = t & 1, t * traced
        for block in blocks:
            s = block * LANES
            best, winner = broadcast(-math.inf), broadcast(0)
            for j in range(len(jumps)):
                arriving = load(forward, 1 - now, margin + s - jumps[j]) + load(arrivals, j, s)
                if traced or xi != math.inf:
                    store(arriving, shares, row, j, s)
                winner = where(arriving > best, j, winner)
                best = maximum(arriving, best)
            if xi == math.inf:
                for j in range(len(jumps) * traced):
                    store(where((winner - j) * (winner - j) < 0.5, 1, 0), shares, row, j, s)
            else:
                total = broadcast(0)
                for j in range(len(jumps)):
                    weight = exp((load(shares, row, j, s) - best) * xi)
                    store(weight, shares, row, j, s)
                    total += weight
                for j in range(len(jumps) * traced):
                    store(load(shares, row, j, s) / total, shares, row, j, s)
                best += log(total) * (1 / xi)
            store(maximum(best, IMPOSSIBLE) + load(emissions, t, s), forward, now, margin + s)
    return forward[(length - 1) & 1, margin:]


@inlined
def _finish(last: Floats, model: PackedHMM, k: int, xi: float, endings: Floats) -> float:
    """Class k's score. `endings` gets the share of it that ends in each of the class's states."""
    begin, end, exits = model.bounds[k], model.bounds[k + 1], model.exits
    winner = begin
    for s in range(begin, end):
        endings[s] = last[s] + exits[s]
        if endings[s] > endings[winner]:
            winner = s
    best, total = endings[winner], 0.0
    for s in range(begin, end):
        if xi == math.inf:
            endings[s] = s == winner
        else:
            endings[s] = math.exp(max(xi * (endings[s] - best), -40))
        total += endings[s]
    for s in range(begin, end):
        endings[s] /= total
    return best + math.log(total) / xi


@kernel
def hmm_scores(frames: Floats, starts: Ints, lengths: Ints, model: PackedHMM, xi: float) -> Floats:
    """The log-likelihood of each token under each class."""
    scores = np.empty((len(starts), len(model.bounds) - 1))
    trellis = _new_trellis(model, max(lengths), False)
    blocks = np.arange(len(model.panels))
    for n in range(len(starts)):
        _emit(frames[starts[n] : starts[n] + lengths[n]], model, blocks, trellis)
        last = _forward(lengths[n], model, blocks, xi, trellis)
        for k in range(scores.shape[1]):
            scores[n, k] = _finish(last, model, k, xi, trellis.endings)
    return scores


@inlined
def _backward(
    length: int, jumps: Ints, blocks: Ints, shares: Floats, occupancy: Floats, moves: Floats
) -> None:
    """Carry the last frame's occupancy back along `shares`, adding what flows to `moves`."""
    margin = (occupancy.shape[1] - moves.shape[1]) // 2
    for t in range(length - 1, 0, -1):
        for block in blocks:
            store(0, occupancy, t - 1, margin + block * LANES)
        for j in range(len(jumps)):
            for block in blocks:
                s = block * LANES
                flow = load(occupancy, t, margin + s) * load(shares, t, j, s)
                flow = where(maximum(flow, 0 - flow) > _NEGLIGIBLE, flow, 0)
                store(load(moves, j, s) + flow, moves, j, s)
                source = margin + s - jumps[j]
                store(load(occupancy, t - 1, source) + flow, occupancy, t - 1, source)


@inlined
def _add_moments(
    length: int, blocks: Ints, trellis: _Trellis, occupancy: Floats, moments: Floats
) -> None:
    """Split each state's occupancy among its Gaussians, and add up (z, z², 1) under it."""
    emissions = trellis.emissions
    margin = (occupancy.shape[1] - emissions.shape[1]) // 2
    for block in blocks:
        s = block * LANES
        for m in range(moments.shape[1]):
            counts = trellis.densities[block, m]
            for t in range(length):
                share = exp(load(counts, t) - load(emissions, t, s))
                store(share * load(occupancy, t, margin + s), counts, t)
            add_transposed_product(trellis.powers, counts, length, moments[block, m])


@kernel
def hmm_statistics(
    frames: Floats, starts: Ints, lengths: Ints, weights: Floats, model: PackedHMM, xi: float
) -> tuple[Floats, Floats, float]:
    """Occupancy statistics, with token n counted `weights[n, k]` times in class k.

    One-hot weights give Baum-Welch's statistics, and MCE's weights give its gradient. Returns
    the moments of (z, z², 1) as (block, gaussian, moment, lane), the transition counts laid out
    like `arrivals`, and the weighted sum of the scores.
    """
    trellis = _new_trellis(model, max(lengths), True)
    block_count, gaussians = model.panels.shape[:2]
    moments = aligned_zeros((block_count, gaussians, trellis.powers.shape[1], LANES))
    moves = aligned_zeros(model.arrivals.shape)
    occupancy = aligned_zeros((max(lengths), trellis.forward.shape[1]))
    margin = (occupancy.shape[1] - moves.shape[1]) // 2
    bounds, wanted, total = model.bounds, np.empty(block_count, np.int64), 0.0
    for n in range(len(starts)):
        count = 0
        for k in range(weights.shape[1]):
            if weights[n, k] != 0:
                for block in range(bounds[k] // LANES, (bounds[k + 1] - 1) // LANES + 1):
                    if count == 0 or wanted[count - 1] != block:
                        wanted[count] = block
                        count += 1
        if count == 0:
            continue
        blocks, length = wanted[:count], lengths[n]
        _emit(frames[starts[n] : starts[n] + length], model, blocks, trellis)
        last = _forward(length, model, blocks, xi, trellis)
        occupancy[length - 1] = 0
        for k in range(weights.shape[1]):
            if weights[n, k] != 0:
                total += weights[n, k] * _finish(last, model, k, xi, trellis.endings)
                for s in range(bounds[k], bounds[k + 1]):
                    occupancy[length - 1, margin + s] = weights[n, k] * trellis.endings[s]
        _backward(length, model.jumps, blocks, trellis.shares, occupancy, moves)
        _add_moments(length, blocks, trellis, occupancy, moments)
    return moments, moves, total
