"""Viterbi beam search over a network of left-right HMMs, by token passing.

Each state holds up to N tokens, no two with the same string of words, so the N strings that
reach the end are exactly the N best within the beam. The trail is the table of backpointers.
"""

import math
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Bools, Floats, Ints
from speechmce.kernels.jit import borrowing, brief_kernel, kernel
from speechmce.kernels.lanes import LANES, at, broadcast, load, maximum, store, where, widen

NONE = -1
SILENCE = 0  # The number of the unit that may come between words.
FIRST, LAST = 0, 1  # The junctions at which paths begin and end.
STATES = 3  # In every HMM.
PLACES = 1 + STATES
_HASH_MULTIPLIER = 6364136223846793005


class Network(NamedTuple):
    """Node i is an instance of HMM `units[i]`, or a junction that takes no time if that is NONE.

    Entering it begins word `words[i]`, unless that is NONE. Its arcs are `targets` and `weights`
    over `first_arcs[i] : first_arcs[i + 1]`.
    """

    units: Ints
    words: Ints
    first_arcs: Ints
    targets: Ints
    weights: Floats


class Beam(NamedTuple):
    """The tokens, in order of node, place and rank. A node's places are its entry and its states.

    A token is a score, a hash of its words, and its latest row in the trail. `active` lists the
    HMMs with tokens and `queue` the junctions. `listed` flags both. `counts` has the lengths of
    `active`, `queue` and the trail.
    """

    scores: Floats
    strings: Ints
    rows: Ints
    active: Ints
    queue: Ints
    listed: Bools
    counts: Ints


@borrowing
def _offer(beam: Beam, ranks: int, place: int, score: float, string: int, row: int) -> None:
    """Let a token displace a worse one with the same words, or else the worst."""
    scores, strings, rows = beam.scores, beam.strings, beam.rows
    slot = first = place * ranks
    for other in range(first + 1, first + ranks):
        if at(strings, slot) == string:
            break
        if at(strings, other) == string or at(scores, other) < at(scores, slot):
            slot = other
    # Choosing between values is quicker than a branch that no processor could predict.
    better, index = score > at(scores, slot), np.uintp(slot)
    scores[index] = score if better else at(scores, slot)
    strings[index] = string if better else at(strings, slot)
    rows[index] = row if better else at(rows, slot)


@borrowing
def _leave(network: Network, beam: Beam, ranks: int, token: int, row: int, floor: float) -> None:
    """Pass a token along each of its node's arcs."""
    node, score, string = token // (PLACES * ranks), at(beam.scores, token), at(beam.strings, token)
    for arc in range(at(network.first_arcs, node), at(network.first_arcs, node + 1)):
        target, arriving = at(network.targets, arc), score + at(network.weights, arc)
        if arriving <= floor and target != LAST:
            continue
        word = at(network.words, target)
        longer = string if word == NONE else string * _HASH_MULTIPLIER + word + 1
        _offer(beam, ranks, target * PLACES, arriving, longer, row)
        if target != LAST and not beam.listed[target]:
            beam.listed[target] = True
            if at(network.units, target) == NONE:
                beam.queue[beam.counts[1] % len(beam.queue)] = target
                beam.counts[1] += 1
            else:
                beam.active[beam.counts[0]] = target
                beam.counts[0] += 1


@borrowing
def _cross_junctions(network: Network, beam: Beam, ranks: int, floor: float) -> None:
    """First come, first served, so that a busy junction gathers its tokens before they fan out."""
    served = 0
    while served < beam.counts[1]:
        node = beam.queue[served % len(beam.queue)]
        served += 1
        beam.listed[node] = False
        for token in range(node * PLACES * ranks, (node * PLACES + 1) * ranks):
            if beam.scores[token] > floor:
                _leave(network, beam, ranks, token, beam.rows[token], floor)
            beam.scores[token] = -math.inf
    beam.counts[1] = 0


@brief_kernel
def start_search(network: Network, ranks: int) -> Beam:
    """One token at the first junction, passed on to the entries that it can reach."""
    nodes = len(network.units)
    beam = Beam(
        np.full(nodes * PLACES * ranks, -math.inf),
        np.zeros(nodes * PLACES * ranks, np.int64),
        np.full(nodes * PLACES * ranks, NONE),
        np.zeros(nodes, np.int64),
        np.full(nodes, FIRST),
        np.zeros(nodes, np.bool_),
        np.array([0, 1, 0]),
    )
    beam.scores[FIRST], beam.strings[FIRST] = 0, 1
    _cross_junctions(network, beam, ranks, -math.inf)
    return beam


@borrowing
def _consume(
    network: Network, beam: Beam, ranks: int, transitions: Floats, densities: Floats, t: int
) -> float:
    """Move every token on by frame t, and return the best score."""
    scores, best = beam.scores, -math.inf
    for i in range(beam.counts[0]):
        entry, first_state = (
            at(beam.active, i) * PLACES,
            at(network.units, at(beam.active, i)) * STATES,
        )
        for step in range(STATES - 1, -1, -1):
            place, state = entry + step + 1, first_state + step
            density = at(densities, t, state)
            for token in range(place * ranks, (place + 1) * ranks):
                score = at(scores, token) + (at(transitions, state, 0) + density)
                scores[np.uintp(token)], best = score, max(best, score)
            advance = density + (at(transitions, state - 1, 1) if step else 0)
            for token in range((place - 1) * ranks, place * ranks):
                score = at(scores, token) + advance
                best = max(best, score)
                if ranks == 1 or score > -math.inf:
                    _offer(beam, ranks, place, score, at(beam.strings, token), at(beam.rows, token))
        for token in range(entry * ranks, (entry + 1) * ranks):
            scores[np.uintp(token)] = -math.inf
    return best


@borrowing
def _prune(beam: Beam, ranks: int, floor: float) -> None:
    scores, kept = beam.scores, 0
    for i in range(beam.counts[0]):
        node, alive = at(beam.active, i), False
        for token in range((node * PLACES + 1) * ranks, (node + 1) * PLACES * ranks):
            within = at(scores, token) > floor
            scores[np.uintp(token)] = at(scores, token) if within else -math.inf
            alive |= within
        beam.listed[np.uintp(node)] = alive
        beam.active[np.uintp(kept)] = node
        kept += alive
    beam.counts[0] = kept


@borrowing
def _exit_units(
    network: Network, beam: Beam, ranks: int, floor: float, end: int, trail: Floats
) -> None:
    for token in range(LAST * PLACES * ranks, (LAST * PLACES + 1) * ranks):
        beam.scores[token] = -math.inf
    for i in range(beam.counts[0]):
        node = at(beam.active, i)
        for token in range((node * PLACES + STATES) * ranks, (node + 1) * PLACES * ranks):
            if at(beam.scores, token) > floor:
                number = beam.counts[2]
                row, beam.counts[2] = np.uintp(number), number + 1
                trail[row, 0], trail[row, 1] = node, end
                trail[row, 2], trail[row, 3] = at(beam.rows, token), at(beam.scores, token)
                _leave(network, beam, ranks, token, number, floor)
    _cross_junctions(network, beam, ranks, floor)


@kernel
def advance(
    network: Network,
    beam: Beam,
    transitions: Floats,
    densities: Floats,
    first_frame: int,
    width: float,
    trail: Floats,
) -> int:
    """Search on through `densities`, and return how many frames were used before `trail` filled.

    `transitions[s]` scores staying in state s and advancing from it. `trail` gains a row of
    (node, end frame, previous row, score) for each token that leaves an HMM.
    """
    many = len(beam.scores) // (PLACES * len(network.units))
    for t in range(len(densities)):
        if beam.counts[2] + beam.counts[0] * many > len(trail):
            return t
        # The same steps twice, so that the compiler can drop the loops over a single rank.
        if many == 1:
            floor = _consume(network, beam, 1, transitions, densities, t) - width
            _prune(beam, 1, floor)
            _exit_units(network, beam, 1, floor, first_frame + t + 1, trail)
        else:
            floor = _consume(network, beam, many, transitions, densities, t) - width
            _prune(beam, many, floor)
            _exit_units(network, beam, many, floor, first_frame + t + 1, trail)
    return len(densities)


@brief_kernel
def trace_back(network: Network, trail: Floats, row: int) -> tuple[Ints, Ints, Floats, Ints]:
    """The path that leads to `row` of the trail.

    Gives its units, the frame and the score at each of their bounds, and a row of (word, first
    unit, last unit) for each word.
    """
    rows = []
    while row != NONE:
        rows.append(row)
        row = int(trail[row, 2])
    units, spans = np.empty(len(rows), np.int64), np.empty((len(rows), 3), np.int64)
    bounds, totals, count = np.zeros(len(rows) + 1, np.int64), np.zeros(len(rows) + 1), 0
    for i, row in enumerate(rows[::-1]):
        node = int(trail[row, 0])
        units[i], bounds[i + 1], totals[i + 1] = network.units[node], trail[row, 1], trail[row, 3]
        if network.words[node] != NONE:
            spans[count] = network.words[node], i, i
            count += 1
        elif units[i] != SILENCE:
            spans[count - 1, 2] = i
    return units, bounds, totals, spans[:count]


@kernel
def compact_trail(beam: Beam, trail: Floats) -> None:
    """Drop the rows that no living token leads back to, so that memory does not grow with time."""
    rows, scores = beam.rows, beam.scores
    wanted = np.zeros(beam.counts[2] + 1, np.bool_)  # The spare entry at the end stands for NONE.
    for token in range(len(rows)):
        if scores[token] == -math.inf:
            rows[token] = NONE
        wanted[rows[token]] = True
    for row in range(beam.counts[2] - 1, -1, -1):
        if wanted[row]:
            wanted[int(trail[row, 2])] = True
    moved, kept = np.full(len(wanted), NONE), 0
    for row in range(beam.counts[2]):
        if wanted[row]:
            for column in range(trail.shape[1]):
                trail[kept, column] = trail[row, column]
            trail[kept, 2], moved[row] = moved[int(trail[kept, 2])], kept
            kept += 1
    for token in range(len(rows)):
        rows[token] = moved[rows[token]]
    beam.counts[2] = kept


@kernel
def relative_scores(densities: Floats, spread: float, scores: Floats) -> None:
    """Shift and scale each frame into `scores`, so that its best is 0 and its mean -`spread`."""
    frames, states = densities.shape
    for t in range(frames):
        best, total = at(densities, t, 0), 0.0
        for s in range(states):
            best, total = max(best, at(densities, t, s)), total + at(densities, t, s)
        scale = np.float32(spread / (1e-6 + best - total / states))
        for s in range(states):
            scores[t, s] = (at(densities, t, s) - best) * scale


@kernel
def advance_loop(
    tokens: Floats, transitions: Floats, densities: Floats, first: int, width: float, ends: Floats
) -> None:
    """`advance` for a loop of all units. All are entered in every frame, so it keeps no lists.

    `tokens` is (2, 1 + states): from column 1 on, each state's score, and the frame at which its
    unit began. It has `LANES` columns to spare. `ends[t]` gets those two of the best token that
    leaves a unit before frame t, and `ends[first]` is given.
    """
    states = tokens.shape[1] - 1 - LANES
    stays, moves, entries = [np.full(states + LANES, -math.inf) for _ in range(3)]
    stays[:states], moves[1:states] = transitions[:states, 0], transitions[: states - 1, 1]
    moves[::STATES], entries[:states:STATES] = -math.inf, 0
    row, bests = np.zeros(states + LANES, np.float32), np.empty(LANES)
    for t in range(len(densities)):
        for s in range(states):
            row[s] = densities[t, s]
        now, best = first + t, widen(broadcast(-math.inf))
        # From the last state down, so that each reads the old token of the one before it.
        for s in range((states - 1) // LANES * LANES, -1, -LANES):
            entering = load(entries, s) + at(ends, now, 0)
            moving = load(tokens, 0, s) + load(moves, s)
            arriving, staying = maximum(entering, moving), load(tokens, 0, s + 1) + load(stays, s)
            began = where(entering > moving, now, load(tokens, 1, s))
            store(where(arriving > staying, began, load(tokens, 1, s + 1)), tokens, 1, s + 1)
            score = maximum(arriving, staying) + widen(load(row, s))
            store(score, tokens, 0, s + 1)
            best = maximum(best, score)
        store(best, bests, 0)
        floor = bests.max() - width
        for s in range(1, states + 1, LANES):
            store(where(load(tokens, 0, s) > floor, load(tokens, 0, s), -math.inf), tokens, 0, s)
        leaving, total = STATES, -math.inf
        for s in range(STATES, states + 1, STATES):
            if at(tokens, 0, s) > total:
                leaving, total = s, at(tokens, 0, s)
        ends[now + 1, 0], ends[now + 1, 1] = total, tokens[1, leaving]
