"""The search for chains of states anywhere in a stream, with one frame in each lane.

A path remains in each state for 1 to D frames, which limits its slope. A state adds the mean of
its frames' scores and a score for that duration, and a chain's score is the mean over
its states. So a state depends only on the one before it, and whole rows advance at once.
"""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import borrowing, kernel
from speechmce.kernels.lane_math import IMPOSSIBLE, LEAST_POSSIBLE, aligned_zeros, round_up
from speechmce.kernels.lanes import LANES, Lanes, broadcast, load, maximum, store, where


@borrowing
def _swap_margin(row: Floats, margin: int, length: int, carried: Floats) -> None:
    """Put the last call's final values just before the row's frames, and keep this call's."""
    before, final = row[margin - len(carried) :], row[margin + length - len(carried) :]
    for lag in range(len(carried)):
        before[lag] = carried[lag]
    for lag in range(len(carried)):
        carried[lag] = final[lag]


@borrowing
def _best_duration(
    scores: Floats,
    totals: Floats,
    spans: Floats,
    t: int,
    duration_scores: Floats,
    shares: tuple[float, ...],
) -> tuple[Lanes, Lanes, Lanes]:
    """The best total for leaving a state at frame t, its path's length before, and its duration."""
    held, duration = load(scores, t), broadcast(1)
    best, span = load(totals, t - 1) + duration_scores[0] + held, load(spans, t - 1)
    count = duration
    for lag in range(1, len(shares)):
        held += load(scores, t - lag)
        count += 1
        total = load(totals, t - lag - 1) + duration_scores[lag] + held * shares[lag]
        better = total > best
        duration, span = (
            where(better, count, duration),
            where(better, load(spans, t - lag - 1), span),
        )
        best = maximum(total, best)
    return maximum(best, IMPOSSIBLE), span, duration


@kernel
def advance_chains(
    scores: Floats,
    length: int,
    bounds: Ints,
    duration_scores: Floats,
    shares: tuple[float, ...],
    carry: Floats,
    durations: Floats,
) -> tuple[Floats, Floats]:
    """The score and the length of each chain's best path that ends at each of `length` frames.

    `scores` is (states, frames padded to lanes). `carry` is (states, 3, D), begins as
    `IMPOSSIBLE`, and links one call to the next. Unless it is empty, `durations` is filled with the
    best duration of each state that ends at each frame. `shares` is 1, 1/2 ... 1/D: as a tuple, it
    lets the compiler unroll the loop over durations.
    """
    padded, margin = scores.shape[1], round_up(len(shares), LANES)
    results = np.empty((2, len(bounds) - 1, padded), np.float32)
    work = aligned_zeros((5, margin + padded))
    own, totals, spans, next_totals, next_spans = work[0], work[1], work[2], work[3], work[4]
    for chain in range(len(bounds) - 1):
        totals[:] = 0
        spans[:] = 0
        for state in range(bounds[chain], bounds[chain + 1]):
            for t in range(0, padded, LANES):
                store(load(scores, state, t), own, margin + t)
            _swap_margin(own, margin, length, carry[state, 0])
            if state > bounds[chain]:
                _swap_margin(totals, margin, length, carry[state, 1])
                _swap_margin(spans, margin, length, carry[state, 2])
            lengths = duration_scores[state]
            for t in range(margin, margin + padded, LANES):
                best, span, duration = _best_duration(own, totals, spans, t, lengths, shares)
                store(best, next_totals, t)
                store(span + duration, next_spans, t)
                if len(durations):
                    store(duration, durations, state, t - margin)
            totals, spans, next_totals, next_spans = next_totals, next_spans, totals, spans
        scale = 1 / (bounds[chain + 1] - bounds[chain])
        for t in range(0, padded, LANES):
            store(load(totals, margin + t) * scale, results, 0, chain, t)
            store(load(spans, margin + t), results, 1, chain, t)
    return results[0, :, :length], results[1, :, :length]


@kernel
def trace_chains(
    durations: Floats, bounds: Ints, weights: Floats, longest: int
) -> tuple[Floats, Floats]:
    """The gradient of Σ weights · totals by `advance_chains`' scores and duration scores."""
    by_score, by_duration = np.zeros_like(durations), np.zeros((len(durations), longest))
    for chain in range(len(bounds) - 1):
        flow = weights[chain] / (bounds[chain + 1] - bounds[chain])
        earlier = np.zeros_like(flow)
        for state in range(bounds[chain + 1] - 1, bounds[chain] - 1, -1):
            for t in range(len(flow)):
                if flow[t] != 0:
                    duration = int(durations[state, t])
                    if 0 < duration <= t:
                        by_duration[state, duration - 1] += flow[t]
                        earlier[t - duration] += flow[t]
                        for frame in range(t - duration + 1, t + 1):
                            by_score[state, frame] += flow[t] / duration
                    flow[t] = 0
            flow, earlier = earlier, flow
    return by_score, by_duration


@kernel
def pick_peaks(
    totals: Floats, spans: Floats, owners: Ints, first: int, wait: int, gap: int, held: Floats
) -> Floats:
    """Merge overlapping paths into their best, as rows of (keyword, score, start, stop, settled).

    Frames are counted from the stream's start, and column 0 is frame `first`. A peak is settled
    once no better overlapping path has ended for `wait` frames, and is dropped if a better one
    overlaps it from before. Paths less than `gap` frames apart count as overlapping.
    `held[keyword]` links one call to the next: the score, start and stop of the open peak and of
    the last settled one, which begin as `IMPOSSIBLE`.
    """
    peaks = np.empty((len(held) * totals.shape[1], 5))
    count = 0
    bests, lengths = np.full((2, len(held), totals.shape[1]), -np.inf, np.float32)
    for chain, keyword in enumerate(owners):
        for t in range(totals.shape[1]):
            if totals[chain, t] > bests[keyword, t]:
                bests[keyword, t], lengths[keyword, t] = totals[chain, t], spans[chain, t]
    for keyword in range(len(held)):
        score, start, stop, last_score, last_start, last_stop = held[keyword]
        for t in range(totals.shape[1]):
            now, total = first + t + 1.0, bests[keyword, t]
            began = now - lengths[keyword, t]
            possible = total > LEAST_POSSIBLE
            # A word said twice running may share a few frames with itself.
            apart = possible and began >= stop + gap - (stop - start) / 4
            if score > IMPOSSIBLE and (apart or now - stop > wait):
                peaks[count] = float(keyword), score, start, stop, now
                count += 1
                last_score, last_start, last_stop, score = score, start, stop, IMPOSSIBLE
            clear = last_stop + gap - (last_stop - last_start) / 4
            if total > score and possible and (total > last_score or began >= clear):
                score, start, stop = total, began, now
        held[keyword] = score, start, stop, last_score, last_start, last_stop
    return peaks[:count].copy()
