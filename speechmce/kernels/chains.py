"""The search for chains of states anywhere in a stream, with one frame in each lane.

A path stays in each state for 1 to D frames, which limits its slope. A state adds the mean of
its frames' scores and a score for the length of the stay, and a chain's score is the mean over
its states. So a state depends only on the one before it, and whole rows advance at once.
"""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import kernel
from speechmce.kernels.lane_math import IMPOSSIBLE, aligned_zeros, round_up
from speechmce.kernels.lanes import LANES, broadcast, load, maximum, store, where


@kernel
def advance_chains(
    scores: Floats, length: int, bounds: Ints, stay_scores: Floats, carry: Floats, stays: Floats
) -> tuple[Floats, Floats]:
    """The score and the length of each chain's best path that ends at each of `length` frames.

    `scores` is (states, frames padded to lanes). `carry` is (states, 3, D), begins as
    `IMPOSSIBLE`, and links one call to the next. Unless it is empty, `stays` is filled with the
    best stay in each state that ends at each frame.
    """
    longest, padded = stay_scores.shape[1], scores.shape[1]
    margin = round_up(longest, LANES)
    totals = np.empty((len(bounds) - 1, padded), np.float32)
    spans = np.empty_like(totals)
    shares = (1 / np.arange(1, longest + 1)).astype(np.float32)
    # Row 0 holds a state's scores. Rows 1, 2 and 3, 4 take turns to hold totals and lengths.
    work = aligned_zeros((5, margin + padded))
    for chain in range(len(bounds) - 1):
        source, target = 1, 3
        work[1:3] = 0
        for state in range(bounds[chain], bounds[chain + 1]):
            for t in range(0, padded, LANES):
                store(load(scores, state, t), work, 0, margin + t)
            for slot, row in enumerate((0, source, source + 1)):
                if slot == 0 or state > bounds[chain]:
                    for lag in range(longest):
                        work[row, margin - longest + lag] = carry[state, slot, lag]
                    for lag in range(longest):
                        carry[state, slot, lag] = work[row, margin + length - longest + lag]
            for t in range(margin, margin + padded, LANES):
                best = broadcast(IMPOSSIBLE)
                held = span = stay = broadcast(0)
                for lag in range(longest):
                    held += load(work, 0, t - lag)
                    total = load(work, source, t - lag - 1) + stay_scores[state, lag]
                    total += held * shares[lag]
                    better = total > best
                    stay = where(better, lag + 1, stay)
                    span = where(better, load(work, source + 1, t - lag - 1), span)
                    best = maximum(total, best)
                store(best, work, target, t)
                store(span + stay, work, target + 1, t)
                if len(stays):
                    store(stay, stays, state, t - margin)
            source, target = target, source
        scale = 1 / (bounds[chain + 1] - bounds[chain])
        for t in range(0, padded, LANES):
            store(load(work, source, margin + t) * scale, totals, chain, t)
            store(load(work, source + 1, margin + t), spans, chain, t)
    return totals[:, :length], spans[:, :length]


@kernel
def trace_chains(
    stays: Floats, bounds: Ints, weights: Floats, longest: int
) -> tuple[Floats, Floats]:
    """The gradient of Σ weights · totals by `advance_chains`' scores, and by its stay scores."""
    by_score, by_stay = np.zeros_like(stays), np.zeros((len(stays), longest))
    for chain in range(len(bounds) - 1):
        flow = weights[chain] / (bounds[chain + 1] - bounds[chain])
        earlier = np.zeros_like(flow)
        for state in range(bounds[chain + 1] - 1, bounds[chain] - 1, -1):
            for t in range(len(flow)):
                if flow[t] != 0:
                    stay = int(stays[state, t])
                    if 0 < stay <= t:
                        by_stay[state, stay - 1] += flow[t]
                        earlier[t - stay] += flow[t]
                        for frame in range(t - stay + 1, t + 1):
                            by_score[state, frame] += flow[t] / stay
                    flow[t] = 0
            flow, earlier = earlier, flow
    return by_score, by_stay


@kernel
def pick_peaks(
    totals: Floats, spans: Floats, owners: Ints, first: int, wait: int, held: Floats
) -> Floats:
    """Merge overlapping paths into their best, as rows of (keyword, score, start, stop, settled).

    Frames are counted from the stream's start, and column 0 is frame `first`. A peak is settled
    once no better overlapping path has ended for `wait` frames, and is dropped if a better one
    overlaps it from before. `held[keyword]` links one call to the next: the score, start and
    stop of the open peak and of the last settled one, which begin as `IMPOSSIBLE`.
    """
    peaks = np.empty((len(held) * totals.shape[1], 5))
    count = 0
    for keyword in range(len(held)):
        begin, end = np.searchsorted(owners, keyword), np.searchsorted(owners, keyword + 1)
        score, start, stop, last_score, last_start, last_stop = held[keyword]
        for t in range(totals.shape[1]):
            best = int(begin)
            for chain in range(begin + 1, end):
                if totals[chain, t] > totals[best, t]:
                    best = chain
            now, total = first + t + 1.0, totals[best, t]
            began = now - spans[best, t]
            possible = total > 1e-10 * IMPOSSIBLE
            # A word said twice running may share a few frames with itself.
            apart = possible and began >= stop - (stop - start) / 4
            if score > IMPOSSIBLE and (apart or now - stop > wait):
                peaks[count] = float(keyword), score, start, stop, now
                count += 1
                last_score, last_start, last_stop, score = score, start, stop, IMPOSSIBLE
            shadowed = total <= last_score and began < last_stop - (last_stop - last_start) / 4
            if possible and total > score and not shadowed:
                score, start, stop = total, began, now
        held[keyword] = score, start, stop, last_score, last_start, last_stop
    return peaks[:count].copy()
