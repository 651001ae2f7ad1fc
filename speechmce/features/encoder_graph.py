"""The first layers of Whisper's encoder (Radford et al., 2022) as a streaming ONNX graph.

The graph takes whole blocks of 200 ms. A frame attends to its own block and to the second before
it, whose keys and values are kept as state. No step mixes blocks in any other way, so the frames
are the same to the last bit however many blocks a call is given.
"""

from collections.abc import Callable, Mapping
from functools import partial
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
_WEIGHT_STEPS = 64
# Which of 256 steps stands for 0. A GELU gives nothing below -0.17, so it needs few steps there.
_MIDDLE_ZERO, _GELU_ZERO, _GELU_DEPTH = 128, 32, 0.17
_UNSEEN = -1e4
# The log mel runs from -1 at the floor to 1.6 for a tone at full scale, so one step suits it all.
_MEL_STEP, _MEL_ZERO = 0.01, 100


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

    def integer_product(self, values: str, step: str | float, zero: int, matrix: Floats) -> str:
        """Of rows that are in steps from `zero`, and a matrix with a step for each output."""
        g, steps = self.graph, np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _WEIGHT_STEPS
        sums = g.MatMulInteger(values, np.round(matrix.T / steps).astype(np.int8), np.uint8(zero))
        return g.Mul(g.Cast(sums, to=TensorProto.FLOAT), g.Mul(step, steps))

    def product(self, rows: str, matrix: Floats, *, rectified: bool = False) -> str:
        """In integers, with a step for each row. `rectified` rows come from a GELU.

        One step for all the rows of a call would make the result depend on the chunk size.
        """
        g = self.graph
        if not self.quantised:
            return g.MatMul(rows, matrix.T)
        zero = _GELU_ZERO if rectified else _MIDDLE_ZERO
        step = g.Div(g.ReduceMax(rows if rectified else g.Abs(rows), [-1]), 255.0 - zero)
        step = g.Max(step, _GELU_DEPTH / zero) if rectified else step
        zeros = g.Expand(np.uint8(zero), g.Shape(rows, end=1))
        values = g.QuantizeLinear(rows, g.Squeeze(step, [1]), zeros, axis=0)
        return self.integer_product(values, step, zero, matrix)

    def linear(self, rows: str, matrix: Floats, bias: Floats, *, rectified: bool = False) -> str:
        # ONNX Runtime would fuse an Add into the product, and then scale the bias by the steps.
        return self.graph.Sub(self.product(rows, matrix, rectified=rectified), -bias)

    def normalised(
        self, rows: str, norm: str, matrix: Floats, bias: Floats
    ) -> tuple[str, Floats, Floats]:
        """A layer norm's output, and the next linear layer with the norm's weights folded in."""
        gain, shift = self.parameters(norm)
        # Inputs differ widely in weight. Rows and matrix share that spread, so both round finely.
        share = np.sqrt(np.linalg.norm(matrix * gain, axis=0) + 1e-12)
        rows = self.graph.LayerNormalization(rows, share)
        return rows, matrix * gain / share, bias + matrix @ shift

    def spliced(self, rows: str, width: int, count: int, stride: int = 1) -> str:
        """Each `count` neighbouring rows of this `width`, side by side, from every `stride`th."""
        g = self.graph
        firsts = g.Range(0, g.Sub(g.Squeeze(g.Shape(rows, end=1)), count - 1), stride)
        neighbours = g.Gather(rows, g.Add(g.Unsqueeze(firsts, [1]), np.arange(count)))
        return g.Reshape(neighbours, [-1, count * width])

    def log_mel(self, samples: str) -> str:
        """Whisper's input, with the 3 more frames that the convolutions use up."""
        from librosa.filters import mel  # Slow to import.

        g = self.graph
        # So many old samples put the encoder's frames exactly 40 ms behind the new ones.
        known = g.Reshape(g.rows(g.with_past("past_samples", samples, [1000]), 0, -200), [-1, 80])
        frames = self.spliced(known, 80, _WINDOW // 80, _HOP // 80)
        frames = g.Mul(frames, np.hanning(_WINDOW + 1)[:-1])
        # ONNX's own DFT is slow at this size. Two steps of an FFT cut the cost of a product: the
        # sum of a frame's halves holds its even bins, and their difference the odd ones.
        halves = g.Split(frames, axis=1, num_outputs=2, outputs=2)
        quarters = g.Split(g.Add(*halves), axis=1, num_outputs=2, outputs=2)
        folds = [(g.Sub(*halves), 1, 2), (g.Sub(*quarters), 2, 4), (g.Add(*quarters), 0, 4)]
        filters, powers = mel(sr=RATE, n_fft=_WINDOW, n_mels=self.bands), []
        for folded, first, stride in folds:
            bins = np.arange(first, _WINDOW // 2, stride)
            angles = 2 * np.pi / _WINDOW * np.outer(np.arange(_WINDOW // stride), bins)
            parts = g.MatMul(folded, np.hstack([np.cos(angles), np.sin(angles)]))
            real, imaginary = g.Split(g.Mul(parts, parts), axis=1, num_outputs=2, outputs=2)
            powers.append(g.MatMul(g.Add(real, imaginary), filters[:, bins].T))
        return g.Add(g.Mul(g.Log(g.Max(g.Sum(*powers), _POWER_FLOOR)), 1 / np.log(10) / 4), 1.0)

    def convolutions(self, log_mel: str) -> str:
        """(blocks, frames, width), every 20 ms."""
        g = self.graph
        matrix, bias = self.parameters("conv1")
        if self.quantised:
            values = g.QuantizeLinear(log_mel, _MEL_STEP, np.uint8(_MEL_ZERO))
            rows = self.integer_product(
                self.spliced(values, self.bands, 3), _MEL_STEP, _MEL_ZERO, matrix
            )
        else:
            rows = g.MatMul(self.spliced(log_mel, self.bands, 3), matrix.T)
        rows = self.spliced(g.Gelu(g.Add(rows, bias)), self.width, 3, stride=2)
        rows = g.Gelu(self.linear(rows, *self.parameters("conv2"), rectified=True))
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
        rates = np.tile(1e-4 ** np.linspace(0, 1, self.width // 2), 2)
        # Only a block's first angles are computed. Its frames follow by the sum of two angles.
        first = g.Cast(g.Reshape(positions, [-1, 1, 1]), to=TensorProto.FLOAT)
        first = g.Mul(first, _BLOCK_FRAMES * rates)
        within = np.outer(np.arange(_BLOCK_FRAMES), rates) + np.repeat(
            [0, np.pi / 2], len(rates) // 2
        )
        sinusoids = g.Add(g.Mul(g.Sin(first), np.cos(within)), g.Mul(g.Cos(first), np.sin(within)))
        return g.Reshape(g.Add(blocks, sinusoids), [-1, self.width])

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

    def attention(
        self, rows: str, layer: int, attend: Callable[[str, str], str], *, halved: bool = False
    ) -> str:
        """`attend` mixes the values, given the queries and the keys and values side by side.

        With `halved`, the output is the mean of each pair of frames.
        """
        g, name, width = self.graph, f"layers.{layer}.self_attn", self.width
        query, key, value = (self.parameters(f"{name}.{part}_proj") for part in "qkv")
        scale = (width // self.heads) ** -0.5
        joined = map(np.concatenate, zip([scale * own for own in query], key, value, strict=True))
        normal, matrix, bias = self.normalised(rows, f"{name}_layer_norm", *joined)
        queries, new = g.Split(self.product(normal, matrix), [width, 2 * width], axis=1, outputs=2)
        # The keys' bias cancels in the softmax, and that of the values passes through it.
        mixed = attend(g.Add(queries, bias[:width]), new)
        if halved:
            pairs = (g.Reshape(own, [-1, 2, width]) for own in (rows, mixed))
            rows, mixed = (g.ReduceMean(own, [1], keepdims=0) for own in pairs)
        output, output_bias = self.parameters(f"{name}.out_proj")
        return g.Add(rows, self.linear(mixed, output, output_bias + output @ bias[-width:]))

    def attend_in_windows(self, layer: int, windows: _Windows, queries: str, new: str) -> str:
        g, width, size = self.graph, self.width, self.width // self.heads
        known = g.with_past(
            f"keys_values_{layer}", new, [CONTEXT_BLOCKS * windows.frames, 2 * width]
        )
        known = g.Reshape(known, [-1, size])
        queries = g.Reshape(queries, [-1, windows.frames, self.heads, size])
        keys = g.Transpose(g.Gather(known, windows.keys), perm=[0, 1, 3, 2])
        scores = g.MatMul(g.Transpose(queries, perm=[0, 2, 1, 3]), keys)
        mixed = g.MatMul(g.Softmax(g.Add(scores, windows.mask)), g.Gather(known, windows.values))
        return g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [-1, width])

    def feed_forward(self, rows: str, layer: int) -> str:
        g, name = self.graph, f"layers.{layer}"
        first, second = self.parameters(f"{name}.fc1"), self.parameters(f"{name}.fc2")
        hidden = g.Gelu(self.linear(*self.normalised(rows, f"{name}.final_layer_norm", *first)))
        return g.Add(rows, self.linear(hidden, *second, rectified=True))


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
        halved = layer == 0 and shift_ms == 40
        attend = partial(builder.attend_in_windows, layer, windows)
        rows = builder.attention(rows, layer, attend, halved=halved)
        if halved:
            windows = builder.windows(positions, _BLOCK_FRAMES // 2)
        rows = builder.feed_forward(rows, layer)
    kept = g.Squeeze(g.NonZero(new), [0])
    rows = g.Reshape(g.Gather(g.Reshape(rows, [-1, windows.frames, width]), kept), [-1, width])
    g.output("frames", g.LayerNormalization(rows, np.ones(width)), ["frames", width])
    return g.model().SerializeToString()
