"""Keywords as chains of vectors among an encoder's frames, searched by ONNX Runtime alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.features.encoder import GraphStream, session_of
from speechmce.io.codec import checked
from speechmce.models.checks import are_indices, divides, require

KIND = "chain"
LONGEST_STEP = 3  # A state takes one frame, from 1 to this many after that of the state before.
_FRAMES_A_CALL = 1500


class Whitening(NamedTuple):
    """Takes frames to unit vectors whose values are uncorrelated in ordinary audio.

    A dot product is then the Mahalanobis start of DMD, less the effect of a frame's length.
    """

    mean: Floats
    matrix: Floats

    def __call__(self, frames: Floats) -> Floats:
        white = (frames - self.mean) @ self.matrix
        return white / np.linalg.norm(white, axis=1, keepdims=True)


class GraphSearch:
    """A listener's `Search` that runs the graph. Its rows are the frames themselves."""

    def __init__(self, graph: bytes) -> None:
        self._stream = GraphStream(graph, ["detections"], 1, _FRAMES_A_CALL)
        self._wait = len(self._stream.state["past_lengths"])
        self._latest: Floats | None = None

    def prepare(self, frames: Floats) -> Floats:
        return frames

    def detect(
        self, rows: Floats, thresholds: Floats, floors: Floats, *, last: bool
    ) -> Iterator[tuple[int, float, int, int]]:
        stream, end = self._stream, self._stream.rows_done + len(rows)
        self._latest = rows[-1:].copy() if len(rows) else self._latest
        if last and self._latest is not None:  # The last sound is held, to settle what is open.
            rows = np.concatenate([rows, *[self._latest] * (self._wait + LONGEST_STEP)])
        limits = {"thresholds": np.asarray(thresholds, "f4"), "floors": np.asarray(floors, "f4")}
        for found in stream.push(rows, **limits):
            for keyword, score, *times in found.tolist():
                start, stop = (min(max(stream.rows_done + int(t), 0), end) for t in times)
                if start < stop:
                    yield int(keyword), score, start, stop


@dataclass(frozen=True, eq=False)
class VectorChains:
    """A state's score for a frame is the dot product of its vector and the whitened frame.

    vectors: (states, dimensions). Keyword k has the states `bounds[k] : bounds[k + 1]`.
    graph: the search, with these arrays in it, as `search_graph.build_search` gives it.
    """

    whitening: Whitening
    vectors: Floats
    bounds: Ints
    graph: bytes

    longest_path = 0  # `GraphSearch` needs no context to prepare a frame.

    @property
    def count(self) -> int:
        return len(self.bounds) - 1

    @property
    def dimensions(self) -> int:
        return self.vectors.shape[1]

    def search(self) -> "GraphSearch":
        return GraphSearch(self.graph)

    def encoded(self) -> tuple[dict[str, Any], Arrays]:
        arrays = self.whitening._asdict() | {"vectors": self.vectors, "bounds": self.bounds}
        arrays["search"] = np.frombuffer(self.graph, np.uint8)
        return {"kind": KIND, "parameters": self.vectors.size}, arrays

    @classmethod
    def decoded(cls, arrays: Arrays) -> Self:
        mean, matrix, vectors = (checked(arrays, n, Floats) for n in ("mean", "matrix", "vectors"))
        bounds, graph = checked(arrays, "bounds", Ints), arrays["search"].tobytes()
        shapes = {one.name: one.shape for one in session_of(graph).get_inputs()}
        require("keyword model", {
            "its arrays must be of one width": vectors.shape[1:] == mean.shape == matrix.shape[1:]
            == matrix.shape[:1] == tuple(shapes["frames"][1:]),
            "the chains must divide the states": are_indices(bounds)
            and divides(bounds, len(vectors)) and shapes["thresholds"] == [len(bounds) - 1],
        })  # fmt: skip
        return cls(Whitening(mean, matrix), vectors, bounds, graph)
