"""Writing an ONNX graph as a run of Python calls, one for each operator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSET, _IR_VERSION = 20, 9


class Graph:
    """A graph under construction. Tensors are known by name, and other arguments are constants.

    Args:
        prefix: begins the names of inner tensors, so that two graphs can be joined.

    >>> graph = Graph("double")
    >>> graph.output("twice", graph.Mul(graph.input("value", [1]), 2.0), [1])
    >>> [node.op_type for node in graph.model().graph.node]
    ['Mul', 'Identity']
    """

    def __init__(self, prefix: str) -> None:
        self._prefix, self._graph = prefix, onnx.GraphProto(name=prefix)

    def _tensor(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        name = f"{self._prefix}/constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, operator: str) -> Any:
        """The standard operator of this name. It gives one tensor, or a list of `outputs`."""

        def add(*inputs: Any, outputs: int = 1, **attributes: Any) -> str | list[str]:
            name = f"{self._prefix}/{operator}{len(self._graph.node)}"
            results = [f"{name}.{number}" for number in range(outputs)]
            tensors = [self._tensor(value) for value in inputs]
            self._graph.node.append(
                helper.make_node(operator, tensors, results, name, **attributes)
            )
            return results if outputs > 1 else results[0]

        return add

    def rows(self, tensor: str, start: int, stop: int | None = None, *, axis: int = 0) -> str:
        """`tensor[start:stop]` along an axis."""
        return self.Slice(tensor, [start], [2**62 if stop is None else stop], [axis])

    def input(self, name: str, shape: Sequence[int | str]) -> str:
        """Declare an input of float32."""
        self._graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def output(
        self, name: str, tensor: str, shape: Sequence[int | str], kind: int = onnx.TensorProto.FLOAT
    ) -> None:
        """Declare an output, by default of float32."""
        self._graph.node.append(helper.make_node("Identity", [tensor], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, kind, shape))

    def include(
        self, model: onnx.ModelProto, *, inputs: Mapping[str, str] = {}, outputs: Mapping[str, str]
    ) -> None:
        """Add another graph's nodes. Its `inputs` and `outputs` become the tensors named."""
        names = {**inputs, **outputs}
        for node in model.graph.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]
        self._graph.node.extend(model.graph.node)
        self._graph.initializer.extend(model.graph.initializer)
        self._graph.input.extend(one for one in model.graph.input if one.name not in inputs)
        self._graph.output.extend(one for one in model.graph.output if one.name not in outputs)

    def with_past(self, name: str, tensor: str, shape: Sequence[int]) -> str:
        """`tensor` after its last `shape[0]` rows from earlier calls, which start as zeros.

        They are the graph's input `name`, and its output `next_` + `name`.
        """
        joined = self.Concat(self.input(name, shape), tensor, axis=0)
        self.output(f"next_{name}", self.rows(joined, -shape[0]), shape)
        return joined

    def model(self) -> onnx.ModelProto:
        """The finished graph."""
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION)
