"""A pretrained encoder as a front end. Running it needs only numpy and ONNX Runtime."""

import functools
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from speechmce.arrays import Floats
from speechmce.config import Count
from speechmce.errors import SpeechMCEError
from speechmce.features.extractor import Extractor

RATE, BLOCK = 16_000, 3200  # The graph takes samples in blocks of 200 ms.
LAG = 640  # Samples by which the graph's frames trail its input.
CONTEXT_BLOCKS, RESTART_BLOCK = 5, 150
_MOST_BLOCKS = 25  # More in one call would take more memory, and be no faster.


@functools.lru_cache(maxsize=64)
def session_of(graph: bytes) -> Any:
    """An ONNX Runtime session of one thread, which any number of streams and threads may share."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # Its exceptions share no other base.
        raise SpeechMCEError(
            f"The model's ONNX graph is damaged ({error}). Copy it again, or train a new one."
        ) from error


class GraphStream:
    """Runs a graph with state over a stream. Its first input takes whole blocks of rows.

    A part of the state is an input that starts as zeros, and whose next value is the output of its
    name after `next_`.
    """

    def __init__(
        self, graph: bytes, outputs: list[str], block: int = BLOCK, most: int = _MOST_BLOCKS
    ) -> None:
        self._session, self._block, self._most = session_of(graph), block, most * block
        first, *others = self._session.get_inputs()
        kept = {one.name.removeprefix("next_") for one in self._session.get_outputs()}
        self.state = {one.name: np.zeros(one.shape, "f4") for one in others if one.name in kept}
        self._waiting = np.zeros((0, *first.shape[1:]), np.float32)
        self._input, self._names = first.name, [*outputs, *(f"next_{name}" for name in self.state)]
        self.rows_done = 0

    def push(self, rows: Floats, **inputs: Floats) -> Iterator[Floats]:
        """The outputs of each call of the graph. Rows short of a block wait for the next push."""
        rows = np.concatenate([self._waiting, rows], dtype=np.float32)
        if len(rows) < self._block:
            self._waiting = rows
            return
        whole, count = len(rows) - len(rows) % self._block, len(self._names) - len(self.state)
        self._waiting = rows[whole:].copy()
        for start in range(0, whole, self._most):
            chunk = rows[start : min(whole, start + self._most)]
            results = self._session.run(self._names, {self._input: chunk, **self.state, **inputs})
            self.state = dict(zip(self.state, results[count:], strict=True))
            self.rows_done += len(chunk)
            yield from results[:count]


def position_of(block: int) -> int:
    """The graph's `position` state, just before a stream's block of this number."""
    first = CONTEXT_BLOCKS + 1
    return min(block, (block - first) % (RESTART_BLOCK - CONTEXT_BLOCKS) + first)


class Encoder(Extractor, frozen=True):
    """The first layers of Whisper's encoder, as `load_encoder` gives them.

    Frame i describes the time from i to i + 1 shifts. It depends on its place in the stream as
    well as on the sound, so train on frames from every part of the first 30 s.

    Args:
        graph: The ONNX model, with its weights.
        source: The name or folder from which the weights came.
        layers: How many of Whisper's layers it has.
        shift_ms: The time from one frame to the next.
        dimensions: The values in a frame.
        normalise: The scope of CMVN. Each frame is already scaled to variance 1.
        silent_blocks: A stream starts as if after so many blocks of silence. With nothing at all
            to attend to, a word at the very start would get unusual frames, and be missed.

    Example:
        >>> import speechmce
        >>> speechmce.load_encoder().extract(np.zeros(16_000, np.float32)).shape[0]
        25
    """

    graph: bytes
    source: str
    layers: Count
    shift_ms: Literal[20, 40]
    dimensions: Count
    normalise: Literal["none", "global", "utterance", "speaker", "causal"] = "none"
    silent_blocks: Annotated[int, Meta(ge=0, le=CONTEXT_BLOCKS)] = 0

    def __repr__(self) -> str:
        return f"Encoder({self.source!r}, layers={self.layers}, shift_ms={self.shift_ms})"

    def unused(self) -> dict[str, str]:
        fixed = "graph", "source", "layers", "shift_ms", "dimensions", "silent_blocks"
        return dict.fromkeys(fixed, "the encoder is already built")

    @property
    def context_frames(self) -> tuple[int, int]:
        block = BLOCK // self.shift
        return (CONTEXT_BLOCKS * self.layers + 2) * block, block + LAG // self.shift

    @property
    def period(self) -> int:
        return BLOCK

    def stream(self, first_block: int = 0) -> "EncoderStream":
        return EncoderStream(self, first_block)

    def stream_from(self, first_sample: int) -> "EncoderStream":
        return self.stream(first_sample // BLOCK)

    def extract(self, samples: Floats) -> Floats:
        return self.stream().push(samples, last=True)


class EncoderStream:
    def __init__(self, encoder: Encoder, first_block: int) -> None:
        self._graph, self._shift = GraphStream(encoder.graph, ["frames"]), encoder.shift
        self._graph.state["position"][0] = position_of(first_block)
        self._nothing = np.empty((0, encoder.dimensions), np.float32)
        self._silence = encoder.silent_blocks * BLOCK
        self._heard, self._next = 0, -(self._silence + LAG) // self._shift

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        self._heard += len(samples)
        if self._silence:
            samples, self._silence = np.pad(samples, (self._silence, 0)), 0
        parts = [self._nothing, *self._graph.push(samples)]
        if last:
            parts += self._graph.push(np.zeros(LAG + -(self._heard + LAG) % BLOCK))
        elif len(parts) == 1:  # Most of a microphone's chunks complete no block.
            return self._nothing
        frames, first = np.concatenate(parts), self._next
        self._next += len(frames)
        return frames[max(0, -first) : self._heard // self._shift - first]
