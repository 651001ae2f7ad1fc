"""Building `ClipEncoder`'s graph from the parts of the streaming encoder's."""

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
_GRAPH_VERSION = 1  # Raise it when the graph changes, so that cached ones are built again.


def _whole_attention(builder: Builder, rows: str, layer: int) -> str:
    g, name, heads = builder.graph, f"layers.{layer}.self_attn", builder.heads
    size = builder.width // heads
    query, key, value = (builder.parameters(f"{name}.{part}_proj") for part in "qkv")
    query = query[0] * size**-0.5, query[1] * size**-0.5
    matrix, bias = map(np.concatenate, zip(query, key, value, strict=True))
    joined = builder.normalised_linear(rows, f"{name}_layer_norm", matrix, bias)
    by_head = g.Transpose(g.Reshape(joined, [-1, 3 * heads, size]), perm=[1, 0, 2])
    queries, keys, values = g.Split(by_head, num_outputs=3, outputs=3)
    mixed = g.MatMul(g.Softmax(g.MatMul(queries, g.Transpose(keys, perm=[0, 2, 1]))), values)
    mixed = g.Reshape(g.Transpose(mixed, perm=[1, 0, 2]), [-1, builder.width])
    return g.Add(rows, builder.linear(mixed, *builder.parameters(f"{name}.out_proj")))


def _build(weights: Arrays, heads: int) -> bytes:
    builder = Builder(weights, heads, quantised=True)
    g, layers = builder.graph, sum(name.endswith(".fc1.weight") for name in weights)
    blocks = builder.convolutions(builder.log_mel(g.input("samples", ["samples"])))
    rows = builder.with_positions(blocks, g.Range(0, g.Squeeze(g.Shape(blocks, end=1)), 1))
    for layer in range(round(_DEPTH * layers)):
        rows = builder.feed_forward(_whole_attention(builder, rows, layer), layer)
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
