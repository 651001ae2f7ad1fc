"""Dynamic time warping over all paths: the power mean D = [mean D_path^(-ξ)]^(-1/ξ).

The power mean does not factor along a path, but with Z(u) = Σ_paths exp(-u D_path),

    mean D_path^(-ξ) = ∫ u^(ξ - 1) Z(u) du / (Γ(ξ) Z(0)),

and Z(u) does. The trapezoid rule in ln u takes the integral, with one node in each lane.
"""

import math

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.dtw import PackedTemplates, expand_frames
from speechmce.kernels.jit import inlined, kernel
from speechmce.kernels.lane_math import IMPOSSIBLE, aligned_zeros, exp, log, round_up
from speechmce.kernels.lanes import LANES, load, maximum, store, where

_LEAST_COST = 1e-6  # A path of zero distortion would need nodes out to infinity.
_TAIL = 14.0  # Nodes reach to where the integrand has fallen by this many nepers.
_NEGLIGIBLE = 1e-12


@inlined
def _cell_costs(powers: Floats, length: int, packed: PackedTemplates, place: int) -> Floats:
    block, lane = divmod(place, LANES)
    depth = powers.shape[1]
    costs = np.zeros((length, packed.lengths[packed.order[place]]))
    for f in range(costs.shape[1]):
        top = packed.tops[block] + f * depth
        for d in range(depth):
            coefficient = packed.panels[top + d, lane]
            for t in range(length):
                costs[t, f] += powers[t, d] * coefficient
    return np.maximum(costs, _LEAST_COST)


@inlined
def _nodes(costs: Floats, xi: float) -> tuple[Floats, float]:
    """Values of u that cover every path's peak at ξ / D_path, and their spacing in ln u.

    The last node is u = 0, which counts the paths.
    """
    # Every path visits each row, and none has more cells than rows and columns together.
    least = 0.0
    for t in range(len(costs)):
        least += costs[t].min()
    most = costs.max() * (costs.shape[0] + costs.shape[1])
    reach = math.sqrt(2 * _TAIL / xi)
    low = math.log(xi / most) - reach - _TAIL / xi
    high = math.log(xi / least) + math.log1p(reach + _TAIL / xi)
    count = round_up(int((high - low) / min(0.6, 1.1 / math.sqrt(xi))) + 3, LANES)
    spacing = (high - low) / (count - 2)
    nodes = np.zeros(count, np.float32)
    for i in range(count - 1):
        nodes[i] = math.exp(low + i * spacing)
    return nodes, spacing


@inlined
def _sum_paths(costs: Floats, nodes: Floats) -> tuple[Floats, Floats]:
    """ln Z(u) up to each cell, offset by one row and column, and the same before its own cost."""
    length, width = costs.shape
    after = aligned_zeros((length + 1, width + 1, len(nodes)))
    before = aligned_zeros(after.shape)
    after[0, 1:] = IMPOSSIBLE
    after[1:, 0] = IMPOSSIBLE
    for t in range(length):
        for f in range(width):
            for i in range(0, len(nodes), LANES):
                diagonal = load(after, t, f, i)
                above, left = load(after, t, f + 1, i), load(after, t + 1, f, i)
                best = maximum(diagonal, maximum(above, left))
                total = best + log(exp(diagonal - best) + exp(above - best) + exp(left - best))
                store(total, before, t + 1, f + 1, i)
                store(total - load(nodes, i) * costs[t, f], after, t + 1, f + 1, i)
    return after, before


@inlined
def _spread_back(after: Floats, before: Floats, flows: Floats) -> None:
    """Carry the last cell's entry in `flows` back over every path, in proportion to its weight."""
    for t in range(after.shape[0] - 1, 0, -1):
        for f in range(after.shape[1] - 1, 0, -1):
            for i in range(0, after.shape[2], LANES):
                flow, total = load(flows, t, f, i), load(before, t, f, i)
                flow = where(flow > _NEGLIGIBLE, flow, 0)
                for row, column in ((t - 1, f - 1), (t - 1, f), (t, f - 1)):
                    share = exp(load(after, row, column, i) - total)
                    store(load(flows, row, column, i) + flow * share, flows, row, column, i)


@kernel
def all_path_distortions(
    frames: Floats,
    starts: Ints,
    lengths: Ints,
    weights: Floats,
    packed: PackedTemplates,
    xi: float,
    with_moments: bool,
) -> tuple[Floats, Floats]:
    """D for each token and template of non-zero weight, and moments as `best_path_moments` has.

    Here a cell counts by ∂D/∂cost = (D/ξ) Σ_n q_n u_n occupancy_n, with q_n ∝ u_n^ξ Z(u_n).
    """
    distortions = np.zeros(weights.shape)
    powers = aligned_zeros((lengths.max(), frames.shape[1] + 2))
    moments = np.zeros((packed.lengths.sum(), powers.shape[1]))
    for n in range(len(starts)):
        expand_frames(frames[starts[n] : starts[n] + lengths[n]], powers)
        for place, template in enumerate(packed.order):
            if weights[n, template] == 0:
                continue
            costs = _cell_costs(powers, lengths[n], packed, place)
            nodes, spacing = _nodes(costs, xi)
            after, before = _sum_paths(costs, nodes)
            integrand = xi * np.log(nodes[:-1].astype(np.float64)) + after[-1, -1, :-1]
            heights = np.exp(integrand - integrand.max())
            log_integral = integrand.max() + math.log(heights.sum() * spacing)
            distortion = math.exp((math.lgamma(xi) + after[-1, -1, -1] - log_integral) / xi)
            distortions[n, template] = distortion
            if not with_moments:
                continue
            flows = aligned_zeros(after.shape)
            for i in range(len(heights)):
                flows[-1, -1, i] = distortion / xi * nodes[i] * heights[i] / heights.sum()
            _spread_back(after, before, flows)
            for t in range(costs.shape[0]):
                for f in range(costs.shape[1]):
                    count = weights[n, template] * flows[t + 1, f + 1].sum()
                    for d in range(powers.shape[1]):
                        moments[packed.starts[template] + f, d] += count * powers[t, d]
    return distortions, moments
