"""Dynamic time warping along the best path, with one template in each lane.

A path runs from both first frames to both last frames, stepping in the token, the template or
both. Its distortion is the sum of w |x - r|² over its cells.
"""

import math
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import inlined, kernel
from speechmce.kernels.lane_math import aligned_zeros, round_up
from speechmce.kernels.lanes import LANES, load, maximum, minimum, store
from speechmce.kernels.tile import TILE, tile_product

# Scoring needs only a tile's rows and the one above, so it cycles through this many.
_RING = 2 * TILE


class PackedTemplates(NamedTuple):
    """Templates as the kernels read them.

    w |x - r|² is linear in (x, |x|², 1), and `panels` holds those coefficients. Block b has the
    templates `order[b * LANES : (b + 1) * LANES]`, longest first, and its frame f starts at row
    `tops[b] + f * (dimensions + 2)`. Template i owns frames `starts[i] : starts[i] + lengths[i]`.
    """

    panels: Floats
    tops: Ints
    order: Ints
    starts: Ints
    lengths: Ints


@kernel
def pack_templates(
    frames: Floats, weights: Floats, starts: Ints, lengths: Ints, order: Ints
) -> PackedTemplates:
    dimensions = frames.shape[1]
    depth = dimensions + 2
    tops = np.zeros(round_up(len(order), LANES) // LANES + 1, np.int64)
    for block in range(len(tops) - 1):
        tops[block + 1] = tops[block] + lengths[order[block * LANES]] * depth
    panels = aligned_zeros((tops[-1], LANES))
    for place, template in enumerate(order):
        block, lane = divmod(place, LANES)
        for f in range(lengths[template]):
            frame, weight = frames[starts[template] + f], weights[starts[template] + f]
            top, norm = max(tops[block] + f * depth, 0), 0.0
            for d in range(dimensions):
                panels[top + d, lane] = -2 * weight * frame[d]
                norm += frame[d] * frame[d]
            panels[top + dimensions, lane] = weight
            panels[top + dimensions + 1, lane] = weight * norm
    return PackedTemplates(panels, tops, order, starts, lengths)


@inlined
def expand_frames(token: Floats, powers: Floats) -> None:
    """Fill the start of row t of `powers` with (x, |x|², 1)."""
    length, dimensions = token.shape
    for t in range(length):
        norm = np.float32(0)
        for d in range(dimensions):
            powers[t, d] = token[t, d]
            norm += token[t, d] * token[t, d]
        powers[t, dimensions] = norm
        powers[t, dimensions + 1] = 1


@inlined
def _warp(
    powers: Floats, length: int, depth: int, packed: PackedTemplates, block: int, lattice: Floats
) -> None:
    """Fill `lattice[f + 1, (t + 1) % rows]` with the least distortion up to cell (t, f).

    The lattice's count of rows is a power of two.
    """
    panels, top = packed.panels, packed.tops[block]
    width, wrap = packed.lengths[packed.order[block * LANES]], lattice.shape[1] - 1
    for f in range(width):
        store(math.inf, lattice, f + 1, 0)
    store(0, lattice, 0, 0)
    for first in range(0, length, TILE):
        for i in range(TILE):
            store(math.inf, lattice, 0, (first + i + 1) & wrap)
        for f in range(width):
            costs = tile_product(powers, first, panels, top + f * depth, depth)
            diagonal, above = load(lattice, f, first & wrap), load(lattice, f + 1, first & wrap)
            for i in range(TILE):
                row = (first + i + 1) & wrap
                left = load(lattice, f, row)
                # Rounding can take a norm less a dot product below zero.
                above = maximum(costs[i], 0) + minimum(minimum(diagonal, left), above)
                store(above, lattice, f + 1, row)
                diagonal = left


@kernel
def best_distortions(
    frames: Floats, starts: Ints, lengths: Ints, packed: PackedTemplates
) -> Floats:
    """The best path's distortion between each token and each template."""
    order, widths, depth = packed.order, packed.lengths, frames.shape[1] + 2
    distortions = np.empty((len(starts), len(order)))
    powers = aligned_zeros((round_up(lengths.max(), TILE), depth))
    lattice = aligned_zeros((widths.max() + 1, _RING, LANES))
    for n in range(len(starts)):
        expand_frames(frames[starts[n] : starts[n] + lengths[n]], powers)
        for block in range(len(packed.tops) - 1):
            _warp(powers, lengths[n], depth, packed, block, lattice)
            for lane, template in enumerate(order[block * LANES : (block + 1) * LANES]):
                distortions[n, template] = lattice[widths[template], lengths[n] % _RING, lane]
    return distortions


@inlined
def _step_back(lattice: Floats, f: int, t: int, lane: int) -> tuple[int, int]:
    diagonal = lattice[f - 1, t - 1, lane]
    left, above = lattice[f - 1, t, lane], lattice[f, t - 1, lane]
    if f > 1 and t > 1 and diagonal <= min(left, above):
        return f - 1, t - 1
    return (f - 1, t) if t == 1 or (f > 1 and left <= above) else (f, t - 1)


@kernel
def best_path_moments(
    frames: Floats, starts: Ints, lengths: Ints, weights: Floats, packed: PackedTemplates
) -> Floats:
    """For each template frame, the sum of (x, |x|², 1) over the frames that it is matched with.

    Token n counts `weights[n, i]` times for template i. Rows are padded to whole vectors.
    """
    order, widths, depth = packed.order, packed.lengths, frames.shape[1] + 2
    powers = aligned_zeros((round_up(lengths.max(), TILE), round_up(depth, LANES)))
    moments = aligned_zeros((widths.sum(), powers.shape[1]))
    rows = _RING
    while rows <= len(powers):
        rows *= 2
    lattice = aligned_zeros((widths.max() + 1, rows, LANES))
    for n in range(len(starts)):
        warped = -1
        for place, template in enumerate(order):
            weight = weights[n, template]
            if weight == 0:
                continue
            block, lane = divmod(place, LANES)
            if warped < 0:
                expand_frames(frames[starts[n] : starts[n] + lengths[n]], powers)
            if warped != block:
                _warp(powers, lengths[n], depth, packed, block, lattice)
                warped = block
            f, t = widths[template], lengths[n]
            while f > 0:
                row = packed.starts[template] + f - 1
                for d in range(0, depth, LANES):
                    store(load(moments, row, d) + load(powers, t - 1, d) * weight, moments, row, d)
                f, t = _step_back(lattice, f, t, lane)
    return moments
