"""An encoder spotter as one ONNX file, which needs only an ONNX runtime.

The encoder and the search are the very graphs that `spot` runs. Around them is what a listener does
in Python: gathering samples into blocks, ending the stream, and turning frames into seconds.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from speechmce import __version__
from speechmce.errors import SpeechMCEError
from speechmce.features.encoder import BLOCK, LAG, Encoder
from speechmce.features.onnx_graph import Graph
from speechmce.io.model_file import task_of
from speechmce.io.outputs.atomic import replacing
from speechmce.io.outputs.guard import OutputGuard, OutputKind
from speechmce.io.paths import PathLike
from speechmce.spotting.spotter import Spotter
from speechmce.spotting.vector_chains import LONGEST_STEP, VectorChains

_PRODUCER = "speechmce"
_MOST_COUNTED = 1 << 22  # Samples: longer than any keyword, and exact in float32.


def _is_export(path: Path) -> bool:
    try:
        return onnx.load_from_string(path.read_bytes()).producer_name == _PRODUCER
    except Exception:  # Another kind of file can surface as almost any exception.
        return False


EXPORT = OutputKind("a spotter that speechmce exported", _is_export)


def _integer(g: Graph, tensor: str) -> str:
    return g.Cast(tensor, to=TensorProto.INT64)


def _float(g: Graph, tensor: str) -> str:
    return g.Cast(tensor, to=TensorProto.FLOAT)


def _search_blocks(
    spotter: Spotter, encoder: Encoder, search: bytes, blocks: str, length: str, last: str
) -> onnx.GraphProto:
    """From `blocks`, of which `length` samples are real, to the next state and the detections.

    The times of those are in samples from the start of the blocks.
    """
    g, lag = Graph("blocks"), LAG // encoder.shift
    first, second = map(onnx.load_from_string, (encoder.graph, search))
    g.include(first, inputs={"samples": blocks}, outputs={"frames": "all_frames"})
    # A stream's first frames lie before its samples. Its last one is held, to settle what is open.
    heard = g.Div(length, encoder.shift)
    early = lag + encoder.silent_blocks * BLOCK // encoder.shift
    start = g.Where(g.Equal("position", 0.0), early, 0)
    stop = g.Where(last, g.Add(heard, lag), g.Shape("all_frames", end=1))
    end = g.Add(stop, g.Where(last, spotter.wait_frames + LONGEST_STEP, 0))
    rows = g.Min(g.Range(g.Squeeze(start), g.Squeeze(end), 1), g.Sub(stop, 1))
    limits = g.Identity(np.float32(spotter.thresholds))
    inputs = {"frames": g.Gather("all_frames", rows), "thresholds": limits, "floors": limits}
    g.include(second, inputs=inputs, outputs={"detections": "in_frames"})
    named, times = g.Split("in_frames", [2, 2], axis=1, outputs=2)
    times = g.Min(g.Add(times, _float(g, g.Sub(end, lag))), _float(g, heard))
    g.output("found", g.Concat(named, g.Mul(times, float(encoder.shift)), axis=1), ["count", 4])
    return g.model().graph


def _if_any_blocks(g: Graph, any_blocks: str, searching: onnx.GraphProto) -> str:
    """Gives the detections of `searching`, which cannot run on nothing. Its state becomes ours."""
    waiting = Graph("waiting")
    sides = {one.name: one.type.tensor_type.shape.dim for one in searching.input}
    shapes = {name: [side.dim_value for side in own] for name, own in sides.items()}
    names = [one.name.removeprefix("next_") for one in searching.output[:-1]]
    for name in names:
        waiting.output(f"same_{name}", g.input(name, shapes[name]), shapes[name])
    waiting.output("none", waiting.Identity(np.zeros((0, 4))), ["count", 4])
    # Every tensor of a model needs a name of its own, also within a branch.
    renamed = {f"next_{name}": f"new_{name}" for name in names}
    for node in searching.node:
        node.output[:] = [renamed.get(name, name) for name in node.output]
    for output in searching.output:
        output.name = renamed.get(output.name, output.name)
    del searching.input[:]
    branches = {"then_branch": searching, "else_branch": waiting.model().graph}
    *state, found = g.If(any_blocks, outputs=len(names) + 1, **branches)
    for name, value in zip(names, state, strict=True):
        g.output(f"next_{name}", value, shapes[name])
    return found


def _whole_model(spotter: Spotter, encoder: Encoder, search: bytes) -> onnx.ModelProto:
    """The streaming detector: samples and state in, detections and the next state out.

    `search` is the serialised ONNX graph that finds the keywords in the encoder's frames.
    """
    g = Graph("spotter")
    samples, last = g.input("samples", ["samples"]), g.Greater(g.input("last", [1]), 0.0)
    # Samples short of a block wait in the state. At the end, zeros fill the block and the lag.
    silence = encoder.silent_blocks * BLOCK
    known = g.with_past("recent_samples", samples, [silence + BLOCK])
    # The encoder's opening silence waits too, until the first samples fill a block.
    earlier = g.input("heard", [1])
    lead = g.Where(g.Less(earlier, float(BLOCK)), silence, 0)
    waited = g.Add(_integer(g, g.input("waiting", [1])), lead)
    waiting = g.Slice(known, g.Sub(silence + BLOCK, waited), [2**62])
    length = g.Shape(waiting)
    whole = g.Mul(g.Div(g.Add(length, g.Where(last, LAG + BLOCK - 1, 0)), BLOCK), BLOCK)
    blocks = g.Slice(g.Pad(waiting, [0, LAG + BLOCK]), [0], whole)
    g.output("next_waiting", _float(g, g.Mod(length, BLOCK)), [1])
    heard = g.Min(g.Add(earlier, _float(g, g.Shape(samples))), float(_MOST_COUNTED))
    g.output("next_heard", heard, [1])

    searching = _search_blocks(spotter, encoder, search, blocks, length, last)
    found = _if_any_blocks(g, g.Greater(whole, lead), searching)
    keywords, scores, times = g.Split(found, [1, 1, 2], axis=1, outputs=3)
    # Times count back from the newest sample, since a float32 clock would blur within a day.
    times = g.Max(g.Sub(times, _float(g, length)), g.Neg(heard))
    kept = g.Squeeze(g.Less(*g.Split(times, [1, 1], axis=1, outputs=2)), [1])
    labels = g.Gather(np.array(spotter.labels, object), _integer(g, g.Squeeze(keywords, [1])))
    rows = g.Concat(scores, g.Div(times, float(encoder.rate)), axis=1)
    g.output("labels", g.Compress(labels, kept, axis=0), ["count"], TensorProto.STRING)
    g.output("detections", g.Compress(rows, kept, axis=0), ["count", 3])

    model = g.model()
    model.producer_name, model.producer_version = _PRODUCER, __version__
    model.graph.output.sort(key=lambda output: output.name.startswith("next_"))
    thresholds = dict(zip(spotter.labels, spotter.thresholds.tolist(), strict=True))
    helper.set_model_props(model, {"thresholds": json.dumps(thresholds), "rate": str(encoder.rate)})
    return model


def export(
    model: Spotter | PathLike,
    out: PathLike,
    *,
    fa_per_hour: float | None = None,
    force: bool = False,
) -> None:
    """Write a spotter as one ONNX file: samples and state in, detections and state out.

    Args:
        model: A spotter on the encoder, or its file.
        out: The file to write. It is whole or absent after a crash.
        fa_per_hour: Another budget than the one that the model was enrolled for.
        force: Whether to replace a file that is not an earlier export.

    Example:
        >>> export("wake.model", "wake.onnx")  # doctest: +SKIP
    """
    path = None if isinstance(model, Spotter) else Path(model)
    OutputGuard(path, force=force).check(Path(out), EXPORT)
    spotter = _spotter(model)
    encoder, keywords = spotter.front_end, spotter.keywords
    if not (isinstance(encoder, Encoder) and isinstance(keywords, VectorChains)):
        raise _not_exportable(path)
    if fa_per_hour is not None:
        spotter = spotter.at(fa_per_hour)
        spotter.warn_of_shortfall()
    with replacing(Path(out)) as file:
        file.write(_whole_model(spotter, encoder, keywords.graph).SerializeToString())


def _not_exportable(name: object) -> SpeechMCEError:
    return SpeechMCEError(
        f"{name or 'This model'} cannot be exported, since only a spotter of words on the encoder "
        "runs as an ONNX graph. Make one with `speechmce enroll --front-end encoder`."
    )


def _spotter(model: Spotter | PathLike) -> Spotter:
    if isinstance(model, Spotter):
        return model
    if task_of(Path(model)) != Spotter.task:
        raise _not_exportable(model)
    return Spotter.load(model)
