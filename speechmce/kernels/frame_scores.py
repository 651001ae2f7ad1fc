"""Scores of frames against states, with one frame in each lane.

A Gaussian's log density and a squared distance are both linear in a few powers of the frame, so
both are rows of coefficients times a panel of those powers.
"""

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.jit import inlined, kernel
from speechmce.kernels.lane_math import aligned_empty, aligned_zeros, exp, log, round_up
from speechmce.kernels.lanes import LANES, broadcast, load, maximum, store, where
from speechmce.kernels.tile import TILE, tile_product


@inlined
def _fill_lanes(frames: Floats, block: int, panel: Floats) -> None:
    for lane in range(min(LANES, len(frames) - block * LANES)):
        frame = frames[block * LANES + lane]
        for d in range(len(frame)):
            panel[d, lane] = frame[d]


@kernel
def plain_panels(frames: Floats) -> Floats:
    """Panels of (x, 1), as (blocks, depth, lanes)."""
    length, dimensions = frames.shape
    panels = aligned_zeros((round_up(length, LANES) // LANES, dimensions + 1, LANES))
    for block in range(len(panels)):
        _fill_lanes(frames, block, panels[block])
        store(1, panels, block, dimensions, 0)
    return panels


@kernel
def rectified_products(panels: Floats, rows: Floats, width: int) -> Floats:
    """A network's layer: panels of (max(rows @ panel, 0), 1). `rows` has a tile to spare."""
    blocks, depth, _ = panels.shape
    units, flat = aligned_empty((blocks, width + 1, LANES)), panels.reshape(-1, LANES)
    for block in range(blocks):
        for first in range(0, width, TILE):
            products = tile_product(rows, first, flat, block * depth, depth)
            for i in range(min(TILE, width - first)):
                store(maximum(products[i], 0), units, block, first + i, 0)
        store(1, units, block, width, 0)
    return units


@kernel
def frame_panels(frames: Floats, projection: Floats, width: int, squares: bool) -> Floats:
    """Panels of (z, z², 1), or without `squares` of (z / |z|, 1), as (blocks, depth, lanes).

    z is the first `width` rows of `projection @ (x, 1)`. The rows are padded to whole tiles.
    """
    length, dimensions = frames.shape
    depth = (2 * width if squares else width) + 1
    panels = aligned_zeros((round_up(length, LANES) // LANES, depth, LANES))
    inputs = aligned_zeros((dimensions + 1, LANES))
    store(1, inputs, dimensions)
    for block in range(len(panels)):
        _fill_lanes(frames, block, inputs)
        panel = panels[block]
        for first in range(0, width, TILE):
            products = tile_product(projection, first, inputs, 0, dimensions + 1)
            for i in range(min(TILE, width - first)):
                store(products[i], panel, first + i)
        norm = broadcast(1e-6)
        for d in range(width):
            square = load(panel, d) * load(panel, d)
            norm += square
            if squares:
                store(square, panel, width + d)
        if not squares:
            scale = exp(log(norm) * -0.5)
            for d in range(width):
                store(load(panel, d) * scale, panel, d)
        store(1, panel, depth - 1)
    return panels


@kernel
def best_products(panels: Floats, rows: Floats, begin: int, end: int, winners: Floats) -> Floats:
    """For each state s from `begin` to `end`, the greatest `rows[m, s] @ panel` at each frame.

    `rows` has a tile to spare. Unless it is empty, `winners` is filled with the m that won.
    """
    blocks, depth, _ = panels.shape
    scores = aligned_empty((round_up(end - begin, TILE), blocks * LANES))
    flat = panels.reshape(-1, LANES)
    for first in range(0, end - begin, TILE):
        for block in range(blocks):
            products = tile_product(rows[0], begin + first, flat, block * depth, depth)
            for i in range(TILE):
                store(products[i], scores, first + i, block * LANES)
        for m in range(1, len(rows)):
            for block in range(blocks):
                products = tile_product(rows[m], begin + first, flat, block * depth, depth)
                t = block * LANES
                for i in range(TILE):
                    earlier = load(scores, first + i, t)
                    store(maximum(products[i], earlier), scores, first + i, t)
                    if first + i < len(winners):
                        winner = where(products[i] > earlier, m, load(winners, first + i, t))
                        store(winner, winners, first + i, t)
    return scores[: end - begin]


@kernel
def soft_ratios(scores: Floats, background: Floats, limit: float) -> None:
    """Replace each score by its log ratio to `background`, bent to lie within ±`limit`."""
    for state in range(len(scores)):
        for t in range(0, scores.shape[1], LANES):
            ratio = load(scores, state, t) - load(background, t)
            store(ratio / (1 + maximum(ratio, 0 - ratio) * (1 / limit)), scores, state, t)


@kernel
def weighted_powers(panels: Floats, weights: Floats, winners: Floats, choices: int) -> Floats:
    """The gradient of Σ weights · `best_products` by its rows, as (choices, states, depth)."""
    sums = np.zeros((choices, len(weights), panels.shape[1]))
    for state in range(len(weights)):
        for t in range(weights.shape[1]):
            weight = weights[state, t]
            if weight != 0:
                total = sums[int(winners[state, t]) if len(winners) else 0, state]
                panel, lane = panels[t // LANES], t % LANES
                for d in range(len(total)):
                    total[d] += weight * panel[d, lane]
    return sums
