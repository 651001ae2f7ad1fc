"""The first layers of Whisper's encoder (Radford et al., 2022) as a streaming ONNX graph.

The graph takes whole blocks of 200 ms. A frame attends to its own block and to the second before
it, whose keys and values are kept as state. No step mixes blocks in any other way, so the frames
are the same to the last bit however many blocks a call is given.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from speechmce.arrays import Floats
from speechmce.features.encoder import BLOCK, CONTEXT_BLOCKS, RATE, RESTART_BLOCK
from speechmce.features.onnx_graph import Graph

_WINDOW, _HOP = 400, 160
_BLOCK_FRAMES = BLOCK // (2 * _HOP)
# Whisper's own floor follows the loudest frame of a recording, which a stream cannot know.
_POWER_FLOOR = 1e-8
# With weights of 7 bits, a sum of two products fits the 16 bits that AVX2 gives it.
_WEIGHT_STEPS, _VALUE_STEPS, _VALUE_ZERO = 64, 127, np.uint8(128)
_UNSEEN = -1e4


class _Windows(NamedTuple):
    """For each block and head, the rows of the keys and of the values that it attends to."""

    frames: int
    keys: str
    values: str
    mask: str


class Builder:
    """Adds the parts of Whisper's encoder to `graph`. Tensors are known by name."""

    def __init__(self, weights: Mapping[str, Floats], heads: int, quantised: bool) -> None:
        self.graph, self.weights, self.quantised = Graph("encoder"), weights, quantised
        self.width, self.bands, _ = weights["conv1.weight"].shape
        self.heads = heads

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        """A layer's matrix and bias. A convolution's matrix acts on spliced frames."""
        matrix = self.weights[f"{name}.weight"]
        if matrix.ndim == 3:
            matrix = matrix.transpose(0, 2, 1).reshape(len(matrix), -1)
        return matrix, self.weights.get(f"{name}.bias", np.zeros(len(matrix)))

    def linear(self, rows: str, matrix: Floats, bias: Floats) -> str:
        """In integers, with a scale for each output and for each row.

        One scale for all the rows of a call would make the result depend on the chunk size.
        """
        g = self.graph
        if not self.quantised:
            return g.Add(g.MatMul(rows, matrix.T), bias)
        steps = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _WEIGHT_STEPS
        peaks = g.ReduceMax(g.Abs(rows), [-1])
        values = g.QuantizeLinear(g.Div(rows, peaks), 1 / _VALUE_STEPS, _VALUE_ZERO)
        sums = g.MatMulInteger(values, np.round(matrix.T / steps).astype(np.int8), _VALUE_ZERO)
        scales = g.Mul(peaks, steps / _VALUE_STEPS)
        # ONNX Runtime would fuse an Add into the product, and then scale the bias by the peaks.
        return g.Sub(g.Mul(g.Cast(sums, to=TensorProto.FLOAT), scales), -bias)

    def normalised_linear(self, rows: str, norm: str, matrix: Floats, bias: Floats) -> str:
        """A layer norm, then a linear layer."""
        gain, shift = self.parameters(norm)
        # Inputs differ widely in weight. Rows and matrix share that spread, so both round finely.
        share = np.sqrt(np.linalg.norm(matrix * gain, axis=0) + 1e-12)
        rows = self.graph.LayerNormalization(rows, share)
        return self.linear(rows, matrix * gain / share, bias + matrix @ shift)

    def spliced(self, rows: str) -> str:
        """Each three neighbouring rows, side by side."""
        g = self.graph
        return g.Concat(g.rows(rows, 0, -2), g.rows(rows, 1, -1), g.rows(rows, 2), axis=1)

    def log_mel(self, samples: str) -> str:
        """Whisper's input, with the 3 more frames that the convolutions use up."""
        from librosa.filters import mel  # Slow to import.

        g, half = self.graph, _WINDOW // 2
        # So many old samples put the encoder's frames exactly 40 ms behind the new ones.
        hops = g.Reshape(g.rows(g.with_past("past_samples", samples, [1000]), 0, -200), [-1, _HOP])
        frames = g.Mul(g.rows(self.spliced(hops), 0, _WINDOW, axis=1), np.hanning(_WINDOW + 1)[:-1])
        # ONNX's own DFT is slow at this size. One step of an FFT halves the cost of a product:
        # the sum of a frame's halves holds its even bins, and their difference the odd ones.
        halves = g.Split(frames, axis=1, num_outputs=2, outputs=2)
        filters, powers = mel(sr=RATE, n_fft=_WINDOW, n_mels=self.bands), []
        for first, folded in enumerate([g.Add(*halves), g.Sub(*halves)]):
            bins = np.arange(first, half, 2)
            angles = 2 * np.pi / _WINDOW * np.outer(np.arange(half), bins)
            parts = g.MatMul(folded, np.hstack([np.cos(angles), np.sin(angles)]))
            real, imaginary = g.Split(g.Mul(parts, parts), axis=1, num_outputs=2, outputs=2)
            powers.append(g.MatMul(g.Add(real, imaginary), filters[:, bins].T))
        return g.Add(g.Mul(g.Log(g.Max(g.Add(*powers), _POWER_FLOOR)), 1 / np.log(10) / 4), 1.0)

    def convolutions(self, log_mel: str) -> str:
        """(blocks, frames, width), every 20 ms."""
        g = self.graph
        rows = g.Gelu(self.linear(self.spliced(log_mel), *self.parameters("conv1")))
        rows = g.Concat(*(g.Slice(rows, [n], [n - 2 or 2**62], [0], [2]) for n in range(3)), axis=1)
        rows = g.Gelu(self.linear(rows, *self.parameters("conv2")))
        return g.Reshape(rows, [-1, _BLOCK_FRAMES, self.width])

    def schedule(self, blocks: str) -> tuple[str, str, str]:
        """The blocks to run, the position of each, and whether it is new.

        Whisper knows only 30 s of positions. When they run out, the last second is run again
        from position 0, so that the keys in the state and the new queries stay in step.
        """
        g, context = self.graph, CONTEXT_BLOCKS
        count = g.Squeeze(g.Shape(blocks, end=1))
        clock = g.Cast(g.input("position", [1]), to=TensorProto.INT64)
        clock = g.Add(clock, g.Range(0, g.Add(count, 1), 1))
        # After its first pass, the clock runs from `context` + 1 to RESTART_BLOCK.
        again = g.Add(g.Mod(g.Sub(clock, context + 1), RESTART_BLOCK - context), context + 1)
        clock = g.Min(clock, again)
        g.output("next_position", g.Cast(g.rows(clock, -1), to=TensorProto.FLOAT), [1])
        # Row n lists block n after those before it. Only a restart uses the whole row.
        clock, lags = g.Unsqueeze(g.rows(clock, 0, -1), [1]), np.arange(context + 1)
        restarts = g.Equal(clock, RESTART_BLOCK)
        rows, columns = g.Split(
            g.NonZero(g.Or(restarts, lags == context)), num_outputs=2, outputs=2
        )
        rows, columns = g.Squeeze(rows, [0]), g.Squeeze(columns, [0])
        clock = g.Gather(g.Squeeze(clock, [1]), rows)
        known = g.with_past("past_blocks", blocks, [context, _BLOCK_FRAMES, self.width])
        positions = g.Where(g.Equal(clock, RESTART_BLOCK), columns, clock)
        return g.Gather(known, g.Add(rows, columns)), positions, g.Equal(columns, context)

    def with_positions(self, blocks: str, positions: str) -> str:
        """(frames, width). The sinusoids are computed, since their table would take 2 MB."""
        g = self.graph
        times = g.Add(g.Mul(g.Unsqueeze(positions, [1]), _BLOCK_FRAMES), np.arange(_BLOCK_FRAMES))
        times = g.Cast(g.Reshape(times, [-1, 1]), to=TensorProto.FLOAT)
        angles = g.Mul(times, 1e-4 ** np.linspace(0, 1, self.width // 2))
        sinusoids = g.Concat(g.Sin(angles), g.Cos(angles), axis=1)
        return g.Add(g.Reshape(blocks, [-1, self.width]), sinusoids)

    def windows(self, positions: str, frames: int) -> _Windows:
        """For blocks of so many frames."""
        g, offsets = self.graph, np.arange((CONTEXT_BLOCKS + 1) * frames)
        starts = g.Range(0, g.Mul(g.Size(positions), frames), frames)
        rows = g.Add(g.Reshape(starts, [-1, 1, 1]), offsets)
        keys = g.Add(g.Mul(rows, 2 * self.heads), np.arange(self.heads)[:, None])
        before_start = g.Less(
            g.Reshape(positions, [-1, 1, 1, 1]), CONTEXT_BLOCKS - offsets // frames
        )
        return _Windows(frames, keys, g.Add(keys, self.heads), g.Where(before_start, _UNSEEN, 0.0))

    def attention(self, rows: str, layer: int, windows: _Windows) -> str:
        g, name, width = self.graph, f"layers.{layer}.self_attn", self.width
        size = width // self.heads
        query, key, value = (self.parameters(f"{name}.{part}_proj") for part in "qkv")
        query = query[0] * size**-0.5, query[1] * size**-0.5
        matrix, bias = map(np.concatenate, zip(query, key, value, strict=True))
        joined = self.normalised_linear(rows, f"{name}_layer_norm", matrix, bias)
        queries, new = g.Split(joined, [width, 2 * width], axis=1, outputs=2)
        known = g.with_past(
            f"keys_values_{layer}", new, [CONTEXT_BLOCKS * windows.frames, 2 * width]
        )
        known = g.Reshape(known, [-1, size])
        queries = g.Reshape(queries, [-1, windows.frames, self.heads, size])
        keys = g.Transpose(g.Gather(known, windows.keys), perm=[0, 1, 3, 2])
        scores = g.MatMul(g.Transpose(queries, perm=[0, 2, 1, 3]), keys)
        mixed = g.MatMul(g.Softmax(g.Add(scores, windows.mask)), g.Gather(known, windows.values))
        mixed = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [-1, width])
        return g.Add(rows, self.linear(mixed, *self.parameters(f"{name}.out_proj")))

    def feed_forward(self, rows: str, layer: int) -> str:
        g, name = self.graph, f"layers.{layer}"
        first, second = self.parameters(f"{name}.fc1"), self.parameters(f"{name}.fc2")
        hidden = g.Gelu(self.normalised_linear(rows, f"{name}.final_layer_norm", *first))
        return g.Add(rows, self.linear(hidden, *second))


def build_graph(
    weights: Mapping[str, Floats], *, heads: int, layers: int, shift_ms: int, quantised: bool = True
) -> bytes:
    """The graph that `Encoder` runs, in standard operators.

    Args:
        weights: Whisper's encoder, by the names that transformers gives after `model.encoder.`.
        heads: its attention heads.
        layers: how many of its layers to keep.
        shift_ms: 20, or 40 to average pairs of frames after the first attention. That saves
            over a third of the work. Any sooner, heads would miss the neighbours that they expect.
        quantised: whether the products are in 8-bit integers. Only tests need floats.

    Returns:
        A serialised model. Its inputs are `samples`, a multiple of 3,200 at 16 kHz, and the state,
        which starts as zeros. Its outputs are `frames` (frames, width), and the next value of
        each part of the state, with `next_` before its name.
    """
    builder = Builder(weights, heads, quantised)
    g, width = builder.graph, builder.width
    blocks = builder.convolutions(builder.log_mel(g.input("samples", ["samples"])))
    blocks, positions, new = builder.schedule(blocks)
    rows = builder.with_positions(blocks, positions)
    windows = builder.windows(positions, _BLOCK_FRAMES)
    for layer in range(layers):
        rows = builder.attention(rows, layer, windows)
        if layer == 0 and shift_ms == 40:
            rows = g.ReduceMean(g.Reshape(rows, [-1, 2, width]), [1], keepdims=0)
            windows = builder.windows(positions, _BLOCK_FRAMES // 2)
        rows = builder.feed_forward(rows, layer)
    kept = g.Squeeze(g.NonZero(new), [0])
    rows = g.Reshape(g.Gather(g.Reshape(rows, [-1, windows.frames, width]), kept), [-1, width])
    g.output("frames", g.LayerNormalization(rows, np.ones(width)), ["frames", width])
    return g.model().SerializeToString()
