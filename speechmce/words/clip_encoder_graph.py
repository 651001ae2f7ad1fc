"""Building `ClipEncoder`'s graph from the parts of the streaming encoder's."""

from functools import partial
from pathlib import Path

import numpy as np

from speechmce.arrays import Arrays
from speechmce.features.encoder_graph import Builder
from speechmce.features.encoder_weights import fingerprint, read_weights
from speechmce.io.outputs.atomic import replacing
from speechmce.io.paths import PathLike
from speechmce.io.user_cache import cached_file
from speechmce.words.clip_encoder import ClipEncoder

_DEPTH = 0.75  # The share of the layers that is kept. The last ones were no better on words.
_GRAPH_VERSION = 3  # Raise it when the graph changes, so that cached ones are built again.


def _attend_to_all(builder: Builder, queries: str, keys_values: str) -> str:
    g, size = builder.graph, builder.width // builder.heads
    joined = g.Reshape(g.Concat(queries, keys_values, axis=1), [-1, 3 * builder.heads, size])
    queries, keys, values = g.Split(g.Transpose(joined, perm=[1, 0, 2]), num_outputs=3, outputs=3)
    mixed = g.MatMul(g.Softmax(g.MatMul(queries, g.Transpose(keys, perm=[0, 2, 1]))), values)
    return g.Reshape(g.Transpose(mixed, perm=[1, 0, 2]), [-1, builder.width])


def _build(weights: Arrays, heads: int) -> bytes:
    builder = Builder(weights, heads, quantised=True)
    g, layers = builder.graph, sum(name.endswith(".fc1.weight") for name in weights)
    blocks = builder.convolutions(builder.log_mel(g.input("samples", ["samples"])))
    rows = builder.with_positions(blocks, g.Range(0, g.Squeeze(g.Shape(blocks, end=1)), 1))
    for layer in range(round(_DEPTH * layers)):
        rows = builder.attention(rows, layer, partial(_attend_to_all, builder))
        rows = builder.feed_forward(rows, layer)
    width = builder.width
    g.output("frames", g.LayerNormalization(rows, np.ones(width)), ["frames", width])
    return g.model().SerializeToString()


def load_clip_encoder(source: PathLike | None = None) -> ClipEncoder:
    """`source` is as for `speechmce.load_encoder`, and may be downloaded."""

    def write(path: Path) -> None:
        graph = _build(*read_weights(source))
        with replacing(path) as file:
            file.write(graph)

    key = fingerprint(source), _GRAPH_VERSION
    return ClipEncoder(cached_file("clip-encoder.onnx", key, write).read_bytes())
