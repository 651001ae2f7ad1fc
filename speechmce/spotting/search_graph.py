"""The search for chains of vectors as an ONNX graph, which training, `spot` and `export` all run.

Nothing in it is recursive in time. A detection depends only on the few seconds of scores before
it, which are the state, so each operator works on all the frames of a call at once.
"""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from speechmce.arrays import Floats
from speechmce.features.onnx_graph import Graph
from speechmce.spotting.vector_chains import LONGEST_STEP, Whitening

_PARTS = 3
_SAME_WORD = 0.75  # A peak within this share of its own length after a detection is that word.


def part_weights(states: int, weakest: float) -> Floats:
    """(parts, states). A match scores the least of these weighted means of its states' scores.

    That is their plain mean, with the share `weakest` given over to the match's weakest third, so
    that half a phrase said well does not pass for the whole.
    """
    edges = np.linspace(0, states, _PARTS + 1)[:, None]
    inside = np.diff((edges - np.arange(states)).clip(0, 1), axis=0)
    return ((1 - weakest) / states + weakest * inside * _PARTS / states).astype(np.float32)


def _best_paths(g: Graph, scores: str, states: int, ends: str) -> tuple[str, str]:
    """Viterbi through `scores` (states, frames), traced back from each frame in `ends`.

    Gives the frame and the score of each state on each path, as (states, ends).
    """
    # With row s moved s frames to the left, the best step into a state is a sliding maximum.
    skewed = g.Reshape(g.Pad(g.Reshape(scores, [-1]), [0, states]), [1, states, -1])
    totals, *rows = g.Split(skewed, axis=1, num_outputs=states, outputs=states)
    pointers, window = [], {"kernel_shape": [LONGEST_STEP], "pads": [LONGEST_STEP - 1, 0]}
    for row in rows:
        best, pointer = g.MaxPool(totals, outputs=2, **window)
        totals = g.Add(best, row)
        pointers.append(pointer)
    path = [g.Reshape(g.Sub(ends, states - 1), [1, 1, -1])]
    for pointer in reversed(pointers):
        path.append(g.GatherElements(pointer, path[-1], axis=2))
    places = g.Concat(*reversed(path), axis=1)
    frames = g.Add(g.Squeeze(places, [0]), np.arange(states)[:, None])
    return frames, g.Squeeze(g.GatherElements(skewed, places, axis=2), [0])


def build_alignment(states: int, weakest: float) -> bytes:
    """For training. From `scores` (states, frames) to the `paths` and `totals` of each end.

    The first end is frame `states` - 1.
    """
    g = Graph("alignment")
    scores = g.input("scores", [states, "frames"])
    ends = g.Range(states - 1, g.Squeeze(g.Shape(scores, start=1)), 1)
    frames, on_path = _best_paths(g, scores, states, ends)
    totals = g.ReduceMin(g.MatMul(part_weights(states, weakest), on_path), [0], keepdims=0)
    g.output("paths", frames, [states, "ends"], TensorProto.INT64)
    g.output("totals", totals, ["ends"])
    return g.model().SerializeToString()


def _matches(
    g: Graph, frames: str, whitening: Whitening, chains: Sequence[Floats], weakest: float
) -> tuple[str, str]:
    """The score and the length of each keyword's best match that ends at each frame."""
    count, states = len(chains), max(map(len, chains))
    # Shorter chains begin with states that score nothing.
    spare = [states - len(chain) for chain in chains]
    vectors = np.stack([np.pad(c, [(n, 0), (0, 0)]) for c, n in zip(chains, spare, strict=True)], 1)
    parts = [np.pad(part_weights(states - n, weakest), [(0, 0), (n, 0)]) for n in spare]
    white = g.MatMul(g.Sub(frames, whitening.mean), whitening.matrix)
    white = g.Div(white, g.Sqrt(g.ReduceSumSquare(white, [1])))
    scores, reach = g.MatMul(white, vectors.reshape(states * count, -1).T), LONGEST_STEP * states
    scores = g.Transpose(g.with_past("past_scores", scores, [reach, states * count]))
    # The keywords lie end to end in time, each after enough of its past to keep them apart.
    length = g.Squeeze(g.Shape(scores, start=1))
    ends = g.Add(g.Mul(np.arange(count)[:, None], length), g.Range(reach, length, 1))
    path, on_path = _best_paths(g, g.Reshape(scores, [states, -1]), states, ends)
    on_path = g.Transpose(g.Reshape(on_path, [states, count, -1]), perm=[1, 0, 2])
    totals = g.ReduceMin(g.MatMul(np.stack(parts), on_path), [1], keepdims=0)
    firsts = g.Gather(
        g.Reshape(path, [states * count, -1]), np.multiply(spare, count) + range(count)
    )
    lengths = g.Cast(g.Sub(g.Add(ends, 1), firsts), to=TensorProto.FLOAT)
    return g.Transpose(totals), g.Transpose(lengths)


def _windows(g: Graph, rows: str, count: str, size: int) -> str:
    """(count, size, columns): `size` rows from each of the first `count` on."""
    return g.Gather(rows, g.Add(g.Unsqueeze(g.Range(0, count, 1), [1]), np.arange(size)))


def build_search(
    whitening: Whitening, chains: Sequence[Floats], weakest: float, wait: int, margin: int
) -> bytes:
    """From an encoder's `frames` to `detections`, with state as `GraphStream` expects.

    Each row of `detections` is a keyword's number, its score, and its start and stop in frames
    from the end of the call's input, so at most 0. It comes `wait` frames after its match,
    which includes `margin` frames to each side of the word. The inputs `thresholds` and `floors`
    give each keyword's least score to detect and to report.
    """
    g, count = Graph("search"), len(chains)
    frames = g.input("frames", ["frames", len(whitening.mean)])
    thresholds, floors = g.input("thresholds", [count]), g.input("floors", [count])
    totals, lengths = _matches(g, frames, whitening, chains, weakest)
    new, wait = g.Squeeze(g.Shape(frames, end=1)), max(wait, 1)

    # A peak is the best score within `wait` frames to each side.
    totals = g.with_past("past_totals", totals, [2 * wait, count])
    lengths = g.rows(g.with_past("past_lengths", lengths, [wait, count]), 0, -wait)
    nearby = g.ReduceMax(_windows(g, totals, new, 2 * wait + 1), [1], keepdims=0)
    totals = g.rows(totals, wait, -wait)
    # One sound is one keyword: that which passes its threshold by the most.
    margins, best = g.Sub(totals, thresholds), g.ReduceMax(g.Sub(nearby, thresholds), [1])
    peaks = g.And(g.Equal(totals, nearby), g.Or(g.Equal(margins, best), g.Less(best, 0.0)))
    # A peak is dropped if it overlaps a detection that has just been given.
    fired = g.Cast(g.And(peaks, g.GreaterOrEqual(margins, 0.0)), to=TensorProto.FLOAT)
    reach = LONGEST_STEP * max(map(len, chains))
    earlier = _windows(g, g.with_past("past_fired", fired, [reach, count]), new, reach)
    nearness = g.ReduceMax(g.Mul(earlier, 1 / np.arange(reach, 0, -1)[:, None]), [1], keepdims=0)
    fresh = g.Less(g.Mul(nearness, lengths), 1 / _SAME_WORD)
    wanted = g.And(g.And(peaks, fresh), g.GreaterOrEqual(totals, g.Min(floors, thresholds)))

    places = g.NonZero(wanted)
    times, keywords = g.Split(g.Cast(places, to=TensorProto.FLOAT), num_outputs=2, outputs=2)
    stops = g.Sub(times, g.Cast(g.Add(new, wait - 1), to=TensorProto.FLOAT))
    flat = g.ReduceSum(g.Mul(places, [[count], [1]]), [0])
    scores, lengths = (g.Gather(g.Reshape(own, [-1]), flat) for own in (totals, lengths))
    starts, stops = g.Add(g.Sub(stops, lengths), float(margin)), g.Sub(stops, float(margin))
    columns = g.Concat(keywords, scores, starts, stops, axis=0)
    g.output("detections", g.Transpose(columns), ["detections", 4])
    return g.model().SerializeToString()
